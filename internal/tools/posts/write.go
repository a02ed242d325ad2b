package posts

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/caddywpmcp/caddy-wpmcp/internal/change"
	"github.com/caddywpmcp/caddy-wpmcp/internal/field"
	"github.com/caddywpmcp/caddy-wpmcp/internal/integrations"
	"github.com/caddywpmcp/caddy-wpmcp/internal/schema"
	"github.com/caddywpmcp/caddy-wpmcp/internal/tools"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
)

// postChanged is the result of a change to a post.
type postChanged struct {
	tools.Changed `json:",embed"`
	Type          string `json:"type"`
	Status        string `json:"status,omitzero"`
	Version       string `json:"version,omitzero"`
	Link          string `json:"link,omitzero"`
	Proposal      bool   `json:"proposal,omitzero"`
	Autosave      *bool  `json:"autosave,omitzero"` // whether the block editor offers the proposal
	Note          string `json:"note,omitzero"`

	CreatedTerms []createdTerm `json:"created_terms,omitempty"`
}

type createdTerm struct {
	Taxonomy string         `json:"taxonomy"`
	ID       jsontext.Value `json:"id"`
	Name     string         `json:"name"`
}

// postWrite is one change to a post, or the making of one.
type postWrite struct {
	post   *Post     // as it is; with ID 0 when it is new
	before field.Map // its state; nil when it is new
	scope  []string
	source *change.Source
	hidden trashRecord // what trashing the post would hide
	sent   field.Map
	terms  []*termChoice
	// namespaces are those of the site's REST API, which tell its plugins. A new post has none.
	namespaces []string
	// writesBody marks an edit of the content, for which a page builder's data is read along.
	writesBody bool
	plugins    *integrations.Write
	// dateWarning says that the date gave the post another status than the call named or the post had.
	dateWarning string
	// exact marks an undo, which puts back what was there even if it was broken, and never becomes a proposal.
	exact bool
}

