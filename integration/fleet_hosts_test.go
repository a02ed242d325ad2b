package integration

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/caddywpmcp/caddy-wpmcp/integration/rig"
	"github.com/caddywpmcp/caddy-wpmcp/internal/redistest"
)

func fleetCatchAll(site *rig.Site, lines, options string) rig.Config {
	return rig.Config{File: fmt.Sprintf("http://:%d {\n%s\nwordpress_mcp {\n%s\n}\n%s\n}", site.Port, lines, options, site.Block())}
}

func TestFleetGivesMadeUpHostsNothing(t *testing.T) {
	t.Parallel()
	site := rig.NewSite(t)
	node := site.Serve(fleetCatchAll(site, "", ""))
	for i, row := range []struct{ lines, url string }{
		{},
		{url: "url http://{hostport}"},
		{"map {hostport} {site_url} {\ndefault http://{hostport}\n}", "url {site_url}"},
		{"map {hostport} {site_url} {\n~(.*) \"http://${1}\"\n}", "url {site_url}"},
		{"vars site_url http://{hostport}", "url {vars.site_url}"},
	} {
		node.Reload(fleetCatchAll(site, row.lines, row.url+"\nlockout ip 1 1h"))
		guesser := node.Client().From(fmt.Sprint("127.0.2.", i+1)).Bearer("wpmcp_guess")
		guesser.RPC("ping", nil).Expect(http.StatusUnauthorized)
		guesser.Header("Host", fmt.Sprint("LOCALHOST:", site.Port)).RPC("ping", nil).Expect(http.StatusTooManyRequests)
		for _, host := range []string{fmt.Sprintf("made-up-%d.test", i), fmt.Sprint("localhost:", i+2), fmt.Sprint("localhost.:", site.Port)} {
			guesser.Header("Host", host).RPC("ping", nil).Expect(http.StatusNotFound, site.URL+"/mcp")
			for _, document := range []string{"oauth-authorization-server", "oauth-protected-resource/mcp"} {
				guesser.Header("Host", host).Get("/.well-known/" + document).Expect(http.StatusNotFound)
			}
		}
	}

	// An address gets few of its made-up hosts as far as PHP, and the real site still serves it.
	flooder := node.Client().From("127.0.3.1")
	asked := site.During(func() {
		for i := range 100 {
			flooder.Header("Host", fmt.Sprintf("flood-%d.test", i)).RPC("ping", nil)
		}
		node.Client().Header("Host", strings.Repeat("long.", 100)+"test").RPC("ping", nil).Expect(http.StatusNotFound)
	})
	rig.Equal(t, "requests to PHP", len(asked), 20)
	flooder.Basic(site.Editor.Login, site.Editor.AppPassword).Call("list_posts", nil)
	// There is still one site, so commands need no --site.
	node.Wpmcp("pause", "--json").JSON().Want(rig.Args{"site": site.URL})
}

// WordPress calls its home https whenever it is asked over HTTPS, so a command must not ask as it was typed.
func TestFleetCommandsFindASiteHoweverItIsTyped(t *testing.T) {
	t.Parallel()
	sites := fleetOf(t, "a", "b")
	a, b := sites[0], sites[1]
	node := a.Serve(rig.Config{File: fleetFile(sites, "", "")})
	bare := strings.TrimPrefix(a.URL, "http://")
	token := node.Token(a.Editor, "--site", bare)
	for _, typed := range []string{bare + "/", "https://" + bare, strings.ToUpper(a.URL), " " + a.URL + "/mcp/\r"} {
		node.Wpmcp("resume", "--json", "--site", typed).JSON().Want(rig.Args{"site": a.URL})
		node.Wpmcp("audit", "list", "--json", "--site", typed).JSON().Want(rig.Args{"0.site": a.URL, "0.tool": "resume"})
		node.Client().Bearer(token.Token).RPC("ping", nil).Expect(http.StatusOK)
	}

	// An id says which site is meant, and a path that the admin endpoint is a socket.
	node.Token(b.Editor, "--site", b.URL)
	node.Caddy("wpmcp", "connection", "revoke", token.ID, "--address", strings.TrimPrefix(node.Admin, "unix/")).OK()
	node.Client().Bearer(token.Token).RPC("ping", nil).Expect(http.StatusUnauthorized, "revoked")
	node.Wpmcp("connection", "revoke", "--all").Fails("several sites")
	node.Reload(rig.Config{Options: "url " + a.URL})
	node.Wpmcp("resume", "--site", a.URL+"/wp-admin/").Fails("did you mean " + a.URL + "?")
}

func TestFleetKeepsASiteOnHTTPS(t *testing.T) {
	t.Parallel()
	site := rig.NewSite(t)
	redis := redistest.Start(t)
	config := rig.Config{Global: "servers {\ntrusted_proxies static 127.0.0.1\n}", App: "store redis " + redis.URL + "\nsecret " + redisSecret}
	node := site.Serve(config)
	secure := strings.Replace(site.URL, "http:", "https:", 1)
	node.Client().Header("X-Forwarded-Proto", "https").RPC("ping", nil).Expect(http.StatusUnauthorized, "no_credential")
	token := node.Token(site.Editor, "--site", secure).Token

	// WordPress's answer has aged, and the next request is on plain HTTP.
	key := "wpmcp:{@}:value:home:" + strings.TrimPrefix(site.URL, "http://")
	rig.ParseJSON(t, redis.Do("get", key)).Want(rig.Args{"url": secure})
	redis.Do("set", key, rig.Encode(t, rig.Args{"url": secure, "checked": "2020-01-01T00:00:00Z"}))
	node.Restart()
	node.Client().Bearer(token).RPC("ping", nil).Expect(http.StatusOK)
	rig.Lacks(t, redis.Do("get", key), "2020-01-01")
}

func TestFleetDistrustsAWordPressThatEchoesHost(t *testing.T) {
	t.Parallel()
	site := rig.NewSite(t)
	node := site.Serve(fleetCatchAll(site, "", ""))
	for _, variable := range []string{"HTTP_HOST", "SERVER_NAME"} {
		site.SetPlugin("echo", `add_filter('option_home', fn () => 'http://' . $_SERVER['`+variable+`']);`)
		for _, host := range []string{strings.ToLower(strings.ReplaceAll(variable, "_", "-")) + ".test", fmt.Sprint("192.0.2.", len(variable))} {
			node.Client().Header("Host", host).RPC("ping", nil).Expect(http.StatusNotFound, "takes any host")
		}
	}
}

func TestFleetConfirmsNewSitesWhileOthersHang(t *testing.T) {
	t.Parallel()
	sites := fleetOf(t, "well", "hung")
	well, hung := sites[0], sites[1]
	// Every host but one leads to the WordPress that hangs.
	node := well.Serve(rig.Config{File: strings.Replace(fleetFile(sites[:1], "", "timeout 2m"), "/nonexistent", hung.Root, 1)})
	fleetHold(t, hung)
	const hosts = 4
	for i := range hosts {
		client := node.Client().On(fmt.Sprintf("http://hung%d.fleet.localhost:%d", i, well.Port))
		request := client.Request("ping", nil)
		go client.Try(request) //nolint:errcheck // It ends with the node.
	}
	rig.Eventually(t, "the hosts to hang", func() bool { return len(hung.Requests()) == hosts })
	node.Basic(well.Editor).Call("list_posts", nil)
}
