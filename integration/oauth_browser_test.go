package integration

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/modelcontextprotocol/go-sdk/oauthex"

	"github.com/caddywpmcp/caddy-wpmcp/integration/rig"
)

// oauthListener is a desktop client's redirect URI, on a port of its own.
func oauthListener(t *testing.T) string {
	t.Helper()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `<!doctype html><p id="back">Back in the client`)
	}))
	t.Cleanup(server.Close)
	return server.URL + "/callback"
}

// oauthClickThrough approves on the consent page that is open, and then in WordPress. It returns what the client gets.
func oauthClickThrough(t *testing.T, b *rig.Browser, user rig.User) url.Values {
	t.Helper()
	b.Follow("button[value=approve]")
	if strings.Contains(b.URL(), "wp-login.php") {
		b.LogIn(user)
	}
	b.Screenshot("oauth-wordpress")
	rig.Equal(t, "whether the return address fits WordPress's page", rig.Ask(b, chromedp.Evaluate[bool](
		`[document.querySelector("#description-approve")].every(p => p.scrollWidth <= p.clientWidth)`)), true)
	b.Follow("#approve")
	b.Text("#back")
	back, err := url.Parse(b.URL())
	rig.Equal(t, "parsing the client's URL", err, nil)
	return back.Query()
}

func oauthScreenshots(b *rig.Browser, name string) {
	for _, scheme := range []string{"dark", "light"} {
		b.Emulate(360, 740, scheme)
		b.Screenshot("oauth-" + name + "-phone-" + scheme)
	}
	b.Emulate(1100, 800, "light")
	b.Screenshot("oauth-" + name)
}

func TestOAuthWithTheGoSDK(t *testing.T) {
	t.Parallel()
	eachVersion(t, func(t *testing.T, version rig.Version) {
		site := rig.NewSite(t, version, rig.HTTPS)
		node := site.Serve(rig.Config{Options: allowAll + "\nlockdown", Block: "log\n" + site.Block()})
		b, redirect := rig.NewBrowser(t), oauthListener(t)
		handler, err := auth.NewAuthorizationCodeHandler(&auth.AuthorizationCodeHandlerConfig{
			Client: node.Client().HTTP(),
			DynamicClientRegistrationConfig: &auth.DynamicClientRegistrationConfig{
				Metadata: &oauthex.ClientRegistrationMetadata{ClientName: "Go client", RedirectURIs: []string{redirect}},
			},
			AuthorizationCodeFetcher: func(_ context.Context, args *auth.AuthorizationArgs) (*auth.AuthorizationResult, error) {
				rig.Equal(t, "the consent page's status", b.Open(args.URL), 200)
				rig.Contains(t, b.Text("main"), "Go client", "only just registered", "returns to this device", "only from trusted addresses")
				oauthScreenshots(b, "consent")
				b.Click("input[value=write]")
				back := oauthClickThrough(t, b, site.Editor)
				return &auth.AuthorizationResult{Code: back.Get("code"), State: back.Get("state"), Iss: back.Get("iss")}, nil
			},
		})
		rig.Equal(t, "making the handler", err, nil)
		patient := node.Client().HTTP()
		patient.Timeout = 0
		session, err := mcp.NewClient(&mcp.Implementation{Name: "test", Version: "1"}, nil).
			Connect(t.Context(), &mcp.StreamableClientTransport{Endpoint: site.URL + "/mcp", HTTPClient: patient, OAuthHandler: handler}, nil)
		rig.Equal(t, "connecting", err, nil)
		defer session.Close()

		for status, refused := range map[string]bool{"draft": false, "publish": true} {
			result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: "create_post", Arguments: rig.Args{"title": "Hi", "status": status}})
			rig.Equal(t, "calling", err, nil)
			rig.Equal(t, "whether "+status+" is refused", result.IsError, refused)
		}
		node.Record(rig.Args{"tool": "create_post", "outcome": "ok", "door": "oauth", "user": site.Editor.Login, "client": "Go client"})
		node.Record(rig.Args{"event": "sign_in", "tool": "oauth_approve", "outcome": "ok", "user": site.Editor.Login, "tiers": []string{"read", "write"}})

		// Of the two passwords that the sign-in made, the one that was in the browser is gone.
		names := site.AppPasswords(site.Editor)
		if len(names) != 2 || !strings.HasPrefix(names[1], "MCP: Go client") {
			t.Fatalf("the passwords are %q", names)
		}
		node.Logged("/mcp/oauth/authorize?")
		rig.Lacks(t, node.Log(), "password=")
		for _, request := range site.Requests() {
			rig.Lacks(t, request.Header.Get("Authorization"), "Bearer")
			if request.Password != "" {
				rig.Lacks(t, node.Log(), request.Password)
			}
		}
	})
}

