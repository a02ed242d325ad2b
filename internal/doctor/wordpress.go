package doctor

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"html"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/site"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
)

// awareness is an answer that WordPress does not always give.
type awareness int

const (
	unknown awareness = iota
	yes
	no
)

func (e *exam) checkRESTRoot(ctx context.Context) Check {
	req := e.Site
	index, err := req.WordPress.Index(ctx)
	if wordpress.Hidden(err) && e.Unconfirmed == nil {
		return e.checkHiddenIndex(ctx)
	}
	if err != nil {
		message := err.Error()
		if cause := errors.Unwrap(err); cause != nil && !fault.Is(err, fault.Maintenance) {
			message += " (" + cause.Error() + ")"
		}
		return broken("%s", message).fix("%s", e.restFix(ctx, err))
	}
	e.index = &index
	canonical, _ := site.CanonicalURL(index.Home)
	home, _ := url.Parse(canonical)
	switch {
	case home.Host == req.Home.Host && home.Path == req.Home.Path, fault.Is(e.Unconfirmed, fault.WrongHost):
		return ok("The REST API answers.")
	case !site.SameDomain(home, req.Home):
		return ok("The REST API answers. The endpoint has a host name of its own, and WordPress calls its home %.200q.", index.Home)
	}
	return warning("The REST API answers, and WordPress calls its home %.200q, so the links that it gives lead there.", index.Home).
		fix("Make `url` and WordPress's Site Address the same, and check that this is the right WordPress.")
}

// checkHiddenIndex goes on as the gateway does, which needs no index once it knows the site.
func (e *exam) checkHiddenIndex(ctx context.Context) Check {
	var index wordpress.Index
	if e.Credential.User != "" {
		self := e.Site.WordPress.As(wordpress.Basic(e.Credential.User, e.Credential.Password))
		if _, err := self.Introspect(ctx); fault.Is(err, fault.Maintenance) {
			return broken("A plugin closes the REST API, also to a user who is signed in. %v", err).fix(fixMaintenance)
		}
		index, _ = self.Index(ctx) // A later layer judges the credential.
	}
	e.index, e.hidden = &index, true
	return ok("The REST API answers, and a plugin keeps it from visitors. Only a credential shows whether it lets users in.")
}

const fixMaintenance = "Wait for the update to end, or end the maintenance. A plugin that stays on must let users with an application password use the REST API."

// bareIndex asks for little, and takes any answer.
var bareIndex = wordpress.Request{Route: "/", Query: url.Values{"_fields": {"home"}}, Raw: true}

func (e *exam) restFix(ctx context.Context, err error) string {
	switch {
	case wordpress.Hidden(err):
		return fmt.Sprintf("A plugin closes the REST API to visitors. Set `url %s`, so that the gateway needs no index to know the site.", e.Site.URL)
	case fault.Is(err, fault.Maintenance):
		return fixMaintenance
	case fault.Is(err, fault.Unreachable, fault.WordPressTimeout, fault.WordPressBusy):
		return "Start PHP, and check the address in php_fastcgi, reverse_proxy or `upstream`. If a rule aborts requests, exempt the gateway's with `not vars wordpress_mcp true`."
	case fault.Is(err, fault.Redirected):
		return "Set `url` to the address that WordPress redirects to, or exempt ?rest_route= from the redirect."
	case fault.Is(err, fault.Crashed):
		return "Fix the error in PHP's log."
	}
	if got, err := e.Site.WordPress.Do(ctx, bareIndex); err == nil && (got.Status == http.StatusUnauthorized || got.Status == http.StatusForbidden) {
		if e.Upstream {
			return "Let this machine past the password or the firewall in front of the upstream, or point `upstream` behind it."
		}
		return fixExempt
	}
	return "Check `root`, and set `url` if WordPress is in a subdirectory. Exempt the gateway from a maintenance page with `not vars wordpress_mcp true`."
}

// fetch asks WordPress for one of its own files, in the gateway's way. It is a POST when there is a body.
func (e *exam) fetch(ctx context.Context, file, body string) (*answer, error) {
	return e.ask(ctx, e.Site.WordPress.Transport, e.fileURL(file), body)
}

func (e *exam) get(ctx context.Context, way http.RoundTripper, address string) (*answer, error) {
	return e.ask(ctx, way, address, "")
}

