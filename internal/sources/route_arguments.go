package sources

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/caddywpmcp/caddy-wpmcp/internal/field"
	"github.com/caddywpmcp/caddy-wpmcp/internal/schema"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
)

// Argument is one that the operator declares for a route, in place of any of that name in WordPress's index.
type Argument struct {
	Name        string `json:"-"`
	Type        string `json:"type"`
	Required    bool   `json:"required,omitzero"`
	Description string `json:"description,omitzero"`
}

var (
	argumentTypes = []string{"string", "integer", "number", "boolean", "array", "object"}
	argumentName  = regexp.MustCompile(`^[a-zA-Z0-9][\w-]{0,63}$`)
)

func (r *Route) checkArguments() error {
	names := slices.Sorted(maps.Keys(r.Fixed))
	for _, arg := range r.Arguments {
		if !slices.Contains(argumentTypes, arg.Type) {
			return fmt.Errorf("the argument %s cannot have the type %q: use one of %s", arg.Name, arg.Type, strings.Join(argumentTypes, ", "))
		}
		names = append(names, arg.Name)
	}
	for i, name := range names {
		switch {
		case !argumentName.MatchString(name) || steers.MatchString(name):
			return fmt.Errorf("%q cannot be an argument's name: write up to 64 letters, digits, - and _, with no _ first, and not rest_route", name)
		case slices.ContainsFunc(names[:i], func(other string) bool { return strings.EqualFold(other, name) }):
			return fmt.Errorf("the argument %s is given twice: keep one", name)
		case r.Fixed.Has(name) && strings.Contains(r.Path, "{"+name+"}"):
			return fmt.Errorf("%s is a part of the path: to fix it, write its value there", name)
		}
	}
	return nil
}

// misfixed says why the route is withheld: a fixed argument is nearly one that it declares, which the agent could then set.
func (r *Route) misfixed(indexed jsontext.Value) string {
	declared := schema.Members(indexed)
	free := slices.DeleteFunc(slices.Sorted(maps.Keys(declared)), r.Fixed.Has)
	for _, name := range slices.Sorted(maps.Keys(r.Fixed)) {
		if meant := policy.Nearest(name, free); meant != "" && !declared.Has(name) {
			return fmt.Sprintf("`fixed %s` may have meant its argument %s, which the agent could set; correct it, or fix both", name, meant)
		}
	}
	return ""
}

// withOwnArguments adds the operator's arguments to those of the index.
func (r *Route) withOwnArguments(indexed jsontext.Value) jsontext.Value {
	if len(r.Arguments) == 0 {
		return indexed
	}
	all := field.Merge(schema.Members(indexed), nil)
	for _, arg := range r.Arguments {
		all[arg.Name] = field.Encode(arg)
	}
	return all.JSON()
}
