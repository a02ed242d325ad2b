package gateway

import (
	"cmp"
	"slices"
	"time"

	"github.com/caddywpmcp/caddy-wpmcp/internal/tools"
	"github.com/caddywpmcp/caddy-wpmcp/policy/rule"
)

// Rule is one of the operator's `deny` lines.
type Rule struct {
	Name       string // for records
	Program    *rule.Program
	Message    string
	ReportOnly bool
}

// applyGuards shows the call's arguments to the guards on them.
func (r *run) applyGuards() error {
	tool := r.call.Tool
	for _, guard := range r.site.Config.Plugins.Sources.Guards {
		if !guard.Covers(tool) {
			continue
		}
		if err := guard.Check(tool, r.call.Args); err != nil && r.enforced("guard "+guard.Kind, guard.ReportOnly) {
			return tools.Refuse("guard_"+guard.Kind, "The %s guard refuses this call: %v.", guard.Kind, err)
		}
	}
	return nil
}

// applyRules shows the call to the operator's rules, and again whenever its target has added a tier.
func (r *run) applyRules() error {
	rules := r.site.Config.Plugins.Rules
	if len(rules) == 0 || r.ruled == r.call.Tiers() {
		return nil
	}
	r.ruled = r.call.Tiers()
	input := rule.NewInput(r.facts())
	for i := range rules {
		deny := &rules[i]
		matches, err := deny.Program.Matches(input)
		if !matches && err == nil {
			continue
		}
		enforced := r.enforced("rule "+deny.Name, deny.ReportOnly)
		if r.rehearsal { // The expression is for the operator's eyes.
			r.note("rule " + deny.Name + " is: " + deny.Program.String())
		}
		if enforced && err != nil {
			return tools.Refuse("rule_error", "The operator's rule %s could not be applied to this call (%.200s), so the call is refused.", deny.Name, err.Error())
		} else if enforced {
			return tools.Refuse("denied_by_rule", "%s", cmp.Or(deny.Message, "The operator's rule "+deny.Name+" does not allow this call."))
		}
	}
	return nil
}

func (r *run) facts() rule.Facts {
	caller := r.site.Caller
	facts := rule.Facts{
		Tool: r.call.Tool.Name, Args: r.call.Args, Tiers: r.call.Tiers().Names(),
		User: caller.User.Login, Roles: caller.User.Roles, Door: caller.Door, Client: caller.Client, Time: time.Now().UTC(),
	}
	if r.site.Address.IP.IsValid() {
		facts.IP = r.site.Address.String()
	}
	return facts
}

// enforced puts a check's objection on the call's record, and reports whether it stops the call.
func (r *run) enforced(check string, reportOnly bool) bool {
	if reportOnly {
		check = "report-only " + check
	}
	r.note(check)
	return !reportOnly
}

func (r *run) note(text string) {
	if !slices.Contains(r.notes, text) {
		r.notes = append(r.notes, text)
	}
}
