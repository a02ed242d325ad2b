package integration

import (
	"net/http"
	"path/filepath"
	"testing"

	"github.com/caddywpmcp/caddy-wpmcp/integration/rig"
)

func TestRestoreBringsBackNoEndedCredential(t *testing.T) {
	t.Parallel()
	site, dir := rig.NewSite(t), t.TempDir()
	config := func(store string) rig.Config {
		return rig.Config{App: consoleStore(filepath.Join(dir, store)), Options: allowAll}
	}
	node := site.Serve(config("first.db"))
	app := oauthRegistered(t, node)
	token := func(user rig.User) rig.Token { return node.Token(user, "--tiers", "read,write") }
	rotated, late, revoked, kept, granted := token(site.Editor), token(site.Admin), token(site.Author), token(site.Contributor), app.connect(site.Author)
	writes := func(token string) { node.Client().Bearer(token).Call("create_post", rig.Args{"title": "x"}) }
	refused := func(token, reason string) {
		t.Helper()
		node.Client().Bearer(token).TryCall("create_post", rig.Args{"title": "x"}).Expect(http.StatusUnauthorized, reason)
	}
	writes(rotated.Token)
	backup := filepath.Join(dir, "backup.gz")
	node.Wpmcp("store", "export", backup).OK()

	// While WordPress cannot make a password, the old token stops all the same.
	site.SetPlugin("down", `if ('POST' === ($_SERVER['REQUEST_METHOD'] ?? '') && str_contains($_SERVER['REQUEST_URI'], 'application-passwords')) { http_response_code(500); exit; }`)
	next := node.Wpmcp("token", "rotate", late.ID, "--json").JSON()
	rig.Contains(t, next.Str("warnings.0"), "could not be replaced")
	refused(late.Token, "bad_token")
	writes(next.Str("token"))
	before := site.AppPasswords(site.Admin)
	site.SetPlugin("down", "")

	for range 2 {
		writes(node.Wpmcp("token", "rotate", rotated.ID, "--json").JSON().Str("token"))
	}
	rig.Equal(t, "the passwords after rotations", len(site.AppPasswords(site.Editor)), 2)
	node.Wpmcp("connection", "revoke", revoked.ID).OK()
	app.revoke(granted.Str("refresh_token")).Expect(http.StatusOK)
	rig.Eventually(t, "the password that was left", func() bool {
		now := site.AppPasswords(site.Admin)
		return len(now) == 2 && now[1] != before[1]
	})
	writes(next.Str("token"))

	node.Stop()
	node.Configure(config("second.db"))
	node.Start()
	node.Wpmcp("store", "import", backup).OK()
	writes(kept.Token)
	for _, token := range []string{rotated.Token, late.Token, revoked.Token, granted.Str("access_token")} {
		refused(token, "suspended")
	}
}
