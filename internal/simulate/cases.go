// Package simulate puts made-up calls to a site's policy, for `caddy wpmcp policy test`. Each is planned and authorized
// as a real one is. Only WordPress is a stand-in, which says what the case says of its target.
package simulate

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"go.yaml.in/yaml/v3"

	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/schema"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
	"github.com/caddywpmcp/caddy-wpmcp/tokens"
)

// File is a file of cases.
type File struct {
	Cases []Case

	postTypes   map[string]bool // beside post and page; true: public
	pluginTools []pluginTool
}

// Case is one call, and how it must end.
type Case struct {
	Name string
	Line int
	Site string // empty: the only one

	user, door, client  string
	redirectURI         string
	roles, capabilities []string
	tiers               policy.Tiers
	tools               policy.Patterns
	claims              schema.Args
	Address             policy.Address
	time                time.Time // zero: now

	tool      string
	arguments schema.Args
	target    target

	expect Ending
}

// target is the state of the post, comment or other thing that a call names.
type target struct{ kind, status, title, content, password string }

// pluginTool is an ability, a server's tool or a route's, as the plugin would describe it.
type pluginTool struct {
	name, server string
	readOnly     bool
	arguments    schema.Args // their schemas
}

// Read reads a file of cases, which is YAML or JSON. An error begins with its line.
func Read(text []byte) (*File, error) {
	root, err := readDocument(text)
	if err != nil {
		return nil, err
	}
	f, r := &File{postTypes: map[string]bool{}}, &reader{room: maxValues}
	shared := Case{user: "someone", door: tokens.DoorToken, roles: []string{"administrator"}, tiers: policy.All, target: target{kind: "post", status: "publish", title: "Title"}}
	cases := root
	if root.Kind != yaml.SequenceNode {
		cases = nil
		r.object(root, "the file", keys{
			"defaults":   func(n *yaml.Node) { r.object(n, "defaults", r.caseKeys(&shared)) },
			"post_types": func(n *yaml.Node) { r.readPostTypes(n, f) },
			"plugin_tools": func(n *yaml.Node) {
				r.each(n, func(item *yaml.Node) { f.pluginTools = append(f.pluginTools, r.readPluginTool(item)) })
			},
			"cases": func(n *yaml.Node) { cases = n },
		})
	}
	if cases != nil {
		r.each(cases, func(n *yaml.Node) { f.Cases = append(f.Cases, r.readCase(n, shared, f)) })
	}
	if r.err == nil && len(f.Cases) == 0 {
		r.failf(root, "there are no cases: list them under `cases`")
	}
	return f, r.err
}

func (r *reader) readCase(n *yaml.Node, c Case, f *File) Case {
	c.Line = n.Line
	r.object(n, "a case", r.caseKeys(&c))
	_, knownType := f.postTypes[c.target.kind]
	otherRole := slices.IndexFunc(c.roles, func(role string) bool { return capabilitiesOf([]string{role}) == nil })
	switch outcome, reason := c.expect.Outcome, c.expect.Reason; {
	case c.tool == "":
		r.failf(n, "the case needs a `tool`, such as update_post")
	case outcome == "":
		r.failf(n, "the case needs `expect`: one of %s", strings.Join(outcomes, ", "))
	case reason != "" && outcomeOf(reason) != outcome:
		r.failf(n, "the reason %s goes with `expect: %s`, and not with %s", reason, outcomeOf(reason), outcome)
	case !knownType && c.target.kind != "post" && c.target.kind != "page":
		r.failf(n, "the target's type %[1]q is not known: add `%[1]s: public` or `%[1]s: private` under `post_types`", c.target.kind)
	case c.claims != nil && c.door != tokens.DoorJWT:
		r.failf(n, "only a JWT has claims: add `door: jwt`")
	case c.door == tokens.DoorAppPassword && (c.tiers != policy.All || c.tools != nil):
		r.failf(n, "an application password has all tiers and tools: leave out `tiers` and `tools`, or name all five tiers")
	case c.capabilities == nil && otherRole >= 0:
		r.failf(n, "%q is none of WordPress's own roles (%s): correct it, or list its `capabilities`", c.roles[otherRole], strings.Join(coreRoleNames(), ", "))
	}
	c.Name = cmp.Or(c.Name, c.tool)
	return c
}

