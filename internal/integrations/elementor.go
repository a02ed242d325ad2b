package integrations

import (
	"context"
	"errors"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/caddywpmcp/caddy-wpmcp/internal/blocks"
	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/field"
	"github.com/caddywpmcp/caddy-wpmcp/internal/match"
	"github.com/caddywpmcp/caddy-wpmcp/internal/schema"
	"github.com/caddywpmcp/caddy-wpmcp/internal/tools"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
)

const (
	// Elementor names, in a post's state, the JSON from which Elementor builds the page.
	Elementor = field.PluginPrefix + "elementor"
	// ElementorNamespace is in the REST index of a site that has Elementor.
	ElementorNamespace = "elementor/v1"
	// elementorMeta is the key of the meta that holds the JSON.
	elementorMeta = "_elementor_data"
)

var elementorField = pluginField{
	name: "elementor", plugin: "Elementor", namespace: ElementorNamespace, reads: []string{"meta._elementor_edit_mode", "meta." + elementorMeta}, isBody: true,
	get: func(_ context.Context, _ *tools.Call, p Post) (jsontext.Value, error) {
		return ElementorData(p.Fields), nil
	},
	put: func(_ context.Context, c *tools.Call, w *Write, sent, _ field.Map) error {
		w.meta[elementorMeta] = sent[""]
		return w.saveElementor(c, sent.String(""))
	},
}

// ElementorData gives a page's JSON as a JSON string, or nil if visitors get the post's own content.
func ElementorData(post field.Map) jsontext.Value {
	meta := post.Object("meta")
	// With no elements, Elementor leaves the content in place.
	if meta.String("_elementor_edit_mode") != "builder" || len(meta[elementorMeta]) <= len(`"[]"`) {
		return nil
	}
	return meta[elementorMeta]
}

// saveElementor checks a page's new JSON, and has Elementor's cache cleared after it.
func (w *Write) saveElementor(c *tools.Call, data string) error {
	if _, err := ParseElementor(data); err != nil && data != "" && !w.exact {
		return err
	}
	if tools.IsFiltered(c, w.post.Fields) && blocks.NewActiveJSON("data", nil, ElementorData(w.post.Fields)) != nil {
		return fault.WouldStripMarkup.Errorf("This Elementor page holds markup, such as a script or a frame, that Elementor strips " +
			"whenever this user saves it. Nothing was saved. Connect as a user who may store any HTML.")
	}
	mayClear := c.User.Can("manage_options")
	w.afterwards = func(ctx context.Context, wp wordpress.Client) string {
		if mayClear {
			if _, err := wp.Do(ctx, wordpress.Request{Method: http.MethodDelete, Route: "/" + ElementorNamespace + "/cache"}); err == nil {
				return ""
			}
		}
		return "Visitors may see the old text for a day or more, since Elementor's cache was not cleared: only an administrator may do that. " +
			"Ask one to use Elementor > Tools > Clear Files & Data, or save the page in Elementor."
	}
	return nil
}

// ElementorPage is a page's JSON, with the places of its widgets' texts.
type ElementorPage struct {
	data     string
	elements []*element // each parent before its children
	texts    []widgetText
}

type element struct {
	position, name string
	isWidget       bool
	children       int
}

type widgetText struct {
	widget     *element
	setting    string
	text       string
	start, end int // of its JSON string in the data
}

var (
	// A widget's settings mix texts with such values as "center" and "h2", which a replacement must not touch.
	textSetting = regexp.MustCompile(`(^|_)(title|subtitle|text|editor|content|description|caption|html|label|name|job|url|link|destination|heading|` +
		`prefix|suffix|alt|placeholder|message|shortcode|paragraph|address|quote|info|price|period)(_[ab])?$`)
	otherSetting = regexp.MustCompile(`^(_|show_|hide_|display_)|justify|align|animation|^(open|link)_`)
)

