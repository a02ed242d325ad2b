package caddymcp

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// Each table of the reference has exactly the options that the parser takes in its block.
func TestTheReferenceHasEveryOption(t *testing.T) {
	directive := func(opening string) string { return ":80 {\nwordpress_mcp {\n" + opening + " {\nunknown\n}\n}\n}" }
	global := func(opening string) string { return "{\nwordpress_mcp {\n" + opening + " {\nunknown\n}\n}\n}" }
	blocks := map[string]string{
		"The directive": ":80 {\nwordpress_mcp {\nunknown\n}\n}", "The hub's directive": ":80 {\nwordpress_mcp_hub {\nunknown\n}\n}",
		"upstream": directive("upstream http://127.0.0.1:1"), "oauth": directive("oauth"), "jwt": directive("jwt"),
		"route": directive("route get_order read GET /acme/v1/orders"), "server": directive("server /wp-json/acme/v1/mcp"),
		"guard": directive("guard sql run_sql query"), "deny": directive("deny false"), "lockdown": directive("lockdown"),
		"The global option": "{\nwordpress_mcp {\nunknown\n}\n}",
		"notify":            global("notify http://127.0.0.1:1"), "store redis": global("store redis redis://127.0.0.1:1"),
	}
	firstCell, name := regexp.MustCompile("(?m)^\\| (`.*?) \\| "), regexp.MustCompile("(?:^|, )`(\\w+)")
	for _, section := range regexp.MustCompile(`\n#+ `).Split(read(t, "../../docs/reference/caddyfile.md"), -1) {
		heading, _, _ := strings.Cut(section, "\n")
		var listed []string
		for _, cell := range firstCell.FindAllStringSubmatch(section, -1) {
			for _, option := range name.FindAllStringSubmatch(cell[1], -1) {
				listed = append(listed, option[1])
			}
		}
		if listed == nil {
			continue
		}
		if heading == "server" {
			listed = append(listed, "read", "pii", "write", "publish", "dangerous")
		}
		slices.Sort(listed)
		_, err := adapt(blocks[heading])
		if want := "the options here are " + strings.Join(slices.Compact(listed), ", ") + ", at "; !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("under %q, docs/reference/caddyfile.md says that %sbut the parser says: %v", heading, strings.TrimSuffix(want, "at "), err)
		}
		delete(blocks, heading)
	}
	for heading := range blocks {
		t.Errorf("docs/reference/caddyfile.md has no table under %q", heading)
	}
}
