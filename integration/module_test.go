package integration

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/caddywpmcp/caddy-wpmcp/integration/rig"
)

// firstPost names the post that WordPress installs.
var firstPost = rig.Args{"id": 1}

// readsFirstPost requires a working call, all the way to WordPress and back.
func readsFirstPost(t *testing.T, agent rig.Client) {
	t.Helper()
	agent.For(t).Call("get_post", firstPost).Want(rig.Args{"id": 1, "title": "Hello world!"})
}

func TestModuleReachesWordPressThroughAnyBlock(t *testing.T) {
	t.Parallel()
	site := rig.NewSite(t)
	origin := httptest.NewServer(site)
	t.Cleanup(origin.Close)
	fill := strings.NewReplacer("ROOT", site.Root, "PHP", "php_fastcgi "+site.FastCGI, "ORIGIN", origin.URL).Replace

	node := site.Gateway()
	agent := node.As(site.Editor)
	for name, config := range map[string]rig.Config{
		"php_fastcgi, encode": {Block: "root * ROOT\nencode gzip\nPHP\nfile_server"},
		"reverse_proxy":       {Block: "reverse_proxy ORIGIN"},
		"handle":              {Block: "handle /static/* {\nrespond static\n}\nhandle {\nroot * ROOT\nPHP\n}"},
		"try_files":           {Block: "root * ROOT\ntry_files {path} {path}/ /index.php?{query}\nPHP"},
		"map feeds root":      {Block: "map {host} {tenant} {\nlocalhost ROOT\n}\nroot * {tenant}\nPHP"},
		"map feeds the proxy": {Block: "map {host} {backend} {\nlocalhost " + origin.Listener.Addr().String() + "\n}\nreverse_proxy {backend}"},
		"REST closed to all others": {
			Block: "root * ROOT\n@closed {\nquery rest_route=*\nnot vars wordpress_mcp true\n}\nrespond @closed 403\nPHP",
		},
		"upstream": {Options: "upstream ORIGIN", Block: "respond 404"},
	} {
		t.Run(name, func(t *testing.T) {
			node.Reload(rig.Config{Options: fill(config.Options), Block: fill(config.Block)})
			readsFirstPost(t, agent.Header("Accept-Encoding", "gzip"))
		})
	}
}

func TestModuleWorksWithEveryInstall(t *testing.T) {
	t.Parallel()
	installs := map[string][]rig.Option{
		"pretty permalinks":       nil,
		"plain permalinks, HTTPS": {rig.PlainPermalinks, rig.HTTPS},
		"subdirectory":            {rig.Subdirectory("/blog")},
		"plain in a subdirectory": {rig.Subdirectory("/blog"), rig.PlainPermalinks},
	}
	eachVersion(t, func(t *testing.T, version rig.Version) {
		for name, options := range installs {
			t.Run(name, func(t *testing.T) {
				site := rig.NewSite(t, append([]rig.Option{version}, options...)...)
				directive := allowAll
				if site.Path != "" {
					directive += "\nurl " + site.URL
				}
				agent := site.Gateway(directive).As(site.Editor, "read", "write")
				id := agent.Call("create_post", rig.Args{"title": "A draft"}).Int("id")
				agent.Call("get_post", rig.Args{"id": id}).Want(rig.Args{"title": "A draft", "status": "draft"})
			})
		}
	})
}

func TestModuleLeavesTheSiteAlone(t *testing.T) {
	t.Parallel()
	site := rig.NewSite(t)
	with, without := site.Gateway(), site.Serve(rig.Config{Plain: true})
	rig.Equal(t, "requests to WordPress at start-up", len(site.Requests()), 0)

	for _, path := range []string{"/wp-json/wp/v2/posts/1", "/robots.txt", "/wp-admin/", "/mcp-tips", "/docs/mcp", "/mcp/other", "/.well-known/security.txt"} {
		var responses []rig.Response
		reached := site.During(func() {
			for _, node := range []*rig.Node{with, without} {
				response := node.Client().Header("Cookie", "a=b").Bearer("theirs").Get(path)
				response.Header.Del("Date")
				responses = append(responses, response)
			}
		})
		rig.Equal(t, "the response to "+path, responses[0], responses[1])
		rig.Equal(t, "requests for "+path, len(reached), 2)
		for i, request := range reached {
			reached[i].Began = 0
			request.Header.Del("X-Forwarded-For")
		}
		rig.Equal(t, "what PHP got for "+path, reached[0], reached[1])
	}
	rig.Equal(t, "records", len(with.Audit(nil)), 0)
}

