package integration

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/caddywpmcp/caddy-wpmcp/integration/rig"
)

// printed is the text in a layer's fix that the pattern catches, so that a test applies the fix as it is given.
func (v doctorVisit) printed(layer, pattern string) string {
	v.t.Helper()
	return oauthFind(v.t, regexp.MustCompile(pattern), v.checks[layer].Str("fix"))
}

// mended requires that the doctor finds nothing, with and without a credential, and that an agent connects from the address.
func mended(t *testing.T, node *rig.Node, from string) doctorVisit {
	t.Helper()
	app := oauthDiscover(t, node.Site, node.Client().From(from)).register("Test client", oauthWeb)
	app.works(app.connect(node.Site.Editor))
	visitDoctor(t, node, rig.User{}, "--strict").faults()
	return visitDoctor(t, node, node.Site.Editor, "--strict").faults().says("call", "ok").says("sign_in", "ok", "registers")
}

func TestDoctorOnGuardsInCaddy(t *testing.T) {
	t.Parallel()
	site := rig.NewSite(t)
	guarded := func(rules string) rig.Config {
		return rig.Config{Options: "lockdown", Block: rules + "\n" + site.Block()}
	}
	const exemption, elsewhere = "add `([^`]+)` to the rule's matcher", "127.0.0.2"

	node := site.Serve(guarded(staging(t, "path *")))
	exempt := visitDoctor(t, node, site.Editor).faults("rest_root", "endpoint").printed("rest_root", exemption)
	node.Reload(guarded(staging(t, exempt)))
	mended(t, node, elsewhere).says("login_page", "ok", "basic_auth")

	node.Reload(guarded(staging(t, "path /wp-admin/*")))
	exempt = visitDoctor(t, node, site.Editor).faults("login_page").says("login_page", "fault", "501").printed("login_page", exemption)
	node.Reload(guarded(staging(t, "path /wp-admin/*\n"+exempt)))
	mended(t, node, elsewhere)

	const office = "@outside {\nnot remote_ip 127.0.0.1 203.0.113.0/24\n%s\n}\n%s"
	for _, refusal := range []string{"respond @outside 403", "abort @outside"} {
		node.Reload(guarded(fmt.Sprintf(office, "", refusal)))
		node.Basic(site.Admin).From(elsewhere).RPC("ping", nil).Expect(503)
		exempt = visitDoctor(t, node, site.Editor).faults("other_addresses").printed("other_addresses", exemption)
	}
	node.Reload(guarded(fmt.Sprintf(office, exempt, "abort @outside")))
	mended(t, node, elsewhere).says("login_page", "ok", "closed to other addresses")

	node.Reload(rig.Config{Plain: true, Block: fmt.Sprintf(office, "", "route {\nrespond @outside 403\nwordpress_mcp\n}\n") + site.Block()})
	visitDoctor(t, node, site.Editor).faults().says("other_addresses", "warning", "Hosted clients")

	const closedAPI = "@api {\npath /wp-json/*\n%s\n}\nrespond @api 403"
	node.Reload(guarded(fmt.Sprintf(closedAPI, "")))
	exempt = visitDoctor(t, node, site.Editor).faults("login_page").printed("login_page", "add `([^`]+)` to its matcher")
	node.Reload(guarded(fmt.Sprintf(closedAPI, exempt)))
	mended(t, node, elsewhere).says("login_page", "ok")
	hostsConnect(t, node, rig.NewBrowser(t), site.Author, nil)

	// A login page that this machine may not see is nobody's fault.
	node.Reload(guarded("@outside {\npath /wp-login.php\nnot remote_ip 203.0.113.0/24\n}\nrespond @outside 403"))
	mended(t, node, elsewhere).says("login_page", "unchecked", "wp-login.php")
}

