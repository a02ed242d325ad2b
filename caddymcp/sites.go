package caddymcp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
	maphandler "github.com/caddyserver/caddy/v2/modules/caddyhttp/map"

	"github.com/caddywpmcp/caddy-wpmcp/internal/admin"
	"github.com/caddywpmcp/caddy-wpmcp/internal/gateway"
	"github.com/caddywpmcp/caddy-wpmcp/internal/site"
	"github.com/caddywpmcp/caddy-wpmcp/internal/store"
)

// indexBlocks lists the blocks under each host that they name, in their address or their `url`. Those under "" may serve any.
func indexBlocks(blocks []block) map[string][]int {
	index := map[string][]int{}
	for i, b := range blocks {
		hosts := slices.Clone(b.hosts)
		if fixed, err := url.Parse(b.handler.fixed.url); err == nil && fixed.Host != "" {
			hosts = append(hosts, fixed.Hostname())
		}
		if b.openEnded() {
			hosts = []string{""}
		}
		for _, host := range slices.Compact(slices.Sorted(slices.Values(hosts))) {
			index[host] = append(index[host], i)
		}
	}
	return index
}

// blocksFor leaves out most blocks that cannot serve the host, so that a command for thousands of sites does not read
// thousands of blocks for each.
func (a *App) blocksFor(host string) (blocks []block) {
	index := a.blockIndex()
	for _, i := range slices.Compact(slices.Sorted(slices.Values(slices.Concat(index[strings.ToLower(hostname(host))], index[""])))) {
		blocks = append(blocks, a.blocks()[i])
	}
	return blocks
}

// Sites lists the URL of every site in the store or the configuration, in order, and asks nothing of WordPress.
// With the store's error it still gives those of the configuration.
func (a *App) Sites(ctx context.Context) ([]string, error) {
	stored, err := a.Node().Store.Sites(ctx)
	var confirmed []string
	if err == nil {
		confirmed, err = a.Node().KnownSites(ctx)
	}
	urls, hosts := map[string]bool{}, map[string]bool{}
	for _, known := range slices.Concat(stored, confirmed) {
		if home, err := url.Parse(known); err == nil {
			urls[known], hosts[site.BareHost(home.Host)] = true, true
		}
	}
	tables := map[*caddyhttp.Server][]*maphandler.Handler{}
	for _, b := range a.blocks() {
		server := b.handler.server
		if _, walked := tables[server]; !walked {
			tables[server] = hostTables(server.Routes)
		}
		for _, host := range b.namedHosts(tables[server]) {
			address, _ := url.Parse(b.address(host))
			settings, reached, _ := b.settingsAt(ctx, address)
			if settings.url != "" {
				urls[settings.url] = true
			} else if reached && !settings.off && !hosts[site.BareHost(address.Host)] {
				// Until WordPress has been asked, the block's address is the best guess.
				urls[address.String()] = true
			}
		}
		if b.handler.fixed.url != "" {
			urls[b.handler.fixed.url] = true
		}
	}
	delete(urls, "")
	return slices.Sorted(maps.Keys(urls)), err
}

// hostTables finds each `map` that goes by the host.
func hostTables(routes caddyhttp.RouteList) (tables []*maphandler.Handler) {
	walkRoutes(routes, func(table *maphandler.Handler, _ []*caddyhttp.Route) {
		if mapsHost(table) {
			tables = append(tables, table)
		}
	})
	return tables
}

// namedHosts are the hosts of the block's address and, if that is open-ended, of the tables that it takes settings from.
func (b *block) namedHosts(tables []*maphandler.Handler) []string {
	h := b.handler
	hosts := slices.DeleteFunc(slices.Clone(b.hosts), func(host string) bool { return strings.Contains(host, "*") })
	if !b.openEnded() {
		return hosts
	}
	settings := fmt.Sprint(h.URL, h.Enabled, h.UseProfile, h.varying)
	for _, table := range tables {
		if !slices.ContainsFunc(table.Destinations, func(name string) bool { return strings.Contains(settings, "{"+name+"}") }) {
			continue
		}
		for _, row := range table.Mappings {
			if row.Input != "" && b.fit(row.Input) != fitsNot {
				hosts = append(hosts, hostname(row.Input))
			}
		}
	}
	return hosts
}

// Standing says what the configuration makes of a site's URL, and asks nothing of WordPress.
func (a *App) Standing(ctx context.Context, siteURL string) admin.Standing {
	home, err := url.Parse(siteURL)
	if err != nil || home.Fragment != "" {
		return admin.Replaced
	}
	standing := admin.Departed
	for _, b := range a.blocksFor(home.Host) {
		if b.fit(home.Host) == fitsNot && b.handler.fixed.url != siteURL {
			continue
		}
		settings, reached, _ := b.settingsAt(ctx, home)
		switch {
		case !reached, settings.url != siteURL && (settings.url != "" || settings.handler.URL != "" || !b.listensFor(home.Host)):
		case settings.off:
			standing = admin.Disabled
		default:
			return admin.Served
		}
	}
	return standing
}

// Offline is an operator's request on all that the store keeps under a site's URL. It has no way to WordPress.
func (a *App) Offline(siteURL string) (*gateway.Request, error) {
	return gateway.Offline(a.Node(), &site.Endpoint{Path: "/mcp", Log: a.log, Observer: a.observer}, siteURL)
}

// KeptSite is Site for operations that can do without WordPress. So they also work after the site has left the configuration.
func (a *App) KeptSite(ctx context.Context, text string) (*gateway.Request, error) {
	req, err := a.Site(ctx, text)
	if errors.Is(err, store.ErrUnavailable) {
		return nil, err
	}
	kept, storeErr := a.keptURL(ctx, text)
	// A site that has moved into a folder still answers to its host, so the URL that was given comes first.
	if kept != "" && (err != nil || text != "" && kept != req.URL && strings.Contains(text, "://")) {
		return a.Offline(kept)
	}
	if err != nil {
		return nil, cmp.Or(storeErr, err)
	}
	return req, nil
}

// keptURL gives the URL under which the store keeps the site that a person means, or "". No text means the only site.
func (a *App) keptURL(ctx context.Context, text string) (string, error) {
	if text = strings.TrimSpace(text); text == "" {
		sites, err := a.Sites(ctx)
		if len(sites) != 1 || err != nil {
			return "", err
		}
		text = sites[0]
	}
	address, mark, marked := strings.Cut(text, "#")
	variants, _ := a.urlVariants(address) // Site says what is wrong with a bad one.
	for _, variant := range variants {
		for _, reading := range []string{variant.String(), strings.TrimSuffix(variant.String(), "/mcp")} {
			if marked {
				reading += "#" + mark
			}
			if kept, err := a.Node().Keeps(ctx, reading); err != nil {
				return "", err
			} else if kept {
				return reading, nil
			}
		}
	}
	return "", nil
}