func TestModuleEndpointMovesOrVanishes(t *testing.T) {
	t.Parallel()
	site := rig.NewSite(t)
	node := site.Gateway("path /agents/v1")
	agent := node.Basic(site.Editor)
	readsFirstPost(t, agent.At("/agents/v1"))
	agent.RPC("ping", nil).Expect(http.StatusNotFound, "<html")

	node.Reload(rig.Config{Options: "enabled false"})
	agent.RPC("ping", nil).Expect(http.StatusNotFound, "<html")
}

func TestModuleRefusesAnAlias(t *testing.T) {
	t.Parallel()
	site := rig.NewSite(t, rig.Host("site.test"))
	alias := strings.Replace(site.URL, "site.test", "www.site.test", 1)
	node := site.Serve(rig.Config{File: site.Address() + ", " + alias + " {\nwordpress_mcp\n" + site.Block() + "\n}"})
	readsFirstPost(t, node.Basic(site.Editor))
	node.Basic(site.Editor).On(alias).RPC("ping", nil).Expect(http.StatusNotFound, site.URL+"/mcp")
}

func TestModuleLoadsFromJSON(t *testing.T) {
	t.Parallel()
	const secret = "a-secret-from-the-environment"
	site := rig.NewSite(t)
	node := site.Serve(rig.Config{App: "secret {env.SECRET}\naudit_retention 7d", Options: allowAll, Env: []string{"SECRET=" + secret}})
	agent := node.As(site.Editor, "read", "write")

	config := node.AdminAPI("GET", "/config/", nil).Expect(http.StatusOK, "{env.SECRET}", `"handler":"wordpress_mcp"`).Body
	rig.Lacks(t, config+node.Log(), secret)
	node.AdminAPI("POST", "/load", strings.Replace(config, `"handler":"wordpress_mcp"`, `"handler":"wordpress_mcp","path":"/json"`, 1)).Expect(http.StatusOK)
	rig.Eventually(t, "the new endpoint", func() bool {
		response, err := agent.Try(agent.At("/json").Request("ping", nil))
		return err == nil && response.Status == http.StatusOK
	})
	agent.At("/json").Call("create_post", rig.Args{"title": "Configured in JSON"})
}

func TestModuleValidatesBesideALiveServer(t *testing.T) {
	t.Parallel()
	site := rig.NewSite(t)
	node := site.Gateway()
	agent := node.As(site.Editor)
	reached := site.During(func() { node.Caddy("validate", "--config", node.Caddyfile()).OK() })
	rig.Equal(t, "requests to WordPress", len(reached), 0)
	readsFirstPost(t, agent)
}

func TestModuleReloadsUnderLoad(t *testing.T) {
	t.Parallel()
	const quota = 100000
	site := rig.NewSite(t)
	config := rig.Config{Options: fmt.Sprintf("rate_limit %d 1h", quota)}
	node := site.Serve(config)
	agent := node.As(site.Editor).AcrossReloads()
	guesser := node.Client().From("127.0.0.2").Basic("erika", "wrong")
	for range 5 {
		guesser.RPC("ping", nil).Expect(http.StatusUnauthorized)
	}

	var calls atomic.Int64
	var done atomic.Bool
	var load errgroup.Group
	for range 4 {
		load.Go(func() error {
			for !done.Load() {
				response, err := agent.Try(agent.CallRequest("get_post", firstPost))
				if err != nil || !strings.Contains(response.Body, "Hello world!") {
					return errors.Join(err, fmt.Errorf("a call got %d %s", response.Status, response.Body))
				}
				calls.Add(1)
			}
			return nil
		})
	}
	for range 5 {
		node.Reload(config)
	}
	done.Store(true)
	if err := load.Wait(); err != nil {
		t.Fatal(err)
	}

	// A call that reached the gateway and lost its answer would have one record too many.
	made := int(calls.Load())
	rig.Eventually(t, "a record for each call", func() bool { return len(node.Audit(rig.Args{"tool": "get_post", "outcome": "ok"})) == made })
	guesser.RPC("ping", nil).Expect(http.StatusTooManyRequests)
	node.Reload(rig.Config{Options: fmt.Sprintf("rate_limit %d 1h", made)})
	agent.TryCall("get_post", firstPost).Expect(http.StatusTooManyRequests)
}

