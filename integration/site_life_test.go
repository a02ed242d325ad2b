package integration

import (
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/caddywpmcp/caddy-wpmcp/integration/rig"
)

func unpacked(t *testing.T, export string) string {
	t.Helper()
	reader, err := gzip.NewReader(strings.NewReader(export))
	rig.Equal(t, "opening the export", err, nil)
	text, err := io.ReadAll(reader)
	rig.Equal(t, "reading the export", err, nil)
	return string(text)
}

// exportedSites lists the sites of which an export has a value or a record.
func exportedSites(t *testing.T, export string) map[string]bool {
	t.Helper()
	sites := map[string]bool{}
	for text := range strings.Lines(unpacked(t, export)) {
		var line struct {
			Site []byte `json:"site"`
		}
		rig.Equal(t, "decoding a line", json.Unmarshal([]byte(text), &line), nil)
		sites[string(line.Site)] = true
	}
	return sites
}

func TestASiteIsRenamedExportedAndErased(t *testing.T) {
	onEachStore(t, func(t *testing.T, app string, start func(*rig.Site, rig.Config) (*rig.Node, *rig.Node)) {
		site := rig.NewSite(t)
		// One WordPress answers at all three. So the clone has the same users and passwords.
		moved, clone := fmt.Sprintf("http://moved.test:%d", site.Port), fmt.Sprintf("http://clone.test:%d", site.Port)
		config := rig.Config{App: app}
		for _, url := range []string{site.URL, moved, clone} {
			config.File += fmt.Sprintf("%s {\nwordpress_mcp {\nurl %[1]s\n%s\n}\n%s\n}\n", url, leavingOptions, site.Block())
		}
		first, second := start(site, config)
		left, client := leaveThings(first, site.Editor), oauthRegistered(t, first)
		granted := client.connect(site.Author)
		at := func(url string) rig.Client { return second.Client().On(url).Bearer(left.token.Token) }
		at(site.URL).Call("list_posts", nil)
		at(moved).TryCall("list_posts", nil).Expect(http.StatusUnauthorized, "bad_token")
		neighbour := first.Token(site.Admin, "--site", clone, "--name", "Neighbour")
		first.Wpmcp("pause", "--writes", "--site", site.URL).OK()

		first.Wpmcp("site", "rename", "--to", moved).Fails("--site")
		first.Wpmcp("site", "rename", "--site", site.URL, "--to", "moved.test").Fails("not a site's URL")
		first.Wpmcp("site", "rename", "--site", site.URL, "--to", clone).Fails("already keeps a site")
		first.Wpmcp("site", "rename", "--site", site.URL, "--to", strings.ToUpper(moved)+"/mcp", "--json").JSON().Want(rig.Args{"site": moved, "connections": 2})

		for _, url := range []string{site.URL, clone} {
			at(url).TryCall("list_posts", nil).Expect(http.StatusUnauthorized, "bad_token")
			rig.Contains(t, oauthDiscover(t, site, second.Client().On(url)).as(client.id, client.redirect).refresh(granted).Body, `"error":"invalid_`)
		}
		siteStates(second)[moved].Want(rig.Args{"state": "read-only", "connections": 2})
		second.Wpmcp("resume", "--site", moved).OK()
		agent := at(moved)
		agent.Call("create_post", rig.Args{"title": "Secret draft", "idempotency_key": "once"}).Want(rig.Args{"id": left.post})
		agent.Call("undo_change", rig.Args{"change_id": left.change})
		rig.Equal(t, "the title", site.PHP(`return get_post($args[0])->post_title;`, left.post).Str(""), "Secret draft")
		rig.Contains(t, agent.Call("get_post", rig.Args{"id": 1}).String(), "Secret proposal")
		rig.Contains(t, second.Wpmcp("change", "list", "--site", moved).OK().Stdout, "Secret set")
		rig.Contains(t, second.Wpmcp("approval", "list", "--site", moved).OK().Stdout, left.wait)
		client = oauthDiscover(t, site, second.Client().On(moved)).as(client.id, client.redirect)
		client.works(granted)
		client.works(client.refresh(granted).Expect(http.StatusOK).JSON())
		rig.Contains(t, first.Wpmcp("audit", "list", "--site", moved).OK().Stdout, "stage_changes", "list_posts", "site_rename")
		first.Wpmcp("audit", "verify", "--site", moved).OK()

		file := filepath.Join(rig.TempDir(t, "export"), "site.gz")
		second.Wpmcp("store", "export", "--site", "").Fails("--site is empty")
		second.Wpmcp("store", "export").OK()
		second.Wpmcp("store", "export", "--site", moved, file).OK()
		second.Wpmcp("store", "export", file).Fails("no earlier export of this kind")
		export, _ := os.ReadFile(file)
		rig.Equal(t, "the sites in the export", exportedSites(t, string(export)), map[string]bool{"": true, moved: true})
		readable := unpacked(t, string(export))
		rig.Contains(t, readable, "Secret plan", "Secret excerpt", "Secret proposal", "Secret agent", `"tool":"stage_changes"`)
		rig.Lacks(t, readable, "Neighbour", "store_export", left.token.Token)
		rig.Contains(t, second.Wpmcp("audit", "list", "--site", site.URL).OK().Stdout, "store_export")
		owner := consoleSignIn(t, second, site.Admin)
		rig.Lacks(t, owner.get("/activity")+owner.get("/export/jsonl"), "store_export")

		first.Wpmcp("site", "erase", "--site", moved).Fails("--yes")
		first.Wpmcp("site", "erase", "--site", moved, "--yes", "--json").JSON().Want(rig.Args{"passwords_deleted": 2, "remaining": []string{}})
		rig.Equal(t, "the passwords", append(site.AppPasswords(site.Editor), site.AppPasswords(site.Author)...), []string{"Tests", "Tests"})
		rig.Equal(t, "whether the site is kept", exportedSites(t, second.Wpmcp("store", "export").OK().Stdout)[moved], false)
		siteStates(second)[moved].Want(rig.Args{"state": "running", "connections": 0, "stored_bytes": 0})
		rig.Contains(t, second.Wpmcp("store", "accept-loss").OK().Stdout, "No loss")
		// The next customer at the URL finds it open and empty on a node that knew the last one.
		agent.TryCall("list_posts", nil).Expect(http.StatusUnauthorized, "bad_token")
		rig.Lacks(t, second.Basic(site.Admin).On(moved).Call("list_changes", nil).String(), "Secret")

		config.File, _, _ = strings.Cut(config.File, clone)
		first.Reload(config)
		rig.Contains(t, first.Wpmcp("site", "erase", "--site", clone, "--yes").OK().Stdout, neighbour.ID, site.Admin.Login, "may remain")
		_, listed := siteStates(first)[clone]
		rig.Equal(t, "whether a departed site is listed after its erasure", listed, false)

		// The export opens in an empty store with the same secret.
		config.App, _, _ = strings.Cut(app, "\n")
		elsewhere := site.Serve(config)
		elsewhere.Wpmcp("store", "import", file).OK()
		rig.Equal(t, "connections", len(elsewhere.Wpmcp("connection", "list", "--json", "--site", moved).JSON().List("")), 2)
		rig.Contains(t, elsewhere.Wpmcp("change", "list", "--site", moved).OK().Stdout, "Secret set")
		elsewhere.Wpmcp("audit", "verify", "--site", moved).OK()
	})
}

