package integration

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/caddywpmcp/caddy-wpmcp/integration/rig"
)

// holdPlugin is one with which holdRequest stops one request in PHP, before WordPress acts on it.
const holdPlugin = `add_filter('rest_pre_dispatch', function ($result, $server, $request) {
	$file = WP_CONTENT_DIR . '/hold';
	if (@file_get_contents($file) === $request->get_method() . ' ' . $request->get_route() && @rename($file, "$file-taken")) {
		ignore_user_abort(true);
		for ($i = 0; $i < 2400 && file_exists("$file-taken"); $i++) { usleep(50000); clearstatcache(); }
	}
	return $result;
}, 10, 3);`

var holding = rig.Plugin("hold", holdPlugin)

// holdRequest holds the next request such as "POST /wp/v2/tags". arrived waits for it to come.
func holdRequest(t *testing.T, site *rig.Site, request string) (arrived, release func()) {
	t.Helper()
	file := filepath.Join(site.Content(), "hold")
	rig.Equal(t, "asking PHP to hold a request", os.WriteFile(file, []byte(request), 0o644), nil)
	return func() {
			rig.Eventually(t, request, func() bool { _, err := os.Stat(file + "-taken"); return err == nil })
		}, func() {
			rig.Equal(t, "releasing the request", os.Remove(file+"-taken"), nil)
		}
}

// callMeanwhile starts a call, and returns what waits for its response.
func callMeanwhile(t *testing.T, agent rig.Client, tool string, args rig.Args) func() rig.Response {
	t.Helper()
	request, done := agent.CallRequest(tool, args), make(chan struct{})
	var response rig.Response
	var err error
	go func() {
		defer close(done)
		response, err = agent.Try(request)
	}()
	return func() rig.Response {
		<-done
		rig.Equal(t, "the call of "+tool, err, nil)
		return response
	}
}

// toolFailure requires a tool's error, and decodes it.
func toolFailure(t *testing.T, response rig.Response) rig.JSON {
	t.Helper()
	text, isError := response.ToolResult()
	rig.Equal(t, "an error in "+text, isError, true)
	return rig.ParseJSON(t, text)
}

func storedPost(site *rig.Site, id int) rig.JSON { return site.PHP(`return get_post($args[0]);`, id) }

func TestTheLastReadComesDirectlyBeforeTheWrite(t *testing.T) {
	t.Parallel()
	site := rig.NewSite(t, holding)
	agent := site.Gateway(allowAll).As(site.Editor, "read", "write")
	id := agent.Call("create_post", rig.Args{"title": "The owner's"}).Int("id")

	arrived, release := holdRequest(t, site, "POST /wp/v2/tags")
	answer := callMeanwhile(t, agent, "update_post", rig.Args{"id": id, "title": "The agent's", "tags": []string{"One", "Two"}})
	arrived()
	site.PHP(`wp_publish_post($args[0]);`, id)
	release()
	rig.Contains(t, toolFailure(t, answer()).Want(rig.Args{"reason": "tier_not_granted"}).Str("error"), `"One"`, `"Two"`)
	storedPost(site, id).Want(rig.Args{"post_title": "The owner's", "post_status": "publish"})

	// A save that leaves the edit allowed is built on.
	id = agent.Call("create_post", rig.Args{"title": "Draft"}).Int("id")
	arrived, release = holdRequest(t, site, "POST /wp/v2/tags")
	answer = callMeanwhile(t, agent, "update_post", rig.Args{"id": id, "tags": []string{"One", "Three"}})
	arrived()
	site.PHP(`wp_update_post(['ID' => $args[0], 'post_title' => 'Saved meanwhile']);`, id)
	release()
	text, _ := answer().ToolResult()
	result := rig.ParseJSON(t, text).Want(rig.Args{"created_terms.*.name": []string{"Three"}, "created_terms.0.taxonomy": "post_tag"})
	rig.Equal(t, "the tags", site.PHP(`return wp_get_post_tags($args[0], ['fields' => 'names']);`, id).Strs(""), []string{"One", "Three"})
	agent.Call("undo_change", catalogueUndo(result))
	storedPost(site, id).Want(rig.Args{"post_title": "Saved meanwhile"})
}

