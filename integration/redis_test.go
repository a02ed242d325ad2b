package integration

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/caddywpmcp/caddy-wpmcp/integration/rig"
	"github.com/caddywpmcp/caddy-wpmcp/internal/redistest"
)

const redisSecret = "a-secret-that-the-nodes-share"

// redisFleet serves site from three nodes. store follows `store redis`.
func redisFleet(site *rig.Site, store, options string) []*rig.Node {
	config := rig.Config{App: "store redis " + store + "\nsecret " + redisSecret, Options: options}
	return []*rig.Node{site.Serve(config), site.Serve(config), site.Serve(config)}
}

func redisClients(client rig.Client, nodes []*rig.Node) (clients []rig.Client) {
	for _, node := range nodes {
		clients = append(clients, client.Via(node))
	}
	return clients
}

// redisBurst sends calls all at once, spread over the nodes, and counts the statuses.
func redisBurst(client rig.Client, nodes []*rig.Node, calls int) map[int]int {
	requests := make([]*http.Request, calls)
	for i := range requests {
		requests[i] = client.CallRequest("get_post", rig.Args{"id": 1})
	}
	return rig.Statuses(rig.AtOnce(requests, redisClients(client, nodes)...))
}

// redisLoad keeps calling through each client until stop, or for two minutes at most, and passes on each answer.
func redisLoad(clients []rig.Client, request func(rig.Client) *http.Request, each func(sent time.Time, answer rig.Response, err error)) (stop func()) {
	var stopped atomic.Bool
	var all sync.WaitGroup
	deadline := time.Now().Add(2 * time.Minute)
	for _, client := range clients {
		all.Go(func() {
			for sent := time.Now(); !stopped.Load() && sent.Before(deadline); sent = time.Now() {
				answer, err := client.Try(request(client))
				each(sent, answer, err)
				time.Sleep(10 * time.Millisecond)
			}
		})
	}
	return func() { stopped.Store(true); all.Wait() }
}

func redisList(client rig.Client) *http.Request { return client.Request("tools/list", nil) }

func TestRedisNodesCountAsOne(t *testing.T) {
	t.Parallel()
	site, server := rig.NewSite(t), redistest.StartACL(t)
	nodes := redisFleet(site, server.URL+" {\nprefix "+redistest.ACLPrefix+"\n}", "rate_limit credential 20 1h\nlockout ip 12 1h\nlockout user 5 1h")
	token := nodes[0].Token(site.Editor)
	agent := nodes[0].Client().Bearer(token.Token)
	rig.Equal(t, "statuses under the quota", redisBurst(agent, nodes, 45), map[int]int{200: 20, 429: 25})

	guesser := nodes[0].Client().From("127.0.0.2").Basic(site.Author.Login, "aaaa bbbb cccc dddd eeee ffff")
	reached := site.During(func() {
		rig.Equal(t, "statuses of wrong passwords", redisBurst(guesser, nodes, 50), map[int]int{401: 5, 429: 45})
	})
	rig.Equal(t, "guesses that reached PHP", len(slices.DeleteFunc(reached, func(r rig.Request) bool { return r.User == "" })), 5)
	rig.Equal(t, "statuses of junk tokens", redisBurst(nodes[0].Client().From("127.0.0.3").Bearer("wpmcp_junk"), nodes, 40), map[int]int{401: 12, 429: 28})

	var revoked atomic.Pointer[time.Time]
	var refusals atomic.Int64
	stop := redisLoad(redisClients(agent, nodes), redisList, func(sent time.Time, answer rig.Response, err error) {
		if at := revoked.Load(); at != nil && sent.After(*at) {
			if refusals.Add(1); answer.Status != http.StatusUnauthorized {
				t.Errorf("a request after the revocation got %d (%v)", answer.Status, err)
			}
		}
	})
	defer stop()
	nodes[1].Wpmcp("connection", "revoke", token.ID).OK()
	revoked.Store(new(time.Now()))
	rig.Eventually(t, "requests after the revocation", func() bool { return refusals.Load() >= 6 })
	stop()
	for _, client := range redisClients(agent, nodes) {
		client.RPC("tools/list", nil).Expect(401)
	}

	// Each node's records reach the one trail, the sums last.
	rig.Eventually(t, "the records of all nodes", func() bool {
		events := 0
		for _, record := range nodes[2].Wpmcp("audit", "list", "--json", "--ip", "127.0.0.3").JSON().List("") {
			if events++; record.Has("count") {
				events += record.Int("count") - 1
			}
		}
		return events == 40
	})
	rig.Equal(t, "records of admitted calls", len(nodes[0].Wpmcp("audit", "list", "--json", "--tool", "get_post", "--outcome", "ok").JSON().List("")), 20)
	nodes[1].Wpmcp("audit", "verify").OK()
	for _, key := range server.Client.Keys(t.Context(), "*").Val() {
		temporary := !strings.Contains(key, ":value:") && !strings.Contains(key, ":ids:") && !strings.Contains(key, ":log:") && !strings.Contains(key, ":usage:") && !strings.HasSuffix(key, "format")
		if temporary && server.Do("pttl", key) == "-1" {
			t.Errorf("%s never expires", key)
		}
	}
}

