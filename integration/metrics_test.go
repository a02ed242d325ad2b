package integration

import (
	"maps"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/caddywpmcp/caddy-wpmcp/integration/rig"
	"github.com/caddywpmcp/caddy-wpmcp/internal/redistest"
)

// metricsOf gives the gateway's series by name and labels, without the prefix.
func metricsOf(node *rig.Node) map[string]float64 {
	series := map[string]float64{}
	for line := range strings.Lines(node.AdminAPI(http.MethodGet, "/metrics", nil).Expect(http.StatusOK).Body) {
		if rest, ours := strings.CutPrefix(line, "caddy_wpmcp_"); ours {
			name, value, _ := strings.Cut(strings.TrimSpace(rest), " ")
			series[name], _ = strconv.ParseFloat(value, 64)
		}
	}
	return series
}

func TestMetricsServeWhatTheAlertsAndTheManualName(t *testing.T) {
	t.Parallel()
	site, redis := rig.NewSite(t), redistest.Start(t)
	config := rig.Config{
		App:     "store redis " + redis.URL + "\nsecret shared-by-two-nodes\nmemory 256MiB\nsite_storage 3MiB",
		Options: allowAll + "\nrequire_approval publish",
	}
	node, other := site.Serve(config), site.Serve(config)
	agent := node.As(site.Editor, "read", "write", "publish")
	agent.Call("create_post", rig.Args{"title": "Draft"})
	for _, title := range []string{"One", "Two"} {
		agent.Via(other).CallError("create_post", rig.Args{"title": title, "status": "publish"}, "approval_url")
	}
	node.Reload(config)
	var served map[string]float64
	await := func(name string, want float64) {
		t.Helper()
		rig.Eventually(t, name, func() bool {
			served = metricsOf(node)
			got, found := served[name]
			return found && got == want
		})
	}
	await("approvals_waiting", 2)
	rig.Equal(t, "the limits", []float64{served["memory_limit_bytes"], served["site_storage_limit_bytes"], served["store_up"]}, []float64{256 << 20, 3 << 20, 1})
	share := served["site_storage_used_bytes"] / (3 << 20)
	if fullness := served["site_storage_fullest_ratio"]; share == 0 || fullness <= share || fullness > 2*share {
		t.Errorf("a site that keeps %f of its budget is %f full", share, fullness)
	}

	names := map[string]bool{}
	for series := range maps.Keys(served) {
		names[regexp.MustCompile(`(_bucket|_sum|_count)?(\{.*)?$`).ReplaceAllString(series, "")] = true
	}
	alerted := regexp.MustCompile(`caddy_wpmcp_(\w+)`).FindAllStringSubmatch(examplesRead(t, "caddyfile-examples", "prometheus-alerts.yaml"), -1)
	rig.Equal(t, "that the alerts name metrics", len(alerted) > 0, true)
	for _, name := range alerted {
		rig.Equal(t, "that the gateway serves "+name[0], names[name[1]], true)
	}
	for name := range names {
		rig.Contains(t, examplesRead(t, "docs", "audit.md"), "`"+name+"`")
	}

	redis.Kill()
	await("store_up", 0)
	if _, stale := served["approvals_waiting"]; stale {
		t.Error("figures from a store that is down are still served")
	}
}
