package integration

import (
	"bufio"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/caddywpmcp/caddy-wpmcp/integration/rig"
	"github.com/caddywpmcp/caddy-wpmcp/internal/redistest"
)

func examplesRead(t *testing.T, path ...string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(append([]string{rig.Checkout(t)}, path...)...))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func examplesWrite(t *testing.T, name, text string) string {
	t.Helper()
	path := filepath.Join(rig.TempDir(t, "example"), name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// example gives one of caddyfile-examples/ with the site's names and paths, after replacing each of more's pairs.
func example(t *testing.T, name string, site *rig.Site, more ...string) string {
	t.Helper()
	text := examplesRead(t, "caddyfile-examples", name)
	for pair := range slices.Chunk(more, 2) {
		rig.Contains(t, text, pair[0])
		text = strings.ReplaceAll(text, pair[0], pair[1])
	}
	return strings.NewReplacer(
		"\nexample.com {", "\n"+site.Address()+" {", "https://example.com", site.Origin, "/var/www/wordpress", site.Root,
		"/run/php/php-fpm.sock", strings.TrimPrefix(site.FastCGI, "unix/"), "/run/caddy", rig.TempDir(t, "run"),
	).Replace(text)
}

// exampleOffice stands in for the examples' trusted range.
var exampleOffice = []string{"203.0.113.0/24", "127.0.0.1"}

var exampleDraft = rig.Args{"title": "From an example"}

func TestExampleSimple(t *testing.T) {
	t.Parallel()
	site := rig.NewSite(t, rig.HTTPS)
	node := site.Serve(rig.Config{File: example(t, "simple.caddyfile", site)})
	visitDoctor(t, node, site.Editor).faults().says("call", "ok")
}

func TestExampleCloudflare(t *testing.T) {
	t.Parallel()
	site := rig.NewSite(t, rig.HTTPS)
	// 127.0.0.2 plays one of Cloudflare's addresses.
	node := site.Serve(rig.Config{File: example(t, "cloudflare.caddyfile", site, "173.245.48.0/20", "127.0.0.2")})
	agent := node.As(site.Editor, "read", "write")
	edge := agent.From("127.0.0.2")
	edge.Header("CF-Connecting-IP", "203.0.113.9").Call("create_post", exampleDraft)
	node.Record(rig.Args{"tool": "create_post", "outcome": "ok", "ip": "203.0.113.9"})
	edge.Header("CF-Connecting-IP", "198.51.100.1").Header("X-Forwarded-For", "203.0.113.9").CallError("create_post", exampleDraft, "198.51.100.1")
	agent.Header("CF-Connecting-IP", "203.0.113.9").CallError("create_post", exampleDraft, "untrusted_address")
}

// exampleApache runs apache.conf, less the line that starts with without, and returns its address.
func exampleApache(t *testing.T, site *rig.Site, without string) string {
	t.Helper()
	address, dir := fmt.Sprint("127.0.0.1:", rig.FreePort(t)), rig.TempDir(t, "apache")
	config := fmt.Sprintf("ServerName localhost\nDefaultRuntimeDir %s\nPidFile %[1]s/pid\nErrorLog %[1]s/log\n", dir)
	for module := range strings.FieldsSeq("mpm_event authz_core dir setenvif proxy proxy_fcgi") {
		config += fmt.Sprintf("LoadModule %s_module /usr/lib/apache2/modules/mod_%[1]s.so\n", module)
	}
	config += example(t, "apache.conf", site, "127.0.0.1:8080", address, without, "#")
	args := []string{"/usr/sbin/apache2", "-X", "-d", dir, "-f", examplesWrite(t, "apache.conf", config)}
	if os.Geteuid() == 0 {
		// Apache will not serve as root, and the site's files are root's alone.
		args = append([]string{"setpriv", "--reuid=65534", "--inh-caps=+dac_override", "--ambient-caps=+dac_override", "--pdeathsig=keep"}, args...)
	}
	rig.Background(t, exec.Command(args[0], args[1:]...), address)
	return address
}

func exampleInFrontOf(t *testing.T, site *rig.Site, address string) rig.Config {
	t.Helper()
	return rig.Config{File: example(t, "apache-or-nginx.caddyfile", site, append(exampleOffice, "127.0.0.1:8080", address)...)}
}

// exampleWorks takes a site through the doctor, a token, a change, a visitor's page and a revocation, which sends DELETE.
func exampleWorks(t *testing.T, node *rig.Node) {
	t.Helper()
	site := node.Site
	visitDoctor(t, node, site.Editor).faults().says("call", "ok")
	before := len(site.AppPasswords(site.Editor))
	node.As(site.Editor, "write").Call("create_post", exampleDraft)
	node.Client().Get("/hello-world/").Expect(http.StatusOK, "Hello world")
	node.Wpmcp("connection", "revoke", "--all").OK()
	rig.Equal(t, "application passwords", len(site.AppPasswords(site.Editor)), before)
}

func TestExampleApache(t *testing.T) {
	t.Parallel()
	site := rig.NewSite(t, rig.HTTPS)
	node := site.Serve(exampleInFrontOf(t, site, exampleApache(t, site, "# Without")))
	exampleWorks(t, node)

	// Each of the two special lines is needed, and the doctor names the one that is missing.
	for line, layer := range map[string]string{"CGIPassAuth": "authorization_header", "SetEnvIf": "wordpress_https"} {
		node.Reload(exampleInFrontOf(t, site, exampleApache(t, site, line)))
		visitDoctor(t, node, site.Editor).faults(layer)
	}
}

func TestExampleNginx(t *testing.T) {
	t.Parallel()
	site := rig.NewSite(t, rig.HTTPS)
	address, dir := fmt.Sprint("127.0.0.1:", rig.FreePort(t)), rig.TempDir(t, "nginx")
	server := example(t, "nginx.conf", site, "127.0.0.1:8080", address, "include fastcgi.conf", "include /etc/nginx/fastcgi.conf")
	for kind := range strings.FieldsSeq("client_body proxy fastcgi uwsgi scgi") {
		server += kind + "_temp_path " + kind + ";\n"
	}
	config := "daemon off;\nmaster_process off;\npid pid;\nevents {}\nhttp {\naccess_log off;\n" + server + "}\n"
	rig.Background(t, exec.Command("/usr/sbin/nginx", "-p", dir, "-e", "stderr", "-c", examplesWrite(t, "nginx.conf", config)), address)
	exampleWorks(t, site.Serve(exampleInFrontOf(t, site, address)))
}

// exampleServer is a plugin's MCP server with the tools that plugin-tools.caddyfile names. Each says that it ran.
const exampleServer = `add_action('rest_api_init', fn () => register_rest_route('acme/v1', '/mcp', [
	'methods' => 'POST', 'permission_callback' => 'is_user_logged_in', 'callback' => function ($request) {
		$tools = [];
		foreach (['query_database' => 'sql', 'change_database' => 'sql', 'read_file' => 'path', 'search_files' => 'path', 'write_file' => 'path', 'run_wp_cli' => 'command'] as $name => $argument) {
			$tools[] = ['name' => $name, 'inputSchema' => ['type' => 'object', 'properties' => [$argument => ['type' => 'string']]]];
		}
		return !isset($request['id']) ? new WP_REST_Response(null, 202) : ['jsonrpc' => '2.0', 'id' => $request['id'], 'result' => [
			'initialize' => ['protocolVersion' => '2025-06-18', 'capabilities' => ['tools' => new stdClass]],
			'tools/list' => ['tools' => $tools],
			'tools/call' => ['content' => [['type' => 'text', 'text' => '{"ran":true}']]],
		][$request['method']]];
	}]));`

func TestExamplePluginTools(t *testing.T) {
	t.Parallel()
	site := rig.NewSite(t, rig.HTTPS, rig.Plugin("acme", exampleServer))
	// The example's rule goes by the day of the week, which a test must not.
	node := site.Serve(rig.Config{File: example(t, "plugin-tools.caddyfile", site, append(exampleOffice, "in [0, 6]", "< 0")...)})
	token := node.Token(site.Admin, "--tiers", "read,pii,dangerous").Token
	agent := node.Client().Bearer(token)
	for _, row := range []struct{ tool, argument, passes, refused string }{
		{"query_database", "sql", "SELECT 1", "DELETE FROM wp_posts WHERE ID = 1"},
		{"change_database", "sql", "DELETE FROM wp_posts WHERE ID = 1", "SELECT * FROM wp_users"},
		{"read_file", "path", "wp-content/index.php", "wp-config.php"},
		{"search_files", "path", "wp-content/themes", "wp-admin"},
		{"write_file", "path", "wp-content/sandbox/a.php", "wp-content/themes/child/a.php"},
		{"run_wp_cli", "command", "plugin list", "plugin install shop"},
	} {
		agent.Call(row.tool, rig.Args{row.argument: row.passes}).Want(rig.Args{"ran": true})
		agent.CallError(row.tool, rig.Args{row.argument: row.refused}, "guard_")
	}
	node.Basic(site.Admin).At(site.URL+"/wp-json/acme/v1/mcp").RPC("tools/list", nil).Expect(http.StatusForbidden)
	visitDoctorWithToken(t, node, token).faults().says("plugin_tools", "ok").says("side_doors", "ok")
}

func TestExampleMultisiteOnSubdomains(t *testing.T) {
	t.Parallel()
	main := rig.NewSite(t, rig.Subdomains, rig.HTTPS)
	two := main.AddBlog("two")
	node := main.Serve(rig.Config{File: example(t, "multisite-subdomains.caddyfile", main, append(exampleOffice,
		"example.com, *.example.com", main.Address(), "/etc/caddy/wildcard.crt /etc/caddy/wildcard.key", "internal")...)})
	onTwo := node.Basic(main.Admin).On(two.URL)
	rig.Eventually(t, "the wildcard certificate", func() bool {
		_, err := onTwo.Try(onTwo.Request("ping", nil))
		return err == nil
	})
	onTwo.Call("create_post", exampleDraft)
	visitDoctor(t, node, main.Admin, "--site", two.URL).faults().says("call", "ok")
}

func TestExampleMultisiteInSubdirectories(t *testing.T) {
	t.Parallel()
	eachVersion(t, func(t *testing.T, version rig.Version) {
		main := rig.NewSite(t, version, rig.Multisite, rig.HTTPS)
		two, three := main.AddBlog("two"), main.AddBlog("three")
		node := main.Serve(rig.Config{File: example(t, "multisite-subdirectories.caddyfile", main, exampleOffice...)})
		fleetApart(t, node, two, three)
		onMain := node.As(main.Admin)
		onMain.Call("list_posts", nil)
		onMain.On(three.URL).RPC("ping", nil).Expect(http.StatusUnauthorized)
		for _, site := range []*rig.Site{main, three} {
			visitDoctor(t, node, main.Admin, "--site", site.URL).faults().says("call", "ok").says("discovery", "ok", "agree")
		}
		node.Client().On(two.URL).Get("/wp-login.php").Expect(http.StatusOK, "loginform")

		// Made-up folders get no site, and few of them get as far as PHP.
		node.Client().On(main.URL+"/nine").RPC("ping", nil).Expect(http.StatusNotFound, "wrong_host")
		asked := main.During(func() {
			for i := range 40 {
				node.Client().From("127.0.0.9").On(fmt.Sprint(main.URL, "/blog", i)).RPC("ping", nil)
			}
		})
		rig.Equal(t, "requests to PHP", len(asked), 20)
	})
}

func TestExampleFleet(t *testing.T) {
	t.Parallel()
	port, inside := rig.FreePort(t), fmt.Sprint("127.0.0.1:", rig.FreePort(t))
	pairs := append(slices.Clone(exampleOffice), "127.0.0.1:9180", inside, "https:// {", fmt.Sprintf("https://:%d {", port))
	sites := map[string]*rig.Site{}
	for _, name := range []string{"a", "b", "c"} {
		site := rig.NewSite(t, rig.HTTPS, rig.Host(name+".fleet.localhost"), rig.Port(port))
		sites[name] = site
		pairs = append(pairs, fmt.Sprintf("%s.example.com https://%[1]s.example.com /srv/%[1]s unix//run/php/%[1]s.sock", name),
			strings.Join([]string{site.Host, site.URL, site.Root, site.FastCGI}, " "))
	}
	a, b := sites["a"], sites["b"]
	node := a.Serve(rig.Config{File: example(t, "fleet.caddyfile", a, pairs...), Env: []string{"REDIS_URL=" + redistest.Start(t).URL, "WPMCP_SECRET=a secret for one test"}})

	fleetAgent(node, a, a.Editor, "write,publish").Call("create_post", rig.Args{"title": "Live", "status": "publish"})
	fleetAgent(node, b, b.Editor, "read,write").TryCall("create_post", exampleDraft).Expect(http.StatusOK, "Unknown tool")
	visitDoctor(t, node, b.Editor, "--site", b.URL).faults().says("call", "ok").says("admin_endpoint", "ok")
	off := node.Client().On(sites["c"].URL)
	off.Get("/").Expect(http.StatusOK, "Hello world")
	rig.Lacks(t, off.RPC("ping", nil).Body, "jsonrpc")

	node.Client().Get("http://"+inside+"/metrics").Expect(http.StatusOK, `caddy_wpmcp_calls_total{outcome="ok",tool="create_post"} 1`)
	node.Client().Get("http://" + inside + "/is-site?domain=made-up.test").Expect(http.StatusNotFound)
}

func TestExampleLockedDown(t *testing.T) {
	t.Parallel()
	collector, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer collector.Close()
	site := rig.NewSite(t, rig.HTTPS)
	node := site.Serve(rig.Config{
		File: example(t, "locked-down.caddyfile", site, append(exampleOffice, "127.0.0.1:5170", collector.Addr().String())...),
		Env:  []string{"WPMCP_SECRET=a secret for one test"},
	})
	agent := node.As(site.Editor, "read", "write", "publish")
	agent.CallError("create_post", rig.Args{"title": "Live", "status": "publish"}, "approval_url")
	agent.Call("create_post", exampleDraft)
	visitDoctorWithToken(t, node, node.Token(site.Editor).Token).faults().says("side_doors", "ok").says("admin_endpoint", "ok")

	node.Stop()
	conn, err := collector.Accept()
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	var outcomes []string
	for lines := bufio.NewScanner(conn); lines.Scan(); {
		if record := rig.ParseJSON(t, lines.Text()); record.Matches(rig.Args{"tool": "create_post"}) {
			outcomes = append(outcomes, record.Str("outcome"))
		}
	}
	rig.Equal(t, "records at the collector", outcomes, []string{"refused", "ok"})
}
