package gateway

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/caddywpmcp/caddy-wpmcp/internal/blocks"
	"github.com/caddywpmcp/caddy-wpmcp/internal/change"
	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/field"
	"github.com/caddywpmcp/caddy-wpmcp/internal/schema"
	"github.com/caddywpmcp/caddy-wpmcp/internal/tools"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
)

const (
	// maxSetBytes bounds the arguments of all of a set's calls.
	maxSetBytes = 64 << 20
	// maxListed bounds each list in a result. The review page has all.
	maxListed = 20
	maxSample = 5
)

// Problem is a step or a change that was not made, and why.
type Problem struct {
	Step    int    `json:"step,omitzero"` // from 1
	Target  string `json:"target,omitzero"`
	Summary string `json:"summary,omitzero"`
	Reason  string `json:"reason"`
	Error   string `json:"error"`
}

type staged struct {
	Error  string       `json:"error,omitzero"`
	Reason fault.Reason `json:"reason,omitzero"`

	SetID        string       `json:"set_id,omitzero"`
	Version      string       `json:"version,omitzero"`
	Changes      int          `json:"changes"`
	Needs        policy.Tiers `json:"needs"`
	ReviewURL    string       `json:"review_url,omitzero"`
	Problems     []Problem    `json:"problems"`
	MoreProblems int          `json:"more_problems,omitzero"`
	Warnings     []string     `json:"warnings,omitempty"`
	Unchanged    int          `json:"unchanged,omitzero"`
	NotSearched  []string     `json:"not_searched,omitempty"`
	Sample       []sample     `json:"sample"`
	Note         string       `json:"note,omitzero"`
}

type sample struct {
	Target  string `json:"target"`
	Summary string `json:"summary"`
	Before  string `json:"before,omitzero"`
	After   string `json:"after,omitzero"`
}

// MaxChanges implements tools.Sets.
func (c *call) MaxChanges() int { return c.req.Endpoint.MaxChanges }

// ReviewURL is where a person reviews a set. It is empty without a console.
func (req *Request) ReviewURL(id string) string {
	if req.Endpoint.SetsPage == "" {
		return ""
	}
	return req.EndpointURL() + req.Endpoint.SetsPage + id
}

// PlanStaging implements tools.Sets. The one step of its plan stores the set, and sends nothing to WordPress.
func (c *call) PlanStaging(ctx context.Context, staging tools.Staging) (tools.Plan, error) {
	set, err := c.setToStageIn(ctx, staging)
	if err != nil {
		return tools.Plan{}, err
	}
	c.Target = "set:" + set.ID
	result := staged{NotSearched: staging.NotSearched}
	added, err := c.stage(ctx, set, staging, &result)
	if err != nil {
		return tools.Plan{}, err
	}
	if set.Tally(); set.Changes > c.MaxChanges() || callBytes(set) > maxSetBytes {
		return tools.Plan{}, fault.SetTooLarge.Errorf("The set would have %d changes, and this site takes %d in one, with %d MiB of arguments. Stage the job as several sets.",
			set.Changes, c.MaxChanges(), maxSetBytes>>20)
	}
	if added == 0 {
		result.Reason, result.Error = fault.NothingToStage, "Nothing was staged, since no step would change anything. problems and not_searched say why."
		plan, err := tools.Reply(result)
		plan.IsError = true
		return plan, err
	}
	set.Omitted = result.addOmitted(set.Omitted)
	result.SetID, result.Version, result.Changes, result.Needs, result.ReviewURL = set.ID, set.Version, set.Changes, set.Needs, c.req.ReviewURL(set.ID)
	result.Note = "Nothing has changed yet. Call apply_changes, or ask the person to review the set."
	if !c.Holds(set.Needs) {
		result.Note = "Nothing has changed yet, and you lack a tier that the set needs. Ask the person to apply it, at review_url or with `caddy wpmcp change apply`."
	}
	step := &change.Step{Change: change.Change{Summary: fmt.Sprintf("Stage %d changes: %s", added, set.Title)}, Local: true}
	return tools.Opaque(step, func(ctx context.Context, _ wordpress.Client) (tools.Result, error) {
		if err := c.Site.StageSet(ctx, set); err != nil {
			return tools.Result{}, err
		}
		c.req.Emit("changes_staged", map[string]string{"set_id": set.ID, "review_url": result.ReviewURL, "connection": set.Connection, "user": set.User, "client": set.Client})
		reply, err := tools.Reply(result)
		return reply.Result, err
	})
}

func callBytes(set *change.Set) (size int) {
	for _, item := range set.Items {
		for _, invocation := range item.Calls {
			size += len(invocation.Arguments)
		}
	}
	return size
}

func (c *call) setToStageIn(ctx context.Context, staging tools.Staging) (*change.Set, error) {
	if staging.SetID == "" {
		return &change.Set{
			ID: change.NewSetID(), Title: staging.Title, Created: time.Now().UTC(), State: change.SetStaged,
			User: c.User.Login, UserID: c.User.ID, Connection: c.Caller, Client: c.req.Caller.Client,
		}, nil
	}
	set, err := c.openSet(ctx, staging.SetID)
	if err == nil && (set.State != change.SetStaged || set.Connection != c.Caller) {
		err = fault.SetClosed.Errorf("Only the connection that staged a set can add to it, and only until it is applied. This one is %s. Stage a new set.", set.State)
	}
	return set, err
}

