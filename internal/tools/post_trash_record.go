package tools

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

	"github.com/caddywpmcp/caddy-wpmcp/internal/schema"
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

func trashRecordName(p *post) string { return "trashed " + strconv.Itoa(p.ID) }

// recallTrashed gives a post in the trash its record, if there is one.
func recallTrashed(ctx context.Context, c *Call, p *post) error {
	if p.Status != statusTrash {
		return nil
	}
	record, err := loadKept[trashRecord](ctx, c, trashRecordName(p))
	if record != nil && record.Modified == p.Modified {
		p.trashed = record
	}
	return err
}

// restorable reports whether the caller can bring the comments back. An update by anybody but a
// moderator would overwrite the commenter's address.
func (r *trashRecord) restorable(c *Call) bool {
	return !r.TooMany && (len(r.Comments) == 0 || c.User.Can("moderate_comments"))
}

const restoreInAdmin = "Only Restore in wp-admin can bring this post back with its comments, so ask a person to do that."

// planTrash prepares a write that moves a post into or out of the trash. It returns what must follow
// the write, which gives a warning if it fails, or nil for any other write.
func (w *postWrite) planTrash(ctx context.Context, c *Call, change *Change) (afterwards func(stored *post) (warning string), err error) {
	p, settled := w.post, context.WithoutCancel(ctx)
	switch {
	case w.sent.String("status") == statusTrash:
		record, err := newTrashRecord(ctx, c, p, "all")
		if !record.restorable(c) {
			change.Final = restoreInAdmin
		}
		return func(stored *post) string {
			if record.Modified = stored.Modified; keep(settled, c, trashRecordName(p), record) != nil {
				return "The gateway's store failed, so restoring the post may take wp-admin."
			}
			return change.Final
		}, err
	case p.Status != statusTrash:
		return nil, nil
	case p.trashed == nil:
		// Nothing tells which of the hidden comments were approved, and which were spam.
		hidden, err := newTrashRecord(ctx, c, p, "post-trashed")
		if err == nil && len(hidden.Comments) > 0 {
			err = Fail("restore_in_admin", restoreInAdmin)
		}
		return nil, err
	case !p.trashed.restorable(c):
		return nil, Fail("restore_in_admin", restoreInAdmin)
	}
	return func(*post) string {
		_ = c.Site.dropChange(settled, trashRecordName(p)) // A record that stays no longer fits the post.
		if err := p.trashed.restoreComments(settled, c); err != nil {
			return fmt.Sprintf("The post is back, but some of its comments are still hidden: %s Approve them with moderate_comment; it had %v.",
				c.exposure().Addresses(err.Error()), p.trashed.Comments)
		}
		return ""
	}, nil
}

// newTrashRecord notes a post with those of its comments that have the status.
func newTrashRecord(ctx context.Context, c *Call, p *post, status string) (trashRecord, error) {
	record := trashRecord{Status: p.Status, Comments: map[int]string{}}
	resp, err := c.WP.Do(ctx, wordpress.Request{Route: commentsRoute, Query: allComments(url.Values{
		"post": {strconv.Itoa(p.ID)}, "status": {status}, "_fields": {"id,status"},
	})})
	if refusal, ok := errors.AsType[*wordpress.Error](err); ok && refusal.Status < http.StatusInternalServerError {
		return record, nil // Plugins that turn comments off close the route.
	}
	if err != nil {
		return record, err
	}
	comments, err := wordpress.Decode[[]Fields](resp)
	for _, comment := range comments {
		record.Comments[comment.Int("id")] = comment.String("status")
	}
	record.TooMany = resp.Total() > maxRestoredComments
	return record, err
}

// allComments widens a query to pingbacks and editors' notes, which the trash hides too.
func allComments(query url.Values) url.Values {
	query.Set("type", "all")
	query.Set("per_page", strconv.Itoa(maxRestoredComments))
	return query
}

func (r *trashRecord) restoreComments(ctx context.Context, c *Call) error {
	if len(r.Comments) == 0 {
		return nil
	}
	hidden, err := wordpress.Get[[]Fields](ctx, c.WP, commentsRoute, allComments(url.Values{
		"include": {joinIDs(slices.Sorted(maps.Keys(r.Comments)))}, "status": {"post-trashed"},
		"context": {"edit"}, "_fields": {"id," + strings.Join(commenterFields, ",")},
	}))
	for _, comment := range hidden {
		update := wordpress.Request{Method: http.MethodPost, Route: commentsRoute + "/" + comment.String("id"), Query: url.Values{"_fields": {"id"}}}
		body := Fields{"status": schema.Quote(r.Comments[comment.Int("id")])}
		keepCommenter(&update, body, comment)
		update.Body = body.JSON()
		if _, err := c.WP.Do(ctx, update); err != nil {
			return err
		}
	}
	return err
}
