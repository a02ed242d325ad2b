package console

import (
	"context"
	"net/url"

	"github.com/go-json-experiment/json"

	"github.com/caddywpmcp/caddy-wpmcp/internal/diff"
	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/page"
	"github.com/caddywpmcp/caddy-wpmcp/internal/schema"
	"github.com/caddywpmcp/caddy-wpmcp/internal/tools"
	"github.com/caddywpmcp/caddy-wpmcp/internal/tools/builtin"
)

const undoTool = "undo_change"

type changeView struct {
	ID, Summary string
	Diff        diff.Diff
	Undoable    bool
	Created     bool   // the thing did not exist before
	Barred      string // why this visitor cannot undo anything
}

var changeScreen = newScreen[changeView]("change.html", "/activity", page.Frame{Title: "Change"})

func (v *visit) change(ctx context.Context) error {
	site := v.Tools()
	change, err := site.View(ctx, v.Caller.User, v.id, v.Endpoint.Privacy.Exposure(true, false))
	if fault.OfTool(err) {
		return fault.BadRequest.Errorf("there is no such change that you may see; the copy of a change is kept for 30 days")
	} else if err != nil {
		return err
	}
	return changeScreen.show(ctx, v, changeView{
		ID: v.id, Summary: change.Summary, Diff: diff.Compare(change.Before, change.After),
		Undoable: change.Undoable, Created: change.Before == "", Barred: v.undoBarred(),
	})
}

func (v *visit) undoBarred() string {
	access, need := v.Access(v.Caller), builtin.Catalogue().Find(undoTool).Need()
	return access.Explain(access.Decide(need), need)
}

func (v *visit) undo(ctx context.Context) error {
	refusal, err := v.callUndo(ctx)
	done := notice{Text: "The change is undone."}
	if refusal != "" {
		done = notice{Text: "The change was not undone. " + refusal, Bad: true}
	}
	return v.conclude(ctx, "/changes/"+url.PathEscape(v.id), done, err)
}

// callUndo makes a call like an agent's, so the Caddyfile's tiers, trusted addresses and rules hold for it, and so does a pause.
func (v *visit) callUndo(ctx context.Context) (refusal string, err error) {
	barred := v.undoBarred()
	var result tools.Result
	if err = v.Resume(ctx, v.Caller); err == nil {
		result, err = v.Call(ctx, undoTool, schema.Args{"change_id": schema.Quote(v.id), "confirm": []byte("true")}.JSON())
	}
	if fault.Denied(err) || fault.ReasonOf(err).Kind() == fault.Request {
		return err.Error(), nil
	} else if barred != "" {
		return barred, nil // An agent would be told that the tool is unknown.
	} else if err != nil {
		return "", err
	}
	var reply struct {
		Error    string `json:"error"`
		Approval string `json:"approval_url"`
	}
	if err = json.Unmarshal(result.JSON, &reply); reply.Approval != "" {
		return "It needs an administrator's approval, which `" + reply.Approval + "` asks for. Once you have it, undo again before you sign out.", err
	}
	return reply.Error, err
}
