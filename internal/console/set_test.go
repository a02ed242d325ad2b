package console_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/caddywpmcp/caddy-wpmcp/internal/gatewaytest"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wptest"
)

func TestTheReviewOfALargeSet(t *testing.T) {
	gatewaytest.Run(t, func(t *testing.T, g *gatewaytest.Gateway) {
		var ids []int
		for n := range 55 {
			ids = append(ids, g.WP.AddPost(wptest.Post{Title: fmt.Sprint("Branch ", n+1), Content: "Call 555 0100.", Status: "publish"}))
		}
		agent, v := g.Token(g.WP.Editor, "write", "publish"), signIn(t, g, g.WP.Admin)
		set := "/sets/" + agent.Call("stage_changes", gatewaytest.Args{"title": "Phone", "steps": []gatewaytest.Args{
			{"tool": "replace_text", "arguments": gatewaytest.Args{"ids": ids, "old_text": "0100", "new_text": "0199"}},
		}}).OK().Str("set_id")
		for i := 29; i < 55; i += 3 {
			agent.Call("replace_text", gatewaytest.Args{"id": ids[i], "old_text": "Call", "new_text": "Ring"}).OK()
		}
		page := v.open(set, formOn(v.open(set, nil, 200), "do=apply"), 200, "Nothing was changed, because 9 changes", `"Branch 30"`, "There are 4 more")
		gatewaytest.Equal(t, "how often the cause is given", strings.Count(page, "Edited by somebody since"), 1)

		for _, c := range []struct{ fields, end string }{{"do=apply&skip_conflicts=on", "There are 4 more. Applied 46 changes."}, {"do=undo", "Undid 46 changes."}} {
			// The first batch is slow, so a job takes over, and waits in its check of the targets.
			var release func()
			g.WP.After("POST /batch/v1", func() {
				time.Sleep(25 * time.Second)
				release = g.WP.Hold("GET /wp/v2/posts")
			})
			following := strings.TrimPrefix(v.send(t.Context(), set, formOn(page, c.fields)).Header().Get("Location"), "/mcp/console")
			synctest.Wait()
			page = v.open(following, nil, 200, "<progress")
			gatewaytest.Equal(t, "buttons while the job works", regexp.MustCompile(`value="(apply|undo|discard|leave_out)"`).FindString(page), "")
			gatewaytest.Equal(t, "whether the page reloads", v.send(t.Context(), following, nil).Header().Get("Refresh"), "3")
			release()
			time.Sleep(time.Minute)
			page = v.open(following, nil, 200, c.end, `href="?page=3#change-54"`)
		}
	})
}

func TestASetThatShouldBeDiscarded(t *testing.T) {
	gatewaytest.Run(t, func(t *testing.T, g *gatewaytest.Gateway) {
		id := g.WP.AddPost(wptest.Post{Title: "Contact", Content: "Call 555 0100.", Status: "publish"})
		agent, v := g.Token(g.WP.Editor, "write", "publish"), signIn(t, g, g.WP.Admin)
		set := "/sets/" + agent.Call("stage_changes", gatewaytest.Args{"title": "Phone", "steps": []gatewaytest.Args{
			{"tool": "replace_text", "arguments": gatewaytest.Args{"id": id, "old_text": "0100", "new_text": "0199"}},
		}}).OK().Str("set_id")
		page := v.open(set, nil, 200, "Apply 1 change")
		gatewaytest.Equal(t, "whether it warns of the agent", strings.Contains(page, "disconnected"), false)

		agent.Call("replace_text", gatewaytest.Args{"id": id, "old_text": "Call", "new_text": "Ring"}).OK()
		page = v.open(set, formOn(page, "do=apply"), 200, "Nothing was changed", "None of what is left can be applied", `value="discard"`)
		gatewaytest.Equal(t, "offers to apply", regexp.MustCompile(`value="apply"|tick the box`).FindString(page), "")

		v.open("/disconnect/"+agent.Connection, formOn(page, ""), 200)
		v.open(set, nil, 200, "has since been disconnected")
	})
}

func TestTheReviewSaysWhatWasNotStaged(t *testing.T) {
	gatewaytest.Run(t, func(t *testing.T, g *gatewaytest.Gateway) {
		found := g.WP.AddPost(wptest.Post{Title: "Contact", Content: "Call 555 0100.", Status: "publish"})
		lacking := g.WP.AddPost(wptest.Post{Title: "About", Content: "Write to us.", Status: "publish"})
		agent, v := g.Token(g.WP.Editor, "write"), signIn(t, g, g.WP.Admin)
		replace := func(ids ...int) []gatewaytest.Args {
			return []gatewaytest.Args{{"tool": "replace_text", "arguments": gatewaytest.Args{"ids": ids, "old_text": "555", "new_text": "555 1"}}}
		}
		id := agent.Call("stage_changes", gatewaytest.Args{"title": "Phone", "steps": replace(found)}).OK().Str("set_id")
		gatewaytest.Equal(t, "whether anything is omitted", strings.Contains(v.open("/sets/"+id, nil, 200), "does not cover"), false)
		for range 2 {
			agent.Call("stage_changes", gatewaytest.Args{"title": "Phone", "set_id": id, "steps": replace(found, lacking)}).OK()
		}
		page := v.open("/sets/"+id, nil, 200, "does not cover")
		gatewaytest.Equal(t, "how often the post is named", strings.Count(page, fmt.Sprintf("<li>post:%d: ", lacking)), 1)
	})
}
