package tools

import (
	"net/http"
	"slices"

	"github.com/caddywpmcp/caddy-wpmcp/internal/change"
	"github.com/caddywpmcp/caddy-wpmcp/internal/fetch"
	"github.com/caddywpmcp/caddy-wpmcp/internal/schema"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
)

// Site is what tools know of the site that they work on.
type Site struct {
	change.History
	Fetcher *fetch.Fetcher
	Privacy policy.Privacy
	// RESTFields are plugins' fields of posts that the operator offers.
	RESTFields []string
	// Visitor asks for pages with none of the exemptions that the gateway's own requests have. It may be nil.
	Visitor http.RoundTripper
}

// Call is one call of a tool, while it is planned. One goroutine uses it.
type Call struct {
	Site    Site
	Tool    *Tool
	Args    schema.Args
	WP      wordpress.Client // signs in as the caller, and only reads
	User    *wordpress.User
	Caller  string // names the credential: a connection's id, or that of an application password
	Access  *policy.Access
	Gateway Gateway
	// Locks lets a tool lock a thing before it reads it, which spares the engine a second read.
	Locks *change.Locks
	// AnyChange lets an undo take a change of another user's, since the caller may see the set or the connection that made it.
	AnyChange bool

	// Set by the tool, for the call's record. They hold no content and no personal data.
	Target string // such as "post:7"
	Detail string // such as "revealed"
	Lists  string // in place of Tool.Lists

	Needs   []Need // so far
	confirm bool
	// Warnings are what the tool noticed while it planned. A change's result gives them.
	Warnings []string
	// StandsFor names another tool whose work the plan does. The operator's rules and approvals for that tool then hold too.
	StandsFor string
}

// Tiers is all that the call has needed so far.
func (c *Call) Tiers() policy.Tiers {
	tiers := c.Tool.Tier
	for _, need := range c.Needs {
		tiers |= need.Tiers
	}
	return tiers
}

// Holds reports whether the caller holds the tiers. It is for choosing a way; Need must follow if they are used.
func (c *Call) Holds(tiers policy.Tiers) bool { return c.Access.Held().Has(tiers) }

// Need adds tiers to the plan. Whether the caller holds them is decided when the plan is authorized.
func (c *Call) Need(tiers policy.Tiers, why string) {
	if !c.Tiers().Has(tiers) {
		c.Needs = append(slices.Clip(c.Needs), Need{tiers, why})
	}
}

// Warn notes a sentence for the result of the change, unless it is empty.
func (c *Call) Warn(sentence string) {
	if sentence != "" && !slices.Contains(c.Warnings, sentence) {
		c.Warnings = append(slices.Clip(c.Warnings), sentence)
	}
}

// NeedConfirm makes the plan one that needs confirm: true.
func (c *Call) NeedConfirm() { c.confirm = true }
