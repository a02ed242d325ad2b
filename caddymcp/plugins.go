package caddymcp

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/net/http/httpguts"

	"github.com/caddywpmcp/caddy-wpmcp/internal/schema"
	"github.com/caddywpmcp/caddy-wpmcp/internal/site"
	"github.com/caddywpmcp/caddy-wpmcp/internal/sources"
	"github.com/caddywpmcp/caddy-wpmcp/internal/tools"
	"github.com/caddywpmcp/caddy-wpmcp/internal/tools/shop"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
	"github.com/caddywpmcp/caddy-wpmcp/policy/guard"
	"github.com/caddywpmcp/caddy-wpmcp/policy/rule"
)

// PluginOptions are the handler's options for plugins' tools, guards, rules and lockdown.
type PluginOptions struct {
	// Abilities are offered as tools. Default: none.
	Abilities Offers `json:"abilities,omitempty"`
	// Routes are REST routes that are offered as tools.
	Routes []Route `json:"routes,omitempty"`
	// Servers are plugins' own MCP endpoints.
	Servers []Server `json:"servers,omitempty"`
	// Integrations names plugins whose own tools are added: woocommerce, for its orders. Default: none.
	Integrations []string `json:"integrations,omitempty"`
	// RefreshTools is the age at which a source is asked for its tools again. Default: 5m.
	RefreshTools string `json:"refresh_tools,omitempty"`
	// PinTools withholds a plugin's tool that has changed, until the operator accepts it. Default: false.
	PinTools bool `json:"pin_tools,omitempty"`
	// Guards judge arguments that hold SQL, paths or WP-CLI commands.
	Guards []guard.Config `json:"guards,omitempty"`
	// Deny lists the rules that refuse calls.
	Deny []Rule `json:"deny,omitempty"`
	// Lockdown closes WordPress's side doors. Default: off.
	Lockdown *Lockdown `json:"lockdown,omitempty"`
}

// Offers lists names and patterns by tier. A key may be several tiers, as in "write,publish".
type Offers map[string][]string

// Route offers one verb of a REST route as a tool.
type Route struct {
	Name   string `json:"name"`
	Tier   string `json:"tier"`
	Method string `json:"method"`
	// Path has each variable part in braces: /wc/v3/orders/{id}.
	Path string `json:"path"`
	// Description tells the model what the tool does. Default: the verb and the path.
	Description string `json:"description,omitempty"`
	// Capabilities are those of which the user needs one. Default: none but what the route asks.
	Capabilities []string `json:"capabilities,omitempty"`
	// Arguments are offered beside those that the route declares in WordPress's index.
	Arguments []Argument `json:"arguments,omitempty"`
	// Fixed are arguments that go with every call, and that the agent cannot set. A value is JSON, or else plain text.
	Fixed map[string]string `json:"fixed,omitempty"`
}

// Argument is one that a route takes and does not declare.
type Argument struct {
	Name string `json:"name"`
	// Type is string, integer, number, boolean, array or object.
	Type string `json:"type"`
	// Required refuses a call without it. Default: false.
	Required bool `json:"required,omitempty"`
	// Description tells the model what to give.
	Description string `json:"description,omitempty"`
}

// Server is a plugin's own MCP endpoint on the same site.
type Server struct {
	// Path starts with /wp-json if the endpoint is a REST route.
	Path  string `json:"path"`
	Tools Offers `json:"tools,omitempty"`
	// Prefix goes before its tools' names. Default: none.
	Prefix string `json:"prefix,omitempty"`
	// Headers are a credential that all callers share, in place of their own application passwords. Each value
	// is best given as {env.*} or {file.*}.
	Headers map[string]string `json:"headers,omitempty"`
	// Capabilities are those of which the user needs one. Default: manage_options with Headers, else none.
	Capabilities []string `json:"capabilities,omitempty"`
}

// Rule refuses the calls of which a CEL expression is true.
type Rule struct {
	Expression string `json:"expression"`
	// Message is what the agent is told.
	Message string `json:"message,omitempty"`
	// Name stands in records. Default: the rule's place in the list, from 1.
	Name string `json:"name,omitempty"`
	// ReportOnly records what the rule would refuse, and lets it pass. Default: false.
	ReportOnly bool `json:"report_only,omitempty"`
}

func (h *Handler) compileRules() error {
	for _, r := range h.references() {
		h.base.Plugins.Sources.References = append(h.base.Plugins.Sources.References, r.Reference)
	}
	for i, deny := range h.Deny {
		program, err := rule.Compile(deny.Expression)
		if err != nil {
			return fmt.Errorf("deny: %w", err)
		}
		h.base.Plugins.Rules = append(h.base.Plugins.Rules, site.Rule{
			Name: cmp.Or(deny.Name, strconv.Itoa(i+1)), Program: program, Message: deny.Message, ReportOnly: deny.ReportOnly,
		})
	}
	return nil
}

