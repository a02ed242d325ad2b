package sources

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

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
}

// claims reads annotations as PHP does. They may be [], or hold 1 for true.
func (a *ability) claims() claims {
	annotations := schema.Members(a.Meta).Object("annotations")
	claim := func(name string) *bool {
		value := string(annotations[name])
		if value == "" || value == "null" {
			return nil
		}
		return new(!slices.Contains([]string{"false", "0", `""`, `"0"`, "[]"}, value))
	}
	return claims{claim("readonly"), claim("destructive"), claim("idempotent")}
}

// abilityRunner runs an ability. input is nil for one that takes none.
type abilityRunner func(ctx context.Context, c *tools.Call, a *offered, input jsontext.Value) (tools.Result, error)

// addAbility takes the ability if the operator has named it. It returns nil otherwise.
func (f *findings) addAbility(offers Offers, a *ability, run abilityRunner) *offered {
	o := &offered{origin: a.Name, source: "ability " + a.Name, name: a.Name, title: a.Label, about: a.Description, claims: a.claims()}
	if o.tiers = offers.tiers(a.Name, claimed(o.claims.readOnly)); o.tiers == 0 || !abilityName.MatchString(a.Name) {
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
	f.add(o, err)
	return o
}

func listAbilities(ctx context.Context, wp wordpress.Client, offers Offers) (f findings, _ error) {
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

// runAbility uses the one verb that WordPress takes for the ability's annotations.
func runAbility(ctx context.Context, c *tools.Call, a *offered, input jsontext.Value) (_ tools.Result, err error) {
	args := schema.Args{}
	if input != nil {
		args["input"] = input
	}
	wp, req := c.WP, wordpress.Request{Method: http.MethodPost, Route: AbilitiesRoute + "/" + a.origin + "/run"}
	if claimed(a.claims.readOnly) {
		req.Method = http.MethodGet
	} else if claimed(a.claims.destructive) && claimed(a.claims.idempotent) {
		req.Method = http.MethodDelete
	}
	if req.Method == http.MethodPost {
		req.Body = args.JSON()
	} else if wp, err = inQuery(wp, args); err != nil {
		return tools.Result{}, err
	}
	return restResult(ctx, c, wp, req)
}
