package gateway

import (
	"cmp"
	"slices"
	"time"

	"github.com/caddywpmcp/caddy-wpmcp/internal/change"
	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/site"
	"github.com/caddywpmcp/caddy-wpmcp/internal/sources"
	"github.com/caddywpmcp/caddy-wpmcp/internal/tools"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
	"github.com/caddywpmcp/caddy-wpmcp/policy/rule"
	"github.com/caddywpmcp/caddy-wpmcp/tokens"
)

// authorize holds every check of a call, in the order in which refusals win. It does no I/O. With no plan it judges what
// is known before WordPress is asked. waits means that all has passed but a person's approval.
func (c *call) authorize(plan *tools.Plan) (waits bool, err error) {
	if c.Tool == nil {
		return false, unknownTool(fault.UnknownTool, c.name)
	}
	if err := c.checkAccess(plan); err != nil {
		return false, err
	}
	if c.manySites && !c.Tool.Hints.ReadOnly {
		return false, notARead(c.name)
	}
	// A caller who may not use the tool has been told so, and not what is wrong with its arguments.
	if plan == nil {
		if c.Args, err = c.Tool.Input.Check(c.arguments); err != nil {
			return false, fault.BadArguments.Errorf("%v", err)
		}
	}
	if (c.Tool.Confirm || plan != nil && plan.Confirm) && !c.Args.Bool(tools.ConfirmArg.Name) {
		return false, fault.NotConfirmed.Errorf("This cannot be done without confirm: true. Ask the person, then repeat the call with it.")
	}
	if plan == nil {
		c.takeIdempotencyKey()
		if err := c.checkGuards(); err != nil {
			return false, err
		}
	}
	if err := c.checkRules(); err != nil {
		return false, err
	}
	if c.inSet && (!c.Tool.Stageable() || c.Tool.Name == tools.UndoChange && change.IsSetID(c.Args.String("change_id"))) {
		return false, fault.NotStageable.Errorf("A change set takes only built-in tools that change WordPress, and %s is none.", c.Tool.Name)
	}
	if plan != nil && plan.Steps.Write() && c.req.Actor != Person {
		if err := c.req.seen.Refusal(site.PauseWrites); err != nil {
			return false, err
		}
	}
	return c.checkApproval(plan)
}

// Access gathers all that bears on what the caller may do from the site's Address. Switches or Resume comes first.
func (req *Request) Access(caller *tokens.Caller) policy.Access {
	access := policy.Access{
		Allowed: req.Endpoint.Allow, SiteTools: req.Endpoint.Tools, SwitchedOff: req.seen.ToolsOff,
		Granted: caller.Tiers, Capabilities: policy.Capabilities(caller.User.Capabilities),
		Address: req.Address, Trusted: req.Endpoint.Trusts(req.Address, caller.Connection),
	}
	if caller.Connection != nil {
		access.CredentialTools = caller.Connection.Tools
	}
	access.Cap(req.Endpoint.Roles, caller.User.Roles)
	if provider := req.Endpoint.Doors.JWT; provider != nil && caller.Door == tokens.DoorJWT {
		access.Cap(provider.Groups, caller.JWT.Groups)
	}
	return access
}

// accessTo is Access for a call of the tool. Tiers bind agents: a person has all that their WordPress user may do, and can
// apply and undo whichever tools agents are offered.
func (req *Request) accessTo(tool string) policy.Access {
	access := req.Access(req.Caller)
	if req.Actor != Person {
		return access
	}
	access.Allowed, access.Granted, access.Trusted = policy.All, policy.All, true
	if slices.Contains([]string{tools.StageChanges, tools.ApplyChanges, tools.UndoChange, rollbackTool}, tool) {
		access.SiteTools, access.SwitchedOff = policy.Switch{}, nil
	}
	return access
}

// checkAccess decides by the switches, the tiers, the address and the user's capabilities.
func (c *call) checkAccess(plan *tools.Plan) error {
	need, why := c.Tool.Need(), ""
	if plan != nil {
		for _, added := range plan.Needs {
			if need.Added |= added.Tiers; why == "" && !c.Holds(added.Tiers) {
				why = added.Why + " "
			}
		}
	}
	switch reason := c.access.Decide(need); reason {
	case "":
		return nil
	case fault.ToolNotOffered:
		return unknownTool(reason, c.name)
	default:
		return reason.Errorf("%s%s", why, c.access.Explain(reason, need))
	}
}

func notARead(name string) error {
	return fault.NotARead.Errorf("%s can change a site, so it takes one site at a time. Nothing was done. Call it with site, once for each.", name)
}

