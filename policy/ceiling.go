package policy

import (
	"maps"
	"slices"
	"strings"
)

// Ceiling caps tiers by who the user is. The zero value caps nobody.
type Ceiling struct {
	// Option is the Caddyfile's word for it, such as "role". Messages also use it for the kind of name.
	Option string
	// Tiers are the most that the bearer of a name may hold beside Read. Names are in lower case.
	Tiers map[string]Tiers
}

// Add lets the bearers of a name hold more tiers.
func (c *Ceiling) Add(name string, tiers Tiers) {
	if c.Tiers == nil {
		c.Tiers = map[string]Tiers{}
	}
	c.Tiers[strings.ToLower(name)] |= tiers
}

// For is the most that a user with the names may hold. Names add up, as WordPress's roles do.
func (c Ceiling) For(names []string) Tiers {
	if len(c.Tiers) == 0 {
		return All
	}
	most := Read
	for _, name := range names {
		most |= c.Tiers[strings.ToLower(name)]
	}
	return most
}

// Highest is the most that anybody may hold.
func (c Ceiling) Highest() Tiers { return c.For(slices.Collect(maps.Keys(c.Tiers))) }

// Who lists the names whose bearers may hold the tiers. It is empty if everybody may.
func (c Ceiling) Who(tiers Tiers) []string {
	if tiers == Read {
		return nil
	}
	return slices.DeleteFunc(slices.Sorted(maps.Keys(c.Tiers)), func(name string) bool { return !c.Tiers[name].Has(tiers) })
}

// limit is a ceiling, as it bears on one user.
type limit struct {
	option string
	most   Tiers
}

// Cap takes from Granted what the ceiling keeps from a user with the names. With several ceilings, each holds.
func (a *Access) Cap(c Ceiling, names []string) {
	if most := c.For(names); most != All {
		a.Granted &= most
		a.limits = append(slices.Clip(a.limits), limit{c.Option, most})
	}
}

// cappedBy finds a ceiling for which the caller lacks some of the tiers, and those tiers.
func (a *Access) cappedBy(tiers Tiers) (option string, lacking Tiers) {
	for _, l := range a.limits {
		if lacking := tiers &^ a.Granted &^ l.most; lacking != 0 {
			return l.option, lacking
		}
	}
	return "", 0
}
