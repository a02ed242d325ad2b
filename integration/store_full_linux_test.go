package integration

import (
	"os"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/caddywpmcp/caddy-wpmcp/integration/rig"
)

// limitFiles makes the node's writes fail past the first bytes of any file, which stands for a full disk.
func limitFiles(t *testing.T, node *rig.Node, bytes uint64) (lift func()) {
	t.Helper()
	var was unix.Rlimit
	rig.Equal(t, "the error", unix.Prlimit(node.PID(), unix.RLIMIT_FSIZE, nil, &was), nil)
	rig.Equal(t, "the error", unix.Prlimit(node.PID(), unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: bytes, Max: was.Max}, nil), nil)
	return func() { rig.Equal(t, "the error", unix.Prlimit(node.PID(), unix.RLIMIT_FSIZE, &was, nil), nil) }
}

func TestTheOperatorIsNotStoppedByAFullDisk(t *testing.T) {
	t.Parallel()
	site := rig.NewSite(t)
	node := site.Serve(rig.Config{Plain: true})

	// The gateway's first start.
	lift := limitFiles(t, node, 0)
	node.Reload(rig.Config{Options: allowAll})
	rig.Equal(t, "the answer on a full disk", listAnswer(node.Basic(site.Editor)), "store_down")
	node.Client().Get("/").Expect(200, "Hello world")
	lift()
	node.Restart()
	expectAnswer(t, "ok", node.Basic(site.Editor), node)

	byCommand, byConsole, kept := node.Token(site.Editor), node.Token(site.Editor), node.Token(site.Author)
	answers := func() (reasons []string) {
		for _, token := range []rig.Token{byCommand, byConsole, kept} {
			reasons = append(reasons, listAnswer(node.Client().Bearer(token.Token)))
		}
		return reasons
	}
	owner := consoleSignIn(t, node, site.Admin)
	rig.Equal(t, "answers at first", answers(), []string{"ok", "ok", "ok"})

	// All of the store's data lies past its first two pages, while the node's own state fits in them.
	limitFiles(t, node, uint64(2*os.Getpagesize()))
	output := node.Wpmcp("connection", "revoke", byCommand.ID).OK()
	rig.Contains(t, output.Stderr, "this node only")
	rig.Lacks(t, output.Stderr, "repeat it")
	rig.Contains(t, owner.submit("/disconnect/"+byConsole.ID), "Disconnected.", "this node only")
	rig.Equal(t, "answers after the revocations", answers(), []string{"revoked", "revoked", "ok"})
	rig.Equal(t, "listed", node.Wpmcp("connection", "list", "--json").JSON().Strs("*.id"), []string{kept.ID})
	rig.Contains(t, owner.submit("", "state", "paused"), "Your pause is set.", "this node only")
	rig.Equal(t, "answers after the pause", answers(), []string{"paused", "paused", "paused"})

	node.Kill()
	node.Start()
	rig.Equal(t, "answers after a crash", answers(), []string{"paused", "paused", "paused"})
	owner.submit("", "state", "running")
	rig.Equal(t, "answers after the resume", answers(), []string{"revoked", "revoked", "ok"})

	lift = limitFiles(t, node, 0)
	rig.Contains(t, node.Wpmcp("pause").OK().Stderr, "this node only", "repeat it if Caddy restarts")
	rig.Equal(t, "answers with no room at all", answers(), []string{"paused", "paused", "paused"})
	lift()
	node.Wpmcp("resume").OK()
	rig.Equal(t, "answers in the end", answers(), []string{"revoked", "revoked", "ok"})
	rig.Equal(t, "the record", node.Wpmcp("audit", "list", "--json", "--tool", "pause", "--limit", "1").JSON().Str("0.detail"), "pending: held on one node")
}
