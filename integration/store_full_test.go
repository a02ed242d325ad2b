package integration

import (
	"net/http"
	"testing"

	"github.com/caddywpmcp/caddy-wpmcp/integration/rig"
	"github.com/caddywpmcp/caddy-wpmcp/internal/redistest"
)

// listAnswer is "ok", or the reason for which a request that writes nothing is refused.
func listAnswer(client rig.Client) string {
	if answer := client.RPC("tools/list", nil); answer.Status != http.StatusOK {
		return answer.JSON().Str("error.data.reason")
	}
	return "ok"
}

func TestTheOperatorIsNotStoppedByRedis(t *testing.T) {
	t.Parallel()
	site, server := rig.NewSite(t), redistest.Start(t)
	first, second := site.Serve(onRedis(server)), site.Serve(onRedis(server))
	var tokens []rig.Token
	answers := func(token int) []string {
		client := first.Client().Bearer(tokens[token].Token)
		return []string{listAnswer(client), listAnswer(client.Via(second))}
	}
	for i, user := range []rig.User{site.Editor, site.Editor, site.Author, site.Admin} {
		tokens = append(tokens, first.Token(user))
		rig.Equal(t, "answers at first", answers(i), []string{"ok", "ok"})
	}
	spreads := func(token int, want string) {
		t.Helper()
		rig.Eventually(t, "both nodes to answer "+want, func() bool { got := answers(token); return got[0] == want && got[1] == want })
	}

	// A full Redis takes these few bytes all the same.
	server.Do("config", "set", "maxmemory", "1")
	first.WpmcpInput(site.Editor.AppPassword, "token", "create", "--user", site.Editor.Login, "--name", "x").Fails("OOM")
	first.Wpmcp("connection", "revoke", tokens[0].ID, "--json").JSON().Want(rig.Args{"pending": false})
	rig.Equal(t, "answers after the revocation", answers(0), []string{"revoked", "revoked"})
	first.Wpmcp("pause", "--json").JSON().Want(rig.Args{"pending": false, "operator": "all"})
	rig.Equal(t, "answers after the pause", answers(1), []string{"paused", "paused"})
	server.Do("config", "set", "maxmemory", "0")
	first.Wpmcp("resume").OK()

	// This one reads and refuses every write, as it does when its own disk is full.
	server.Do("config", "set", "min-replicas-to-write", "1")
	rig.Contains(t, first.Wpmcp("connection", "revoke", tokens[1].ID).OK().Stderr, "this node only", "NOREPLICAS")
	rig.Equal(t, "answers while it is held", answers(1), []string{"revoked", "ok"})
	rig.Equal(t, "the answers to another token", answers(2), []string{"ok", "ok"})
	server.Do("config", "set", "min-replicas-to-write", "0")
	spreads(1, "revoked")

	// With Redis down, and across a crash of the node.
	server.Kill()
	first.Restart()
	first.Wpmcp("connection", "revoke", "--user", site.Author.Login, "--json").JSON().Want(rig.Args{"pending": true})
	first.Wpmcp("connection", "revoke", "nonsense").Fails("has no connection")
	first.Wpmcp("pause", "--writes", "--json").JSON().Want(rig.Args{"pending": true, "operator": "writes"})
	first.Wpmcp("resume").Fails("unavailable")
	first.Kill()
	first.Start()
	server.Restart()
	spreads(2, "revoked")
	rig.Equal(t, "the answers to another user", answers(3), []string{"ok", "ok"})
	expectAnswer(t, "writes_paused", first.Basic(site.Editor), first, second)
	second.Wpmcp("resume").OK()
	awaitAnswer(t, "ok", first.Basic(site.Editor), first, second)
}
