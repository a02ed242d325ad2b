package builtin

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/caddywpmcp/caddy-wpmcp/internal/tools"
)

//go:generate go test -run TestReferenceIsCurrent -write-reference

var writeReference = flag.Bool("write-reference", false, "write the generated part of docs/reference/tools.md")

const (
	referencePath = "../../../docs/reference/tools.md"
	referenceMark = "<!-- The rest is generated from the declarations: go generate ./internal/tools/builtin -->\n"
)

func TestReferenceIsCurrent(t *testing.T) {
	page, err := os.ReadFile(referencePath)
	if err != nil {
		t.Fatal(err)
	}
	introduction, _, _ := strings.Cut(string(page), referenceMark)
	want := introduction + referenceMark + reference(Catalogue().All())
	if *writeReference {
		if err := os.WriteFile(referencePath, []byte(want), 0o644); err != nil {
			t.Fatal(err)
		}
	} else if string(page) != want {
		t.Error("docs/reference/tools.md is out of date: run go generate ./internal/tools/builtin")
	}
}

// referenceSummary is a description's first sentence, or its first two if the first is very short.
var referenceSummary = regexp.MustCompile(`^.{20,}?\.( |$)`)

// reference relies on the catalogue's order, which is by tier.
func reference(all []*tools.Tool) string {
	var page strings.Builder
	for i, tool := range all {
		if i == 0 || tool.Tier != all[i-1].Tier {
			fmt.Fprintf(&page, "\n## %s\n\n", strings.Join(tool.Tier.Names(), " and "))
		}
		fmt.Fprintf(&page, "- **`%s`**", tool.Name)
		if len(tool.Capabilities) > 0 {
			fmt.Fprintf(&page, " (%s)", strings.Join(tool.Capabilities, ", "))
		}
		page.WriteString(": " + strings.TrimSpace(cmp.Or(referenceSummary.FindString(tool.Description), tool.Description)))
		separator := "<br>"
		for _, arg := range tool.Input.Properties {
			if arg.Name != tools.IdempotencyArg.Name {
				fmt.Fprintf(&page, "%s`%s`", separator, arg.Name)
				separator = ", "
			}
		}
		page.WriteString("\n")
	}
	return page.String()
}
