package blocks

import (
	"iter"
	"slices"
	"strings"

	"golang.org/x/net/html"
)

// A Feature is one thing that markup holds, however it is spelled: an element, an attribute with its value,
// one declaration of a style attribute, or a word.
type Feature struct {
	Element, Attribute string // both empty for a word
	Value              string
}

// CustomCSS is the feature of a block that has its own style sheet among its attributes.
var CustomCSS = Feature{Value: "a block's custom CSS"}

func (f Feature) String() string {
	switch {
	case f.Attribute != "":
		return "<" + f.Element + " " + f.Attribute + `="` + Clip(f.Value, 60) + `">`
	case f.Element != "":
		return "<" + f.Element + ">"
	}
	return Clip(f.Value, 60)
}

// Features lists what a text holds, also in its comments and block attributes.
func Features(text string) iter.Seq[Feature] {
	return func(yield func(Feature) bool) {
		more := true
		featureScan(func(f Feature) { more = more && yield(f) }).html(text, 0)
	}
}

type featureScan func(Feature)

func (found featureScan) html(text string, depth int) {
	const maxDepth = 3 // Each level reads its text again.
	tokens := html.NewTokenizer(strings.NewReader(text))
	for tokens.Next() != html.ErrorToken {
		raw := string(tokens.Raw())
		switch token := tokens.Token(); token.Type {
		case html.StartTagToken, html.SelfClosingTagToken:
			tokens.NextIsNotRawText() // WordPress reads the inside of a textarea or a title as markup.
			found.tag(token)
		case html.TextToken:
			for word := range strings.FieldsSeq(token.Data) {
				found(Feature{Value: word})
			}
		case html.CommentToken:
			if depth < maxDepth {
				found.comment(raw, depth+1)
			}
		}
	}
}

func (found featureScan) tag(token html.Token) {
	found(Feature{Element: token.Data})
	for _, attribute := range token.Attr {
		values := []string{attribute.Val}
		if attribute.Key == "style" {
			values = strings.Split(attribute.Val, ";")
		}
		for _, value := range values {
			if value = singleSpaced(value); value != "" || attribute.Key != "style" {
				found(Feature{Element: token.Data, Attribute: attribute.Key, Value: value})
			}
		}
	}
}

func (found featureScan) comment(raw string, depth int) {
	d, ok := Delimiter{}, strings.HasPrefix(raw, "<!--")
	if ok {
		d, ok = (&delimiterReader{text: raw}).read(0)
	}
	if !ok {
		// WordPress shortens runs of dashes in a comment.
		found.html(strings.ReplaceAll(strings.TrimSuffix(strings.TrimPrefix(raw, "<"), ">"), "-", " "), depth)
		return
	}
	JSONStrings("", d.Attributes, func(str JSONString) {
		found.html(str.Text, depth)
		if slices.Equal(str.Path, []string{"", "style", "css"}) {
			found(CustomCSS)
		}
	})
}
