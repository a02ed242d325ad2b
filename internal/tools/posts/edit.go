package posts

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/caddywpmcp/caddy-wpmcp/internal/change"
	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/field"
	"github.com/caddywpmcp/caddy-wpmcp/internal/integrations"
	"github.com/caddywpmcp/caddy-wpmcp/internal/memory"
	"github.com/caddywpmcp/caddy-wpmcp/internal/schema"
	"github.com/caddywpmcp/caddy-wpmcp/internal/tools"
)

// postEdit is the way of every change to an existing post.
type postEdit struct {
	typeName string
	id       int
	fields   []string // all that the edit may write
	exact    bool     // see postWrite
	trashing bool
}

func editOfArgs(c *tools.Call, fields ...string) postEdit {
	return postEdit{typeName: c.Args.String("type"), id: c.Args.Int("id"), fields: fields}
}

func postTarget(id int) string { return "post:" + strconv.Itoa(id) }

// run reads the post under its lock, lets plan say what to send, and plans a write or a proposal.
func (e postEdit) run(ctx context.Context, c *tools.Call, plan func(*postWrite) error) (tools.Plan, error) {
	w := &postWrite{scope: postScope(e.fields), exact: e.exact, writesBody: slices.Contains(e.fields, "content")}
	var err error
	if e.trashing { // First, so that the post's own read is the last.
		if w.hidden, err = newTrashRecord(ctx, c, e.id, "all"); err != nil {
			return tools.Plan{}, err
		}
	}
	if err = w.read(ctx, c, e.typeName, e.id); err != nil {
		return tools.Plan{}, err
	}
	var pending *proposal
	if proposes(c, w.post) && !e.exact {
		if pending, err = w.readProposed(ctx, c, c.User.ID); err != nil {
			return tools.Plan{}, err
		}
	}
	w.before = w.post.state(w.scope)
	if err := checkVersion(ctx, c, w.post); err != nil {
		return tools.Plan{}, err
	}
	if err := roomToEdit(ctx, len(w.before["content"])); err != nil {
		return tools.Plan{}, err
	}
	if err := plan(w); err != nil {
		return tools.Plan{}, err
	}
	if err := w.dropUnchanged(); err != nil {
		return tools.Plan{}, err
	}
	switch {
	case len(w.sent)+len(w.terms) == 0:
		return tools.Reply(postUnchanged{ID: w.post.ID, Status: w.post.Status, Version: w.post.version().String(), Unchanged: true})
	case w.post.Status == statusTrash && !w.sent.Has("status"):
		return tools.Plan{}, fault.InTrash.Errorf("Post %d is in the trash. Bring it back with restore_post first.", e.id)
	case pending != nil && IsLive(w.post.Status) && w.onlyTexts():
		return pending.propose(ctx, c, w)
	}
	return w.plan(ctx, c)
}

// roomToEdit makes room for the copies of a text that a short request changes. A request that holds the text has that room already.
func roomToEdit(ctx context.Context, size int) error {
	const copies = 4 // edited, quoted, in the request to WordPress and in the undo copy
	return memory.Need(ctx, memory.Request, copies*min(size, maxPostBytes))
}

type postUnchanged struct {
	ID        int    `json:"id"`
	Status    string `json:"status"`
	Version   string `json:"version"`
	Unchanged bool   `json:"unchanged"`
}

// dropUnchanged leaves out what the post already has, so that it needs no tier and WordPress does not filter it again.
func (w *postWrite) dropUnchanged() error {
	for name, value := range w.sent {
		switch {
		case !w.before.Has(name) && integrations.Owns(name): // Its plugin says what is wrong.
		case !w.before.Has(name) && field.IsFiller(value):
			delete(w.sent, name)
		case !w.before.Has(name):
			return fault.BadArgument(name, "the type %s has no such field.", w.post.kind.Name)
		case name == "meta":
			meta, held := w.sent.Object(name), w.before.Object(name)
			maps.DeleteFunc(meta, func(key string, value jsontext.Value) bool { return field.Same(value, held[key]) })
			if err := field.RefuseMasks("meta.", meta, held); err != nil && !w.exact {
				return err
			}
			if w.sent[name] = meta.JSON(); len(meta) == 0 {
				delete(w.sent, name)
			}
		case field.Same(value, w.before[name]):
			delete(w.sent, name)
		}
	}
	w.terms = slices.DeleteFunc(w.terms, func(t *termChoice) bool {
		return t.missing == nil && field.SameIDs(t.value(), w.before[t.taxonomy.Field])
	})
	return cmp.Or(w.refuseUnregistered(), w.refuseUnusedContent())
}

func (w *postWrite) onlyTexts() bool {
	texts := w.post.texts()
	return len(w.terms) == 0 && !slices.ContainsFunc(slices.Collect(maps.Keys(w.sent)), func(name string) bool { return texts[name] == nil })
}

func undoPost(ctx context.Context, c *tools.Call, ch *change.Change) (tools.Plan, error) {
	edit := postEdit{typeName: ch.Type, id: ch.PostID(), fields: ch.Scope, exact: true}
	edit.trashing = ch.Before == nil || ch.Before.String("status") == statusTrash
	return edit.run(ctx, c, func(w *postWrite) error {
		err := ch.Rewind(w.post.state(ch.Scope))
		if w.sent = maps.Clone(ch.Before); edit.trashing {
			w.sent = field.Map{"status": schema.Quote(statusTrash)}
		}
		return err
	})
}
