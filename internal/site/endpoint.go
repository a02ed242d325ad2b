package site

import (
	"time"

	"go.uber.org/zap"

	"github.com/caddywpmcp/caddy-wpmcp/internal/approvals"
	"github.com/caddywpmcp/caddy-wpmcp/internal/audit"
	"github.com/caddywpmcp/caddy-wpmcp/internal/fetch"
	"github.com/caddywpmcp/caddy-wpmcp/internal/mcp"
	"github.com/caddywpmcp/caddy-wpmcp/internal/signin"
	"github.com/caddywpmcp/caddy-wpmcp/internal/sources"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
	"github.com/caddywpmcp/caddy-wpmcp/policy/rule"
	"github.com/caddywpmcp/caddy-wpmcp/ratelimit"
	"github.com/caddywpmcp/caddy-wpmcp/tokens"
)

// Endpoint is one directive's policy, with every default and placeholder filled in. Sites may share one, so it never changes.
type Endpoint struct {
	Disabled bool // only commands reach the site

	Path    string   // of the endpoint, under the site's URL
	Origins []string // of browser clients, beside the site's own; "any" allows all
	Server  mcp.Server

	Doors        tokens.Doors
	Capabilities []string // the user needs one of them to connect
	LoginPage    signin.LoginPage

	Allow policy.Tiers
	Roles policy.Ceiling
	Tools policy.Switch
	// Trusts reports whether the address is a trusted one for the connection, which is nil for a caller without one.
	Trusts  func(policy.Address, *tokens.Connection) bool
	Privacy policy.Privacy
	// RESTFields are plugins' fields of posts that the tools offer.
	RESTFields []string

	Quotas      []Quota
	MaxBody     int64
	Concurrency int
	Timeout     time.Duration
	JobTimeout  time.Duration
	Fetcher     *fetch.Fetcher

	Plugins  PluginConfig
	Approval approvals.Config

	MaxChanges int    // in one change set
	SetsPage   string // the path, under the endpoint, to which a set's id is added; empty without a console

	Log      *zap.Logger
	Observer Observer
}

// Observer passes what happens on to metrics and events.
type Observer interface {
	// Recorded is called for every record, also for those that are only summed. It must be quick.
	Recorded(record *audit.Record)
	// Emit announces a rare event, such as a lockout.
	Emit(event string, data map[string]string)
}

// PluginConfig names the plugins' tools that a site offers, and the guards and rules on its calls.
type PluginConfig struct {
	Sources *sources.Config
	Rules   []Rule
}

// Rule is one of the operator's `deny` lines.
type Rule struct {
	Name       string // for records
	Program    *rule.Program
	Message    string
	ReportOnly bool
}

// Scope is what a quota counts by.
type Scope string

// The scopes.
const (
	PerCredential Scope = "credential"
	PerUser       Scope = "user"
	PerSite       Scope = "site"
)

// Quota limits tool calls in a rolling window.
type Quota struct {
	Scope Scope
	Limit ratelimit.Limit
}
