package caddymcp

import (
	"bytes"
	"cmp"
	"context"
	stdjson "encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/caddyserver/caddy/v2"

	"github.com/caddywpmcp/caddy-wpmcp/internal/gateway"
	"github.com/caddywpmcp/caddy-wpmcp/internal/simulate"
	"github.com/caddywpmcp/caddy-wpmcp/internal/site"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
)

// Simulate tries cases on the policy of a JSON configuration. It loads only what bears on policy, with an empty store
// of its own, so it needs none of the configuration's secrets, files or servers.
func Simulate(ctx context.Context, configJSON []byte, cases *simulate.File) (simulate.Report, error) {
	dir, err := os.MkdirTemp("", "wpmcp-policy-")
	if err != nil {
		return simulate.Report{}, err
	}
	defer os.RemoveAll(dir)
	config, err := policyOnly(configJSON, dir)
	if err != nil {
		return simulate.Report{}, fmt.Errorf("reading the configuration: %w", err)
	}
	loaded, err := caddy.ProvisionContext(config)
	if err != nil {
		return simulate.Report{}, fmt.Errorf("%w: %w", ErrConfiguration, err)
	}
	module, _ := loaded.App(moduleName) // policyOnly has added it.
	app, _ := module.(*App)
	defer app.Cleanup() //nolint:errcheck // It has none.
	if len(app.handlers) == 0 {
		return simulate.Report{}, fmt.Errorf("%w: it has no %s directive", ErrConfiguration, moduleName)
	}
	app.ready()
	return cases.Run(ctx, app.supposeSite)
}

// ErrConfiguration marks those of Simulate's errors that are not a case's.
var ErrConfiguration = errors.New("the configuration does not load")

// tree is an object of a configuration.
type tree = map[string]any

// standInSecret takes the place of each secret.
const standInSecret = "nothing is sealed or signed with this"

func policyOnly(configJSON []byte, dir string) (*caddy.Config, error) {
	var whole struct {
		Apps struct {
			HTTP struct {
				Servers map[string]tree `json:"servers"`
			} `json:"http"`
		} `json:"apps"`
	}
	decoder := stdjson.NewDecoder(bytes.NewReader(configJSON))
	decoder.UseNumber()
	if err := decoder.Decode(&whole); err != nil {
		return nil, err
	}
	servers := tree{}
	for name, server := range whole.Apps.HTTP.Servers {
		kept := tree{"listen": server["listen"], "routes": server["routes"], "named_routes": server["named_routes"], "automatic_https": tree{"disable": true}}
		if server["tls_connection_policies"] != nil || strings.Contains(fmt.Sprint(server["listen"]), ":443") {
			kept["tls_connection_policies"] = []tree{{}}
		}
		prune(kept)
		servers[name] = kept
	}
	raw, err := stdjson.Marshal(tree{
		"logging": tree{"logs": tree{"default": tree{"level": "ERROR"}}},
		"apps":    tree{"http": tree{"servers": servers}, moduleName: App{File: filepath.Join(dir, "store.db"), Secrets: []string{standInSecret}}},
	})
	if err != nil {
		return nil, err
	}
	config := new(caddy.Config)
	return config, stdjson.Unmarshal(raw, config)
}

// deciding are the handlers that decide which directive a request reaches, and what its placeholders hold.
var deciding = []any{moduleName, "map", "vars", "rewrite", "subroute", "invoke"}

// prune drops all other handlers from the routes under a value.
func prune(value any) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			prune(item)
		}
	case tree:
		if value["handler"] == moduleName {
			dropOutsideNeeds(value)
			return
		}
		if handlers, ok := value["handle"].([]any); ok {
			value["handle"] = slices.DeleteFunc(handlers, func(item any) bool {
				handler, _ := item.(tree)
				return !slices.Contains(deciding, handler["handler"])
			})
		}
		for _, member := range value {
			prune(member)
		}
	}
}

// dropOutsideNeeds takes from a directive's options, or a profile's, the files and secrets that only a running site needs.
func dropOutsideNeeds(options tree) {
	delete(options, "upstream")
	delete(options, "prompts")
	for _, server := range objectsIn(options["servers"]) {
		headers, _ := server["headers"].(tree)
		for name := range headers {
			headers[name] = standInSecret
		}
	}
	oauth, _ := options["oauth"].(tree)
	for _, client := range objectsIn(oauth["clients"]) {
		if client["secret"] != nil {
			client["secret"] = standInSecret
		}
	}
	profiles, _ := options["profiles"].(tree)
	for _, profile := range profiles {
		inner, _ := profile.(tree)
		dropOutsideNeeds(inner)
	}
}

func objectsIn(list any) (objects []tree) {
	items, _ := list.([]any)
	for _, item := range items {
		object, _ := item.(tree)
		objects = append(objects, object)
	}
	return objects
}

// supposeSite implements simulate.Sites. It finds the directive as a request would, and asks WordPress nothing.
func (a *App) supposeSite(ctx context.Context, text string, from policy.Address) (*gateway.Request, simulate.OAuth, error) {
	if text == "" {
		var named []string
		for _, b := range a.blocks() {
			named = append(named, b.namedSite())
		}
		if named = slices.Compact(named); len(named) != 1 || named[0] == "" {
			return nil, nil, errors.New("the configuration names no single site: give `site` its URL, in the case or under `defaults`")
		}
		text = named[0]
	}
	wanted, err := a.urlVariants(text)
	for _, want := range wanted {
		for _, b := range a.candidates(want) {
			settings, folder, probeErr := b.suppose(ctx, want, from)
			if err = cmp.Or(err, probeErr); settings != nil {
				req := settings.handler.newSite(settings, want.Host, from, nil)
				return req, settings.handler.authorization.Suppose, req.Open(cmp.Or(settings.url, want.Scheme+"://"+want.Host+folder))
			}
		}
	}
	return nil, nil, cmp.Or(err, fmt.Errorf("%w, or it is not enabled there: %s", site.ErrNoSite, text))
}

// namedSite is the URL of the block's site, or "" if it may serve several. Further hosts are taken for aliases.
func (b *block) namedSite() string {
	switch h := b.handler; {
	case h.fixed.url != "":
		return h.fixed.url
	case h.varies():
		if len(b.hosts) > 1 || b.openEnded() {
			return ""
		}
	case len(b.hosts) == 0:
		return b.address("example.com")
	}
	return b.address(strings.ReplaceAll(b.hosts[0], "*", "www"))
}

// suppose gives the settings under which the block would answer at a site's URL, or at that of its endpoint; or nil.
func (b *block) suppose(ctx context.Context, want *url.URL, from policy.Address) (found *siteSettings, folder string, err error) {
	h, home := b.handler, b.homeOf(want)
	if from.IP.IsValid() {
		from.Peer = netip.AddrPortFrom(from.IP, 1).String()
	} else {
		from.Peer = "@" // As over a unix socket, which no range holds.
	}
	probe(ctx, reentry{server: h.server, address: &from}, http.MethodPost, b.endpointOf(home), &subrequest{target: h, probe: func(r *http.Request) {
		var settings siteSettings
		settings, err = h.settingsFor(replacerOf(r))
		if folder = strings.TrimSuffix(home.Path, settings.handler.base.Path); err == nil && !settings.off && (folder == "" || folder == settings.folder) {
			found = &settings
		}
	}})
	return found, folder, err
}