// compileSources checks all but the rules.
func (h *Handler) compileSources(v *values) {
	config := &sources.Config{
		Pin: h.PinTools, Refresh: v.duration("refresh_tools", Setting(h.RefreshTools), 5*time.Minute),
		Abilities: h.Abilities.compile(v, "abilities", abilityPattern, "acme/get-report or acme/*"),
	}
	for _, name := range policy.Words(h.Integrations...) {
		if !strings.EqualFold(name, "woocommerce") {
			v.failf("integrations: %q has no tools of its own: only woocommerce has. Other plugins' fields are noticed without this option", name)
		}
		config.Own = shop.Tools
	}
	for _, r := range h.Routes {
		route := r.compile(v)
		if slices.ContainsFunc(config.Own, func(tool *tools.Tool) bool { return tool.Name == route.Name }) {
			v.failf("route %s: `integrations` adds a tool of this name: rename or remove the route", r.Name)
		}
		if slices.ContainsFunc(config.Routes, func(other sources.Route) bool { return other.Name == route.Name }) {
			v.failf("route %s: another route has this name: rename one", r.Name)
		}
		config.Routes = append(config.Routes, route)
	}
	for _, s := range h.Servers {
		config.Servers = append(config.Servers, s.compile(v))
	}
	for _, g := range h.Guards {
		binding, err := g.Bind()
		v.check("guard "+g.Kind+" "+g.Tool, err)
		config.Guards = append(config.Guards, binding)
	}
	h.base.Plugins.Sources = config
	if h.Lockdown != nil && v.err == nil {
		h.Lockdown.compile(v, config)
	}
}

var (
	abilityPattern = regexp.MustCompile(`^[a-z0-9*/-]*[/*][a-z0-9*/-]*$`)
	toolPattern    = regexp.MustCompile(`^[\w*/.:-]+$`)
)

// tiers reads a list that may not be empty.
func (v *values) tiers(option string, words ...string) policy.Tiers {
	tiers := parseList(v, option, policy.ParseTiers, words)
	if tiers == 0 {
		v.failf("%s: it needs a tier: one or more of %s", option, policy.All)
	}
	return tiers
}

func (o Offers) compile(v *values, option string, valid *regexp.Regexp, example string) (offers sources.Offers) {
	for _, key := range slices.Sorted(maps.Keys(o)) {
		tiers := v.tiers(option, key)
		for _, pattern := range policy.Words(o[key]...) {
			if !valid.MatchString(strings.ToLower(pattern)) {
				v.failf("%s: %q can match nothing: write it like %s", option, pattern, example)
			}
			offers = append(offers, sources.Offer{Tiers: tiers, Pattern: strings.ToLower(pattern)})
		}
	}
	return offers
}

// restPrefix matches all that comes before a REST route, with the folder of a site in a subdirectory.
var restPrefix = regexp.MustCompile(`(?i)^(/?|[\w./-]*?/)wp-json(/|$)|^[\w./-]*\?rest_route=`)

// restPath returns a path without what marks it as a REST route, and whether it had that.
func restPath(text string) (_ string, rest bool) {
	prefix := restPrefix.FindString(text)
	return path.Clean("/" + text[len(prefix):]), prefix != ""
}

func (r Route) compile(v *values) sources.Route {
	option := "route " + r.Name
	route := sources.Route{
		Name: strings.ToLower(r.Name), Method: strings.ToUpper(r.Method), Description: r.Description,
		Tiers: v.tiers(option, r.Tier), Capabilities: v.capabilities(r.Capabilities), Fixed: schema.Args{},
	}
	if route.Path, _ = restPath(r.Path); strings.Contains(r.Path, "://") {
		v.failf("%s: name the route by its path, without the site's address", option)
	}
	for _, arg := range r.Arguments {
		route.Arguments = append(route.Arguments, sources.Argument{Name: arg.Name, Type: strings.ToLower(arg.Type), Required: arg.Required, Description: arg.Description})
	}
	for name, value := range r.Fixed {
		if route.Fixed[name] = jsontext.Value(value); !route.Fixed[name].IsValid() {
			route.Fixed[name] = schema.Quote(value)
		}
	}
	v.check(option, route.Check())
	return route
}

func (s Server) compile(v *values) *sources.Server {
	option := "server " + s.Path
	server := &sources.Server{Header: http.Header{}, Capabilities: v.capabilities(s.Capabilities)}
	if server.Path, server.REST = restPath(s.Path); server.Path == "/" || strings.ContainsAny(server.Path, ":?#%{}* ") {
		v.failf("%s: name the endpoint by its path on this site, such as /wp-json/mcp/mcp-adapter-default-server", option)
	}
	if !server.REST && strings.HasSuffix(s.Path, "/") { // A web server may answer the other spelling with a redirect.
		server.Path += "/"
	}
	if s.Prefix != "" {
		server.Prefix = strings.TrimSuffix(s.Prefix, "_") + "_"
	}
	for name, text := range s.Headers {
		name = strings.TrimSuffix(name, ":")
		value := v.text(option+": header "+name, text)
		if value == "" || !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
			v.failf("%s: header %q has a name or value that cannot be sent", option, name)
		}
		server.Header.Set(name, value)
	}
	if len(server.Header) > 0 && len(server.Capabilities) == 0 {
		server.Capabilities = []string{"manage_options"}
	}
	server.Tools = s.Tools.compile(v, option, toolPattern, "get_report or get_*")
	return server
}
