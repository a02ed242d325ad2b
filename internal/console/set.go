package console

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/caddywpmcp/caddy-wpmcp/internal/admin"
	"github.com/caddywpmcp/caddy-wpmcp/internal/approvals"
	"github.com/caddywpmcp/caddy-wpmcp/internal/change"
	"github.com/caddywpmcp/caddy-wpmcp/internal/diff"
	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/field"
	"github.com/caddywpmcp/caddy-wpmcp/internal/page"
	"github.com/caddywpmcp/caddy-wpmcp/internal/tools/describe"
	"github.com/caddywpmcp/caddy-wpmcp/internal/tools/posts"
	"github.com/caddywpmcp/caddy-wpmcp/tokens"
)

const itemsPerPage = 25

type setView struct {
	change.Set
	Rows                          []itemView
	Counted                       []tally
	Open, MayApply                bool // Open: it has changes that may yet be made
	Working                       bool // it is being applied or undone
	Stuck                         bool // all that is left of it is in conflict
	Disconnected                  bool // the connection that staged it was revoked
	ToApply, ToUndo, Settled      int
	Path, Self                    string // Self has the page's number
	Number, Pages, Previous, Next int
}

type itemView struct {
	Index, Number              int
	Summary, Problem, ChangeID string
	State                      change.ItemState
	Due                        bool
	Diff                       diff.Diff
	Whole                      approvals.Effect
	Links                      links
}

type tally struct {
	State change.ItemState
	Label string
	Count int
	First []place // of changes that are the exception, and so hard to find among many pages
}

type place struct{ Number, Page int }

// maxPlaces is how many changes of one state the summary leads to.
const maxPlaces = 20

var tallies = []tally{
	{State: change.ItemPending, Label: "Waiting"}, {State: change.ItemSending, Label: "Being sent"}, {State: change.ItemApplied, Label: "Applied"},
	{State: change.ItemLeftOut, Label: "Left out"}, {State: change.ItemConflict, Label: "Edited since"}, {State: change.ItemFailed, Label: "Failed"},
	{State: change.ItemUnknown, Label: "Not known"}, {State: change.ItemUndone, Label: "Undone"},
}

func talliesOf(set *change.Set) (all []tally) {
	for _, t := range tallies {
		if t.Count = set.Counts[t.State]; t.Count == 0 {
			continue
		}
		usual := slices.Contains([]change.ItemState{change.ItemPending, change.ItemSending, change.ItemApplied, change.ItemUndone}, t.State)
		for i, item := range set.Items {
			if !usual && item.State == t.State && len(t.First) < maxPlaces {
				t.First = append(t.First, place{Number: i + 1, Page: i/itemsPerPage + 1})
			}
		}
		all = append(all, t)
	}
	return all
}

func setEntry(set *change.Set) entry {
	e := entry{
		Kind: "Change set of " + english.Plural(set.Changes, "change", ""), Title: set.Title, Path: "/sets/" + set.ID, Client: set.Client, User: set.User,
		Tiers: set.Needs, Time: cmp.Or(set.Decided, set.Created), State: string(set.State), waits: set.Waits(),
	}
	if set.State == change.SetStaged {
		e.State = "waiting"
	}
	return e
}

var setScreen = newScreen[setView]("set.html", "/approvals", page.Frame{Title: "Change set"})

func (v *visit) setPage() int {
	number, _ := strconv.Atoi(strings.TrimSpace(v.r.URL.Query().Get("page")))
	return min(max(number, 1), 1<<20)
}

