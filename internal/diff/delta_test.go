package diff

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"unicode/utf8"
)

func paragraphs(from, to int) string {
	var text strings.Builder
	for i := from; i < to; i++ {
		random := rand.New(rand.NewPCG(uint64(i), 0))
		fmt.Fprintf(&text, "<!-- wp:paragraph -->\n<p>Größe %d: %x and %x.</p>\n<!-- /wp:paragraph -->\n\n", i, random.Uint64(), random.Uint64())
	}
	return text.String()
}

func roundTrip(t *testing.T, before, after string) Delta {
	t.Helper()
	d := NewDelta(before, after)
	if got, err := d.Restore(after); err != nil || got != before {
		t.Fatalf("%.200q to %.200q came back as %.200q, %v", before, after, got, err)
	}
	if utf8.ValidString(before) && utf8.ValidString(after) && !utf8.ValidString(d.Before+d.After) {
		t.Fatalf("a character was split: %q, %q", d.Before, d.After)
	}
	return d
}

func TestADeltaIsAboutTheSizeOfItsEditAndShowsIt(t *testing.T) {
	post, filler := paragraphs(0, 10_000), strings.Repeat("All work and no play. ", 50_000)
	oneLine := strings.ReplaceAll(post, "\n", "")
	for name, c := range map[string]struct {
		before, after, was, is string
		most                   int
	}{
		"one character":           {post, strings.Replace(post, "Größe 5000:", "Grüße 5000:", 1), "Größe 5000", "Grüße 5000", 1000},
		"a new paragraph":         {post, paragraphs(0, 70) + paragraphs(20_000, 20_001) + paragraphs(70, 10_000), "Größe 70", "Größe 20000", 1200},
		"a moved paragraph":       {post, paragraphs(10, 10_000) + paragraphs(0, 10), "Größe 3:", "Größe 3:", 4000},
		"one moved back":          {post, paragraphs(9990, 10_000) + paragraphs(0, 9990), "Größe 9993:", "Größe 9993:", 4000},
		"a hundred replacements":  {post, strings.ReplaceAll(post, "50: ", "50 - "), "9950: ", "9950 - ", 100_000},
		"both ends of one line":   {oneLine, "A" + oneLine[1:len(oneLine)-1] + "Z", "-->", "--Z", 1000},
		"both ends of a refrain":  {filler[:110] + filler, filler[:110] + "Jack" + filler + "Jill", "All work", "Jill", 3000},
		"cuts out of a refrain":   {filler[:110] + "Jack" + filler + "Jill", filler[:110] + filler, "Jill", "All work", 3000},
		"one letter, over again":  {strings.Repeat("a", 1<<20), "b" + strings.Repeat("a", 1<<20) + "c", "aaa", "ac", 2000},
		"an addition at the end":  {post, post + "The end.", "Größe 9999", "The end.", 1000},
		"a deletion at the start": {"Once. " + post, post, "Once. ", "Größe 0", 1000},
	} {
		d := roundTrip(t, c.before, c.after)
		if d.Size() > c.most || !strings.Contains(d.Before, c.was) || !strings.Contains(d.After, c.is) {
			t.Errorf("%s: %d bytes, showing %.500q and %.500q", name, d.Size(), d.Before, d.After)
		}
	}
}

func TestARewriteIsShownInPartAndRestoredWhole(t *testing.T) {
	d := roundTrip(t, paragraphs(0, 5000), paragraphs(5000, 10_000))
	if !strings.HasSuffix(d.After, cutNotice) || max(len(d.Before), len(d.After)) > MaxExcerpt+100 {
		t.Errorf("it shows %d and %d bytes", len(d.Before), len(d.After))
	}
}

func TestAnyEditComesBack(t *testing.T) {
	random := rand.New(rand.NewPCG(13, 0))
	pieces := []string{"a", "ä", "\n", "🙂", strings.Repeat("ab", 40), paragraphs(0, 1), paragraphs(1, 6), paragraphs(6, 20)}
	for range 2000 {
		var before, after string
		for range random.IntN(12) {
			piece := pieces[random.IntN(len(pieces))]
			if random.IntN(5) > 0 {
				before += piece
			}
			if random.IntN(5) > 0 {
				after += piece
			}
		}
		if d := roundTrip(t, before, after); before == after && d.Before != d.After {
			t.Fatalf("no edit is shown as one: %q", before)
		}
	}
}

func TestADeltaRefusesAnotherText(t *testing.T) {
	before := paragraphs(0, 100)
	d := NewDelta(before, before+"!")
	for _, other := range []string{"", before[:500], "x" + before} {
		if _, err := d.Restore(other); !errors.Is(err, ErrWrongText) {
			t.Errorf("%.20q: %v", other, err)
		}
	}
	for d.Steps = d.Steps[:2]; len(d.Steps) > 0; d.Steps = d.Steps[:len(d.Steps)-1] {
		if _, err := d.Restore(before + "!"); !errors.Is(err, ErrWrongText) {
			t.Errorf("cut to %d bytes: %v", len(d.Steps), err)
		}
	}
}