// redisFault is a way to lose Redis, and to get it back if that does not happen by itself.
type redisFault struct {
	store       string
	cause, mend func()
}

func TestRedisOutagesGive503AndPass(t *testing.T) {
	t.Parallel()
	for name, prepare := range map[string]func(*testing.T, *rig.Site) redisFault{
		"killed": func(t *testing.T, _ *rig.Site) redisFault {
			server := redistest.Start(t)
			return redisFault{server.URL, server.Kill, server.Restart}
		},
		"frozen, with TLS and a client certificate": func(t *testing.T, _ *rig.Site) redisFault {
			server := redistest.StartMutualTLS(t)
			return redisFault{fmt.Sprintf("%s {\nca_file %s\ncert_file %s\nkey_file %s\n}", server.URL, server.CAFile, server.CertFile, server.KeyFile), server.Freeze, server.Thaw}
		},
		"Sentinel fails over": func(t *testing.T, _ *rig.Site) redisFault {
			group := redistest.StartSentinel(t)
			store := fmt.Sprintf("{\nsentinel %s %s\n}", redistest.MasterName, group.Watcher.Addr)
			return redisFault{store, func() { group.Master.Replicated(group.Replica); group.Master.Freeze() }, func() {}}
		},
		"Cluster fails over": func(t *testing.T, site *rig.Site) redisFault {
			cluster := redistest.StartCluster(t)
			master := cluster.MasterOf(site.URL)
			replica := cluster.AddReplica(master)
			return redisFault{"{\ncluster " + strings.Join(cluster.Addrs(), " ") + "\n}", func() { master.Replicated(replica); master.Kill() }, func() {}}
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			site := rig.NewSite(t)
			redisOutage(t, site, prepare(t, site))
		})
	}
}

func redisOutage(t *testing.T, site *rig.Site, fault redisFault) {
	nodes := redisFleet(site, fault.store, allowAll)
	agent := nodes[0].As(site.Editor, "read", "write")
	clients := redisClients(agent, nodes)
	var unavailable, late atomic.Int64
	stop := redisLoad(append(clients, nodes[1].Basic(site.Author)), redisList, func(sent time.Time, answer rig.Response, err error) {
		switch {
		case answer.Status == http.StatusOK:
		case answer.Status != http.StatusServiceUnavailable:
			t.Errorf("a caller got %d (%v): %s", answer.Status, err, answer.Body)
		case time.Since(sent) >= 3*time.Second:
			late.Add(1)
		default:
			unavailable.Add(1)
		}
	})
	defer stop()
	for _, client := range append(clients, nodes[1].Basic(site.Author)) {
		client.Call("get_post", rig.Args{"id": 1})
	}

	fault.cause()
	nodes[0].Client().Get("/").Expect(200, "Hello world")
	rig.Eventually(t, "callers to be refused", func() bool { return unavailable.Load()+late.Load() >= 4 })
	fault.mend()
	for i, client := range clients {
		rig.Eventually(t, "a node to resume", func() bool {
			return client.TryCall("create_post", rig.Args{"title": fmt.Sprint("After ", i)}).Status == 200
		})
	}
	stop()
	// The store gives up after 1.5 s. A loaded machine may hold up some answers, but a second try would hold up most.
	if late.Load() >= unavailable.Load() {
		t.Errorf("%d refusals took two timeouts or more, and %d less", late.Load(), unavailable.Load())
	}
	nodes[2].Wpmcp("audit", "verify").OK()
	for line := range strings.Lines(nodes[0].Log()) {
		rig.Equal(t, "the start of the log line "+line, line[:1], "{")
	}
}
