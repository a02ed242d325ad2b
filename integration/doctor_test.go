package integration

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/caddywpmcp/caddy-wpmcp/integration/rig"
	"github.com/caddywpmcp/caddy-wpmcp/internal/redistest"
)

// doctorVisit is what the doctor said, by layer.
type doctorVisit struct {
	t      *testing.T
	out    rig.Output
	checks map[string]rig.JSON
}

// visitDoctor runs the doctor with a user's application password, or with none for the zero User.
func visitDoctor(t *testing.T, node *rig.Node, user rig.User, flags ...string) doctorVisit {
	t.Helper()
	if user.Login != "" {
		flags = append(flags, "--user", user.Login)
	}
	return readDoctor(t, node.WpmcpInput(user.AppPassword+"\n", append([]string{"doctor", "--json"}, flags...)...))
}

func visitDoctorWithToken(t *testing.T, node *rig.Node, token string) doctorVisit {
	t.Helper()
	cmd := node.Command("wpmcp", "doctor", "--json", "--address", node.Admin)
	cmd.Env = append(cmd.Env, "WPMCP_TOKEN="+token)
	return readDoctor(t, rig.Run(t, cmd))
}

func readDoctor(t *testing.T, out rig.Output) doctorVisit {
	t.Helper()
	if out.Stdout == "" {
		t.Fatalf("the doctor gave no report: %s", out)
	}
	visit := doctorVisit{t: t, out: out, checks: map[string]rig.JSON{}}
	for _, check := range rig.ParseJSON(t, out.Stdout).List("checks") {
		visit.checks[check.Str("layer")] = check
	}
	return visit
}

// says requires a layer's verdict, with the words in its message or fix.
func (v doctorVisit) says(layer, verdict string, words ...string) doctorVisit {
	v.t.Helper()
	rig.Contains(v.t, v.checks[layer].Want(rig.Args{"verdict": verdict}).String(), words...)
	return v
}

// faults requires that just these layers are at fault, each with a fix, and the exit code that goes with that.
func (v doctorVisit) faults(layers ...string) doctorVisit {
	v.t.Helper()
	var found []string
	for _, check := range rig.ParseJSON(v.t, v.out.Stdout).List("checks") {
		if check.Str("verdict") == "fault" && check.Str("fix") != "" {
			found = append(found, check.Str("layer"))
		}
	}
	rig.Equal(v.t, "faults in "+v.out.Stdout, found, layers)
	rig.Equal(v.t, "failed", v.out.Code != 0, len(layers) > 0)
	return v
}

func TestDoctorOnAHealthySite(t *testing.T) {
	t.Parallel()
	eachVersion(t, func(t *testing.T, version rig.Version) {
		site := rig.NewSite(t, version, rig.HTTPS, rig.Subdirectory("/blog"), rig.PlainPermalinks)
		node := site.Gateway("url "+site.URL, "lockdown")

		token := node.Token(site.Editor).Token
		for _, visit := range []doctorVisit{visitDoctor(t, node, site.Editor, "--strict"), visitDoctorWithToken(t, node, token)} {
			for layer := range visit.faults().checks {
				visit.says(layer, "ok")
			}
			visit.says("client_address", "ok", "127.0.0.1 (not in trusted_ips)").says("discovery", "ok", "agree")
			rig.Lacks(t, visit.out.String()+node.Log(), token, site.Editor.AppPassword)
		}

		anonymous := visitDoctor(t, node, rig.User{}).faults().says("endpoint", "ok")
		for _, layer := range []string{"authorization_header", "credential", "handshake", "tool_list", "call"} {
			anonymous.says(layer, "unchecked", "Without a credential", "WPMCP_TOKEN")
		}
		printed := node.Wpmcp("doctor").OK().Stdout
		rig.Contains(t, printed, site.URL+"/mcp", "unchecked")
		rig.Equal(t, "how often the fix is given", strings.Count(printed, "Fix: Put a token"), 1)
	})
}

