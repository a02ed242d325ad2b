package integrations

import (
	"cmp"
	"context"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/field"
	"github.com/caddywpmcp/caddy-wpmcp/internal/memo"
	"github.com/caddywpmcp/caddy-wpmcp/internal/schema"
	"github.com/caddywpmcp/caddy-wpmcp/internal/tools"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
)

// PolylangNamespace is in the REST index of a site that has Polylang.
const PolylangNamespace = "pll/v1"

var languageField = pluginField{
	name: "language", plugin: "Polylang", namespace: PolylangNamespace, reads: []string{"link"}, noText: true,
	input: schema.Identifier("", "").MaxLength(100).Schema, hint: languageStays,
	get: func(ctx context.Context, c *tools.Call, p Post) (jsontext.Value, error) {
		all, err := siteLanguages(ctx, c)
		if slug := all.of(p.Type, p.Link); slug != "" {
			return schema.Quote(slug), nil
		}
		return nil, err
	},
	put: func(ctx context.Context, c *tools.Call, w *Write, sent, _ field.Map) error {
		if w.post.ID != 0 {
			return fault.BadArgument("fields.language", languageStays)
		}
		all, err := siteLanguages(ctx, c)
		if err != nil {
			return err
		}
		slug, err := all.find("fields.language", sent.String(""))
		sent[""] = schema.Quote(slug)
		w.query.Set("lang", slug)
		return err
	},
}

const languageStays = "Polylang's REST API takes a language only when a post is created. A person can change it in WordPress."

type language struct {
	Slug    string `json:"slug"`
	Name    string `json:"name"`
	Locale  string `json:"locale"`
	Home    string `json:"home_url"`
	Default bool   `json:"is_default"`
}

// languages tells a post's language from its link, since the free edition's REST API neither names it nor filters by it.
type languages struct {
	all      []language
	sitePath string
	inLinks  bool // false where Polylang is set to leave the language out of links
}

func siteLanguages(ctx context.Context, c *tools.Call) (languages, error) {
	return memo.Remember(c.Site.Memo, "languages", tools.ShapeLife, func() (found languages, err error) {
		found.sitePath, found.inLinks = c.WP.Home.Path, true
		found.all, err = wordpress.Get[[]language](ctx, c.WP, "/pll/v1/languages", url.Values{"_fields": {"slug,name,locale,home_url,is_default"}})
		if at := slices.IndexFunc(found.all, func(l language) bool { return !l.Default }); at >= 0 {
			// Only an administrator may read that setting, but each language has a category of its own.
			var categories []field.Map
			categories, err = wordpress.Get[[]field.Map](ctx, c.WP, "/wp/v2/categories", url.Values{"lang": {found.all[at].Slug}, "_fields": {"link"}})
			found.inLinks = slices.ContainsFunc(categories, func(category field.Map) bool { return found.marked(category.String("link")) != "" })
		}
		return found, tools.UnlessRefused(err)
	})
}

// marked gives the language that a link names in its query, its first folder or its host, or "".
func (l languages) marked(link string) string {
	address, err := url.Parse(link)
	if err != nil {
		return ""
	}
	var onHost []string
	for _, one := range l.all {
		if home, err := url.Parse(one.Home); err == nil && home.Host == address.Host {
			onHost = append(onHost, one.Slug)
		}
	}
	if len(onHost) == 1 && len(l.all) > 1 {
		return onHost[0]
	}
	path := address.Path
	for _, prefix := range []string{l.sitePath + "/", "index.php/", "language/"} {
		path = strings.TrimPrefix(path, prefix)
	}
	folder, _, _ := strings.Cut(path, "/")
	if slug := cmp.Or(address.Query().Get("lang"), folder); slices.ContainsFunc(l.all, func(one language) bool { return one.Slug == slug }) {
		return slug
	}
	return ""
}

