package integration

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/caddywpmcp/caddy-wpmcp/integration/rig"
	"github.com/caddywpmcp/caddy-wpmcp/internal/redistest"
	"github.com/caddywpmcp/caddy-wpmcp/internal/store"
)

// heldSave holds each save of a text with FIRST but no SECOND in PHP, for as long as a file exists.
const heldSave = `add_filter('wp_insert_post_data', function ($post) {
	if (str_contains($post['post_content'], 'FIRST') && !str_contains($post['post_content'], 'SECOND')) {
		touch(WP_CONTENT_DIR . '/saving');
		for ($i = 0; $i < 2400 && file_exists(WP_CONTENT_DIR . '/hold'); $i++) { usleep(50000); clearstatcache(); }
	}
	return $post;
});`

func TestALockOutlastsAnOutageDuringItsSave(t *testing.T) {
	t.Parallel()
	const pastTheLease = store.Lease + time.Second/2
	// Each outage returns the node that takes the second edit.
	for name, outage := range map[string]func(server *redistest.Server, saving, other *rig.Node) *rig.Node{
		"Redis freezes": func(server *redistest.Server, _, other *rig.Node) *rig.Node {
			server.Freeze()
			time.Sleep(pastTheLease)
			server.Thaw()
			return other
		},
		"the node is killed, with Redis": func(_ *redistest.Server, saving, other *rig.Node) *rig.Node {
			saving.Kill()
			time.Sleep(pastTheLease)
			return other
		},
		"the node is killed, with the file": func(_ *redistest.Server, saving, _ *rig.Node) *rig.Node {
			saving.Kill()
			saving.Start()
			return saving
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			site := rig.NewSite(t, rig.Plugin("held-save", heldSave))
			var server *redistest.Server
			var other *rig.Node
			config := rig.Config{Options: allowAll}
			if strings.Contains(name, "Redis") {
				server = redistest.Start(t)
				config = onRedis(server)
				other = site.Serve(config)
			}
			saving := site.Serve(config)
			agent := saving.As(site.Editor, "read", "write")
			id := agent.Call("create_post", rig.Args{"title": "Shared", "content": "one two"}).Int("id")
			edit := func(node *rig.Node, old, text string) <-chan string {
				done, client := make(chan string, 1), agent.Via(node)
				request := client.CallRequest("replace_text", rig.Args{"id": id, "old_text": old, "new_text": text})
				go func() { answer, _ := client.Try(request); done <- answer.Body }()
				return done
			}
			hold := filepath.Join(site.Content(), "hold")
			rig.Equal(t, "the error", os.WriteFile(hold, nil, 0o600), nil)
			defer os.Remove(hold)
			edit(saving, "one", "FIRST")
			rig.Eventually(t, "the save to begin", func() bool { _, err := os.Stat(filepath.Join(site.Content(), "saving")); return err == nil })

			next := outage(server, saving, other)
			rig.Eventually(t, "the node to serve", func() bool { return listAnswer(agent.Via(next)) == "ok" })
			second := edit(next, "two", "SECOND")
			// A second edit that is not kept waiting ends well within this.
			select {
			case answer := <-second:
				t.Fatalf("the second edit did not wait for the first: %s", answer)
			case <-time.After(4 * time.Second):
			}
			content := func() string {
				return site.REST(site.Editor, "GET", fmt.Sprint("/wp/v2/posts/", id), nil).JSON().Str("content.rendered")
			}
			rig.Lacks(t, content(), "SECOND")
			rig.Equal(t, "the error", os.Remove(hold), nil)
			rig.Eventually(t, "the first edit", func() bool { return strings.Contains(content(), "FIRST") })
			if name == "Redis freezes" {
				rig.Lacks(t, <-second, `"isError":true`)
				rig.Contains(t, content(), "FIRST SECOND")
			}
		})
	}
}