func TestDoctorOnFaultsInWordPress(t *testing.T) {
	t.Parallel()
	eachVersion(t, func(t *testing.T, version rig.Version) {
		site := rig.NewSite(t, version, rig.HTTPS)
		node := site.Gateway()
		for _, row := range []struct{ plugin, layer, words string }{
			{`add_filter('wp_is_application_passwords_available', '__return_false');`, "application_passwords", "a plugin or the theme"},
			{`add_filter('wp_is_application_passwords_available', '__return_false');
				add_action('rest_api_init', fn () => register_rest_route('wordfence/v1', '/scan', ['callback' => 'time', 'permission_callback' => '__return_false']));`,
				"application_passwords", "Brute Force Protection"},
			{`wp_die('Briefly unavailable.', 'Maintenance', 503);`, "rest_root", "end the maintenance"},
			{`$_SERVER['HTTPS'] = 'off';`, "wordpress_https", "HTTP_X_FORWARDED_PROTO"},
			{`unset($_SERVER['PHP_AUTH_USER'], $_SERVER['PHP_AUTH_PW'], $_SERVER['HTTP_AUTHORIZATION']);`, "authorization_header", "CGIPassAuth"},
			{`add_filter('rest_authentication_errors', fn () => new WP_Error('closed', 'No.', ['status' => 401]));`, "rest_root", "closes the REST API"},
			{`die('Back soon');`, "rest_root", "HTML or text"},
			{`header('Location: https://localhost/elsewhere/'); exit;`, "rest_root", "https://localhost/elsewhere/"},
			{`add_action('rest_api_init', fn () => no_such_function());`, "rest_root", "PHP's log"},
			{`add_filter('rest_post_query', fn () => no_such_function());`, "call", "fatal PHP error"},
		} {
			visitDoctor(t, node, rig.User{})
			site.SetPlugin("fault", row.plugin)
			visitDoctor(t, node, site.Editor).faults(row.layer).says(row.layer, "fault", row.words)
			site.SetPlugin("fault", "")
		}
	})
}

func TestDoctorOnCredentials(t *testing.T) {
	t.Parallel()
	site := rig.NewSite(t)
	node := site.Gateway("lockout user 1 10m")

	for _, password := range []string{"aaaa bbbb cccc dddd eeee ffff", site.Editor.Password} {
		visitDoctor(t, node, rig.User{Login: site.Editor.Login, AppPassword: password}).faults("credential").says("handshake", "unchecked")
	}
	// Those two counted toward no lockout.
	visitDoctor(t, node, site.Editor).faults().says("call", "ok")
	visitDoctor(t, node, site.Subscriber).faults("credential").says("credential", "fault", "edit_posts")

	revoked := node.Token(site.Editor)
	node.Wpmcp("connection", "revoke", revoked.ID).OK()
	visitDoctorWithToken(t, node, revoked.Token).faults("credential").says("credential", "fault", "revoked")
	visitDoctorWithToken(t, node, node.Token(site.Editor, "--tiers", "write").Token).faults("tool_list")

	node.Wpmcp("pause").OK()
	visitDoctor(t, node, site.Editor).faults("switches", "endpoint").says("switches", "fault", "caddy wpmcp resume")
	node.Wpmcp("resume").OK()

	node.Reload(rig.Config{Options: "auth token"})
	visitDoctor(t, node, site.Editor).faults().says("credential", "ok").says("handshake", "unchecked", "closed").says("discovery", "ok", "OAuth is off")
	node.Reload(rig.Config{Options: "enabled false"})
	visitDoctor(t, node, rig.User{}).faults("switches", "endpoint").says("switches", "fault", "enabled")
}

func TestDoctorOnSideDoorsAndTheAdminEndpoint(t *testing.T) {
	t.Parallel()
	site := rig.NewSite(t, rig.Plugin("server", `add_action('rest_api_init', fn () => register_rest_route('mcp', '/shop', [
		'methods' => 'POST', 'callback' => '__return_true', 'permission_callback' => '__return_true']));`))
	node := site.Serve(rig.Config{Global: fmt.Sprint("admin 127.0.0.1:", rig.FreePort(t))})
	visitDoctor(t, node, rig.User{}).faults().
		says("side_doors", "warning", "application passwords", "XML-RPC", "/mcp/shop", "lockdown").
		says("admin_endpoint", "warning", "PHP", "unix//")
	node.Wpmcp("doctor", "--strict").Fails("side_doors, admin_endpoint")

	open := filepath.Join(rig.TempDir(t, "admin"), "admin.sock")
	node.Stop()
	node.Configure(rig.Config{Global: "admin unix/" + open + "|0222"})
	node.Start()
	visitDoctor(t, node, rig.User{}).says("admin_endpoint", "warning", open)
}

