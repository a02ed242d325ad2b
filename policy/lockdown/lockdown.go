// Package lockdown knows the requests that would reach WordPress's APIs around the gateway, under every spelling
// that PHP and WordPress accept. Where it cannot be sure how they would read one, it takes it for a side door.
package lockdown

import (
	"encoding/base64"
	"net/http"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Door is a way around the gateway.
type Door string

// The doors.
const (
	ApplicationPassword Door = "an application password"
	XMLRPC              Door = "XML-RPC"
	Endpoint            Door = "a plugin's endpoint"
)

// Endpoints are closed with all that is under them. A part in braces stands for any text.
type Endpoints struct {
	Routes []string // of the REST API
	Paths  []string // under the site's URL
	// Admin are routes that wp-admin may use too, and so stay open to a signed-in browser.
	Admin []string
	// Namespaces are closed as Routes are, apart from what is Open.
	Namespaces []string
	Open       []string // routes that stay open, though they are under a closed one
}

var version = regexp.MustCompile(`^v\d`)

// AddServer closes the route of a plugin's MCP server, and the rest of its namespace, where the plugin may serve the
// same tools again. A namespace that is not named for MCP also has the plugin's own screens.
func (e *Endpoints) AddServer(route string) {
	e.Routes = append(e.Routes, route)
	parts := strings.Split(strings.ToLower(route), "/")[1:]
	length := max(slices.IndexFunc(parts, version.MatchString), 0) + 1
	if parts[0] == "wp" { // WordPress's own, which visitors need. The plugin has what follows.
		length = min(length+1, len(parts))
	}
	if namespace := "/" + path.Join(parts[:length]...); strings.Contains(namespace, "mcp") {
		e.Namespaces = append(e.Namespaces, namespace)
	} else {
		e.Admin = append(e.Admin, namespace)
	}
}

// Lock judges requests.
type Lock struct {
	routes, paths, admin, namespaces, open *regexp.Regexp // nil matches nothing
}

// New returns the lock for a site's endpoints.
func New(e Endpoints) *Lock {
	if len(e.Routes)+len(e.Admin) > 0 {
		e.Admin = append(slices.Clip(e.Admin), "/batch/v1") // carries requests for other routes
	}
	return &Lock{compile(e.Routes), compile(e.Paths), compile(e.Admin), compile(e.Namespaces), compile(e.Open)}
}

var (
	variablePart = regexp.MustCompile(`\\\{[^{}]*\\\}`)
	numberPart   = regexp.MustCompile(`/(\d+)\b`)
)

func compile(paths []string) *regexp.Regexp {
	if len(paths) == 0 {
		return nil
	}
	patterns := make([]string, len(paths))
	for i, p := range paths {
		p = variablePart.ReplaceAllString(regexp.QuoteMeta(strings.ToLower(path.Clean("/"+p))), ".+")
		// WordPress reads a route as a pattern, so its dots match anything. It ignores zeros before an id.
		patterns[i] = strings.ReplaceAll(numberPart.ReplaceAllString(p, "/0*$1"), `\.`, ".")
	}
	return regexp.MustCompile(`(?s)^(` + strings.Join(patterns, "|") + `)([^\w-]|$)`)
}

func matches(pattern *regexp.Regexp, text string) bool {
	return pattern != nil && pattern.MatchString(text)
}

// Check returns the door that the request is for, or "". folder is the path of the site's URL. Check may replace the
// request's body with one that gives the same bytes.
func (l *Lock) Check(r *http.Request, folder string) Door {
	target := strings.ToLower(unescapeFully(r.URL.Path))
	switch {
	case sendsApplicationPassword(r.Header["Authorization"]):
		return ApplicationPassword
	case strings.Contains(target, "xmlrpc.php"):
		return XMLRPC
	case l.closesPath(target, folder):
		return Endpoint
	case l.routes == nil && l.admin == nil:
		return ""
	}
	for _, route := range slices.Concat(routesInPath(target), routesInQuery(r.URL.RawQuery)) {
		if l.closesRoute(route, r) {
			return Endpoint
		}
	}
	if routeInForm(r) {
		return Endpoint
	}
	return ""
}

func (l *Lock) closesPath(target, folder string) bool {
	if l.paths == nil {
		return false
	}
	target = strings.TrimPrefix(path.Clean("/"+target), strings.ToLower(folder))
	return matches(l.paths, target) || matches(l.paths, strings.TrimPrefix(target, "/index.php"))
}

func (l *Lock) closesRoute(route string, r *http.Request) bool {
	// WordPress does not clean a route, and a web server may.
	for _, spelled := range []string{route, path.Clean("/" + route)} {
		if matches(l.routes, spelled) || !matches(l.open, spelled) && (matches(l.namespaces, spelled) || matches(l.admin, spelled) && !fromBrowser(r)) {
			return true
		}
	}
	return false
}

// fromBrowser reports whether the request rests on a login cookie. WordPress refuses it if the nonce is wrong.
func fromBrowser(r *http.Request) bool {
	return r.Header.Get("Authorization") == "" && r.Header.Get("X-Wp-Nonce") != "" &&
		slices.ContainsFunc(r.Header["Cookie"], func(cookies string) bool { return strings.Contains(cookies, "wordpress_logged_in_") })
}

// sendsApplicationPassword lets other passwords by, for sites behind basic_auth. An application password has 24
// letters and digits, and WordPress drops all else. PHP reads base64 that Go does not, and stops at a NUL.
func sendsApplicationPassword(values []string) bool {
	const scheme, length = "basic", 24
	isBasic := func(value string) bool { return strings.HasPrefix(strings.ToLower(strings.TrimSpace(value)), scheme) }
	if !slices.ContainsFunc(values, isBasic) {
		return false
	}
	if len(values) > 1 {
		return true
	}
	decoded, err := base64.StdEncoding.DecodeString(strings.TrimSpace(strings.TrimSpace(values[0])[len(scheme):]))
	if err != nil || slices.Contains(decoded, 0) {
		return true
	}
	_, password, _ := strings.Cut(string(decoded), ":")
	count := 0
	for _, c := range []byte(password) {
		if isLetter(c) || isDigit(c) {
			count++
		}
	}
	return count == length
}

// routesInPath looks for the prefix anywhere, which covers subdirectories, networks and /index.php/wp-json.
func routesInPath(target string) (routes []string) {
	const prefix = "wp-json"
	for _, spelled := range []string{target, path.Clean("/" + target)} {
		if _, route, found := strings.Cut(spelled, prefix+"/"); found {
			routes = append(routes, "/"+route)
			// A site's folder may have the prefix in its name.
			if last := strings.LastIndex(route, prefix+"/"); last >= 0 {
				routes = append(routes, route[last+len(prefix):])
			}
		}
	}
	return routes
}

// routeKey matches what PHP turns into rest_route: it drops leading spaces, and reads a space, dot or [ as _.
var routeKey = regexp.MustCompile(`^ *rest[_ .\[]route(\x00|\[|$)`)

func routesInQuery(query string) (routes []string) {
	for pair := range strings.FieldsFuncSeq(query, func(c rune) bool { return c == '&' || c == ';' }) {
		key, value, _ := strings.Cut(pair, "=")
		if len(key) >= len("rest_route") && routeKey.MatchString(unescape(strings.ReplaceAll(key, "+", " "))) {
			routes = append(routes, strings.ToLower(unescapeFully(value)))
		}
	}
	return routes
}

var escape = regexp.MustCompile(`%[0-9a-fA-F]{2}`)

// unescape leaves a broken escape as it is, as PHP does. net/url would give up on the whole text.
func unescape(text string) string {
	if !strings.Contains(text, "%") {
		return text
	}
	return escape.ReplaceAllStringFunc(text, func(code string) string {
		c, _ := strconv.ParseUint(code[1:], 16, 8)
		return string([]byte{byte(c)})
	})
}

// unescapeFully decodes as often as a web server, PHP and WordPress can between them.
func unescapeFully(text string) string { return unescape(unescape(unescape(text))) }

func isLetter(c byte) bool { return c|0x20 >= 'a' && c|0x20 <= 'z' }
func isDigit(c byte) bool  { return c >= '0' && c <= '9' }
