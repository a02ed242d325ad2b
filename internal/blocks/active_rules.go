package blocks

import (
	"regexp"
	"slices"
	"strings"

	"golang.org/x/net/html"
)

const (
	kindHandler    = "an event handler"
	kindURL        = "a URL that can run script"
	kindStyle      = "a style that can run script"
	kindAttribute  = "an attribute that can run script"
	kindBreakout   = "text that would run script if printed inside an attribute"
	kindShortcode  = "a shortcode with script in its attributes"
	kindPHP        = "PHP code"
	kindAmbiguous  = "markup that browsers may read in more than one way"
	kindUnfinished = "a tag, comment or element that is never closed; write a literal < as &lt;"
	kindWrapped    = "markup inside too many comments, attributes or strings"
)

var (
	// activeElements run script, load a document that can, or act on the whole
	// page: a style sheet can read nonces out of it, and a form can collect a
	// saved password.
	activeElements = []string{
		"script", "iframe", "frame", "frameset", "fencedframe", "portal", "object", "param", "embed", "applet",
		"base", "meta", "link", "style", "form", "handler", "listener",
	}
	// scriptAttributes are the beginnings of attribute names that browsers,
	// WordPress's Interactivity API and common libraries evaluate.
	scriptAttributes = []string{
		"srcdoc", "formaction", "data-wp-on", "data-wp-bind", "data-wp-init", "data-wp-watch", "data-wp-run",
		"x-on", "x-init", "x-data", "x-html", "x-bind", "x-effect", "hx-on", "data-hx-on", "ng-", "v-", "@", ":",
	}
	// proseNames are the endings of names whose values are never URLs, so that
	// "JavaScript: The Good Parts" can be a title.
	proseNames = []string{
		"title", "content", "excerpt", "alt", "text", "caption", "description", "label", "name", "placeholder",
		"heading", "summary", "citation",
	}

	scriptURL   = regexp.MustCompile(`^(?:(?:java|vb|live)script:|data:[^,]*,)`)
	harmlessURL = regexp.MustCompile(`^data:(?:image/(?:png|gif|jpe?g|webp|avif)|audio/\w+|video/\w+)[;,]`)
	scriptStyle = regexp.MustCompile(`\\|/\*|expression\(|script:|-moz-binding|(?:^|[^-])behavior:`)
	shortcode   = regexp.MustCompile(`\[+[\w-]+\s[^\[\]]*\]`)
	// Shortcode attributes pass through stripcslashes, which makes < of \x3c.
	scriptInText = regexp.MustCompile(`(?i)["'\s/]on[a-z]{3,}\s*=|=\s*["']?\s*(?:java|vb)script:\S|\\(?:x3c|0?74|x22|0?42)`)
	ordinaryWord = regexp.MustCompile(`(?i)^.on(?:line|site|sale|board)`)
)

func isProse(name string) bool {
	name = strings.ToLower(name)
	return slices.ContainsFunc(proseNames, func(ending string) bool { return strings.HasSuffix(name, ending) })
}

// squeeze lowers the case and drops white space and control characters, which
// browsers ignore in a URL and WordPress strips from one.
func squeeze(text string) string {
	return strings.ToLower(strings.Map(func(r rune) rune {
		if r <= ' ' {
			return -1
		}
		return r
	}, text))
}

func isScriptURL(text string) bool {
	if !strings.Contains(text, ":") {
		return false
	}
	url := squeeze(text)
	return scriptURL.MatchString(url) && !harmlessURL.MatchString(url)
}

// attributeKind says what makes an attribute active, or returns "".
func attributeKind(name, value string) string {
	switch {
	case strings.HasPrefix(name, "on"):
		return kindHandler
	case slices.ContainsFunc(scriptAttributes, func(start string) bool { return strings.HasPrefix(name, start) }):
		return kindAttribute
	case strings.ContainsAny(name, "<["):
		// WordPress cuts shortcodes and comments out, even here.
		return kindAmbiguous
	case name == "style":
		if scriptStyle.MatchString(squeeze(value)) {
			return kindStyle
		}
	case name == "attributename":
		// SVG's <set> and <animate> write to the attribute named here.
		if target := squeeze(value); strings.HasSuffix(target, "href") || strings.HasPrefix(target, "on") {
			return kindAttribute
		}
	case !isProse(name) && isScriptURL(value):
		return kindURL
	}
	return ""
}

// valueKind says what makes a whole field or JSON string active, or returns "".
func valueKind(name, text string) string {
	switch {
	case name == "content":
		return ""
	case name == "tagName" && (slices.Contains(activeElements, squeeze(text)) || strings.Contains(text, "=")):
		return kindAttribute
	case !isProse(name) && isScriptURL(html.UnescapeString(text)):
		return kindURL
	}
	if quote := strings.IndexAny(text, `"'`); quote >= 0 && holdsScript(text[quote:]) {
		return kindBreakout
	}
	return ""
}

// holdsScript reports whether text would be active among a tag's attributes.
func holdsScript(text string) bool {
	return strings.Contains(text, "=") &&
		slices.ContainsFunc(scriptInText.FindAllString(text, -1), func(match string) bool { return !ordinaryWord.MatchString(match) })
}

func activeShortcodes(text string) []string {
	if !strings.Contains(text, "[") {
		return nil
	}
	return slices.DeleteFunc(shortcode.FindAllString(text, -1), func(code string) bool { return !holdsScript(code) })
}
