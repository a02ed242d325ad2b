package simulate

import (
	"bytes"
	"cmp"
	"hash/crc32"
	"io"
	"maps"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/caddywpmcp/caddy-wpmcp/internal/schema"
	"github.com/caddywpmcp/caddy-wpmcp/internal/sources"
	"github.com/caddywpmcp/caddy-wpmcp/internal/tools"
)

// object is a part of an answer.
type object = map[string]any

// standIn answers a plan's reads. Every id is the case's target, and lists hold only what the call names. It refuses no
// user, but keeps from a visitor what is not public, since that is how tools tell.
type standIn struct {
	file    *File
	target  target
	terms   []any
	url     string
	sources *sources.Config

	unanswered string // the last route of which it knew nothing
}

// RoundTrip implements http.RoundTripper.
func (s *standIn) RoundTrip(r *http.Request) (*http.Response, error) {
	query := r.URL.Query()
	route := cmp.Or(query.Get("rest_route"), r.URL.Path)
	status, answer := http.StatusOK, s.describePlugins(route, r)
	if answer == nil {
		status, answer = s.read(route, query, r.Header.Get("Authorization") == "")
	}
	if answer == nil {
		s.unanswered = route
		return nil, tools.ErrOffline
	}
	total := "0"
	if list, ok := answer.([]any); ok {
		total = strconv.Itoa(len(list))
	}
	if query.Has("_envelope") {
		status, answer = http.StatusOK, object{"body": answer, "status": status, "headers": object{"X-WP-Total": total}}
	}
	body, err := json.Marshal(answer)
	header := http.Header{"Content-Type": {"application/json"}, "X-Wp-Total": {total}}
	return &http.Response{StatusCode: status, Header: header, Body: io.NopCloser(bytes.NewReader(body))}, err
}

func (s *standIn) read(route string, query url.Values, visitor bool) (status int, answer any) {
	if route == "/" {
		return http.StatusOK, object{
			"name": "Site", "url": s.url, "home": s.url, "show_on_front": "posts", "page_on_front": 0, "page_for_posts": 0,
			"namespaces": []string{"wp/v2"}, "routes": s.routes(),
		}
	}
	parts := append(strings.Split(strings.TrimPrefix(route, "/wp/v2/"), "/"), "", "", "")
	collection, id, under := parts[0], parts[1], parts[2]
	if answer := s.describeSite(collection, query); answer != nil {
		return http.StatusOK, answer
	}
	if collection == "plugins" && id != "" {
		return http.StatusOK, object{"plugin": path.Join(id, under), "name": s.target.title, "status": "inactive"}
	}
	number, err := strconv.Atoi(id)
	hidden := visitor && s.hides(collection)
	switch item := s.item(collection, number); {
	case item == nil, id != "" && err != nil:
		return 0, nil
	case hidden && id != "":
		return refusal(http.StatusUnauthorized, "rest_forbidden")
	case hidden && query.Has("post"):
		return refusal(http.StatusUnauthorized, "rest_cannot_read_post")
	case id == "" && (hidden || s.otherType(collection)):
		return http.StatusOK, []any{}
	case id == "":
		return http.StatusOK, s.list(collection, query.Get("include"))
	case s.otherType(collection):
		return refusal(http.StatusNotFound, "rest_post_invalid_id")
	case under != "" && parts[3] == "": // Its revisions or autosaves.
		return http.StatusOK, []any{}
	case under != "":
		return http.StatusOK, object{"id": 1, "parent": number, "date": longAgo, "title": text("Earlier"), "content": text(s.target.content), "excerpt": text("")}
	default:
		return http.StatusOK, item
	}
}

func refusal(status int, code string) (int, any) {
	return status, object{"code": code, "message": "WordPress would refuse this.", "data": object{"status": status}}
}

func (s *standIn) hides(collection string) bool {
	ofPost := collection == "comments" || collection == "media" || s.postBases()[collection] != ""
	return ofPost && s.target.status != "publish" || collection == "comments" && s.target.password != ""
}

func (s *standIn) list(collection, include string) []any {
	list := []any{}
	if include == "" && (collection == "categories" || collection == "tags") {
		return append(list, s.terms...)
	}
	for id := range strings.SplitSeq(include, ",") {
		if number, err := strconv.Atoi(id); err == nil {
			list = append(list, s.item(collection, number))
		}
	}
	return list
}

