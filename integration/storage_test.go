package integration

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/caddywpmcp/caddy-wpmcp/integration/rig"
	"github.com/caddywpmcp/caddy-wpmcp/internal/redistest"
)

func storageRead(t *testing.T, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	rig.Equal(t, "the error", err, nil)
	return data
}

// storageUnpacked is an export with each of its strings decoded.
func storageUnpacked(t *testing.T, export []byte) string {
	t.Helper()
	reader, err := gzip.NewReader(bytes.NewReader(export))
	rig.Equal(t, "the error", err, nil)
	lines, err := io.ReadAll(reader)
	rig.Equal(t, "the error", err, nil)
	var text strings.Builder
	for part := range strings.SplitSeq(string(lines), `"`) {
		decoded, _ := base64.StdEncoding.DecodeString(part)
		text.WriteString(part + string(decoded))
	}
	return text.String()
}

// TestStorageMovesToRedis follows docs/guides/back-up-and-upgrade.md under load.
func TestStorageMovesToRedis(t *testing.T) {
	t.Parallel()
	site := rig.NewSite(t)
	node := site.Gateway(allowAll)
	token := node.Token(site.Editor, "--tiers", "read,write")
	agent := node.Client().Bearer(token.Token)
	post := agent.Call("create_post", rig.Args{"title": "Before"}).Int("id")
	version := agent.Call("get_post", rig.Args{"id": post}).Str("version")
	change := agent.Call("update_post", rig.Args{"id": post, "title": "After", "version": version}).Str("change_id")
	stop := redisLoad([]rig.Client{agent}, redisList, func(_ time.Time, answer rig.Response, err error) {
		if answer.Status == http.StatusUnauthorized {
			t.Errorf("the token was refused during the move (%v): %s", err, answer.Body)
		}
	})
	defer stop()

	node.Wpmcp("pause").OK()
	node.Wpmcp("store", "export", "backup.gz").OK()
	secretFile := filepath.Join(node.Dir, "data", "caddy", "wordpress_mcp", "store.db.secret")
	export := storageUnpacked(t, storageRead(t, filepath.Join(node.Dir, "backup.gz")))
	rig.Contains(t, export, token.ID, "update_post")
	rig.Lacks(t, export, strings.TrimSpace(string(storageRead(t, secretFile))), token.Token, "Before")

	moved := rig.Config{App: "store redis " + redistest.Start(t).URL + "\nsecret " + redisSecret, Options: allowAll}
	node.Configure(moved)
	node.Wpmcp("store", "import", "--config", node.Caddyfile(), "backup.gz").Fails("nothing was imported", "another secret", ".secret")
	moved.App += " {file." + secretFile + "}"
	node.Configure(moved)
	rig.Equal(t, "imported sites", node.Wpmcp("store", "import", "--config", node.Caddyfile(), "backup.gz", "--json").JSON().Strs("sites"), []string{site.URL})
	node.Reload(moved)
	agent.RPC("tools/list", nil).Expect(503, "paused")
	node.Wpmcp("resume").OK()

	moved.App = strings.TrimSuffix(moved.App, " {file."+secretFile+"}")
	second := site.Serve(moved)
	agent.Via(second).Call("undo_change", rig.Args{"change_id": change})
	agent.Call("get_post", rig.Args{"id": post}).Want(rig.Args{"title": "Before"})
	second.Wpmcp("audit", "verify").OK()
	rig.Equal(t, "administrative acts", second.Wpmcp("audit", "list", "--json", "--event", "admin").JSON().Strs("*.tool"), []string{"resume", "store_import", "pause", "token_create"})
}

func TestStorageBackupAndRestore(t *testing.T) {
	t.Parallel()
	site := rig.NewSite(t)
	config := rig.Config{App: "secret " + redisSecret, Options: allowAll}
	node, fresh := site.Serve(config), site.Serve(config)
	agent := node.As(site.Editor, "read")
	node.Wpmcp("store", "export", "--config", node.Caddyfile(), "backup.gz").Fails("another process")
	node.Wpmcp("store", "export", "Caddyfile").Fails("no earlier export")
	node.Wpmcp("store", "export", "backup.gz").OK()
	node.Stop()
	node.Wpmcp("store", "export", "--config", node.Caddyfile(), "backup.gz").OK()
	info, err := os.Stat(filepath.Join(node.Dir, "backup.gz"))
	rig.Equal(t, "the error", err, nil)
	rig.Equal(t, "the mode", info.Mode().Perm(), 0o600)

	backup := string(storageRead(t, filepath.Join(node.Dir, "backup.gz")))
	fresh.WpmcpInput(backup[:len(backup)-9], "store", "import").Fails("nothing was imported", "cut short")
	fresh.WpmcpInput(strings.Repeat("-- MySQL dump\n", 1<<18), "store", "import").Fails("not an export")
	agent.Via(fresh).RPC("tools/list", nil).Expect(401)
	fresh.WpmcpInput(backup, "store", "import").OK()
	agent.Via(fresh).Call("get_post", rig.Args{"id": 1})
	fresh.WpmcpInput(fresh.Wpmcp("store", "export").OK().Stdout, "store", "import", "--json").JSON().Want(rig.Args{"added": 0, "chains": 0})
	fresh.Wpmcp("audit", "verify").OK()
}

func TestStorageSecretRotatesNodeByNode(t *testing.T) {
	t.Parallel()
	const newSecret = "the-secret-that-replaces-it"
	site, server := rig.NewSite(t), redistest.Start(t)
	with := func(secrets string) rig.Config {
		return rig.Config{App: "store redis " + server.URL + "\nsecret " + secrets, Options: allowAll}
	}
	nodes := []*rig.Node{site.Serve(with(redisSecret)), site.Serve(with(redisSecret))}
	agents := []rig.Client{nodes[0].As(site.Editor, "read")}
	for _, secrets := range []string{newSecret + " " + redisSecret, newSecret} {
		for _, node := range nodes {
			node.Reload(with(secrets))
			agents = append(agents, node.As(site.Editor, "read"))
			for _, agent := range agents {
				rig.Equal(t, "statuses", redisBurst(agent, nodes, 2), map[int]int{200: 2})
			}
		}
	}
	nodes[1].Wpmcp("audit", "verify").OK()

	nodes[1].Configure(with(redisSecret))
	nodes[1].Restart()
	agents[0].Via(nodes[1]).TryCall("get_post", rig.Args{"id": 1}).Expect(503)
	rig.Eventually(t, "the node to say why", func() bool { return strings.Contains(nodes[1].Log(), "secret does not fit") })
	agents[0].Via(nodes[0]).Call("get_post", rig.Args{"id": 1})
}