func TestAPauseOrARevocationStopsACallThatWaited(t *testing.T) {
	t.Parallel()
	eachStore(t, allowAll, func(t *testing.T, site *rig.Site, nodes []*rig.Node) {
		site.SetPlugin("hold", holdPlugin)
		operator := nodes[len(nodes)-1]
		for _, reason := range []string{"writes_paused", "paused", "revoked"} {
			token := nodes[0].Token(site.Editor, "--tiers", "read,write,publish")
			agent := nodes[0].Client().Bearer(token.Token)
			id := agent.Call("create_post", rig.Args{"title": reason}).Int("id")
			arrived, release := holdRequest(t, site, fmt.Sprint("GET /wp/v2/posts/", id))
			answer := callMeanwhile(t, agent, "update_post", rig.Args{"id": id, "status": "publish"})
			arrived()
			operator.Wpmcp(map[string][]string{
				"writes_paused": {"pause", "--writes"}, "paused": {"pause"}, "revoked": {"connection", "revoke", token.ID},
			}[reason]...).OK()
			release()
			answer().JSON().Want(rig.Args{"error.data.reason": reason})
			storedPost(site, id).Want(rig.Args{"post_status": "draft"})
			operator.Wpmcp("resume").OK()
		}
	})
}

func TestASaveThatAProxyCutOffKeepsItsLock(t *testing.T) {
	t.Parallel()
	site := rig.NewSite(t, holding)
	cutting := strings.Replace(site.Block(), site.FastCGI, site.FastCGI+" {\nread_timeout 5s\n}", 1)
	node := site.Serve(rig.Config{Options: allowAll + "\ntimeout 8s", Block: cutting})
	agent := node.As(site.Editor, "read", "write")
	id := agent.Call("create_post", rig.Args{"content": "one two"}).Int("id")
	second := rig.Args{"id": id, "old_text": "two", "new_text": "2"}

	_, release := holdRequest(t, site, fmt.Sprint("POST /wp/v2/posts/", id))
	agent.CallError("replace_text", rig.Args{"id": id, "old_text": "one", "new_text": "1"}, "outcome is unknown")
	toolFailure(t, agent.TryCall("replace_text", second)).Want(rig.Args{"reason": "busy"})
	release()
	rig.Eventually(t, "the next edit", func() bool { _, failed := agent.TryCall("replace_text", second).ToolResult(); return !failed })
	storedPost(site, id).Want(rig.Args{"post_content": "1 2"})
}

func TestAPostThatWasSavedInPartIsNotMadeTwiceAndCanBeUndone(t *testing.T) {
	t.Parallel()
	site := rig.NewSite(t, rig.Plugin("meta", `register_post_meta('post', 'locked', ['show_in_rest' => true, 'single' => true, 'auth_callback' => '__return_false']);`))
	agent := site.Gateway(allowAll).As(site.Editor, "read", "write")
	args := rig.Args{"title": "Once", "meta": rig.Args{"locked": "x"}, "idempotency_key": "k"}
	toolFailure(t, agent.TryCall("create_post", args)).Want(rig.Args{"reason": "partly_saved"})
	toolFailure(t, agent.TryCall("create_post", args)).Want(rig.Args{"reason": "outcome_unknown"})
	rig.Equal(t, "posts", jobsTitled(site, "Once"), 1)

	id := agent.Call("create_post", rig.Args{"title": "Before"}).Int("id")
	toolFailure(t, agent.TryCall("update_post", rig.Args{"id": id, "meta": args["meta"]})).Want(rig.Args{"reason": "wordpress_refused"})
	toolFailure(t, agent.TryCall("update_post", rig.Args{"id": id, "title": "After", "meta": args["meta"]})).Want(rig.Args{"reason": "partly_saved"})
	agent.Call("undo_change", catalogueUndo(agent.Call("list_changes", nil).Get("items.0")))
	storedPost(site, id).Want(rig.Args{"post_title": "Before"})
}

func TestADeletionIsBelievedOnlyIfTheAnswerShowsIt(t *testing.T) {
	t.Parallel()
	site := rig.NewSite(t)
	agent := site.Gateway(allowAll).Basic(site.Admin)
	term := agent.Call("create_term", rig.Args{"name": "Stays"}).Int("id")
	media := agent.Call("upload_media", rig.Args{"filename": "a.txt", "data": "aGVsbG8="}).Int("id")
	site.SetPlugin("drop", `if (($_GET['_method'] ?? '') === 'DELETE') unset($_GET['_method']);`)
	for tool, args := range map[string]rig.Args{
		"delete_post": {"id": 1, "confirm": true}, "trash_post": {"id": 1}, "delete_media": {"id": media, "confirm": true}, "delete_term": {"id": term, "confirm": true},
	} {
		rig.Contains(t, toolFailure(t, agent.TryCall(tool, args)).Want(rig.Args{"reason": "not_deleted"}).Str("error"), "Nothing was changed")
	}
	site.Get("/hello-world/").Expect(http.StatusOK)
	agent.Call("list_changes", nil).Want(rig.Args{"items.*.tool": []string{"upload_media", "create_term"}})
}

