package console

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/caddywpmcp/caddy-wpmcp/internal/admin"
	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/gateway"
	"github.com/caddywpmcp/caddy-wpmcp/internal/jobs"
	"github.com/caddywpmcp/caddy-wpmcp/internal/tools/describe"
)

func (v *visit) setPath() string {
	return fmt.Sprint("/sets/", url.PathEscape(v.id), "?page=", v.setPage())
}

func (v *visit) decideSet(ctx context.Context) (err error) {
	form, back := v.r.PostForm, v.setPath()
	action := admin.SetAction{ID: v.id, Version: form.Get("version"), SkipConflicts: form.Has("skip_conflicts")}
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
		return v.conclude(ctx, back, notice{}, forPerson(err))
	case "discard":
		_, err = admin.DiscardSet(ctx, v.Request, action)
		return v.conclude(ctx, back, notice{Text: "What was still waiting is discarded."}, forPerson(err))
	case "apply":
		report, err = admin.ApplySet(ctx, v.Request, action)
	case "undo":
		report, err = admin.UndoSet(ctx, v.Request, action)
	default:
		return errForm
	}
	return v.concludeRun(ctx, &report, err)
}

// concludeRun leads to the set's page, which says how applying or undoing ended, or follows the job that goes on with it.
func (v *visit) concludeRun(ctx context.Context, report *gateway.SetReport, err error) error {
	switch {
	case fault.Is(err, fault.SetConflicts):
		text := "Nothing was changed, because " + english.Plural(countProblems(report), "change", "") + " cannot go through." + listProblems(report)
		if report.Applied != nil && report.Remaining > 0 {
			text += " To apply the others, tick the box above Apply."
		}
		return v.conclude(ctx, v.setPath(), notice{Bad: true, Text: text}, nil)
	case report.JobID != "":
		return v.conclude(ctx, v.setPath()+"&job="+report.JobID, notice{}, nil)
	}
	return v.conclude(ctx, v.setPath(), v.reportNotice(ctx, report), forPerson(err))
}

// followJob reports whether the job that the page follows is at work. Once that has ended, it answers the request.
func (v *visit) followJob(ctx context.Context) (working, answered bool, err error) {
	id := v.r.URL.Query().Get("job")
	if id == "" {
		return false, false, nil
	}
	report, done, err := gateway.JobOfPerson[gateway.SetReport](ctx, v.Request, id)
	if errors.Is(err, jobs.ErrNoJob) { // It is another sign-in's.
		return false, false, nil
	} else if !done {
		return true, false, err
	}
	return false, true, v.concludeRun(ctx, &report, err)
}

// reportNotice says first what did not happen.
func (v *visit) reportNotice(ctx context.Context, report *gateway.SetReport) notice {
	verb, made := "Applied", report.Applied
	if made == nil {
		verb, made = "Undid", report.Undone
	}
	if made == nil {
		return notice{}
	}
	text := verb + " " + english.Plural(*made, "change", "") + "."
	if others := countProblems(report); others > 0 {
		return notice{Bad: true, Text: english.Plural(others, "change", "") + " did not go through." + listProblems(report) + " " + text}
	} else if len(report.Warnings) > 0 {
		var targets []string
		for _, warning := range report.Warnings {
			target, _ := cutTarget(warning)
			targets = append(targets, target)
		}
		return notice{Bad: true, Text: text + listWarnings(report.Warnings, v.names(ctx, targets...))}
	}
	return notice{Text: text}
}

var warningTarget = regexp.MustCompile(`^[a-z_]+(:\S+)?: `)

// cutTarget splits a report's warning. One that is about the whole set has no target.
func cutTarget(warning string) (target, message string) {
	prefix := warningTarget.FindString(warning)
	return strings.TrimSuffix(prefix, ": "), warning[len(prefix):]
}

// listWarnings gives each warning once, after the names of what it is about.
func listWarnings(warnings []string, names describe.Names) (text string) {
	var distinct []string
	about := map[string][]string{}
	for _, warning := range warnings {
		target, message := cutTarget(warning)
		if target == "" {
			text += " " + human(message)
			continue
		}
		if about[message] == nil {
			distinct = append(distinct, message)
		}
		about[message] = append(about[message], "“"+cmp.Or(names.Of(target).Name, target)+"”")
	}
	for _, message := range distinct {
		text += " " + strings.Join(slices.Compact(about[message]), ", ") + ": " + human(message)
	}
	return text
}

func countProblems(report *gateway.SetReport) int {
	return len(report.Conflicts) + len(report.Failed) + len(report.Unknown) + report.Unlisted
}

// listProblems names the first few, and gives each cause once.
func listProblems(report *gateway.SetReport) (text string) {
	const most = 5
	all := slices.Concat(report.Conflicts, report.Failed, report.Unknown)
	all = all[:min(len(all), most)]
	var causes []string
	changes := map[string][]string{}
	for _, problem := range all {
		cause := strings.TrimSuffix(human(problem.Error), ".")
		if problem.Reason == string(fault.TargetChanged) {
			cause = "Edited by somebody since"
		}
		if changes[cause] == nil {
			causes = append(causes, cause)
		}
		changes[cause] = append(changes[cause], cmp.Or(problem.Summary, problem.Target))
	}
	for _, cause := range causes {
		text += " " + cmp.Or(cause, "Refused") + ": " + strings.Join(changes[cause], "; ") + "."
	}
	if more := countProblems(report) - len(all); more > 0 {
		text += fmt.Sprintf(" There are %d more.", more)
	}
	return text
}
