package integration

import (
	"context"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"

	"github.com/caddywpmcp/caddy-wpmcp/integration/rig"
	"github.com/caddywpmcp/caddy-wpmcp/internal/store"
)

// consoleEnter goes from the console's sign-in page through WordPress's own.
func consoleEnter(b *rig.Browser, user rig.User) {
	b.Follow("#sign-in")
	b.LogIn(user)
	b.Follow("#approve")
	b.Text("nav")
}

// consoleLook requires that the open page is styled and fits a phone, and takes its screenshots.
func consoleLook(t *testing.T, b *rig.Browser, name string) {
	t.Helper()
	b.Emulate(360, 740, "dark")
	rig.Equal(t, name+": the width", rig.Ask(b, chromedp.Evaluate[int]("document.documentElement.scrollWidth - document.documentElement.clientWidth")), 0)
	rig.Equal(t, name+": the background", rig.Ask(b, chromedp.Evaluate[string]("getComputedStyle(document.body).backgroundColor")), "rgb(16, 19, 24)")
	const unlabelled = `[...document.querySelectorAll("input:not([type=hidden]), select, button")].filter(e => !e.labels.length && !e.ariaLabel && !e.textContent).length`
	rig.Equal(t, name+": controls without a name", rig.Ask(b, chromedp.Evaluate[int](unlabelled)), 0)
	b.Screenshot(name + "-phone")
	b.Emulate(1200, 760, "dark")
	b.Screenshot(name + "-dark")
	b.Emulate(1200, 760, "light")
	b.Screenshot(name)
}

// consolePress reaches a button, and presses it, with the keyboard alone.
func consolePress(t *testing.T, b *rig.Browser, selector string) {
	t.Helper()
	for range 30 {
		if b.Do(chromedp.KeyEvent("\t")); rig.Ask(b, chromedp.Evaluate[bool]("document.activeElement.matches("+rig.Encode(t, selector)+")")) {
			b.Do(chromedp.KeyEvent("\r"))
			return
		}
	}
	t.Fatalf("the Tab key does not reach %s", selector)
}

func consoleTour(t *testing.T, b *rig.Browser, console, suffix string) {
	t.Helper()
	for _, page := range consolePages {
		rig.Equal(t, page, b.Open(console+page), 200)
		consoleLook(t, b, "console"+strings.ReplaceAll(page, "/", "-")+suffix)
	}
}

func consoleParagraphs(texts ...string) string {
	const open, end = "<!-- wp:paragraph -->\n<p>", "</p>\n<!-- /wp:paragraph -->"
	return open + strings.Join(texts, end+"\n\n"+open) + end
}

