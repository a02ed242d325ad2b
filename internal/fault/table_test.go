package fault

import (
	"flag"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

//go:generate go test -run TestReferenceIsCurrent -write-reference

var writeReference = flag.Bool("write-reference", false, "write docs/reference/reasons.md")

const introduction = `# Reasons

<!-- Generated from the table in internal/fault: go generate ./internal/fault -->

Every refusal and failure has a reason: a stable code, which its reply or page and its [record](../audit.md) share.
Programs should go by the reason, since the message may change. The message says what to do.
`

var sections = []struct {
	kind        Kind
	title, text string
}{
	{Request, "The request is refused", "These are JSON-RPC errors. A client with a handshake gets an unknown method, prompt or cursor with status 200."},
	{SignIn, "The credential is refused", "These are JSON-RPC errors. A 401 has `WWW-Authenticate`."},
	{Store, "The store fails", "These are JSON-RPC errors. The credential is unaffected."},
	{Refusal, "The call is refused", "These are results with `isError`, and their records have the outcome `refused`. `unknown_tool` is a JSON-RPC error."},
	{Failure, "The call fails", "These are results with `isError`, and their records have the outcome `error`."},
	{Upstream, "WordPress gives no answer", "These are results with `isError` or, where no tool was called, JSON-RPC errors with status 503."},
	{OAuth, "OAuth", "These are the `error` of OAuth's replies."},
	{Browser, "Pages", "A page shows its reason as its reference."},
	{Record, "Records alone", "No reply has these."},
}

func reference() string {
	var page strings.Builder
	page.WriteString(introduction)
	for _, section := range sections {
		fmt.Fprintf(&page, "\n## %s\n\n%s\n\n", section.title, section.text)
		for _, reason := range slices.Sorted(maps.Keys(table)) {
			if row := table[reason]; row.Kind == section.kind {
				fmt.Fprintf(&page, "- `%s`%s: %s\n", reason, strings.TrimPrefix(fmt.Sprintf(" (%d)", row.Status), " (0)"), row.Meaning)
			}
		}
	}
	return page.String()
}

func TestReferenceIsCurrent(t *testing.T) {
	const path = "../../docs/reference/reasons.md"
	if *writeReference {
		if err := os.WriteFile(path, []byte(reference()), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if page, err := os.ReadFile(path); err != nil || string(page) != reference() {
		t.Errorf("docs/reference/reasons.md is out of date (%v): run go generate ./internal/fault", err)
	}
}

// TestEachReasonIsAsserted looks for each reason in the tests of other packages: as a whole string, or by its name here.
func TestEachReasonIsAsserted(t *testing.T) {
	var tests, rows strings.Builder
	err := filepath.WalkDir("../..", func(path string, _ fs.DirEntry, err error) error {
		into, own := &tests, strings.HasPrefix(path, "../../internal/fault/reasons")
		if own {
			into = &rows
		} else if !strings.HasSuffix(path, "_test.go") || strings.HasPrefix(path, "../../internal/fault/") {
			return err
		}
		source, err := os.ReadFile(path)
		into.Write(source)
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	asserted := map[string]bool{}
	for _, match := range regexp.MustCompile(`fault\.\w+|"[a-z_]+"`).FindAllString(tests.String(), -1) {
		asserted[match] = true
	}
	names := map[Reason]string{}
	for _, match := range regexp.MustCompile(`(\w+)\s+= [\w.]+\("(\w+)"`).FindAllStringSubmatch(rows.String(), -1) {
		names[Reason(match[2])] = match[1]
	}
	for _, reason := range slices.Sorted(maps.Keys(table)) {
		if !asserted[`"`+string(reason)+`"`] && !asserted["fault."+names[reason]] {
			t.Errorf("no test asserts the reason %s", reason)
		}
	}
}
