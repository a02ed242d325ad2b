package integration

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/caddywpmcp/caddy-wpmcp/integration/rig"
)

func addLongDraft(site *rig.Site, size int) int {
	return site.PHP(`return wp_insert_post(['post_title' => 'Long', 'post_content' => str_repeat('word ', $args[0] / 5)]);`, size).Int("")
}

func wantRefusal(t *testing.T, response rig.Response, status int, reason string) {
	t.Helper()
	response.Expect(status).JSON().Want(rig.Args{"error.data.reason": reason})
}

// With 32 MiB, a site may take 25.6 MiB and a credential 12.8 MiB.
func TestMemoryIsShared(t *testing.T) {
	t.Parallel()
	sites := fleetOf(t, "flooded", "calm")
	flooded, calm := sites[0], sites[1]
	config := rig.Config{App: "memory 32MiB", File: fleetFile(sites, "", allowAll)}
	node := flooded.Serve(config)
	token := node.Token(flooded.Editor, "--tiers", "read,write")
	hog, colleague, neighbour := node.Client().Bearer(token.Token), node.As(flooded.Editor, "read", "write"), fleetAgent(node, calm, calm.Editor, "read")
	long, huge, neighbours := rig.Args{"id": addLongDraft(flooded, 2e6)}, rig.Args{"id": addLongDraft(flooded, 4e6)}, rig.Args{"id": addLongDraft(calm, 5e5)}

	hog.CallError("get_post", huge, `"reason":"too_large"`)
	hog.CallError("replace_text", rig.Args{"id": addLongDraft(flooded, 5000), "old_text": "word", "new_text": strings.Repeat("a", 10_000), "all": true}, `"reason":"too_large"`)
	wantRefusal(t, hog.RPC("ping", rig.Args{"list": make([]int, 200_000)}), http.StatusRequestEntityTooLarge, "too_large")
	// Only one of these fits at a time, so the others wait and ask WordPress again.
	for _, response := range rig.AtOnce(rig.Times(3, func(int) *http.Request { return hog.CallRequest("get_post", long) }), hog) {
		text, _ := response.ToolResult()
		rig.ParseJSON(t, text).Want(long)
	}

	// This sender takes 20 MB of the budget, and then keeps just to the least rate.
	sender := hog.Stall(strings.Repeat(" ", 5_100_000), 10_000_000)
	done := make(chan struct{})
	go func() {
		defer close(done)
		trickle(sender)
	}()
	var refused rig.Response
	rig.Eventually(t, "a refusal", func() bool {
		refused = hog.TryCall("get_post", long)
		return refused.Status != http.StatusOK
	})
	wantRefusal(t, refused, http.StatusServiceUnavailable, "memory_busy")
	rig.Equal(t, "Retry-After", refused.Header.Get("Retry-After"), "5")
	node.Record(rig.Args{"tool": "get_post", "reason": "memory_busy"})
	readsFirstPost(t, hog)
	colleague.Call("create_post", rig.Args{"title": "Meanwhile"})
	neighbour.Call("get_post", neighbours).Want(neighbours)
	node.Client().Get("/").Expect(http.StatusOK)

	node.Wpmcp("connection", "revoke", token.ID).OK()
	sender.Response().Expect(http.StatusUnauthorized)
	<-done
	colleague.Call("get_post", long).Want(long)

	config.App = "memory 64MiB"
	node.Reload(config)
	colleague.Call("get_post", huge).Want(huge)
}

// trickle sends 80 KB a second until the connection ends.
func trickle(w io.Writer) {
	for range time.Tick(100 * time.Millisecond) {
		if _, err := w.Write(bytes.Repeat([]byte(" "), 8000)); err != nil {
			return
		}
	}
}

func TestMemoryStalledSendersBlockNobody(t *testing.T) {
	t.Parallel()
	site := rig.NewSite(t)
	agent := site.Gateway(allowAll).As(site.Editor, "read", "write")
	var senders []rig.Stalled
	for range 8 {
		senders = append(senders, agent.Stall(strings.Repeat(" ", 8e6), 70e6))
	}
	agent.Call("create_post", rig.Args{"title": "Large", "content": strings.Repeat("word ", 300_000)})
	for _, sender := range senders {
		wantRefusal(t, sender.Response(), http.StatusRequestTimeout, "slow_sender")
	}
}

