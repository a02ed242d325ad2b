package simulate

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/caddywpmcp/caddy-wpmcp/internal/change"
	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/field"
	"github.com/caddywpmcp/caddy-wpmcp/internal/gateway"
	"github.com/caddywpmcp/caddy-wpmcp/internal/schema"
	"github.com/caddywpmcp/caddy-wpmcp/internal/tools/posts"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
	"github.com/caddywpmcp/caddy-wpmcp/tokens"
)

// How a call ends.
const (
	allowed  = "allowed"
	proposed = "proposed" // an edit of a live post is kept for a person to apply
	waits    = "waits"    // for approval
	refused  = "refused"
	failed   = "failed"  // not for policy's sake, as with a wrong argument
	unknown  = "unknown" // the plan needs more of WordPress than a case can say, so no case can expect this
)

var outcomes = []string{allowed, proposed, waits, refused, failed}

func outcomeOf(reason fault.Reason) string {
	switch {
	case reason == fault.ApprovalRequired:
		return waits
	// A misspelt tool must not pass for one that the policy refuses.
	case reason == fault.UnknownTool || !reason.Refuses():
		return failed
	}
	return refused
}

// Ending is how a call ends. In what a case expects, Reason and Needs may be left out.
type Ending struct {
	Outcome string       `json:"outcome"`
	Reason  fault.Reason `json:"reason,omitzero"`
	Needs   policy.Tiers `json:"needs,omitzero"`
}

func (e Ending) String() string {
	text := e.Outcome
	if e.Reason != "" {
		text += " (" + string(e.Reason) + ")"
	}
	if e.Needs != 0 {
		text += ", needing " + e.Needs.String()
	}
	return text
}

func (e Ending) meets(expected Ending) bool {
	return e.Outcome == expected.Outcome && (expected.Reason == "" || e.Reason == expected.Reason) && (expected.Needs == 0 || e.Needs == expected.Needs)
}

// Difference is a case that does not end as it must.
type Difference struct {
	Line     int      `json:"line"`
	Name     string   `json:"name"`
	Expected Ending   `json:"expected"`
	Got      Ending   `json:"got"`
	Why      []string `json:"why,omitempty"`
}

// Report is the result of a file of cases.
type Report struct {
	Cases       int          `json:"cases"`
	Differences []Difference `json:"differences"`
}

// Sites starts a request to a site from an address, under the policy that it would meet. OAuth says which clients may connect.
type Sites func(ctx context.Context, site string, from policy.Address) (*gateway.Request, OAuth, error)

// OAuth completes a connection of that door as its client would have made it, or refuses the client.
type OAuth func(c *tokens.Connection) error

// Run tries every case. An error is that of a case whose site cannot be found.
func (f *File) Run(ctx context.Context, open Sites) (Report, error) {
	report := Report{Cases: len(f.Cases), Differences: []Difference{}}
	for i := range f.Cases {
		c := &f.Cases[i]
		req, oauth, err := open(ctx, c.Site, c.Address)
		if err != nil {
			return report, fmt.Errorf("line %d: %w", c.Line, err)
		}
		if got, why := f.try(ctx, c, req, oauth); !got.meets(c.expect) {
			report.Differences = append(report.Differences, Difference{c.Line, c.Name, c.expect, got, why})
		}
	}
	return report, nil
}

func (f *File) try(ctx context.Context, c *Case, req *gateway.Request, oauth OAuth) (got Ending, why []string) {
	wp := &standIn{file: f, target: c.target, terms: termsIn(c.arguments.JSON(), false), url: req.URL, sources: req.Endpoint.Plugins.Sources}
	req.WordPress.Transport, req.Visitor = wp, nil
	caller, err := c.caller(req, oauth)
	if err == nil {
		err = req.Suppose(ctx, caller, c.time)
	}
	if err != nil {
		return Ending{Outcome: outcomeOf(fault.ReasonOf(err)), Reason: fault.ReasonOf(err)}, []string{err.Error()}
	}
	arguments := c.arguments
	// No case can know the version that these ask for.
	if c.tool == "update_post" && arguments.Has("content") || c.tool == "restore_revision" {
		arguments = field.Merge(field.Map{"version": schema.Quote(posts.VersionOf(wp.post(0)))}, arguments)
	}
	run := req.DryRun(ctx, c.tool, arguments.JSON())
	got = Ending{Outcome: allowed, Needs: run.Tiers}
	switch {
	case run.Refusal != nil:
		got.Reason, why = run.Refusal.Reason, []string{run.Refusal.Message}
		if got.Outcome = outcomeOf(got.Reason); got.Reason == fault.UnknownTool {
			why = append(why, missingTool(ctx, req, c.tool))
		}
	case run.Plan.IsError:
		got.Outcome, got.Reason, why = failed, fault.Reason(field.Parse(run.Plan.JSON).String("reason")), []string{string(run.Plan.JSON)}
	case wp.unanswered != "" && run.Offline && run.Plan.Steps != nil:
		got.Outcome, why = unknown, []string{"All passes so far, but the plan goes on to read " + wp.unanswered + ". Try this call on the site, with `caddy wpmcp explain`."}
	case slices.ContainsFunc(run.Plan.Steps, func(step *change.Step) bool { return step.Kind == "proposal" }):
		got.Outcome = proposed
	}
	for _, need := range run.Plan.Needs {
		why = append(why, "It needs "+need.Tiers.String()+": "+need.Why)
	}
	return got, append(why, run.Notes...)
}

func missingTool(ctx context.Context, req *gateway.Request, name string) string {
	for _, problem := range req.View(ctx).Problems {
		if problem.Tool == name {
			return "It is withheld: " + problem.Reason + "."
		}
	}
	return "Check its name. A plugin's tool must be described under `plugin_tools`."
}

func (c *Case) caller(req *gateway.Request, oauth OAuth) (*tokens.Caller, error) {
	user := &wordpress.User{ID: 1, Login: c.user, Roles: c.roles, Capabilities: wordpress.Capabilities{}}
	for _, name := range slices.Concat(capabilitiesOf(c.roles), c.capabilities, c.roles) { // WordPress lists a role as a capability too.
		user.Capabilities[strings.ToLower(name)] = true
	}
	caller := &tokens.Caller{Door: c.door, ID: "case", Client: c.client, Tiers: c.tiers, User: user, Authorization: wordpress.Basic(c.user, "")}
	if c.door == tokens.DoorAppPassword {
		return caller, nil
	}
	caller.Connection = &tokens.Connection{ID: caller.ID, Door: c.door, Name: c.client, Tiers: c.tiers, Tools: c.tools}
	if provider := req.Endpoint.Doors.JWT; c.door == tokens.DoorJWT && provider != nil {
		caller.JWT = provider.Assert(c.claims)
		caller.Tiers &= caller.JWT.Scopes()
	}
	if c.door == tokens.DoorOAuth && req.Endpoint.Doors.OAuth {
		caller.Connection.ClientID, caller.Connection.Grant.RedirectURI = c.client, c.redirectURI
		return caller, oauth(caller.Connection)
	}
	return caller, nil
}
