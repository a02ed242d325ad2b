package sources

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/schema"
	"github.com/caddywpmcp/caddy-wpmcp/internal/tools"
	"github.com/caddywpmcp/caddy-wpmcp/internal/tools/builtin"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
)

// Route offers one verb of a REST route as a tool.
type Route struct {
	Name         string
	Tiers        policy.Tiers
	Method       string
	Path         string // such as /wc/v3/orders/{id}. The route names the part in braces.
	Description  string
	Capabilities []string
	Arguments    []Argument
	Fixed        schema.Args // sent with every call
}

// Check reports a route that cannot be a tool.
func (r *Route) Check() error {
	lower := strings.ToLower(r.Path)
	switch {
	case r.Name != toolName(r.Name):
		return fmt.Errorf("%q cannot be a tool's name: write up to %d letters, digits and _, with a letter first", r.Name, maxName)
	case builtin.Catalogue().Find(r.Name) != nil:
		return fmt.Errorf("%s is the name of a built-in tool: choose another", r.Name)
	case !slices.Contains([]string{http.MethodGet, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete}, r.Method):
		return fmt.Errorf("%q is not one of GET, POST, PUT, PATCH and DELETE", r.Method)
	case !routePath.MatchString(r.Path):
		return fmt.Errorf("%q is not a route: write it like /wc/v3/orders or /wc/v3/orders/{id}", r.Path)
	case strings.HasPrefix(lower, "/batch/"), strings.HasPrefix(lower, AbilitiesRoute+"/"):
		return fmt.Errorf("%s runs other routes or abilities, and so would go around their tiers: name each under `route` or `abilities`", r.Path)
	}
	return r.checkArguments()
}

var routePath = regexp.MustCompile(`^/[\w.~@:-]+(/([\w.~@:-]|\{[\w.-]+\})+)+$`)

// registered is a route in WordPress's index.
type registered struct {
	pattern   routePattern
	Endpoints []struct {
		Methods []string       `json:"methods"`
		Args    jsontext.Value `json:"args"`
	} `json:"endpoints"`
}

// arguments returns those of a verb, if the route has that verb.
func (r *registered) arguments(method string) (jsontext.Value, bool) {
	for _, endpoint := range r.Endpoints {
		if slices.Contains(endpoint.Methods, method) {
			return endpoint.Args, true
		}
	}
	return nil, false
}

// index is the site's routes, in the order in which WordPress tries them.
type index []registered

func (routes *index) UnmarshalJSON(data []byte) error {
	d := jsontext.NewDecoder(bytes.NewBuffer(data), lenient)
	_, err := d.ReadToken()
	for err == nil && d.PeekKind() == '"' {
		var key string
		var value jsontext.Value
		if err = cmp.Or(json.UnmarshalDecode(d, &key), json.UnmarshalDecode(d, &value)); err == nil {
			route := registered{pattern: parsePattern(key)}
			_ = json.Unmarshal(value, &route, lenient) // One plugin's odd route must not hide the others.
			*routes = append(*routes, route)
		}
	}
	return err
}

func listRoutes(ctx context.Context, wp wordpress.Client, routes []Route) (f findings, _ error) {
	site, err := wordpress.Get[struct {
		Routes index `json:"routes"`
	}](ctx, wp, "/", url.Values{"_fields": {"routes"}})
	if err != nil {
		return f, err
	}
	for _, route := range routes {
		f.addRoute(route, site.Routes)
	}
	return f, nil
}

// boundRoute is a Route, with what the index says of it.
type boundRoute struct {
	method  string
	pattern routePattern
	fixed   map[string]string // parts of the path that the operator wrote out
	always  schema.Args       // arguments that the operator fixed
	earlier []*regexp.Regexp  // routes that WordPress would pick first
}

func (f *findings) addRoute(route Route, routes index) {
	source := "route " + route.Method + " " + route.Path
	bound := &boundRoute{method: route.Method, always: route.Fixed}
	namespace := strings.ToLower(route.Path[:strings.IndexByte(route.Path[1:], '/')+1])
	for _, candidate := range routes {
		args, hasMethod := candidate.arguments(route.Method)
		if !hasMethod || !strings.HasPrefix(strings.ToLower(candidate.pattern.literals[0]), namespace) {
			continue
		}
		var fits bool
		if bound.fixed, fits = candidate.pattern.fit(route.Path); !fits {
			if earlier, err := regexp.Compile("(?i)^" + candidate.pattern.text + "$"); err == nil {
				bound.earlier = append(bound.earlier, earlier)
			}
			continue
		}
		if why := route.misfixed(args); why != "" {
			f.note(source, route.Name, "%s", why)
			return
		}
		bound.pattern = candidate.pattern
		input, err := bound.input(route.withOwnArguments(args))
		var said annotations
		if route.Method != http.MethodGet && route.Method != http.MethodPost { // Some routes search by POST.
			said.readOnly = new(false)
		}
		f.add(&offered{
			origin: source + " " + route.Name, source: source, name: route.Name, input: input, tiers: route.Tiers, capabilities: route.Capabilities,
			about: cmp.Or(route.Description, "Calls "+route.Method+" "+route.Path+" of the site's REST API."), hints: said, send: bound.send,
		}, true, err)
		return
	}
	f.note(source, route.Name, "WordPress's index has no such route with that verb; check the path, and that its plugin is active")
}

// steers matches the names with which a request picks another route, verb or form of answer. PHP reads a dot as _.
var steers = regexp.MustCompile(`^[_.]|^rest[_.]route$`)

// input declares every part of the path. An argument of the same name as a part would override it upstream,
// so it is that part, or is left out if the part is fixed.
func (b *boundRoute) input(args jsontext.Value) (*schema.Schema, error) {
	type object struct {
		Properties jsontext.Value `json:"properties,omitzero"`
		Required   []string       `json:"required,omitempty"`
		AllOf      []object       `json:"allOf,omitempty"`
	}
	parts, whole := schema.Args{}, object{Properties: args}
	for _, part := range b.pattern.parts {
		parts[part.name], whole.Required = jsontext.Value(`{"type":"string"}`), append(whole.Required, part.name)
	}
	whole.AllOf = []object{{Properties: parts.JSON()}}
	raw, err := json.Marshal(whole)
	if err != nil {
		return nil, err
	}
	input, err := schema.Repair(raw)
	if err != nil {
		return nil, err
	}
	return schema.Object(slices.DeleteFunc(input.Properties, func(p schema.Property) bool {
		name := strings.ReplaceAll(p.Name, ".", "_")
		return b.fixed[p.Name] != "" || !parts.Has(p.Name) && (steers.MatchString(p.Name) || parts.Has(name) || b.always.Has(name))
	})...), nil
}

func (b *boundRoute) send(ctx context.Context, c *tools.Call, args schema.Args) (tools.Result, error) {
	pieces := []string{b.pattern.literals[0]}
	maps.Copy(args, b.always)
	for i, part := range b.pattern.parts {
		value := cmp.Or(b.fixed[part.name], args.String(part.name))
		if !part.takes(value) {
			return tools.Result{}, fault.BadArgument(part.name, "%.60q cannot be this part of the route's path, which must match %s.", value, part.pattern)
		}
		pieces = append(pieces, value, b.pattern.literals[i+1])
		delete(args, part.name)
	}
	route := strings.Join(pieces, "")
	if slices.ContainsFunc(b.earlier, func(other *regexp.Regexp) bool { return other.MatchString(route) }) {
		return tools.Result{}, fault.BadArguments.Errorf("These arguments make the path %.200s, which is another route than this tool's.", route)
	}
	return restResult(ctx, c, b.method, route, args)
}