func (e *exam) ask(ctx context.Context, way http.RoundTripper, address, body string) (*answer, error) {
	ctx, cancel := context.WithTimeout(ctx, e.Site.Endpoint.Timeout)
	defer cancel()
	out, err := http.NewRequestWithContext(ctx, http.MethodGet, address, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	if body != "" {
		out.Method, out.Header["Content-Type"] = http.MethodPost, []string{"text/xml"}
	}
	return read(way.RoundTrip(out))
}

// fileURL finds a file of WordPress's, which need not be in the folder of its home.
func (e *exam) fileURL(file string) string {
	if page, err := e.index.AuthorizeURL(); err == nil {
		if at, err := url.Parse(page); err == nil {
			return e.Site.Origin() + strings.TrimSuffix(at.EscapedPath(), "wp-admin/authorize-application.php") + file
		}
	}
	return e.Site.URL + "/" + file
}

// checkWordPressHTTPS reads the sign-in page, which redirects to itself or posts to http when WordPress sees no TLS.
func (e *exam) checkWordPressHTTPS(ctx context.Context) Check {
	if !strings.HasPrefix(e.Site.URL, "https:") {
		return ok("The site is not on HTTPS, so there is nothing for WordPress to know.")
	}
	if e.index == nil {
		return e.after("rest_root")
	}
	const page = "wp-login.php"
	got, err := e.fetch(ctx, page, "")
	switch {
	case strings.HasPrefix(e.index.Home, "http:"):
		e.unaware = yes
	case err != nil:
	case got.redirects() && got.location() == e.fileURL(page), bytes.Contains(got.body, []byte(`id="loginform" action="http:`)):
		e.unaware = yes
	case bytes.Contains(got.body, []byte(`id="loginform" action="https:`)):
		e.unaware = no
	}
	switch _, off := e.index.AuthorizeURL(); {
	case e.unaware == yes:
		return broken("WordPress believes that it is on plain HTTP. It then ignores application passwords, and its sign-in page may loop.").fix(fixUnaware)
	case e.unaware == unknown && off != nil:
		return unchecked("The sign-in page is moved or closed, and nothing else shows whether WordPress sees HTTPS.")
	}
	return ok("WordPress knows that it is on HTTPS.")
}

const fixUnaware = "In wp-config.php, before its last require, add: if (($_SERVER['HTTP_X_FORWARDED_PROTO'] ?? '') === 'https') $_SERVER['HTTPS'] = 'on';"

func (e *exam) checkPasswords(context.Context) Check {
	if e.index == nil {
		return e.after("rest_root")
	}
	const fixPlugin = "Allow them in the security plugin (Wordfence disables them by default), or remove the filter on wp_is_application_passwords_available."
	if e.hidden && e.index.Home == "" {
		e.signIn = true // As far as anybody knows.
		return unchecked("The REST index is closed, so only a working credential shows that they are on.").fix("If none works: %s", fixPlugin)
	}
	_, off := e.index.AuthorizeURL()
	switch e.signIn = off == nil; {
	case e.signIn:
		return ok("Application passwords are on.")
	case e.unaware == yes:
		return e.after("wordpress_https")
	case slices.Contains(e.index.Namespaces, "wordfence/v1"):
		return broken("Application passwords are off, and the site has Wordfence, which disables them by default.").
			fix("Under Wordfence, All Options, Brute Force Protection, clear \"Disable WordPress application passwords\".")
	case e.unaware == no:
		return broken("Application passwords are off, although WordPress is on HTTPS: a plugin or the theme disables them.").fix(fixPlugin)
	case strings.HasPrefix(e.Site.URL, "https:"):
		return broken("Application passwords are off: a plugin disables them, or WordPress believes that it is on plain HTTP.").fix("%s %s", fixPlugin, fixUnaware)
	}
	return broken("Application passwords are off. On plain HTTP, WordPress offers them only to a local site, and a plugin may disable them too.").
		fix("Use HTTPS or, on your own machine, add define('WP_ENVIRONMENT_TYPE', 'local'); to wp-config.php. %s", fixPlugin)
}

const fixStripped = "For Apache, add `CGIPassAuth On` to WordPress's <Directory>. In Caddy, remove any request_header or header_up that drops Authorization."

// checkHeader follows the Authorization header to the gateway, and from there to PHP.
func (e *exam) checkHeader(ctx context.Context) Check {
	if e.gateway {
		// A placeholder is refused without counting toward a lockout.
		got, err := e.knock(ctx, http.Header{"Authorization": {"Bearer <doctor>"}})
		if err == nil && got.refusal().Data.Reason == fault.NoCredential {
			e.gateway = false
			return broken("The Authorization header is dropped before it reaches the gateway.").fix("Have the proxy or CDN in front of Caddy pass it on, and remove any request_header that drops it.")
		}
	}
	switch {
	case !e.signIn:
		return e.after("application_passwords")
	case e.Credential == Credential{}:
		return needsCredential("whether the header reaches PHP")
	}
	e.present(ctx)
	switch e.stripped {
	case yes:
		return broken("The Authorization header is dropped before it reaches PHP: XML-RPC, which has the password in its body, accepts it, and the REST API does not.").fix(fixStripped)
	case no:
		return ok("The Authorization header reaches PHP.")
	}
	return unchecked("The credential is refused, so this cannot be told. If it is right, the header may be dropped before PHP.").fix(fixStripped)
}

func (e *exam) checkPluginTools(ctx context.Context) Check {
	if e.Site.Endpoint.Plugins.Sources.Empty() {
		return ok("No plugin's tools are configured.")
	}
	if e.index == nil {
		return e.after("rest_root")
	}
	problems := e.Site.Plugins(ctx).Problems
	if len(problems) == 0 {
		return ok("Every configured source of tools answers.")
	}
	first := problems[0]
	return warning("Problems with plugins' tools: %d. The first is with %s: %s", len(problems), cmp.Or(first.Tool, first.Source), first.Reason).
		fix("`caddy wpmcp tools` lists them all.")
}

var passwordShape = regexp.MustCompile(`^[[:alnum:]]{24}$`)

// acceptedInBody tries an application password without a header. XML-RPC takes an account's password too, hence the shape.
func (e *exam) acceptedInBody(ctx context.Context) awareness {
	password := strings.ReplaceAll(e.Credential.Password, " ", "")
	if !passwordShape.MatchString(password) {
		return no
	}
	got, err := e.fetch(ctx, "xmlrpc.php", xmlCall("wp.getUsersBlogs", e.Credential.User, password))
	switch {
	case err != nil:
	case bytes.Contains(got.body, []byte("<name>blogid</name>")):
		return yes
	case bytes.Contains(got.body, []byte("<int>403</int>")):
		return no
	}
	return unknown
}

func xmlCall(method string, params ...string) string {
	var list strings.Builder
	for _, param := range params {
		fmt.Fprintf(&list, "<param><value><string>%s</string></value></param>", html.EscapeString(param))
	}
	return fmt.Sprintf(`<?xml version="1.0"?><methodCall><methodName>%s</methodName><params>%s</params></methodCall>`, method, &list)
}
