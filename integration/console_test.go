package integration

import (
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/caddywpmcp/caddy-wpmcp/integration/rig"
	"github.com/caddywpmcp/caddy-wpmcp/internal/redistest"
	"github.com/caddywpmcp/caddy-wpmcp/internal/store"
	"github.com/caddywpmcp/caddy-wpmcp/tokens"
)

var consolePages = []string{"", "/connect", "/connections", "/tools", "/activity", "/approvals"}

const consoleToken = `(wpmcp_[0-9a-f]{64})`

func TestConsoleSignInAndOut(t *testing.T) {
	t.Parallel()
	site := rig.NewSite(t, rig.HTTPS, rig.Subdirectory("/blog"))
	node := site.Gateway("url " + site.URL)
	reached := site.During(func() {
		for _, page := range consolePages {
			node.Client().Get("/mcp/console"+page).Expect(200, "Sign in with WordPress")
		}
	})
	rig.Equal(t, "requests in PHP", len(reached), 0)

	for next, want := range map[string]string{"/approvals/apr_x": "/approvals/apr_x", "/sets/set_x": "/sets/set_x", "//example.com": "", "/../../wp-admin": ""} {
		v, response := consoleKnock(t, node, site.Author, next)
		rig.Equal(t, "where "+next+" leads", response.Expect(303).Header.Get("Location"), "/blog/mcp/console"+want)
		rig.Contains(t, response.Header.Get("Set-Cookie"), "__Secure-", "Path=/blog/mcp/console;", "Max-Age=3600", "HttpOnly", "Secure;", "SameSite=Lax")
		rig.Contains(t, v.get(""), site.URL+"/mcp")
	}
	_, response := consoleKnock(t, node, site.Subscriber, "")
	response.Expect(403, "the role Contributor")
	rig.Equal(t, "passwords", site.AppPasswords(site.Subscriber), []string{"Tests"})

	v := consoleSignIn(t, node, site.Editor)
	node.Record(rig.Args{"event": "sign_in", "door": "console", "user": site.Editor.Login, "outcome": "ok"})
	rig.Equal(t, "passwords", len(site.AppPasswords(site.Editor)), 2)
	console, _ := url.Parse(site.URL + "/mcp/console")
	cookies := v.jar.Cookies(console)
	node.Client().Bearer(cookies[0].Value).RPC("tools/list", nil).Expect(401)
	rig.Contains(t, v.submit("/sign-out"), "Sign in with WordPress")
	rig.Equal(t, "passwords", site.AppPasswords(site.Editor), []string{"Tests"})
	v.jar.SetCookies(console, cookies)
	rig.Contains(t, v.get("/connections"), "Sign in with WordPress")
	v.post("/connect", "tiers", "read").Expect(403, "nothing was changed")
}

func TestConsoleRefusesForgeriesAndStrangers(t *testing.T) {
	t.Parallel()
	site := rig.NewSite(t)
	node := site.Gateway("console 127.0.0.1")
	v, editor := consoleSignIn(t, node, site.Admin), consoleSignIn(t, node, site.Editor)
	for _, page := range consolePages {
		header := v.send("GET", page, nil).Expect(200).Header
		rig.Contains(t, header.Get("Content-Security-Policy"), "default-src 'none'", "frame-ancestors 'none'", "form-action 'self'")
		rig.Lacks(t, header.Get("Content-Security-Policy"), "unsafe")
		rig.Equal(t, "Cache-Control", header.Get("Cache-Control"), "no-store")
	}
	v.send("POST", "", url.Values{"state": {"paused"}}).Expect(403)
	v.send("POST", "", url.Values{"state": {"paused"}, "key": {editor.key}}).Expect(403)
	v.send("GET", "?state=paused&key="+v.key, nil).Expect(200)
	v.with(v.client.Header("Origin", "https://example.com")).post("", "state", "paused").Expect(403)
	v.with(v.client.From("127.0.0.2")).post("", "state", "paused").Expect(403, "127.0.0.2 is not one of them")
	v.post("", "state", "paused", "more", strings.Repeat("x", 100_000)).Expect(400, "64 KiB")
	v.post("", "state", "halted").Expect(400)
	v.send("GET", "/nowhere", nil).Expect(404)
	rig.Contains(t, editor.submit("", "state", "paused"), "manage_options")
	rig.Contains(t, editor.submit("/tools", "off", "get_post"), "manage_options")
	rig.Contains(t, v.get(""), ">running<")
	node.Basic(site.Editor).Call("get_post", rig.Args{"id": 1})

	node.Reload(rig.Config{Options: "console off"})
	rig.Lacks(t, v.send("GET", "", nil).Expect(404).Body, "Overview")
}

