package console

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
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
	"github.com/caddywpmcp/caddy-wpmcp/internal/gateway"
	"github.com/caddywpmcp/caddy-wpmcp/internal/page"
	"github.com/caddywpmcp/caddy-wpmcp/internal/tools/describe"
	"github.com/caddywpmcp/caddy-wpmcp/internal/tools/posts"
)

const itemsPerPage = 25

type setView struct {
	change.Set
	Rows                          []itemView
	Counted                       []tally
	Open, MayApply                bool // Open: it has changes that may yet be made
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
}

var tallies = []tally{
	{State: change.ItemPending, Label: "Waiting"}, {State: change.ItemSending, Label: "Being sent"}, {State: change.ItemApplied, Label: "Applied"},
	{State: change.ItemLeftOut, Label: "Left out"}, {State: change.ItemConflict, Label: "Edited since"}, {State: change.ItemFailed, Label: "Failed"},
	{State: change.ItemUnknown, Label: "Not known"}, {State: change.ItemUndone, Label: "Undone"},
}

func talliesOf(set *change.Set) (all []tally) {
	for _, t := range tallies {
		if t.Count = set.Counts[t.State]; t.Count > 0 {
			all = append(all, t)
		}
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
	number := v.setPage()
	review, err := admin.ReviewSet(ctx, v.Request, v.id, (number-1)*itemsPerPage, itemsPerPage)
	if err != nil {
		return forPerson(err)
	}
	set := review.Set
	data := setView{
		Set: set, Counted: talliesOf(&set), MayApply: admin.MayApprove(v.Request), Open: set.Waits() && set.State != change.SetApplying,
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
	if set.State == change.SetApplying {
		v.w.Header().Set("Refresh", "3")
	} else {
		data.ToUndo = set.Counts[change.ItemApplied] + set.Counts[change.ItemUnknown] + set.Counts[change.ItemSending]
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
			ChangeID: item.ChangeID, State: item.State, Due: item.Due(), Diff: v.compare(words, ch), Links: v.linksOf(item.Target, words.Names),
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

func (v *visit) decideSet(ctx context.Context) (err error) {
	form := v.r.PostForm
	action := admin.SetAction{ID: v.id, Version: form.Get("version"), SkipConflicts: form.Has("skip_conflicts")}
	back := fmt.Sprint("/sets/", url.PathEscape(v.id), "?page=", v.setPage())
	var done notice
	var report gateway.SetReport
	switch do := form.Get("do"); do {
	case "leave_out", "bring_back":
		index, bad := strconv.Atoi(form.Get("index"))
		if bad != nil {
			return errForm
		}
		if _, err = admin.LeaveOut(ctx, v.Request, v.id, []int{index}, do == "leave_out"); err == nil {
			back += fmt.Sprint("#change-", index+1)
		}
	case "apply":
		report, err = admin.ApplySet(ctx, v.Request, action)
		done = reportNotice("Applied", report.Applied, &report)
	case "undo":
		report, err = admin.UndoSet(ctx, v.Request, action)
		done = reportNotice("Undid", report.Undone, &report)
	case "discard":
		_, err = admin.DiscardSet(ctx, v.Request, action)
		done.Text = "What was still waiting is discarded."
	default:
		return errForm
	}
	if fault.Is(err, fault.SetConflicts) {
		done, err = notice{Bad: true, Text: "Nothing was changed, because some of the targets have been edited since." + listProblems(&report)}, nil
	}
	return v.conclude(ctx, back, done, forPerson(err))
}

// reportNotice says first what did not happen. It is empty for work that goes on, whose page shows the progress.
func reportNotice(verb string, made *int, report *gateway.SetReport) notice {
	if report.JobID != "" || made == nil {
		return notice{}
	}
	text := verb + " " + english.Plural(*made, "change", "") + "."
	if others := len(report.Conflicts) + len(report.Failed) + len(report.Unknown) + report.Unlisted; others > 0 {
		return notice{Bad: true, Text: english.Plural(others, "change", "") + " did not go through. " + text + listProblems(report)}
	} else if len(report.Warnings) > 0 {
		return notice{Bad: true, Text: text + " " + human(strings.Join(report.Warnings, " "))}
	}
	return notice{Text: text}
}

func listProblems(report *gateway.SetReport) (text string) {
	const most = 5
	all := slices.Concat(report.Conflicts, report.Failed, report.Unknown)
	for _, problem := range all[:min(len(all), most)] {
		text += " " + cmp.Or(problem.Summary, problem.Target) + ": " + problemOf(&change.Item{Reason: problem.Reason, Error: problem.Error})
	}
	if more := len(all) + report.Unlisted - most; more > 0 {
		text += fmt.Sprintf(" There are %d more.", more)
	}
	return text
}
