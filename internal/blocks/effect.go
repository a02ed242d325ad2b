package blocks

import (
	"cmp"
	"hash/maphash"
	"iter"
	"maps"
	"path"
	"regexp"
	"strings"
	"unicode"

	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"
)

// MaxCompared is the longest markup that is compared with its rendering.
const MaxCompared = 1 << 20

// A shingle is the hash of a small piece of what a visitor sees: two words in a row, one word, a link or an image.
// Shingles survive what themes and plugins do to markup and punctuation.
type shingle uint64

var shingleSeed = maphash.MakeSeed()

func newShingle(a, b string) shingle {
	return shingle(maphash.Comparable(shingleSeed, [2]string{a, b}))
}

var (
	// replacedText matches what WordPress puts something else in place of: shortcodes, embedded addresses and smilies.
	replacedText = regexp.MustCompile(`\[[^\[\]]*\]|https?://\S+|(^|\s)(:[a-z]+:|[:;8]-?[DPOox)])(\s|$)`)
	// conditionalBlock matches the delimiters of blocks that show their content only for some posts or queries.
	conditionalBlock = regexp.MustCompile(`^\s*(/?)wp:(query-no-results|post-template|comments)\s`)
	// respelled undoes wptexturize and capital_P_dangit, where they change letters.
	respelled = strings.NewReplacer("×", "x", "™", " tm ", "Wordpress", "WordPress")
)

func wordsOf(text string) iter.Seq[string] {
	return strings.FieldsFuncSeq(respelled.Replace(text), func(r rune) bool { return !unicode.In(r, unicode.L, unicode.N, unicode.M) })
}

// target names what a link or an image leads to, by the part that a CDN, a lazy loader or a redirect to HTTPS leaves alone.
func target(token html.Token) string {
	address, _, _ := strings.Cut(cmp.Or(attributeOf(token, "href"), attributeOf(token, "data-src"), attributeOf(token, "data-lazy-src"), attributeOf(token, "src")), "?")
	switch name := path.Base(address); {
	case address == "" || strings.ContainsAny(address, "[% "):
		return ""
	case token.DataAtom == atom.A:
		return name
	case token.DataAtom == atom.Img:
		name, _, _ = strings.Cut(name, ".")
		return name
	}
	return ""
}

// shownShingles yields those of rendered HTML. Words pair across tags, since plugins add links and spans.
func shownShingles(page string) iter.Seq[shingle] {
	return func(yield func(shingle) bool) {
		last := ""
		for token := range htmlTokens(page) {
			if name := target(token); name != "" && !yield(newShingle("<", name)) {
				return
			}
			if token.Type != html.TextToken {
				continue
			}
			for word := range wordsOf(token.Data) {
				if !yield(newShingle("", word)) || !yield(newShingle(last, word)) {
					return
				}
				last = word
			}
		}
	}
}

// storedShingles gives those that stored markup should show, each with the first text that holds it, or "" if that is a tag.
func storedShingles(markup string) map[shingle]string {
	found, conditional := map[shingle]string{}, 0
	for token := range htmlTokens(markup) {
		switch name := target(token); {
		case token.Type == html.CommentToken && !strings.HasSuffix(token.Data, "/"):
			if match := conditionalBlock.FindStringSubmatch(token.Data); match != nil {
				conditional = max(conditional+1-2*len(match[1]), 0)
			}
		case conditional > 0:
		case name != "":
			found[newShingle("<", name)] = ""
		case token.Type == html.TextToken:
			for _, passage := range replacedText.Split(token.Data, -1) {
				addPassage(found, passage)
			}
		}
	}
	return found
}

func addPassage(found map[shingle]string, passage string) {
	last, count := "", 0
	for word := range wordsOf(passage) {
		if count++; count > 1 {
			found[newShingle(last, word)] = passage
		}
		last = word
	}
	if count == 1 {
		found[newShingle("", last)] = passage
	}
}

// absent gives those of the shingles that the page does not show.
func absent(shingles map[shingle]string, page string) map[shingle]string {
	left := maps.Clone(shingles)
	for shown := range shownShingles(page) {
		if delete(left, shown); len(left) == 0 {
			break
		}
	}
	return left
}

// Unshown gives a passage of stored markup that its rendering lacks, or "".
func Unshown(markup, rendered string) (passage string) {
	if len(markup) > MaxCompared {
		return ""
	}
	for _, text := range absent(storedShingles(markup), rendered) {
		passage = max(passage, strings.TrimSpace(text)) // Any would do, and this one is the same each time.
	}
	return passage
}

// Effect is the words, links and images that an edit adds, or those that it removes if it adds none.
type Effect struct {
	shingles map[shingle]string
	Removal  bool
}

// NewEffect compares stored markup before and after an edit.
func NewEffect(before, after string) Effect {
	if max(len(before), len(after)) > MaxCompared {
		return Effect{}
	}
	if added := absent(storedShingles(after), before); len(added) > 0 {
		return Effect{shingles: added}
	}
	return Effect{absent(storedShingles(before), after), true}
}

// Known reports whether a page can tell the two apart. It cannot for an edit of styles or of punctuation alone.
func (e Effect) Known() bool { return len(e.shingles) > 0 }

// ShowsIn reports whether rendered HTML has most of what the edit added, or lacks some of what it removed.
func (e Effect) ShowsIn(page string) bool {
	missing := len(absent(e.shingles, page))
	if e.Removal {
		return missing > 0
	}
	return 2*missing < len(e.shingles)
}
