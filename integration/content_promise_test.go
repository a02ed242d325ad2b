package integration

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/aymanbagabas/go-udiff"

	"github.com/caddywpmcp/caddy-wpmcp/integration/rig"
)

// promiseSite makes a site with something in each state, and returns the ids by the name of the argument that takes them.
const promiseSite = `
	$add = fn($fields) => wp_insert_post($fields + ['post_content' => $args[0], 'post_status' => 'publish', 'post_author' => $args[1]]);
	$pattern = $add(['post_title' => 'Banner', 'post_type' => 'wp_block']);
	$live = $add(['post_title' => 'Live', 'tags_input' => ['news'], 'post_content' => $args[0] . "<!-- wp:block {\"ref\":$pattern} /-->"]);
	wp_update_post(['ID' => $live, 'post_excerpt' => 'Short']);
	$draft = $add(['post_title' => 'Draft', 'post_status' => 'draft']);
	wp_update_post(['ID' => $draft, 'post_excerpt' => 'Short']);
	$parent = $add(['post_title' => 'Parent', 'post_name' => 'parent', 'post_type' => 'page', 'post_status' => 'draft']);
	$trashed = $add(['post_title' => 'Gone']);
	wp_trash_post($trashed);
	$blog = $add(['post_title' => 'Blog', 'post_name' => 'blog', 'post_type' => 'page', 'post_status' => 'draft']);
	foreach (['show_on_front' => 'page', 'page_on_front' => 2, 'page_for_posts' => $blog] as $name => $value) update_option($name, $value);
	$posts = [1, 2, 3, $blog, $live, $draft, $parent, $trashed, $pattern,
		$add(['post_title' => 'Child', 'post_type' => 'page', 'post_parent' => $parent]),
		$add(['post_title' => 'Pending', 'post_status' => 'pending']),
		$add(['post_title' => 'Soon', 'post_status' => 'future', 'post_date' => '2090-01-01 00:00:00'])];
	$image = wp_insert_attachment(['post_mime_type' => 'image/png', 'post_title' => 'Photo'], 'photo.png', $live);
	wp_update_attachment_metadata($image, ['width' => 1, 'height' => 1, 'file' => 'photo.png']);
	set_post_thumbnail($live, $image);
	wp_insert_comment(['comment_post_ID' => $live, 'comment_content' => 'Held', 'comment_approved' => 0]);
	return ['posts' => $posts, 'image' => $image, 'pattern' => $pattern, 'draft' => $draft, 'live' => $live, 'trashed' => $trashed];`

// promiseAddresses makes addresses that a draft or an upload could take: an old slug, one that is not Latin, the numbered form
// of a page's, and those of posts that visitors cannot see yet.
const promiseAddresses = `
	$add = fn($name, $fields = []) => wp_insert_post($fields + ['post_title' => $name, 'post_status' => 'publish',
		'post_date' => gmdate('Y-m-d H:i:s', crc32($name) % 1000000000)]); // Lists give equal dates in no fixed order.
	wp_update_post(['ID' => $add('old-name'), 'post_name' => 'new-name']);
	array_map($add, ['Новости', 'sample-page-2', '2020-2']);
	$add('soon', ['post_status' => 'future', 'post_date' => '2090-01-01 00:00:00']);
	$add('secret', ['post_status' => 'private']);
	$add('dune', ['post_type' => 'book']);`

// promiseNames become slugs, titles and file names. WordPress rewrites most of them to an address that is in use.
var promiseNames = []string{
	"live", "parent", "hello-world", "héllo-world", "Hello,  World!", "old-name", "Öld.Name", "НОВОСТИ", "Sample Page", "2020", "soon", "sóón", "fresh", "Frésh", "hello",
}

// promiseRows is cheap enough to compare after each round, and also covers what is scheduled or private.
const promiseRows = `return array_map(fn($post) => [$post, get_permalink($post), get_post_thumbnail_id($post), wp_get_post_tags($post->ID)], get_posts([
	'post_type' => ['post', 'page', 'wp_block', 'wp_navigation'], 'post_status' => ['publish', 'future', 'private'], 'numberposts' => -1, 'orderby' => 'ID']));`

// promiseView is what a visitor sees: each public page, the feeds, and the public REST lists.
func promiseView(site *rig.Site, links []string) map[string]string {
	view := map[string]string{}
	for _, page := range slices.Concat(links, []string{
		"/", "/blog/", "/old-name/", "/hello/", "/feed/", "/comments/feed/", "/?s=e", "/category/uncategorized/", "/tag/news/", "/wp-sitemap-posts-post-1.xml", "/wp-sitemap-posts-page-1.xml",
		"/wp-json/wp/v2/posts?_embed", "/wp-json/wp/v2/pages", "/wp-json/wp/v2/comments",
	}) {
		response := site.Get(page)
		view[page] = fmt.Sprint(response.Status, " ", response.Header.Get("Location"), promiseCounts.ReplaceAllString(response.Body, ""))
	}
	return view
}

