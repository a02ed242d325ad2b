package find

import (
	"context"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/caddywpmcp/caddy-wpmcp/internal/field"
	"github.com/caddywpmcp/caddy-wpmcp/internal/integrations"
	"github.com/caddywpmcp/caddy-wpmcp/internal/match"
	"github.com/caddywpmcp/caddy-wpmcp/internal/schema"
	"github.com/caddywpmcp/caddy-wpmcp/internal/tools"
	"github.com/caddywpmcp/caddy-wpmcp/internal/tools/posts"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
)

const (
	postsKind = "posts"
	needsPII  = "they need the pii tier"
)

var kinds = []Kind{{postsKind, searchPosts}, {"terms", searchTaxonomies}, {"media", searchMedia}, {"settings", searchSettings}}

var yes = jsontext.Value("true")

// postTypes lists the types that the call asks for and may search, and says so of those that it may not.
func (s *Search) postTypes(ctx context.Context) ([]tools.PostType, error) {
	all, err := tools.ListPostTypes(ctx, s.Call)
	return slices.DeleteFunc(slices.Clone(all), func(postType tools.PostType) bool {
		if len(s.named) > 0 && !slices.Contains(s.named, postsKind) && !slices.Contains(s.named, postType.Name) {
			return true
		}
		closed := !postType.Public && !s.Call.Holds(policy.PII)
		if closed {
			s.Skip("posts of type "+postType.Name, needsPII)
		}
		return closed
	}), err
}