// termsIn makes a term of each id or name that a value gives for terms, at any depth.
func termsIn(value jsontext.Value, named bool) (terms []any) {
	switch value.Kind() {
	case '{':
		for key, member := range schema.Members(value) {
			terms = append(terms, termsIn(member, named || key == "categories" || key == "tags" || strings.HasSuffix(key, "terms"))...)
		}
	case '[':
		for _, item := range (schema.Args{"": value}).Items("") {
			terms = append(terms, termsIn(item, named)...)
		}
	default:
		if !named {
			return nil
		}
		name := schema.Args{"": value}.String("")
		id, err := strconv.Atoi(name)
		if err != nil {
			id = int(crc32.ChecksumIEEE([]byte(name)) >> 1)
		}
		return []any{object{"id": id, "name": name, "slug": name, "parent": 0}}
	}
	return terms
}

// postBases gives each post type by the last part of its route.
func (s *standIn) postBases() map[string]string {
	bases := map[string]string{"posts": "post", "pages": "page"}
	for name := range s.file.postTypes {
		bases[name] = name
	}
	return bases
}

func (s *standIn) otherType(collection string) bool {
	kind := s.postBases()[collection]
	return kind != "" && kind != s.target.kind
}

const longAgo = "2020-01-01T00:00:00"

func text(raw string) object { return object{"raw": raw, "rendered": raw} }

func (s *standIn) post(id int) jsontext.Value {
	t, slug := s.target, "title"
	if t.status == "draft" || t.status == "pending" || t.status == "trash" {
		slug = ""
	}
	content := object{"raw": t.content, "rendered": t.content, "protected": t.password != ""}
	post, _ := json.Marshal(object{ // Plain data always encodes.
		"id": id, "type": t.kind, "status": t.status, "slug": slug, "link": s.url + "/?p=" + strconv.Itoa(id), "password": t.password,
		"title": text(t.title), "content": content, "excerpt": text(""), "date": longAgo, "date_gmt": longAgo, "modified": longAgo, "modified_gmt": longAgo,
		"author": 1, "parent": 0, "menu_order": 0, "featured_media": 0, "template": "", "sticky": false, "comment_status": "open",
		"categories": []int{1}, "tags": []int{}, "meta": object{},
	})
	return post
}

// item is a thing of the collection, or nil. A comment or a file belongs to a post that is in the target's state.
func (s *standIn) item(collection string, id int) any {
	t := s.target
	switch collection {
	case "comments":
		return object{"id": id, "post": 1, "parent": 0, "type": "comment", "status": "hold", "content": text(t.content), "author_name": "Visitor", "date": longAgo}
	case "media":
		return object{
			"id": id, "post": 1, "status": "inherit", "title": text(t.title), "caption": text(""), "description": text(t.content), "alt_text": "",
			"media_type": "file", "mime_type": "application/pdf", "source_url": s.url + "/file.pdf", "date": longAgo,
		}
	case "users":
		return object{"id": id, "username": "other", "name": t.title, "email": "other@example.com", "roles": []string{"subscriber"}}
	case "categories", "tags", "menus":
		return object{"id": id, "name": t.title, "slug": "title", "description": t.content, "parent": 0, "locations": []string{}}
	case "menu-items":
		return object{"id": id, "title": text(t.title), "status": t.status, "type": "custom", "url": s.url, "menus": 1, "parent": 0, "menu_order": 1}
	case "blocks", "navigation":
		return s.post(id)
	}
	if s.postBases()[collection] != "" {
		return s.post(id)
	}
	return nil
}

// describeSite answers what is the same for every case.
func (s *standIn) describeSite(collection string, query url.Values) any {
	switch collection {
	case "types":
		types := object{}
		for base, name := range s.postBases() {
			types[name] = object{"name": name, "rest_base": base, "hierarchical": name == "page", "taxonomies": []string{"category", "post_tag"}}
		}
		return types
	case "taxonomies":
		return object{
			"category": object{"name": "Categories", "rest_base": "categories", "hierarchical": true, "types": []string{"post"}},
			"post_tag": object{"name": "Tags", "rest_base": "tags", "types": []string{"post"}},
		}
	case "search":
		if query.Get("_method") != http.MethodOptions {
			return []any{}
		}
		public := slices.DeleteFunc(slices.Collect(maps.Keys(s.file.postTypes)), func(name string) bool { return !s.file.postTypes[name] })
		subtypes := object{"items": object{"enum": append(public, "post", "page", "category", "post_tag")}}
		return object{"endpoints": []object{{"args": object{"subtype": subtypes}}}}
	case "statuses":
		return object{}
	case "settings":
		return object{"title": "Site", "description": "", "show_on_front": "posts", "page_on_front": 0, "page_for_posts": 0}
	}
	return nil
}
