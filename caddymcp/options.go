package caddymcp

import (
	"cmp"
	stdjson "encoding/json"
	"errors"
	"strings"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/caddywpmcp/caddy-wpmcp/internal/site"
)

func init() { caddy.RegisterModule(new(Handler)) }

// Handler gives a WordPress site an MCP endpoint. A Setting may hold placeholders, which are filled in for each
// request, so that one handler serves many sites.
type Handler struct {
	// Path is the endpoint's, under the site's URL. Default: /mcp.
	Path string `json:"path,omitempty"`
	// URL is the site's public one. Default: the request's host, once WordPress has confirmed that as its home.
	URL Setting `json:"url,omitempty"`
	// Upstream is where WordPress is. Default: this same site block, in process.
	Upstream *Upstream `json:"upstream,omitempty"`
	// Enabled false, or a placeholder that is empty, means that the endpoint does not exist. Default: true.
	Enabled Setting `json:"enabled,omitempty"`
	// Origins are those of browser clients, or "any". Default: only the site's own.
	Origins []string `json:"origins,omitempty"`

	// Auth lists the open doors. Default: token, oauth and app_password, or oauth alone with only_clients.
	Auth []string `json:"auth,omitempty"`
	// Capabilities are those of which a user needs one to connect. Default: edit_posts.
	Capabilities []string `json:"capabilities,omitempty"`
	// LoginPage is the path or URL at which people log in to WordPress, or "secret" to have them go there by themselves.
	// Default: where WordPress leads them.
	LoginPage Setting `json:"login_page,omitempty"`
	// IPLockout counts wrong credentials from an address. Default: 100 in 5m.
	IPLockout *Limit `json:"ip_lockout,omitempty"`
	// UserLockout counts wrong passwords for a user name from an address. Default: 5 in 10m.
	UserLockout *Limit `json:"user_lockout,omitempty"`

	// Allow lists the tiers beside read that the site offers. Default: none.
	Allow []Setting `json:"allow,omitempty"`
	// Roles caps those tiers by the slug of the user's WordPress role. Once one is named, other roles have read alone. Default: no cap.
	Roles Ceilings `json:"roles,omitempty"`
	// TrustedIPs are the ranges from which those tiers work, or "any". Allow needs the list, and an empty one means nobody.
	TrustedIPs []Setting `json:"trusted_ips,omitzero"`
	// TrustedSourcesRaw add ranges to TrustedIPs.
	TrustedSourcesRaw []stdjson.RawMessage `json:"trusted_ip_sources,omitempty" caddy:"namespace=http.ip_sources inline_key=source"`
	// ToolsOnly and ToolsExcept pick tools by pattern. Default: all.
	ToolsOnly   []string `json:"tools_only,omitempty"`
	ToolsExcept []string `json:"tools_except,omitempty"`
	// RESTFields are fields that plugins add to posts in the REST API, which the tools then offer. Default: none.
	RESTFields []string `json:"rest_fields,omitempty"`
	// Privacy is mask, strict or off. Default: mask.
	Privacy string `json:"privacy,omitempty"`

	// RateLimits are quotas of tool calls. Default: 120 in 1m for each credential.
	RateLimits []RateLimit `json:"rate_limits,omitempty"`
	// Concurrency caps a site's requests in PHP at once. Default: 8.
	Concurrency Setting `json:"concurrency,omitempty"`
	// MaxChanges caps the changes of one change set. Default: 1000.
	MaxChanges Setting `json:"max_changes,omitempty"`
	// Timeout is how long WordPress has for a request. Default: 30s.
	Timeout Setting `json:"timeout,omitempty"`
	// JobTimeout is the same for a job. Default: 10m.
	JobTimeout Setting `json:"job_timeout,omitempty"`
	// MaxBody caps a request. Default: 72MiB, which holds an upload of 50 MiB. A caller who cannot write has 1MiB.
	MaxBody Setting `json:"max_body,omitempty"`
	// FetchAllow lists private ranges from which URLs that a client names may be fetched. Default: none.
	FetchAllow []string `json:"fetch_allow,omitempty"`

	// Instructions are handed to the agent when it connects, after the gateway's own.
	Instructions string `json:"instructions,omitempty"`
	// Prompts are the operator's guidelines.
	Prompts []Prompt `json:"prompts,omitempty"`

	OAuthOptions
	PluginOptions
	ConsoleOptions
	ProfileOptions

	app      *App
	server   *caddyhttp.Server
	place    placement
	upstream *upstream
	sources  []caddyhttp.IPRangeSource
	base     site.Endpoint // what is the same for all the handler's sites
	settingsCache
}

