package caddymcp

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"strings"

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
	patient := doctor.Target{Site: req, Unconfirmed: failure, Named: req != nil || b.fit(want.Host) == fitsByName, AddressHeaders: b.handler.server.ClientIPHeaders}
	if req != nil {
		return withWays(patient), nil
	}
	want.Path = strings.TrimSuffix(want.Path, b.handler.base.Path)
	settings, reached, err := b.settingsFor(ctx, want.JoinPath("/", b.handler.base.Path))
	if err != nil || !reached {
		return patient, failure
	}
	patient.Site = settings.handler.newSite(&settings, want.Host, policy.Address{}, nil)
	patient.Site.Actor = gateway.Operator
	return withWays(patient), patient.Site.Open(cmp.Or(settings.url, want.String()))
}

// withWays tells the doctor how the site's handler reaches WordPress.
func withWays(patient doctor.Target) doctor.Target {
	own := patient.Site
	h, _ := own.Directive.(*Handler)
	patient.Upstream = h.upstream != nil
	patient.From = func(address policy.Address) (wordpress.Client, http.RoundTripper) {
		other := h.newSite(&siteSettings{config: own.Endpoint}, own.Host, address, nil)
		_ = other.Open(own.URL) // It is open already.
		return other.WordPress, other.Visitor
	}
	return patient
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
