package policy

import (
	"fmt"
	"slices"
	"strings"

	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
)

// Access is all that bears on what one caller may do, in one request.
type Access struct {
	Allowed     Tiers    // by the site
	SiteTools   Switch   // the operator's `tools`
	SwitchedOff []string // tools that the site's owner switched off

	Granted         Tiers    // to the credential, less what Cap has taken
	CredentialTools Patterns // none: all tools

	Address Address
	Trusted bool

	Capabilities Capabilities // of the WordPress user

	limits []limit
}

// Capabilities are a WordPress user's capabilities.
type Capabilities map[string]bool

// EveryCapability stands for them all, which a network's super admin has.
const EveryCapability = "*"

// Any reports whether the user has one of the capabilities. Everybody has one of none.
func (c Capabilities) Any(names ...string) bool {
	return len(names) == 0 || c[EveryCapability] || slices.ContainsFunc(names, func(name string) bool { return c[name] })
}

// Need is what a call asks for. A tool is listed when a call with nothing Added would pass.
type Need struct {
	Tool         string
	Base         Tiers    // the tool's own
	Added        Tiers    // by the arguments or the target
	Capabilities []string // any one of them
}

// Held is the set of tiers that the caller can use.
func (a *Access) Held() Tiers {
	if a.Trusted {
		return a.Allowed & a.Granted
	}
	return a.Allowed & a.Granted & Read
}

// Decide is the one decision behind tool lists, calls, jobs and explanations. It returns "" to allow, or the first reason against.
func (a *Access) Decide(n Need) fault.Reason {
	if !a.Allowed.Has(n.Base) || !a.SiteTools.On(n.Tool) || slices.Contains(a.SwitchedOff, n.Tool) {
		return fault.ToolNotOffered
	}
	if len(a.CredentialTools) > 0 && !a.CredentialTools.Match(n.Tool) {
		return fault.ToolNotGranted
	}
	if reason := a.Lacks(n.Base | n.Added); reason != "" {
		return reason
	}
	if !a.Capabilities.Any(n.Capabilities...) {
		return fault.MissingCapability
	}
	return ""
}

// Lacks says why the caller does not hold the tiers, or "" if it does.
func (a *Access) Lacks(tiers Tiers) fault.Reason {
	switch {
	case !a.Allowed.Has(tiers):
		return fault.TierNotAllowed
	case !a.Granted.Has(tiers):
		// A ceiling comes first, since no other credential would help.
		if _, lacking := a.cappedBy(tiers); lacking != 0 {
			return fault.TierCapped
		}
		return fault.TierNotGranted
	case !a.Held().Has(tiers):
		return fault.UntrustedAddress
	}
	return ""
}

// Explain puts a refusal into words, with its remedy.
func (a *Access) Explain(reason fault.Reason, n Need) string {
	tiers := n.Base | n.Added
	switch reason {
	case fault.ToolNotOffered:
		return a.whyNotOffered(n)
	case fault.ToolNotGranted:
		return fmt.Sprintf("This credential is limited to the tools %s. Use one that covers this tool.", strings.Join(a.CredentialTools, ", "))
	case fault.TierNotAllowed:
		return fmt.Sprintf("This site does not allow %s. Its operator can add that to `allow`.", spell(tiers&^a.Allowed))
	case fault.TierCapped:
		option, lacking := a.cappedBy(tiers)
		return fmt.Sprintf("This site does not give %[1]s to agents of this user's %[2]s. Its operator can add that to `%[2]s`.", spell(lacking), option)
	case fault.TierNotGranted:
		return fmt.Sprintf("This credential was not granted %s. Connect again and grant it, or ask for a token that has it.", spell(tiers&^a.Granted))
	case fault.UntrustedAddress:
		if a.Address.Unreliable != "" {
			return fmt.Sprintf("Using %s needs a trusted address, and %s.", spell(tiers&^Read), a.Address.Unreliable)
		}
		return fmt.Sprintf("Using %s needs a trusted address, and %s is not one. Call from a trusted address, or ask the operator to add this one to `trusted_ips`.",
			spell(tiers&^Read), a.Address)
	case fault.MissingCapability:
		return fmt.Sprintf("The WordPress user lacks the capability %s. Connect as a user whose role has it.", strings.Join(n.Capabilities, " or "))
	}
	return ""
}

func (a *Access) whyNotOffered(n Need) string {
	switch {
	case !a.Allowed.Has(n.Base):
		return a.Explain(fault.TierNotAllowed, Need{Base: n.Base})
	case !a.SiteTools.On(n.Tool):
		return "The operator's `tools` option leaves this tool out."
	}
	return "The site's owner switched this tool off in the console."
}

func spell(tiers Tiers) string {
	names := tiers.Names()
	if len(names) == 1 {
		return "the " + names[0] + " tier"
	}
	return "the " + strings.Join(names[:len(names)-1], ", ") + " and " + names[len(names)-1] + " tiers"
}