// promiseCounts matches how REST counts a post's revisions, which an autosave adds to.
var promiseCounts = regexp.MustCompile(`"(version-history|predecessor-version)":\[[^\]]*\],?`)

// promiseAgent makes up calls from each tool's own schema, so a new tool is covered as soon as it exists.
type promiseAgent struct {
	*rand.Rand
	t      *testing.T
	client rig.Client
	values map[string][]any // by argument name
	steps  []rig.JSON       // the tools that it stages
}

func promisePick[T any](a *promiseAgent, from []T) T { return from[a.IntN(len(from))] }

func (a *promiseAgent) arguments(schema rig.JSON) rig.Args {
	args := rig.Args{}
	names := schema.Keys("properties")
	for _, name := range names {
		required := schema.Has("required") && slices.Contains(schema.Strs("required"), name)
		// A few arguments at a time, since one bad one hides the rest. A url would be fetched.
		wanted := required || slices.Contains([]string{"data", "filename"}, name) || a.IntN(len(names)) < 2
		if wanted && name != "url" && name != "idempotency_key" && name != "type" {
			args[name] = a.value(name, schema.Get("properties."+name))
		}
	}
	if id, ok := args["id"]; ok && slices.Contains(names, "type") {
		a.aim(args, id, names)
	}
	return args
}

// aim gives a call the type, version and revision of its post, without which few calls would get far.
func (a *promiseAgent) aim(args rig.Args, id any, names []string) {
	if id == a.values["pattern"][0] {
		args["type"] = "wp_block"
	}
	target := rig.Args{"id": id, "type": args["type"]}
	if slices.Contains(names, "version") {
		if found, ok := a.try("get_post", target); ok && found.Has("version") {
			args["version"] = found.Str("version")
		}
	}
	if slices.Contains(names, "position") {
		args["position"], args["content"], args["expect"] = "1", contentParagraphs(fmt.Sprint("Block ", a.IntN(1000))), nil
		switch args["action"] {
		case "append":
			args["position"] = nil
		case "remove":
			args["content"] = nil
		}
	}
	if slices.Contains(names, "revision") {
		if found, ok := a.try("list_revisions", target); ok && found.Int("total") > 0 {
			args["revision"] = promisePick(a, found.Ints("items.*.id"))
		}
	}
}

func (a *promiseAgent) value(name string, schema rig.JSON) any {
	if values := a.values[name]; values != nil {
		return promisePick(a, values)
	}
	if schema.Has("enum") {
		return promisePick(a, schema.Strs("enum"))
	}
	switch schema.Str("type") {
	case "integer":
		return promisePick(a, a.values["id"])
	case "boolean":
		return a.IntN(4) > 0
	case "array":
		return []any{a.value(name+" item", schema.Get("items"))}
	case "object":
		return rig.Args{}
	}
	return promisePick(a, []string{"news", "Uncategorized", fmt.Sprint("Text ", a.IntN(1000)), fmt.Sprint("Note ", a.IntN(1000))})
}

func (a *promiseAgent) try(tool string, args rig.Args) (result rig.JSON, ok bool) {
	text, failed := a.client.TryCall(tool, args).ToolResult()
	return rig.ParseJSON(a.t, text), !failed
}

func (a *promiseAgent) actUntilItWorks(tool rig.JSON) {
	for tries := 0; !a.act(tool); tries++ {
		if tries == 200 {
			a.t.Fatalf("no call of %s worked, so this proves nothing about it", tool.Str("name"))
		}
	}
}

func TestWriteAloneChangesNothingThatVisitorsSee(t *testing.T) {
	t.Parallel()
	eachVersion(t, func(t *testing.T, version rig.Version) {
		s := newContentSite(t, version)
		ids := s.PHP(promiseSite, contentParagraphs("One", "Two"), s.Admin.ID)
		s.PHP(promiseAddresses)
		links := s.PHP(`return array_map('get_permalink', get_posts(['post_type' => ['post', 'page', 'book'], 'numberposts' => -1]));`).Strs("")
		agent := newPromiseAgent(t, s.node.As(s.Admin, "read", "write"), ids, uint64(version[0]))
		reading := s.node.As(s.Admin, "read").Tools()
		tools := slices.DeleteFunc(agent.client.RPC("tools/list", nil).JSON().List("result.tools"), func(tool rig.JSON) bool {
			return slices.Contains(reading, tool.Str("name"))
		})
		agent.steps = slices.DeleteFunc(slices.Clone(tools), func(tool rig.JSON) bool { return strings.HasSuffix(tool.Str("name"), "_changes") })
		promiseView(s.Site, links) // The first visit makes a block theme's menu.
		before, rows := promiseView(s.Site, links), s.PHP(promiseRows).String()

		const rounds = 16
		worked := map[string]int{}
		for range rounds {
			agent.Shuffle(len(tools), func(i, j int) { tools[i], tools[j] = tools[j], tools[i] })
			for _, tool := range tools {
				if agent.act(tool) {
					worked[tool.Str("name")]++
				}
			}
			rig.Equal(t, "the live posts", s.PHP(promiseRows).String(), rows)
		}

		for _, name := range promiseNames {
			agent.try("upload_media", rig.Args{"data": cataloguePNG, "filename": name + ".png"})
			agent.try("create_post", rig.Args{"type": "page", "title": name, "slug": name})
			agent.try("create_post", rig.Args{"title": name, "slug": name})
		}
		for _, tool := range tools {
			if worked[tool.Str("name")] == 0 {
				agent.actUntilItWorks(tool)
			}
		}
		after := promiseView(s.Site, links)
		for _, page := range slices.Sorted(maps.Keys(before)) {
			if before[page] != after[page] {
				t.Errorf("%s changed:\n%s", page, udiff.Unified("before", "after", before[page], after[page]))
			}
		}
		s.PHP(`foreach (get_posts(['post_status' => 'future']) as $post) wp_publish_post($post);`)
		s.Get("/soon/").Expect(200, "single-post")
	})
}

