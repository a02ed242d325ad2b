package blocks

import (
	"cmp"
	"iter"
	"strings"

	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"
)

// htmlTokens yields the tokens of HTML, but for scripts and style sheets. It ends at a tag that is too crowded to read.
func htmlTokens(text string) iter.Seq[html.Token] {
	return func(yield func(html.Token) bool) {
		tokens, code := html.NewTokenizer(strings.NewReader(text)), false
		for rest := text; (code || !crowded(rest)) && tokens.Next() != html.ErrorToken; {
			rest = rest[len(tokens.Raw()):]
			if code {
				code = false
				continue
			}
			token := tokens.Token()
			if token.Type == html.SelfClosingTagToken {
				tokens.NextIsNotRawText() // SVG has <title/> and <style/>.
			}
			code = token.Type == html.StartTagToken && (token.DataAtom == atom.Script || token.DataAtom == atom.Style)
			if !yield(token) {
				return
			}
		}
	}
}

func attributeOf(token html.Token, name string) string {
	for _, attribute := range token.Attr {
		if attribute.Key == name {
			return strings.TrimSpace(attribute.Val)
		}
	}
	return ""
}

// Head is what a page says of itself to search engines.
type Head struct {
	Title       string `json:"title,omitzero"`
	Description string `json:"description,omitzero"`
	Canonical   string `json:"canonical,omitzero"`
	Robots      string `json:"robots,omitzero"`
}

// ReadHead reads the head of a page. The first of each tag counts.
func ReadHead(page string) (head Head) {
	const maxBytes = 2000
	inTitle := false
	for token := range htmlTokens(page) {
		name, text := strings.ToLower(cmp.Or(attributeOf(token, "name"), attributeOf(token, "rel"))), Clip(attributeOf(token, "content"), maxBytes)
		switch {
		case token.DataAtom == atom.Body:
			return head
		case inTitle && token.Type == html.TextToken:
			head.Title = cmp.Or(head.Title, singleSpaced(Clip(token.Data, maxBytes)))
		case token.DataAtom == atom.Meta && name == "description":
			head.Description = cmp.Or(head.Description, text)
		case token.DataAtom == atom.Meta && name == "robots":
			head.Robots = cmp.Or(head.Robots, text)
		case token.DataAtom == atom.Link && name == "canonical":
			head.Canonical = cmp.Or(head.Canonical, Clip(attributeOf(token, "href"), maxBytes))
		}
		inTitle = token.DataAtom == atom.Title && token.Type == html.StartTagToken
	}
	return head
}

// Links lists, once each, the addresses that markup links to or loads. It leaves out fragments, and schemes other than HTTP's.
func Links(markup string) []string {
	links, seen := []string{}, map[string]bool{"": true}
	for token := range htmlTokens(markup) {
		link, _, _ := strings.Cut(cmp.Or(attributeOf(token, "href"), attributeOf(token, "src")), "#")
		scheme, _, named := strings.Cut(strings.ToLower(link), ":")
		if !seen[link] && (!named || scheme == "http" || scheme == "https" || strings.ContainsAny(scheme, "/?")) {
			links, seen[link] = append(links, link), true
		}
	}
	return links
}