func searchPosts(ctx context.Context, s *Search) error {
	c := s.Call
	types, err := s.postTypes(ctx)
	if err != nil || len(types) == 0 {
		return err
	}
	if !c.Holds(policy.PII) {
		s.Skip("private and password-protected posts, and the files of unpublished ones", needsPII)
	}
	query := url.Values{"status": {"any"}}
	if !c.User.Can("edit_others_posts") && !c.User.Can("edit_others_pages") {
		s.Skip("other people's posts and files", "WordPress does not let this user edit them")
		query.Set("author", strconv.Itoa(c.User.ID))
	}
	ofPlugins, err := integrations.NewTexts(ctx, c)
	if err != nil {
		return err
	}
	for _, what := range ofPlugins.Omitted {
		s.Skip(what, "the plugin leaves them out of lists")
	}
	unsearchable := ""
	if len(ofPlugins.Reads) > 0 {
		unsearchable = "text in plugins' fields"
		query.Set("acf_format", "light")
	}
	for _, postType := range types {
		err := s.Collection(ctx, Collection{
			Name: "posts of type " + postType.Name, Route: postType.Route, Query: query, Searchable: true, Unsearchable: unsearchable,
			Fields: append([]string{"id", "status", "slug", "password", "title.raw", "content.raw", "excerpt.raw"}, ofPlugins.Reads...),
			Thing:  func(item field.Map) (Thing, error) { return s.post(ctx, postType, item, ofPlugins) },
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *Search) post(ctx context.Context, postType tools.PostType, item field.Map, ofPlugins *integrations.Texts) (Thing, error) {
	private, err := posts.IsPrivate(ctx, s.Call, item)
	if err != nil {
		return Thing{}, err
	}
	more, built, fieldsArg, err := ofPlugins.Of(ctx, s.Call, integrations.Post{Type: postType, ID: item.Int("id"), Fields: item, Public: postType.Public && !private})
	if built {
		delete(item, "content")
	}
	texts := append(Texts(item, "title", "content", "excerpt"), more...)
	return Thing{
		Target: "post:" + item.String("id"), Type: postType.Name, Title: item.String("title"), Texts: texts,
		Private: private || !postType.Public, Caution: postType.Caution(),
		Change: func(changed field.Map) []tools.Invocation {
			own := field.Pick(changed, []string{"title", "content", "excerpt"})
			for name := range changed {
				if strings.HasPrefix(name, integrations.WidgetPrefix) {
					own["content"] = changed[name] // replace_text finds the widgets itself.
				}
			}
			calls := s.replaceText(item, postType, own)
			if fields := fieldsArg(changed); fields != nil {
				calls = append(calls, Call("update_post", field.Map{"fields": fields}, field.Map{"id": item["id"], "type": schema.Quote(postType.Name)})...)
			}
			return calls
		},
	}, err
}

// replaceText names the replacement and not its result, so that the calls stay small.
func (s *Search) replaceText(post field.Map, postType tools.PostType, changed field.Map) (calls []tools.Invocation) {
	replacement := field.Pick(s.args, append(tools.ArgNames(tools.MatchArgs), "old_text", "new_text"))
	for _, name := range slices.Sorted(maps.Keys(changed)) {
		where := field.Map{"id": post["id"], "type": schema.Quote(postType.Name), "field": schema.Quote(name), "as_text": yes, "all": yes}
		calls = append(calls, Call("replace_text", replacement, where)...)
	}
	return calls
}

func searchTaxonomies(ctx context.Context, s *Search) error {
	taxonomies, err := tools.ListTaxonomies(ctx, s.Call)
	for _, taxonomy := range taxonomies {
		name := "terms of " + taxonomy.Name
		switch {
		case err != nil, taxonomy.Name == "wp_pattern_category": // It only sorts the editor's list.
		case !taxonomy.Public && !s.Call.Holds(policy.PII):
			s.Skip(name, needsPII)
		default:
			err = s.Collection(ctx, Collection{
				Name: name, Route: taxonomy.Route, Fields: []string{"id", "name", "description"}, Searchable: true, Unsearchable: "description", ByPhrase: true,
				Thing: func(item field.Map) (Thing, error) {
					which := field.Map{"id": item["id"], "taxonomy": schema.Quote(taxonomy.Name)}
					return Thing{
						Target: "term:" + item.String("id"), Type: taxonomy.Name, Title: item.String("name"), Texts: Texts(item, "name", "description"),
						Private: !taxonomy.Public,
						Change:  func(changed field.Map) []tools.Invocation { return Call("update_term", changed, which) },
					}, nil
				},
			})
		}
	}
	return err
}

func searchMedia(ctx context.Context, s *Search) error {
	const route = "/wp/v2/media"
	return s.Collection(ctx, Collection{
		Name: "media", Route: route, Fields: []string{"id", "post", "title.raw", "alt_text", "caption.raw", "description.raw"},
		Searchable: true, Unsearchable: "alt text",
		Thing: func(item field.Map) (Thing, error) {
			return Thing{
				Target: "media:" + item.String("id"), Title: item.String("title"),
				Texts: append(Texts(item, "title", "caption", "description"), match.Field{Name: "alt_text", Value: item.String("alt_text"), Format: match.Plain}),
				Change: func(changed field.Map) []tools.Invocation {
					return Call("update_media", changed, field.Map{"id": item["id"]})
				},
			}, nil
		},
		// Nothing tells an editor which files belong to a private post, but a visitor is not shown them.
		Public: func(items []field.Map) (public []bool, err error) {
			var attached []int
			var shown []field.Map
			for _, item := range items {
				if item.Int("post") != 0 {
					attached = append(attached, item.Int("id"))
				}
			}
			if attached != nil {
				query := url.Values{"include": {tools.JoinIDs(attached)}, "per_page": {strconv.Itoa(tools.MaxPerPage)}, "_fields": {"id"}}
				shown, err = wordpress.Get[[]field.Map](ctx, s.Call.AsVisitor().WP, route, query)
			}
			for _, item := range items {
				public = append(public, item.Int("post") == 0 || slices.ContainsFunc(shown, func(other field.Map) bool { return other.Int("id") == item.Int("id") }))
			}
			return public, tools.UnlessRefused(err)
		},
	})
}

// searchSettings reads the index, which gives the site's title and tagline to every user.
func searchSettings(ctx context.Context, s *Search) error {
	settings, err := wordpress.Get[field.Map](ctx, s.Call.WP, "/", url.Values{"_fields": {"name,description"}})
	if err != nil {
		return err
	}
	field.Rename(settings, "name", "title")
	return s.Add(ctx, Thing{
		Target: "settings:site", Title: "Settings", Texts: Texts(settings, "title", "description"),
		Change: func(changed field.Map) []tools.Invocation {
			if !s.Call.Holds(policy.Dangerous) {
				s.Skip("settings:site", "the site's title or tagline holds the text, and changing that needs the dangerous tier")
				return nil
			}
			return Call("update_settings", changed, field.Map{tools.ConfirmArg.Name: yes})
		},
	})
}
