package caddymcp

import (
	stdjson "encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/caddyconfig"
	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddywpmcp/caddy-wpmcp/policy"
)

// addressList is an option of ranges, or of the name and options of one of Caddy's http.ip_sources modules.
func addressList(ranges *[]Setting, sources *[]stdjson.RawMessage) option {
	return option{syntax: "<range>… | any | <ip source>", most: many, repeats: true, read: func(d *caddyfile.Dispenser, words []string) error {
		if len(words) == 0 {
			*ranges = append([]Setting{}, *ranges...) // Named, and so no longer nil.
			return nil
		}
		name := strings.ToLower(words[0])
		if _, err := caddy.GetModule("http.ip_sources." + name); err != nil {
			appendWords(ranges, words)
			return nil //nolint:nilerr // It is no module, so it is a range.
		}
		for range words[1:] {
			d.Prev()
		}
		source, err := caddyfile.UnmarshalModule(d, "http.ip_sources."+name)
		if err == nil {
			*sources = append(*sources, caddyconfig.JSONModuleObject(source, "source", name, nil))
		}
		return err
	}}
}

// loadIPSources loads the modules in a field of owner.
func loadIPSources[T any](ctx caddy.Context, owner *T, field string) (sources []caddyhttp.IPRangeSource, _ error) {
	// Loading empties the field, so it is done on a copy: a change of the modules is a change of policy.
	loaded, err := ctx.LoadModule(new(*owner), field)
	if err != nil {
		return nil, fmt.Errorf("trusted_ips: %w", err)
	}
	modules, _ := loaded.([]any)
	for _, module := range modules {
		source, _ := module.(caddyhttp.IPRangeSource)
		sources = append(sources, source)
	}
	return sources, nil
}

// addresses gives the test of whether an address is in an addressList.
func (v *values) addresses(option string, list []Setting, sources []caddyhttp.IPRangeSource) func(policy.Address) bool {
	words := v.words(option, list)
	named := slices.DeleteFunc(slices.Clone(words), func(word string) bool { return strings.EqualFold(word, "any") })
	everybody := len(named) < len(words)
	ranges, err := policy.ParseRanges(named...)
	if err != nil {
		v.failf("%s: %w; it also takes private_ranges and any", option, err)
	}
	return func(address policy.Address) bool {
		return everybody || address.In(ranges) ||
			slices.ContainsFunc(sources, func(source caddyhttp.IPRangeSource) bool { return address.In(source.GetIPRanges(sourceRequest)) })
	}
}

// sourceRequest is what a source of ranges is asked with. Trust is decided for jobs too, which have no request.
var sourceRequest = caddyhttp.PrepareRequest(&http.Request{URL: new(url.URL), Header: http.Header{}}, caddy.NewReplacer(), nil, nil)
