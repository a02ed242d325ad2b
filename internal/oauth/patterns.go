package oauth

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// HostPatterns are host names, *.domain for those under it, localhost for all of loopback, and scheme:// for an application's.
type HostPatterns []string

var hostPattern = regexp.MustCompile(`^((\*\.)?([a-z0-9_-]+\.)*[a-z0-9_-]+|[a-z][a-z0-9+.-]*://)$`)

// ParseHostPatterns reads patterns in any letter case.
func ParseHostPatterns(words []string) (patterns HostPatterns, err error) {
	for _, word := range words {
		pattern := strings.ToLower(word)
		if !hostPattern.MatchString(pattern) || pattern == "https://" || pattern == "http://" {
			return nil, fmt.Errorf("%q is not a host: write it like claude.ai, *.example.com, localhost or cursor://, with no port or path", word)
		}
		patterns = append(patterns, pattern)
	}
	return patterns, nil
}

// allow reports whether the redirect URI is valid and at one of the hosts. No patterns allow all hosts.
func (p HostPatterns) allow(redirectURI string) bool {
	u, err := parseRedirect(redirectURI)
	return err == nil && (len(p) == 0 || slices.ContainsFunc(p, func(pattern string) bool {
		host := strings.ToLower(u.Hostname())
		switch domain, wild := strings.CutPrefix(pattern, "*"); {
		case !isWeb(u):
			return pattern == u.Scheme+"://"
		case wild:
			return strings.HasSuffix(host, domain)
		}
		return pattern == host || pattern == "localhost" && anyPort(u)
	}))
}

// URLPatterns are https URLs. One that ends in /* stands for all that begin so.
type URLPatterns []string

// ParseURLPatterns checks patterns.
func ParseURLPatterns(words ...string) (URLPatterns, error) {
	for _, word := range words {
		if u, err := parseStrictly(word); err != nil || u.Scheme != "https" || u.Path == "" || strings.Contains(strings.TrimSuffix(word, "/*"), "*") {
			return nil, fmt.Errorf("%q is not an https URL with a path: write it whole, or end it in /*", word)
		}
	}
	return words, nil
}

// Match reports whether one of the patterns stands for the URL.
func (p URLPatterns) Match(address string) bool {
	return slices.ContainsFunc(p, func(pattern string) bool {
		prefix, wild := strings.CutSuffix(pattern, "*")
		return address == pattern || wild && strings.HasPrefix(address, prefix)
	})
}
