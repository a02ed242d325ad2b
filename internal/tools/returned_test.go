package tools

import (
	"strconv"
	"strings"
	"testing"

	"github.com/caddywpmcp/caddy-wpmcp/internal/audit"
)

type testPost struct {
	ID      int    `json:"id"`
	Content string `json:"content"`
}

func (p testPost) Thing() Thing { return Thing{ID: strconv.Itoa(p.ID)} }

func TestReturnedGoesByTheResult(t *testing.T) {
	one, _ := Reply(testPost{7, `{"items":[{"id":1}]}`})
	list, _ := Reply(struct {
		List[testPost] `json:",embed"`
		Withheld       []int `json:"withheld"`
	}{List[testPost]{Items: []testPost{{ID: 9}, {ID: 8}}}, []int{7}})
	none, _ := Reply(List[testPost]{})
	builtin := Tool{Hints: Reads, Lists: "post"}
	for name, c := range map[string]struct {
		tool  Tool
		plan  Plan
		want  audit.Targets
		count int
	}{
		"one thing":                   {builtin, one, "post:7", 1},
		"a list that is of the thing": {builtin, list, "post:8-9", 2},
		"an empty list":               {builtin, none, "", 0},
		"a change":                    {Tool{}, one, "", 0},
		"a plugin's tool":             {Tool{Hints: Reads, Source: "abilities"}, list, "", 0},
	} {
		call := Call{Tool: &c.tool, Target: "post:7"}
		if got, count := call.Returned(c.plan.Result); got != c.want || count != c.count {
			t.Errorf("%s returned %q, and %d items", name, got, count)
		}
	}
}

func BenchmarkReturned(b *testing.B) {
	posts := make([]testPost, 10)
	for i := range posts {
		posts[i] = testPost{3 * i, strings.Repeat(`<p class="a">Some words of a post.</p>`, 100)}
	}
	one, _ := Reply(posts[0])
	list := List[testPost]{Items: posts}
	for name, result := range map[string]func() Result{"one post": func() Result { return one.Result }, "ten posts": func() Result { return Result{things: list.Things()} }} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for call := (Call{Tool: &Tool{Hints: Reads, Lists: "post"}, Target: "post:7"}); b.Loop(); {
				call.Returned(result())
			}
		})
	}
}