func TestConsoleInABrowser(t *testing.T) {
	t.Parallel()
	site := rig.NewSite(t, rig.HTTPS, rig.Host("example.test"))
	path := filepath.Join(t.TempDir(), "store.db")
	node := site.Serve(rig.Config{App: consoleStore(path), Options: allowAll + "\nrequire_approval publish dangerous"})
	console, b := site.URL+"/mcp/console", rig.NewBrowser(t)
	b.Open(console)
	consoleLook(t, b, "console-sign-in")
	consoleEnter(b, site.AddUser("owner", "administrator"))
	rig.Equal(t, "the address", b.URL(), console)
	consoleTour(t, b, console, "-empty")
	node.Stop()
	consoleSample{records: 1300}.write(t, store.NewFile(path), site.URL)
	node.Start()

	b.Open(console + "/connect")
	b.Click("[data-pick=cursor]")
	b.Fill("#make [name=name]", "Editorial assistant")
	b.Click("[value=write]")
	b.Click("[value=publish]")
	b.Follow("#make button")
	token := b.Text("#token pre")
	rig.Contains(t, b.Text(".setup[data-clients=cursor]"), ".cursor/mcp.json", token)
	b.Click("[data-pick=codex]")
	rig.Contains(t, b.Text(".setup[data-clients=codex]"), "config.toml", token)
	b.Click("#token button")
	rig.Eventually(t, "the button to answer", func() bool { return b.Text("#token button") != "Copy" })
	b.Click("#test button")
	rig.Contains(t, b.Text(".checks li:last-child[data-state=passed]"), "The connection works")
	consoleLook(t, b, "console-token")
	b.Open(console + "/connect")
	b.Fill("#test-token", token[:30])
	b.Click("#test button")
	rig.Contains(t, b.Text(".checks li[data-state=failed]"), "The token is accepted", "copied whole")

	agent := node.Client().Bearer(token)
	post := site.AddPost(rig.Args{"post_title": "Visit the shop", "post_content": consoleParagraphs(
		"Everything on our shelves is baked here, each morning.", "We open at nine on weekdays, and close when the last loaf is sold.", "You will find us beside the station.",
	)})
	edit := rig.Args{"id": post, "old_text": "nine on weekdays", "new_text": "seven every day"}
	id := approvalAsk(t, agent, "replace_text", edit)
	b.Open(console + "/approvals/" + id)
	rig.Equal(t, "the new words", b.Text(".diff ins mark"), "seven every day")
	consoleLook(t, b, "console-approval")
	consolePress(t, b, "[value=approve]")
	rig.Equal(t, "the state", b.Text("#state:has(.good)"), "approved")
	consoleLook(t, b, "console-approval-approved")
	agent.Call("replace_text", edit)

	reader := node.Client().Bearer(node.Token(site.AddUser("writer", "author"), "--name", "Nightly report", "--expires", "never", "--tools", "list_*").Token)
	reader.Call("list_posts", nil)
	reader.CallError("get_post", rig.Args{"id": post}, "tool_not_granted")
	agent.CallError("get_post", rig.Args{"id": 999}, "not_found")
	draft := agent.Call("create_post", rig.Args{"title": "Autumn menu", "content": consoleParagraphs("Plum tart is back.")}).Int("id")
	id = approvalAsk(t, agent, "update_post", rig.Args{"id": draft, "status": "publish"})
	approvalRetitle(site, draft, "Autumn menu and prices")
	b.Open(console + "/approvals/" + id)
	rig.Contains(t, b.Text("#changed"), "The target has changed")
	consoleLook(t, b, "console-approval-changed")
	consoleTour(t, b, console, "")

	b.Open(console + "/activity?tool=update_post")
	b.Follow("td.buttons a")
	b.Follow("[value=deny]")
	rig.Equal(t, "the state", b.Text("#state"), "denied")
	b.Open(console + "/activity?tool=replace_text")
	b.Follow("td.buttons a")
	rig.Equal(t, "the old words", b.Text(".diff del mark"), "nine on weekdays")
	consoleLook(t, b, "console-change")
	b.Follow("#undo")
	rig.Contains(t, site.PHP(`return get_post($args[0])->post_content;`, post).Str(""), "nine on weekdays")

	b.Open(console + "/tools")
	b.Follow("#tool-get_post button")
	rig.Lacks(t, strings.Join(agent.Tools(), " "), "get_post")
	b.Open(console)
	b.Follow("[value=paused]")
	consoleLook(t, b, "console-paused")
	b.Follow("[value=running]")
	b.Open(console + "/connections")
	b.Click("tbody tr:first-child button.danger[commandfor]")
	consoleLook(t, b, "console-disconnect")
	b.Follow("dialog[open] button.danger")
	agent.RPC("tools/list", nil).Expect(401)

	// A large site that allows little, seen from an address that it does not trust.
	node.Stop()
	consoleSample{users: 30}.write(t, store.NewFile(path), site.URL)
	node.Start()
	node.Reload(rig.Config{App: consoleStore(path), Options: "allow write\ntrusted_ips 203.0.113.7"})
	consoleTour(t, b, console, "-limited")
	b.Open(console + "/approvals/apr_gone")
	consoleLook(t, b, "console-problem")
	b.Follow("a.button")
	b.Follow(".account button")
	b.Text("#sign-in")
}

func TestConsoleKeepsTextAsTextAndWordPressScriptsOut(t *testing.T) {
	t.Parallel()
	site := rig.NewSite(t, rig.Oldest)
	node := site.Gateway(allowAll, "require_approval create_post")
	markup := `</pre>"><img id=planted src=x>` + "`<b id=planted>`\u202e" + strings.Repeat("W", 40)
	agent := node.Client().Bearer(node.Token(site.Admin, "--name", markup, "--tiers", "read,write,dangerous").Token)
	agent.TryCall(markup, nil)
	node.Client().Basic(markup, "wrong").RPC("tools/list", nil)
	args := rig.Args{"title": markup, "content": markup + strings.Repeat("W", 500)}
	id := approvalAsk(t, agent, "create_post", args)

	// The agent's link leads through the sign-in, and back to its page.
	console, b := site.URL+"/mcp/console", rig.NewBrowser(t)
	b.Open(console + "/approvals/" + id)
	consoleEnter(b, site.Admin)
	b.Follow("[value=approve]")
	change := agent.Call("create_post", args).Str("change_id")
	for _, page := range []string{"/approvals/" + id, "/approvals", "/connections", "/activity", "/changes/" + change} {
		b.Open(console + page)
		rig.Contains(t, b.Text("main"), "id=planted", "[U+202E]")
		rig.Equal(t, page+": elements", rig.Ask(b, chromedp.Evaluate[int](`document.querySelectorAll("#planted").length`)), 0)
		consoleLook(t, b, "console-markup"+consoleFind(t, page, `(\w+)`))
	}

	b.Open(site.URL + "/")
	read := func(script string) string {
		return rig.Ask(b, func(ctx context.Context, _ *chromedp.Target) (string, error) {
			reply, err := chromedp.Call(ctx, runtime.Evaluate, runtime.EvaluateParams{Expression: script, AwaitPromise: new(true), UserGesture: new(true), ReturnByValue: new(true)})
			if err != nil {
				return "", err
			}
			return string(reply.Result.Value), nil
		})
	}
	rig.Lacks(t, read("document.cookie"), "wpmcp")
	rig.Equal(t, "a fetch", read(`fetch("/mcp/console").then(response => response.status)`), "403")
	rig.Equal(t, "a window", read(`new Promise(done => {
		const opened = open("/mcp/console");
		setInterval(() => opened.closed ? done("severed") : opened.document.querySelector("nav") && done("read"), 50);
	})`), `"severed"`)
}
