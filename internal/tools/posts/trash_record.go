package posts

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/caddywpmcp/caddy-wpmcp/internal/change"
	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/field"
	"github.com/caddywpmcp/caddy-wpmcp/internal/schema"
	"github.com/caddywpmcp/caddy-wpmcp/internal/tools"
	"github.com/caddywpmcp/caddy-wpmcp/internal/tools/people"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
)

// maxRestoredComments bounds a restore, since each comment costs a request.
const maxRestoredComments = 100

// trashRecord is what the REST API no longer tells of a post once it is in the trash. WordPress
// hides the post's comments with it, and only Restore in wp-admin shows them again by itself.
type trashRecord struct {
	Modified string         `json:"modified"` // of the post in the trash; with any other, somebody has moved it since
	Status   string         `json:"status"`
	Comments map[int]string `json:"comments"` // the status of each that was approved or held
	TooMany  bool           `json:"too_many,omitzero"`
}

func trashRecordName(p *Post) string { return "trashed " + strconv.Itoa(p.ID) }

// restorable reports whether the caller can bring the comments back. An update by anybody but a
// moderator would overwrite the commenter's address.
func (r *trashRecord) restorable(c *tools.Call) bool {
	return !r.TooMany && (len(r.Comments) == 0 || c.User.Can("moderate_comments"))
}

const restoreInAdmin = "Only Restore in wp-admin can bring this post back with its comments, so ask a person to do that."

// planTrash adds to steps, whose last saves the post, what must follow a move into or out of the trash. warning tells what
// of that failed.
func (w *postWrite) planTrash(ctx context.Context, c *tools.Call, steps change.Steps) (_ change.Steps, warning func(change.Outcomes) string, err error) {
	p, save := w.post, steps[len(steps)-1]
	note := &change.Step{Change: change.Change{Summary: "Note what the trash hides of the post"}, Keep: trashRecordName(p), Auxiliary: true, Optional: true}
	silent := func(change.Outcomes) string { return "" }
	switch {
	case w.sent.String("status") == statusTrash:
		if w.hidden.Status = p.Status; !w.hidden.restorable(c) {
			save.Final = restoreInAdmin
		}
		note.Body, note.Uses = field.From(w.hidden), []change.Use{{Step: len(steps) - 1, From: "modified", Into: "modified"}}
		return append(steps, note), func(outcomes change.Outcomes) string {
			if outcomes.Of(note).State != change.Applied {
				return "The gateway's store failed, so restoring the post may take wp-admin."
			}
			return save.Final
		}, nil
	case p.Status != statusTrash:
		return steps, silent, nil
	case p.trashed == nil:
		// Nothing tells which of the hidden comments were approved, and which were spam.
		hidden, err := newTrashRecord(ctx, c, p.ID, "post-trashed")
		if err == nil && len(hidden.Comments) > 0 {
			err = fault.RestoreInAdmin.Errorf(restoreInAdmin)
		}
		return steps, silent, err
	case !p.trashed.restorable(c):
		return nil, nil, fault.RestoreInAdmin.Errorf(restoreInAdmin)
	}
	comments, err := p.trashed.restoreComments(ctx, c)
	return append(append(steps, note), comments...), func(outcomes change.Outcomes) string {
		for _, comment := range comments {
			if err := outcomes.Of(comment).Err; err != nil {
				return fmt.Sprintf("The post is back, but some of its comments are still hidden: %s Approve them with moderate_comment; it had %v.",
					c.Exposure().Addresses(err.Error()), p.trashed.Comments)
			}
		}
		return ""
	}, err
}

// newTrashRecord notes those of a post's comments that have the status.
func newTrashRecord(ctx context.Context, c *tools.Call, id int, status string) (trashRecord, error) {
	record := trashRecord{Comments: map[int]string{}}
	comments, err := wordpress.List[field.Map](ctx, c.WP, people.CommentsRoute, allComments(url.Values{
		"post": {strconv.Itoa(id)}, "status": {status}, "_fields": {"id,status"},
	}))
	if refusal, ok := errors.AsType[*wordpress.Error](err); ok && refusal.Status < http.StatusInternalServerError {
		return record, nil // Plugins that turn comments off close the route.
	}
	for _, comment := range comments.Items {
		record.Comments[comment.Int("id")] = comment.String("status")
	}
	record.TooMany = comments.Total > maxRestoredComments
	return record, err
}

// allComments widens a query to pingbacks and editors' notes, which the trash hides too.
func allComments(query url.Values) url.Values {
	query.Set("type", "all")
	query.Set("per_page", strconv.Itoa(maxRestoredComments))
	return query
}

func (r *trashRecord) restoreComments(ctx context.Context, c *tools.Call) (steps change.Steps, err error) {
	if len(r.Comments) == 0 {
		return nil, nil
	}
	hidden, err := wordpress.Get[[]field.Map](ctx, c.WP, people.CommentsRoute, allComments(url.Values{
		"include": {tools.JoinIDs(slices.Sorted(maps.Keys(r.Comments)))}, "status": {"post-trashed"},
		"context": {"edit"}, "_fields": {"id," + strings.Join(people.CommenterFields, ",")},
	}))
	for _, comment := range hidden {
		update := wordpress.Request{Method: http.MethodPost, Route: people.CommentsRoute + "/" + comment.String("id"), Query: url.Values{"_fields": {"id"}}}
		body := field.Map{"status": schema.Quote(r.Comments[comment.Int("id")])}
		people.KeepCommenter(&update, body, comment)
		steps = append(steps, &change.Step{Change: change.Change{Summary: "Restore comment " + comment.String("id")}, Request: update, Body: body, Auxiliary: true, Optional: true})
	}
	return steps, err
}