func TestDoctorOnPluginsThatHide(t *testing.T) {
	t.Parallel()
	site := rig.NewSite(t, rig.Plugin("hide", visitorsKeptOut))
	node := site.Gateway("lockdown")
	reload := func(lines ...string) { node.Reload(rig.Config{Options: "lockdown\n" + strings.Join(lines, "\n")}) }
	reload(visitDoctor(t, node, site.Editor).faults("rest_root", "endpoint").printed("rest_root", "Set `(url [^`]+)`"))
	mended(t, node, "").says("application_passwords", "ok").says("login_page", "ok")
	visitDoctorWithToken(t, node, node.Token(site.Author).Token).faults().says("call", "ok")

	site.SetPlugin("hide", hiddenLogin)
	reload()
	hidden := visitDoctor(t, node, site.Editor).faults("login_page").says("login_page", "fault", "/404/")
	reload(hidden.printed("login_page", "as in `(login_page [^`]+)`")) // Not this site's.
	visitDoctor(t, node, site.Editor).faults("login_page")
	for _, fix := range []string{"login_page /way-in", hidden.printed("login_page", "set `(login_page [^`]+)`")} {
		reload(fix)
		visitDoctor(t, node, site.Editor, "--strict").faults().says("login_page", "ok").says("sign_in", "ok")
	}
	reload("auth token")
	visitDoctor(t, node, rig.User{}).faults().says("login_page", "warning", "console")

	site.SetPlugin("hide", `add_filter('login_url', fn () => 'https://login.test/');`)
	reload("oauth {\nregistration off\n}")
	visitDoctor(t, node, rig.User{}).faults().says("login_page", "unchecked", "https://login.test/").says("sign_in", "ok", "no made-up client")
}

func TestDoctorOnOtherHostNames(t *testing.T) {
	t.Parallel()
	site := rig.NewSite(t)
	own := fmt.Sprint("http://agents.localhost:", site.Port)
	apart := rig.Config{File: fmt.Sprintf("%s {\n%s\n}\n%s {\nwordpress_mcp {\nurl %[3]s\nupstream %s\n}\n}\n", site.Address(), site.Block(), own, site.URL)}
	node := site.Serve(apart)
	visitDoctor(t, node, site.Editor, "--strict").faults().
		says("rest_root", "ok", site.URL).says("login_page", "ok").says("other_addresses", "ok").says("side_doors", "unchecked", site.URL).says("call", "ok")

	site.Define(rig.Args{"WP_HOME": fmt.Sprint("http://front.test:", rig.FreePort(t))})
	node.Reload(rig.Config{Options: "lockdown"})
	url := visitDoctor(t, node, site.Editor).says("public_url", "fault", "headless").printed("public_url", "set `(url [^`]+)`")
	node.Reload(rig.Config{Options: "lockdown\n" + url})
	visitDoctor(t, node, site.Editor, "--strict").faults().says("login_page", "ok").says("call", "ok")

	// From another host, the gateway cannot switch off the script that calls the front end.
	node.Reload(apart)
	site.SetPlugin("headless", visitDoctor(t, node, site.Editor).faults("login_page").printed("login_page", "add: (.+)"))
	visitDoctor(t, node, site.Editor, "--strict").faults().says("login_page", "ok").says("call", "ok")
}

func TestDoctorOnTheIdentityProvider(t *testing.T) {
	t.Parallel()
	site, host := rig.NewSite(t), newOAuthHost(t)
	issuer, keys := host.URL+"/realms/acme", host.URL+"/realms/acme/openid/keys"
	host.documents.Store("/realms/acme/openid/keys", rig.Encode(t, rig.Args{"keys": []rig.Args{jwtEC("one").public}}))
	host.documents.Store("/realms/acme/.well-known/openid-configuration", rig.Encode(t, rig.Args{"issuer": issuer, "jwks_uri": keys}))
	config := func(lines string) rig.Config { return rig.Config{Env: host.env, Options: "jwt {\n" + lines + "\n}"} }
	node := site.Serve(config("issuer " + issuer))
	visitDoctor(t, node, rig.User{}).faults().says("jwt_issuer", "ok")

	for lines, words := range map[string]string{
		"issuer " + issuer + "/":                                "write `issuer` exactly so",
		"issuer " + issuer + "x":                                "/realms/acmex",
		"issuer " + issuer + "x\njwks " + keys:                  "write `issuer` exactly so",
		"issuer " + issuer + "\njwks " + keys + "x":             "403",
		fmt.Sprint("issuer http://127.0.0.1:", rig.FreePort(t)): "can be verified",
	} {
		node.Reload(config(lines))
		visitDoctor(t, node, rig.User{}).faults("jwt_issuer").says("jwt_issuer", "fault", words)
	}
	node.Reload(config("issuer " + issuer + "\njwks " + keys))
	visitDoctor(t, node, rig.User{}).faults().says("jwt_issuer", "ok")
	host.documents.Delete("/realms/acme/.well-known/openid-configuration")
	visitDoctor(t, node, rig.User{}).faults().says("jwt_issuer", "unchecked", "spelling")
}
