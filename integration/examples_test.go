package integration

import (
	"bufio"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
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

var examplesBlock = regexp.MustCompile("(?ms)^ *```caddyfile\n(.*?)^ *```")

func TestExamplesAndTheManualsCaddyfilesLoad(t *testing.T) {
	t.Parallel()
	files := map[string]string{}
	for _, pattern := range []string{"caddyfile-examples/*.caddyfile", "packaging/Caddyfile", "packaging/*/Caddyfile", "*.md", "*/*.md"} {
		paths, _ := filepath.Glob(filepath.Join(rig.Checkout(t), pattern))
		for _, path := range paths {
			name, _ := filepath.Rel(rig.Checkout(t), path)
			if text := examplesRead(t, name); filepath.Ext(name) != ".md" {
				files[name] = text
			} else {
				for i, block := range examplesBlock.FindAllStringSubmatch(text, -1) {
					files[fmt.Sprint(name, ", block ", i+1)] = block[1]
				}
			}
		}
	}
	if files["caddyfile-examples/simple.caddyfile"] == "" || files["docs/caddyfile.md, block 1"] == "" {
		t.Fatalf("some Caddyfiles were not found among these %d", len(files))
	}
	for name, text := range files {
		// Only FrankenPHP's build has php_server.
		cmd := exec.Command(rig.Binary(t), "adapt", "--adapter", "caddyfile", "--config", "-")
		cmd.Stdin = strings.NewReader(strings.ReplaceAll(text, "\tphp_server\n", "\tphp_fastcgi unix//run/php/php-fpm.sock\n"))
		if out := rig.Run(t, cmd); out.Code != 0 {
			t.Errorf("%s does not load: %s", name, out.Stderr)
		}
	}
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
