// Package sources brings plugins' tools into a site's catalogue: abilities, REST routes, and the tools of a
// plugin's own MCP server. It offers only what the operator has named.
package sources

import (
	"crypto/sha256"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/caddywpmcp/caddy-wpmcp/internal/tools"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
	"github.com/caddywpmcp/caddy-wpmcp/policy/guard"
)

// Config is what a site takes from plugins. Sites may share one, so it never changes.
type Config struct {
	Abilities  Offers
	Routes     []Route
	Servers    []*Server
	Own        []*tools.Tool // the gateway's own for a plugin, which `integrations` adds
	Guards     []guard.Binding
	References []Reference   // that the site's restrictions make
	Pin        bool          // a tool that changes is withheld until the operator accepts it
	Refresh    time.Duration // the age at which a source is asked again
}

// Empty reports whether there are no sources.
func (c *Config) Empty() bool { return len(c.Abilities)+len(c.Routes)+len(c.Servers)+len(c.Own) == 0 }

// Offer gives tiers to a plugin's tool by name, or to several by a pattern with *.
type Offer struct {
	Tiers   policy.Tiers
	Pattern string
}

// Offers are the operator's word on one source.
type Offers []Offer

func (o Offer) wild() bool { return strings.Contains(o.Pattern, "*") }

func (o Offer) matches(name string) bool {
	// path.Match would stop a * at a slash.
	flat := func(s string) string { return strings.ReplaceAll(strings.ToLower(s), "/", "\n") }
	matched, err := path.Match(flat(o.Pattern), flat(name))
	return matched && err == nil
}

func onlyReads(tiers policy.Tiers) bool { return tiers&^(policy.Read|policy.PII) == 0 }

// mayMatch reports whether tiers could be more than none for the name.
func (offers Offers) mayMatch(name string) bool {
	return slices.ContainsFunc(offers, func(o Offer) bool { return o.matches(name) })
}

// names reports whether the operator wrote the name in full.
func (offers Offers) names(name string) bool {
	return slices.ContainsFunc(offers, func(o Offer) bool { return !o.wild() && o.matches(name) })
}

// tiers returns what a tool needs, or none if it is not offered. Its own name overrules patterns, and patterns add
// up. One pattern that stands under both a reading and a changing tier splits its tools between them.
func (offers Offers) tiers(name string, readOnly bool) policy.Tiers {
	var named, matched policy.Tiers
	for _, o := range offers {
		switch {
		case !o.matches(name):
		case !o.wild():
			named |= o.Tiers
		case onlyReads(o.Tiers):
			if readOnly {
				matched |= o.Tiers
			}
		case !readOnly || !slices.ContainsFunc(offers, func(twin Offer) bool { return twin.Pattern == o.Pattern && onlyReads(twin.Tiers) }):
			matched |= o.Tiers
		}
	}
	if named == 0 {
		named = matched
	}
	if named != policy.Read {
		named &^= policy.Read
	}
	return named
}

// maxName leaves room for the server's name, with which Cursor allows 60 characters.
const maxName = 40

// toolName gives a name that every client accepts, and that depends on nothing else in the catalogue.
func toolName(name string) string {
	name = strings.ReplaceAll(policy.Slug(name), "*", "_")
	if name == "" || name[0] >= '0' && name[0] <= '9' { // Gemini wants a letter first
		name = "tool_" + name
	}
	if len(name) > maxName {
		return marked(name, name)
	}
	return name
}

// marked ends a name in a digest of what sets it apart.
func marked(name, distinct string) string {
	digest := sha256.Sum256([]byte(distinct))
	mark := fmt.Sprintf("_%x", digest[:3])
	return name[:min(len(name), maxName-len(mark))] + mark
}
