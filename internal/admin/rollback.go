package admin

import (
	"context"
	"slices"
	"time"

	"github.com/caddywpmcp/caddy-wpmcp/internal/audit"
	"github.com/caddywpmcp/caddy-wpmcp/internal/change"
	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/gateway"
	"github.com/caddywpmcp/caddy-wpmcp/internal/tools/builtin"
)

// RollbackRequest names all that one connection did since a time. The connection may have ended.
type RollbackRequest struct {
	Connection string    `json:"connection"`
	Since      time.Time `json:"since,omitzero"`
	DryRun     bool      `json:"dry_run"`
}

// RollbackReport is a rollback's plan, or what became of it. Each list is newest first.
type RollbackReport struct {
	DryRun bool `json:"dry_run"`
	// Undone are the changes that were undone or, in a dry run, would be.
	Undone        []gateway.Problem `json:"undone"`
	AlreadyUndone int               `json:"already_undone"`
	// Kept are the changes that stay, most often because somebody has edited the thing since.
	Kept []gateway.Problem `json:"kept"`
	// Irreversible are permanent deletions and the calls of plugins' tools.
	Irreversible []gateway.Problem `json:"irreversible"`
	// Stopped says why the rollback ended early. Repeating it goes on from there.
	Stopped string `json:"stopped,omitzero"`
}

// Rollback undoes a connection's changes as the request's person, who is its user or an administrator.
func Rollback(ctx context.Context, req *gateway.Request, request RollbackRequest) (RollbackReport, error) {
	report := RollbackReport{DryRun: request.DryRun}
	if request.Connection = normalID(request.Connection); request.Connection == "" || req.Actor != gateway.Person {
		return report, mistake("name the connection with --connection, and a WordPress user with --user")
	}
	entries, err := changesOf(ctx, req, request, &report)
	if err != nil {
		return report, err
	}
	undos, stopped, err := req.Rollback(ctx, entries, request.DryRun)
	if report.Stopped = stopped.Error; err != nil && report.Stopped == "" {
		return report, err
	}
	for _, item := range undos {
		row := gateway.Problem{Target: item.Target, Summary: item.Summary, Reason: item.Reason, Error: item.Error}
		switch {
		case item.Reason == string(fault.AlreadyUndone):
			report.AlreadyUndone++
		case item.Reason == string(fault.NotUndoable):
			report.Irreversible = append(report.Irreversible, row)
		case item.State == change.ItemApplied, item.State == change.ItemPending && request.DryRun:
			report.Undone = append(report.Undone, row)
		default:
			report.Kept = append(report.Kept, row)
		}
	}
	return report, nil
}

// changesOf lists the changes that stand, newest first. A change and its undo that both fall in the time cancel out.
func changesOf(ctx context.Context, req *gateway.Request, request RollbackRequest, report *RollbackReport) ([]*change.Entry, error) {
	recorded, err := recordedChanges(ctx, req, request, report)
	if err != nil {
		return nil, err
	}
	history := req.History()
	entries, err := history.Entries(ctx)
	if err != nil {
		return nil, err
	}
	own := Manages(req)
	if connection, err := req.Connections.Get(ctx, request.Connection); err == nil {
		own = Sees(req, connection.UserID, connection.Created)
	}
	entries = slices.DeleteFunc(entries, func(e *change.Entry) bool {
		return e.Connection != request.Connection && !recorded[e.ID] || e.Time.Before(request.Since) || !own && !e.VisibleTo(req.Caller.User)
	})
	if len(entries)+len(recorded)+len(report.Irreversible) == 0 && request.Since.IsZero() {
		return nil, mistake("%s has no change by the connection %.40q that you may see; `caddy wpmcp connection list` shows the ids, "+
			"and `caddy wpmcp audit list --changes --json` also those that have ended", req.URL, request.Connection)
	}
	undos := map[string]bool{}
	for _, e := range entries {
		undos[e.UndoneBy] = true
	}
	return slices.DeleteFunc(entries, func(e *change.Entry) bool {
		if history.FollowUndos(ctx, e); e.UndoneBy != "" && !undos[e.ID] {
			report.AlreadyUndone++
		}
		return e.UndoneBy != "" || undos[e.ID]
	}), nil
}

// recordedChanges reads the trail, which alone has the calls of plugins' tools, and the connection of a change in format 1.
func recordedChanges(ctx context.Context, req *gateway.Request, request RollbackRequest, report *RollbackReport) (map[string]bool, error) {
	req.Trail.Flush()
	recorded := map[string]bool{}
	query := RecordQuery{Filter: audit.Filter{Connection: request.Connection, Since: request.Since, Event: audit.EventCall}, Limit: audit.MaxPage}
	for {
		page, err := ListRecords(ctx, req, query)
		for _, record := range page.Records {
			changes := slices.ContainsFunc(record.Tiers, func(tier string) bool { return tier != "read" && tier != "pii" })
			if record.Change != "" {
				recorded[record.Change] = true
			} else if changes && record.Outcome != audit.Refused && record.Reason != string(fault.BadArguments) && builtin.Catalogue().Find(record.Tool) == nil {
				report.Irreversible = append(report.Irreversible, gateway.Problem{
					Summary: record.Tool + " at " + record.Time.UTC().Format(time.RFC3339), Reason: string(fault.NotUndoable), Error: "A plugin's tool has no undo.",
				})
			}
		}
		if query.Cursor = page.Older; err != nil || page.Older == "" {
			return recorded, err
		}
	}
}
