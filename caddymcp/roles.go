package caddymcp

import (
	"maps"
	"regexp"
	"slices"

	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"

	"github.com/caddywpmcp/caddy-wpmcp/policy"
)

// Ceilings lists, for each name, the most tiers that its bearers may hold beside read.
type Ceilings map[string][]string

// ceilingOption reads lines of a name and its tiers.
func ceilingOption(name string, into *Ceilings) option {
	return option{syntax: name + " <tier>…", least: 2, most: many, repeats: true, read: func(_ *caddyfile.Dispenser, words []string) error {
		tiers := (*into)[words[0]]
		appendWords(&tiers, words[1:])
		put(into, words[0], tiers)
		return nil
	}}
}

func (c Ceilings) compile(v *values, option string) policy.Ceiling {
	ceiling := policy.Ceiling{Option: option}
	for _, name := range slices.Sorted(maps.Keys(c)) {
		_, err := literal(option, name)
		v.check(option+" "+name, err)
		ceiling.Add(name, v.tiers(option+" "+name, policy.Words(c[name]...)...))
	}
	return ceiling
}

var roleSlug = regexp.MustCompile(`^[^\s,*:=]+$`)

func (h *Handler) compileRoles(v *values) {
	for name := range h.Roles {
		if _, err := policy.ParseTiers(name); err == nil || !roleSlug.MatchString(name) {
			v.failf("role: %q is not a role: write one role's slug and then its tiers, as in `role shop_manager write publish`", name)
		}
	}
	h.base.Roles = h.Roles.compile(v, "role")
}
