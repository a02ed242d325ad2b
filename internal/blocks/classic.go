package blocks

import (
	"fmt"
	"regexp"
	"strings"
)

// MaxClassicBytes bounds the classic text that gets its paragraphs written out, which takes twenty passes.
const MaxClassicBytes = 1 << 20

// KeepParagraphs returns after, with the paragraphs of its classic text written out if the edit gave before its
// first block. WordPress makes paragraphs of blank lines only in a post without blocks. The block editor does the same.
func KeepParagraphs(before, after string) (string, error) {
	const blockSign = "<!-- wp:" // all that has_blocks looks for
	if strings.Contains(before, blockSign) || !strings.Contains(after, blockSign) || strings.Trim(before, space) == "" {
		return after, nil
	}
	doc, err := Parse(after)
	if err != nil {
		return "", err
	}
	var text strings.Builder
	at, size := 0, 0
	for _, b := range doc.root.children {
		if b.name == freeform {
			if size += b.end - b.start; size > MaxClassicBytes {
				return "", fmt.Errorf("a first block would cost this post its paragraphs, and over %d bytes of classic text are too many to convert", MaxClassicBytes)
			}
			text.WriteString(after[at:b.start])
			text.WriteString(autop(after[b.start:b.end]))
			at = b.end
		}
	}
	return text.String() + after[at:], nil
}

// A rewrite is one step of autop.
type rewrite func(string) string

func replacing(pattern, replacement string) rewrite {
	const blockName = `(?:table|thead|tfoot|caption|col|colgroup|tbody|tr|td|th|div|dl|dd|dt|ul|ol|li|pre|form|map|area|blockquote|address|style|p|h[1-6]|` +
		`hr|fieldset|legend|section|article|aside|hgroup|header|footer|nav|figure|figcaption|details|menu|summary)`
	compiled := regexp.MustCompile(strings.ReplaceAll(pattern, "BLOCK", blockName))
	return func(text string) string { return compiled.ReplaceAllString(text, replacement) }
}

// autopSteps give the HTML that WordPress's wpautop does, so their order matters.
var autopSteps = []rewrite{
	replacing(`<br\s*/?>\s*<br\s*/?>`, "\n\n"),
	replacing(`<BLOCK[\s/>]`, "\n\n$0"),
	replacing(`</BLOCK>|<hr\s*/?>`, "$0\n\n"),
	// White space around these makes no paragraph.
	replacing(`\s*(<option|</object>|[<\[]/(?:audio|video)[>\]]|<figcaption)`, "$1"),
	replacing(`(</option>|<object[^>]*>|[<\[](?:audio|video)[^>\]]*[>\]]|</figcaption>)\s*`, "$1"),
	replacing(`\s*(</?(?:param|embed|source|track)[^>]*>)\s*`, "$1"),
	// Everything becomes a paragraph, and then block elements leave theirs.
	func(text string) string { return "<p>" + strings.Trim(text, "\n") + "</p>\n" },
	replacing(`\n\s*\n`, "</p>\n<p>"),
	replacing(`^(?:<p>\s*</p>\n)+|<p>\s*</p>`, ""),
	replacing(`<p>([^<]+)(</(?:div|address|form)>)`, "<p>$1</p>$2"),
	replacing(`<p>\s*(</?BLOCK[^>]*>|<!--nextpage-->)\s*</p>`, "$1"),
	replacing(`<p>(<li.+?)</p>`, "$1"),
	replacing(`(?i)<p>(<blockquote[^>]*>)`, "$1<p>"),
	replacing(`</blockquote></p>`, "</p></blockquote>"),
	replacing(`<p>\s*(</?BLOCK[^>]*>)`, "$1"),
	replacing(`(</?BLOCK[^>]*>)\s*</p>`, "$1"),
	// Single line ends become breaks, except beside block elements.
	replacing(`<br/?>`, "<br />"),
	replacing(`<br />\n|\s*\n`, "<br />\n"),
	replacing(`(</?BLOCK[^>]*>|<!--nextpage-->)\s*<br />`, "$1"),
	replacing(`<br />(\s*</?(?:p|li|div|dl|dd|dt|th|pre|td|ul|ol)[^>]*>)`, "$1"),
}

// verbatim matches the elements and tags in which a line end is no break. One that is never closed runs to the end,
// so that no text is searched twice.
var verbatim = regexp.MustCompile(`(?s)<pre[\s>].*?(?:</pre>|$)|<script.*?(?:</script>|$)|<style.*?(?:</style>|$)|<svg.*?(?:</svg>|$)|` +
	`<math.*?(?:</math>|$)|<!--.*?(?:-->|$)|<[a-zA-Z][^<>]*>`)

// autop writes out the paragraphs and line breaks that WordPress shows for classic text.
func autop(text string) string {
	// Two control characters, which HTML does not allow, hide the line ends and inner tags of what is verbatim.
	hide, show := strings.NewReplacer("\n", "\x00", "<", "\x01"), strings.NewReplacer("\x00", "\n", "\x01", "<")
	text = strings.NewReplacer("\r\n", "\n", "\r", "\n", "\x00", "", "\x01", "").Replace(text)
	text = verbatim.ReplaceAllStringFunc(text, func(markup string) string {
		end := strings.LastIndex(markup, "</")
		if end < 0 || markup[1] == '!' {
			end = len(markup)
		}
		return "<" + hide.Replace(markup[1:end]) + markup[end:]
	})
	for _, step := range autopSteps {
		text = step(text)
	}
	return strings.Trim(show.Replace(text), space)
}
