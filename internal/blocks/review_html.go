package blocks

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"
)

// A shape is the HTML that a block of WordPress's saves. The editor also accepts every form that the block ever had,
// so a shape holds only what is true of them all.
type shape struct {
	roots     string // the outermost element: today's, then older ones
	classed   bool   // it has the class wp-block-NAME
	container bool   // it holds blocks, and no HTML of its own
}

var shapes = map[string]shape{
	"audio": {roots: "figure"}, "button": {roots: "div"}, "buttons": {"div", true, true}, "code": {roots: "pre"},
	"column": {"div", true, true}, "columns": {"div", true, true}, "cover": {roots: "div section"}, "details": {roots: "details"},
	"embed": {roots: "figure"}, "gallery": {roots: "figure ul div"}, "group": {"div", true, true}, "heading": {roots: "h2"},
	"image": {roots: "figure div"}, "list": {roots: "ul"}, "list-item": {roots: "li"}, "media-text": {roots: "div"},
	"preformatted": {roots: "pre"}, "pullquote": {roots: "figure blockquote"}, "quote": {roots: "blockquote"}, "separator": {roots: "hr div"},
	"spacer": {roots: "div"}, "table": {roots: "figure table"}, "verse": {roots: "pre"}, "video": {roots: "figure"},
	"paragraph": {roots: "p"},
}

// element is what the judge needs of a block's own HTML.
type element struct {
	root, class, style string // of the first tag
	imageClass         string
	loose              string // the first thing in it but a <div>
	unpaired           string // the first tag that an end tag shows to lack its other half
	open               []string
}

// read takes in more of the HTML. It reports false for HTML that would cost too much to read.
func (e *element) read(markup string) bool {
	tokens := html.NewTokenizer(strings.NewReader(markup))
	for !crowded(markup) {
		kind := tokens.Next()
		markup = markup[len(tokens.Raw()):]
		switch token := tokens.Token(); {
		case kind == html.ErrorToken:
			return true
		case kind == html.TextToken && strings.TrimSpace(token.Data) != "":
			e.loose = cmp.Or(e.loose, "text")
		case kind == html.StartTagToken, kind == html.SelfClosingTagToken:
			if e.start(token); kind == html.SelfClosingTagToken {
				tokens.NextIsNotRawText()
			} else if !voidElements[token.DataAtom] {
				e.open = append(e.open, Clip(token.Data, 40))
			}
		case kind == html.EndTagToken && !voidElements[token.DataAtom] && e.unpaired == "":
			e.end(Clip(token.Data, 40))
		}
	}
	return false
}

func (e *element) start(token html.Token) {
	switch {
	case e.root == "":
		e.root, e.class, e.style = Clip(token.Data, 40), attributeOf(token, "class"), attributeOf(token, "style")
	case token.DataAtom != atom.Div && e.loose == "":
		e.loose = "<" + Clip(token.Data, 40) + ">"
	}
	if token.DataAtom == atom.Img {
		e.imageClass = attributeOf(token, "class")
	}
}

func (e *element) end(name string) {
	switch last := len(e.open) - 1; {
	case last >= 0 && e.open[last] == name:
		e.open = e.open[:last]
	case slices.Contains(e.open, name):
		e.unpaired = "<" + e.open[last] + ">"
	default:
		e.unpaired = "</" + name + ">"
	}
}

// pairing says which tag lacks its other half, if one does.
func (e *element) pairing() string {
	tag := e.unpaired
	if tag == "" && len(e.open) > 0 {
		tag = "<" + e.open[len(e.open)-1] + ">"
	}
	switch {
	case tag == "":
		return ""
	case tag[1] == '/':
		return "has a " + tag + " that closes nothing: remove it"
	}
	return "never closes its " + tag + ": add </" + tag[1:]
}

func hasClass(classes, class string) bool { return slices.Contains(strings.Fields(classes), class) }