func TestConsoleGrantsNoMoreThanTheCaddyfile(t *testing.T) {
	t.Parallel()
	site := rig.NewSite(t)
	node := site.Gateway("allow write", "trusted_ips 127.0.0.1", "tools except search")
	v := consoleSignIn(t, node, site.Admin)
	rig.Contains(t, v.get(""), "127.0.0.1", ">trusted<", "none yet")
	rig.Contains(t, v.with(v.client.From("127.0.0.2")).get(""), "127.0.0.2", "not trusted")

	rig.Lacks(t, v.get("/connect"), `value="publish"`, "can only read")
	rig.Contains(t, v.with(v.client.From("127.0.0.2")).get("/connect"), "can only read")
	v.post("/connect", "name", "Kept", "tiers", "publish").Expect(400, "does not allow publish", `value="Kept"`)
	v.post("/connect", "name", "Kept").Expect(400, "at least one")
	v.post("/connect", "tiers", "read", "ips", "office").Expect(400, "not an address", `value="office"`)
	page := v.submit("/connect", "client", "cursor", "tiers", "read", "tiers", "write", "days", "7")
	token := consoleFind(t, page, consoleToken)
	rig.Contains(t, page, `"Authorization": "Bearer `+token)
	rig.Lacks(t, v.get("/connect?client=cursor"), token)
	rig.Contains(t, v.get("/connections"), "Cursor", "in 7 days")
	agent := node.Client().Bearer(token)

	v.submit("/tools", "off", "get_post")
	v.submit("/tools", "on", "search")
	v.submit("/tools", "on", "delete_post")
	rig.Lacks(t, strings.Join(agent.Tools(), " "), "get_post", "search", "delete_post")
	rig.Contains(t, v.get("/tools"), "switched this tool off", "leaves this tool out", "does not allow the publish tier")
	v.submit("/tools", "on", "get_post")

	rig.Contains(t, v.submit("", "state", "read-only"), ">read-only<")
	agent.Call("get_post", rig.Args{"id": 1})
	agent.TryCall("create_post", rig.Args{"title": "No"}).Expect(503, "owner")
	rig.Contains(t, v.submit("", "state", "paused"), ">paused<")
	agent.RPC("tools/list", nil).Expect(503, "owner")
	node.Wpmcp("pause").OK()
	rig.Contains(t, v.submit("", "state", "running"), ">paused<", "Only the operator can lift")
	agent.RPC("tools/list", nil).Expect(503, "operator")
	node.Wpmcp("resume").OK()

	// Tiers, addresses, switches and pauses bind agents, and not a person who undoes.
	made := agent.Call("create_post", rig.Args{"title": "First"})
	change := "/changes/" + agent.Call("update_post", rig.Args{"id": made.Int("id"), "title": "Second"}).Str("change_id")
	rig.Contains(t, v.get("/changes/"+made.Str("change_id")), "the undo removes it")
	rig.Lacks(t, v.get(change), "the undo removes it")
	const frame = `<p>Map</p><iframe src="/map"></iframe>`
	framed := site.AddPost(rig.Args{"post_title": "Map", "post_status": "draft"})
	site.REST(site.Admin, "POST", fmt.Sprint("/wp/v2/posts/", framed), rig.Args{"content": frame}).Expect(200)
	unframe := "/changes/" + agent.Call("replace_text", rig.Args{"id": framed, "old_text": frame, "new_text": "<p>Map</p>"}).Str("change_id")
	publish := "/sets/" + agent.Call("stage_changes", rig.Args{"title": "Publish", "steps": []rig.Args{
		{"tool": "update_post", "arguments": rig.Args{"id": agent.Call("create_post", rig.Args{"title": "Menu", "excerpt": "Buy pills"}).Int("id"), "status": "publish"}},
	}}).Str("set_id")
	rig.Contains(t, v.get(publish), "All of it", "excerpt: Buy pills")
	v.submit("", "state", "paused")
	v.submit("/tools", "off", "undo_change")
	away := v.with(v.client.From("127.0.0.2"))
	rig.Contains(t, away.submit(change), "The change is undone")
	rig.Equal(t, "posts", jobsTitled(site, "First"), 1)
	rig.Contains(t, away.submit(unframe), "The change is undone")
	rig.Equal(t, "the content", site.PHP(`return get_post($args[0])->post_content;`, framed).Str(""), frame)
	approvalRetitle(site, made.Int("id"), "A person's")
	refusal := away.submit("/changes/" + made.Str("change_id"))
	rig.Contains(t, refusal, "not undone", "edited since")
	rig.Lacks(t, refusal, "list_changes")
	node.Record(rig.Args{"tool": "undo_change", "door": "console", "outcome": "ok"})
}

