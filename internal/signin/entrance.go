package signin

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
)

// LoginPage is where people log in to WordPress: a URL, a path on WordPress's host, or SecretLogin.
// When it is empty, WordPress leads them there.
type LoginPage string

// SecretLogin has people go to the login page by themselves.
const SecretLogin LoginPage = "secret"

// ParseLoginPage takes the operator's word.
func ParseLoginPage(text string) (LoginPage, error) {
	if strings.EqualFold(text, string(SecretLogin)) {
		return SecretLogin, nil
	}
	u, err := url.Parse(text)
	if text == "" || err == nil && (u.Host == "" && strings.HasPrefix(text, "/") || u.Host != "" && (u.Scheme == "http" || u.Scheme == "https")) {
		return LoginPage(text), nil
	}
	return "", fmt.Errorf("%q is no address: write a path such as /my-login, a URL, or %s", text, SecretLogin)
}

// Entrance is the way to WordPress's page for authorizing applications.
type Entrance struct {
	// Authorize may be in another folder or on another host than the site.
	Authorize *url.URL
	Login     LoginPage
	// Headless means that WordPress's home is on another host than its admin pages.
	Headless bool
}

// FindEntrance reads the REST index, which is nil where a plugin hides it.
func FindEntrance(siteURL string, index *wordpress.Index, login LoginPage) (e Entrance, err error) {
	e.Login = login
	if index == nil {
		e.Authorize, err = url.Parse(siteURL + AuthorizePath)
		return e, err
	}
	address, err := index.AuthorizeURL()
	if err != nil {
		return e, err
	}
	if e.Authorize, err = url.Parse(address); err != nil {
		return e, err
	}
	// After a login WordPress returns only to its home's host or to a bare path, and by itself it asks for the full URL.
	if home, err := url.Parse(index.Home); err == nil && !strings.EqualFold(home.Hostname(), e.Authorize.Hostname()) {
		e.Headless, e.Login = true, cmp.Or(login, e.usualLogin())
	}
	return e, nil
}

func (e Entrance) usualLogin() LoginPage {
	return LoginPage(strings.TrimSuffix(e.Authorize.EscapedPath(), AuthorizePath) + "/wp-login.php")
}

// NoScript is the parameter that has the gateway switch the page's scripts off, so that its plain form is sent. The script
// calls the REST API under WordPress's home, which on a headless site is the front end.
const NoScript = "wpmcp_no_script"

// Page is the address at which WordPress asks whether to authorize the application.
func (e Entrance) Page(name, id, successURL string) *url.URL {
	page, query := *e.Authorize, e.Authorize.Query()
	query.Set("app_name", name)
	query.Set("app_id", id)
	query.Set("success_url", successURL)
	if e.Headless {
		query.Set(NoScript, "1")
	}
	page.RawQuery = query.Encode()
	return &page
}

// ForVisitor gives the address by which somebody who is not logged in gets to the page. It fails for SecretLogin.
func (e Entrance) ForVisitor(page *url.URL) (*url.URL, error) {
	switch e.Login {
	case "":
		return page, nil
	case SecretLogin:
		problem := fault.LogInFirst.Page("Log in to WordPress first", "This site keeps the address of its login page secret.",
			"Log in to WordPress in another tab of this browser, as you always do. Then come back here, and continue.")
		problem.Link = fault.Link{Label: "Continue", URL: page.String()}
		return nil, problem
	}
	login, err := page.Parse(string(e.Login))
	if err != nil {
		return nil, err
	}
	back := page.String()
	if login.Host == page.Host {
		back = page.RequestURI()
	}
	login.RawQuery = strings.TrimPrefix(login.RawQuery+"&redirect_to="+url.QueryEscape(back), "&")
	return login, nil
}

// loggedIn reports whether the browser seems to have a session of WordPress's. It only saves the person a login.
func loggedIn(r *http.Request) bool {
	return slices.ContainsFunc(r.Cookies(), func(cookie *http.Cookie) bool {
		// The value is the user's name, the session's end and two secrets, between escaped bars.
		parts := strings.Split(cookie.Value, "%7C")
		if !strings.HasPrefix(cookie.Name, "wordpress_logged_in_") || len(parts) < 2 {
			return false
		}
		end, _ := strconv.ParseInt(parts[1], 10, 64)
		return time.Now().Unix() < end
	})
}