// Limit is a count in a rolling window. A Count of "off" lifts it.
type Limit struct {
	Count  Setting `json:"count,omitempty"`
	Window Setting `json:"window,omitempty"`
}

// RateLimit is a quota.
type RateLimit struct {
	// Per is credential, user or site. Default: credential.
	Per string `json:"per,omitempty"`
	Limit
}

// Prompt offers a text file as an MCP prompt. The file is read when the configuration loads.
type Prompt struct {
	Name string `json:"name"`
	File string `json:"file"`
}

// Setting is a value as text, which may hold placeholders. In JSON it may also be a number or a boolean.
type Setting string

// UnmarshalJSON reads a string, a number or a boolean.
func (s *Setting) UnmarshalJSON(data []byte) error {
	switch jsontext.Value(data).Kind() {
	case '0', 't', 'f':
		*s = Setting(data)
		return nil
	default:
		return json.Unmarshal(data, (*string)(s))
	}
}

func (s Setting) varies() bool { return strings.Contains(string(s), "{") }

// CaddyModule returns the module's information.
func (*Handler) CaddyModule() caddy.ModuleInfo {
	return caddy.ModuleInfo{ID: "http.handlers." + moduleName, New: func() caddy.Module { return new(Handler) }}
}

// Provision checks the options, and reads the files that they name. It asks nothing of WordPress or of the store.
func (h *Handler) Provision(ctx caddy.Context) (err error) {
	if h.app, h.server, err = appAndServer(ctx); err != nil {
		return err
	}
	place, err := h.checkInPlace(ctx)
	if err != nil {
		return err
	}
	if err := h.provisionProfiles(ctx); err != nil {
		return err
	}
	if err := h.provision(ctx); err != nil {
		return err
	}
	h.place = place
	if err := h.checkReached(); err != nil {
		return err
	}
	h.watchPaths()
	h.app.handlers = append(h.app.handlers, h)
	return nil
}

// appAndServer finds the two for a handler that is being provisioned.
func appAndServer(ctx caddy.Context) (*App, *caddyhttp.Server, error) {
	module, err := ctx.App(moduleName)
	app, _ := module.(*App)
	server, _ := ctx.Value(caddyhttp.ServerCtxKey).(*caddyhttp.Server)
	if err == nil && server == nil {
		err = errors.New("the handler must be in a route of the http app")
	}
	return app, server, err
}

// provision is the part of Provision that each profile has too.
func (h *Handler) provision(ctx caddy.Context) (err error) {
	if err := cmp.Or(h.compile(expandSecret), h.checkConflicts(), h.checkEnvironment()); err != nil {
		return err
	}
	if h.sources, err = loadIPSources(ctx, h, "TrustedSourcesRaw"); err != nil {
		return err
	}
	h.base.Log, h.base.Observer = h.app.log, h.app.observer
	if err := cmp.Or(h.loadUpstreamCA(), h.loadPrompts(), h.provisionOAuth(ctx), h.compileRules(), h.provisionSettings()); err != nil {
		return err
	}
	h.warnOfWrittenSecrets()
	return nil
}

var _ caddy.Provisioner = (*Handler)(nil)
