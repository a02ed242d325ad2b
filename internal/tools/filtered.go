package tools

import (
	"context"
	"fmt"
	"hash/maphash"
	"regexp"
	"slices"
	"strings"

	"github.com/caddywpmcp/caddy-wpmcp/internal/blocks"
	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/field"
	"github.com/caddywpmcp/caddy-wpmcp/internal/schema"
)

// A FilteredSave is a save by a user without unfiltered_html. WordPress then filters all of a post's texts,
// whichever fields are sent, and also when it only changes the status or moves the post to the trash.
type FilteredSave struct {
	PostID       int       // 0 for a template
	Before, Sent field.Map // Before holds every text
	// Exact marks an undo, for which the texts that it sends must survive too.
	Exact bool
}

// filteredFields are the texts of posts, media and templates.
var filteredFields = []string{"title", "content", "excerpt", "caption", "description"}

// IsFiltered reads the _links of a thing that was read for editing. The user's capabilities do not tell:
// they list unfiltered_html also where a network or DISALLOW_UNFILTERED_HTML withholds it.
func IsFiltered(c *Call, thing field.Map) bool {
	if links := thing.Object("_links"); len(links) > 0 {
		return !links.Has("wp:action-unfiltered-html")
	}
	return !c.User.Can("unfiltered_html")
}

// RefuseLoss refuses a save that would strip markup which the thing already holds. What the edit itself brings
// may be stripped, and the result's differences say so.
func (s FilteredSave) RefuseLoss(ctx context.Context, c *Call) error {
	after := field.Merge(s.Before, s.Sent)
	for _, name := range filteredFields {
		lost, err := s.stripped(ctx, c, name, after.String(name))
		if err != nil {
			return fmt.Errorf("%w The gateway asked it which markup this user may save, and nothing was saved", err)
		}
		held := s.Before.String(name)
		if s.Exact {
			held = after.String(name)
		}
		if names := featuresAmong(held, lost); len(names) > 0 {
			return fault.WouldStripMarkup.Errorf("Nothing was saved, because WordPress would remove this from the %s: %s. It filters every text at each save "+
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
func (s FilteredSave) stripped(ctx context.Context, c *Call, name, text string) (featureSet, error) {
	everyday := !strings.ContainsAny(everydayMarkup.ReplaceAllString(text, ""), "<&")
	lost := featureSet{}
	if everyday && name != "title" && !strings.Contains(text, `"css"`) {
		return lost, nil
	}
	kept := featureSet{}
	if !everyday {
		filtered, err := RenderBlock(ctx, c, "core/home-link", s.PostID, field.Map{"label": schema.Quote(text)})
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
		if !everyday && !kept.has(f) || name == "title" && !inTitle || f == blocks.CustomCSS {
			lost.add(f)
		}
	}
	return lost, nil
}

// RefuseLoss is FilteredSave.RefuseLoss for a resource that is stored as a post, and is read with its _links.
func (e *Edit) RefuseLoss(ctx context.Context, c *Call) error {
	if e.Creating() || e.Deleting() || !IsFiltered(c, e.Current) {
		return nil
	}
	return FilteredSave{PostID: e.PostID(), Before: e.Before, Sent: e.Sent, Exact: e.Undoing != nil}.RefuseLoss(ctx, c)
}
