package change

import (
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/caddywpmcp/caddy-wpmcp/internal/field"
)

// Main is the step that the others serve, or nil.
func (steps Steps) Main() *Step {
	if at := slices.IndexFunc(steps, func(step *Step) bool { return !step.Auxiliary }); at >= 0 {
		return steps[at]
	}
	return nil
}

// edit gives the last step if it is one plain request that edits one thing, and the others only make what it uses.
func (steps Steps) edit() *Step {
	step := steps[len(steps)-1]
	if step != steps.Main() || step.Source == nil || step.Sent == nil || step.Send != nil || step.Source.Complete != nil || step.Load != nil {
		return nil
	}
	return step
}

// update is edit for a request that sends fields, which a trashing does not.
func (steps Steps) update() *Step {
	if step := steps.edit(); step != nil && step.Request.Method == http.MethodPost {
		return step
	}
	return nil
}

// Merge makes one write of two plans for the same thing, of which next was planned on what steps would leave. It gives nil
// if they must be made one after the other.
func (steps Steps) Merge(next Steps) Steps {
	first, second := steps.update(), next.update()
	if first == nil || second == nil || first.Request.Route != second.Request.Route || first.Undoes != "" || second.Undoes != "" ||
		first.Sent.Has("source") || second.Sent.Has("source") || // A template's reset takes nothing beside it.
		slices.ContainsFunc(first.Uses, func(use Use) bool { return second.Sent.Has(use.Into) }) {
		return nil
	}
	both, source := *first, *first.Source
	both.Before, both.Sent, both.Body = field.Merge(second.Before, first.Before), mergeSent(first.Sent, second.Sent), mergeSent(first.Body, second.Body)
	both.Scope = slices.Compact(slices.Sorted(slices.Values(slices.Concat(first.Scope, second.Scope))))
	both.Request.Query = withFields(first.Request.Query, second.Request.Query)
	both.Private, both.SavesInParts = first.Private || second.Private, first.SavesInParts || second.SavesInParts
	if second.Sent.Has("status") {
		both.Summary = second.Summary // It says that the thing goes live, or offline.
	}
	if both.Final == "" {
		both.Final = second.Final
	}
	both.Uses = slices.Clone(first.Uses)
	for _, use := range second.Uses {
		use.Step += len(steps) - 1
		both.Uses = append(both.Uses, use)
	}
	source.Scope, source.Query, source.Version = both.Scope, withFields(source.Query, second.Source.Query), field.Digest(both.Before)+both.Saved
	both.Source = &source
	return slices.Concat(steps[:len(steps)-1], next[:len(next)-1], Steps{&both})
}

// mergeSent is field.Merge, but WordPress saves meta member by member.
func mergeSent(first, second field.Map) field.Map {
	both := field.Merge(first, second)
	if first.Has("meta") && second.Has("meta") {
		both["meta"] = field.Merge(first.Object("meta"), second.Object("meta")).JSON()
	}
	return both
}

func withFields(query, other url.Values) url.Values {
	names := strings.Split(query.Get("_fields")+","+other.Get("_fields"), ",")
	query = maps.Clone(query)
	query.Set("_fields", strings.Join(slices.Compact(slices.Sorted(slices.Values(names))), ","))
	return query
}
