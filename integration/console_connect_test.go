package integration

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"

	"github.com/caddywpmcp/caddy-wpmcp/integration/rig"
)

func consoleScripts(b *rig.Browser, on bool) {
	b.Do(chromedp.Func(func(ctx context.Context, _ *chromedp.Target) error {
		_, err := chromedp.Call(ctx, emulation.SetScriptExecutionDisabled, emulation.SetScriptExecutionDisabledParams{Value: !on})
		return err
	}))
}

// consoleMiddle scrolls to an element, and returns where its middle is in the window.
func consoleMiddle(t *testing.T, b *rig.Browser, selector string) (x, y float64) {
	t.Helper()
	at := rig.Ask(b, chromedp.Evaluate[[]float64](`(e => {
		e.scrollIntoView({block: "center"});
		const box = e.getBoundingClientRect();
		return [box.x + box.width / 2, box.y + box.height / 2];
	})(document.querySelector(`+rig.Encode(t, selector)+`))`))
	return at[0], at[1]
}

// consoleGate keeps WordPress from making an application password until open is called.
func consoleGate(t *testing.T, site *rig.Site) (waiting func() bool, open func()) {
	t.Helper()
	gate := filepath.Join(site.Content(), "gate")
	rig.Equal(t, "closing the gate", os.WriteFile(gate, nil, 0o600), nil)
	site.SetPlugin("gate", fmt.Sprintf(`add_filter('rest_pre_insert_application_password', function ($password) {
		if (file_exists(%[1]q)) file_put_contents(%[1]q, 'x');
		for ($i = 0; $i < 1200 && file_exists(%[1]q); $i++) { usleep(100000); clearstatcache(); }
		return $password;
	});`, gate))
	return func() bool { marks, _ := os.ReadFile(gate); return len(marks) > 0 }, func() { _ = os.Remove(gate) }
}

// consoleDoubleClick clicks again while WordPress is at work on the first click, and waits for the page that follows.
func consoleDoubleClick(t *testing.T, b *rig.Browser, site *rig.Site, selector string) {
	t.Helper()
	waiting, open := consoleGate(t, site)
	defer open()
	x, y := consoleMiddle(t, b, selector)
	b.Do(chromedp.MouseClickXY(x, y))
	rig.Eventually(t, "the first click to reach WordPress", waiting)
	rig.Ask(b, chromedp.WaitEvent(network.RequestWillBeSent, func(e network.EventRequestWillBeSent) bool { return e.Request.Method == http.MethodPost }, chromedp.MouseClickXY(x, y)))
	open()
	b.Text("#notice")
}

// consoleTest runs the Connect page's test, and returns the step at which it ends.
func consoleTest(b *rig.Browser, token string) string {
	b.Fill("#test-token", token)
	b.Click("#test button")
	return b.Text(".checks li[data-state=failed], .checks li:last-child[data-state=passed]")
}

func consoleRevokeInWordPress(site *rig.Site, user rig.User, connection string) {
	site.PHP(`foreach (WP_Application_Passwords::get_user_application_passwords($args[0]) as $p) {
		if (str_contains($p['name'], $args[1])) return WP_Application_Passwords::delete_application_password($args[0], $p['uuid']);
	}`, user.ID, connection).Bool("")
}

