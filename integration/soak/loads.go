package main

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/caddywpmcp/caddy-wpmcp/integration/rig"
)

const (
	// A large call may find no room in the gateway, or PHP may be too busy for it. With a small `memory` it may never fit.
	orBusy    = "ok memory_busy wordpress_busy wordpress_timeout too_large"
	paragraph = "<!-- wp:paragraph -->\n<p>An ordinary paragraph, with <strong>some</strong> markup and <a href=\"/a\">a link</a>, of the length that people write. " +
		"It goes on for a second sentence, and says no more than the first.</p>\n<!-- /wp:paragraph -->\n\n"
	// forgetUploads keeps the uploads from filling the disk.
	forgetUploads = `add_action('rest_after_insert_attachment', fn (WP_Post $post) => file_put_contents(get_attached_file($post->ID), ''));`
	uploadBytes   = 50_000_000
)

var loads = []load{
	{"pings", 300, orBusy, func(_ *scene, agent rig.Client) func() string {
		return send(agent, `{"jsonrpc":"2.0","id":1,"method":"ping","params":{`+numbered(`"%x":0`, 1<<20-100)+`}}`)
	}},
	{"long-lists", 8, "bad_arguments memory_busy too_large", func(_ *scene, agent rig.Client) func() string {
		return send(agent, callBody("get_post", `{"ids":[`+strings.Repeat("1,", 1<<20)+`1]}`))
	}},
	{"markdown-dense", 4, orBusy, reads("markdown", "<p>a", 12e6)},
	{"markdown-stray", 4, orBusy, reads("markdown", "aaaa</x>", 1e6)},
	{"markdown-escapes", 4, orBusy, reads("markdown", "*", 12e6)},
	{"markdown", 40, orBusy, reads("markdown", paragraph, 5e6)},
	{"outlines", 8, orBusy, reads("outline", "<!-- wp:a /-->", 2.7e6)},
	{"many-ids", 40, orBusy, func(s *scene, agent rig.Client) func() string {
		ids := make([]int, 100)
		for i := range ids {
			ids[i] = s.site.AddPost(rig.Args{"post_title": "One of many", "post_content": strings.Repeat(paragraph, 200)})
		}
		return send(agent, callBody("get_post", rig.Encode(s.t, rig.Args{"ids": ids})))
	}},
	{"uploads-url", 40, orBusy, func(s *scene, agent rig.Client) func() string {
		return send(agent, callBody("upload_media", fmt.Sprintf(`{"url":"%s/large.pdf"}`, source(s.t))))
	}},
	{"uploads-base64", 8, orBusy, func(_ *scene, agent rig.Client) func() string {
		return send(agent, callBody("upload_media", `{"filename":"large.pdf","data":"`+base64.StdEncoding.EncodeToString(pdf())+`"}`))
	}},
	{"jobs", 8, orBusy + " too_many_jobs", func(_ *scene, agent rig.Client) func() string {
		return send(agent, callBody("job_start", `{"tool":"upload_media","arguments":{"filename":"job.pdf","data":"`+base64.StdEncoding.EncodeToString(pdf()[:15e6])+`"}}`))
	}},
	{"stalled-senders", 4, "slow_sender memory_busy too_large", func(_ *scene, agent rig.Client) func() string {
		start := `{"jsonrpc":"2.0","id":1,"method":"ping"` + strings.Repeat(" ", 20e6)
		return func() string { return outcome(agent.Stall(start, 70e6).Response()) }
	}},
	{"unknown-meta", 4, orBusy + " storage_full", func(_ *scene, agent rig.Client) func() string {
		meta := numbered(`"unknown_%x":"a value"`, 24_000)
		return func() string {
			return send(agent, callBody("create_post", fmt.Sprintf(`{"title":"Meta","idempotency_key":"%d","meta":{%s}}`, serial.Add(1), meta)))()
		}
	}},
	{"large-edits", 4, orBusy + " busy storage_full", func(s *scene, agent rig.Client) func() string {
		var drafts [4]int
		for i := range drafts {
			drafts[i] = addDraft(s.site, paragraph, 7e6)
		}
		return func() string {
			id := drafts[serial.Add(1)%int64(len(drafts))]
			return send(agent, callBody("edit_block", fmt.Sprintf(`{"id":%d,"action":"append","content":%q}`, id, paragraph)))()
		}
	}},
	// Every load logs to the collector that has stopped reading. This one writes enough to fill its socket.
	{"stalled-log", 8, "bad_arguments", func(_ *scene, agent rig.Client) func() string {
		return send(agent.Speaking("2025-03-26"), "["+strings.Repeat(callBody("get_post", "{}")+",", 49)+callBody("get_post", "{}")+"]")
	}},
	{"wrong-passwords", 70, "bad_password locked_out wordpress_busy wordpress_timeout", func(s *scene, _ rig.Client) func() string {
		return func() string {
			n := serial.Add(1)
			guesser := s.node.Client().From(fmt.Sprint("127.0.0.", 2+n%14)).Basic(fmt.Sprint("user", n), "wrong")
			return send(guesser, `{"jsonrpc":"2.0","id":1,"method":"ping"}`)()
		}
	}},
}

var serial atomic.Int64

// reads asks for a draft of the size, which repeats the text, in a format.
func reads(format, text string, size int) func(*scene, rig.Client) func() string {
	return func(s *scene, agent rig.Client) func() string {
		return send(agent, callBody("get_post", fmt.Sprintf(`{"id":%d,"format":%q}`, addDraft(s.site, text, size), format)))
	}
}

// addDraft goes past WordPress's filters, which would mend the markup.
func addDraft(site *rig.Site, text string, size int) int {
	return site.PHP(`global $wpdb;
		$id = wp_insert_post(['post_title' => 'Large']);
		$wpdb->update($wpdb->posts, ['post_content' => str_repeat($args[0], $args[1])], ['ID' => $id]);
		return $id;`, text, size/len(text)).Int("")
}

func callBody(tool, arguments string) string {
	return `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"` + tool + `","arguments":` + arguments + `}}`
}

// numbered joins as many numbered members as fit the size.
func numbered(format string, size int) string {
	var members strings.Builder
	for n := 0; members.Len() < size-len(format)-8; n++ {
		fmt.Fprintf(&members, ","+format, n)
	}
	return members.String()[1:]
}

func send(agent rig.Client, body string) func() string {
	return func() string { return outcome(agent.Post(body)) }
}

var reason = regexp.MustCompile(`"reason\\?":\\?"(\w+)`)

func outcome(response rig.Response) string {
	if found := reason.FindStringSubmatch(response.Body[:min(len(response.Body), 2000)]); found != nil {
		return found[1]
	}
	if response.Status == http.StatusOK {
		return "ok"
	}
	return fmt.Sprintf("%d: %.200s", response.Status, response.Body)
}

func pdf() []byte {
	return append([]byte("%PDF-1.4\n"), bytes.Repeat([]byte{0, 1, 2, 254, 255}, uploadBytes/5)...)
}

// source serves a large file, every other time without saying how large.
func source(t rig.T) string {
	file := pdf()
	var served atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if served.Add(1)%2 == 0 {
			w.Header().Set("Content-Length", strconv.Itoa(len(file)))
		}
		_, _ = io.Copy(w, bytes.NewReader(file)) // The gateway may hang up.
	}))
	t.Cleanup(server.Close)
	t.Cleanup(server.CloseClientConnections)
	return server.URL
}

// stalledCollector listens, and never reads.
func stalledCollector(t rig.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatalf("%v", err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	return listener.Addr().String()
}
