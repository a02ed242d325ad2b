package tools

import "github.com/caddywpmcp/caddy-wpmcp/policy"

// RevealArg is an argument of every plugin's tool, since any of them may return personal data.
var RevealArg = revealArg

// PluginExposure says how the call of a plugin's tool sees personal data, and adds pii to it if it will see any.
// A change does so only when it is asked to reveal. A plugin's own argument named reveal is not the gateway's.
func (c *Call) PluginExposure() (policy.Exposure, error) {
	if p, _ := c.Tool.Input.Property(RevealArg.Name); p.Schema != RevealArg.Schema {
		return c.Site.Privacy.Exposure(c.Tiers().Has(policy.PII), false), nil
	}
	if c.Tool.Hints.ReadOnly || c.Args.Bool(RevealArg.Name) {
		if _, err := c.usePII(); err != nil {
			return policy.Hidden, err
		}
	}
	return c.exposure(), nil
}
