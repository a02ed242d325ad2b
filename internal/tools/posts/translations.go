package posts

import (
	"context"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/caddywpmcp/caddy-wpmcp/internal/field"
	"github.com/caddywpmcp/caddy-wpmcp/internal/memo"
	"github.com/caddywpmcp/caddy-wpmcp/internal/tools"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
)

// siteNamespaces lists the namespaces of the site's REST API.
func siteNamespaces(ctx context.Context, c *tools.Call) ([]string, error) {
	return memo.Remember(c.Site.Memo, "namespaces", tools.ShapeLife, func() ([]string, error) {
		index, err := wordpress.Get[wordpress.Index](ctx, c.WP, "/", url.Values{"_fields": {"namespaces"}})
		return index.Namespaces, tools.UnlessRefused(err) // Plugins that harden a site close its index.
	})
}

// changesTranslation says how saving a draft may change a live translation of it. A new post has none.
func (w *postWrite) changesTranslation(ctx context.Context, c *tools.Call) (why string, err error) {
	switch {
	case slices.Contains(w.namespaces, "pll/v1"):
		return polylangSynchronises(ctx, c, w.post)
	case slices.Contains(w.namespaces, "wpml/v1") && (w.movesTrash() || len(w.sent) > len(field.Pick(w.sent, ownFields))):
		return "WPML may copy this change to live translations of the post, and does not say whether it has any. " +
			"Only a draft's title, content, excerpt and slug are its own.", nil
	}
	return "", nil
}

// ownFields are those that each translation has for itself.
var ownFields = []string{"title", "content", "excerpt", "slug", "status"}

// polylangSynchronises errs towards yes. With its synchronisation on, Polylang copies the date, terms, image, parent
// and custom fields to a post's translations at every save, whichever fields are sent.
func polylangSynchronises(ctx context.Context, c *tools.Call, p *post) (why string, err error) {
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
	scheduled, err := wordpress.List[post](ctx, c.WP, p.kind.Route, url.Values{"status": {statusFuture}, "per_page": {"100"}, "_fields": {"link"}})
	language := func(p *post) string { return idInLink.ReplaceAllString(p.Link, "") }
	if scheduled.Total > len(scheduled.Items) && c.User.Can("edit_others_posts") ||
		slices.ContainsFunc(scheduled.Items, func(other post) bool { return language(&other) != language(p) }) {
		return copies + "a scheduled post in another language, which may be its translation." + unknown, nil
	}
	return "", err
}

var (
	switcherItem = regexp.MustCompile(`class="lang-item [^"]*"`)
	idInLink     = regexp.MustCompile(`\b(p|page_id)=\d+`)
)