func TestConsoleShowsPeopleOnlyTheirOwn(t *testing.T) {
	t.Parallel()
	site, path := rig.NewSite(t), filepath.Join(t.TempDir(), "store.db")
	consoleSample{users: 30, askers: 1}.write(t, store.NewFile(path), site.URL)
	node := site.Serve(rig.Config{App: consoleStore(path), Options: allowAll})
	mine, theirs := node.Token(site.Author, "--name", "Mine"), node.Token(site.Editor, "--name", "Theirs", "--tiers", "read,write")
	author, admin := consoleSignIn(t, node, site.Author), consoleSignIn(t, node, site.Admin)
	change := node.Client().Bearer(theirs.Token).Call("create_post", rig.Args{"title": "Their draft"}).Str("change_id")
	for range 60 {
		node.Client().Bearer(mine.Token).Call("list_changes", nil)
	}

	for _, page := range []string{"/connections", "/connections?user=" + strings.ToUpper(site.Editor.Login), "/activity?user=" + site.Editor.Login, "/export/csv?user=" + site.Editor.Login, "/export/jsonl"} {
		rig.Contains(t, author.get(page), "Mine")
		rig.Lacks(t, author.get(page), "Theirs")
		rig.Contains(t, admin.get(page), "Theirs")
	}
	rig.Contains(t, author.get(""), `id="calls">60<`, `id="connections">1<`)
	rig.Contains(t, admin.get("?period=month"), `id="calls">61<`, `id="connections">50+<`, `class="count">1<`)
	rig.Lacks(t, author.get("/connections?from=user0000")+author.get("/approvals"), "Sample", `class="count"`)
	author.send("GET", "/changes/"+change, nil).Expect(404)
	rig.Contains(t, author.submit("/disconnect/"+theirs.ID), "no connection")
	rig.Contains(t, admin.submit("/rotate/"+theirs.ID), "can rotate this token")
	node.Client().Bearer(theirs.Token).Tools()

	rows := func(page, query, row string) []int {
		first := admin.get(page + query)
		second := admin.get(page + consoleFind(t, first, `rel="next" href="[^?]*([^"]+)"`))
		return []int{strings.Count(first, row), strings.Count(second, row)}
	}
	rig.Equal(t, "records", rows("/activity", "?tool=+List_Changes&outcome=OK&period=day", "<strong>list_changes<"), []int{50, 10})
	rig.Equal(t, "connections", rows("/connections", "", `id="connection-`), []int{50, 12})
	rig.Equal(t, "lines", strings.Count(admin.get("/export/csv?tool=list_changes"), "\n"), 61)
	admin.send("GET", "/activity?ip=office", nil).Expect(400, "not an IP address")

	rotated := consoleFind(t, author.submit("/rotate/"+mine.ID), consoleToken)
	node.Client().Bearer(mine.Token).RPC("tools/list", nil).Expect(401)
	node.Client().Bearer(rotated).Tools()
	rig.Lacks(t, admin.submit("/disconnect/"+mine.ID), "Mine")
	node.Client().Bearer(rotated).RPC("tools/list", nil).Expect(401)

	// Ending a user's connections ends their sign-in too.
	node.Wpmcp("connection", "revoke", "--user", site.Author.Login).OK()
	rig.Contains(t, author.get(""), "Sign in with WordPress")
}

func TestConsoleSaysWhatIsDownAndSignsNobodyOut(t *testing.T) {
	t.Parallel()
	site, redis := rig.NewSite(t), redistest.Start(t)
	node := site.Serve(rig.Config{App: "store redis " + redis.URL + "\nsecret " + consoleSecret})
	v := consoleSignIn(t, node, site.Admin)

	redis.Freeze()
	v.send("GET", "", nil).Expect(503, "store is down", "Open the console")
	redis.Thaw()
	site.SetPlugin("broken", `throw new Exception('broken');`)
	node.Restart()
	v.send("GET", "", nil).Expect(503, "WordPress did not answer")
	v.send("GET", "/sign-in", nil).Expect(503, "WordPress did not answer")
	site.SetPlugin("broken", "")
	rig.Eventually(t, "the console", func() bool { return strings.Contains(v.send("GET", "", nil).Body, "<h1>Overview") })
}

func TestConsoleSignInEndsAfterAnHourAndLosesItsPassword(t *testing.T) {
	t.Parallel()
	site, path := rig.NewSite(t), filepath.Join(t.TempDir(), "store.db")
	node := site.Serve(rig.Config{App: consoleStore(path)})
	v := consoleSignIn(t, node, site.Admin)
	node.Stop()

	file := store.NewFile(path)
	due, err := tokens.AllDue(t.Context(), file)
	if err != nil || len(due) != 1 || time.Until(due[0].At).Round(30*time.Minute) != time.Hour {
		t.Fatalf("due: %v, %v", due, err)
	}
	// The hour passes.
	keeper := tokens.Manager{Site: site.URL, Store: file}
	_, err = keeper.Amend(t.Context(), due[0].ID, func(c *tokens.Connection) error {
		c.Expires = c.Expires.Add(-time.Hour)
		return nil
	})
	rig.Equal(t, "the error", errors.Join(err, tokens.Postpone(t.Context(), file, due[0], 0), file.Close()), nil)

	node.Start()
	rig.Contains(t, v.get(""), "Sign in with WordPress")
	rig.Eventually(t, "the password to go", func() bool { return len(site.AppPasswords(site.Admin)) == 1 })
}
