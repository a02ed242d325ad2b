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
			found, mapped := provenanceIn(h.server.Routes, match[1], true)
			if !mapped {
				return fromRequest
			}
			least = max(least, found)
		}
	}
	return least
}

// provenanceIn looks at every `map` that sets the placeholder. byHost says that only the host decides whether the routes run.
func provenanceIn(routes caddyhttp.RouteList, name string, byHost bool) (least provenance, mapped bool) {
	for i := range routes {
		byHost := byHost && routes[i].Group == "" && !slices.ContainsFunc(slices.Concat(routes[i].MatcherSets...), func(matcher any) bool {
			_, host := matcher.(*caddyhttp.MatchHost)
			return !host
		})
		for _, handler := range routes[i].Handlers {
			switch handler := handler.(type) {
			case *caddyhttp.Subroute:
				found, inside := provenanceIn(handler.Routes, name, byHost)
				least, mapped = max(least, found), mapped || inside
			case *maphandler.Handler:
				if column := slices.Index(handler.Destinations, name); column >= 0 {
					least, mapped = max(least, provenanceOfColumn(handler, column, byHost)), true
				}
			}
		}
	}
	return least, mapped
}

func provenanceOfColumn(table *maphandler.Handler, column int, byHost bool) provenance {
	// Braces are placeholders, and a dollar sign is a part of the input that a regular expression caught.
	derived := func(output string) bool { return strings.ContainsAny(output, "{$") }
	switch {
	case column < len(table.Defaults) && derived(table.Defaults[column]),
		slices.ContainsFunc(table.Mappings, func(row maphandler.Mapping) bool { return derived(caddy.ToString(row.Outputs[column])) }):
		return fromRequest
	case byHost && (table.Source == "{"+hostPlaceholder+"}" || table.Source == "{"+hostPortPlaceholder+"}"):
		return fromHostTable
	}
	return fromTable
}
