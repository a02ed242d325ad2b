package signin

import (
	"strings"
	"testing"
)

func TestCapabilitiesAreNamedByTheLowestRole(t *testing.T) {
	for capabilities, want := range map[string]string{
		"edit_posts":                "at least the role Contributor",
		"manage_options edit_pages": "at least the role Editor",
		"use_agents":                "a role with the capability `use_agents`",
		"use_agents manage_options": "at least the role Administrator, or a role with the capability `use_agents`",
	} {
		if got := roleWith(strings.Fields(capabilities)); got != want {
			t.Errorf("%s: got %q", capabilities, got)
		}
	}
}