func TestOAuthWithTheTypeScriptClients(t *testing.T) {
	t.Parallel()
	site := rig.NewSite(t, rig.HTTPS, rig.Subdirectory("/blog"))
	site.Gateway("url "+site.URL, allowAll)
	b, redirect := rig.NewBrowser(t), oauthListener(t)
	for _, which := range []string{"v1", "v2"} {
		cmd := rig.NodeCommand(t, "oauth.mjs", which, site.URL+"/mcp", redirect)
		stdin, _ := cmd.StdinPipe()
		stdout, _ := cmd.StdoutPipe()
		var complaints strings.Builder
		cmd.Stderr = &complaints
		rig.Equal(t, "starting the client", cmd.Start(), nil)
		t.Cleanup(func() { _ = cmd.Process.Kill() })
		lines := bufio.NewReader(stdout)
		if address, err := lines.ReadString('\n'); err == nil {
			b.Open(strings.TrimSpace(address))
			b.Click("input[value=write]")
			fmt.Fprintln(stdin, oauthClickThrough(t, b, site.Author).Encode())
		}
		_ = stdin.Close()
		printed, _ := io.ReadAll(lines)
		if err := cmd.Wait(); err != nil {
			t.Fatalf("%s: %v: %s", which, err, complaints.String())
		}
		result := rig.ParseJSON(t, string(printed)).Want(rig.Args{"scope": "wp:read wp:write", "refreshed": true})
		if !slices.Contains(result.Strs("tools"), "create_post") {
			t.Errorf("%s has the tools %q", which, result.Strs("tools"))
		}
	}
}

func TestOAuthPagesInABrowser(t *testing.T) {
	t.Parallel()
	site := rig.NewSite(t)
	node := site.Serve(rig.Config{Options: allowAll, Block: "log\n" + site.Block()})
	const name = `<img src=x onerror="document.title='run'"> & Wwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwww`
	app := oauthRegistered(t, node).register("\u202e"+name, oauthListener(t))
	b := rig.NewBrowser(t)

	b.Open(app.authorizeURL(nil))
	rig.Contains(t, b.Text("h1"), "“"+name+"”")
	b.Emulate(320, 640, "dark")
	rig.Equal(t, "images, sideways scrolling and the stylesheet", rig.Ask(b, chromedp.Evaluate[string](
		`[document.images.length, document.documentElement.scrollWidth, getComputedStyle(document.body).backgroundColor].join()`)), "0,320,rgb(16, 19, 24)")
	b.Screenshot("oauth-hostile-name")
	b.Emulate(1100, 800, "light")

	framer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `<!doctype html><p>Another site`)
	}))
	defer framer.Close()
	// A page of the same origin could read the frame, if it loaded.
	b.Open(site.URL + "/wp-login.php")
	rig.Ask(b, chromedp.Evaluate[chromedp.Void](fmt.Sprintf(`const frame = document.createElement("iframe"); frame.src = %q;
		frame.onload = () => { document.body.innerHTML = "<p id=framed>" + !!frame.contentDocument }; document.body.append(frame); undefined`, app.authorizeURL(nil))))
	rig.Equal(t, "whether the page loads in a frame", b.Text("#framed"), "false")

	// Another site posts a form that this very browser was given.
	b.Open(app.authorizeURL(nil))
	form := rig.Ask(b, chromedp.Evaluate[string](`document.forms[0].action = document.forms[0].action; document.forms[0].outerHTML`))
	b.Open(framer.URL)
	rig.Ask(b, chromedp.Evaluate[string](`document.body.innerHTML = `+rig.Encode(t, form)))
	rig.Equal(t, "a forged form's status", b.Follow("button[value=approve]"), 403)
	rig.Contains(t, b.Text("h1"), "did not come from this site's page")

	b.Open(app.authorizeURL(nil))
	b.Follow("button[value=deny]")
	rig.Contains(t, b.URL(), app.redirect+"?error=access_denied")

	b.Open(app.authorizeURL(nil))
	b.Follow("button[value=approve]")
	b.LogIn(site.Subscriber)
	b.Follow("#reject")
	rig.Contains(t, b.URL(), app.redirect+"?error=access_denied")

	// From here on without JavaScript, where WordPress hands over the password in a Location header.
	b.Do(chromedp.Func(func(ctx context.Context, _ *chromedp.Target) error {
		_, err := chromedp.Call(ctx, emulation.SetScriptExecutionDisabled, emulation.SetScriptExecutionDisabledParams{Value: true})
		return err
	}))
	b.Open(app.authorizeURL(nil))
	b.Follow("button[value=approve]")
	rig.Equal(t, "the status for a subscriber", b.Follow("#approve"), 403)
	rig.Contains(t, b.Text("main"), "the role Contributor", site.Subscriber.Login)
	oauthScreenshots(b, "problem")
	app.wantPasswords(site.Subscriber, 0)
	b.Follow("#onward")
	rig.Contains(t, b.URL(), app.redirect+"?error=access_denied")

	site.PHP(`get_userdata($args[0])->set_role('author');`, site.Subscriber.ID)
	b.Open(app.authorizeURL(nil))
	app.works(app.redeem(oauthClickThrough(t, b, site.Subscriber).Get("code"), nil).Expect(200).JSON())
	if !slices.ContainsFunc(site.Requests(), func(r rig.Request) bool {
		return r.Method == http.MethodPost && strings.Contains(r.URI, "authorize-application.php")
	}) {
		t.Error("WordPress's form was never posted, so JavaScript was on")
	}
	rig.Lacks(t, node.Log(), "password=")
}
