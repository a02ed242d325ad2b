package doctor

import (
	"bytes"
	"context"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	"github.com/google/uuid"

	"github.com/caddywpmcp/caddy-wpmcp/internal/signin"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
)

const maxLoginRedirects = 5

const fixHiddenLogin = "If a plugin moves the login page, give its address, as in `login_page /my-login/`, which shows it to anybody who starts a sign-in. " +
	"To keep it secret, set `login_page secret`: people are then asked to log in first."

// checkLogin goes where a sign-in sends a person who is not logged in, up to WordPress's login form.
func (e *exam) checkLogin(ctx context.Context) Check {
	config := e.Site.Endpoint
	switch {
	case !config.Doors.OAuth && config.SetsPage == "":
		return ok("OAuth and the console are off, so nobody signs in with a browser.")
	case !e.signIn || e.unaware == yes:
		return e.after("wordpress_https", "application_passwords")
	}
	check := e.walkLogin(ctx)
	if check.Verdict == Fault && !config.Doors.OAuth {
		check.Verdict, check.Message = Warning, check.Message+" OAuth is off, so this only keeps people from the console."
	}
	return check
}

func (e *exam) walkLogin(ctx context.Context) Check {
	public := e.index
	if e.hidden {
		public = nil
	}
	entrance, err := signin.FindEntrance(e.Site.URL, public, e.Site.Endpoint.LoginPage)
	if err != nil {
		return broken("WordPress names no usable page for signing in: %v.", err).fix("Correct WordPress Address under Settings, General.")
	}
	// Where only a user can read the index, the gateway takes the site for an ordinary one.
	if known, err := signin.FindEntrance(e.Site.URL, e.index, entrance.Login); err == nil && (known.Headless != entrance.Headless || *known.Authorize != *entrance.Authorize) {
		return broken("WordPress's admin pages are not under the site's URL or its home, and the REST index that says so is closed to visitors.").
			fix("Let the plugin serve the route / to visitors.")
	}
	page := entrance.Page("doctor", uuid.NewString(), e.callback()+"?state=doctor")
	guard := e.checkGuard(ctx, page)
	if guard.Verdict != OK {
		return guard
	}
	if check := e.checkApproval(ctx, entrance); check.Verdict != OK {
		return check
	}
	check := ok("People are asked to log in first, since `login_page` is secret.")
	if start, err := entrance.ForVisitor(page); err == nil {
		check = e.findLoginForm(ctx, start, page.Host)
	}
	check.Message += guard.Message
	return check
}

func (a *answer) asksForBasic() bool {
	return a.status == http.StatusUnauthorized && strings.HasPrefix(strings.ToLower(a.header.Get("Www-Authenticate")), "basic")
}

// checkGuard looks at what stands before the page for authorizing applications. An OK's message is a note, or empty.
func (e *exam) checkGuard(ctx context.Context, page *url.URL) Check {
	const refuses = "wp-admin is behind basic_auth, and WordPress ends a sign-in with 501 when it sees that password."
	if got, err := e.get(ctx, e.Site.WordPress.Transport, page.String()); err == nil && got.asksForBasic() {
		return broken("%s The gateway avoids that only where it is exempt.", refuses).fix(fixExempt)
	}
	got, err := e.get(ctx, e.visitor, page.String())
	switch {
	case err != nil, got.status == http.StatusForbidden && !got.fromWordPress():
		return ok(" wp-admin is closed to other addresses, so people must sign in from one that it admits.")
	case !got.asksForBasic():
		return ok("")
	case !e.public.owns(page.String()):
		return unchecked("%s The gateway is on another host, so it cannot see whether the password is removed.", refuses).
			fix("In WordPress's site block, add `request_header %s -Authorization`.", page.EscapedPath())
	}
	return ok(" The site is behind basic_auth: people need its password to sign in, and view_page gets its 401.")
}

// fromWordPress tells its error pages, which forbid caching in a way of their own, from a web server's.
func (a *answer) fromWordPress() bool { return wordpress.ForbidsCaching(a.header) }

