package tools

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
)

// postChanged is the result of a change to a post.
type postChanged struct {
	Changed  `json:",embed"`
	Type     string `json:"type"`
	Status   string `json:"status,omitzero"`
	Version  string `json:"version,omitzero"`
	Link     string `json:"link,omitzero"`
	Proposal bool   `json:"proposal,omitzero"`
	Autosave *bool  `json:"autosave,omitzero"` // whether the block editor offers the proposal
	Note     string `json:"note,omitzero"`
}

// postWrite is one change to a post, or the making of one.
type postWrite struct {
	post   *post  // as it is; with ID 0 when it is new
	before Fields // its state; nil when it is new
	scope  []string
	sent   Fields
	terms  []*termChoice
	// exact marks an undo, which puts back what was there even if it was broken, and never becomes a proposal.
	exact bool
}

// postScope names the fields of a post's state. Those that cost WordPress work are in it only when they are written.
func postScope(written []string) []string {
	scope := append([]string{"title", "content", "status", "slug", "author", "parent"}, written...)
	if slices.Contains(written, "status") {
		scope = append(scope, "date") // Publishing sets it.
	}
	slices.Sort(scope)
	return slices.Compact(scope)
}

func (w *postWrite) summary() string {
	verb := "Edit"
	switch status := w.sent.String("status"); {
	case status == statusTrash:
		verb = "Trash"
	case status == statusFuture:
		verb = "Schedule"
	case status == statusPublish:
		verb = "Publish"
	case w.before == nil:
		verb = "Create"
	case w.post.Status == statusTrash:
		verb = "Restore"
	case w.post.Status == statusPublish && status != "":
		verb = "Unpublish"
	}
	summary := []string{verb + " " + w.post.label()}
	for _, choice := range w.terms {
		if choice.missing != nil {
			summary = append(summary, fmt.Sprintf("with the new %s %s", choice.taxonomy.Field, strings.Join(choice.missing, ", ")))
		}
	}
	return strings.Join(summary, ", ")
}

// apply makes the write, which check has passed.
func (w *postWrite) apply(ctx context.Context, c *Call) (Result, error) {
	change := &Change{
		Kind: "post", Type: w.post.kind.Name, Summary: w.summary(), Before: w.before, Sent: w.sent,
		Private: w.sent.String("status") == statusPrivate,
	}
	if w.before == nil {
		w.scope = postScope(slices.DeleteFunc(slices.Collect(maps.Keys(w.sent)), func(name string) bool { return name == "status" }))
	} else {
		change.Thing, change.Saved = strconv.Itoa(w.post.ID), shortDigest([]byte(w.post.Modified), 4)
	}
	change.Scope = w.scope
	afterwards, err := w.planTrash(ctx, c, change)
	if err != nil {
		return Result{}, err
	}
	var stored *post
	changed, err := c.apply(ctx, change, func() (_ Fields, err error) {
		if stored, err = w.send(ctx, c); err != nil {
			return nil, err
		}
		change.Thing = strconv.Itoa(stored.ID)
		return stored.state(w.scope), nil
	})
	if err != nil {
		return Result{}, err
	}
	result := postChanged{Changed: changed, Type: w.post.kind.Name, Status: stored.Status, Version: stored.version().String(), Link: stored.Link}
	result.Differences = slices.DeleteFunc(append(result.Differences, w.unasked(stored)...), func(d Difference) bool {
		// A new draft with a date looks like one that has none.
		return d.Field == "date" && d.Sent == stored.Date || d.Field == "date_gmt" && d.Sent == Fields(stored.Others).String(d.Field)
	})
	if afterwards != nil {
		result.warn(afterwards(stored))
	}
	result.warn(w.markdownWarning())
	notePage(c, w.post.kind.Name, stored.ID)
	return Reply(result)
}

// unasked reports fields that changed without being sent. WordPress filters the whole post at each
// save by a user who may not store any HTML, and a new date can publish a post or take it offline.
func (w *postWrite) unasked(stored *post) []Difference {
	unsent := slices.DeleteFunc([]string{"title", "content", "status"}, w.sent.Has)
	return compareStored(pickFields(w.before, unsent), stored.state(unsent), maps.Clone)
}

func (w *postWrite) send(ctx context.Context, c *Call) (*post, error) {
	for _, choice := range w.terms {
		if choice.missing != nil {
			if err := choice.create(ctx, c); err != nil {
				return nil, err
			}
			w.sent[choice.taxonomy.Field] = choice.value()
		}
	}
	req := wordpress.Request{Method: http.MethodPost, Route: w.post.route(), Query: postFieldsQuery(append(slices.Clip(w.scope), "link")), Body: w.body()}
	if w.before == nil {
		req.Route = w.post.kind.Route
	} else if w.sent.String("status") == statusTrash {
		req.Method, req.Body = http.MethodDelete, nil
	}
	stored, err := wordpress.Fetch[post](ctx, c.WP, req)
	if err == nil && stored.ID == 0 {
		err = &wordpress.Fault{Cause: errNoPost.Cause, Message: errNoPost.Message, Unknown: true}
	}
	return &stored, w.explain(c, err)
}

func (w *postWrite) body() jsontext.Value {
	body := w.sent
	// WordPress keeps a draft from taking a live page's address only when it is sent both of these.
	if w.before.Has("parent") && w.post.Slug != "" && (body.Has("slug") || body.Has("parent")) {
		body = mergeFields(Fields{"slug": w.before["slug"], "parent": w.before["parent"]}, body)
	}
	return body.JSON()
}

// explain marks a refusal that may have come after the post was saved, since WordPress checks meta only then.
func (w *postWrite) explain(c *Call, err error) error {
	refusal, refused := errors.AsType[*wordpress.Error](err)
	early := wordpress.Refused(err, "rest_invalid_param", "rest_cannot_create", "rest_cannot_edit", "rest_cannot_edit_others", "rest_cannot_publish",
		"rest_cannot_assign_term", "rest_cannot_assign_sticky", "rest_invalid_author", "rest_invalid_field", "rest_post_invalid_id", "empty_content")
	if !refused || early || !w.sent.Has("meta") {
		return err
	}
	return &wordpress.Fault{Cause: "partly_saved", Unknown: true,
		Message: c.exposure().Addresses(refusal.Error()) + " It saves a post's other fields before its meta."}
}