// ParseElementor reads a page's JSON. Elementor stores JSON that is broken, and then shows an empty page.
func ParseElementor(data string) (*ElementorPage, error) {
	page := &ElementorPage{data: data}
	r := elementorReader{page, jsontext.NewDecoder(strings.NewReader(data), field.JSONOptions)}
	err := r.elements(&element{})
	if err == nil {
		if _, err = r.ReadToken(); errors.Is(err, io.EOF) {
			page.texts = slices.DeleteFunc(page.texts, func(t widgetText) bool { return !t.widget.isWidget })
			return page, nil
		}
	}
	return nil, fault.BrokenMarkup.Errorf("The Elementor data is not a JSON list of elements, at byte %d. Elementor shows such a page empty.", r.InputOffset())
}

type elementorReader struct {
	page *ElementorPage
	*jsontext.Decoder
}

var errNoElements = errors.New("not a list of elements")

// each calls read for each value in the object or list that comes next, with its name if it has one.
func (r elementorReader) each(kind jsontext.Kind, read func(name string) error) error {
	const deepest = 512 // as in PHP's json_decode
	if token, err := r.ReadToken(); err != nil || token.Kind() != kind || r.StackDepth() > deepest {
		return errNoElements
	}
	for next := r.PeekKind(); next != ']' && next != '}'; next = r.PeekKind() {
		name := ""
		if kind == '{' {
			token, err := r.ReadToken()
			if err != nil {
				return err
			}
			name = token.String()
		}
		if err := read(name); err != nil {
			return err
		}
	}
	_, err := r.ReadToken()
	return err
}

func (r elementorReader) elements(parent *element) error {
	return r.each('[', func(string) error {
		parent.children++
		e := &element{position: strings.TrimPrefix(parent.position+"."+strconv.Itoa(parent.children), ".")}
		r.page.elements = append(r.page.elements, e)
		return r.each('{', func(name string) error {
			switch {
			case name == "elements" && r.PeekKind() == '[':
				return r.elements(e)
			case name == "settings":
				return r.setting(e, "")
			case (name == "widgetType" || name == "elType" && !e.isWidget) && r.PeekKind() == '"':
				token, err := r.ReadToken()
				e.name, e.isWidget = token.String(), name == "widgetType"
				return err
			}
			return r.SkipValue()
		})
	})
}

func (r elementorReader) setting(e *element, name string) error {
	switch kind := r.PeekKind(); kind {
	case '{', '[':
		return r.each(kind, func(inner string) error {
			switch inner {
			case "__dynamic__", "__globals__": // references, under the names of the settings that they fill
				return r.SkipValue()
			case "", "value": // Atomic widgets wrap each value in {"$$type": …, "value": …}.
				inner = name
			}
			return r.setting(e, inner)
		})
	case '"':
		value, err := r.ReadValue()
		text, end := schema.Text(value), int(r.InputOffset())
		if text != "" && (textSetting.MatchString(name) && !otherSetting.MatchString(name) || strings.Contains(text, "</")) {
			r.page.texts = append(r.page.texts, widgetText{e, name, text, end - len(value), end})
		}
		return err
	}
	return r.SkipValue()
}

// Outline lists the containers and widgets, each widget with its whole texts.
func (p *ElementorPage) Outline() []blocks.Entry {
	lines := map[*element][]string{}
	for _, t := range p.texts {
		lines[t.widget] = append(lines[t.widget], t.setting+": "+t.text)
	}
	entries := make([]blocks.Entry, len(p.elements))
	for i, e := range p.elements {
		entries[i] = blocks.Entry{Position: e.position, Name: e.name, Text: strings.Join(lines[e], "\n")}
	}
	return entries
}

// Rewrite gives the page's JSON with each text passed through rewrite. Every other byte stays.
func (p *ElementorPage) Rewrite(rewrite func(text string, format match.Format) string) string {
	var out strings.Builder
	at := 0
	for _, t := range p.texts {
		if text := rewrite(t.text, formatOf(t.text, match.HTML)); text != t.text {
			out.WriteString(p.data[at:t.start])
			out.Write(schema.Quote(text))
			at = t.end
		}
	}
	return out.String() + p.data[at:]
}

var address = regexp.MustCompile(`^(https?://|mailto:|tel:|/|#)\S*$`)

// formatOf tells links and markup from a field's usual kind of text.
func formatOf(text string, usual match.Format) match.Format {
	switch {
	case address.MatchString(text):
		return match.Address
	case strings.Contains(text, "</"):
		return match.HTML
	}
	return usual
}
