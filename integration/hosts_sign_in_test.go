package integration

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"golang.org/x/crypto/bcrypt"

	"github.com/caddywpmcp/caddy-wpmcp/integration/rig"
)

// hostsConnect signs in with the browser from the consent page on, and makes a call.
func hostsConnect(t *testing.T, node *rig.Node, b *rig.Browser, user rig.User, afterConsent func()) {
	t.Helper()
	app := oauthDiscover(t, node.Site, node.Client()).register("Test client", oauthListener(t))
	b.Open(app.authorizeURL(nil))
	b.Follow("button[value=approve]")
	if afterConsent != nil {
		afterConsent()
	} else {
		b.LogIn(user)
	}
	b.Follow("#approve")
	b.Text("#back")
	_, query, _ := strings.Cut(b.URL(), "code=")
	code, _, _ := strings.Cut(query, "&")
	app.works(app.redeem(code, nil).Expect(200).JSON())
}

func TestHostsHeadless(t *testing.T) {
	t.Parallel()
	eachVersion(t, func(t *testing.T, version rig.Version) {
		site := rig.NewSite(t, version, rig.HTTPS)
		site.Define(rig.Args{"WP_HOME": fmt.Sprint("https://front.test:", rig.FreePort(t))})
		node := site.Gateway()
		refusal := node.Client().RPC("ping", nil).Expect(http.StatusNotFound, "wrong_host", "`url "+site.URL+"`")
		rig.Lacks(t, refusal.Body, "/mcp")

		node.Reload(rig.Config{Options: "url " + site.URL})
		b := rig.NewBrowser(t)
		hostsConnect(t, node, b, site.Editor, nil)
		hostsConnect(t, node, b, site.Editor, func() {}) // A person who is logged in is not asked again.

		node.Reload(rig.Config{Options: "url " + site.URL, Block: staging(t, notTheGateway) + site.Block()})
		b.Open(strings.Replace(site.URL, "://", "://team:staging@", 1) + "/wp-login.php")
		hostsConnect(t, node, b, site.Editor, func() {})
	})
}

// staging is basic_auth for the user "team", with the password "staging".
func staging(t *testing.T, matcher string) string {
	t.Helper()
	hash, err := bcrypt.GenerateFromPassword([]byte("staging"), bcrypt.MinCost)
	rig.Equal(t, "hashing", err, nil)
	return fmt.Sprintf("@guarded {\n%s\n}\nbasic_auth @guarded {\nteam %s\n}\n", matcher, hash)
}

const notTheGateway = "not vars wordpress_mcp true"

func TestHostsBehindBasicAuth(t *testing.T) {
	t.Parallel()
	eachVersion(t, func(t *testing.T, version rig.Version) {
		site := rig.NewSite(t, version, rig.HTTPS)
		node := site.Serve(rig.Config{Options: "lockdown", Block: staging(t, notTheGateway) + "encode gzip\n" + site.Block()})
		b := rig.NewBrowser(t)
		b.Open(strings.Replace(site.URL, "://", "://team:staging@", 1) + "/")
		hostsConnect(t, node, b, site.Editor, nil)

		// The page is no way around the guard.
		page := "/wp-admin/authorize-application.php?success_url=" + site.URL + "/mcp/oauth/signed-in"
		node.Client().Get(page).Expect(http.StatusUnauthorized)
		node.Client().Basic("team", "wrong").Get(page).Expect(http.StatusUnauthorized)
	})
}

// hiddenLogin moves the login page to /way-in, and leads visitors of wp-admin to a page that does not exist.
const hiddenLogin = `
	add_filter('site_url', fn ($url) => str_replace('/wp-login.php', '/way-in', $url));
	add_action('wp_loaded', function () {
		global $error, $interim_login, $action, $user_login;
		if (is_admin() && !is_user_logged_in() || str_ends_with($_SERVER['SCRIPT_NAME'], '/wp-login.php')) {
			exit(header('Location: ' . home_url('/404/')));
		}
		if (strtok($_SERVER['REQUEST_URI'], '?') === '/way-in') {
			require ABSPATH . 'wp-login.php';
			exit;
		}
	});`

func TestHostsHiddenLoginPage(t *testing.T) {
	t.Parallel()
	site := rig.NewSite(t, rig.Plugin("hidden", hiddenLogin))
	node := site.Gateway("login_page /way-in")
	hostsConnect(t, node, rig.NewBrowser(t), site.Editor, nil)

	node.Reload(rig.Config{Options: "login_page Secret"})
	b := rig.NewBrowser(t)
	hostsConnect(t, node, b, site.Author, func() {
		rig.Contains(t, b.Text("body"), "log_in_first")
		onward := rig.Ask(b, chromedp.Evaluate[string](`document.querySelector("a.primary").href`))
		rig.Lacks(t, onward, "way-in")
		b.Open(site.URL + "/way-in")
		b.LogIn(site.Author)
		b.Open(onward)
	})
	node.TryReload(rig.Config{Options: "login_page way-in"}).Fails("login_page", "/my-login")
}
