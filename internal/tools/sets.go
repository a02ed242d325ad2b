package tools

import (
	"context"
	"slices"
	"strings"
)

// The tools that work on change sets.
const (
	StageChanges = "stage_changes"
	ApplyChanges = "apply_changes"
	UndoChange   = "undo_change"
)

// Sets plans the calls of those tools. Each step of a set is a call of its own, which only the gateway can authorize.
type Sets interface {
	MaxChanges() int
	PlanStaging(ctx context.Context, staging Staging) (Plan, error)
	// PlanApplying refuses a set that has another version than the one given, if one is.
	PlanApplying(ctx context.Context, id, version string, skipConflicts bool) (Plan, error)
	PlanUndoing(ctx context.Context, id string) (Plan, error)
}

// Staging is what to put into a change set.
type Staging struct {
	Title       string
	SetID       string // of a set to add to
	Calls       []Invocation
	Steps       []int // for each call, the number of the step that it comes from; nil for a replacement
	NotSearched []string
}

// Step is the number of the step that a call comes from, or 0.
func (s *Staging) Step(call int) int {
	if s.Steps == nil {
		return 0
	}
	return s.Steps[call]
}

// Stageable reports whether a call of the tool can be a step of a change set. A plugin's has no plan to review, and no undo.
func (t *Tool) Stageable() bool {
	return t.Source == "" && !t.Hints.ReadOnly && !strings.HasPrefix(t.Name, "job_") && !slices.Contains([]string{StageChanges, ApplyChanges}, t.Name)
}
