package blocks

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"
)

var (
	errMarkdownLong = errors.New("the Markdown would be more than twice as long as the HTML")
	errMarkdownDeep = fmt.Errorf("the HTML has lists and quotes nested more than %d deep", MaxDepth)
	errCrowded      = fmt.Errorf("the HTML has a tag with more than %d attributes", maxAttributes)

	blankLine     = regexp.MustCompile(`\n[ \t]*\n`)
	languageClass = regexp.MustCompile(`\blang(?:uage)?-([\w+#-]{1,30})`)

	emphasis = map[atom.Atom]string{atom.B: "**", atom.Strong: "**", atom.I: "*", atom.Em: "*", atom.S: "~~", atom.Del: "~~", atom.Strike: "~~"}
	headings = []atom.Atom{atom.H1, atom.H2, atom.H3, atom.H4, atom.H5, atom.H6}
	// blockElements stand apart from the text around them.
	blockElements = atoms(`address article aside blockquote caption center dd details dialog div dl dt fieldset figcaption figure
		footer form h1 h2 h3 h4 h5 h6 header hgroup hr legend li main menu nav ol option p pre section summary table td th tr ul`)
	// unseenElements hold text that is not a part of the page.
	unseenElements = atoms(`iframe noembed noframes noscript script style textarea title`)
	codeElements   = atoms(`code kbd samp tt var`)
)

func atoms(names string) map[atom.Atom]bool {
	set := map[atom.Atom]bool{}
	for name := range strings.FieldsSeq(names) {
		set[atom.Lookup([]byte(name))] = true
	}
	return set
}

// A converter turns HTML into Markdown token by token. It builds no tree, so all that a token can cost
// beyond its own length is output, and that has a limit.
type converter struct {
	markdownWriter
	classic bool // a blank line ends a paragraph, as the classic editor stores it
	unseen  bool // the next token is the text of one of unseenElements

	// The text of code is gathered, since its fence depends on the backticks in it.
	inCode, inPre bool
	code          []byte
	language      string
}

// attributes are those of a tag that Markdown has a use for.
type attributes struct{ address, title, alt, class, start, colspan, rowspan string }

// Markdown turns block markup or HTML into Markdown, for reading. A block that WordPress renders on the
// server shows as its name in braces. It stops with the context's error soon after the context ends.
func Markdown(ctx context.Context, text string) (string, error) {
	c := converter{markdownWriter: markdownWriter{limit: 2*len(text) + 64<<10}, classic: true}
	for range Delimiters(text) {
		c.classic = false
		break
	}
	tokens := html.NewTokenizer(strings.NewReader(text))
	for count, rest := 0, text; !c.full(); count++ {
		switch {
		case count%256 == 0 && ctx.Err() != nil:
			return "", ctx.Err()
		case len(c.containers) > MaxDepth:
			return "", errMarkdownDeep
		case !c.unseen && crowded(rest):
			return "", errCrowded
		}
		kind := tokens.Next()
		if kind == html.ErrorToken {
			c.endCode()
			c.endTable()
			c.closeSpans(0)
			break
		}
		length := len(tokens.Raw())
		c.token(tokens, kind, rest[:length])
		rest = rest[length:]
	}
	if c.full() {
		return "", errMarkdownLong
	}
	return string(c.out), nil
}

func (c *converter) token(tokens *html.Tokenizer, kind html.TokenType, raw string) {
	unseen := c.unseen
	c.unseen = false
	switch kind {
	case html.TextToken:
		if !unseen {
			c.read(tokens.Text())
		}
	case html.StartTagToken, html.SelfClosingTagToken:
		name, more := tokens.TagName()
		tag := atom.Lookup(name)
		if kind == html.SelfClosingTagToken {
			tokens.NextIsNotRawText() // SVG has <title/> and <style/>.
		}
		c.unseen = unseenElements[tag] && kind == html.StartTagToken
		c.start(tag, readAttributes(tokens, more))
	case html.EndTagToken:
		name, _ := tokens.TagName()
		c.end(atom.Lookup(name))
	default:
		for d := range Delimiters(raw) {
			if d.Void {
				c.paragraph("{" + shortName(d.Name) + " block}")
			}
		}
	}
}

func readAttributes(tokens *html.Tokenizer, more bool) (a attributes) {
	for more {
		var name, value []byte
		switch name, value, more = tokens.TagAttr(); string(name) {
		case "href", "src":
			a.address = string(value)
		case "title":
			a.title = string(value)
		case "alt":
			a.alt = string(value)
		case "class":
			a.class = string(value)
		case "start":
			a.start = string(value)
		case "colspan":
			a.colspan = string(value)
		case "rowspan":
			a.rowspan = string(value)
		}
	}
	return a
}

