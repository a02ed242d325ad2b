package fault

// The reasons of change sets.
var (
	SetNotFound    = failure("set_not_found", "There is no such change set that this user may see.")
	SetClosed      = failure("set_closed", "The change set has been applied, undone or discarded, so this can no longer be done to it.")
	SetConflicts   = refusal("set_conflicts", "Some changes of the set can no longer be made as they were staged, so none was sent.")
	SetTooLarge    = refusal("set_too_large", "The change set would pass `max_changes`, or its limit of size.")
	NothingToStage = failure("nothing_to_stage", "No step would change anything. `problems` says why.")
	NotStageable   = failure("not_stageable", "A change set takes only built-in tools that change WordPress.")
	TargetChanged  = refusal("target_changed", "The target of one change of a set has been saved since the change was staged.")
)
