package caddymcp

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/caddyserver/caddy/v2"

	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/gateway"
	"github.com/caddywpmcp/caddy-wpmcp/internal/site"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
)

// urlVariants are the URLs that people may mean by a text, the likeliest first. There are two when it has no scheme.
func (a *App) urlVariants(text string) ([]*url.URL, error) {
	schemes := []string{""}
	if !strings.Contains(text, "://") {
		schemes = []string{"https://", "http://"}
	}
	var urls []*url.URL
	for _, scheme := range schemes {
		canonical, err := site.CanonicalURL(scheme + strings.TrimSpace(text))
		if err != nil {
			return nil, site.NoSite(err.Error())
		}
		want, _ := url.Parse(canonical)
		urls = append(urls, want)
	}
	if blocks := a.candidates(urls[0]); len(blocks) > 0 && !blocks[0].tls && blocks[0].handler.URL == "" {
		slices.Reverse(urls)
	}
	return urls, nil
}

// locate finds a site by its URL as people give it: with or without the scheme, a final slash or the endpoint's path.
func (a *App) locate(ctx context.Context, text string) (*gateway.Request, error) {
	urlVariants, failure := a.urlVariants(text)
	for _, want := range urlVariants {
		for _, b := range a.candidates(want) {
			req, err := b.open(ctx, want)
			if req != nil {
				return req, nil
			}
			failure = cmp.Or(failure, err)
		}
	}
	if failure != nil {
		return nil, failure
	}
	for _, b := range a.blocks() {
		if fixed, _ := url.Parse(b.handler.fixed.url); fixed.Hostname() == urlVariants[0].Hostname() {
			return nil, fmt.Errorf("%w: %s; did you mean %s?", site.ErrNoSite, text, fixed)
		}
	}
	return nil, fmt.Errorf("%w: %s; give the site's public URL", site.ErrNoSite, text)
}

// Reopen implements gateway.Directive. A site may have several directives, and a job must stay under the one that took it.
func (h *Handler) Reopen(ctx context.Context, was *gateway.Request) (*gateway.Request, error) {
	app := h.app.shared.running()
	switch app {
	case h.app:
		return new(*was), nil
	case nil:
		return nil, site.ErrNoSite
	}
	// After a reload, it is the directive that a request to the same host and path would reach.
	best, matches := fitsNot, []block(nil)
	for _, b := range app.blocks() {
		if fit := b.fit(was.Host); fit > fitsNot && fit >= best && b.handler.base.Path == h.directive.base.Path && slices.Equal(b.handler.server.Listen, h.server.Listen) {
			if fit > best {
				best, matches = fit, nil
			}
			matches = append(matches, b)
		}
	}
	want, err := url.Parse(was.URL)
	if err != nil || len(matches) != 1 {
		return nil, site.ErrNoSite
	}
	req, err := matches[0].open(ctx, want)
	if err == nil && (req == nil || req.URL != was.URL) {
		err = site.ErrNoSite
	}
	return req, err
}

// candidates are the blocks that may serve the URL, the likeliest first.
func (a *App) candidates(want *url.URL) []block {
	rank := func(b block) int {
		fit := b.fit(want.Host)
		if fixed := b.handler.fixed.url; fixed != "" {
			if strings.TrimSuffix(want.String(), b.handler.base.Path) == fixed {
				fit = fitsByURL
			} else if b.handler.profiles == nil { // A profile may have another.
				fit = fitsNot
			}
		}
		if fit == fitsNot {
			return 0
		}
		// Of blocks for one host, that on the URL's own port comes first.
		if slices.Contains(b.ports, portOf(want)) {
			return 2*fit + 1
		}
		return 2 * fit
	}
	var blocks []block
	for _, b := range a.blocksFor(want.Host) {
		if rank(b) > 0 {
			blocks = append(blocks, b)
		}
	}
	slices.SortStableFunc(blocks, func(a, b block) int { return rank(b) - rank(a) })
	return blocks
}

func portOf(address *url.URL) uint {
	port, _ := strconv.ParseUint(cmp.Or(address.Port(), map[string]string{"http": "80", "https": "443"}[address.Scheme]), 10, 16)
	return uint(port)
}

// open returns the site, or nil if the block does not serve it.
func (b *block) open(ctx context.Context, want *url.URL) (*gateway.Request, error) {
	home := b.homeOf(want)
	settings, reached, err := b.settingsAt(ctx, home)
	if err != nil || !reached || settings.handler.URL != "" && settings.url == "" {
		return nil, err
	}
	h := settings.handler
	if h.base.Path != b.handler.base.Path {
		home.Path = strings.TrimSuffix(home.Path, h.base.Path)
	}
	// A block without TLS may be behind a proxy that has it.
	query := site.HostQuery{Scheme: want.Scheme, Host: want.Host, Guessed: !b.tls}
	if b.tls {
		query.Scheme = "https"
	}
	var req *gateway.Request
	// If the site has moved since WordPress was last asked, ask again.
	for _, query.Fresh = range []bool{false, true} {
		req = h.newSite(&settings, b.endpointOf(home).Host, policy.Address{}, nil)
		req.Actor = gateway.Operator
		if err = h.open(ctx, req, &settings, query); err == nil && req.URL == home.String() {
			return req, nil
		}
	}
	if err != nil {
		return nil, err
	}
	if found, _ := url.Parse(req.URL); found.Host == want.Host && (found.Path == home.Path || home.Path == "" && h.URL == "") {
		return req, nil
	}
	return nil, nil
}