func TestDoctorOnTheStore(t *testing.T) {
	t.Parallel()
	site, redis := rig.NewSite(t), redistest.Start(t)
	config := func(secret string) rig.Config {
		return rig.Config{App: "store redis " + redis.URL + "\nsecret " + strings.Repeat(secret, 8)}
	}
	node := site.Serve(config("right"))
	visitDoctor(t, node, site.Editor).faults().says("store", "ok")
	redis.Do("config", "set", "appendonly", "no", "maxmemory", "1gb", "maxmemory-policy", "allkeys-lru")
	visitDoctor(t, node, rig.User{}).faults().says("store", "warning", "`appendonly no` and `maxmemory-policy allkeys-lru`")

	node.Stop()
	node.Configure(config("wrong"))
	node.Start()
	visitDoctor(t, node, rig.User{}).says("store", "fault", "secret does not fit")

	node.Stop()
	redis.Kill()
	node.Start()
	visitDoctor(t, node, site.Editor).faults("store", "endpoint").says("rest_root", "ok").says("endpoint", "fault", "store_down")
}

func TestDoctorNamesWhereAFaultBegins(t *testing.T) {
	t.Parallel()
	site, redis := rig.NewSite(t), redistest.Start(t)
	node := site.Serve(rig.Config{App: "store redis " + redis.URL + "\nsecret " + consoleSecret})
	visitDoctor(t, node, rig.User{}).faults()

	site.SetPlugin("crash", "undefined_function();")
	crashed := visitDoctor(t, node, rig.User{}).faults("rest_root")
	for _, layer := range []string{"application_passwords", "sign_in", "login_page", "authorization_header", "side_doors"} {
		crashed.says(layer, "unchecked", "until rest_root passes")
	}

	site.SetPlugin("crash", "")
	redis.Kill()
	visitDoctor(t, node, rig.User{}).faults("store").says("sign_in", "unchecked", "until store passes")
}

func TestDoctorOnThePublicURL(t *testing.T) {
	t.Parallel()
	site := rig.NewSite(t)
	// PHP is down before WordPress has ever confirmed the site.
	node := site.Serve(rig.Config{Block: "root * " + site.Root + "\nphp_fastcgi unix/" + site.Root + "/none.sock"})
	visitDoctor(t, node, site.Editor).faults("rest_root", "endpoint").says("rest_root", "fault", "Start PHP")

	alias := fmt.Sprint("http://www.localhost:", site.Port)
	node.Reload(rig.Config{File: fmt.Sprintf("http://:%d {\nwordpress_mcp\n%s\n}", site.Port, site.Block())})
	visitDoctor(t, node, site.Editor, "--site", alias).says("public_url", "fault", site.URL+"/mcp").says("handshake", "unchecked")

	// A catch-all block fits any URL, and the doctor still calls none that is not a site's.
	var calls atomic.Int32
	other := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { calls.Add(1) }))
	defer other.Close()
	site.SetPlugin("down", "die();")
	visitDoctor(t, node, site.Editor, "--site", other.URL).faults("rest_root").says("public_url", "unchecked", "not called")
	rig.Equal(t, "calls to another server", calls.Load(), 0)
	site.SetPlugin("down", "")

	node.Reload(rig.Config{Options: fmt.Sprint("url http://localhost:", rig.FreePort(t))})
	visitDoctor(t, node, rig.User{}).faults("public_url").says("public_url", "fault", "refused").says("rest_root", "warning", site.URL)

	untrusted := httptest.NewTLSServer(http.NotFoundHandler())
	defer untrusted.Close()
	node.Reload(rig.Config{Options: "url " + untrusted.URL})
	visitDoctor(t, node, rig.User{}).says("https", "fault", "certificate", "caddy trust")
}

