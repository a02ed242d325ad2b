package diff

import (
	"flag"
	"fmt"
	"reflect"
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
		"something": {"", "a\n", []Line{{Added, "", "a", "", nil}}},
		"a word": {"<p>Open at nine daily</p>", "<p>Open at noon daily</p>", []Line{
			{Removed, "<p>Open at ", "nine", " daily</p>", nil}, {Added, "<p>Open at ", "noon", " daily</p>", nil},
		}},
		"far lines": {"1\n2\n3\n4\nx\n5\n6\n7\n", "1\n2\n3\n4\n5\n6\n7\n", []Line{
			{Kind: Gap}, {Same, "3", "", "", nil}, {Same, "4", "", "", nil}, {Removed, "", "x", "", nil}, {Same, "5", "", "", nil}, {Same, "6", "", "", nil}, {Kind: Gap},
		}},
	} {
		if got := Compare(c.before, c.after); !reflect.DeepEqual(got.Lines, c.want) || got.Cut {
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
				shown = append(shown, strings.NewReplacer("[", "", "]", "").Replace(marked(line)))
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

func marked(line Line) string {
	var text strings.Builder
	for _, span := range line.Spans() {
		if span.Changed {
			span.Text = "[" + span.Text + "]"
		}
		text.WriteString(span.Text)
	}
	return text.String()
}

func TestOnlyChangedWordsAreMarked(t *testing.T) {
	for _, c := range [][3]string{
		{"Call 555 0100 today, or 555 0100 later.", "Call 555 0199 today, or 555 0199 later.", "Call 555 [0100] today, or 555 [0100] later.|Call 555 [0199] today, or 555 [0199] later."},
		{"at nine on weekdays, and", "at seven every day, and", "at [nine on weekdays], and|at [seven every day], and"},
		{"We bake rye daily", "We bake spelt daily\nNew", "We bake [rye] daily|We bake [spelt] daily|New"},
		{"九時に開きます", "七時に開きます", "[九]時に開きます|[七]時に開きます"},
	} {
		var got []string
		for _, line := range Compare(c[0], c[1]).Lines {
			got = append(got, marked(line))
		}
		if strings.Join(got, "|") != c[2] {
			t.Errorf("got %q, want %q", got, c[2])
		}
	}
}
