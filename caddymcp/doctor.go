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
	"github.com/caddywpmcp/caddy-wpmcp/policy"
)

// Patient finds the site or, when the store or WordPress keeps it from being confirmed, takes the operator's word for it.
func (a *App) Patient(ctx context.Context, text string) (doctor.Patient, error) {
	site, failure := a.Site(ctx, text)
	if errors.Is(failure, gateway.ErrNoSite) {
		return doctor.Patient{}, failure
	}
	want, blocks := a.guessSite(ctx, site, text)
	if len(blocks) == 0 {
		return doctor.Patient{}, cmp.Or(failure, gateway.ErrNoSite)
	}
	b := blocks[0]
	patient := doctor.Patient{Site: site, Unconfirmed: failure, Named: site != nil || b.fit(want.Host) == fitsByName, AddressHeaders: b.handler.server.ClientIPHeaders}
	if site != nil {
		return patient, nil
	}
	want.Path = strings.TrimSuffix(want.Path, b.handler.base.Path)
	settings, reached, err := b.settingsFor(ctx, want.JoinPath("/", b.handler.base.Path))
	if err != nil || !reached {
		return patient, failure
	}
	patient.Site = b.handler.newSite(&settings, want.Host, policy.Address{}, nil)
	return patient, patient.Site.Open(cmp.Or(settings.url, want.String()))
}

// guessSite gives the URL that the operator means, and the blocks that may serve it.
func (a *App) guessSite(ctx context.Context, site *gateway.Site, text string) (*url.URL, []block) {
	if site != nil {
		text = site.URL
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
func answerDoctor(site *gateway.Site, w http.ResponseWriter, r *http.Request) {
	if r.Header[doctor.Header] != nil {
		doctor.Answer(site, w, r, behindProxy(r))
	}
}
