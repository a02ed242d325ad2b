package change

import (
	"bytes"
	"html"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/caddywpmcp/caddy-wpmcp/internal/blocks"
	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/field"
)

// Ignored names the fields, and the members of fields such as meta, that were sent with a new value and have not changed.
func (ch *Change) Ignored() (names []string) {
	for _, name := range ch.Scope {
		if ch.Sent[name].Kind() == '{' {
			members := ch.Sent.Object(name)
			for _, member := range ignored(ch.Before.Object(name), members, ch.After.Object(name), slices.Sorted(maps.Keys(members))) {
				names = append(names, name+"."+member)
			}
		} else {
			names = append(names, ignored(ch.Before, ch.Sent, ch.After, []string{name})...)
		}
	}
	return names
}

func ignored(before, sent, after field.Map, names []string) []string {
	return slices.DeleteFunc(names, func(name string) bool {
		// A null asks for the default. WordPress escapes the names of terms, so one that is sent again only looks new.
		return !sent.Has(name) || sent[name].Kind() == 'n' || !bytes.Equal(before[name], after[name]) ||
			field.Compare(field.Pick(sent, []string{name}), after, maps.Clone) == nil ||
			html.UnescapeString(after.String(name)) == html.UnescapeString(sent.String(name))
	})
}

// Unchanged reports whether the thing is in the state that it had before, as far as all that was sent can be read back.
func (ch *Change) Unchanged() bool {
	if ch.Before == nil || len(ch.Sent) == 0 || len(field.Pick(ch.Sent, ch.Scope)) < len(ch.Sent) {
		return false
	}
	// Two answers of WordPress's spell one value alike.
	return maps.EqualFunc(ch.Before, ch.After, func(a, b jsontext.Value) bool { return bytes.Equal(a, b) })
}

// noEffect is the error of a write that WordPress accepted and took nothing from. It is nil for any other.
func (o *Outcome) noEffect() error {
	if o.Step.Auxiliary || o.Step.Keep != "" || !o.Unchanged() {
		return nil
	}
	names := o.Ignored()
	if names == nil {
		return nil
	}
	return fault.NoEffect.Errorf("Nothing changed: WordPress accepted the request, but kept the old %s. "+
		"It filters out or respells some values, and a plugin may hold a field. Read it again to see what it has.", blocks.Clip(strings.Join(names, ", "), 300))
}
