package cli

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

//go:generate go test -run TestReferenceIsCurrent -write-reference

var writeReference = flag.Bool("write-reference", false, "write the generated part of docs/reference/commands.md")

func TestReferenceIsCurrent(t *testing.T) {
	const (
		path = "../../docs/reference/commands.md"
		mark = "<!-- The rest is generated from the declarations: go generate ./caddymcp/cli -->\n"
	)
	page, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	root := &cobra.Command{Use: "wpmcp"}
	for _, add := range commands {
		add(root)
	}
	introduction, _, _ := strings.Cut(string(page), mark)
	want := introduction + mark + "\n" + reference(root)
	if *writeReference {
		if err := os.WriteFile(path, []byte(want), 0o644); err != nil {
			t.Fatal(err)
		}
	} else if string(page) != want {
		t.Error("docs/reference/commands.md is out of date: run go generate ./caddymcp/cli")
	}
}

// reference has an item for each command under cmd. The page's introduction covers --site.
func reference(cmd *cobra.Command) string {
	var text strings.Builder
	if cmd.HasSubCommands() {
		for _, child := range cmd.Commands() {
			text.WriteString(reference(child))
		}
		return text.String()
	}
	usage := strings.TrimPrefix(cmd.Parent().CommandPath()+" "+cmd.Use, "wpmcp ")
	fmt.Fprintf(&text, "- **`%s`**: %s.", usage, cmd.Short)
	named := strings.FieldsFunc(usage, func(r rune) bool { return strings.ContainsRune(" ()[]|", r) })
	separator := "<br>"
	cmd.Flags().VisitAll(func(f *pflag.Flag) {
		if f.Name != "site" && !f.Hidden && !slices.Contains(named, "--"+f.Name) {
			fmt.Fprintf(&text, "%s`--%s`", separator, f.Name)
			separator = ", "
		}
	})
	return text.String() + "\n"
}

// --help shows a usage's first text in back quotes as the flag's value, as in "--adapter caddy run".
func TestNoFlagIsShownWithAFalseValue(t *testing.T) {
	root := &cobra.Command{Use: "wpmcp"}
	for _, add := range commands {
		add(root)
	}
	for pending := root.Commands(); len(pending) > 0; pending = slices.Concat(pending[1:], pending[0].Commands()) {
		pending[0].Flags().VisitAll(func(f *pflag.Flag) {
			if strings.Contains(f.Usage, "`") {
				t.Errorf("the usage of %s --%s has back quotes", pending[0].CommandPath(), f.Name)
			}
		})
	}
}