func TestMemoryUploadsByURLAreStreamed(t *testing.T) {
	t.Parallel()
	content := append([]byte("%PDF-1.4\n"), bytes.Repeat([]byte{0, 1, 2, 254, 255}, 4<<20)...)
	source := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Has("length") {
			w.Header().Set("Content-Length", strconv.Itoa(len(content)))
		}
		if r.URL.Query().Has("cut") {
			_, _ = w.Write(content[:len(content)/2])
			panic(http.ErrAbortHandler)
		}
		_, _ = w.Write(content)
		for r.URL.Query().Has("endless") && r.Context().Err() == nil {
			_, _ = w.Write(content)
		}
	}))
	defer source.Close()
	site := rig.NewSite(t)
	origin := httptest.NewServer(site)
	defer origin.Close()
	for _, way := range []string{"", "upstream " + origin.URL} {
		temporary := t.TempDir()
		node := site.Serve(rig.Config{Options: allowAll + "\nfetch_allow 127.0.0.1\n" + way, Env: []string{"TMPDIR=" + temporary}})
		agent := node.Basic(site.Editor)
		before := node.AllocatedBytes()
		for _, query := range []string{"length", ""} {
			id := agent.Call("upload_media", rig.Args{"url": source.URL + "/a.pdf?" + query}).Int("id")
			stored, err := os.ReadFile(site.PHP("return get_attached_file($args[0]);", id).Str(""))
			if err != nil || !bytes.Equal(stored, content) {
				t.Errorf("%q, %q: stored %d bytes of %d: %v", way, query, len(stored), len(content), err)
			}
		}
		if allocated := node.AllocatedBytes() - before; allocated > len(content)/2 {
			t.Errorf("%q: two uploads of %d bytes allocated %d", way, len(content), allocated)
		}
		within(t, site, 0, func() {
			for _, query := range []string{"cut&length", "cut", "endless"} {
				agent.CallError("upload_media", rig.Args{"url": source.URL + "/a.pdf?" + query}, `"reason":"fetch_failed"`)
			}
		})
		left, _ := os.ReadDir(temporary)
		rig.Equal(t, "temporary files", len(left), 0)
		open, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", node.PID()))
		for _, descriptor := range open {
			target, _ := os.Readlink(descriptor)
			rig.Lacks(t, target, temporary)
		}
	}
}

// echoPlugin gives a route that answers with a text of any size, to a read or to a change.
const echoPlugin = `add_action('rest_api_init', fn () => register_rest_route('echo/v1', '/text', [
	'methods' => ['GET', 'POST'], 'permission_callback' => '__return_true', 'args' => ['size' => ['type' => 'integer']],
	'callback' => function ($request) {
		if ($request->get_method() === 'POST') update_option('echoes', get_option('echoes', 0) + 1);
		return ['text' => str_repeat('a', $request['size'])];
	},
]));`

func TestMemoryResultsAreLimited(t *testing.T) {
	t.Parallel()
	site := rig.NewSite(t, rig.Plugin("echo", echoPlugin))
	config := rig.Config{Options: allowAll + "\nroute read_text read GET /echo/v1/text\nroute write_text write POST /echo/v1/text"}
	node := site.Serve(config)
	agent := node.As(site.Editor, "read", "write")

	ids := site.PHP(`return array_map(fn () => wp_insert_post(['post_title' => 'Long', 'post_content' => str_repeat('word ', 9500)]), range(1, 100));`).Ints("")
	first := agent.Call("get_post", rig.Args{"ids": ids})
	rest := agent.Call("get_post", rig.Args{"ids": first.Ints("remaining")})
	rig.Equal(t, "the posts of both results", append(first.Ints("items.*.id"), rest.Ints("items.*.id")...), ids)
	rig.Equal(t, "a further rest", rest.Has("remaining"), false)

	rig.Equal(t, "a result under the limit", len(agent.Call("read_text", rig.Args{"size": 4e6}).Str("text")), 4e6)
	agent.CallError("read_text", rig.Args{"size": 5e6}, `"reason":"result_too_large"`)
	site.PHP(`foreach (range(1, 10) as $n) wp_insert_term("Tag $n", 'post_tag', ['description' => str_repeat('word ', 100000)]);`)
	agent.CallError("list_terms", rig.Args{"taxonomy": "post_tag"}, `"reason":"result_too_large"`, "per_page: 4")
	agent.Call("list_terms", rig.Args{"taxonomy": "post_tag", "per_page": 4}).Want(rig.Args{"total": 10})

	// The answer takes more than the whole budget, but the change has been made by then.
	config.App = "memory 16MiB"
	node.Reload(config)
	rig.Contains(t, agent.Call("write_text", rig.Args{"size": 5e6}).Str("note"), "The call was made")
	rig.Equal(t, "changes", site.PHP(`return (int) get_option('echoes');`).Int(""), 1)
	agent.CallError("read_text", rig.Args{"size": 5e6}, `"reason":"too_large"`)
}
