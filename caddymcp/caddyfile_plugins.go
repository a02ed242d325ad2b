package caddymcp

import (
	"strings"

	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"

	"github.com/caddywpmcp/caddy-wpmcp/policy"
	"github.com/caddywpmcp/caddy-wpmcp/policy/guard"
	"github.com/caddywpmcp/caddy-wpmcp/policy/rule"
)

// offerOptions has a line for each tier, which more tiers may follow: `dangerous publish acme/*`.
func offerOptions(into *Offers) options {
	all := options{}
	for _, tier := range policy.All.Names() {
		all[tier] = option{syntax: "[<tier>…] <name or pattern>…", least: 1, most: many, repeats: true, read: func(d *caddyfile.Dispenser, words []string) error {
			key := tier
			for len(words) > 1 {
				if _, err := policy.ParseTiers(words[0]); err != nil {
					break
				}
				key, words = key+","+strings.Trim(strings.ToLower(words[0]), ","), words[1:]
			}
			// Taken for a tool's name, the tier would be missing from the line's other tools.
			for _, word := range policy.Words(words...) {
				if meant := policy.Nearest(word, policy.All.Names()); meant != "" && len(policy.Words(words...)) > 1 && !strings.Contains(word, "*") {
					return d.Errf("%q looks like the tier %s: write all tiers first, or give a tool of this name a line of its own", word, meant)
				}
			}
			put(into, key, append((*into)[key], words...))
			return nil
		}}
	}
	return all
}

// readAbilities reads:
//
//	abilities {
//		<tier> <name or pattern>…
//	}
func (h *Handler) readAbilities(d *caddyfile.Dispenser, _ []string) error {
	if err := offerOptions(&h.Abilities).readBlock(d, nil); err != nil || h.Abilities != nil {
		return err
	}
	return d.Err("abilities offers only what its block names, as in `read core/*`")
}

// readRoute reads:
//
//	route <tool> <tier> <verb> <path> {
//		description <text>
//		capability <capability>…
//		argument <name> <type> [required] [<description>]
//		fixed <name> <value>
//	}
func (h *Handler) readRoute(d *caddyfile.Dispenser, words []string) error {
	route := Route{Name: words[0], Tier: words[1], Method: words[2], Path: words[3]}
	err := options{
		"description": sentence(&route.Description),
		"capability":  list("<capability>…", &route.Capabilities),
		"argument": {syntax: "<name> <type> [required] [<description>]", least: 2, most: many, repeats: true, read: func(_ *caddyfile.Dispenser, words []string) error {
			arg, rest := Argument{Name: words[0], Type: words[1]}, words[2:]
			if arg.Required = len(rest) > 0 && strings.EqualFold(rest[0], "required"); arg.Required {
				rest = rest[1:]
			}
			arg.Description = strings.Join(rest, " ")
			route.Arguments = append(route.Arguments, arg)
			return nil
		}},
		"fixed": {syntax: "<name> <value>", least: 2, most: 2, repeats: true, read: func(d *caddyfile.Dispenser, words []string) error {
			if _, twice := route.Fixed[words[0]]; twice {
				return d.Errf("fixed %s is given twice; keep one", words[0])
			}
			put(&route.Fixed, words[0], words[1])
			return nil
		}},
	}.readBlock(d, nil)
	h.Routes = append(h.Routes, route)
	return err
}

// readServer reads:
//
//	server <path> {
//		<tier> <name or pattern>…
//		prefix <text>
//		header <name> <value>
//		capability <capability>…
//	}
func (h *Handler) readServer(d *caddyfile.Dispenser, words []string) error {
	server := Server{Path: words[0]}
	all := offerOptions(&server.Tools)
	all["prefix"], all["capability"] = one("<text>", &server.Prefix), list("<capability>…", &server.Capabilities)
	all["header"] = option{syntax: "<name> <value>", least: 2, most: many, repeats: true, read: func(_ *caddyfile.Dispenser, words []string) error {
		put(&server.Headers, words[0], strings.Join(words[1:], " "))
		return nil
	}}
	err := all.readBlock(d, nil)
	h.Servers = append(h.Servers, server)
	return err
}

func (h *Handler) readGuard(d *caddyfile.Dispenser, words []string) error {
	g := guard.Config{Kind: words[0], Tool: words[1], Arguments: words[2:]}
	err := options{
		"report_only": toggle(&g.ReportOnly),
		"read_only":   toggle(&g.ReadOnly),
		"access":      one("read|search|write", &g.Access),
		"under":       list("<folder>…", &g.Under),
		"php":         list("<folder>…", &g.PHP),
		"refuse": {syntax: "<command or flag>", least: 1, most: many, repeats: true, read: func(_ *caddyfile.Dispenser, words []string) error {
			g.Refuse = append(g.Refuse, refusals(words)...)
			return nil
		}},
		"safe_mode": {syntax: "on|off", least: 1, most: 1, read: func(d *caddyfile.Dispenser, words []string) error {
			g.SafeMode = new(bool)
			return toggle(g.SafeMode).read(d, words)
		}},
	}.readBlock(d, nil)
	h.Guards = append(h.Guards, g)
	return err
}

// refusals reads `refuse cron event run` as one command, and each flag or quoted command as its own.
func refusals(words []string) (entries []string) {
	joins := false
	for _, word := range words {
		bare := !strings.HasPrefix(word, "-") && !strings.Contains(word, " ")
		if bare && joins {
			entries[len(entries)-1] += " " + word
		} else {
			entries = append(entries, word)
		}
		joins = bare && !strings.HasSuffix(word, ",")
	}
	return entries
}

// readDeny reads:
//
//	deny <expression> [<message>] {
//		name <name>
//		report_only
//	}
func (h *Handler) readDeny(d *caddyfile.Dispenser, words []string) error {
	deny := Rule{Expression: words[0], Message: strings.Join(words[1:], "")}
	if _, err := rule.Compile(deny.Expression); err != nil {
		return d.WrapErr(err)
	}
	err := options{"name": one("<name>", &deny.Name), "report_only": toggle(&deny.ReportOnly)}.readBlock(d, nil)
	h.Deny = append(h.Deny, deny)
	return err
}
