package sources

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/caddywpmcp/caddy-wpmcp/internal/change"
	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/schema"
	"github.com/caddywpmcp/caddy-wpmcp/internal/tools"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
	"github.com/caddywpmcp/caddy-wpmcp/policy/guard"
)

// Problem says why something that the operator named is not offered, or needs a look.
type Problem struct {
	Source string `json:"source"`
	Tool   string `json:"tool,omitzero"` // empty when it is about the whole source
	Reason string `json:"reason"`
}

// annotations are what a plugin says of its tool. One that it leaves out is nil.
type annotations struct{ readOnly, destructive, idempotent *bool }

func isTrue(hint *bool) bool { return hint != nil && *hint }

// offered is a plugin's tool that the operator has named.
type offered struct {
	origin       string // the plugin's name for it. Two sources may give one ability.
	source       string // ends in the plugin's name for it, which guards read
	name         string // before toolName
	title, about string
	input        *schema.Schema
	hints        annotations
	tiers        policy.Tiers
	capabilities []string
	shared       bool // it is called with the operator's credential
	untyped      bool // its arguments reach the plugin as text: "1" for true
	send         func(ctx context.Context, c *tools.Call, args schema.Args) (tools.Result, error)
}

// findings are what one source gave.
type findings struct {
	tools      []*offered
	listed     []guard.Tool // all that it has, without their schemas
	problems   []Problem
	incomplete bool // a source did not answer
	awaited    bool // it has yet to
}

// add takes a tool, or notes why it cannot be offered. named is false if only a pattern matches it.
func (f *findings) add(o *offered, named bool, unrepaired error) {
	if unrepaired != nil {
		f.note(o.source, toolName(o.name), "its schema cannot be repaired: %v", unrepaired)
		return
	}
	if !named {
		if what := o.unbounded(); what != "" {
			f.note(o.source, toolName(o.name), "it seems to be a tool that %s, which no pattern takes; name it in full to offer it", what)
			return
		}
	}
	f.tools = append(f.tools, o)
}

func (f *findings) note(source, tool, format string, args ...any) {
	f.problems = append(f.problems, Problem{source, tool, fmt.Sprintf(format, args...)})
}

const maxDescription = 4000

func (o *offered) tool(name string, guards []guard.Binding) *tools.Tool {
	about := cmp.Or(strings.TrimSpace(o.about), o.title, o.name)
	// The tier is the operator's word. Still, a tool that admits to changes is recorded first and stops in a pause.
	reads := onlyReads(o.tiers) && (o.hints.readOnly == nil || *o.hints.readOnly)
	t := &tools.Tool{
		Name: name, Title: fmt.Sprintf("%.200s", o.title), Description: fmt.Sprintf("%.*s", maxDescription, about),
		Tier: o.tiers, Capabilities: o.capabilities, Source: o.source, Hints: tools.Reads,
	}
	own := []schema.Property{tools.RevealArg}
	if !reads {
		harmless := isTrue(o.hints.readOnly) || o.hints.destructive != nil && !*o.hints.destructive
		t.Hints = tools.Hints{Destructive: !harmless, Idempotent: isTrue(o.hints.idempotent)}
		own = append(own, tools.IdempotencyArg)
		if free, _ := freeArguments(o.input); len(free) > 0 || o.input.Open() {
			own = append(own, literalMasks)
		}
	}
	if slices.ContainsFunc(guards, func(g guard.Binding) bool { return g.NeedsConfirm(Guarded(t)) }) {
		own = append(own, confirmSQL)
	}
	own = slices.DeleteFunc(own, func(p schema.Property) bool {
		_, taken := o.input.Property(p.Name)
		return taken
	})
	t.Input = o.input.With(own...)
	t.Run = func(_ context.Context, c *tools.Call) (tools.Plan, error) { return o.plan(c, own) }
	return t
}

// Guarded is the tool as guards see it.
func Guarded(t *tools.Tool) guard.Tool {
	return guard.Tool{Name: t.Name, Source: t.Source, Input: t.Input}
}

