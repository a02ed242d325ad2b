package tools

import (
	"context"
	"fmt"
	"hash/maphash"
	"regexp"
	"slices"
	"strings"

	"github.com/caddywpmcp/caddy-wpmcp/internal/blocks"
	"github.com/caddywpmcp/caddy-wpmcp/internal/schema"
)

// A filteredSave is a save by a user without unfiltered_html. WordPress then filters all of a post's texts,
// whichever fields are sent, and also when it only changes the status or moves the post to the trash.
type filteredSave struct {
	postID       int    // 0 for a template
	before, sent Fields // before holds every text
	// exact marks an undo, for which the texts that it sends must survive too.
	exact bool
}

// filteredFields are the texts of posts, media and templates.
var filteredFields = []string{"title", "content", "excerpt", "caption", "description"}

// isFiltered reads the _links of a thing that was read for editing. The user's capabilities do not tell:
// they list unfiltered_html also where a network or DISALLOW_UNFILTERED_HTML withholds it.
func isFiltered(c *Call, thing Fields) bool {
	if links := thing.Object("_links"); len(links) > 0 {
		return !links.Has("wp:action-unfiltered-html")
	}
	return !c.User.Can("unfiltered_html")
}

// refuseLoss refuses a save that would strip markup which the thing already holds. What the edit itself brings
// may be stripped, and the result's differences say so.
func (s filteredSave) refuseLoss(ctx context.Context, c *Call) error {
	after := mergeFields(s.before, s.sent)
	for _, name := range filteredFields {
		lost, err := s.stripped(ctx, c, name, after.String(name))
		if err != nil {
			return fmt.Errorf("%w The gateway asked it which markup this user may save, and nothing was saved", err)
		}
		held := s.before.String(name)
		if s.exact {
			held = after.String(name)
		}
		if names := featuresAmong(held, lost); len(names) > 0 {
			return Refuse("would_strip_markup", "Nothing was saved, because WordPress would remove this from the %s: %s. It filters every text at each save "+
				"by a user without the unfiltered_html capability. A user who has it can make this change: usually an editor or an administrator, "+
				"and on a multisite network a super admin.", name, strings.Join(names, ", "))
		}
	}
	return nil
}

// featureSet holds hashes, since a post may have millions of words.
type featureSet map[uint64]bool

var featureSeed = maphash.MakeSeed()

func (s featureSet) add(f blocks.Feature)      { s[maphash.Comparable(featureSeed, f)] = true }
func (s featureSet) has(f blocks.Feature) bool { return s[maphash.Comparable(featureSeed, f)] }

// featuresAmong names the first few of the features that the text holds.
func featuresAmong(text string, features featureSet) (names []string) {
	const most = 5
	if len(features) == 0 {
		return nil
	}
	for f := range blocks.Features(text) {
		withElement := f.Attribute != "" && features.has(blocks.Feature{Element: f.Element})
		if features.has(f) && !withElement && len(names) < most && !slices.Contains(names, f.String()) {
			names = append(names, f.String())
		}
	}
	return names
}

// everydayMarkup matches what WordPress lets every user store. A text with nothing else costs no request.
var everydayMarkup = regexp.MustCompile(`<!-- /?wp:[a-z0-9/-]+ (\{[^<>&\\]*\} )?/?-->|&(amp|lt|gt|quot|nbsp|#\d+);|&\s|` +
	`</?(p|h[1-6]|[uo]l|li|strong|em|b|i|[bh]r|blockquote|figure|figcaption|div|span|code|pre|a|img|table|thead|tbody|t[rdh])` +
	`( (class|id|alt)="[^"<>]*"| (href|src)="(https?://|/|#)[^"<>]*")* ?/?>`)

// titleMarkup is the elements that WordPress leaves in a title, with their attributes. No route applies that filter to a text.
var titleMarkup = map[string][]string{
	"a": {"href", "title"}, "abbr": {"title"}, "acronym": {"title"}, "blockquote": {"cite"}, "del": {"datetime"}, "q": {"cite"},
	"b": nil, "cite": nil, "code": nil, "em": nil, "i": nil, "s": nil, "strike": nil, "strong": nil,
}

// stripped returns what WordPress would take out of a text. It asks the site, whose plugins may allow more or less:
// the Home Link block passes its label through the same filter as a save.
func (s filteredSave) stripped(ctx context.Context, c *Call, field, text string) (featureSet, error) {
	everyday := !strings.ContainsAny(everydayMarkup.ReplaceAllString(text, ""), "<&")
	lost := featureSet{}
	if everyday && field != "title" && !strings.Contains(text, `"css"`) {
		return lost, nil
	}
	kept := featureSet{}
	if !everyday {
		filtered, err := renderBlock(ctx, c, "core/home-link", s.postID, Fields{"label": schema.Quote(text)})
		if err != nil {
			return nil, err
		}
		for f := range blocks.Features(filtered) {
			kept.add(f)
		}
	}
	for f := range blocks.Features(text) {
		attributes, known := titleMarkup[f.Element]
		inTitle := f.Element == "" || known && (f.Attribute == "" || slices.Contains(attributes, f.Attribute))
		if !everyday && !kept.has(f) || field == "title" && !inTitle || f == blocks.CustomCSS {
			lost.add(f)
		}
	}
	return lost, nil
}

// refuseLoss is filteredSave.refuseLoss for any write of a post, and for a proposal, whose autosave WordPress filters alike.
func (w *postWrite) refuseLoss(ctx context.Context, c *Call) error {
	p := w.post
	if w.before == nil || !isFiltered(c, p.Others) {
		return nil
	}
	before := p.state(proposalFields)
	if !before.Has("excerpt") && c.User.Can("unfiltered_html") {
		// readPost took the user's capabilities at their word.
		more, err := readPost(ctx, c, p.kind.Name, p.ID, "excerpt")
		if err != nil {
			return err
		}
		before = mergeFields(before, more.state([]string{"excerpt"}))
	}
	return filteredSave{postID: p.ID, before: before, sent: w.sent, exact: w.exact}.refuseLoss(ctx, c)
}

// refuseLoss is filteredSave.refuseLoss for a resource that is stored as a post, and is read with its _links.
func (e *resourceEdit) refuseLoss(ctx context.Context, c *Call) error {
	if e.creating() || e.deleting() || !isFiltered(c, e.current) {
		return nil
	}
	return filteredSave{postID: e.postID(), before: e.Before, sent: e.Sent, exact: e.undoing != nil}.refuseLoss(ctx, c)
}
