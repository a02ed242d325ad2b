package console

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/caddywpmcp/caddy-wpmcp/internal/admin"
	"github.com/caddywpmcp/caddy-wpmcp/internal/audit"
	"github.com/caddywpmcp/caddy-wpmcp/internal/change"
	"github.com/caddywpmcp/caddy-wpmcp/internal/diff"
	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/page"
	"github.com/caddywpmcp/caddy-wpmcp/internal/schema"
	"github.com/caddywpmcp/caddy-wpmcp/internal/tools"
	"github.com/caddywpmcp/caddy-wpmcp/internal/tools/builtin"
	"github.com/caddywpmcp/caddy-wpmcp/tokens"
)

const undoTool = "undo_change"

type changeView struct {
	ID, Summary     string
	Client, User    string
	Time            time.Time
	Diff            diff.Diff
	Links           links
	UndoneBy, Final string
	Created         bool // the thing did not exist before
}

var changeScreen = newScreen[changeView]("change.html", "/activity", page.Frame{Title: "Change"})

func (v *visit) change(ctx context.Context) error {
	history := v.History()
	made, ch, err := history.Load(ctx, v.Caller.User, v.id)
	if fault.OfTool(err) {
		return fault.BadRequest.Errorf("there is no such change that you may see; the copy of a change is kept for 30 days")
	} else if err != nil {
		return err
	}
	history.FollowUndos(ctx, made)
	ch = ch.Shown()
	words := v.wordsFor(ctx, ch)
	data := changeView{
		ID: made.ID, Summary: words.Summary(ch), Time: made.Time, Diff: v.compare(words, ch), Links: v.linksOf(ch.Target(), words.Names),
		UndoneBy: made.UndoneBy, Final: ch.Final, Created: ch.Before == nil,
	}
	data.Client, data.User = v.maker(ctx, made)
	return changeScreen.show(ctx, v, data)
}

// maker finds who made a change on the record, since its entry has only the user's id.
func (v *visit) maker(ctx context.Context, made *change.Entry) (client, user string) {
	filter := audit.Filter{Target: made.Target, Changes: true, Since: made.Time.Add(-time.Hour), Until: made.Time.Add(time.Minute)}
	found, _ := admin.ListRecords(ctx, v.Request, admin.RecordQuery{Filter: filter, Limit: 500})
	if at := slices.IndexFunc(found.Records, func(r audit.Record) bool { return r.Change == made.ID }); at >= 0 && found.Records[at].Door == tokens.DoorConsole {
		return "", found.Records[at].User
	} else if at >= 0 {
		return found.Records[at].Client, found.Records[at].User
	}
	target := fmt.Sprint("user:", made.User)
	return "", cmp.Or(v.names(ctx, target).Of(target).Name, fmt.Sprint("user ", made.User))
}

func (v *visit) undoBarred() string {
	access, need := v.Access(v.Caller), builtin.Catalogue().Find(undoTool).Need()
	return access.Explain(access.Decide(need), need)
}

func (v *visit) undo(ctx context.Context) error {
	refusal, err := v.callUndo(ctx)
	done := notice{Text: "The change is undone."}
	if refusal != "" {
		done = notice{Text: "The change was not undone. " + human(refusal), Bad: true}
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
