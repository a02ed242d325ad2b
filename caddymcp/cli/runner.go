package cli

import (
	"context"
	"strings"

	"github.com/caddywpmcp/caddy-wpmcp/caddymcp"
	"github.com/caddywpmcp/caddy-wpmcp/internal/gateway"
	"github.com/caddywpmcp/caddy-wpmcp/internal/site"
	"github.com/caddywpmcp/caddy-wpmcp/internal/store"
)

// runner does an operation in the running Caddy. siteURL is the text of --site, which may be empty.
type runner[Request, Response any] = func(ctx context.Context, app *caddymcp.App, siteURL string, request Request) (Response, error)

// siteFunc is one of package admin's operations on a site.
type siteFunc[Request, Response any] = func(context.Context, *gateway.Request, Request) (Response, error)

// finder opens the site that an operation names.
type finder = func(*caddymcp.App, context.Context, string) (*gateway.Request, error)

func on[Request, Response any](find finder, run siteFunc[Request, Response]) runner[Request, Response] {
	return func(ctx context.Context, app *caddymcp.App, siteURL string, request Request) (none Response, _ error) {
		req, err := find(app, ctx, siteURL)
		if err != nil {
			return none, err
		}
		return run(ctx, req, request)
	}
}

// onSite needs the site's WordPress.
func onSite[Request, Response any](run siteFunc[Request, Response]) runner[Request, Response] {
	return on((*caddymcp.App).Site, run)
}

// onKeptSite also works on a site that only the store still has.
func onKeptSite[Request, Response any](run siteFunc[Request, Response]) runner[Request, Response] {
	return on((*caddymcp.App).KeptSite, run)
}

func onHubs[Request, Response any](run siteFunc[Request, Response]) runner[Request, Response] {
	return on(func(app *caddymcp.App, _ context.Context, _ string) (*gateway.Request, error) {
		return app.HubRequest()
	}, run)
}

func onNode[Request, Response any](run func(context.Context, *site.Node, Request) (Response, error)) runner[Request, Response] {
	return func(ctx context.Context, app *caddymcp.App, _ string, request Request) (Response, error) {
		return run(ctx, app.Node(), request)
	}
}

// orHub lets `--site hub` name the hub's endpoint, which has a trail, a pause and lockouts of its own.
func orHub(find finder) finder {
	return func(app *caddymcp.App, ctx context.Context, text string) (*gateway.Request, error) {
		if strings.EqualFold(strings.TrimSpace(text), store.Hubs) {
			return app.HubRequest()
		}
		return find(app, ctx, text)
	}
}

// named takes no site for granted, even where there is only one.
func named(find finder) finder {
	return func(app *caddymcp.App, ctx context.Context, url string) (*gateway.Request, error) {
		if strings.TrimSpace(url) == "" {
			return nil, site.NoSite("name the site with --site; `caddy wpmcp site list` shows them")
		}
		return find(app, ctx, url)
	}
}
