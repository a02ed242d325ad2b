package oauth

import (
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/caddywpmcp/caddy-wpmcp/tokens"
)

const maxURL = 1024

// browserSchemes run in the browser, or lead to a server while they look like an application on the device.
var browserSchemes = regexp.MustCompile(`^(javascript|vbscript|data|file|filesystem|blob|about|view-source|jar|intent|mailto|s?ftps?|smb|wss?|` +
	`googlechromes?|microsoft-edge.*|x-safari-.*)$`)

// plainHost is a name that browsers read as Go does: they take one that ends in a number for an address.
var plainHost = regexp.MustCompile(`^(?i)([a-z0-9_-]+\.)*[a-z_][a-z0-9_-]*\.?$`)

// parseStrictly takes only URLs that have one reading, so that the address which a person is shown is where they go.
func parseStrictly(text string) (*url.URL, error) {
	if len(text) > maxURL {
		return nil, fmt.Errorf("it is longer than %d bytes", maxURL)
	}
	if strings.Contains(text, "#") {
		return nil, errors.New("it has a fragment")
	}
	if strings.ContainsFunc(text, func(r rune) bool { return r <= ' ' || r > '~' || strings.ContainsRune(`\"<>`, r) }) {
		return nil, errors.New("it holds a character that must be percent-encoded")
	}
	u, err := url.Parse(text)
	switch {
	case err != nil || u.Scheme == "" || u.Opaque != "":
		return nil, errors.New("it is not an absolute URL")
	case u.User != nil:
		return nil, errors.New("it holds a user name")
	case slices.ContainsFunc(strings.Split(u.Path, "/"), func(segment string) bool { return segment == "." || segment == ".." }):
		return nil, errors.New("its path has a dot segment")
	case isWeb(u) && !plainHost.MatchString(u.Hostname()):
		if ip, err := netip.ParseAddr(u.Hostname()); err != nil || ip.Zone() != "" {
			return nil, errors.New("its host is neither a plain name nor an address")
		}
	}
	return u, nil
}

func isWeb(u *url.URL) bool { return u.Scheme == "http" || u.Scheme == "https" }

// parseRedirect takes https, http on loopback, and an application's own scheme (RFC 8252, section 7).
func parseRedirect(text string) (*url.URL, error) {
	u, err := parseStrictly(text)
	switch {
	case err != nil:
	case browserSchemes.MatchString(u.Scheme):
		err = fmt.Errorf("%s: is no scheme of an application", u.Scheme)
	case u.Scheme == "http" && !anyPort(u):
		err = errors.New("http is for localhost, 127.0.0.1 and [::1] alone, so use https")
	}
	if err != nil {
		return nil, fmt.Errorf("the redirect URI %.200q cannot be used: %w", text, err)
	}
	return u, nil
}

// CheckRedirect says why a client may not return to the URI.
func CheckRedirect(text string) error {
	_, err := parseRedirect(text)
	return err
}

func anyPort(u *url.URL) bool {
	return isWeb(u) && slices.Contains([]string{"localhost", "127.0.0.1", "::1"}, u.Hostname())
}

// sameRedirect compares byte for byte, but for the port on loopback, which a client learns only when it runs.
func sameRedirect(registered, asked string) bool {
	return withoutLoopbackPort(registered) == withoutLoopbackPort(asked)
}

func withoutLoopbackPort(text string) string {
	if u, err := parseRedirect(text); err == nil && anyPort(u) {
		return strings.Replace(text, u.Host, strings.TrimSuffix(u.Host, ":"+u.Port()), 1)
	}
	return text
}

// withQuery adds to a redirect URI, and keeps the bytes of any query that it has.
func withQuery(redirectURI string, values url.Values) string {
	if strings.Contains(redirectURI, "?") {
		return redirectURI + "&" + values.Encode()
	}
	return redirectURI + "?" + values.Encode()
}

// onDevice reports whether a code goes to the person's own device, where any program may be listening.
func onDevice(u *url.URL) bool { return !isWeb(u) || tokens.IsLoopback(u.Hostname()) }

// Vouches reports whether only its owner can receive a code at the redirect URI, so that it proves who the client is.
func Vouches(redirectURI string) bool {
	u, err := parseRedirect(redirectURI)
	return err == nil && !onDevice(u)
}

// destination is the redirect URI as a person is shown it.
func destination(u *url.URL) string {
	if isWeb(u) {
		return strings.ToLower(u.Host)
	}
	return u.Scheme + "://" + u.Host
}
