package caddymcp

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"

	"github.com/caddywpmcp/caddy-wpmcp/policy"
)

// readProfile only takes the name. readProfiles reads the block, once the directive's own options are known.
func (h *Handler) readProfile(d *caddyfile.Dispenser, words []string) error {
	name := strings.ToLower(words[0])
	if err := checkProfileName(name); err != nil {
		return d.WrapErr(err)
	}
	if _, twice := h.Profiles[name]; twice {
		return d.Errf("profile %s is given twice; join the two blocks", name)
	}
	put(&h.Profiles, name, Profile{})
	d.NextSegment()
	return nil
}

// linesOf gives the options in the block that ends a line, each with any block of its own.
func linesOf(line caddyfile.Segment) (lines []caddyfile.Segment) {
	d := caddyfile.NewDispenser(line)
	d.Next()
	d.RemainingArgs()
	for d.NextBlock(0) {
		lines = append(lines, d.NextSegment())
	}
	return lines
}

func nameOf(line caddyfile.Segment) string { return strings.ToLower(line[0].Text) }

// readProfiles reads each profile as the directive that it stands for, so a mistake has its line whichever block that is in.
//
//	profile <name> {
//		<option> <word>…
//		unset <option>…
//	}
//	use_profile <name or placeholder>
func (h *Handler) readProfiles(directive caddyfile.Segment) error {
	own, err := h.asProfile()
	if err != nil {
		return err
	}
	lines := linesOf(directive)
	for at, line := range lines {
		switch nameOf(line) {
		case "use_profile":
			if _, known := h.Profiles[strings.ToLower(string(h.UseProfile))]; !known && (!h.UseProfile.varies() || len(h.Profiles) == 0) {
				return atLine(h.errUnknownProfile(string(h.UseProfile)), line[0])
			}
		case "profile":
			name := strings.ToLower(line[1].Text)
			merged, err := h.mergeProfile(lines, at)
			if err == nil {
				h.Profiles[name], err = readDifferences(own, slices.Concat(directive[:2], merged, directive[len(directive)-1:]))
			}
			if err != nil {
				return fmt.Errorf("profile %s: %w", name, err)
			}
		}
	}
	return nil
}

// mergeProfile gives the tokens of the profile at a line, among those of the directive's options that it keeps.
// They stay in the file's order, by which Caddy tells lines apart.
func (h *Handler) mergeProfile(lines []caddyfile.Segment, at int) (merged caddyfile.Segment, err error) {
	var added caddyfile.Segment
	dropped := map[string]bool{"profile": true, "use_profile": true}
	for _, line := range linesOf(lines[at]) {
		if nameOf(line) != "unset" {
			added = append(added, line...)
		}
		names, err := h.replacedBy(line)
		if err != nil {
			return nil, atLine(err, line[0])
		}
		for _, name := range names {
			dropped[name] = true
		}
	}
	for i, line := range lines {
		if i == at {
			merged = append(merged, added...)
		} else if !dropped[nameOf(line)] && !dropped[kindOf(line)] {
			merged = append(merged, line...)
		}
	}
	return merged, nil
}

// kindOf tells `tools only` from `tools except`, and one lockout from the other, so that setting one does not lift the other.
func kindOf(line caddyfile.Segment) string {
	if name := nameOf(line); len(line) > 1 && (name == "tools" || name == "lockout") {
		return name + " " + strings.ToLower(line[1].Text)
	}
	return nameOf(line)
}

// replacedBy names the directive's own options that a profile's line takes away.
func (h *Handler) replacedBy(line caddyfile.Segment) ([]string, error) {
	var words []string
	for _, token := range line[1:] {
		words = append(words, policy.Words(strings.ToLower(token.Text))...)
	}
	switch name := nameOf(line); name {
	case "profile", "use_profile":
		return nil, fmt.Errorf("%s cannot stand in a profile: move it to the %s block", name, moduleName)
	case "deny", "guard": // They add up, or a plan with a rule of its own would lose all the others.
		return nil, nil
	case "auth": // These two doors have blocks, and that of jwt would open it.
		return append(slices.DeleteFunc([]string{"oauth", "jwt"}, func(door string) bool { return slices.Contains(words, door) }), name), nil
	case "unset":
		known := h.options()
		if len(words) == 0 || slices.ContainsFunc(words, func(word string) bool { return known[word].read == nil }) {
			return nil, fmt.Errorf("unset takes the names of options, as in `unset require_approval`, and not %q", strings.Join(words, " "))
		}
		return words, nil
	}
	return []string{kindOf(line)}, nil
}

// readDifferences reads a directive, and gives those of its options that are not as in own.
func readDifferences(own Profile, directive caddyfile.Segment) (Profile, error) {
	h := new(Handler)
	if err := h.UnmarshalCaddyfile(caddyfile.NewDispenser(directive)); err != nil {
		return nil, err
	}
	profile, err := h.asProfile()
	for name, value := range own {
		if other, kept := profile[name]; !kept {
			profile[name] = []byte("null")
		} else if bytes.Equal(value, other) {
			delete(profile, name)
		}
	}
	return profile, err
}
