package caddymcp

import (
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/caddywpmcp/caddy-wpmcp/internal/audit"
	"github.com/caddywpmcp/caddy-wpmcp/internal/notify"
	"github.com/caddywpmcp/caddy-wpmcp/internal/site"
	"github.com/caddywpmcp/caddy-wpmcp/internal/store"
	"github.com/caddywpmcp/caddy-wpmcp/ratelimit"
)

func TestLabelsStayBounded(t *testing.T) {
	labels := map[string]bool{}
	for i := range 10_000 {
		labels[toolLabel(&audit.Record{Tool: "plugin_" + strconv.Itoa(i), Tiers: []string{"read"}})] = true
		labels[toolLabel(&audit.Record{Tool: "made_up_" + strconv.Itoa(i)})] = true
	}
	if len(labels) != maxPluginLabels+2 || !labels["plugin_0"] || !labels["other"] || !labels["unknown"] {
		t.Errorf("there are %d labels, and not the budget's with other and unknown", len(labels))
	}
	if got := toolLabel(&audit.Record{Tool: "get_post"}); got != "get_post" {
		t.Errorf("a built-in tool is labelled %q once the budget is spent", got)
	}
}

func BenchmarkRecorded(b *testing.B) {
	record := &audit.Record{Event: audit.EventCall, Door: "token", Tool: "get_post", Tiers: []string{"read"}, Outcome: audit.OK, Duration: 20 * time.Millisecond}
	node := site.NewNode(store.NewFile(filepath.Join(b.TempDir(), "store.db")), ratelimit.NewMemory())
	defer node.Release()
	node.Notifier.Configure(notify.Config{Subscribers: true})
	o := &observer{app: &App{shared: &sharedNode{node: node}}}
	b.ReportAllocs()
	for b.Loop() {
		o.Recorded(record)
	}
}
