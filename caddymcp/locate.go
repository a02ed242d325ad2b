package caddymcp

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddywpmcp/caddy-wpmcp/internal/gateway"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
)

// block is a handler with the addresses of the site block that it is in.
type block struct {
	handler *Handler
	hosts   []string // in lower case, with any wildcards; none for a catch-all
	ports   []uint
	tls     bool
}

func findBlocks(handlers []*Handler) []block {
	hosts, walked := map[*Handler][]string{}, map[*caddyhttp.Server]bool{}
	blocks := make([]block, len(handlers))
	for i, h := range handlers {
		if !walked[h.server] {
			walked[h.server] = true
			walkRoutes(h.server.Routes, nil, hosts)
		}
		blocks[i] = block{handler: h, hosts: hosts[h], tls: len(h.server.TLSConnPolicies) > 0}
		for _, listen := range h.server.Listen {
			if address, err := caddy.ParseNetworkAddress(listen); err == nil {
				blocks[i].ports = append(blocks[i].ports, address.StartPort)
			}
		}
	}
	return blocks
}

func walkRoutes(routes caddyhttp.RouteList, outer []string, found map[*Handler][]string) {
	for i := range routes {
		var hosts []string
		for _, matcher := range slices.Concat(routes[i].MatcherSets...) {
			if match, ok := matcher.(*caddyhttp.MatchHost); ok {
				for _, host := range *match {
					hosts = append(hosts, strings.ToLower(caddy.NewReplacer().ReplaceKnown(host, "")))
				}
			}
		}
		if hosts == nil {
			hosts = outer
		}
		for _, handler := range routes[i].Handlers {
			switch handler := handler.(type) {
			case *Handler:
				found[handler] = hosts
			case *caddyhttp.Subroute:
				walkRoutes(handler.Routes, hosts, found)
			}
		}
	}
}

// How well a block fits a host, from worst to best.
const (
	fitsNot = iota
	fitsCatchAll
	fitsWildcard
	fitsByName
	fitsByURL
)

func (b *block) fit(host string) int {
	name := strings.ToLower(hostname(host))
	switch {
	case len(b.hosts) == 0:
		return fitsCatchAll
	case slices.Contains(b.hosts, name):
		return fitsByName
	}
	labels := strings.Split(name, ".")
	for _, pattern := range b.hosts {
		if slices.EqualFunc(strings.Split(pattern, "."), labels, func(want, label string) bool { return want == "*" || want == label }) {
			return fitsWildcard
		}
	}
	return fitsNot
}

// listensFor reports whether host has no port, as behind a proxy, or one of the block's.
func (b *block) listensFor(host string) bool {
	port := (&url.URL{Host: host}).Port()
	return port == "" || slices.ContainsFunc(b.ports, func(own uint) bool { return strconv.FormatUint(uint64(own), 10) == port })
}

// address is the URL at which the block serves one of its hosts.
func (b *block) address(host string) string {
	address := url.URL{Scheme: "http", Host: host}
	if b.tls {
		address.Scheme = "https"
	}
	if len(b.ports) > 0 && b.ports[0] != 0 {
		address.Host = net.JoinHostPort(host, strconv.FormatUint(uint64(b.ports[0]), 10))
	}
	canonical, _ := gateway.CanonicalURL(address.String())
	return canonical
}

// names reports whether the handler's site block has this very host as an address.
func (a *App) names(h *Handler, host string) bool {
	return slices.ContainsFunc(a.blocks(), func(b block) bool { return b.handler == h && b.fit(host) == fitsByName && b.listensFor(host) })
}

// locate finds a site by its URL as people give it: with or without the scheme, a final slash or the endpoint's path.
func (a *App) locate(ctx context.Context, text string) (*gateway.Site, error) {
	schemes := []string{""}
	if !strings.Contains(text, "://") {
		schemes = []string{"https://", "http://"}
	}
	var failure error
	for _, scheme := range schemes {
		canonical, err := gateway.CanonicalURL(scheme + strings.TrimSpace(text))
		if err != nil {
			return nil, fmt.Errorf("%w: %w", gateway.ErrNoSite, err)
		}
		want, _ := url.Parse(canonical)
		for _, b := range a.candidates(want) {
			site, err := b.open(ctx, want)
			if site != nil {
				return site, nil
			}
			failure = cmp.Or(failure, err)
		}
	}
	return nil, cmp.Or(failure, fmt.Errorf("%w: %s; give the site's public URL", gateway.ErrNoSite, text))
}