func TestSettingOrRotatingTheSecretStrandsNothing(t *testing.T) {
	t.Parallel()
	const one, two = "the-first-secret-of-the-operator", "the-second-secret-of-the-operator"
	site, dir := rig.NewSite(t), rig.TempDir(t, "store")
	path, backup := filepath.Join(dir, "store.db"), filepath.Join(dir, "backup.gz")
	with := func(secret string) rig.Config { return rig.Config{App: "store file " + path + "\n" + secret} }
	node := site.Serve(with(""))
	agent := node.As(site.Editor).AcrossReloads()
	holds := func() {
		t.Helper()
		node.Restart()
		agent.Call("list_posts", nil)
		node.Wpmcp("audit", "verify").OK()
	}
	rig.Contains(t, node.Wpmcp("store", "export", backup).OK().Stdout, "keep that after a rotation")

	node.Reload(with("secret " + one))
	holds()
	node.Logged("takes over from the store's own")
	rig.Equal(t, "removing the store's own secret", os.Remove(path+".secret"), nil)
	holds()

	for _, stranding := range []string{"secret " + two, ""} {
		node.TryReload(with(stranding)).Fails("secret NEW OLD")
		agent.Call("list_posts", nil)
	}
	node.Reload(with("secret " + two + " " + one))
	node.Logged("needs the old secret")
	holds()
	node.Reload(with("secret " + two))
	holds()
	node.Wpmcp("store", "import", backup).OK()

	node.Stop()
	own := node.Caddy("wpmcp", "store", "export", "--config", node.Caddyfile(), "--site", site.URL+"/").OK().Stdout
	rig.Contains(t, unpacked(t, own), `"about":"connection"`, `"tool":"list_posts"`)
}
