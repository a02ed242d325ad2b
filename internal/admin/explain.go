package admin

import (
	"cmp"
	"context"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/gateway"
	"github.com/caddywpmcp/caddy-wpmcp/internal/tools"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
	"github.com/caddywpmcp/caddy-wpmcp/tokens"
)

// Question is a call that might be made: by a connection, or by a made-up caller with every capability.
type Question struct {
	Tool      string `json:"tool"`
	Arguments string `json:"arguments"` // a JSON object, as text
	IP        string `json:"ip"`        // default: an address that is not trusted

	Connection string `json:"connection"`
	Claims     string `json:"claims"` // of the caller's JWT: a JSON object, as text

	Tiers  []string `json:"tiers"` // default: all
	User   string   `json:"user"`
	Roles  []string `json:"roles"`
	Door   string   `json:"door"`
	Client string   `json:"client"`
}

// Explanation says whether the call would pass, and which check decides.
type Explanation struct {
	Allowed bool         `json:"allowed"`
	Reason  string       `json:"reason,omitzero"`
	Message string       `json:"message"`
	Needs   policy.Tiers `json:"needs"`
	Holds   policy.Tiers `json:"holds"`
	Trusted bool         `json:"trusted_address"`
	Notes   []string     `json:"notes,omitempty"`

	// Because says why the call needs more than its tool's own tiers.
	Because []tools.Need `json:"because,omitempty"`
	Steps   []Step       `json:"steps,omitempty"`
}

// Step is one step of the call's plan.
type Step struct {
	Summary string   `json:"summary"`
	Target  string   `json:"target,omitzero"`
	Request string   `json:"request,omitzero"` // such as "POST /wp/v2/posts/7"
	Fields  []string `json:"fields,omitempty"` // that are sent
}

// Explain plans and authorizes a call without making it.
func Explain(ctx context.Context, req *gateway.Request, q Question) (Explanation, error) {
	var arguments jsontext.Value
	if text := strings.TrimSpace(q.Arguments); text != "" {
		if arguments = jsontext.Value(text); !arguments.IsValid() {
			return Explanation{}, mistake(`the arguments are not valid JSON: write them like '{"id": 7}'`)
		}
	}
	req.Address = policy.Address{}
	if text := strings.TrimSpace(q.IP); text != "" {
		ip, err := netip.ParseAddr(text)
		if err != nil {
			return Explanation{}, mistake("%q is not an address: write it like 203.0.113.7", q.IP)
		}
		req.Address.IP = ip.Unmap()
	}
	err := q.enter(ctx, req)
	if fault.Denied(err) || fault.ReasonOf(err).Kind() == fault.Request {
		return Explanation{Reason: string(fault.ReasonOf(err)), Message: err.Error()}, nil
	} else if err != nil {
		return Explanation{}, err
	}
	run, access := req.DryRun(ctx, strings.TrimSpace(q.Tool), arguments), req.Access(req.Caller)
	e := Explanation{
		Allowed: run.Refusal == nil, Message: "Every check of the gateway passes.",
		Needs: run.Tiers, Holds: access.Held(), Trusted: access.Trusted, Notes: run.Notes, Because: run.Plan.Needs,
	}
	if run.Refusal != nil {
		e.Reason, e.Message = string(run.Refusal.Reason), run.Refusal.Message
	}
	for _, step := range run.Plan.Steps {
		request := strings.TrimSpace(step.Request.Method + " " + step.Request.Route)
		e.Steps = append(e.Steps, Step{step.Summary, step.Target(), request, slices.Sorted(maps.Keys(step.Sent))})
	}
	return e, nil
}

// enter makes the question's caller the site's.
func (q *Question) enter(ctx context.Context, req *gateway.Request) error {
	var assertion tokens.Assertion
	if strings.TrimSpace(q.Claims) != "" {
		var claims map[string]jsontext.Value
		if json.Unmarshal([]byte(q.Claims), &claims) != nil || req.Endpoint.Doors.JWT == nil {
			return mistake(`claims need a site with a jwt block, and a JSON object like '{"groups": ["editors"]}'`)
		}
		assertion, q.Door = req.Endpoint.Doors.JWT.Assert(claims), cmp.Or(q.Door, tokens.DoorJWT)
	}
	if q.Connection != "" {
		c, err := find(ctx, req, q.Connection)
		if err != nil {
			return err
		}
		return req.Resume(ctx, &tokens.Caller{Door: c.Door, ID: c.ID, Connection: &c, Tiers: c.Tiers, JWT: assertion})
	}
	tiers, err := policy.ParseTiers(q.Tiers...)
	if err != nil {
		return mistake("%v", err)
	}
	if _, err := req.Switches(ctx); err != nil {
		return err
	}
	user := &wordpress.User{Login: q.User, Roles: policy.Words(q.Roles...), Capabilities: wordpress.Capabilities{}}
	for _, tool := range req.Catalogue(ctx).All() {
		for _, capability := range tool.Capabilities {
			user.Capabilities[capability] = true
		}
	}
	req.SetCaller(&tokens.Caller{Door: cmp.Or(q.Door, tokens.DoorToken), Client: q.Client, Tiers: cmp.Or(tiers, policy.All), User: user, JWT: assertion})
	return nil
}
