package cli

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

// A message or page that advises a command must name one that exists, with flags that it has.
func TestAdviceNamesRealCommandsAndFlags(t *testing.T) {
	root := &cobra.Command{Use: "wpmcp"}
	for _, add := range commands {
		add(root)
	}
	advice, flag := regexp.MustCompile("caddy wpmcp ([a-z][^`\"<\n]*)"), regexp.MustCompile(` --([a-z-]+)`)
	checkout, checked := os.DirFS("../.."), 0
	check := func(file string, _ fs.DirEntry, err error) error {
		if err != nil || strings.HasSuffix(file, "_test.go") || !slices.Contains([]string{".go", ".html"}, path.Ext(file)) {
			return err
		}
		text, err := fs.ReadFile(checkout, file)
		for _, found := range advice.FindAllStringSubmatch(string(text), -1) {
			checked++
			cmd, rest, err := root.Find(strings.Fields(found[1]))
			if err != nil || cmd.HasSubCommands() && len(rest) > 0 {
				t.Errorf("%s: %q is no command", file, found[0])
				continue
			}
			for _, named := range flag.FindAllStringSubmatch(found[1], -1) {
				if name := named[1]; cmd.Flag(name) == nil && name != "json" && name != "address" {
					t.Errorf("%s: %q has no flag --%s", file, cmd.CommandPath(), name)
				}
			}
		}
		return err
	}
	for _, folder := range []string{"caddymcp", "internal", "policy", "tokens"} {
		if err := fs.WalkDir(checkout, folder, check); err != nil {
			t.Fatal(err)
		}
	}
	if checked == 0 {
		t.Error("no advice was found")
	}
}
