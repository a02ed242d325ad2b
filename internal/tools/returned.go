package tools

import (
	"cmp"
	"strings"

	"github.com/caddywpmcp/caddy-wpmcp/internal/audit"
	"github.com/caddywpmcp/caddy-wpmcp/internal/field"
)

// Thing is one item of a read's result, as its record names it. An empty Kind stands for Tool.Lists.
type Thing struct{ Kind, ID string }

// ThingAt is the thing that a target such as "post:7" names.
func ThingAt(target string) Thing {
	kind, id, _ := strings.Cut(target, ":")
	return Thing{kind, id}
}

// listed is a result that has items. Reply asks it for them, so that no result is parsed again.
type listed interface{ Things() []Thing }

// Things names the items, which are maps or have a method Thing.
func (l List[T]) Things() []Thing {
	things := make([]Thing, len(l.Items))
	for i := range l.Items {
		switch item := any(&l.Items[i]).(type) {
		case interface{ Thing() Thing }:
			things[i] = item.Thing()
		case *field.Map:
			things[i].ID = cmp.Or(item.String("id"), item.String("name")) // A pattern has no id.
		}
	}
	return things
}

// Returned names the things in the result of a built-in read, and counts its items. It goes by the result itself, so
// what a tool read and then withheld is not among them.
func (c *Call) Returned(result Result) (_ audit.Targets, count int) {
	switch {
	case !c.Tool.Hints.ReadOnly || c.Tool.Source != "":
		return "", 0
	case result.things == nil && c.Target != "":
		return audit.OneTarget(c.Target), 1
	}
	var set audit.TargetSet
	for _, thing := range result.things {
		if kind := cmp.Or(thing.Kind, c.Lists, c.Tool.Lists); kind != "" && thing.ID != "" {
			set.Add(kind, thing.ID)
		}
	}
	return set.Targets(), len(result.things)
}
