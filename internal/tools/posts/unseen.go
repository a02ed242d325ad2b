package posts

import (
	"context"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/caddywpmcp/caddy-wpmcp/internal/blocks"
	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/integrations"
	"github.com/caddywpmcp/caddy-wpmcp/internal/memory"
	"github.com/caddywpmcp/caddy-wpmcp/internal/schema"
	"github.com/caddywpmcp/caddy-wpmcp/internal/tools"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
)

const (
	renderedField = "content.rendered"
	builderCause  = "Most likely a page builder, or the template, shows content of its own in place of the stored body. view_page gives what visitors get."
)

// hasOwnPage reports whether the type's posts are shown at addresses of their own.
func hasOwnPage(kind tools.PostType) bool {
	return kind.Public && !slices.Contains(tools.SharedTypes, kind.Name)
}

// answerFields names what the answer to a write holds beyond the state. Rendering takes PHP's time, so the draft of a plain
// post goes without.
func (w *postWrite) answerFields() []string {
	p := w.post
	if body := w.sent["content"]; w.before != nil && body != nil && len(body) <= blocks.MaxCompared && hasOwnPage(p.kind) &&
		(IsLive(p.Status) || p.kind.Name != tools.TypePost.Name) {
		return []string{"link", renderedField}
	}
	return []string{"link"}
}

// unseen says what visitors will not see of a write that has been made, and which address it has broken.
func (w *postWrite) unseen(ctx context.Context, c *tools.Call, stored *Post) (warning string) {
	if w.before == nil {
		return ""
	}
	if w.post.Status == statusPublish && stored.Status == statusPublish && hasOwnPage(w.post.kind) {
		if warning = c.VerifyMove(ctx, w.post.Link, stored.Link); warning != "" && w.post.kind.Hierarchical {
			warning += " Any pages below it have moved too."
		}
	}
	if w.sent.Has("content") {
		warning = strings.TrimSpace(w.unseenBody(ctx, c, stored) + " " + warning)
	} else if w.sent.Has("title") && warning == "" && stored.Status == statusPublish && hasOwnPage(w.post.kind) && c.Findings().Cache.Load() {
		retitled := blocks.NewEffect(w.before.String("title"), stored.Title.String())
		warning = c.Verify(ctx, tools.Expectation{URL: stored.Link, Shows: tools.Showing(retitled)})
	}
	return warning
}

// unseenBody goes by the rendering that came with the write's answer, and visits the page where there is cause: builders
// are mostly used on other types than posts.
func (w *postWrite) unseenBody(ctx context.Context, c *tools.Call, stored *Post) string {
	kind, live := w.post.kind, stored.Status == statusPublish
	shared := live && slices.Contains(tools.SharedTypes, kind.Name)
	if !shared && stored.Content.Rendered == nil {
		return ""
	}
	effect := blocks.NewEffect(w.before.String("content"), stored.Content.String())
	if shared {
		return c.Verify(ctx, tools.Expectation{Shows: tools.Showing(effect), Shared: true})
	}
	if !effect.Known() {
		return ""
	}
	const unused = "Visitors will not see this change: it is saved, but the page does not show it. " + builderCause
	warning, findings := "", c.Findings()
	expected := tools.Expectation{URL: stored.Link, Shows: tools.Showing(effect), Cause: unused}
	switch {
	case w.sent.Has(integrations.Elementor):
		expected.Cause = "" // Its own data was edited, and the answer was rendered before its cache was cleared.
	case !effect.ShowsIn(stored.Content.shown()):
		warning = unused
	case effect.Removal:
		expected.Cause = "" // The theme may have the same words elsewhere on the page.
	}
	cause := warning != "" || kind.Name != tools.TypePost.Name || findings.Builder.Load() || findings.Cache.Load()
	if cause && live && stored.Password == "" && !strings.Contains(stored.Content.String(), "<!--nextpage-->") {
		expected.Fallback = warning
		warning = c.Verify(ctx, expected)
	}
	if findings.Unused.Delete(stored.ID); warning == unused {
		findings.Builder.Store(true)
		findings.Unused.Store(stored.ID, nil)
	}
	return warning
}

// shown is the text as WordPress renders it.
func (t postText) shown() string { return schema.Text(t.Rendered) }