// stage plans the calls on top of what the set holds, and adds to it those that would change something.
func (c *call) stage(ctx context.Context, set *change.Set, staging tools.Staging, result *staged) (added int, err error) {
	p, last := c.stagingPlanner(set, staging), map[string]*planned{}
	for _, item := range set.Items {
		if one, err := p.planItem(ctx, item); err == nil && item.State != change.ItemLeftOut {
			last[item.Target] = one
		} else if err != nil && !change.OwnFault(err) {
			return 0, err
		}
	}
	var touched []*planned
	for i, invocation := range staging.Calls {
		next, err := p.planCall(ctx, invocation)
		c.adopt(next.calls[0])
		if before := last[next.calls[0].Target]; err == nil && before != nil && before.steps.Main().Sent == nil {
			err = fault.NotFound.Errorf("An earlier step deletes this.")
		}
		switch {
		case err != nil && !change.OwnFault(err):
			return 0, err
		case err != nil:
			result.report(staging.Step(i), cmp.Or(next.calls[0].Target, invocation.Target), err)
		case next.steps == nil:
			result.Unchanged++
		default:
			if one := add(set, last, next, invocation); !slices.Contains(touched[:min(len(touched), maxSample)], one) {
				touched = append(touched, one)
			}
			for _, warning := range next.calls[0].Warnings {
				if len(result.Warnings) < maxListed {
					result.Warnings = append(result.Warnings, fmt.Sprintf("Step %d: %s", staging.Step(i), warning))
				}
			}
			added++
		}
	}
	for _, one := range touched[:min(len(touched), maxSample)] {
		result.Sample = append(result.Sample, sampleOf(one, c.Exposure()))
	}
	return added, nil
}

// stagingPlanner lends publish: what needs it is staged for a person to apply. The other tiers must be held.
func (c *call) stagingPlanner(set *change.Set, staging tools.Staging) *planner {
	targets := slices.Clone(set.Items)
	for _, invocation := range staging.Calls {
		targets = append(targets, &change.Item{Target: ":" + schema.Members(invocation.Arguments).String("id")})
	}
	p := c.newPlanner(targets)
	p.lend = policy.Publish
	return p
}

// adopt puts on the staging call's record what its step met with, and has it need pii if the step read what is private.
func (c *call) adopt(inner *call) {
	for _, note := range inner.notes {
		c.note(note)
	}
	if inner.Tool != nil && inner.Tiers().Has(policy.PII) && c.Holds(policy.PII) {
		c.Need(policy.PII, "A step reads what is not public.")
	}
}

func (s *staged) report(step int, target string, err error) {
	if len(s.Problems) == maxListed {
		s.MoreProblems++
		return
	}
	var item change.Item
	mark(&item, change.ItemFailed, err)
	if fault.Is(err, fault.ToolNotOffered) {
		item.Reason = string(fault.UnknownTool) // To a caller, a tool that is not offered does not exist.
	}
	s.Problems = append(s.Problems, Problem{Step: step, Target: target, Reason: item.Reason, Error: item.Error})
}

// addOmitted adds to a set's list what this staging left out, so that its reviewer need not take the agent's word for it.
func (s *staged) addOmitted(omitted []string) []string {
	const most, more = 100, "There is more, which only the agent was told."
	var found []string
	for _, problem := range s.Problems {
		found = append(found, cmp.Or(problem.Target, fmt.Sprint("Step ", problem.Step))+": "+problem.Error)
	}
	if s.MoreProblems > 0 {
		found = append(found, fmt.Sprintf("%d more could not be staged.", s.MoreProblems))
	}
	for _, sentence := range append(found, s.NotSearched...) {
		if sentence = blocks.Clip(sentence, 2*maxSummary); !slices.Contains(omitted, sentence) {
			omitted = append(omitted, sentence)
		}
	}
	if len(omitted) > most {
		return append(omitted[:most], more)
	}
	return omitted
}

// add puts a call into the last item of its target, or else into a new one. It returns that item.
func add(set *change.Set, last map[string]*planned, one *planned, invocation change.Invocation) *planned {
	step := one.steps.Main()
	before := last[step.Target()]
	if before != nil && before.join(one) {
		one, step = before, before.steps.Main()
	} else {
		set.Items = append(set.Items, one.Item)
		one.State, one.Target, one.Type, one.Position = change.ItemPending, step.Target(), step.Type, len(set.Items)
		if before != nil {
			one.Follows, one.Open = before.Position, slices.Clone(before.Open)
		}
	}
	one.Calls, one.Summary, one.Needs = append(one.Calls, invocation), blocks.Clip(step.Summary, maxSummary), one.tiers()
	for _, use := range step.Uses {
		if !slices.Contains(one.Open, use.Into) {
			one.Open = append(one.Open, use.Into)
		}
	}
	base, sent := one.digests()
	// An item that follows another write of its thing starts from a state that only WordPress will know.
	if one.Sent = sent; one.Follows == 0 {
		one.Base = base
	}
	if step.Source != nil {
		one.Lock, last[one.Target] = step.Source.Lock, one
	}
	return one
}

func sampleOf(one *planned, exposure policy.Exposure) sample {
	const excerptBytes = 120
	preview := one.steps.Preview(exposure)
	shown := sample{Target: one.Target, Summary: one.Summary}
	shown.Before, shown.After = field.Excerpts(preview.Before, preview.After, excerptBytes)
	return shown
}

// Stage stores a set of calls for the request's person, as stage_changes does for an agent.
func (req *Request) Stage(ctx context.Context, title string, calls []change.Invocation) (*change.Set, error) {
	result, err := CallAsPerson[staged](ctx, req, tools.StageChanges, field.From(struct {
		Title string              `json:"title"`
		Steps []change.Invocation `json:"steps"`
	}{title, calls}))
	if len(result.Problems) > 0 && result.SetID == "" {
		return nil, fault.Reason(result.Problems[0].Reason).Errorf("%s", result.Problems[0].Error)
	} else if err != nil {
		return nil, err
	}
	return new(req.History()).LoadSet(ctx, nil, result.SetID)
}
