package sources

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/sync/errgroup"

	"github.com/caddywpmcp/caddy-wpmcp/internal/safe"
	"github.com/caddywpmcp/caddy-wpmcp/internal/schema"
	"github.com/caddywpmcp/caddy-wpmcp/internal/tools"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
)

// WordPress's MCP Adapter hides abilities behind three tools, whose names end in these.
const (
	discoverSuffix = "discover_abilities"
	describeSuffix = "get_ability_info"
	executeSuffix  = "execute_ability"
)

const reasonMetaTool = "it reaches any ability, and so is never offered; name the abilities under `abilities`"

// runsAnyAbility knows the adapter's tools by name, and a renamed one by its argument.
func runsAnyAbility(name string, input *schema.Schema) bool {
	_, takesAbility := input.Property("ability_name")
	return takesAbility || slices.ContainsFunc([]string{discoverSuffix, describeSuffix, executeSuffix}, func(suffix string) bool {
		return strings.HasSuffix(policy.Slug(name), suffix)
	})
}

// adapter is a server with those three tools.
type adapter struct {
	*peer
	discover, describe, execute string
}

func findAdapter(p *peer, listed []serverTool) (adapter, bool) {
	find := func(suffix string) string {
		for _, t := range listed {
			if strings.HasSuffix(policy.Slug(t.Name), suffix) {
				return t.Name
			}
		}
		return ""
	}
	a := adapter{p, find(discoverSuffix), find(describeSuffix), find(executeSuffix)}
	return a, a.discover != "" && a.describe != "" && a.execute != ""
}

// payload returns the object that one of the three tools gave, or nil.
func payload(result schema.Args) jsontext.Value {
	switch {
	case result.Bool("isError"):
		return nil
	case result["structuredContent"].Kind() == '{':
		return result["structuredContent"]
	}
	return firstJSON(result)
}

func (a adapter) ask(ctx context.Context, v asker, tool string, args schema.Args) (jsontext.Value, error) {
	result, err := a.call(ctx, v, "tools/call", callParams(tool, args), false)
	return payload(result), err
}

// describeAtOnce leaves most of a site's slots to agents' calls.
const describeAtOnce = 3

// list asks about each ability that the operator may have named, since the adapter's own list has no schemas.
func (a adapter) list(ctx context.Context, v asker, offers Offers, f *findings) error {
	answer, err := a.ask(ctx, v, a.discover, schema.Args{})
	if err != nil {
		return err
	}
	var discovered struct {
		Abilities []ability `json:"abilities"`
	}
	if json.Unmarshal(answer, &discovered, lenient) != nil {
		return errors.New("it does not list its abilities to this user")
	}
	named := slices.DeleteFunc(discovered.Abilities, func(found ability) bool { return !offers.mayMatch(found.Name) })
	answers := make([]jsontext.Value, len(named))
	group, asking := errgroup.WithContext(ctx)
	group.SetLimit(describeAtOnce)
	for i := range named {
		group.Go(safe.Task(func() (err error) {
			answers[i], err = a.ask(asking, v, a.describe, schema.Args{"ability_name": schema.Quote(named[i].Name)})
			return err
		}))
	}
	if err := group.Wait(); err != nil {
		return err
	}
	for i := range named {
		described := ability{objectsOnly: true}
		if json.Unmarshal(answers[i], &described, lenient) != nil || described.Name != named[i].Name {
			f.note("ability "+named[i].Name, toolName(named[i].Name), "%s does not describe it", a)
		} else if o := f.addAbility(offers, &described, a.runner(described.Input)); o != nil {
			o.capabilities, o.shared = a.Capabilities, a.shared()
		}
	}
	return nil
}

// keepTypes has an ability that would get its input as text run through the adapter, which sends JSON. Who may
// call it, and as whom, must stay the same.
func (f *findings) keepTypes(adapted *offered) {
	i := slices.IndexFunc(f.tools, func(o *offered) bool { return o.untyped && o.origin == adapted.origin })
	if i >= 0 && !adapted.shared && len(adapted.capabilities) == 0 {
		f.tools[i] = new(*f.tools[i]) // The listing is shared by other audiences.
		f.tools[i].send = adapted.send
	}
}

// runner fills in the schema's default. WordPress does that only for a call with no input, and the adapter requires one.
func (a adapter) runner(inputSchema jsontext.Value) abilityRunner {
	absent := schema.Members(inputSchema)["default"]
	if kind := absent.Kind(); kind != '{' && kind != '[' {
		absent = jsontext.Value("{}")
	}
	return func(ctx context.Context, c *tools.Call, o *offered, input jsontext.Value) (tools.Result, error) {
		if input == nil {
			input = absent
		}
		return a.run(ctx, c, o, input)
	}
}

// run fixes the ability's name, so the agent's arguments can only be its parameters.
func (a adapter) run(ctx context.Context, c *tools.Call, o *offered, input jsontext.Value) (tools.Result, error) {
	result, err := a.callTool(ctx, c, a.execute, schema.Args{"ability_name": schema.Quote(o.origin), "parameters": input})
	if err != nil {
		return tools.Result{}, err
	}
	outcome := schema.Members(payload(result))
	if outcome.Bool("success") && outcome.Has("data") {
		return tools.Result{JSON: outcome["data"]}, nil // as WordPress's own route gives it
	}
	out := toolResult(result)
	out.IsError = out.IsError || outcome["success"].Kind() == 'f'
	return out, nil
}
