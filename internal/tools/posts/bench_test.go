package posts

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/caddywpmcp/caddy-wpmcp/internal/change"
	"github.com/caddywpmcp/caddy-wpmcp/internal/keyring"
	"github.com/caddywpmcp/caddy-wpmcp/internal/memo"
	"github.com/caddywpmcp/caddy-wpmcp/internal/schema"
	"github.com/caddywpmcp/caddy-wpmcp/internal/store"
	"github.com/caddywpmcp/caddy-wpmcp/internal/tools"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
)

// cannedSite answers by method, so that a benchmark measures the tools alone.
type cannedSite map[string][]byte

func (s cannedSite) RoundTrip(r *http.Request) (*http.Response, error) {
	body := s[cmp.Or(r.URL.Query().Get("_method"), r.Method)]
	if strings.Contains(r.URL.RawQuery, "/revisions") {
		body = []byte("[]")
	}
	return &http.Response{
		StatusCode: http.StatusOK, Header: http.Header{"Content-Type": {"application/json"}},
		ContentLength: int64(len(body)), Body: io.NopCloser(bytes.NewReader(body)),
	}, nil
}

// cannedDraft spells a post as PHP does, with its slashes escaped.
func cannedDraft(content string) []byte {
	return fmt.Appendf(nil, `{"id":1,"status":"draft","title":{"raw":"Long"},"content":{"raw":%s}}`, bytes.ReplaceAll(schema.Quote(content), []byte("/"), []byte(`\/`)))
}

func benchmarkCall(b *testing.B, site cannedSite, name, arguments, wantError string) {
	b.Helper()
	engine := benchEngine(b, site)
	base, raw := &tools.Call{Site: tools.Site{History: *engine.History}, User: &wordpress.User{ID: 2}, WP: engine.WP, Locks: engine.Locks}, []byte(arguments)
	base.Tool, base.Access = new(tools.Catalogue).With(tools.Declared()).Find(name), &policy.Access{Allowed: policy.All, Granted: policy.All, Trusted: true}
	b.ReportAllocs()
	for b.Loop() {
		c := *base
		var err error
		if c.Args, err = c.Tool.Input.Check(raw); err == nil {
			plan := c.Plan(b.Context())
			if err = plan.Err; err == nil {
				_, err = engine.Apply(b.Context(), plan.Steps)
			}
		}
		if (err == nil) != (wantError == "") || !strings.Contains(fmt.Sprint(err), wantError) {
			b.Fatal(err)
		}
	}
}

// BenchmarkLargePost runs on 0.5 MB and on 5 MB, so that growth beyond the input's shows.
func BenchmarkLargePost(b *testing.B) {
	paragraph := func(text string) string {
		return "<!-- wp:paragraph -->\n<p>" + text + "</p>\n<!-- /wp:paragraph -->"
	}
	for _, count := range []int{500, 5000} {
		start := strings.Repeat(paragraph(strings.Repeat(`Some <a href="https://example.com/">linked</a> words [1]. `, 17))+"\n\n", count-1)
		before, after := start+paragraph("Old"), start+paragraph("New")
		site := cannedSite{http.MethodGet: cannedDraft(before), http.MethodPost: cannedDraft(after)}
		stored, _ := wordpress.Decode[Post](&wordpress.Response{Body: site[http.MethodGet]})
		update := func(content string, version fmt.Stringer) string {
			return fmt.Sprintf(`{"id":1,"content":%s,"version":"%s"}`, schema.Quote(content), version)
		}
		for _, call := range []struct{ name, tool, arguments, wantError string }{
			{"blocks", "get_post", `{"id":1}`, ""},
			{"markdown", "get_post", `{"id":1,"format":"markdown"}`, ""},
			{"outline", "get_post", `{"id":1,"format":"outline"}`, ""},
			{"edit_block", "edit_block", fmt.Sprintf(`{"id":1,"action":"replace","position":"%d","expect":"Old","content":%q}`, count, paragraph("New")), ""},
			{"replace_text", "replace_text", `{"id":1,"old_text":"Old","new_text":"New"}`, ""},
			{"update_post", "update_post", update(after, stored.version()), ""},
			{"stale", "update_post", update(strings.ReplaceAll(after, "words", "terms"), postVersion{"a", "b", "c"}), "stale"},
		} {
			b.Run(fmt.Sprint(call.name, "/", count), func(b *testing.B) {
				b.SetBytes(int64(len(before)))
				benchmarkCall(b, site, call.tool, call.arguments, call.wantError)
			})
		}
	}
}

func BenchmarkLargeUpload(b *testing.B) {
	for _, megabytes := range []int{5, 50} {
		b.Run(fmt.Sprint(megabytes), func(b *testing.B) {
			data := base64.StdEncoding.EncodeToString(bytes.Repeat([]byte{0, 1, 254, 255}, megabytes<<18))
			b.SetBytes(int64(megabytes << 20))
			benchmarkCall(b, cannedSite{http.MethodPost: []byte(`{"id":1,"title":"a"}`)}, "upload_media", `{"filename":"a.pdf","data":"`+data+`"}`, "")
		})
	}
}

func benchEngine(t *testing.B, site http.RoundTripper) *change.Engine {
	t.Helper()
	file := store.NewFile(filepath.Join(t.TempDir(), "store"))
	t.Cleanup(func() { _ = file.Close() })
	keys := keyring.New(file)
	keys.SetSecrets(strings.Repeat("s", 32))
	history := &change.History{URL: "https://example.com", Store: file, Keys: keys, Memo: new(memo.Cache)}
	locks := &change.Locks{History: history, Wait: time.Minute}
	t.Cleanup(locks.Release)
	return &change.Engine{
		History: history, Locks: locks, User: 2, Tool: "update_term", Allowed: func(context.Context) error { return nil },
		WP: wordpress.Client{Home: new(url.URL), Transport: site, Timeout: time.Minute, Slots: wordpress.NewSlots(1), Meter: new(wordpress.Meter)},
	}
}