// html judges a block's own HTML.
func (j blockJudge) html(own string) {
	var e element
	ok := e.read(own)
	form, known := shapes[j.name]
	// The oldest form of a paragraph is any HTML at all, and some blocks save none while they are empty.
	certain := known && j.name != "paragraph" && (form.container || strings.Trim(own, space) != "")
	switch {
	case !ok || j.name == "shortcode":
	case e.pairing() != "":
		j.remark(certain, "%s", e.pairing())
	case !known || !j.root(e, form, certain):
	case form.container && e.loose != "":
		j.remark(true, "holds %s outside any block: put it in a block of its own, such as <!-- wp:paragraph --><p>Hi</p><!-- /wp:paragraph -->", e.loose)
	case form.classed && !hasClass(e.class, "wp-block-"+j.name):
		// A plugin can rename the class.
		j.remark(false, `lacks its class: write <%s class="wp-block-%s">`, e.root, j.name)
	default:
		j.styles(e)
	}
}

// root reports whether the outermost element is the one that the block's attributes ask for.
func (j blockJudge) root(e element, form shape, certain bool) bool {
	roots, fix := strings.Fields(form.roots), ""
	switch j.name {
	case "heading":
		roots = []string{"h" + strconv.Itoa(cmp.Or(j.attributes.Int("level"), 2))}
		if slices.Contains(headings, atom.Lookup([]byte(e.root))) {
			fix = `"level":` + e.root[1:]
		}
	case "list":
		if j.attributes.Bool("ordered") {
			roots = []string{"ol"}
		}
		if e.root == "ol" || e.root == "ul" {
			fix = `"ordered":` + strconv.FormatBool(e.root == "ol")
		}
	case "group", "cover":
		if roots[0] = cmp.Or(Clip(j.attributes.String("tagName"), 40), "div"); hasClass(e.class, "wp-block-"+j.name) {
			fix = `"tagName":"` + e.root + `"`
		}
	}
	switch {
	case slices.Contains(roots, e.root):
		return true
	case fix != "":
		j.remark(certain, "has <%s> where its attributes ask for <%s>: write <!-- wp:%s {%s} -->", e.root, roots[0], j.name, fix)
	case j.name == "paragraph":
		j.remark(certain, "is not a <p>: write <p>…</p>, or use the block that fits")
	default:
		j.remark(certain, `has no <%[1]s> around it: write <%[1]s class="wp-block-%[2]s">`, roots[0], j.name)
	}
	return false
}

// styles compares the attributes with the HTML that the editor makes of them. Older forms differ, so it refuses nothing.
func (j blockJudge) styles(e element) {
	switch j.name {
	case "image":
		if class := "wp-image-" + strconv.Itoa(j.attributes.Int("id")); j.attributes.Int("id") > 0 && !hasClass(e.imageClass, class) {
			j.remark(false, `has an id that its <img> lacks: add class="%s"`, class)
		}
	case "paragraph", "heading", "group", "list", "columns", "quote":
		for _, preset := range [][2]string{{"textColor", "-color"}, {"backgroundColor", "-background-color"}, {"fontSize", "-font-size"}} {
			slug := Clip(j.attributes.String(preset[0]), 60)
			if class := "has-" + slug + preset[1]; j.attributes[preset[0]].Kind() == '"' && slug != "" && !strings.Contains(PresetKey(e.class), PresetKey(class)) {
				j.remark(false, "has a %s that its <%s> lacks: add the class %s", preset[0], e.root, class)
			}
		}
		if strings.Trim(e.style, space) != "" && !j.attributes.Has("style") {
			j.remark(false, `has a style that its attributes lack: state it there too, as in {"style":{"color":{"text":"#c00"}}}, or remove it`)
		}
	}
}

// PresetKey is the same for all spellings of a preset's slug. WordPress writes accent1 as accent-1 in a class.
func PresetKey(slug string) string { return presetSpelling.Replace(strings.ToLower(slug)) }

var presetSpelling = strings.NewReplacer("-", "", "_", "")
