package caddymcp

import (
	"context"
	stdjson "encoding/json"
	"fmt"
	"strings"

	"github.com/caddyserver/caddy/v2"
	"go.uber.org/zap"

	"github.com/caddywpmcp/caddy-wpmcp/internal/gateway"
	"github.com/caddywpmcp/caddy-wpmcp/internal/site"
)

var errNoDirective = site.NoSite("the running configuration has no wordpress_mcp directive: add it to the site block, and reload")

// activeApp is that of the running configuration, or nil.
func activeApp() *App {
	module, _ := caddy.ActiveContext().AppIfConfigured(moduleName)
	app, _ := module.(*App)
	return app
}

// Running returns the app of the running configuration. The caller must release its Node.
func Running() (*App, error) {
	app := activeApp()
	if app == nil || !app.Node().Retain() {
		return nil, errNoDirective
	}
	app.ready()
	return app, nil
}

// WithStore calls use on the store that a JSON configuration names, with no Caddy running.
func WithStore(configJSON []byte, use func(*site.Node) error) error {
	var config struct {
		Apps struct {
			App App `json:"wordpress_mcp"`
		} `json:"apps"`
	}
	// An App's fields are tagged for the encoding/json that Caddy reads them with.
	if err := stdjson.Unmarshal(configJSON, &config); err != nil {
		return fmt.Errorf("reading the configuration: %w", err)
	}
	app := &config.Apps.App
	app.provisionLogs(caddy.Log().Named(moduleName))
	defer app.logQueues.retire()
	if err := app.provisionStore(); err != nil {
		return err
	}
	defer app.Node().Release()
	app.ready()
	return use(app.Node())
}

// Node is the state that the app shares with earlier and later configurations.
func (a *App) Node() *site.Node { return a.shared.node }

// Logger is the app's.
func (a *App) Logger() *zap.Logger { return a.log }

// Site finds the site that an operation names, or the only one.
func (a *App) Site(ctx context.Context, url string) (*gateway.Request, error) {
	if strings.TrimSpace(url) == "" {
		return a.onlySite(ctx)
	}
	return a.locate(ctx, url)
}

// RecordedSite is KeptSite for operations that never need WordPress, so they do not wait for one that is down.
func (a *App) RecordedSite(ctx context.Context, text string) (*gateway.Request, error) {
	if kept, err := a.keptURL(ctx, text); err != nil {
		return nil, err
	} else if kept != "" {
		return a.Offline(kept)
	}
	return a.KeptSite(ctx, text)
}
