package caddymcp

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"

	"github.com/caddywpmcp/caddy-wpmcp/internal/doctor"
	"github.com/caddywpmcp/caddy-wpmcp/internal/gateway"
	"github.com/caddywpmcp/caddy-wpmcp/internal/site"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
)

// DoctorTarget finds the site or, when the store or WordPress keeps it from being confirmed, takes the operator's word for it.
func (a *App) DoctorTarget(ctx context.Context, text string) (doctor.Target, error) {
	req, failure := a.Site(ctx, text)
	if errors.Is(failure, site.ErrNoSite) {
		return doctor.Target{}, failure
	}
	want, blocks := a.guessSite(ctx, req, text)
	if len(blocks) == 0 {
		return doctor.Target{}, cmp.Or(failure, site.ErrNoSite)
	}
	b := blocks[0]
	target := doctor.Target{Site: req, Unconfirmed: failure, Named: req != nil || b.fit(want.Host) == fitsByName, AddressHeaders: b.handler.server.ClientIPHeaders}
	if req != nil {
		return withWays(target), nil
	}
	home := b.homeOf(want)
	settings, reached, err := b.settingsAt(ctx, home)
	if err != nil || !reached {
		return target, failure
	}
	target.Site = settings.handler.newSite(&settings, want.Host, policy.Address{}, nil)
	target.Site.Actor = gateway.Operator
	return withWays(target), target.Site.Open(cmp.Or(settings.url, home.String()))
}

// withWays tells the doctor how the site's handler reaches WordPress.
func withWays(target doctor.Target) doctor.Target {
	own := target.Site
	h, _ := own.Directive.(*Handler)
	target.Upstream = h.upstream != nil
	target.From = func(address policy.Address) (wordpress.Client, http.RoundTripper) {
		other := h.newSite(&siteSettings{config: own.Endpoint}, own.Host, address, nil)
		_ = other.Open(own.URL) // It is open already.
		return other.WordPress, other.Visitor
	}
	return target
}

// guessSite gives the URL that the operator means, and the blocks that may serve it.
func (a *App) guessSite(ctx context.Context, req *gateway.Request, text string) (*url.URL, []block) {
	if req != nil {
		text = req.URL
	} else if urls, _ := a.possibleSites(ctx); text == "" && len(urls) == 1 {
		text = urls[0]
	}
	urlVariants, _ := a.urlVariants(text) // A bad one fits no block.
	for _, want := range urlVariants {
		if blocks := a.candidates(want); len(blocks) > 0 {
			return want, blocks
		}
	}
	return nil, nil
}

// answerDoctor tells a request of the doctor's how it looked to Caddy.
func answerDoctor(req *gateway.Request, w http.ResponseWriter, r *http.Request) {
	if r.Header[doctor.Header] != nil {
		doctor.Answer(req, w, r, behindProxy(r))
	}
}