func (r *reader) caseKeys(c *Case) keys {
	return keys{
		"name": r.text(&c.Name), "site": r.text(&c.Site), "user": r.text(&c.user), "client": r.text(&c.client),
		"redirect_uri": r.text(&c.redirectURI),
		"roles":        func(n *yaml.Node) { c.roles = policy.Words(strings.ToLower(strings.Join(r.words(n), " "))) },
		"capabilities": func(n *yaml.Node) { c.capabilities = r.words(n) },
		"door":         r.choice(&c.door, tokens.DoorToken, tokens.DoorOAuth, tokens.DoorJWT, tokens.DoorAppPassword),
		"tiers":        parsed(r, &c.tiers, policy.ParseTiers),
		"tools":        parsed(r, &c.tools, policy.ParsePatterns),
		"claims":       func(n *yaml.Node) { c.claims = r.members(n) },
		"ip":           parsed(r, &c.Address, parseAddress),
		"time":         parsed(r, &c.time, parseTime),
		"tool":         func(n *yaml.Node) { c.tool = strings.ToLower(r.word(n)) },
		"args":         func(n *yaml.Node) { c.arguments = r.members(n) },
		"target": func(n *yaml.Node) {
			r.object(n, "target", keys{
				"type": func(n *yaml.Node) { c.target.kind = strings.ToLower(r.word(n)) }, "status": r.choice(&c.target.status, statuses...),
				"title": r.text(&c.target.title), "content": r.text(&c.target.content), "password": r.text(&c.target.password),
			})
		},
		"expect": r.choice(&c.expect.Outcome, outcomes...),
		"reason": parsed(r, &c.expect.Reason, parseReason),
		"needs":  parsed(r, &c.expect.Needs, policy.ParseTiers),
	}
}

var statuses = []string{"publish", "draft", "pending", "future", "private", "trash"}

func parseAddress(words ...string) (policy.Address, error) {
	ip, err := netip.ParseAddr(strings.Join(words, " "))
	if err != nil {
		err = fmt.Errorf("%q is not one address: write it like 203.0.113.7", strings.Join(words, " "))
	}
	return policy.Address{IP: ip.Unmap()}, err
}

func parseTime(words ...string) (time.Time, error) {
	text := strings.ToUpper(strings.Join(words, "T"))
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05Z0700", "2006-01-02T15:04Z07:00", "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly} {
		if when, err := time.Parse(layout, text); err == nil {
			return when, nil
		}
	}
	return time.Time{}, fmt.Errorf("%q is not a time: write it like 2026-03-31T14:30:00+02:00; without an offset it is in UTC", strings.Join(words, " "))
}

func parseReason(words ...string) (fault.Reason, error) {
	reason := fault.Reason(strings.ToLower(strings.Join(words, "_")))
	if reason.Kind() == 0 {
		return "", fmt.Errorf("there is no reason %q; docs/reference/reasons.md lists them", reason)
	}
	return reason, nil
}

func (r *reader) readPostTypes(n *yaml.Node, f *File) {
	r.pairs(n, "post_types", func(key, value *yaml.Node) {
		var visibility string
		r.choice(&visibility, "public", "private")(value)
		f.postTypes[strings.ToLower(key.Value)] = visibility == "public"
	})
}

func (r *reader) readPluginTool(n *yaml.Node) (tool pluginTool) {
	r.object(n, "a plugin's tool", keys{
		"name": r.text(&tool.name), "server": r.text(&tool.server),
		"read_only": func(n *yaml.Node) {
			if n.Decode(&tool.readOnly) != nil {
				r.failf(n, "read_only is %q: write true or false", n.Value)
			}
		},
		"args": func(n *yaml.Node) {
			tool.arguments = schema.Args{}
			r.pairs(n, "args", func(key, value *yaml.Node) { tool.arguments[key.Value] = r.argumentSchema(value) })
		},
	})
	if tool.name == "" {
		r.failf(n, "a plugin's tool needs its `name`, as the plugin or the `route` line spells it")
	}
	return tool
}

// argumentSchema reads the name of a type, or a whole JSON Schema.
func (r *reader) argumentSchema(n *yaml.Node) jsontext.Value {
	if n.Kind == yaml.MappingNode {
		return r.json(n)
	}
	var kind string
	r.choice(&kind, "string", "integer", "number", "boolean", "array", "object")(n)
	return schema.Args{"type": schema.Quote(kind)}.JSON()
}

// coreRoles are WordPress's. Each has the capabilities of those before it, and these of the ones that tools ask for.
var coreRoles = []struct{ name, capabilities string }{
	{"subscriber", "read"},
	{"contributor", "edit_posts delete_posts"},
	{"author", "publish_posts edit_published_posts upload_files"},
	{"editor", "edit_others_posts edit_pages delete_pages edit_others_pages publish_pages read_private_posts manage_categories moderate_comments unfiltered_html"},
	{"administrator", "manage_options edit_theme_options switch_themes list_users create_users edit_users promote_users delete_users " +
		"activate_plugins install_plugins view_site_health_checks"},
}

func coreRoleNames() (names []string) {
	for _, role := range coreRoles {
		names = append(names, role.name)
	}
	return names
}

func capabilitiesOf(roles []string) (names []string) {
	held := false
	for _, role := range slices.Backward(coreRoles) {
		if held = held || slices.Contains(roles, role.name); held {
			names = append(names, strings.Fields(role.capabilities)...)
		}
	}
	return names
}