// homeOf takes the endpoint's path off a URL that has it.
func (b *block) homeOf(want *url.URL) *url.URL {
	return &url.URL{Scheme: want.Scheme, Host: want.Host, Path: strings.TrimSuffix(want.Path, b.handler.base.Path)}
}

// endpointOf is the URL through which a request for the site at home enters the block.
func (b *block) endpointOf(home *url.URL) *url.URL {
	endpoint := &url.URL{Scheme: home.Scheme, Host: home.Host, Path: site.EndpointPath(home.Path, b.handler.base.Path)}
	if b.fit(home.Host) == fitsNot {
		endpoint.Host = strings.ReplaceAll(b.hosts[0], "*", "www")
	}
	return endpoint
}

// settingsAt finds the settings of the site at home.
func (b *block) settingsAt(ctx context.Context, home *url.URL) (settings siteSettings, reached bool, err error) {
	b.withPlaceholders(ctx, home, func(replacer *caddy.Replacer) {
		settings, err = b.handler.settingsFor(replacer)
		reached = true
	})
	if err != nil {
		err = fault.Misconfigured.Hide(err, gateway.ErrMisconfigured.Message)
	}
	return settings, reached, err
}

// varies reports whether the handler's settings depend on the request.
func (h *Handler) varies() bool { return h.configs != nil || h.profiles != nil }

// withPlaceholders shows look those of the site at home, if its requests reach the handler. Only a request can fill them in.
func (b *block) withPlaceholders(ctx context.Context, home *url.URL, look func(*caddy.Replacer)) {
	if !b.handler.varies() {
		look(caddy.NewReplacer())
		return
	}
	way := reentry{server: b.handler.server, address: &policy.Address{}}
	probe(ctx, way, http.MethodOptions, b.endpointOf(home), &subrequest{target: b.handler, probe: func(r *http.Request) { look(replacerOf(r)) }})
}

// probe sends an empty request through a server's routes, for sub to note where it arrives.
func probe(ctx context.Context, way reentry, method string, endpoint *url.URL, sub *subrequest) {
	req := &http.Request{Method: method, URL: endpoint, Host: endpoint.Host, Header: http.Header{}, Body: http.NoBody, Proto: "HTTP/1.1", ProtoMajor: 1, ProtoMinor: 1}
	way.host = endpoint.Host
	//nolint:bodyclose // The answer is in memory, and of no interest.
	_, _ = way.send(req.WithContext(ctx), sub)
}

// onlySite finds the one site that the configuration serves.
func (a *App) onlySite(ctx context.Context) (*gateway.Request, error) {
	const maxAliases = 8
	urls, err := a.possibleSites(ctx)
	if err != nil {
		return nil, err
	}
	var found []*gateway.Request
	for _, text := range urls[:min(len(urls), maxAliases)] {
		req, locateErr := a.locate(ctx, text)
		if err = cmp.Or(err, locateErr); req != nil && !slices.ContainsFunc(found, func(other *gateway.Request) bool { return other.URL == req.URL }) {
			found = append(found, req)
		}
		if locateErr != nil && len(urls) > 1 && !fault.Is(locateErr, fault.WrongHost) {
			found = nil // It may be a second site that is down.
			break
		}
	}
	switch {
	case len(found) == 1 && len(urls) <= maxAliases:
		return found[0], nil
	case len(urls) == 1:
		return nil, err
	case len(a.handlers) == 0:
		return nil, errNoDirective
	case len(urls) == 0:
		return nil, site.NoSite("the site block names no single host, so give the site's URL with --site")
	}
	return nil, site.NoSite("there are several sites, so name one with --site, such as " + strings.Join(urls[:min(len(urls), 3)], " or "))
}

// possibleSites lists the URLs that the configuration names and, where it is open-ended, those that have been used.
func (a *App) possibleSites(ctx context.Context) ([]string, error) {
	var urls []string
	open := false
	for _, b := range a.blocks() {
		switch {
		case b.handler.fixed.url != "":
			urls = append(urls, b.handler.fixed.url)
		case b.openEnded() || b.handler.URL != "":
			open = true
		default:
			for _, host := range b.hosts {
				urls = append(urls, b.address(host))
			}
		}
	}
	if open {
		confirmed, err := a.shared.node.KnownSites(ctx)
		if err != nil {
			return nil, err
		}
		used, err := a.shared.node.Store.Sites(ctx)
		if err != nil {
			return nil, err
		}
		urls = slices.Concat(urls, confirmed, slices.DeleteFunc(used, func(where string) bool { return where == "" }))
	}
	slices.Sort(urls)
	return slices.Compact(urls), nil
}
