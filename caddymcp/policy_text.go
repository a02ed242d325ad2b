package caddymcp

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/caddyserver/caddy/v2"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"

	"github.com/caddywpmcp/caddy-wpmcp/internal/site"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
)

var (
	// secretOption matches the names under which nothing is shown. Of a module that gives trusted addresses, which
	// may be anybody's, only the name and the ranges are.
	secretOption = regexp.MustCompile(`(^|_)(secrets?|password|token|key|headers|fixed|file|sources)$`)
	// urlSecret matches a URL's user, password and query.
	urlSecret = regexp.MustCompile(`(https?://)(?:[^/\s]*@)?([^?\s]*)\S*`)
)

// describe gives the handler's options for one site. It goes by their JSON, so it misses none. Only a Setting has its
// placeholders filled in, since no Setting is a secret.
func (h *Handler) describe(replacer *caddy.Replacer) (site.Policy, error) {
	filled := json.MarshalToFunc(func(encoder *jsontext.Encoder, s Setting) error {
		return encoder.WriteToken(jsontext.String(strings.TrimSpace(replacer.ReplaceAll(string(s), ""))))
	})
	// These say where the site is, in which nodes may differ, or which policy it has.
	own := *h
	own.Upstream, own.URL, own.Enabled, own.Profiles, own.UseProfile = nil, "", "", nil, Setting(h.profile)
	raw, err := json.Marshal(&own, jsonv1.DefaultOptionsV1(), json.WithMarshalers(filled)) // A Handler is tagged for encoding/json.
	var all map[string]any
	if err == nil {
		err = json.Unmarshal(raw, &all)
	}
	if err != nil {
		return nil, err
	}
	described := site.Policy{}
	for name, value := range all {
		values := valuesOf(value, "", secretOption.MatchString(name))
		if _, isBlock := value.(map[string]any); isBlock {
			values = append(values, "on") // That `lockdown` is there at all matters more than what is in it.
		}
		if values != nil {
			described[name] = values
		}
	}
	return described, nil
}

// valuesOf writes each value within a JSON value after its path, such as "clients app secret". A default has none.
func valuesOf(value any, path string, secret bool) (values []string) {
	switch value := value.(type) {
	case map[string]any:
		for _, name := range slices.Sorted(maps.Keys(value)) {
			public := path == "" && (name == "source" || name == "ranges")
			values = append(values, valuesOf(value[name], path+name+" ", secret && !public || secretOption.MatchString(name))...)
		}
		if values == nil && path != "" {
			return []string{path + "on"}
		}
	case []any:
		for _, item := range value {
			values = append(values, itemValues(item, path, secret)...)
		}
	case string:
		if value != "" {
			return []string{textValue(value, path, secret)}
		}
	case nil:
	default:
		if text := fmt.Sprint(value); text != "false" && text != "0" {
			return []string{textValue(text, path, secret)}
		}
	}
	return values
}

// itemValues is valuesOf for an item of a list. One with a name goes under that, and any other is one value.
func itemValues(item any, path string, secret bool) (values []string) {
	if words, isText := item.(string); isText {
		for _, word := range policy.Words(words) {
			values = append(values, textValue(word, path, secret))
		}
		return values
	}
	object, _ := item.(map[string]any)
	for _, key := range []string{"id", "name", "path"} {
		if name, _ := object[key].(string); name != "" && !secret {
			delete(object, key)
			return valuesOf(object, path+name+" ", false)
		}
	}
	parts := valuesOf(item, "", secret)
	shown := make([]string, len(parts))
	for i, part := range parts {
		shown[i] = site.Shown(part)
	}
	if slices.Equal(shown, parts) {
		return []string{path + strings.Join(shown, ", ")}
	}
	return []string{site.Hidden(path+strings.Join(shown, ", "), strings.Join(parts, "\n"))}
}

// textValue shows a placeholder and never what it gives, and still notices when that changes.
func textValue(text, path string, secret bool) string {
	shown := urlSecret.ReplaceAllString(text, "$1$2")
	if secret {
		shown = "(hidden)"
	}
	if filled, _ := expandSecret("", text); filled != shown {
		return site.Hidden(path+shown, filled)
	}
	return path + shown
}