// A proxy of the test's own stands at the public URL, and misbehaves in each way that real ones do.
func TestDoctorBehindAProxy(t *testing.T) {
	t.Parallel()
	inner := rig.FreePort(t)
	var fault atomic.Value
	proxy := httptest.NewServer(doctorProxy(inner, func() string { return fault.Load().(string) }))
	defer proxy.Close()
	public, _ := url.Parse(proxy.URL)
	site := rig.NewSite(t, rig.Port(inner))
	site.Define(rig.Args{"WP_HOME": proxy.URL, "WP_SITEURL": proxy.URL})
	config := func(servers string) rig.Config {
		return rig.Config{Global: "servers {\n" + servers + "\n}", File: fmt.Sprintf("http://%s:%d {\nwordpress_mcp {\nurl %s\n}\n%s\n}", public.Hostname(), inner, proxy.URL, site.Block())}
	}
	const trusting = "trusted_proxies static 127.0.0.1"
	node := site.Serve(config(trusting + "\ntrusted_proxies_strict"))

	for _, row := range []struct{ fault, layer, words string }{
		{"redirect", "redirects", "drop their credential"},
		{"redirect the slash", "redirects", "/mcp/"},
		{"bot check", "endpoint", "HTTP 403"},
		{"Cloudflare's challenge", "endpoint", "Bot Fight Mode"},
		{"Cloudflare blocks AI", "bot_rules", "Block AI bots"},
		{"refuse loopback in a query", "sign_in", "The consent page gets"},
		{"refuse a password in a query", "sign_in", "The return from WordPress gets"},
		{"drop cookies", "sign_in", "other_browser"},
		{"drop the challenge", "endpoint", "WWW-Authenticate"},
		{"deny dot paths", "discovery", "/.well-known/oauth-protected-resource"},
		{"name no client", "client_address", "did not say who the client is"},
		{"pass on the client's header", "client_address", "choose its address"},
		{"drop Authorization", "authorization_header", "before it reaches the gateway"},
		{"fill empty answers", "handshake", "202"},
	} {
		fault.Store(row.fault)
		visit := visitDoctor(t, node, site.Editor).says(row.layer, "fault", row.words)
		if row.fault != "drop the challenge" {
			visit.faults(row.layer)
		}
	}
	fault.Store("Cloudflare")
	visitDoctor(t, node, site.Editor).faults().says("bot_rules", "unchecked", "Bot Fight Mode", "Block AI bots")
	fault.Store("")
	visitDoctor(t, node, site.Editor).faults().says("client_address", "ok", "198.51.100.7")
	// A rule that admits only the proxy keeps no agent out.
	onlyProxy := config(trusting + "\ntrusted_proxies_strict")
	onlyProxy.File = strings.Replace(onlyProxy.File, "file_server", "file_server\n@direct not remote_ip 127.0.0.1\nabort @direct", 1)
	node.Reload(onlyProxy)
	visitDoctor(t, node, site.Editor).faults().says("other_addresses", "ok")
	node.Reload(config(trusting))
	visitDoctor(t, node, site.Editor).faults().says("client_address", "warning", "trusted_proxies_strict")
	node.Reload(config("max_header_size 16KB"))
	visitDoctor(t, node, site.Editor).faults("client_address").says("client_address", "fault", "trusted_proxies static 127.0.0.1")
}

func doctorProxy(port int, fault func() string) http.Handler {
	proxy := &httputil.ReverseProxy{
		Transport: &http.Transport{DisableKeepAlives: true},
		Rewrite: func(r *httputil.ProxyRequest) {
			r.Out.URL.Scheme, r.Out.URL.Host = "http", fmt.Sprint("127.0.0.1:", port)
			sent := r.In.Header["X-Forwarded-For"]
			switch {
			case fault() == "name no client":
			case fault() == "pass on the client's header" && sent != nil:
				r.Out.Header["X-Forwarded-For"] = sent
			default:
				r.Out.Header.Set("X-Forwarded-For", strings.Join(append(sent, "198.51.100.7"), ", "))
			}
			r.Out.Header.Del(map[string]string{"drop Authorization": "Authorization", "drop cookies": "Cookie"}[fault()])
		},
		ModifyResponse: func(r *http.Response) error {
			if fault() == "drop the challenge" {
				r.Header.Del("Www-Authenticate")
			} else if fault() == "fill empty answers" && r.StatusCode == http.StatusAccepted {
				r.StatusCode = http.StatusOK
			}
			return nil
		},
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasPrefix(fault(), "Cloudflare") {
			w.Header().Set("Cf-Ray", "0123456789abcdef-AMS")
		}
		switch {
		case fault() == "redirect", fault() == "redirect the slash" && r.URL.Path == "/mcp/":
			http.Redirect(w, r, "/elsewhere", http.StatusMovedPermanently)
		case fault() == "bot check", fault() == "deny dot paths" && strings.HasPrefix(r.URL.Path, "/."),
			fault() == "Cloudflare's challenge", fault() == "Cloudflare blocks AI" && r.UserAgent() == "Claude-User",
			fault() == "refuse loopback in a query" && strings.HasPrefix(r.URL.Query().Get("redirect_uri"), "http://127."),
			fault() == "refuse a password in a query" && r.URL.Query().Has("password"):
			http.Error(w, "Forbidden", http.StatusForbidden)
		default:
			proxy.ServeHTTP(w, r)
		}
	})
}
