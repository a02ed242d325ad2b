// Package policy decides what a caller may do. It performs no I/O.
package policy

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/go-json-experiment/json"
)

// Tiers is a set of tiers. No tier implies another.
type Tiers uint8

// The tiers.
const (
	Read      Tiers = 1 << iota // content and site structure
	PII                         // personal data and content that is not public
	Write                       // drafts, proposals, uploads and new terms
	Publish                     // anything that changes what a visitor sees
	Dangerous                   // permanent deletion, users, plugins, settings and code

	All = Read | PII | Write | Publish | Dangerous
)

var tierNames = []string{"read", "pii", "write", "publish", "dangerous"}

// ParseTiers reads tier names in any letter case, separated by commas or spaces.
func ParseTiers(lists ...string) (Tiers, error) {
	var set Tiers
	for _, name := range Words(lists...) {
		i := slices.Index(tierNames, strings.ToLower(name))
		if i < 0 {
			return 0, fmt.Errorf("unknown tier %q: the tiers are %s", name, All)
		}
		set |= 1 << i
	}
	return set, nil
}

// Words splits lists that people write with commas, spaces or both.
func Words(lists ...string) []string {
	return strings.FieldsFunc(strings.Join(lists, " "), func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
}

// Has reports whether t holds every tier of other.
func (t Tiers) Has(other Tiers) bool { return t&other == other }

// Each lists the tiers in the set, one by one.
func (t Tiers) Each() []Tiers {
	var each []Tiers
	for tier := Read; tier <= Dangerous; tier <<= 1 {
		if t.Has(tier) {
			each = append(each, tier)
		}
	}
	return each
}

// Names lists the names of the tiers in the set.
func (t Tiers) Names() []string {
	names := []string{}
	for i, name := range tierNames {
		if t.Has(1 << i) {
			names = append(names, name)
		}
	}
	return names
}

func (t Tiers) String() string { return strings.Join(t.Names(), ", ") }

// MarshalJSON writes the set as a list of names.
func (t Tiers) MarshalJSON() ([]byte, error) { return json.Marshal(t.Names()) }

// UnmarshalJSON reads a list of names.
func (t *Tiers) UnmarshalJSON(data []byte) (err error) {
	var names []string
	if err := json.Unmarshal(data, &names); err != nil {
		return err
	}
	*t, err = ParseTiers(names...)
	return err
}
