package tools

import (
	"errors"
	"maps"
	"net/http"
	"slices"

	"github.com/caddywpmcp/caddy-wpmcp/internal/schema"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
)

// RevealArg is for tools whose results hold personal data, which any plugin's may.
var RevealArg = schema.Boolean("reveal", "Unmask personal data. Needs the pii tier, and is recorded.")

// exposure says how the call sees personal data. It is Hidden until the call has needed pii.
func (c *Call) exposure() policy.Exposure {
	return c.Site.Privacy.Exposure((c.Tiers() & c.Access.Held()).Has(policy.PII), c.Args.Bool(RevealArg.Name))
}

// usePII adds pii to a read that can do without it, if the caller holds it or asks to reveal. It
// returns a note for the result when the site's privacy overrules the request.
func (c *Call) usePII() (note string, err error) {
	reveal := c.Args.Bool(RevealArg.Name)
	if !reveal && !c.Holds(policy.PII) {
		return "", nil
	}
	if err := c.Need(policy.PII, "This would reveal personal data."); err != nil {
		return "", err
	}
	if reveal && c.exposure() != policy.Revealed {
		return "This site's privacy is strict, so personal data stays masked.", nil
	}
	if reveal {
		c.Detail = "revealed"
	}
	return "", nil
}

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

// asVisitor returns a copy of the call whose requests are anonymous.
func (c *Call) asVisitor() *Call {
	visitor := *c
	visitor.WP.Authorization = ""
	return &visitor
}

// closedToVisitors reports whether WordPress refused a request for want of rights.
func closedToVisitors(err error) bool {
	refusal, ok := errors.AsType[*wordpress.Error](err)
	return ok && (refusal.Status == http.StatusUnauthorized || refusal.Status == http.StatusForbidden)
}

// maskFields masks a state as results are masked. Authors' texts stay as they are, unless personal
// says that the thing is a record of a person. Secrets never stay.
func maskFields(state Fields, exposure policy.Exposure, personal bool) Fields {
	shown, suspect := Fields{}, Fields{}
	for name, value := range state {
		switch {
		case personal && (name == "name" || name == "author_name"):
			// Until a user picks another, the display name is the login name.
			shown[name] = schema.Quote(exposure.Login(state.String(name)))
		case personal || name == "password" || value.Kind() == '{':
			suspect[name] = value
		default:
			shown[name] = value
		}
	}
	if masked, err := exposure.JSON(suspect.JSON()); err == nil {
		maps.Copy(shown, schema.Members(masked))
	}
	return shown
}

// refuseMasks catches an agent that sends back a value as it was shown, which would store the mask in its place.
func refuseMasks(prefix string, sent, held Fields) error {
	masked := maskFields(pickFields(held, slices.Collect(maps.Keys(sent))), policy.Hidden, true)
	for _, name := range slices.Sorted(maps.Keys(masked)) {
		if policy.HoldsMask(sent.String(name)) && !policy.HoldsMask(held.String(name)) && !sameValue(masked[name], held[name]) {
			return BadArgument(prefix+name, "this holds a mask, and saving it would lose the real value. Leave it out to keep that.")
		}
	}
	return nil
}