var restLink = regexp.MustCompile(`<([^>]+)>; rel="https://api.w.org/"`)

// checkApproval follows the button on WordPress's page, whose script calls the REST API from the person's browser.
func (e *exam) checkApproval(ctx context.Context, entrance signin.Entrance) Check {
	page := entrance.Authorize.String()
	index, err := e.Site.WordPress.Do(ctx, bareIndex)
	if err != nil {
		return e.after("rest_root")
	}
	link := restLink.FindStringSubmatch(strings.Join(index.Header.Values("Link"), ", "))
	if link == nil || entrance.Headless && e.public.owns(page) { // The gateway switches the script off.
		return ok("")
	}
	api, err := url.Parse(link[1] + "wp/v2/users/me/application-passwords")
	if err != nil || api.Host != entrance.Authorize.Host {
		return broken("WordPress's admin pages call its REST API at %.200s, where their cookie does not go. So the button that approves a sign-in fails.", link[1]).
			fix("In a must-use plugin, add: add_filter('rest_url', fn ($url) => str_replace(home_url(), site_url(), $url));")
	}
	if admin, err := e.get(ctx, e.visitor, page); err != nil || !admin.redirects() {
		return ok("") // Where people may log in, the rules may differ too.
	}
	got, err := e.ask(ctx, e.visitor, api.String(), "{}")
	if err != nil || !wordpress.FromRESTServer(got.header) && got.status != http.StatusOK && got.status != http.StatusUnauthorized {
		return broken("Browsers cannot reach %.200s, so the button that approves a sign-in fails.", api).
			fix("Let it through the rule that closes the REST API: add `not path */users/me/application-passwords` to its matcher. `lockdown` closes the API to agents, and keeps this open.")
	}
	return ok("")
}

var passwordField = regexp.MustCompile(`(?i)<input[^>]+type=["']?password`)

// findLoginForm follows WordPress's redirects in the gateway's own way. So it calls no other host, and passes basic_auth.
func (e *exam) findLoginForm(ctx context.Context, at *url.URL, adminHost string) Check {
	const wayBack = "authorize-application"
	for range maxLoginRedirects {
		where := (&url.URL{Scheme: at.Scheme, Host: at.Host, Path: at.Path}).String()
		if at.Host != adminHost {
			if strings.HasPrefix(where+"/", e.index.Home+"/") && e.index.Home != "" && !strings.Contains(at.RawQuery, wayBack) {
				return broken("A person who is not logged in is sent to %.200s, and not to a login form.", where).fix(fixHiddenLogin)
			}
			return unchecked("People log in at %.200s, which is on another host and was not called.", where)
		}
		got, err := e.get(ctx, e.Site.WordPress.Transport, at.String())
		switch {
		case err != nil, got.status == http.StatusUnauthorized, got.status == http.StatusForbidden && !got.fromWordPress():
			return unchecked("A rule of the web server keeps this machine from %.200s. People must sign in from where it admits them.", where).fix(fixExempt)
		case got.redirects():
			if at, err = at.Parse(got.header.Get("Location")); err != nil {
				return broken("%.200s redirects to an address that is not valid.", where).fix(fixHiddenLogin)
			}
		case got.status == http.StatusOK && bytes.Contains(got.body, []byte(wayBack)):
			return ok("A person who is not logged in gets the login page, and returns from it.")
		case got.status == http.StatusOK && passwordField.Match(got.body):
			return warning("The login form at %.200s does not keep the address that a person came for. A first sign-in may end elsewhere, and the second works.", where).
				fix("Name a form that takes redirect_to, as in `login_page /wp-login.php`, or set `login_page secret`.")
		default:
			return broken("A person who is not logged in gets no login form: the way ends at %.200s with %s.", where, got.describe()).fix(fixHiddenLogin)
		}
	}
	return broken("The way to the login form has more than %d redirects.", maxLoginRedirects).fix(fixHiddenLogin)
}