func TestConnectAndConnectionsInABrowser(t *testing.T) {
	t.Parallel()
	site := rig.NewSite(t)
	node, console := site.Gateway(allowAll, "timeout 10m"), site.URL+"/mcp/console"
	for _, scripts := range []bool{false, true} {
		b, owner := rig.NewBrowser(t), site.AddUser(fmt.Sprint("owner-", scripts), "administrator")
		consoleScripts(b, scripts)
		own := func() []string {
			return node.Wpmcp("connection", "list", "--user", owner.Login, "--json").JSON().Strs("*.id")
		}

		// A subscriber is told the role, and goes on as somebody else.
		b.Open(console + "/connect")
		b.Follow("#sign-in")
		b.LogIn(site.Subscriber)
		b.Do(chromedp.WaitReady(chromedp.CSS("#approve")))
		rig.Equal(t, "the status for a subscriber", b.Follow("#approve"), 403)
		rig.Contains(t, b.Text("main"), site.Subscriber.Login, "at least the role Contributor")
		rig.Lacks(t, b.Text("main"), "edit_posts", "manage_options")
		consoleLook(t, b, "connect-subscriber")
		b.Follow("#retry")
		b.LogIn(owner)
		b.Follow("#approve")
		rig.Equal(t, "where the other account lands", b.URL(), console+"/connect")
		b.Emulate(360, 740, "light")
		rig.Contains(t, b.Text(".account"), owner.Login)
		b.Emulate(1200, 760, "light")

		b.Click("[data-pick=cursor]")
		b.Fill("#make [name=name]", "Tom's assistant")
		consoleDoubleClick(t, b, site, "#make button")
		token := b.Text("#token pre")
		rig.Equal(t, "the connections of a double click", own(), []string{token[len("wpmcp_"):][:16]})
		id := own()[0]
		rig.Contains(t, site.AppPasswords(owner)[2], "MCP: Tom's assistant")
		rig.Contains(t, b.Text("main"), "already in the configuration", ".cursor/mcp.json")
		b.Click("[data-pick=chatgpt]")
		rig.Contains(t, b.Text("main"), token, "ChatGPT takes no token", "trust redirect_uri https://chatgpt.com/")
		rig.Lacks(t, b.Text("main"), "already in the configuration", ".cursor/mcp.json", "trusted_ips")
		consoleLook(t, b, "connect-chatgpt")
		b.Click("[data-pick=codex]")
		b.Click("#test button")
		rig.Contains(t, b.Text(".setup[data-clients=codex]"), token)

		// A confirmation is modal, and Cancel sends nothing.
		b.Open(console + "/connections?user=" + owner.Login)
		rig.Equal(t, "creation times", rig.Ask(b, chromedp.Evaluate[int](`document.querySelectorAll("[data-label=Created] time").length`)), 1)
		x, y := consoleMiddle(t, b, "nav a")
		b.Click("[commandfor=rotate-" + id + "]")
		b.Do(chromedp.MouseClickXY(x, y))
		for range 5 {
			b.Do(chromedp.KeyEvent("\t"))
			rig.Equal(t, "whether the focus stays out of the page behind", rig.Ask(b, chromedp.Evaluate[bool](`document.activeElement.matches("body, dialog:modal *")`)), true)
		}
		b.Click("dialog:modal [formmethod=dialog]")
		b.Do(chromedp.WaitNotPresent(chromedp.CSS("dialog[open]")))
		node.Client().Bearer(token).Tools()
		b.Click("[commandfor=rotate-" + id + "]")
		consoleLook(t, b, "connect-rotate")
		consoleDoubleClick(t, b, site, "dialog:modal .primary")
		token = b.Text("#token pre")
		node.Client().Bearer(token).Tools()
		rig.Contains(t, b.Text("main"), ".cursor/mcp.json")
		rig.Lacks(t, b.Text("main"), "claude mcp add")

		if scripts {
			b.Open(console + "/connect")
			rig.Contains(t, consoleTest(b, " “Bearer "+token+"”\u200b"), "The connection works")
			rig.Contains(t, consoleTest(b, token[:20]+"…"), "This is not a token")
		}
		consoleRevokeInWordPress(site, owner, id)
		if scripts {
			rig.Contains(t, consoleTest(b, token), "The token is accepted", "WordPress refuses")
			consoleLook(t, b, "connect-test-failed")
		}
		b.Open(console + "/connections?user=" + owner.Login)
		rig.Contains(t, b.Text("#connection-"+id), "suspended")
		rig.Lacks(t, b.Text("#connection-"+id), "Rotate")
		consoleLook(t, b, "connect-suspended")
		node.Wpmcp("token", "rotate", id).Fails("would not work")
		b.Click("[commandfor=disconnect-" + id + "]")
		b.Follow("dialog:modal .danger")
		rig.Equal(t, "the page after Disconnect", b.URL()+" "+b.Text("#notice"), console+"/connections?user="+owner.Login+" Disconnected.")

		// Of a token that a command made, the client is not known.
		made := node.Token(owner, "--name", "Nightly report")
		b.Open(console + "/connections")
		b.Click("[commandfor=rotate-" + made.ID + "]")
		b.Follow("dialog:modal .primary")
		rig.Contains(t, b.Text("main"), "Pick your client above")
		rig.Equal(t, "how often the token shows", strings.Count(b.Text("main"), b.Text("#token pre")), 1)

		if scripts {
			site.SetPlugin("broken", `throw new Exception('broken');`)
			node.Restart()
			rig.Equal(t, "the status while WordPress is down", b.Open(console+"/tools"), 503)
			consoleLook(t, b, "connect-outage")
			b.Follow("[value=paused]")
			rig.Contains(t, b.Text("main"), "Your pause holds")
			site.SetPlugin("broken", "")
			node.Basic(site.Editor).RPC("ping", nil).Expect(503, "paused", "owner")
		}
	}
}