// postScope names the fields of a post's state. Those that cost WordPress work are in it only when they are written.
func postScope(written []string) []string {
	scope := append([]string{"title", "content", "status", "slug", "author", "parent"}, integrations.Scope(written)...)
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
	case status == statusFuture && w.post.Status != statusPublish:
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

// read locks the post, and reads the fields in scope and some more.
func (w *postWrite) read(ctx context.Context, c *tools.Call, typeName string, id int, more ...string) (err error) {
	if w.namespaces, err = integrations.Namespaces(ctx, c); err != nil { // First, so that the post's own read is the last.
		return err
	}
	if w.writesBody && slices.Contains(w.namespaces, integrations.ElementorNamespace) {
		more = append(slices.Clip(more), integrations.Elementor)
		c.Findings().Builder.Store(true)
	}
	if err = c.Locks.Take(ctx, postTarget(id)); err == nil { // Two edits must not both build on the same text.
		w.post, err = ReadPost(ctx, c, typeName, id, slices.Concat(w.scope, more)...)
	}
	if err == nil {
		if w.writesBody && integrations.ElementorData(w.post.Others) != nil {
			w.scope = postScope(append(w.scope, integrations.Elementor))
		}
		err = w.post.addPluginFields(ctx, c, w.scope)
	}
	if err != nil {
		return err
	}
	w.before = w.post.state(w.scope)
	source := change.Source{Kind: "post", Lock: postTarget(id), Route: w.post.route(), Query: postFieldsQuery(w.scope), Scope: w.scope, Complete: w.completer(c)}
	w.source = source.Stamp(c.WP, w.before, w.post.saved())
	return nil
}

// saved changes with each save of the post.
func (p *Post) saved() string { return shortDigest([]byte(p.Modified), 4) }

// postIn reads an answer of WordPress's. One that is no post gives a post with ID 0.
func postIn(answer jsontext.Value) *Post {
	p, _ := wordpress.Decode[Post](&wordpress.Response{Body: answer})
	return &p
}

func init() {
	tools.Undoers["post"], tools.Undoers["proposal"] = undoPost, undoProposal
	change.Kinds["post"] = change.Kind{Texts: proposalFields, State: func(answer jsontext.Value, scope []string) (field.Map, string) {
		if p := postIn(answer); p.ID != 0 {
			return p.state(scope), p.saved()
		}
		return nil, ""
	}}
	// Another call may be quicker, or the database may take two spellings for one.
	change.Kinds["term"] = change.Kind{Existing: func(refusal *wordpress.Error) jsontext.Value {
		if id := field.Parse(refusal.Data)["term_id"]; refusal.Code == "term_exists" && id != nil {
			return field.Map{"id": id}.JSON()
		}
		return nil
	}}
}

// plan checks the write, and gives its steps: the new terms, the post, and what follows a move into or out of the trash.
func (w *postWrite) plan(ctx context.Context, c *tools.Call) (tools.Plan, error) {
	if err := w.check(ctx, c); err != nil {
		return tools.Plan{}, err
	}
	save := w.step()
	w.plugins.Attach(save, w.completer(c))
	var steps change.Steps
	for _, choice := range w.terms {
		for _, name := range choice.missing {
			save.Uses = append(save.Uses, change.Use{Step: len(steps), From: "id", Into: choice.taxonomy.Field})
			steps = append(steps, newTermStep(choice.taxonomy, name))
		}
	}
	steps, trashWarning, err := w.planTrash(ctx, c, append(steps, save))
	if err != nil {
		return tools.Plan{}, err
	}
	return tools.Planned(func(outcomes change.Outcomes) (tools.Plan, error) {
		result := w.result(c, outcomes, save)
		result.WarnFirst(w.unseen(ctx, c, postIn(outcomes.Of(save).Answer)))
		result.Warn(w.dateWarning)
		result.Warn(trashWarning(outcomes))
		result.Warn(w.markdownWarning())
		return tools.Reply(result)
	}, steps...)
}

func (w *postWrite) step() *change.Step {
	step := &change.Step{
		Change: change.Change{
			Kind: "post", Type: w.post.kind.Name, Summary: w.summary(), Before: w.before, Sent: w.sent,
			Private: w.sent.String("status") == statusPrivate,
		},
		Source: w.source, Request: wordpress.Request{Method: http.MethodPost, Route: w.post.route()}, Body: w.body(),
		SavesInParts: w.sent.Has("meta"),
	}
	if w.before == nil {
		w.scope = postScope(slices.DeleteFunc(slices.Collect(maps.Keys(w.sent)), func(name string) bool { return name == "status" }))
		step.Request.Route = w.post.kind.Route
	} else {
		step.Thing, step.Saved = strconv.Itoa(w.post.ID), w.post.saved()
	}
	if w.sent.String("status") == statusTrash {
		step.Request.Method, step.Body, step.Proof = http.MethodDelete, nil, change.ProofOfTrashing
	}
	step.Scope, step.Request.Query = w.scope, postFieldsQuery(append(slices.Clip(w.scope), w.answerFields()...))
	return step
}

func newTermStep(taxonomy tools.Taxonomy, name string) *change.Step {
	sent := field.Map{"name": schema.Quote(name)}
	return &change.Step{
		Change:  change.Change{Kind: "term", Type: taxonomy.Name, Summary: fmt.Sprintf("Create the %s %q", taxonomy.Name, name), Sent: sent, Scope: []string{"name"}},
		Request: wordpress.Request{Method: http.MethodPost, Route: taxonomy.Route, Query: url.Values{"_fields": {"id,name"}}}, Body: sent, Auxiliary: true,
	}
}

func (w *postWrite) result(c *tools.Call, outcomes change.Outcomes, save *change.Step) postChanged {
	o := outcomes.Of(save)
	stored := postIn(o.Answer)
	notePage(c, w.post.kind.Name, stored.ID)
	result := postChanged{Changed: c.Changed(o), Type: w.post.kind.Name, Status: stored.Status, Version: stored.version().String(), Link: stored.Link}
	result.Differences = slices.DeleteFunc(append(result.Differences, w.unasked(stored)...), func(d field.Difference) bool {
		// A new draft with a date looks like one that has none.
		return d.Field == "date" && d.Sent == stored.Date || d.Field == "date_gmt" && d.Sent == stored.Others.String(d.Field)
	})
	for _, term := range outcomes {
		if term.Kind == "term" && term.State == change.Applied {
			result.CreatedTerms = append(result.CreatedTerms, createdTerm{term.Type, tools.ThingID(term.Thing), wordpress.PlainText(term.After.String("name"))})
		}
	}
	return result
}

// unasked reports fields that changed without being sent. WordPress filters the whole post at each
// save by a user who may not store any HTML, and a plugin may set the status.
func (w *postWrite) unasked(stored *Post) []field.Difference {
	unsent := slices.DeleteFunc([]string{"title", "content", "status"}, w.sent.Has)
	return field.Compare(field.Pick(w.before, unsent), stored.state(unsent), maps.Clone)
}

func (w *postWrite) body() field.Map {
	body := w.sent
	// WordPress keeps a draft from taking a live page's address only when it is sent both of these.
	if w.before.Has("parent") && (body.Has("slug") || w.post.Slug != "" && body.Has("parent")) {
		body = field.Merge(field.Map{"slug": w.before["slug"], "parent": w.before["parent"]}, body)
	}
	return body
}
