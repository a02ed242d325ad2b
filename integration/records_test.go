package integration

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"
	"time"

	"github.com/caddywpmcp/caddy-wpmcp/integration/rig"
)

// storedRecords lists the site's records in the store in which each path holds its value.
func storedRecords(node *rig.Node, match rig.Args) []rig.JSON {
	all := node.Wpmcp("audit", "list", "--site", node.Site.URL, "--limit", "1000", "--json").JSON().List("")
	return slices.DeleteFunc(all, func(record rig.JSON) bool { return !record.Matches(match) })
}

func TestRecordsOneForEachEvent(t *testing.T) {
	t.Parallel()
	eachStore(t, "allow write\ntrusted_ips 127.0.0.2", func(t *testing.T, site *rig.Site, nodes []*rig.Node) {
		first, last := nodes[0], nodes[len(nodes)-1]
		token := first.Token(site.Editor, "--name", "Claude", "--tiers", "read,write")
		agent := last.Client().Bearer(token.Token).From("127.0.0.2")
		agent.Tools()
		readsFirstPost(t, agent)
		id := agent.Call("create_post", rig.Args{"title": "A private title", "content": "Write to ann@example.org"}).Int("id")
		refusal := rig.ParseJSON(t, agent.Via(first).CallError("create_post", rig.Args{"title": "A private title", "status": "publish"}, "tier_not_allowed"))
		agent.CallError("get_post", rig.Args{"id": 999}, "not_found")
		agent.Post("{").Expect(http.StatusBadRequest)
		agent.Basic("arthur", "a wrong password").RPC("ping", nil).Expect(http.StatusUnauthorized)
		first.Wpmcp("connection", "revoke", token.ID).OK()
		agent.RPC("ping", nil).Expect(http.StatusUnauthorized)

		expected := []rig.Args{
			{"event": "admin", "tool": "token_create", "connection": token.ID, "outcome": "ok"},
			{
				"event": "call", "site": site.URL, "user": "erika", "door": "token", "connection": token.ID, "client": "Claude",
				"ip": "127.0.0.2", "tool": "get_post", "tiers": []string{"read"}, "target": "post:1", "outcome": "ok",
			},
			{"tool": "create_post", "tiers": []string{"write"}, "target": fmt.Sprint("post:", id), "outcome": "ok"},
			{"tool": "create_post", "outcome": "refused", "reason": "tier_not_allowed", "request_id": refusal.Str("request_id")},
			{"tool": "get_post", "outcome": "error"},
			{"event": "request", "user": "erika", "outcome": "refused", "reason": "bad_json"},
			{"event": "sign_in", "user": "arthur", "door": "app_password", "ip": "127.0.0.2", "outcome": "refused"},
			{"event": "admin", "tool": "connection_revoke", "outcome": "ok"},
			{"event": "sign_in", "connection": token.ID, "reason": "revoked"},
		}
		var logged, stored []rig.JSON
		rig.Eventually(t, "the records to be logged", func() bool {
			logged = nil
			for _, node := range nodes {
				logged = append(logged, node.Audit(nil)...)
			}
			return len(logged) >= len(expected)
		})
		rig.Eventually(t, "the records to be stored", func() bool {
			stored = storedRecords(first, nil)
			return len(stored) >= len(expected)
		})
		for where, records := range map[string][]rig.JSON{"the log": logged, "the store": stored} {
			rig.Equal(t, "records in "+where, len(records), len(expected))
			for _, match := range expected {
				at := slices.IndexFunc(records, func(record rig.JSON) bool { return record.Matches(match) })
				if at < 0 || match["event"] == "call" && !records[at].Has("duration") {
					t.Fatalf("%s has no record with %v: %v", where, match, records)
				}
			}
			rig.Lacks(t, fmt.Sprint(records), "A private title", "ann@example.org", "a wrong password", token.Token)
		}
	})
}

func TestRecordsComeBeforeTheChange(t *testing.T) {
	t.Parallel()
	site := rig.NewSite(t)
	arrived, killed := make(chan struct{}), make(chan struct{})
	origin := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if query := r.URL.Query(); !query.Has("_method") && query.Get("rest_route") == "/wp/v2/posts" {
			close(arrived)
			<-killed
			return
		}
		site.ServeHTTP(w, r)
	}))
	t.Cleanup(origin.Close)
	node := site.Gateway(allowAll, "upstream "+origin.URL)
	agent := node.Basic(site.Editor)

	go func() {
		<-arrived
		node.Kill()
		close(killed)
	}()
	if response, err := agent.Try(agent.CallRequest("create_post", rig.Args{"title": "In flight"})); err == nil {
		t.Fatalf("a killed node answered: %s", response.Body)
	}
	<-killed
	node.Start()
	rig.Equal(t, "records", len(storedRecords(node, rig.Args{"tool": "create_post", "user": "erika", "reason": "outcome_unknown"})), 1)
}

func TestRecordsSumFloods(t *testing.T) {
	t.Parallel()
	const flood = 1000
	site := rig.NewSite(t)
	node := site.Gateway("rate_limit 1 1h", "lockout ip 2 1h")
	agent := node.As(site.Editor)
	readsFirstPost(t, agent)
	for range flood {
		node.Client().Get("/mcp").Expect(http.StatusUnauthorized)
		node.Client().Bearer("junk").RPC("ping", nil)
		agent.TryCall("get_post", firstPost).Expect(http.StatusTooManyRequests)
	}
	node.Restart()

	for reason, want := range map[string]int{"no_credential": flood, "locked_out": flood - 2, "rate_limited": flood} {
		for where, records := range map[string][]rig.JSON{"log": node.Audit(rig.Args{"reason": reason}), "store": storedRecords(node, rig.Args{"reason": reason})} {
			total := 0
			for _, record := range records {
				total += record.Int("count")
			}
			rig.Equal(t, "the count of "+reason+" in the "+where, total, want)
			if len(records) > flood/20 {
				t.Errorf("%s took %d records in the %s", reason, len(records), where)
			}
		}
	}
}

func TestRecordsOutliveRefusalsAndLeaveByAge(t *testing.T) {
	t.Parallel()
	site := rig.NewSite(t)
	node := site.Serve(rig.Config{App: "audit_max_records 100"})
	readsFirstPost(t, node.As(site.Editor))
	for i := range 600 {
		node.Client().From(fmt.Sprint("127.0.0.", 2+i%20)).Bearer("junk").RPC("ping", nil).Expect(http.StatusUnauthorized)
	}
	// Pruning follows a write, but not the last one before a stop.
	rig.Eventually(t, "refusals to be pruned", func() bool { return len(storedRecords(node, rig.Args{"outcome": "refused"})) <= 250 })
	node.Restart()
	rig.Equal(t, "records of the call", len(storedRecords(node, rig.Args{"tool": "get_post"})), 1)
	if refusals := len(storedRecords(node, rig.Args{"outcome": "refused"})); refusals == 0 || refusals > 300 {
		t.Fatalf("600 refusals left %d records", refusals)
	}

	node.Reload(rig.Config{App: "audit_retention 1s"})
	rig.Eventually(t, "old records to leave", func() bool {
		time.Sleep(5 * time.Second)
		return len(storedRecords(node, nil)) == 0
	})
}
