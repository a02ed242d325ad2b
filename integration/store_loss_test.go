package integration

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/caddywpmcp/caddy-wpmcp/integration/rig"
	"github.com/caddywpmcp/caddy-wpmcp/internal/redistest"
)

func storeFile(node *rig.Node) string {
	return filepath.Join(node.Dir, "data", "caddy", "wordpress_mcp", "store.db")
}

func onRedis(server *redistest.Server) rig.Config {
	return rig.Config{App: "store redis " + server.URL + "\nsecret " + redisSecret, Options: allowAll}
}

// storeAnswer is "ok", or the reason for which a write is refused.
func storeAnswer(client rig.Client) string {
	answer := client.TryCall("create_post", rig.Args{"title": "A draft"})
	if answer.Status == http.StatusOK {
		if text, failed := answer.ToolResult(); failed {
			return text
		}
		return "ok"
	}
	return answer.JSON().Str("error.data.reason")
}

func expectAnswer(t *testing.T, want string, client rig.Client, nodes ...*rig.Node) {
	t.Helper()
	for _, node := range nodes {
		rig.Equal(t, "the answer of "+node.IP, storeAnswer(client.Via(node)), want)
	}
}

func awaitAnswer(t *testing.T, want string, client rig.Client, nodes ...*rig.Node) {
	t.Helper()
	for _, node := range nodes {
		rig.Eventually(t, node.IP+" to answer "+want, func() bool { return storeAnswer(client.Via(node)) == want })
	}
}

func redisKey(t *testing.T, server *redistest.Server, pattern string) string {
	t.Helper()
	keys := server.Client.Keys(t.Context(), pattern).Val()
	rig.Equal(t, "keys like "+pattern, len(keys), 1)
	return keys[0]
}

func TestAnEmptiedRedisStaysClosedUntilItIsRestored(t *testing.T) {
	t.Parallel()
	site, server := rig.NewSite(t), redistest.Start(t)
	first, idle := site.Serve(onRedis(server)), site.Serve(onRedis(server))
	person, agent := first.Basic(site.Editor), first.As(site.Editor, "read", "write")
	stolen := first.Token(site.Author, "--tiers", "read,write")
	expectAnswer(t, "ok", person, first, idle)
	// The second node hears nothing of this pause before it is lost.
	first.Wpmcp("pause", "--writes").OK()
	first.Wpmcp("store", "export", "backup.gz").OK()

	server.Do("flushall")
	expectAnswer(t, "store_lost", person, idle)
	expectAnswer(t, "store_lost", agent, first, idle)
	first.Client().Get("/").Expect(200, "Hello world")
	first.Wpmcp("store", "export", "backup.gz").Fails("lost data", "accept-loss")
	first.Wpmcp("resume").Fails("lost data")
	first.Wpmcp("connection", "revoke", stolen.ID, "--json").JSON().Want(rig.Args{"pending": true})

	// No trace is left in Redis, so the node must know by itself. It then tells one that never knew the store.
	first.Stop()
	idle.Stop()
	server.Do("flushall")
	newcomer := site.Serve(onRedis(server))
	first.Start()
	expectAnswer(t, "store_lost", person, first)
	newcomer.Restart()
	idle.Start()
	expectAnswer(t, "store_lost", person, newcomer, idle)

	first.Wpmcp("store", "import", "backup.gz").OK()
	expectAnswer(t, "writes_paused", agent, first, idle, newcomer)
	expectAnswer(t, "revoked", first.Client().Bearer(stolen.Token), first)
	awaitAnswer(t, "revoked", first.Client().Bearer(stolen.Token), idle)
	idle.Wpmcp("resume").OK()
	expectAnswer(t, "ok", agent, first, idle, newcomer)

	server.Do("flushall")
	expectAnswer(t, "store_lost", agent, first, idle)
	idle.Wpmcp("store", "accept-loss", "--json").JSON().Want(rig.Args{"store": true})
	expectAnswer(t, "ok", person, first, idle, newcomer)
	expectAnswer(t, "bad_token", agent, first, idle, newcomer)
	rig.Contains(t, idle.Wpmcp("store", "accept-loss").OK().Stdout, "No loss")
	idle.Wpmcp("audit", "verify").OK()
}

