package diff

import (
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"
)

func TestMain(m *testing.M) {
	// A -rapid.seed on the command line still wins.
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	m.Run()
}

func TestCompare(t *testing.T) {
	for name, c := range map[string]struct {
		before, after string
		want          []Line
	}{
		"the same":  {"a\nb\n", "a\nb\n", nil},
		"something": {"", "a\n", []Line{{Added, "", "a", ""}}},
		"a word": {"<p>Open at nine daily</p>", "<p>Open at noon daily</p>", []Line{
			{Removed, "<p>Open at ", "nine", " daily</p>"}, {Added, "<p>Open at ", "noon", " daily</p>"},
		}},
		"far lines": {"1\n2\n3\n4\nx\n5\n6\n7\n", "1\n2\n3\n4\n5\n6\n7\n", []Line{
			{Kind: Gap}, {Same, "3", "", ""}, {Same, "4", "", ""}, {Removed, "", "x", ""}, {Same, "5", "", ""}, {Same, "6", "", ""}, {Kind: Gap},
		}},
	} {
		if got := Compare(c.before, c.after); !slices.Equal(got.Lines, c.want) || got.Cut {
			t.Errorf("%s: got %+v, want %+v", name, got, c.want)
		}
	}
}

func TestNoNewLineIsHidden(t *testing.T) {
	text := rapid.StringOf(rapid.SampledFrom([]rune("aéè <\n")))
	rapid.Check(t, func(t *rapid.T) {
		before, after := text.Draw(t, "before"), text.Draw(t, "after")
		shown := split(before)
		for _, line := range Compare(before, after).Lines {
			if !utf8.ValidString(line.Head) || !utf8.ValidString(line.Middle) || !utf8.ValidString(line.Tail) {
				t.Fatalf("a character is split in %+v", line)
			}
			if line.Kind == Added {
				shown = append(shown, line.Head+line.Middle+line.Tail)
			}
		}
		for _, line := range split(after) {
			if !slices.Contains(shown, line) {
				t.Fatalf("%q is new, and not shown", line)
			}
		}
	})
}

func TestASmallChangeInAHugeLineIsShown(t *testing.T) {
	words := strings.Repeat("word ", 1<<20)
	d := Compare(words+"old "+words, words+"new "+words)
	if d.Cut || len(d.Lines) != 2 || d.Lines[1].Middle != "new" || d.size > 2000 {
		t.Errorf("got %.500v", d)
	}
}

func TestWhatDoesNotFitIsOwnedUpTo(t *testing.T) {
	var many strings.Builder
	for i := range 3 * maxLines {
		fmt.Fprintln(&many, i)
	}
	for _, after := range []string{many.String(), strings.Repeat("x", 2*maxBytes)} {
		if d := Compare("", after); !d.Cut || len(d.Lines) > maxLines || d.size > maxBytes+len("…") {
			t.Errorf("cut: %t, with %d lines and %d bytes", d.Cut, len(d.Lines), d.size)
		}
	}
}