func TestAChangesStateFollowsWhatThePostHolds(t *testing.T) {
	t.Parallel()
	site := rig.NewSite(t)
	agent := site.Gateway(allowAll).Basic(site.Editor)
	change := catalogueUndo(agent.Call("update_post", rig.Args{"id": 1, "title": "Changed"}))
	undo := catalogueUndo(agent.Call("undo_change", change))
	toolFailure(t, agent.TryCall("undo_change", change)).Want(rig.Args{"reason": "already_undone"})
	agent.Call("list_changes", change).Want(rig.Args{"items.0.undoable": false, "items.0.undone_by": undo["change_id"]})

	agent.Call("undo_change", undo)
	agent.Call("list_changes", change).Want(rig.Args{"items.0.undoable": true})
	agent.Call("undo_change", change)
	storedPost(site, 1).Want(rig.Args{"post_title": "Hello world!"})

	// A person makes the change again, and then reverses it, by hand.
	approvalRetitle(site, 1, "Changed")
	agent.Call("undo_change", change)
	other := catalogueUndo(agent.Call("update_post", rig.Args{"id": 1, "title": "Other"}))
	approvalRetitle(site, 1, "Hello world!")
	toolFailure(t, agent.TryCall("undo_change", other)).Want(rig.Args{"reason": "already_undone"})

	made := catalogueUndo(agent.Call("create_post", rig.Args{"title": "New"}))
	agent.Call("undo_change", made)
	toolFailure(t, agent.TryCall("undo_change", made)).Want(rig.Args{"reason": "already_undone"})
}

func TestACallPaysForItsRequestsToWordPress(t *testing.T) {
	t.Parallel()
	site := rig.NewSite(t)
	agent := site.Gateway("allow write", "trusted_ips 127.0.0.1", "rate_limit credential 3 1h").As(site.Editor, "read", "write")
	var tags []string
	for i := range 50 {
		tags = append(tags, fmt.Sprint("Tag ", i))
	}
	sent := site.During(func() {
		agent.TryCall("create_post", rig.Args{"title": "Many", "tags": tags}).Expect(http.StatusTooManyRequests, "rate_limited")
	})
	rig.Equal(t, "more than 30 requests, or a change", len(sent) > 31 || slices.ContainsFunc(sent, func(r rig.Request) bool { return r.Method == http.MethodPost }), false)
}

func TestEachDirectiveOfASiteKeepsItsOwnPolicy(t *testing.T) {
	t.Parallel()
	site := rig.NewSite(t, holding)
	config := rig.Config{
		Options: allowAll + "\nconcurrency 2",
		Block:   "wordpress_mcp {\npath /strict\nallow write\ntrusted_ips 127.0.0.1\nrate_limit off\nconcurrency 1\ntimeout 1m\n}\n" + site.Block(),
	}
	node := site.Serve(config)
	loose := node.As(site.Editor, "read", "write", "publish")
	strict := loose.At("/strict")
	publish := rig.Args{"title": "From a job", "status": "publish"}
	jobsAwait(t, strict, jobsStart(strict, "create_post", publish), "failed").Want(rig.Args{"result.reason": "tier_not_allowed"})

	// The second job waits for the first, which holds the site's one slot, until after a reload.
	arrived, release := holdRequest(t, site, "GET /wp/v2/posts/1")
	first := jobsStart(strict, "get_post", firstPost)
	arrived()
	sent := site.During(func() {
		toolFailure(t, loose.TryCall("get_post", firstPost)).Want(rig.Args{"reason": "wordpress_busy"})
	})
	rig.Equal(t, "requests past the cap", len(sent), 0)
	waiting, queued := jobsStart(strict, "list_posts", nil), jobsStart(strict, "create_post", publish)
	node.Reload(config)
	release()
	jobsAwait(t, strict, first, "completed")
	jobsAwait(t, strict, waiting, "completed")
	jobsAwait(t, strict, queued, "failed").Want(rig.Args{"result.reason": "tier_not_allowed"})
	rig.Equal(t, "posts", jobsTitled(site, "From a job"), 0)
	jobsAwait(t, loose, jobsStart(loose, "create_post", publish), "completed")
}