// withRendering makes a read of get_post's, with the rendered body where a builder may be in use. A page that breaks
// when it is rendered can still be read.
func withRendering[T any](c *tools.Call, kind tools.PostType, fields []string, read func(fields []string) (T, error)) (T, error) {
	if !hasOwnPage(kind) || c.Args.Int("part") > 1 || c.Args.Has("revision") || kind.Name == tools.TypePost.Name && fields == nil && !c.Findings().Builder.Load() {
		return read(fields)
	}
	found, err := read(append(slices.Clip(fields), renderedField))
	if fault.Is(err, fault.Crashed, fault.NotJSON, fault.Redirected, fault.WordPressTooBig, fault.WordPressTimeout) {
		return read(fields)
	}
	return found, err
}

// unusedBody warns a reader of a stored body that is not what visitors get.
func unusedBody(ctx context.Context, c *tools.Call, p *Post) (string, error) {
	if p.Content.Raw == nil || p.Content.Rendered == nil || len(p.Content.Raw) > blocks.MaxCompared {
		return "", nil
	}
	const perByte = 32 // two maps, at worst with an entry for each three bytes
	if err := memory.Need(ctx, memory.Work, perByte*len(p.Content.Raw)); err != nil {
		return "", err
	}
	if passage := blocks.Unshown(p.Content.String(), p.Content.shown()); passage != "" {
		return fmt.Sprintf("Visitors do not get all of this stored text: the rendered page lacks %q. %s", blocks.Clip(passage, 100), builderCause), nil
	}
	if len(p.Content.Raw) == len(`""`) && wordpress.PlainText(p.Content.shown()) != "" {
		return "The stored body is empty, but the rendered page has text. " + builderCause, nil
	}
	if _, unused := c.Findings().Unused.Load(p.ID); unused {
		return "Visitors do not get this stored text: its last edit did not show on the page. " + builderCause, nil
	}
	return "", nil
}

// markUnseen marks the matches of a search whose pages do not show its words, since WordPress searches what is stored.
// It takes a request for each type that may have a builder, unless the titles hold the words.
func markUnseen(ctx context.Context, c *tools.Call, wp wordpress.Client, list *tools.List[postSummary]) {
	words := strings.Fields(strings.NewReplacer(`"`, " ", ",", " ", "+", " ").Replace(c.Args.String("search")))
	words = slices.DeleteFunc(words, func(word string) bool { return word[0] == '-' }) // Those must not occur.
	holds := func(text string) bool {
		text = looseName(text)
		return !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(text, looseName(word)) })
	}
	doubted, findings := map[string][]int{}, c.Findings()
	for _, match := range list.Items {
		if (match.Type != tools.TypePost.Name || findings.Builder.Load()) && !holds(match.Title) {
			doubted[match.Type] = append(doubted[match.Type], match.ID)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(doubted)) {
		kind, err := tools.PostTypeNamed(ctx, c.AsVisitor(), name) // The copy keeps any need of a tier out of this call.
		if err != nil {
			continue
		}
		// The matches stand without this, so a page that cannot be rendered does not fail the search.
		rendered, _ := wordpress.Get[[]Post](ctx, wp, kind.Route, url.Values{
			"include": {tools.JoinIDs(doubted[name])}, "per_page": {"100"}, "_fields": {"id,title,content"},
		})
		for _, p := range rendered {
			_, unused := findings.Unused.Load(p.ID)
			at := slices.IndexFunc(list.Items, func(match postSummary) bool { return match.ID == p.ID })
			if at >= 0 && p.Content.Rendered != nil && (unused || !holds(wordpress.PlainText(p.Title.String()+" "+p.Content.shown()))) {
				list.Items[at].Warning = "The words are stored, but the page may not show them, as when a builder replaces its body. Check with view_page."
			}
		}
	}
}

// refuseUnregistered refuses an edit that has nothing new but meta keys which WordPress would drop without a word.
func (w *postWrite) refuseUnregistered() error {
	held, keys := w.before.Object("meta"), slices.Sorted(maps.Keys(w.sent.Object("meta")))
	if len(keys) == 0 || len(w.sent)+len(w.terms) > 1 || slices.ContainsFunc(keys, held.Has) {
		return nil
	}
	known := "none"
	if len(held) > 0 {
		known = blocks.Clip(strings.Join(slices.Sorted(maps.Keys(held)), ", "), 1000)
	}
	return fault.NoEffect.Errorf("Nothing was saved: the meta key %.200q is not registered for the REST API, so WordPress would drop it. "+
		"The plugin that owns it must register it with show_in_rest. This post's keys: %s.", strings.Join(keys, ", "), known)
}
