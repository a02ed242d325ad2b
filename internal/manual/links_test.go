package manual

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	checkout = os.DirFS("../..")

	code     = regexp.MustCompile("(?ms)^ *```.*?^ *```")
	link     = regexp.MustCompile(`\]\(([^):\s]+)\)`)
	heading  = regexp.MustCompile(`(?m)^#+ (.+)$`)
	noAnchor = regexp.MustCompile(`[^\pL\pN _-]`)
	// pageName is how code, messages and examples name a page. The end of another project's URL is not one.
	pageName = regexp.MustCompile(`(?:[^/\w]|\.\./)(docs/[\w/-]+\.md(?:#[\w-]+)?)`)
	textFile = regexp.MustCompile(`(\.(md|go|html|js|sh|yaml|conf|service)|addyfile|Makefile|Dockerfile|control)$`)
)

func read(t *testing.T, name string) string {
	t.Helper()
	text, err := fs.ReadFile(checkout, name)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// sourceFiles leaves out what is built, installed or hidden, and tests' inputs.
func sourceFiles(t *testing.T) (names []string) {
	t.Helper()
	err := fs.WalkDir(checkout, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || name == ".":
			return err
		case entry.IsDir() && (entry.Name()[0] == '.' || slices.Contains([]string{"bin", "dist", "node_modules", "testdata"}, entry.Name())):
			return fs.SkipDir
		case entry.Type().IsRegular() && textFile.MatchString(name):
			names = append(names, name)
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return names
}

// anchors are those that GitHub gives a page's headings.
func anchors(page string) (all []string) {
	for _, match := range heading.FindAllStringSubmatch(code.ReplaceAllString(page, ""), -1) {
		all = append(all, strings.ReplaceAll(noAnchor.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-"))
	}
	return all
}

// targets are the files, with any anchor, that a file refers to.
func targets(name, text string) (all []string) {
	if path.Ext(name) != ".md" {
		for _, match := range pageName.FindAllStringSubmatch(text, -1) {
			all = append(all, match[1])
		}
		return all
	}
	for _, match := range link.FindAllStringSubmatch(code.ReplaceAllString(text, ""), -1) {
		if strings.HasPrefix(match[1], "#") {
			all = append(all, name+match[1])
		} else {
			all = append(all, path.Join(path.Dir(name), match[1]))
		}
	}
	return all
}

func TestEveryLinkResolves(t *testing.T) {
	for _, name := range sourceFiles(t) {
		for _, target := range targets(name, read(t, name)) {
			file, anchor, _ := strings.Cut(target, "#")
			if _, err := fs.Stat(checkout, file); err != nil {
				t.Errorf("%s refers to %s, which does not exist", name, file)
			} else if anchor != "" && !slices.Contains(anchors(read(t, file)), anchor) {
				t.Errorf("%s refers to %s, but that page has no such heading", name, target)
			}
		}
	}
}

func TestTheReadmeLeadsToEveryPage(t *testing.T) {
	linked := targets("README.md", read(t, "README.md"))
	for _, name := range sourceFiles(t) {
		if strings.HasPrefix(name, "docs/") && path.Ext(name) == ".md" && !slices.Contains(linked, name) {
			t.Errorf("README.md has no link to %s", name)
		}
	}
}