// candidates are the blocks that may serve the URL, the likeliest first.
func (a *App) candidates(want *url.URL) []block {
	rank := func(b block) int {
		fit := b.fit(want.Host)
		if fixed := b.handler.fixed.url; fixed != "" {
			if fit = fitsNot; strings.TrimSuffix(want.String(), b.handler.base.Path) == fixed {
				fit = fitsByURL
			}
		}
		if fit == fitsNot {
			return 0
		}
		// Of blocks for one host, that on the URL's own port comes first.
		port, _ := strconv.ParseUint(cmp.Or(want.Port(), map[string]string{"http": "80", "https": "443"}[want.Scheme]), 10, 16)
		if slices.Contains(b.ports, uint(port)) {
			return 2*fit + 1
		}
		return 2 * fit
	}
	var blocks []block
	for _, b := range a.blocks() {
		if rank(b) > 0 {
			blocks = append(blocks, b)
		}
	}
	slices.SortStableFunc(blocks, func(a, b block) int { return rank(b) - rank(a) })
	return blocks
}

// open returns the site, or nil if the block does not serve it.
func (b *block) open(ctx context.Context, want *url.URL) (*gateway.Site, error) {
	h, host := b.handler, want.Host
	folder := strings.TrimSuffix(want.Path, h.base.Path)
	if b.fit(host) == fitsNot {
		host = strings.ReplaceAll(b.hosts[0], "*", "www")
	}
	place, reached, err := b.place(ctx, &url.URL{Scheme: want.Scheme, Host: host, Path: gateway.EndpointPath(folder, h.base.Path)})
	if err != nil || !reached || h.URL != "" && place.url == "" {
		return nil, err
	}
	// If the site has moved since WordPress was last asked, ask again.
	wanted := (&url.URL{Scheme: want.Scheme, Host: want.Host, Path: folder}).String()
	var site *gateway.Site
	for _, fresh := range []bool{false, true} {
		site = h.newSite(&place, host, policy.Address{}, nil)
		if err = h.open(ctx, site, &place, gateway.Claim{Scheme: want.Scheme, Host: want.Host, Fresh: fresh}); err == nil && site.URL == wanted {
			return site, nil
		}
	}
	if err != nil {
		return nil, err
	}
	if found, _ := url.Parse(site.URL); found.Host == want.Host && (found.Path == folder || folder == "" && h.URL == "") {
		return site, nil
	}
	return nil, nil
}

// place finds the settings that a request to the endpoint would have. Only a request can fill in placeholders.
func (b *block) place(ctx context.Context, endpoint *url.URL) (p place, reached bool, err error) {
	h := b.handler
	if h.configs == nil {
		return h.fixed, true, nil
	}
	probe := &http.Request{Method: http.MethodOptions, URL: endpoint, Host: endpoint.Host, Header: http.Header{}, Body: http.NoBody, Proto: "HTTP/1.1", ProtoMajor: 1, ProtoMinor: 1}
	way := &reentry{server: h.server, host: endpoint.Host, address: &policy.Address{}}
	//nolint:bodyclose // The answer is in memory, and of no interest.
	_, _ = way.send(probe.WithContext(ctx), &subrequest{target: h, probe: func(r *http.Request) {
		p, err = h.place(replacerOf(r))
		reached = true
	}})
	return p, reached, err
}

// onlySite finds the one site that the configuration serves.
func (a *App) onlySite(ctx context.Context) (*gateway.Site, error) {
	const maxAliases = 8
	urls, err := a.possibleSites(ctx)
	if err != nil {
		return nil, err
	}
	var found []*gateway.Site
	for _, text := range urls[:min(len(urls), maxAliases)] {
		site, locateErr := a.locate(ctx, text)
		if err = cmp.Or(err, locateErr); site != nil && !slices.ContainsFunc(found, func(other *gateway.Site) bool { return other.URL == site.URL }) {
			found = append(found, site)
		}
		if locateErr != nil && len(urls) > 1 && !gateway.IsAlias(locateErr) {
			found = nil // It may be a second site that is down.
			break
		}
	}
	switch {
	case len(found) == 1 && len(urls) <= maxAliases:
		return found[0], nil
	case len(urls) == 1:
		return nil, err
	case len(urls) == 0:
		return nil, fmt.Errorf("%w: the site block names no host, so give the site's URL with --site", gateway.ErrNoSite)
	}
	return nil, fmt.Errorf("%w: there are several, so name one with --site, such as %s", gateway.ErrNoSite, strings.Join(urls[:min(len(urls), 3)], " or "))
}

// possibleSites lists the URLs that the configuration names and, where it is open-ended, those that have been used.
func (a *App) possibleSites(ctx context.Context) ([]string, error) {
	var urls []string
	open := false
	for _, b := range a.blocks() {
		switch {
		case b.handler.fixed.url != "":
			urls = append(urls, b.handler.fixed.url)
		case len(b.hosts) == 0 || b.handler.URL != "" || strings.Contains(strings.Join(b.hosts, ""), "*"):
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
		urls = slices.Concat(urls, confirmed, slices.DeleteFunc(used, func(site string) bool { return site == "" }))
	}
	slices.Sort(urls)
	return slices.Compact(urls), nil
}
