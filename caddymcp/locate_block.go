package caddymcp

import (
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddywpmcp/caddy-wpmcp/internal/site"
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
			walkRoutes(h.server.Routes, func(found *Handler, around []*caddyhttp.Route) { hosts[found] = hostsIn(around) })
		}
		blocks[i] = newBlock(h.server, hosts[h])
		blocks[i].handler = h
	}
	return blocks
}

func newBlock(server *caddyhttp.Server, hosts []string) block {
	b := block{hosts: hosts, tls: len(server.TLSConnPolicies) > 0}
	for _, listen := range server.Listen {
		if address, err := caddy.ParseNetworkAddress(listen); err == nil {
			b.ports = append(b.ports, address.StartPort)
		}
	}
	return b
}

// walkRoutes visits the handlers of one type at any depth, each with the routes around it, the outermost first.
// visit must not keep that list.
func walkRoutes[H caddyhttp.MiddlewareHandler](routes caddyhttp.RouteList, visit func(H, []*caddyhttp.Route), around ...*caddyhttp.Route) {
	around = append(around, nil)
	for i := range routes {
		around[len(around)-1] = &routes[i]
		for _, handler := range append(routes[i].Handlers, decodeHandlers(routes[i].HandlersRaw)...) {
			switch handler := handler.(type) {
			case *caddyhttp.Subroute:
				walkRoutes(handler.Routes, visit, around...)
			case H:
				visit(handler, around)
			}
		}
	}
}

// hostsIn gives the hosts of the innermost route that names any.
func hostsIn(around []*caddyhttp.Route) (hosts []string) {
	for _, route := range slices.Backward(around) {
		for _, matcher := range slices.Concat(route.MatcherSets...) {
			if match, ok := matcher.(*caddyhttp.MatchHost); ok {
				for _, host := range *match {
					hosts = append(hosts, strings.ToLower(caddy.NewReplacer().ReplaceKnown(host, "")))
				}
			}
		}
		if hosts != nil {
			break
		}
	}
	return hosts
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

// openEnded reports whether the block serves hosts that it does not name.
func (b *block) openEnded() bool {
	return len(b.hosts) == 0 || strings.Contains(strings.Join(b.hosts, ""), "*")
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
	canonical, _ := site.CanonicalURL(address.String())
	return canonical
}

// names reports whether the handler's site block has this very host as an address.
func (a *App) names(h *Handler, host string) bool {
	return slices.ContainsFunc(a.blocks(), func(b block) bool { return b.handler == h && b.fit(host) == fitsByName && b.listensFor(host) })
}
