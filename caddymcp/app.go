// Package caddymcp holds the Caddy modules: the app, the handler, their Caddyfile syntax, the way back into the site
// block and the client's address. Package cli adds the commands and their admin API.
package caddymcp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/caddyserver/caddy/v2"
	"go.uber.org/zap"

	"github.com/caddywpmcp/caddy-wpmcp/internal/memory"
	"github.com/caddywpmcp/caddy-wpmcp/internal/notify"
	"github.com/caddywpmcp/caddy-wpmcp/internal/safe"
	"github.com/caddywpmcp/caddy-wpmcp/internal/store"
)

const moduleName = "wordpress_mcp"

func init() { caddy.RegisterModule(new(App)) }

// App holds what all sites share: the store, the secret and the audit trail.
type App struct {
	// File is the path of the embedded store. Default: wordpress_mcp/store.db under Caddy's data directory.
	File string `json:"file,omitempty"`
	// Redis, in place of File, shares all state between nodes.
	Redis *Redis `json:"redis,omitempty"`
	// Secrets seal and sign: first the current one, then any old ones. Each should be {env.*} or {file.*}, which
	// keeps it out of the configuration. Default: a random one, in a file beside the embedded store.
	Secrets []string `json:"secrets,omitempty"`
	// AuditRetention is how long records are kept. Default: 30 days.
	AuditRetention caddy.Duration `json:"audit_retention,omitempty"`
	// AuditMaxRecords bounds a site's records other than those of changes. Default: 1,000,000.
	AuditMaxRecords int `json:"audit_max_records,omitempty"`
	// Memory is the most bytes that all calls in flight may take, for every site of this process. Default: 512 MiB.
	Memory int64 `json:"memory,omitempty"`
	// SiteStorage is the most bytes that one site may keep in the store, apart from its records. Default: 512 MiB.
	SiteStorage int64 `json:"site_storage,omitempty"`
	// Notify lists the webhooks that events are posted to. Default: none.
	Notify []Notify `json:"notify,omitempty"`

	log, auditLog *zap.Logger
	logQueues     logQueues

	observer   *observer
	hooks      []*notify.Hook
	secrets    []string
	shared     *sharedNode
	handlers   []*Handler
	hubs       []*Hub
	blocks     func() []block
	blockIndex func() map[string][]int

	ready func()
	stop  context.CancelFunc
}

// CaddyModule returns the module's information.
func (*App) CaddyModule() caddy.ModuleInfo {
	return caddy.ModuleInfo{ID: moduleName, New: func() caddy.Module { return new(App) }}
}

// Provision opens nothing, so that `caddy validate` works beside a live server.
func (a *App) Provision(ctx caddy.Context) (err error) {
	a.provisionLogs(ctx.Logger())
	if a.observer, err = newObserver(ctx, a); err != nil {
		return err
	}
	a.warnOfWrittenSecrets()
	if err := a.provisionNotify(); err != nil {
		return err
	}
	if err := a.provisionStore(); err != nil {
		return err
	}
	if err := a.checkRotation(ctx); err != nil {
		return err
	}
	a.noteRotation()
	return ctx.GetMetricsRegistry().Register(&gauges{app: a})
}

func (a *App) provisionStore() (err error) {
	if err := a.check(); err != nil {
		return err
	}
	for _, secret := range a.Secrets {
		expanded, err := expandSecret("secret", secret)
		if err != nil {
			return err
		}
		if err := checkSecret(expanded); err != nil {
			return err
		}
		a.secrets = append(a.secrets, expanded)
	}
	if a.shared, err = a.shareNode(); err != nil {
		return err
	}
	a.blocks = sync.OnceValue(func() []block { return findBlocks(a.handlers) })
	a.blockIndex = sync.OnceValue(func() map[string][]int { return indexBlocks(a.blocks()) })
	// Apps start in any order, so the first request may come before Start.
	a.ready = sync.OnceFunc(func() { a.shared.join(a) })
	return nil
}

func (a *App) check() error {
	switch {
	case a.Redis != nil && a.File != "":
		return errors.New("there are two stores: keep either `store file` or `store redis`")
	case a.Redis != nil && len(a.Secrets) == 0:
		return errors.New("`store redis` needs a `secret` that all nodes share: add `secret {env.WPMCP_SECRET}`, made with `openssl rand -base64 32`")
	case slices.ContainsFunc(a.Secrets, namesASecret):
		return errors.New("`secret` holds the name of a file or a variable, which would itself become the secret: write {file./path} or {env.NAME}")
	case a.AuditRetention < 0 || a.AuditMaxRecords < 0:
		return errors.New("audit_retention and audit_max_records must be above zero")
	case a.SiteStorage < 0:
		return errors.New("site_storage must be above zero")
	}
	return a.checkMemory()
}

func (a *App) checkMemory() error {
	if a.Memory != 0 && a.Memory < memory.MinLimit {
		return fmt.Errorf("memory: %d bytes leave no room for a call; give at least %dMiB", a.Memory, memory.MinLimit>>20)
	}
	return nil
}

// configure makes this the configuration that the node goes by.
func (a *App) configure() {
	node := a.shared.node
	_ = a.loadSecrets() // The node tries again, and its endpoints answer 503 with the cause.
	node.SetSecretLoader(a.loadSecrets)
	node.Trail.Configure(a.auditLog, time.Duration(a.AuditRetention), a.AuditMaxRecords)
	a.configureNotifier()
	node.ForgetRefusedHosts()
	node.SetSiteStorage(cmp.Or(a.SiteStorage, store.DefaultBudget))
	memory.Process.SetLimit(cmp.Or(a.Memory, memory.DefaultLimit))
}

// Start asks nothing of WordPress. A store that is down fails the endpoint's requests, and not the rest of Caddy.
func (a *App) Start() error {
	a.ready()
	ctx, stop := context.WithCancel(context.Background())
	a.stop = stop
	a.shared.node.Retain()
	safe.Go(func() {
		defer a.shared.node.Release()
		a.maintain(ctx)
	})
	return nil
}

// Stop ends the background work.
func (a *App) Stop() error {
	a.stop()
	return nil
}

// Cleanup lets go of the node. Requests and jobs that still run keep it open, unless the process is ending.
func (a *App) Cleanup() error {
	defer a.logQueues.retire()
	if a.shared == nil {
		return nil
	}
	a.shared.leave(a)
	a.shared.node.Release()
	if caddy.Exiting() {
		a.shared.node.Close()
	}
	return nil
}

var (
	_ caddy.App          = (*App)(nil)
	_ caddy.Provisioner  = (*App)(nil)
	_ caddy.CleanerUpper = (*App)(nil)
)