func TestARedisThatLosesPartStaysClosed(t *testing.T) {
	t.Parallel()
	site, server := rig.NewSite(t), redistest.Start(t)
	first, second := site.Serve(onRedis(server)), site.Serve(onRedis(server))
	person := first.Basic(site.Editor)
	accept := func(want rig.Args) {
		t.Helper()
		first.Wpmcp("store", "accept-loss", "--json").JSON().Want(want)
		expectAnswer(t, "ok", person, first, second)
	}
	expectAnswer(t, "ok", person, first, second)
	switches := redisKey(t, server, "*:value:site:switches")

	// A pause is evicted while no node is running.
	first.Wpmcp("pause").OK()
	first.Stop()
	second.Stop()
	server.Do("del", switches, redisKey(t, server, "*:ids:site"))
	first.Start()
	second.Start()
	expectAnswer(t, "store_lost", person, first, second)
	accept(rig.Args{"store": false, "sites": []string{site.URL}})

	// A revocation is evicted before the other node, which has the connection cached, has heard of it.
	token := first.Token(site.Author, "--tiers", "read,write")
	agent := first.Client().Bearer(token.Token)
	expectAnswer(t, "ok", agent, second)
	first.Wpmcp("connection", "revoke", token.ID).OK()
	server.Do("del", switches)
	expectAnswer(t, "store_lost", agent, second)
	expectAnswer(t, "store_lost", person, first)
	accept(rig.Args{"store": false, "sites": []string{site.URL}})
	expectAnswer(t, "revoked", agent, second)

	// A failover, or a restart from a snapshot, puts back the switches as they were before the pause.
	first.Wpmcp("resume").OK()
	before := server.Do("get", switches)
	first.Wpmcp("pause").OK()
	server.Do("set", switches, before)
	expectAnswer(t, "store_lost", person, first, second)
	accept(rig.Args{"store": false, "sites": []string{site.URL}})

	// The list of the sites goes together with the pause.
	first.Wpmcp("pause").OK()
	first.Stop()
	server.Do("del", switches, redisKey(t, server, "*:log:register"))
	first.Start()
	expectAnswer(t, "store_lost", person, first, second)
	accept(rig.Args{"store": true})
}

func TestAStoreFileThatIsGoneStaysClosed(t *testing.T) {
	t.Parallel()
	site := rig.NewSite(t)
	node := site.Gateway(allowAll)
	person, agent, path := node.Basic(site.Editor), node.As(site.Editor, "read", "write"), storeFile(node)
	node.Wpmcp("pause", "--writes").OK()
	node.Wpmcp("store", "export", "backup.gz").OK()
	cut := func() error { return os.Truncate(path, 0) }
	remove := func() error { return os.Remove(path) }
	for _, lose := range []func() error{cut, remove} {
		// An earlier release kept no file of the node's own.
		for _, earlierRelease := range []bool{false, true} {
			node.Stop()
			rig.Equal(t, "the error", lose(), nil)
			if earlierRelease {
				rig.Equal(t, "the error", os.Remove(path+".node"), nil)
			}
			node.Start()
			expectAnswer(t, "store_lost", person, node)
			node.Restart()
			expectAnswer(t, "store_lost", agent, node)
			node.Wpmcp("store", "import", "backup.gz").OK()
			expectAnswer(t, "writes_paused", agent, node)
		}
	}

	node.Wpmcp("resume").OK()
	expectAnswer(t, "ok", agent, node)
	rig.Equal(t, "the error", cut(), nil)
	awaitAnswer(t, "store_lost", agent, node)
	node.Client().Get("/").Expect(200, "Hello world")
	rig.Contains(t, node.Wpmcp("doctor").Stdout, "accept-loss")
	node.Wpmcp("store", "accept-loss").OK()
	expectAnswer(t, "ok", person, node)
}

func TestDamageClosesTheEndpointAndNotTheSite(t *testing.T) {
	t.Parallel()
	site := rig.NewSite(t)
	node := site.Gateway(allowAll)
	agent, path := node.As(site.Editor, "read", "write"), storeFile(node)
	node.Wpmcp("store", "export", "backup.gz").OK()
	closed := func(reason, logged string) {
		t.Helper()
		node.Start()
		expectAnswer(t, reason, agent, node)
		node.Client().Get("/").Expect(200, "Hello world")
		rig.Eventually(t, "the log to say why", func() bool { return strings.Contains(node.Log(), logged) })
	}

	node.Stop()
	secret := storageRead(t, path+".secret")
	rig.Equal(t, "the error", os.Truncate(path+".secret", 0), nil)
	closed("no_secret", "store.db.secret is empty")
	rig.Equal(t, "the error", os.WriteFile(path+".secret", secret, 0o600), nil)
	expectAnswer(t, "ok", agent, node)

	// Every leaf becomes a branch whose one child is itself.
	node.Stop()
	data := storageRead(t, path)
	for at := 2 * os.Getpagesize(); at < len(data); at += os.Getpagesize() {
		if page := data[at:]; page[8] == 0x02 && page[9] == 0 {
			copy(page[8:], []byte{0x01, 0, 1, 0})
			copy(page[16:], []byte{16, 0, 0, 0, 1, 0, 0, 0})
			copy(page[24:], page[:8])
		}
	}
	rig.Equal(t, "the error", os.WriteFile(path, data, 0o600), nil)
	closed("store_damaged", "used twice")
	rig.Equal(t, "the error", os.Rename(path, path+".damaged"), nil)
	awaitAnswer(t, "store_lost", agent, node)
	node.Wpmcp("store", "import", "backup.gz").OK()
	expectAnswer(t, "ok", agent, node)
}
