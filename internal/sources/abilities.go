package sources

import (
	"bytes"
	"context"
	"errors"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/schema"
	"github.com/caddywpmcp/caddy-wpmcp/internal/tools"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
)

// AbilitiesRoute is where WordPress lists and runs abilities.
const AbilitiesRoute = "/wp-abilities/v1/abilities"

const (
	abilitiesSource = "abilities"
	abilitiesPage   = 100
	maxPages        = 50
)

var abilityName = regexp.MustCompile(`^[a-z0-9-]+(/[a-z0-9-]+)+$`)

// ability is as WordPress and the MCP Adapter both describe one.
type ability struct {
	Name        string         `json:"name"`
	Label       string         `json:"label"`
	Description string         `json:"description"`
	Input       jsontext.Value `json:"input_schema"`
	Meta        jsontext.Value `json:"meta"`

	objectsOnly bool // it is run through the MCP Adapter, which passes on no lone text, number or boolean
}

// hints reads annotations as PHP does. They may be [], or hold 1 for true.
func (a *ability) hints() annotations {
	declared := schema.Members(a.Meta).Object("annotations")
	hint := func(name string) *bool {
		value := string(declared[name])
		if value == "" || value == "null" {
			return nil
		}
		return new(!slices.Contains([]string{"false", "0", `""`, `"0"`, "[]"}, value))
	}
	return annotations{hint("readonly"), hint("destructive"), hint("idempotent")}
}

// method is the one verb that WordPress takes for an ability with these annotations.
func (c annotations) method() string {
	switch {
	case isTrue(c.readOnly):
		return http.MethodGet
	case isTrue(c.destructive) && isTrue(c.idempotent):
		return http.MethodDelete
	}
	return http.MethodPost
}

// abilityRunner runs an ability. input is nil if the call gives none.
type abilityRunner func(ctx context.Context, c *tools.Call, a *offered, input jsontext.Value) (tools.Result, error)

// addAbility takes the ability if the operator has named it. It returns nil otherwise.
func (f *findings) addAbility(offers Offers, a *ability, run abilityRunner) *offered {
	o := &offered{origin: a.Name, source: "ability " + a.Name, name: a.Name, title: a.Label, about: a.Description, hints: a.hints()}
	f.see(o)
	if o.tiers = offers.tiers(a.Name, isTrue(o.hints.readOnly)); o.tiers == 0 || !abilityName.MatchString(a.Name) {
		return nil
	}
	var err error
	o.input, err = schema.Repair(a.Input)
	single := errors.Is(err, schema.ErrNotObject)
	if single {
		o.input, err = schema.RepairAs("input", a.Input)
	}
	if err == nil && runsAnyAbility(a.Name, o.input) {
		f.note(o.source, toolName(a.Name), reasonMetaTool)
		return nil
	}
	if err == nil && single && a.objectsOnly && o.input.Properties[0].Schema.Type != schema.TypeArray {
		f.note(o.source, toolName(a.Name), "its input is a single value, which the MCP Adapter cannot pass on; "+
			"the plugin must set meta.show_in_rest, or list the ability as a tool of an MCP server")
		return nil
	}
	declared := schema.Members(a.Input)
	// WordPress refuses any input to an ability with no schema, and uses a schema's default only when there is none.
	optional := len(declared) == 0 || declared.Has("default") && declared["default"].Kind() != 'n'
	o.send = func(ctx context.Context, c *tools.Call, args schema.Args) (tools.Result, error) {
		switch {
		case single:
			return run(ctx, c, o, args["input"])
		case optional && len(args) == 0:
			return run(ctx, c, o, nil)
		}
		return run(ctx, c, o, args.JSON())
	}
	f.add(o, offers.names(a.Name), err)
	return o
}

func listAbilities(ctx context.Context, wp wordpress.Client, offers Offers) (f findings, _ error) {
	// WordPress gives a query's values their types since 7.1. It tells no version, but that one also gave every ability meta.public.
	untyped := false
	defer func() {
		for _, o := range f.tools {
			o.untyped = untyped && o.hints.method() != http.MethodPost
		}
	}()
	for page := 1; page <= maxPages; page++ {
		query := url.Values{"per_page": {strconv.Itoa(abilitiesPage)}, "page": {strconv.Itoa(page)}, "_fields": {"name,label,description,input_schema,meta"}}
		items, err := wordpress.Get[[]jsontext.Value](ctx, wp, AbilitiesRoute, query)
		if wordpress.Refused(err, "rest_no_route") {
			f.note(abilitiesSource, "", "this WordPress has no Abilities API, which came with 6.9; update WordPress")
			return f, nil
		}
		if err != nil {
			return f, err
		}
		for _, item := range items {
			var a ability
			if json.Unmarshal(item, &a, lenient) == nil {
				untyped = untyped || !schema.Members(a.Meta).Has("public")
				f.addAbility(offers, &a, runAbility)
			}
		}
		if len(items) < abilitiesPage {
			return f, nil
		}
	}
	f.note(abilitiesSource, "", "only the first %d abilities were read", maxPages*abilitiesPage)
	return f, nil
}

// runAbility uses WordPress's own route.
func runAbility(ctx context.Context, c *tools.Call, a *offered, input jsontext.Value) (tools.Result, error) {
	args := schema.Args{}
	if input != nil {
		args["input"] = input
	}
	// A plugin that compares dry_run with true would take "1" for no, and what it deletes cannot be brought back.
	if a.untyped && a.hints.method() == http.MethodDelete && holdsBoolean(input) {
		return tools.Result{}, fault.WordPressTooOld.Errorf("Before WordPress 7.1 this ability would get true or false as text, and might misread it. Nothing was sent. " +
			"Leave such arguments out, or ask the operator to update WordPress or to add the MCP Adapter as a `server`.")
	}
	return restResult(ctx, c, a.hints.method(), AbilitiesRoute+"/"+a.origin+"/run", args)
}

func holdsBoolean(value jsontext.Value) bool {
	for d := jsontext.NewDecoder(bytes.NewBuffer(value)); ; {
		if token, err := d.ReadToken(); err != nil || token.Kind() == 't' || token.Kind() == 'f' {
			return err == nil
		}
	}
}
