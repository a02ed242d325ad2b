package caddymcp

import (
	"regexp"
	"slices"
	"strings"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
	maphandler "github.com/caddyserver/caddy/v2/modules/caddyhttp/map"
)

const (
	hostPlaceholder     = "http.request.host"
	hostPortPlaceholder = "http.request.hostport"
)

// provenance is where a placeholder's value comes from, from the most certain to the least.
type provenance int

const (
	fromHostTable provenance = iota // the operator wrote it in a `map`, and the host alone picks the row
	fromTable                       // the operator wrote it in a `map`
	fromRequest                     // a client may have written part of it
)

var placeholder = regexp.MustCompile(`\{([^{}]+)\}`)

// provenanceOf is the least certain provenance of the placeholders in the settings.
func (h *Handler) provenanceOf(settings ...Setting) provenance {
	least := fromHostTable
	for _, setting := range settings {
		for _, match := range placeholder.FindAllStringSubmatch(string(setting), -1) {
			least = max(least, provenanceIn(h.server.Routes, match[1]))
		}
	}
	return least
}

// provenanceIn looks at every `map` that sets the placeholder.
func provenanceIn(routes caddyhttp.RouteList, name string) provenance {
	var found []provenance
	walkRoutes(routes, func(table *maphandler.Handler, around []*caddyhttp.Route) {
		if column := slices.Index(table.Destinations, name); column >= 0 {
			found = append(found, provenanceOfColumn(table, column, around))
		}
	})
	if found == nil {
		return fromRequest
	}
	return slices.Max(found)
}

func provenanceOfColumn(table *maphandler.Handler, column int, around []*caddyhttp.Route) provenance {
	// Braces are placeholders, and a dollar sign is a part of the input that a regular expression caught.
	derived := func(output string) bool { return strings.ContainsAny(output, "{$") }
	switch {
	case column < len(table.Defaults) && derived(table.Defaults[column]),
		slices.ContainsFunc(table.Mappings, func(row maphandler.Mapping) bool { return derived(caddy.ToString(row.Outputs[column])) }):
		return fromRequest
	case mapsHost(table) && !slices.ContainsFunc(around, needsMoreThanHost):
		return fromHostTable
	}
	return fromTable
}

func mapsHost(table *maphandler.Handler) bool {
	return table.Source == "{"+hostPlaceholder+"}" || table.Source == "{"+hostPortPlaceholder+"}"
}

// needsMoreThanHost reports whether anything but the host decides whether the route runs.
func needsMoreThanHost(route *caddyhttp.Route) bool {
	return route.Group != "" || slices.ContainsFunc(slices.Concat(route.MatcherSets...), func(matcher any) bool {
		_, host := matcher.(*caddyhttp.MatchHost)
		return !host
	})
}
