package blocks

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/caddywpmcp/caddy-wpmcp/internal/schema"
)

// Review is what an edit brings that may be wrong. Each sentence gives its line and its fix.
type Review struct {
	Invalid    []string // the block editor would call the block invalid
	Doubtful   []string // it may, or visitors get something else than was meant
	References []Reference
}

// A Reference names something that the site must have.
type Reference struct {
	Kind ReferenceKind
	Name string
}

// ReferenceKind is what a Reference names, in the words of a message.
type ReferenceKind string

// The kinds of reference.
const (
	BlockType     ReferenceKind = "block"
	Colour        ReferenceKind = "colour"
	Gradient      ReferenceKind = "gradient"
	FontSize      ReferenceKind = "font size"
	FontFamily    ReferenceKind = "font family"
	SyncedPattern ReferenceKind = "published synced pattern"
	Navigation    ReferenceKind = "published navigation menu"
	Pattern       ReferenceKind = "pattern"
	TemplatePart  ReferenceKind = "template part"
)

// maxReferences is how many of one kind a review names, which one request can look up.
const maxReferences = 100

// A remark is one of a Review's items. Two are equal if they say the same of the same kind of block, wherever it stands.
type remark struct {
	invalid   bool
	sentence  string
	reference Reference
}

// ReviewEdit judges the blocks that an edit touches, and leaves out what was wrong with them before.
func ReviewEdit(before, after string) (review Review) {
	head := CommonPrefix(before, after)
	tail := CommonSuffix(before[head:], after[head:])
	var held map[remark]int
	references := map[ReferenceKind]int{}
	remarks(after, head, len(after)-tail, func(r remark, offset int) {
		if held == nil {
			held = map[remark]int{}
			remarks(before, head, len(before)-tail, func(r remark, _ int) { held[r]++ })
		}
		list := &review.Doubtful
		if r.invalid {
			list = &review.Invalid
		}
		switch kind := r.reference.Kind; {
		case held[r] > 0:
			held[r]--
		case kind == "" && len(*list) < maxProblems:
			*list = append(*list, fmt.Sprintf("line %d: %s", 1+strings.Count(after[:offset], "\n"), r.sentence))
		case kind != "" && references[kind] < maxReferences && !slices.Contains(review.References, r.reference):
			references[kind]++
			review.References = append(review.References, r.reference)
		}
	})
	return review
}

// remarks judges the blocks that touch text[from:to].
func remarks(text string, from, to int, report func(r remark, offset int)) {
	doc, err := Parse(text)
	if err != nil {
		return
	}
	var visit func(parent *block)
	divs, first := 0, -1
	visit = func(parent *block) {
		for _, b := range parent.children {
			if b.end < from || b.start > to {
				continue
			}
			j := blockJudge{name: b.name, report: func(r remark) { report(r, b.start) }}
			if validJSON(b.attributes) {
				j.attributes = schema.Members([]byte(b.attributes))
			}
			j.references()
			j.placeIn(parent.name)
			switch own := strings.Join(slices.Collect(doc.own(b)), ""); {
			case b.name == freeform || b.name == "html":
				// One of these may close what another opened.
				if divs += strings.Count(own, "<div") - strings.Count(own, "</div"); first < 0 {
					first = b.start
				}
			case len(b.children) > 0 || strings.Trim(own, space) != "":
				j.html(own)
			}
			visit(b)
		}
	}
	visit(&doc.root)
	for range min(max(divs, -divs), MaxDepth) {
		report(remark{sentence: "the HTML's <div> and </div> do not pair up, which can break the page's layout: close each <div> once"}, first)
	}
}

// blockJudge makes the remarks on one block.
type blockJudge struct {
	name       string
	attributes schema.Args
	report     func(remark)
}

func (j blockJudge) remark(invalid bool, format string, args ...any) {
	j.report(remark{invalid: invalid, sentence: "the " + Clip(j.name, 60) + " block " + fmt.Sprintf(format, args...)})
}

func (j blockJudge) refer(kind ReferenceKind, name string) {
	if name != "" {
		j.report(remark{reference: Reference{kind, Clip(name, 200)}})
	}
}

// onlyChild names the one kind of block that each of these holds.
var onlyChild = map[string]string{"list": "list-item", "list-item": "list", "columns": "column", "buttons": "button"}

// placeIn remarks on a block in a place where the editor lets nobody put it, though it reads it there.
func (j blockJudge) placeIn(parent string) {
	switch child := onlyChild[parent]; {
	case child != "" && child != j.name && !strings.Contains(j.name, "/"):
		j.remark(false, "stands directly in a %s block, which holds only %s blocks: write <!-- wp:%[2]s --> there", parent, child)
	case j.name == "list-item" && parent != "list", j.name == "column" && parent != "columns":
		j.remark(false, "stands outside its list or columns: put it in one")
	}
}

var presetAttributes = []struct {
	name string
	kind ReferenceKind
}{
	{"textColor", Colour}, {"backgroundColor", Colour}, {"overlayColor", Colour}, {"borderColor", Colour},
	{"gradient", Gradient}, {"fontSize", FontSize}, {"fontFamily", FontFamily},
}

func (j blockJudge) references() {
	if !slices.Contains(everySite, j.name) && !strings.HasPrefix(j.name, "core-embed/") {
		j.refer(BlockType, j.name)
	}
	if strings.Contains(j.name, "/") {
		return // A plugin's attributes mean what it likes.
	}
	for _, preset := range presetAttributes {
		if j.attributes[preset.name].Kind() == '"' {
			j.refer(preset.kind, j.attributes.String(preset.name))
		}
	}
	for _, rest := range strings.Split(string(j.attributes["style"]), "var:preset|color|")[1:] {
		slug, _, _ := strings.Cut(rest, `"`)
		j.refer(Colour, slug)
	}
	switch ref := strconv.Itoa(j.attributes.Int("ref")); {
	case j.name == "block":
		j.refer(SyncedPattern, ref)
	case j.name == "navigation" && j.attributes.Has("ref"):
		j.refer(Navigation, ref)
	case j.name == "pattern":
		j.refer(Pattern, j.attributes.String("slug"))
	case j.name == "template-part":
		j.refer(TemplatePart, j.attributes.String("slug"))
	}
}

// everySite holds the blocks that need no look-up: those of WordPress 6.1 that the newest still has, and old names that the editor converts.
var everySite = strings.Fields(`archives audio avatar block button buttons calendar categories code column columns comment-author-name
	comment-content comment-date comment-edit-link comment-reply-link comment-template comments comments-pagination comments-pagination-next
	comments-pagination-numbers comments-pagination-previous comments-title cover cover-image embed file freeform gallery group heading home-link
	html image latest-comments latest-posts legacy-widget list list-item loginout media-text missing more navigation navigation-link
	navigation-submenu nextpage page-list paragraph pattern post-author post-author-biography post-comments-form post-content post-date
	post-excerpt post-featured-image post-navigation-link post-template post-terms post-title preformatted pullquote query query-no-results
	query-pagination query-pagination-next query-pagination-numbers query-pagination-previous query-title quote read-more rss search separator
	shortcode site-logo site-tagline site-title social-link social-links spacer table tag-cloud template-part term-description text
	text-columns verse video widget-group`)