func (v *visit) set(ctx context.Context) error {
	working, answered, err := v.followJob(ctx)
	if answered || err != nil {
		return err
	}
	number := v.setPage()
	review, err := admin.ReviewSet(ctx, v.Request, v.id, (number-1)*itemsPerPage, itemsPerPage)
	if err != nil {
		return forPerson(err)
	}
	set := review.Set
	// A job leaves the set's state alone while it checks the targets, and while it undoes.
	working = working || set.State == change.SetApplying
	data := setView{
		Set: set, Counted: talliesOf(&set), MayApply: admin.MayApprove(v.Request), Working: working, Open: set.Waits() && !working,
		Path: v.link("/sets/" + set.ID), Number: number, Pages: max((set.Changes+itemsPerPage-1)/itemsPerPage, 1), Previous: number - 1,
		ToApply: set.Counts[change.ItemPending] + set.Counts[change.ItemConflict] + set.Counts[change.ItemFailed],
		Settled: set.Changes - set.Counts[change.ItemPending] - set.Counts[change.ItemSending],
	}
	if data.Self = fmt.Sprint(data.Path, "?page=", number); number > data.Pages {
		page.Redirect(v.w, fmt.Sprint(data.Path, "?page=", data.Pages))
		return nil
	} else if number < data.Pages {
		data.Next = number + 1
	}
	if working {
		v.w.Header().Set("Refresh", "3")
	} else {
		data.ToUndo = set.Counts[change.ItemApplied] + set.Counts[change.ItemUnknown] + set.Counts[change.ItemSending]
	}
	if data.Open {
		// Only the changes on this page have just been checked, and a conflict on another may be over.
		data.Stuck = data.Pages == 1 && data.ToApply > 0 && data.ToApply == set.Counts[change.ItemConflict]
		staging, err := v.Connections.Get(ctx, set.Connection)
		data.Disconnected = err == nil && staging.Door != tokens.DoorConsole && !staging.Revoked.IsZero()
	}
	data.Rows = v.rows(ctx, &review, data.Open)
	return setScreen.show(ctx, v, data)
}

func (v *visit) rows(ctx context.Context, review *admin.SetReview, open bool) (rows []itemView) {
	changes := make([]*change.Change, len(review.Page))
	for i, item := range review.Page {
		kind, thing, _ := strings.Cut(item.Target, ":")
		changes[i] = &change.Change{Kind: kind, Thing: thing, Summary: item.Summary, Before: item.Before, After: item.After}
	}
	if open {
		v.addRestOfPosts(ctx, slices.DeleteFunc(slices.Clone(changes), func(ch *change.Change) bool { return !goesLive(ch) }))
	}
	words := v.wordsFor(ctx, changes...)
	for i, item := range review.Page {
		ch := changes[i]
		row := itemView{
			Index: item.Index, Number: item.Index + 1, Summary: words.Summary(ch), Problem: problemOf(&item.Item),
			ChangeID: item.ChangeID, State: item.State, Due: item.Due(), Diff: compare(words, ch.Kind, ch.Before, ch.After), Links: v.linksOf(item.Target, words.Names),
		}
		if open && item.Due() && previewable(ch, words.Names) {
			row.Links.Preview = v.link(fmt.Sprint("/preview/sets/", review.ID, "/", item.Index))
		}
		if open && item.Due() && goesLive(ch) {
			row.Whole = approvals.EffectOf(change.Preview{Whole: field.Text(words.Fields(ch.Kind, ch.After))})
		}
		rows = append(rows, row)
	}
	return rows
}

// goesLive reports whether the change publishes a post that exists, so that its diff is not all that there is to judge.
func goesLive(ch *change.Change) bool {
	status := ch.After.String("status")
	return ch.Kind == "post" && ch.Before != nil && status != "" && status != ch.Before.String("status") && posts.IsLive(status)
}

func (v *visit) addRestOfPosts(ctx context.Context, changes []*change.Change) {
	var targets []string
	for _, ch := range changes {
		targets = append(targets, ch.Target())
	}
	names := v.names(ctx, targets...)
	for _, ch := range changes {
		rest := describe.RestOfPost(ctx, v.Reader(), names.Of(ch.Target()).Route)
		ch.Before, ch.After = field.Merge(rest, ch.Before), field.Merge(rest, ch.After)
	}
}

func problemOf(item *change.Item) string {
	if item.Reason == string(fault.TargetChanged) {
		return "Somebody has edited this since the agent prepared the change, so it cannot be applied. Leave it out, and ask the agent to prepare it again."
	}
	return strings.TrimSpace(human(item.Error) + " " + human(item.Warning))
}

// previewable leaves out drafts, which an autosave would overwrite, and what has no page of its own.
func previewable(ch *change.Change, names describe.Names) bool {
	post := names.Of(ch.Target())
	_, texts := field.Differing(field.Pick(ch.Before, previewed), field.Pick(ch.After, previewed))
	return ch.Kind == "post" && len(texts) > 0 && post.Status != "" && posts.IsLive(post.Status) &&
		!strings.HasPrefix(post.Route, "/wp/v2/blocks/") && !strings.HasPrefix(post.Route, "/wp/v2/navigation/")
}
