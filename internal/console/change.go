package console

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/caddywpmcp/caddy-wpmcp/internal/admin"
	"github.com/caddywpmcp/caddy-wpmcp/internal/audit"
	"github.com/caddywpmcp/caddy-wpmcp/internal/change"
	"github.com/caddywpmcp/caddy-wpmcp/internal/diff"
	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/page"
	"github.com/caddywpmcp/caddy-wpmcp/tokens"
)

type changeView struct {
	ID, Summary     string
	Connection      string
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
	before, after := admin.MaskChange(v.Request, ch, false)
	data := changeView{
		ID: made.ID, Summary: words.Summary(ch), Time: made.Time, Diff: compare(words, ch.Kind, before, after), Links: v.linksOf(ch.Target(), words.Names),
		UndoneBy: made.UndoneBy, Final: ch.Final, Created: ch.Before == nil,
	}
	if data.Client, data.User = v.maker(ctx, made); data.Client != "" {
		data.Connection = made.Connection
	}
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

func (v *visit) undo(ctx context.Context) error {
	result, err := admin.UndoChange(ctx, v.Request, v.id)
	done := notice{Text: "The change is undone."}
	var differing []string
	for _, difference := range result.Differences {
		differing = append(differing, difference.Field)
	}
	if refusal, refused := mistakeIn(forPerson(err)); refused {
		done, err = notice{Text: "The change was not undone. " + refusal.Text, Bad: true}, nil
	} else if differing != nil {
		done = notice{Bad: true, Text: "The change is not fully undone: WordPress stored another " + strings.Join(slices.Compact(differing), " and ") +
			" than the earlier one. The undo's own page shows what it stored."}
	}
	if result.Warning != "" {
		done.Text, done.Bad = done.Text+" "+human(result.Warning), true
	}
	return v.conclude(ctx, "/changes/"+url.PathEscape(v.id), done, err)
}
