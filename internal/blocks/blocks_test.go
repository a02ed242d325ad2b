package blocks

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"
)

func paragraph(text string) string {
	return "<!-- wp:paragraph -->\n<p>" + text + "</p>\n<!-- /wp:paragraph -->"
}

var sample = "Classic &amp; old\r\n\r\n" + paragraph("One <b>bold</b> move") + "\n\n" +
	`<!-- wp:core/group {"a":{"b":"}"}} --><div>` + paragraph("Two") + `<!-- wp:acme/map {"z":1} /--></div><!-- /wp:group -->` + "\n"

func parse(t rapid.TB, text string) *Document {
	t.Helper()
	doc, err := Parse(text)
	if err != nil {
		t.Fatal(err)
	}
	return doc
}

func TestOutline(t *testing.T) {
	doc := parse(t, sample)
	want := []Entry{
		{"1", "freeform", "", "Classic & old"},
		{"2", "paragraph", "", "One bold move"},
		{"3", "group", `{"a":{"b":"}"}}`, ""},
		{"3.1", "paragraph", "", "Two"},
		{"3.2", "acme/map", `{"z":1}`, ""},
	}
	if got := doc.Outline(); !slices.Equal(got, want) || doc.Problems != nil {
		t.Errorf("got %v with problems %v", got, doc.Problems)
	}
}

func TestBrokenMarkupIsReported(t *testing.T) {
	for text, want := range map[string]string{
		"\n<!-- wp:quote -->a":                        "line 2: <!-- wp:quote --> is never closed",
		"a<!-- /wp:quote -->":                         "closes no block",
		"<!-- wp:a --><!-- /wp:b -->":                 "stands where <!-- /wp:a --> should",
		"<!-- wp:a {b:1} /-->":                        "not valid JSON",
		"<!--wp:a /-->":                               "is no block delimiter",
		"<!-- wp:Heading /-->":                        "is no block delimiter",
		`<!-- wp:a {"b":1}/-->`:                       "is no block delimiter",
		`<!-- wp:a --><!-- /wp:a {"b":1} -->`:         "takes no attributes",
		strings.Repeat("<!-- wp:a -->", MaxDepth+1):   "nested more than",
		strings.Repeat("<!-- wp:a /-->", MaxBlocks+1): "more than 200000 blocks",
	} {
		if err := CheckEdit("", text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", Clip(text, 50), err, want)
		}
	}
	if err := CheckEdit("<!-- wp:a -->old", "<!-- wp:a -->new"); err != nil {
		t.Errorf("an old fault blocks an edit: %v", err)
	}
}

func TestApply(t *testing.T) {
	two, added := paragraph("Two"), "<!-- wp:spacer /-->"
	for _, c := range []struct {
		edit Edit
		want string
	}{
		{Edit{Replace, "3.1", "Two", added}, strings.Replace(sample, two, added, 1)},
		{Edit{InsertBefore, "3.1", "core/paragraph", added}, strings.Replace(sample, two, added+"\n\n"+two, 1)},
		{Edit{InsertAfter, " 3.1 ", "<p>Two", added}, strings.Replace(sample, two, two+"\n\n"+added, 1)},
		{Edit{Remove, "2", "One bold…", ""}, strings.Replace(sample, paragraph("One <b>bold</b> move")+"\n\n", "", 1)},
		{Edit{Append, "", "", added}, sample + "\n\n" + added},
	} {
		if got, err := parse(t, sample).Apply(c.edit); err != nil || got != c.want {
			t.Errorf("%v: got %q, %v", c.edit, got, err)
		}
	}
	for want, edit := range map[string]Edit{
		"count from 1":     {Remove, "0", "", ""},
		"block 3 has 2":    {Remove, "3.3", "", ""},
		"needs the markup": {Replace, "1", "", " "},
		"takes no markup":  {Remove, "1", "", added},
		"never closed":     {Replace, "1", "", "<!-- wp:quote -->"},
	} {
		if _, err := parse(t, sample).Apply(edit); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%v: got %v, want %s", edit, err, want)
		}
	}
	if _, err := parse(t, sample).Apply(Edit{Remove, "2", "Two", ""}); !errors.Is(err, ErrUnexpected) {
		t.Errorf("the wrong block: got %v", err)
	}
	if _, err := parse(t, "<!-- wp:a -->").Apply(Edit{Append, "", "", added}); err == nil {
		t.Error("edited a broken document")
	}
}