// checkGuards shows the call's arguments to the guards on them.
func (c *call) checkGuards() error {
	for _, guard := range c.req.Endpoint.Plugins.Sources.Guards {
		if err := guard.Check(sources.Guarded(c.Tool), c.Args); err != nil && c.enforced("guard "+guard.Kind, guard.ReportOnly) {
			return err
		}
	}
	return nil
}

// checkRules shows the call to the operator's rules, and again if its plan has added a tier.
func (c *call) checkRules() error {
	if c.StandsFor != "" {
		if err := c.checkRulesOf(c.StandsFor); err != nil {
			return err
		}
	}
	if c.ruled == c.Tiers() {
		return nil
	}
	c.ruled = c.Tiers()
	return c.checkRulesOf(c.Tool.Name)
}

func (c *call) checkRulesOf(tool string) error {
	rules := c.req.Endpoint.Plugins.Rules
	if len(rules) == 0 {
		return nil
	}
	facts := c.facts()
	facts.Tool = tool
	input := rule.NewInput(facts)
	for i := range rules {
		deny := &rules[i]
		matches, err := deny.Program.Matches(input)
		if !matches && err == nil {
			continue
		}
		if !slices.Contains(c.matched, deny) {
			c.matched = append(c.matched, deny)
		}
		if enforced := c.enforced("rule "+deny.Name, deny.ReportOnly); enforced && err != nil {
			return fault.RuleError.Errorf("The operator's rule %s could not be applied to this call (%.200s), so the call is refused.", deny.Name, err.Error())
		} else if enforced {
			return fault.DeniedByRule.Errorf("%s", cmp.Or(deny.Message, "The operator's rule "+deny.Name+" does not allow this call."))
		}
	}
	return nil
}

func (c *call) facts() rule.Facts {
	caller := c.req.Caller
	facts := rule.Facts{
		Tool: c.Tool.Name, Args: c.Args, Claims: caller.JWT.Claims, Tiers: c.Tiers().Names(),
		User: caller.User.Login, Roles: caller.User.Roles, Door: caller.Door, Client: caller.Client, Time: cmp.Or(c.req.supposedTime, time.Now()).UTC(),
	}
	if c.req.Address.IP.IsValid() {
		facts.IP = c.req.Address.String()
	}
	return facts
}

// enforced puts a check's objection on the call's record, and reports whether it stops the call.
func (c *call) enforced(check string, reportOnly bool) bool {
	if reportOnly {
		check = "report-only " + check
	}
	c.note(check)
	return !reportOnly
}

// checkApproval says whether the call waits for a person. A read does so before it asks WordPress, and a change once it has steps.
func (c *call) checkApproval(plan *tools.Plan) (waits bool, err error) {
	config, caller := &c.req.Endpoint.Approval, c.req.Caller
	switch {
	case !config.Covers(c.Tool.Name, c.Tiers()) && !config.Covers(cmp.Or(c.StandsFor, c.Tool.Name), 0) && !c.innerWaits, c.continues:
		return false, nil
	case c.req.Actor == Person && config.Approves(caller.User): // Pressing the button was the approval.
		return false, nil
	case c.Tool.Hints.ReadOnly || plan != nil && plan.Steps != nil:
		return true, nil
	case plan == nil:
		return false, nil
	}
	// An error may quote the target, as that of a stale version does.
	if fault.OfTool(plan.Err) && (config.Tiers & c.Tiers() &^ c.Tool.Tier).Has(policy.PII) {
		return false, fault.ReasonOf(plan.Err).Errorf("The call failed, and nothing was changed. The details are withheld, " +
			"since they may quote private data and this site asks a person's approval for that. Check the arguments against `reason`, or read the target first.")
	}
	return false, nil
}

// checkShown holds back a change that needs approval and was not in the list that was approved, such as one that was in conflict then.
func (r *setRun) checkShown(one *planned) error {
	if one.waits && (r.approved == 0 && !r.continues || !r.wasShown(one.Position)) {
		return fault.TargetChanged.Errorf("This change needs a person's approval, and was not among those that were approved. Repeat the call.")
	}
	return nil
}

// checkJobResult holds a job's result to the tiers that the job needed, which its caller may have lost since.
func (c *call) checkJobResult(tiers policy.Tiers) error {
	if reason := c.access.Lacks(tiers); reason != "" {
		return reason.Errorf("The job's result needs the tiers that the job did. %s", c.access.Explain(reason, policy.Need{Base: tiers}))
	}
	return nil
}