func newPromiseAgent(t *testing.T, client rig.Client, ids rig.JSON, seed uint64) *promiseAgent {
	agent := &promiseAgent{Rand: rand.New(rand.NewPCG(3, seed)), t: t, client: client, values: map[string][]any{
		"id":             {ids.Int("image"), ids.Int("draft"), ids.Int("live"), ids.Int("trashed")},
		"pattern":        {ids.Int("pattern")},
		"featured_media": {ids.Int("image"), 0},
		"author":         {1, 2},
		"date":           {"2001-01-01", "2091-01-01T10:00:00Z"},
		"template":       {""},
		"meta":           {rig.Args{"stars": 5}},
		"content":        {contentParagraphs("New", "One"), ""},
		"old_text":       {"One", "Two", "e"},
		"taxonomy":       {"category", "post_tag"},
		"change_id":      {"none"},
		"data":           {cataloguePNG},
	}}
	for _, name := range promiseNames {
		agent.values["slug"] = append(agent.values["slug"], name)
		agent.values["filename"] = append(agent.values["filename"], name+".png")
	}
	agent.values["title"] = agent.values["slug"]
	for _, id := range ids.Ints("posts") {
		agent.values["id"] = append(agent.values["id"], id)
	}
	return agent
}

// tryAsJob is try, through job_start.
func (a *promiseAgent) tryAsJob(tool string, args rig.Args) (result rig.JSON, ok bool) {
	job, ok := a.try("job_start", rig.Args{"tool": tool, "arguments": args})
	if !ok {
		return job, false
	}
	rig.Eventually(a.t, "the job to end", func() bool {
		job = a.client.Call("job_status", rig.Args{"id": job.Str("id")})
		return job.Has("result")
	})
	return job.Get("result"), job.Str("status") == "completed"
}

// staging is a set of a few calls, most of which are refused.
func (a *promiseAgent) staging() rig.Args {
	var steps []rig.Args
	for range 4 {
		tool := promisePick(a, a.steps)
		steps = append(steps, rig.Args{"tool": tool.Str("name"), "arguments": a.argumentsOf(tool)})
	}
	return rig.Args{"title": "A job", "steps": steps}
}

func (a *promiseAgent) argumentsOf(tool rig.JSON) rig.Args {
	args := a.arguments(tool.Get("inputSchema"))
	switch tool.Str("name") {
	case "create_post":
		args["type"], args["title"] = promisePick(a, []string{"post", "post", "page", "wp_block", "wp_navigation"}), promisePick(a, promiseNames)
	case "edit_block":
		delete(args, "template") // It needs publish, and would crowd out the edits of posts.
	case "stage_changes":
		return a.staging()
	case "apply_changes":
		if staged, ok := a.try("stage_changes", a.staging()); ok {
			return rig.Args{"set_id": staged.Str("set_id"), "skip_conflicts": true}
		}
	}
	return args
}

// act makes one call, directly or as a job, and remembers what it made for later ones.
func (a *promiseAgent) act(tool rig.JSON) bool {
	args := a.argumentsOf(tool)
	try := a.try
	if a.IntN(4) == 0 {
		try = a.tryAsJob
	}
	result, ok := try(tool.Str("name"), args)
	a.t.Logf("call %s %s: %.200s", tool.Str("name"), rig.Encode(a.t, args), result)
	if ok && result.Has("change_id") {
		a.values["change_id"] = append(a.values["change_id"][max(len(a.values["change_id"])-3, 0):], result.Str("change_id"))
	}
	if ok && tool.Str("name") == "create_post" && (args["type"] == "post" || args["type"] == "page") {
		a.values["id"] = append(a.values["id"], result.Int("id"))
	}
	return ok
}
