package integration

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/caddywpmcp/caddy-wpmcp/integration/rig"
	"github.com/caddywpmcp/caddy-wpmcp/internal/redistest"
)

// eachStore runs a test on one node with the embedded store, and on two that share Redis.
func eachStore(t *testing.T, options string, test func(t *testing.T, site *rig.Site, nodes []*rig.Node)) {
	t.Helper()
	t.Run("embedded", func(t *testing.T) {
		t.Parallel()
		site := rig.NewSite(t)
		test(t, site, []*rig.Node{site.Gateway(options)})
	})
	t.Run("redis", func(t *testing.T) {
		t.Parallel()
		site := rig.NewSite(t)
		config := rig.Config{App: "secret a-secret-that-the-nodes-share\nstore redis " + redistest.Start(t).URL, Options: options}
		test(t, site, []*rig.Node{site.Serve(config), site.Serve(config)})
	})
}

// viaEach is the client once for each node.
func viaEach(client rig.Client, nodes []*rig.Node) (clients []rig.Client) {
	for _, node := range nodes {
		clients = append(clients, client.Via(node))
	}
	return clients
}

func TestLimitsQuotasAreExact(t *testing.T) {
	t.Parallel()
	eachStore(t, "rate_limit 5 1h\nrate_limit user 8 1h\nrate_limit site 10 1h", func(t *testing.T, site *rig.Site, nodes []*rig.Node) {
		first := nodes[0].As(site.Editor)
		for i, c := range []struct {
			agent    rig.Client
			admitted int
		}{{first, 5}, {nodes[0].Basic(site.Editor), 3}, {nodes[0].As(site.Author), 2}} {
			calls := rig.Times(20, func(int) *http.Request { return c.agent.CallRequest("get_post", firstPost) })
			statuses := rig.Statuses(rig.AtOnce(calls, viaEach(c.agent, nodes)...))
			rig.Equal(t, fmt.Sprint("the statuses of caller ", i), statuses, map[int]int{200: c.admitted, 429: 20 - c.admitted})
		}

		refused := first.TryCall("get_post", firstPost).Expect(http.StatusTooManyRequests)
		rig.Contains(t, refused.JSON().Want(rig.Args{"id": 1}).Str("error.message"), "in "+refused.Header.Get("Retry-After")+" seconds")
		first.RPC("initialize", initializeParams(rig.Legacy)).Expect(http.StatusOK)
		first.Tools()
	})
}

// Each admission lies between the moments when its request left and its answer came, however slow the machine is.
func TestLimitsWindowRolls(t *testing.T) {
	t.Parallel()
	const count, window = 3, 2 * time.Second
	eachStore(t, "rate_limit 3 2s", func(t *testing.T, site *rig.Site, nodes []*rig.Node) {
		agents := viaEach(nodes[0].As(site.Editor), nodes)
		var sent, answered []time.Time
		turn := 0
		// The refusals in between must not lengthen the wait, or this would never end.
		rig.Eventually(t, "three windows of calls", func() bool {
			turn++
			before := time.Now()
			if agents[turn%len(agents)].TryCall("get_post", firstPost).Status == http.StatusOK {
				sent, answered = append(sent, before), append(answered, time.Now())
			}
			return len(sent) == 3*count
		})
		for i := count; i < len(sent); i++ {
			if span := answered[i].Sub(sent[i-count]); span < window {
				t.Fatalf("%d calls were admitted within %s", count+1, span)
			}
		}
	})
}

func TestLimitsGuessesAtOnce(t *testing.T) {
	t.Parallel()
	eachStore(t, "rate_limit off", func(t *testing.T, site *rig.Site, nodes []*rig.Node) {
		token := nodes[0].As(site.Editor)
		guesser := nodes[0].Client().From("127.0.0.2")
		guesses := rig.Times(50, func(i int) *http.Request {
			request := guesser.Request("tools/list", nil)
			request.SetBasicAuth([]string{"erika", "ERIKA", "Erika"}[i%3], fmt.Sprint("wrong", i))
			return request
		})
		var responses []rig.Response
		reached := site.During(func() { responses = rig.AtOnce(guesses, viaEach(guesser, nodes)...) })
		rig.Equal(t, "statuses of wrong passwords", rig.Statuses(responses), map[int]int{401: 5, 429: 45})
		if len(reached) > 5 {
			t.Errorf("PHP was reached %d times", len(reached))
		}

		locked := nodes[0].Basic(site.Editor).From("127.0.0.2").RPC("ping", nil).Expect(http.StatusTooManyRequests)
		rig.Contains(t, locked.JSON().Str("error.message"), locked.Header.Get("Retry-After")+" seconds")
		readsFirstPost(t, token.From("127.0.0.2"))
		readsFirstPost(t, nodes[0].Basic(site.Author).From("127.0.0.2"))

		editor := nodes[0].Basic(site.Editor).From("127.0.0.3")
		lists := rig.Times(50, func(int) *http.Request { return editor.Request("tools/list", nil) })
		rig.Equal(t, "statuses of right passwords", rig.Statuses(rig.AtOnce(lists, viaEach(editor, nodes)...)), map[int]int{200: 50})
	})
}

func TestLimitsSharedAddressKeepsWorking(t *testing.T) {
	t.Parallel()
	eachStore(t, "", func(t *testing.T, site *rig.Site, nodes []*rig.Node) {
		anonymous := nodes[0].Client()
		expired := anonymous.Bearer(nodes[0].Token(site.Editor, "--expires", "1s").Token)
		valid := nodes[0].As(site.Editor)
		rig.Eventually(t, "the token to expire", func() bool { return expired.RPC("ping", nil).Status == http.StatusUnauthorized })
		flood := func(client rig.Client) map[int]int {
			return rig.Statuses(rig.AtOnce(rig.Times(150, func(int) *http.Request { return client.Request("ping", nil) }), viaEach(client, nodes)...))
		}

		rig.Equal(t, "absent credentials", flood(anonymous), map[int]int{401: 150})
		rig.Equal(t, "expired tokens", flood(expired), map[int]int{401: 150})
		rig.Equal(t, "junk tokens", flood(anonymous.Bearer("wpmcp_junk")), map[int]int{401: 100, 429: 50})

		for _, agent := range viaEach(valid, nodes) {
			readsFirstPost(t, agent)
		}
		// Clients begin to sign in only on a 401.
		anonymous.RPC("ping", nil).Expect(http.StatusUnauthorized)
		expired.RPC("ping", nil).Expect(http.StatusUnauthorized)
		nodes[0].Basic(site.Editor).RPC("ping", nil).Expect(http.StatusTooManyRequests)
	})
}

func TestLimitsLockoutLapses(t *testing.T) {
	t.Parallel()
	site := rig.NewSite(t)
	node := site.Gateway("lockout user 1 2s")
	node.Client().Basic("erika", "wrong").RPC("ping", nil).Expect(http.StatusUnauthorized)
	rig.Eventually(t, "the lockout to lapse", func() bool { return node.Basic(site.Editor).RPC("ping", nil).Status == http.StatusOK })
}
