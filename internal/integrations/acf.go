package integrations

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/field"
	"github.com/caddywpmcp/caddy-wpmcp/internal/schema"
	"github.com/caddywpmcp/caddy-wpmcp/internal/tools"
)

// acfField has no namespace: ACF adds no route, and registers its field only while a route of posts is served.
var acfField = pluginField{
	name: "acf", plugin: "Advanced Custom Fields", reads: []string{"acf"}, hint: acfHint,
	input: schema.Map("", "").Schema, members: schema.Members,
	get: func(_ context.Context, _ *tools.Call, p Post) (jsontext.Value, error) {
		if p.Fields["acf"].Kind() != '{' { // With no fields it is [].
			return nil, nil
		}
		return p.Fields["acf"], nil
	},
	put: putACF,
}

const acfHint = `ACF offers only the groups that apply to the post and have "Show in REST API" switched on.`

func putACF(ctx context.Context, c *tools.Call, w *Write, sent, held field.Map) error {
	described, err := w.describe(ctx, c)
	if err != nil {
		return err
	}
	schemas, body, keys := described.Object("acf").Object("properties"), field.Map{}, field.Map{}
	if err := (&pluginField{name: "acf", hint: acfHint}).refuseUnknown(sent, schemas); err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(schemas)) {
		rules := schemas.Object(name)
		switch {
		case sent.Has(name) && !w.exact:
			if sent[name], err = checkACF(name, sent[name], schemas[name]); err != nil {
				return err
			}
			body[name] = acfValue(sent[name], rules)
		case sent.Has(name) && rules.Has("enum") && !rules.Bool("required") && acfValue(sent[name], rules).Kind() == 'n':
			// A choice that was never made is not among the choices, so an undo names the field through ACF's map of keys.
			body["_"+name], keys["_"+name] = jsontext.Value("null"), schema.Quote(name)
		case sent.Has(name):
			body[name] = acfValue(sent[name], rules)
		case !rules.Bool("required"):
		case held.Has(name): // ACF wants each required field in every write.
			body[name] = acfValue(held[name], rules)
		default:
			return fault.BadArgument("fields.acf."+name, "ACF requires it.")
		}
	}
	if len(keys) > 0 {
		body["_acf_field_key_map"] = keys.JSON()
	}
	// ACF passes values to WordPress without the slashes that WordPress then strips.
	w.body["acf"] = rewriteStrings("", body.JSON(), func(_, text string) string { return strings.ReplaceAll(text, `\`, `\\`) })
	return nil
}

// checkACF converts a value to the field's type. WordPress checks what is left.
func checkACF(name string, value, rules jsontext.Value) (jsontext.Value, error) {
	input, err := schema.RepairAs("value", rules)
	if err != nil || value.Kind() == 'n' || string(value) == `""` {
		return value, nil //nolint:nilerr // A schema that cannot be read is left to WordPress.
	}
	args, err := input.Check(field.Map{"value": value}.JSON())
	if err != nil {
		return nil, fault.BadArgument("fields.acf."+name, "%v", err)
	}
	if !args.Has("value") {
		return value, nil
	}
	return args["value"], nil
}

// acfValue spells an empty value as null, also inside groups and rows. ACF gives "" or false for one, and its own schema
// then refuses that.
func acfValue(value jsontext.Value, rules field.Map) jsontext.Value {
	takes := func(name string) bool {
		return rules.String("type") == name || slices.Contains(rules.Strings("type"), name)
	}
	switch text := string(value); {
	case text == `""` && (!takes("string") || takes("array") || rules.Has("enum") || rules.Has("format") || rules.Has("pattern")),
		text == "false" && !takes("boolean"):
		return jsontext.Value("null")
	case value.Kind() == '{' && rules.Has("properties"):
		members := schema.Members(value)
		for name, member := range members {
			if inner := rules.Object("properties").Object(name); inner != nil {
				members[name] = acfValue(member, inner)
			}
		}
		return members.JSON()
	case value.Kind() == '[' && rules.Object("items").Has("properties"):
		rows := schema.Items(value)
		for i, row := range rows {
			rows[i] = acfValue(row, rules.Object("items"))
		}
		return field.Encode(rows)
	}
	return value
}