func document(depth int) *rapid.Generator[string] {
	return rapid.Custom(func(t *rapid.T) string {
		var text strings.Builder
		for range rapid.IntRange(1, 4).Draw(t, "blocks") {
			attributes := rapid.SampledFrom([]string{"", `{"a":"} é"} `, "{\"b\":{}}\n"}).Draw(t, "attributes")
			text.WriteString(rapid.SampledFrom([]string{"", "\n\n", "\r\n", " <br> "}).Draw(t, "gap"))
			if depth == 0 || rapid.Bool().Draw(t, "void") {
				fmt.Fprintf(&text, "<!-- wp:x/void %s/-->", attributes)
			} else {
				fmt.Fprintf(&text, "<!--\twp:group %s--><div>%s</div><!-- /wp:group -->", attributes, document(depth-1).Draw(t, "inner"))
			}
		}
		return text.String()
	})
}

func TestEditsKeepEveryOtherByte(t *testing.T) {
	const added = "<!-- wp:added /-->"
	rapid.Check(t, func(t *rapid.T) {
		text := document(3).Draw(t, "text")
		doc := parse(t, text)
		entry := rapid.SampledFrom(doc.Outline()).Draw(t, "entry")
		old, _ := doc.Markup(entry.Position)
		replaced, err := doc.Apply(Edit{Replace, entry.Position, entry.Name, added})
		if err != nil || strings.Replace(replaced, added, old, 1) != text {
			t.Fatalf("replacing gave %q, %v", replaced, err)
		}
		inserted, _ := doc.Apply(Edit{InsertAfter, entry.Position, entry.Text, added})
		doc = parse(t, inserted)
		outline := doc.Outline()
		at := slices.IndexFunc(outline, func(e Entry) bool { return e.Name == "added" })
		if removed, err := doc.Apply(Edit{Remove, outline[at].Position, "added", ""}); err != nil || removed != text {
			t.Fatalf("inserting and removing gave %q, %v", removed, err)
		}
	})
}

func TestSplit(t *testing.T) {
	for _, unit := range []string{"", paragraph("é") + "\n\n", "line\n", "word ", "語", "\x80"} {
		text := "x" + strings.Repeat(unit, PartSize+1)
		parts := Split(text)
		if strings.Join(parts, "") != text {
			t.Errorf("%q: the parts do not join", unit)
		}
		for _, part := range parts[1:] {
			if len(part) > PartSize || !strings.HasPrefix(part, unit) || utf8.ValidString(part) != utf8.ValidString(unit) {
				t.Errorf("%q: a part of %d bytes begins %q", unit, len(part), Clip(part, 20))
			}
		}
	}
}

// grammar restates the delimiter's grammar, to check the hand-written reader against.
var grammar = regexp.MustCompile(`(?s)<!--[\s\v]+/?wp:[a-z][a-z0-9_-]*(?:/[a-z][a-z0-9_-]*)?[\s\v]+(?:\{.*?\}[\s\v]+)?/?-->`)

func FuzzParse(f *testing.F) {
	for _, text := range []string{sample, "<!-- wp:a {} --><!-- wp:b {\"}\n/--><!-- /wp:a /-->", "<!-- wp:a/ --><!-- wp:a { <!-- wp:b -->"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var found []string
		for d := range Delimiters(text) {
			found = append(found, text[d.Start:d.End])
		}
		if want := grammar.FindAllString(text, -1); !slices.Equal(found, want) {
			t.Fatalf("found %q, want %q", found, want)
		}
		doc, err := Parse(text)
		if err != nil {
			return
		}
		for _, entry := range doc.Outline() {
			markup, err := doc.Markup(entry.Position)
			if err != nil {
				t.Fatal(err)
			}
			if same, err := doc.Apply(Edit{Replace, entry.Position, entry.Text, markup}); doc.Problems == nil && (err != nil || same != text) {
				t.Fatalf("replacing %s by itself gave %q, %v", entry.Position, same, err)
			}
		}
	})
}

func BenchmarkActiveMarkup(b *testing.B) {
	for _, count := range []int{500, 5000} {
		text := strings.Repeat(paragraph(strings.Repeat(`Some <a href="https://example.com/">linked</a> words [1]. `, 17))+"\n\n", count)
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			b.SetBytes(int64(len(text)))
			b.ReportAllocs()
			for b.Loop() {
				NewActive("content", "", text)
			}
		})
	}
}