// of gives "" if the link does not tell. Other types than posts and pages may have no language at all.
func (l languages) of(kind tools.PostType, link string) string {
	if !l.inLinks {
		return ""
	}
	slug := l.marked(link)
	at := slices.IndexFunc(l.all, func(one language) bool { return one.Default })
	if slug == "" && at >= 0 && (kind.Name == tools.TypePost.Name || kind.Name == tools.TypePage.Name) {
		return l.all[at].Slug
	}
	return slug
}

// find gives a language's code. Polylang would take one that it lacks for the default.
func (l languages) find(arg, given string) (string, error) {
	var slugs []string
	for _, one := range l.all {
		names := []string{one.Slug, one.Name, one.Locale, strings.ReplaceAll(one.Locale, "_", "-")}
		if slices.ContainsFunc(names, func(name string) bool { return strings.EqualFold(name, given) }) {
			return one.Slug, nil
		}
		slugs = append(slugs, one.Slug)
	}
	return "", fault.BadArgument(arg, "%q is not one of this site's languages: %s.", given, strings.Join(slugs, ", "))
}

// InLanguage gives a test of whether a post with a link is in the language that the argument `language` names, if it is given.
func InLanguage(ctx context.Context, c *tools.Call, kind tools.PostType) (func(link string) bool, error) {
	arg := languageField.name
	if !c.Args.Has(arg) {
		return func(string) bool { return true }, nil
	}
	if present, err := languageField.present(ctx, c, kind); err != nil {
		return nil, err
	} else if !present {
		return nil, fault.BadArgument(arg, "this site has no Polylang, so its posts have no language.")
	}
	all, err := siteLanguages(ctx, c)
	if err != nil {
		return nil, err
	}
	if !all.inLinks {
		return nil, fault.BadArgument(arg, "Polylang is set to leave the language out of links, and nothing else in its REST API tells a post's language.")
	}
	slug, err := all.find(arg, c.Args.String(arg))
	return func(link string) bool { return all.of(tools.TypePost, link) == slug }, err
}

// PolylangSynchronises says how saving a draft may change a live translation, and errs towards yes.
// With its synchronisation on, Polylang copies the date, terms, image, parent
// and custom fields to a post's translations at every save, whichever fields are sent.
func PolylangSynchronises(ctx context.Context, c *tools.Call, p Post) (why string, err error) {
	const copies = "Polylang's synchronisation may copy this draft's date, terms and other settings to "
	unknown := " Only an administrator's connection can see whether it is switched on."
	if c.User.Can("manage_options") {
		settings, err := wordpress.Get[field.Map](ctx, c.WP, "/pll/v1/settings", nil)
		if err != nil || string(settings["sync"]) == "[]" {
			return "", err
		}
		unknown = ""
	}
	// The free edition's REST API names no translations, but its language switcher links to those that are published.
	switcher, err := tools.RenderBlock(ctx, c, "polylang/language-switcher", p.ID, nil)
	if tools.UnlessRefused(err) != nil {
		return "", err
	}
	languages := switcherItem.FindAllString(switcher, -1)
	switch {
	case len(languages) == 0:
		return copies + "a live translation, and Polylang does not say whether there is one." + unknown, nil
	case slices.ContainsFunc(languages, func(item string) bool { return !strings.Contains(item, "no-translation") }):
		return copies + "its live translation." + unknown, nil
	}
	// Nothing names a scheduled translation, but a link tells the language.
	scheduled, err := wordpress.List[field.Map](ctx, c.WP, p.Type.Route, url.Values{"status": {"future"}, "per_page": {"100"}, "_fields": {"link"}})
	language := func(link string) string { return idInLink.ReplaceAllString(link, "") }
	if scheduled.Total > len(scheduled.Items) && c.User.Can("edit_others_posts") ||
		slices.ContainsFunc(scheduled.Items, func(other field.Map) bool { return language(other.String("link")) != language(p.Link) }) {
		return copies + "a scheduled post in another language, which may be its translation." + unknown, nil
	}
	return "", err
}

var (
	switcherItem = regexp.MustCompile(`class="lang-item [^"]*"`)
	idInLink     = regexp.MustCompile(`\b(p|page_id)=\d+`)
)