func (c *converter) read(text []byte) {
	if c.inCode || c.inPre {
		c.code = append(c.code, text...)
		return
	}
	for c.classic {
		at := blankLine.FindIndex(text)
		if at == nil {
			break
		}
		c.text(text[:at[0]])
		c.separate(blankGap)
		text = text[at[1]:]
	}
	c.text(text)
}

func (c *converter) start(tag atom.Atom, a attributes) {
	if blockElements[tag] && !c.inPre {
		c.endCode()
		c.startBlock(tag, a)
	}
	switch {
	case c.inPre:
		if match := languageClass.FindStringSubmatch(a.class); match != nil && len(c.code) == 0 {
			c.language = match[1]
		}
		if tag == atom.Br || blockElements[tag] && len(c.code) > 0 && !bytes.HasSuffix(c.code, []byte("\n")) {
			c.code = append(c.code, '\n')
		}
	case tag == atom.Br:
		c.flushCode()
		c.lineBreak()
	case tag == atom.Img && a.address != "":
		c.flushCode()
		c.put("![" + escapeLabel.Replace(a.alt) + "]" + destination(a))
	case tag == atom.A:
		c.end(atom.A)
		if a.address != "" {
			c.startSpan("[", "]"+destination(a))
		}
	case codeElements[tag]:
		c.inCode = true
	case emphasis[tag] != "" && !c.inCode:
		c.startSpan(emphasis[tag], emphasis[tag])
	}
}

func (c *converter) startBlock(tag atom.Atom, a attributes) {
	switch level := slices.Index(headings, tag); {
	case tag == atom.Table, tag == atom.Tr, tag == atom.Td, tag == atom.Th:
		c.startTablePart(tag, number(a.colspan), number(a.rowspan))
	case tag == atom.Li:
		c.startItem()
	case tag == atom.Ul, tag == atom.Ol:
		c.startList(tag, number(a.start))
	case level >= 0:
		c.leave(atom.H1)
		c.enter(container{tag: atom.H1, marker: strings.Repeat("#", level+1) + " "}, blankGap)
	case tag == atom.Blockquote:
		c.enter(container{tag: tag, marker: "> ", indent: "> "}, blankGap)
	case tag == atom.Hr:
		c.paragraph("* * *")
	default:
		c.inPre = tag == atom.Pre
		c.separate(blankGap)
	}
}

func (c *converter) end(tag atom.Atom) {
	switch {
	case c.inPre && tag != atom.Pre && tag != atom.Td && c.innermost(tag) < 0:
	case tag == atom.A:
		c.flushCode()
		c.endSpan("[")
	case codeElements[tag]:
		c.endCode()
	case emphasis[tag] != "" && !c.inCode:
		c.endSpan(emphasis[tag])
	case blockElements[tag]:
		c.endCode()
		c.endBlock(tag)
	}
}

func (c *converter) endBlock(tag atom.Atom) {
	switch {
	case tag == atom.Table, tag == atom.Tr, tag == atom.Td, tag == atom.Th:
		c.endTablePart(tag)
	case slices.Contains(headings, tag):
		c.leave(atom.H1)
	default:
		c.leave(tag)
		c.separate(blankGap)
	}
}

func (c *converter) flushCode() {
	if c.inPre && !c.oneLine() {
		c.codeBlock(c.code, c.language)
	} else {
		c.codeSpan(c.code)
	}
	c.code = c.code[:0]
}

func (c *converter) endCode() {
	c.flushCode()
	c.inCode, c.inPre, c.language = false, false, ""
}

// number reads an attribute whose default is 1.
func number(value string) int {
	if value == "" {
		return 1
	}
	n, err := strconv.ParseUint(strings.TrimSpace(value), 10, 24)
	if err != nil {
		return 1
	}
	return int(n)
}

var (
	escapeLabel   = strings.NewReplacer(`\`, `\\`, "[", `\[`, "]", `\]`, "`", "\\`", "<", `\<`, "\n", " ")
	escapeTitle   = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", " ")
	escapeAddress = strings.NewReplacer(" ", "%20", "(", "%28", ")", "%29", "<", "%3C", `\`, "%5C", "\n", "", "\t", "")
)

// destination is the part of a link or an image that follows its label.
func destination(a attributes) string {
	address := strings.TrimSpace(a.address)
	if strings.HasPrefix(address, "data:") {
		address = Clip(address, 40) // A file's bytes tell a reader nothing.
	}
	if a.title == "" {
		return "(" + escapeAddress.Replace(address) + ")"
	}
	return "(" + escapeAddress.Replace(address) + ` "` + escapeTitle.Replace(a.title) + `")`
}
