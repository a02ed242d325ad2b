package tools

import (
	"errors"
	"net/http"

	"github.com/caddywpmcp/caddy-wpmcp/internal/schema"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
)

// RevealArg is for tools whose results hold personal data, which any plugin's may.
var RevealArg = schema.Boolean("reveal", "Unmask personal data.").Needs(policy.PII)

// Exposure says how the call sees personal data. It is Hidden until the call has needed pii.
func (c *Call) Exposure() policy.Exposure {
	return c.Site.Privacy.Exposure((c.Tiers() & c.Access.Held()).Has(policy.PII), c.Args.Bool(RevealArg.Name))
}

// UsePII adds pii to a read that can do without it, if the caller holds it or asks to reveal. It
// returns a note for the result when the site's privacy overrules the request.
func (c *Call) UsePII() (note string) {
	reveal := c.Args.Bool(RevealArg.Name)
	if !reveal && !c.Holds(policy.PII) {
		return ""
	}
	c.Need(policy.PII, "This would reveal personal data.")
	if reveal && c.Exposure() != policy.Revealed {
		return "This site's privacy is strict, so personal data stays masked."
	}
	if reveal {
		c.Detail = "revealed"
	}
	return ""
}

// PluginExposure says how the call of a plugin's tool sees personal data, and adds pii to it if it will see any.
// A change does so only when it is asked to reveal. A plugin's own argument named reveal is not the gateway's.
func (c *Call) PluginExposure() policy.Exposure {
	if p, _ := c.Tool.Input.Property(RevealArg.Name); p.Schema != RevealArg.Schema {
		return c.Site.Privacy.Exposure(c.Tiers().Has(policy.PII), false)
	}
	if c.Tool.Hints.ReadOnly || c.Args.Bool(RevealArg.Name) {
		c.UsePII()
	}
	return c.Exposure()
}

// AsVisitor returns a copy of the call whose requests are anonymous.
func (c *Call) AsVisitor() *Call {
	visitor := *c
	visitor.WP.Authorization = ""
	return &visitor
}

// ClosedToVisitors reports whether WordPress refused a request for want of rights.
func ClosedToVisitors(err error) bool {
	refusal, ok := errors.AsType[*wordpress.Error](err)
	return ok && (refusal.Status == http.StatusUnauthorized || refusal.Status == http.StatusForbidden)
}
