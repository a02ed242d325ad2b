package caddymcp

import (
	"cmp"
	stdjson "encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"

	"github.com/caddywpmcp/caddy-wpmcp/internal/sources"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
	"github.com/caddywpmcp/caddy-wpmcp/policy/rule"
)

// wordError is a mistake that shows only once the whole directive is known. Its word leads back to its line.
type wordError struct {
	option, word string // option may be empty
	error
}

// atWord gives the error the line of the directive that has its word, or else the first.
func (e *wordError) atWord(directive caddyfile.Segment) error {
	word, option := strings.ToLower(e.word), ""
	for i, token := range directive {
		text := strings.ToLower(token.Text)
		if i > 0 && (token.File != directive[i-1].File || token.Line != directive[i-1].Line+directive[i-1].NumLineBreaks()) {
			option = text
		}
		if e.option == "" && strings.Contains(text, word) || e.option == option && (text == word || slices.Contains(policy.Words(text), word)) {
			return atLine(e.error, token)
		}
	}
	return atLine(e.error, directive[0])
}

// reference is one that an option makes, with the word that makes it.
type reference struct {
	sources.Reference

	option, word string
}

// references lists all that the compiled handler's restrictions name.
func (h *Handler) references() (all []reference) {
	add := func(option, by string, patterns policy.Patterns, harmless bool) {
		for _, pattern := range patterns {
			all = append(all, reference{sources.Reference{By: by, Tools: policy.Patterns{pattern}, Harmless: harmless}, option, pattern})
		}
	}
	add("tools", "tools only", h.base.Tools.Only, true)
	add("tools", "tools except", h.base.Tools.Except, false)
	add("require_approval", "require_approval", h.base.Approval.Tools, false)
	for _, g := range h.Guards {
		for _, argument := range policy.Words(g.Arguments...) {
			all = append(all, reference{sources.Reference{
				By: "guard " + g.Kind + " " + g.Tool, Tools: policy.Patterns{policy.Slug(g.Tool)}, Argument: argument, Guard: true, Harmless: g.ReportOnly,
			}, "guard", g.Tool})
		}
	}
	for i, deny := range h.Deny {
		for _, mention := range rule.Mentions(deny.Expression) {
			all = append(all, reference{sources.Reference{
				By: "deny rule " + cmp.Or(deny.Name, strconv.Itoa(i+1)), Tools: mention.Tools, Argument: mention.Argument, Value: mention.Value, Harmless: deny.ReportOnly,
			}, "deny", deny.Expression})
		}
	}
	return all
}

// drafts are copies of the directive and of each profile, compiled as far as can be before the load. Those that have
// other mistakes are left out, for compile to report.
func (h *Handler) drafts() (all []*Handler) {
	own, _ := h.asProfile()
	for _, name := range append([]string{""}, slices.Sorted(maps.Keys(h.Profiles))...) {
		if draft, err := h.Profiles[name].over(own); err == nil && draft.compile(unexpanded) == nil {
			draft.profile, all = name, append(all, draft)
		}
	}
	return all
}

// checkReferences finds a restriction that names nothing. Profiles share lines, so it is enough that a line
// means something in one of them.
func checkReferences(drafts []*Handler) *wordError {
	var failures []*wordError
	var keys []string
	sound := map[string]bool{}
	for _, h := range drafts {
		for _, r := range h.references() {
			key := fmt.Sprint(r.option, r.word, r.Tools, r.Argument, r.Value)
			err := cmp.Or(r.checkTier(), h.base.Plugins.Sources.Check(r.Reference))
			if sound[key] = sound[key] || err == nil; err != nil {
				failures, keys = append(failures, &wordError{r.option, r.word, h.inProfile(err)}), append(keys, key)
			}
		}
	}
	if at := slices.IndexFunc(keys, func(key string) bool { return !sound[key] }); at >= 0 {
		return failures[at]
	}
	return checkClaims(drafts)
}

// checkClaims finds a rule on claims where no caller has any.
func checkClaims(drafts []*Handler) *wordError {
	if slices.ContainsFunc(drafts, func(h *Handler) bool { return h.JWT != nil }) {
		return nil
	}
	for _, h := range drafts {
		for _, deny := range h.Deny {
			if strings.Contains(deny.Expression, "claims") && rule.ReadsClaims(deny.Expression) {
				return &wordError{"deny", deny.Expression, h.inProfile(errors.New("deny: only an identity provider's JWTs have claims: add a `jwt` block, or remove the rule"))}
			}
		}
	}
	return nil
}

// checkTier finds a misspelt tier, which would pass for the name of a tool.
func (r reference) checkTier() error {
	if meant := policy.Nearest(r.word, policy.All.Names()); r.option == "require_approval" && meant != "" && !strings.Contains(r.word, "*") {
		return fmt.Errorf("require_approval: %q is not a tier; did you mean %q? For a plugin's tool of this name, write %s*", r.word, meant, r.word)
	}
	return nil
}

func (h *Handler) inProfile(err error) error {
	if h.profile == "" {
		return err
	}
	return fmt.Errorf("profile %s: %w", h.profile, err)
}

// checkLists finds a list that is there and names nothing, which would pass for the default and so allow more.
func (h *Handler) checkLists(v *values) {
	o := cmp.Or(h.OAuth, &OAuth{})
	lists := map[string][]string{
		"auth": h.Auth, "capability": h.Capabilities, "tools only": h.ToolsOnly, "console": h.Console,
		"only_clients": o.OnlyClients, "redirect_hosts": o.RedirectHosts,
	}
	for _, g := range h.Guards {
		lists["guard "+g.Tool], lists["guard "+g.Tool+": under"] = g.Arguments, g.Under
	}
	for name, words := range lists {
		if words != nil && len(policy.Words(words...)) == 0 {
			v.failf("%s is empty, and would restrict nothing: name something, or leave it out", name)
		}
	}
	checkStatic(v, "trusted_ips", h.TrustedSourcesRaw)
	for _, trust := range o.Trust {
		checkStatic(v, "trust", cmp.Or(trust, &ClientTrust{}).SourcesRaw)
	}
	words := (&values{expand: withoutPlaceholders}).words("", h.TrustedIPs)
	isAny := func(word string) bool { return strings.EqualFold(word, "any") }
	if slices.ContainsFunc(words, isAny) && len(slices.DeleteFunc(words, isAny))+len(h.TrustedSourcesRaw) > 0 {
		v.failf("trusted_ips has `any`, so its ranges restrict nothing: remove either")
	}
}

// checkStatic holds the ranges of Caddy's `static` source to the same rules as those that are written directly.
func checkStatic(v *values, option string, sources []stdjson.RawMessage) {
	for _, raw := range sources {
		var static struct {
			Source string    `json:"source"`
			Ranges []Setting `json:"ranges"`
		}
		if stdjson.Unmarshal(raw, &static) == nil && static.Source == "static" {
			parseList(v, option, policy.ParseRanges, (&values{expand: withoutPlaceholders}).words(option, static.Ranges))
		}
	}
}