func TestModuleNamesTheLineAndTheFix(t *testing.T) {
	t.Parallel()
	for line, words := range map[string][]string{
		"allow write":               {"trusted_ips <range>", "trusted_ips any"},
		"allow everything":          {"everything", "publish"},
		"alow write":                {"alow", "allow"},
		"trusted_ips 10.0.0.0/33":   {"10.0.0.0/33", "203.0.113.0/24"},
		"rate_limit 120":            {"rate_limit 100 5m"},
		"rate_limit 120 per-minute": {"per-minute", "5m"},
		"lockout host 5 1m":         {"host", "lockout ip"},
		"auth password":             {"password", "app_password"},
		"url example.com/a b":       {"url <public URL>"},
		"prompt style missing.md":   {"missing.md", "text file"},
	} {
		file := "http://localhost:8080 {\n\twordpress_mcp {\n\t\tpath /mcp\n\t\t" + line + "\n\t\tprivacy mask\n\t}\n}\n"
		rig.Validate(t, rig.Config{File: file}).Fails(append(words, "Caddyfile:4")...)
	}
	rig.Validate(t, rig.Config{File: "{\n\twordpress_mcp {\n\t\tstore redis redis://127.0.0.1:6379\n\t}\n}\n"}).Fails("secret", "Caddyfile:")
}

func TestWrittenSecretsAreNamed(t *testing.T) {
	t.Parallel()
	const file = `{
		wordpress_mcp {
			secret {env.KEY} SECRET
			store redis redis://user:SECRET@127.0.0.1:1
		}
	}
	http://example.test {
		wordpress_mcp {
			server /plugin/mcp {
				header Authorization Bearer SECRET
			}
			oauth {
				client desk {
					redirect_uris https://desk.test/
					secret SECRET
				}
			}
		}
	}`
	const secret = "0123456789-not-for-logs"
	for given, warnings := range map[string]int{secret: 4, "{$KEY}": 4, "{env.KEY}": 0} {
		said := rig.Validate(t, rig.Config{File: strings.ReplaceAll(file, "SECRET", given), Env: []string{"KEY=" + secret}}).OK().String()
		rig.Equal(t, "warnings with "+given, strings.Count(said, "shows in Caddy's /config/"), warnings)
		rig.Lacks(t, said, secret)
	}
}

func TestAMistypedCommandGivesTheFix(t *testing.T) {
	t.Parallel()
	site := rig.NewSite(t)
	node := site.Gateway()
	for line, fix := range map[string]string{
		"token create --user erika --name Claude Code": `"Code" is a word too many`,
		"pause example.com":                            "--site before a site",
		"token rotate":                                 "caddy wpmcp token rotate ID",
		"token list":                                   "`caddy wpmcp connection` lists and revokes",
		"connections":                                  "connect, connection, doctor",
	} {
		node.Wpmcp(strings.Fields(line)...).Fails(fix)
	}
	for _, status := range []int{http.StatusOK, http.StatusNotFound} {
		page := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "<html>", status) }))
		t.Cleanup(page.Close)
		rig.Lacks(t, node.Caddy("wpmcp", "tools", "--address", page.URL).Fails("admin endpoint", "--address").String(), "<html>")
	}

	node.Wpmcp("pause").OK()
	node.Wpmcp("store", "export").OK()
	if id := node.Record(rig.Args{"tool": "store_export"}).Str("request_id"); len(id) != 16 {
		t.Errorf("the export's record has the request id %q", id)
	}

	node.Reload(rig.Config{App: "audit_retention 7d", Plain: true})
	node.Wpmcp("doctor").Fails("no wordpress_mcp directive")
}