var confirmSQL = schema.Boolean(tools.ConfirmArg.Name, "Must be true for SQL that destroys data. Ask the person first.")

// literalMasks lets through text that only looks masked, such as the CSS selector [hidden].
var literalMasks = schema.Boolean("literal_masks", "Set only after a masked_value error, if that text was not copied from a masked result.")

// plan makes the call one opaque step. own are the gateway's arguments, which the plugin does not get.
func (o *offered) plan(c *tools.Call, own []schema.Property) (tools.Plan, error) {
	args := maps.Clone(c.Args)
	for _, p := range own {
		delete(args, p.Name)
	}
	if slices.Contains(own, literalMasks) && !c.Args.Bool(literalMasks.Name) {
		// An agent must not save a masked result over the values that it hides.
		if mask := policy.FindMask(string(args.JSON())); mask != "" {
			return tools.Plan{}, fault.MaskedValue.Errorf("The arguments hold %q, which the gateway writes in place of personal data or a secret. Saving it would destroy the real value, "+
				"so nothing was sent. Change only the parts that are not masked. If this text is meant as it stands, repeat the call with literal_masks: true.", mask)
		}
	}
	exposure := c.PluginExposure()
	if o.shared {
		c.Detail = strings.TrimPrefix(c.Detail+"; shared credential", "; ")
	}
	step := &change.Step{Change: change.Change{Summary: "Run the " + o.source}, Harmless: c.Tool.Hints.ReadOnly}
	return tools.Opaque(step, func(ctx context.Context, wp wordpress.Client) (tools.Result, error) {
		applying := *c
		applying.WP = wp
		result, err := o.send(ctx, &applying, args)
		if err != nil {
			return result, err
		}
		return masked(result, exposure)
	})
}

// restResult sends a tool's arguments to a REST route, whose answer is the result.
func restResult(ctx context.Context, c *tools.Call, method, route string, args schema.Args) (_ tools.Result, err error) {
	// The verb does not say whether the request changes anything: the tool's hints do.
	wp, req := c.WP, wordpress.Request{Method: method, Route: route, Safe: c.Tool.Hints.ReadOnly, Changes: !c.Tool.Hints.ReadOnly}
	if method != http.MethodGet && method != http.MethodDelete {
		req.Body = args.JSON()
	} else if wp, err = inQuery(wp, args); err != nil {
		return tools.Result{}, err
	}
	resp, err := wp.Do(ctx, req)
	if err != nil {
		return tools.Result{}, err
	}
	if len(resp.Body) == 0 { // a callback that returns null
		return tools.Result{JSON: jsontext.Value("null")}, nil
	}
	answer, err := wordpress.Decode[jsontext.Value](resp)
	return tools.Result{JSON: answer}, err
}

var lenient = json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

// block is an MCP content block.
type block struct {
	Type     string         `json:"type"`
	Text     jsontext.Value `json:"text,omitzero"`
	Data     jsontext.Value `json:"data,omitzero"`
	MIMEType string         `json:"mimeType,omitzero"`
	Resource jsontext.Value `json:"resource,omitzero"`
	Rest     jsontext.Value `json:",embed"`
}

func masked(result tools.Result, exposure policy.Exposure) (_ tools.Result, err error) {
	if result.Content == nil {
		result.JSON, err = exposure.JSON(result.JSON)
		return result, err
	}
	var blocks []block
	if err := json.Unmarshal(result.Content, &blocks, lenient); err != nil {
		return tools.Result{}, fault.PluginServerError.Errorf("The plugin's MCP server gave a result that is not a list of content blocks.")
	}
	for i := range blocks {
		b := &blocks[i]
		parts := []*jsontext.Value{&b.Text, &b.Resource, &b.Rest}
		if b.Type != "image" && b.Type != "audio" { // Base64 can look like a secret, and masking would break it.
			parts = append(parts, &b.Data)
		}
		for _, part := range parts {
			if len(*part) > 0 && err == nil {
				*part, err = exposure.JSON(*part)
			}
		}
	}
	if err != nil {
		return tools.Result{}, err
	}
	result.Content, err = json.Marshal(blocks, lenient)
	return result, err
}
