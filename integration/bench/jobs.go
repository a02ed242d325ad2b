package main

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/caddywpmcp/caddy-wpmcp/integration/rig"
)

// newJobSite has a post for each day of 2,000. Each links to two of 120 posts and to another site, and one in twenty to a
// page that is gone.
func newJobSite(t rig.T) *jobSite {
	site := rig.NewSite(t)
	posts := site.PHP(`wp_set_current_user($args[1]);
		wp_delete_post(1, true);
		foreach (['Offers', 'Garden', 'News'] as $name) wp_insert_term($name, 'category');
		return array_map(function (int $n) use ($args): int {
			$links = array_map(fn (string $slug): string => sprintf('<a href="%s">more</a>', home_url("/$slug/")),
				['post-' . ($n % 60 + 1), 'post-' . ($n * 7 % 60 + 61), ...($n % 20 ? [] : ["gone-$n"])]);
			return wp_insert_post(wp_slash(['post_title' => "Post $n", 'post_status' => 'publish', 'post_date' => gmdate('Y-m-d H:i:s', 1500000000 + $n * 86400),
				'post_content' => str_replace('LINKS', 'Read ' . implode(' and ', $links) . '. ', $args[0])]));
		}, range(1, 2000));`, postContent("LINKS"), site.Admin.ID).Ints("")
	node := site.Serve(rig.Config{Options: strings.Replace(directive, "allow write", "allow write publish pii", 1)})
	return &jobSite{Site: site, t: t, node: node, posts: posts, agent: node.As(site.Admin, "read", "write", "publish", "pii"), plain: node.Basic(site.Admin)}
}

var jobs = []job{replaceJob, categoryJob, twoCategoriesJob, moderateJob, undoJob, linksJob, landingPageJob}

// wantCount checks a count that SQL gives. {posts} and the like stand for WordPress's tables.
func (s *jobSite) wantCount(want int, from string, args ...any) {
	got := s.PHP(`return (int) $wpdb->get_var('SELECT COUNT(*) FROM ' . preg_replace('/\{(\w+)\}/', $wpdb->prefix . '$1', $args[0]));`, fmt.Sprintf(from, args...))
	rig.Equal(s.t, from, got.Int(""), want)
}

// dropRevisions keeps from the next round what WordPress has made by itself: revisions, and a block theme's copy of the menu.
const dropRevisions = `$wpdb->query("DELETE FROM $wpdb->posts WHERE post_type IN ('revision', 'wp_navigation')");`

var replaceJob = job{
	name: "replace", most: expense{calls: 3}, ratio: 5,
	reset: func(s *jobSite) {
		s.PHP(dropRevisions+`[$old, $new, $posts] = $args;
			$text = "<!-- wp:paragraph -->\n<p>Call $old.</p>\n<!-- /wp:paragraph -->";
			if (!wp_get_nav_menu_object('Main')) {
				wp_update_nav_menu_item(wp_create_nav_menu('Main'), 0, ['menu-item-title' => "Call $old", 'menu-item-url' => '/contact/', 'menu-item-status' => 'publish']);
				wp_set_post_terms(wp_insert_post(['post_type' => 'wp_template', 'post_name' => '404', 'post_title' => 'Not found', 'post_status' => 'publish', 'post_content' => $text]), get_stylesheet(), 'wp_theme');
				foreach (range(0, 1999, 20) as $n) $wpdb->query($wpdb->prepare("UPDATE $wpdb->posts SET post_content = CONCAT(post_content, %s) WHERE ID = %d", "\n\n$text", $posts[$n]));
			}
			$wpdb->query($wpdb->prepare("UPDATE $wpdb->posts SET post_content = REPLACE(post_content, %s, %s), post_title = REPLACE(post_title, %s, %s)", $new, $old, $new, $old));`,
			oldPhone, newPhone, s.posts)
	},
	byMCP: func(s *jobSite) {
		s.applySet(rig.Args{"replace": rig.Args{"old_text": oldPhone, "new_text": newPhone}})
	},
	byREST: func(s *jobSite) {
		replace := func(route, field string, things rig.JSON) {
			for _, thing := range things.List("") {
				if strings.Contains(thing.Str(field+".raw"), oldPhone) {
					id := strings.Trim(thing.Get("id").String(), `"`)
					text := s.rest(nil, "/%s/%s?context=edit", route, id).Str(field + ".raw")
					s.rest(rig.Args{field: strings.ReplaceAll(text, oldPhone, newPhone)}, "/%s/%s", route, id)
				}
			}
		}
		replace("posts", "content", s.rest(nil, "/posts?context=edit&per_page=100&search=%s", strings.ReplaceAll(oldPhone, " ", "+")))
		replace("templates", "content", s.rest(nil, "/templates?context=edit"))
		replace("menu-items", "title", s.rest(nil, "/menu-items?context=edit"))
	},
	check: func(s *jobSite) {
		s.wantCount(102, "{posts} WHERE post_type IN ('post', 'wp_template', 'nav_menu_item') AND CONCAT(post_title, post_content) LIKE '%%%s%%'", newPhone)
	},
}

func clearCategories(s *jobSite) {
	s.PHP(dropRevisions + `$wpdb->query("DELETE r FROM $wpdb->term_relationships r JOIN $wpdb->term_taxonomy t USING (term_taxonomy_id) WHERE taxonomy = 'category' AND term_id != 1");`)
}

const postsInCategory = "{term_relationships} JOIN {term_taxonomy} USING (term_taxonomy_id) JOIN {terms} USING (term_id) WHERE name IN (%s)"

var categoryJob = job{
	name: "add_category", most: expense{calls: 3, received: 25_000, requests: 15}, reset: clearCategories,
	byMCP: func(s *jobSite) {
		ids := s.call("list_posts", rig.Args{"per_page": 100}).Ints("items.*.id")
		s.applySet(rig.Args{"steps": []rig.Args{{"tool": "update_post", "arguments": rig.Args{"ids": ids, "add_terms": rig.Args{"categories": []string{"Offers"}}}}}})
	},
	byREST: func(s *jobSite) {
		offers := s.rest(nil, "/categories?search=Offers").Int("0.id")
		for _, post := range s.rest(nil, "/posts?per_page=100").List("") {
			s.rest(rig.Args{"categories": append(post.Ints("categories"), offers)}, "/posts/%d", post.Int("id"))
		}
	},
	check: func(s *jobSite) {
		s.wantCount(100, postsInCategory, "'Offers'")
		s.wantCount(len(s.posts), postsInCategory, "'Uncategorized'")
	},
}

var twoCategoriesJob = job{
	name: "two_categories", most: expense{requests: 3},
	reset: clearCategories,
	byMCP: func(s *jobSite) {
		s.call("update_post", rig.Args{"id": s.posts[0], "categories": []string{"Garden", "News"}})
	},
	byREST: func(s *jobSite) {
		ids := []int{s.rest(nil, "/categories?search=Garden").Int("0.id"), s.rest(nil, "/categories?search=News").Int("0.id")}
		s.rest(rig.Args{"categories": ids}, "/posts/%d", s.posts[0])
	},
	check: func(s *jobSite) {
		s.wantCount(2, postsInCategory, "'Garden', 'News'")
		s.PHP(`wp_set_post_categories($args[0], [1]);`, s.posts[0])
	},
}

// verdictOn stands for the model's judgement of a comment.
func verdictOn(text string) string {
	if strings.Contains(text, "casino") {
		return "spam"
	}
	return "approved"
}

var moderateJob = job{
	name: "moderate", most: expense{calls: 4},
	reset: func(s *jobSite) {
		s.PHP(`$wpdb->query("DELETE FROM $wpdb->comments");
			foreach (range(1, 200) as $n) wp_insert_comment([
				'comment_post_ID' => $args[0][$n % 40], 'comment_approved' => 0, 'comment_author' => "Reader $n", 'comment_author_email' => "reader$n@example.com",
				'comment_author_IP' => "203.0.113.$n", 'comment_date' => gmdate('Y-m-d H:i:s', 1700000000 + $n * 600),
				'comment_content' => $n % 4 ? 'Does this work in pots too, or only in open ground?' : 'Visit the best casino today!',
			]);`, s.posts)
	},
	byMCP: func(s *jobSite) {
		ids := map[string][]int{}
		for page := 1; page <= 2; page++ {
			for _, comment := range s.call("list_comments", rig.Args{"status": "hold", "per_page": 100, "page": page}).List("items") {
				status := verdictOn(comment.Str("content"))
				ids[status] = append(ids[status], comment.Int("id"))
			}
		}
		var steps []rig.Args
		for _, status := range []string{"approved", "spam"} {
			steps = append(steps, rig.Args{"tool": "moderate_comment", "arguments": rig.Args{"ids": ids[status], "status": status}})
		}
		s.applySet(rig.Args{"steps": steps})
	},
	byREST: func(s *jobSite) {
		const route = "/comments?status=hold&per_page=100&page=%d"
		for _, comment := range append(s.rest(nil, route, 1).List(""), s.rest(nil, route, 2).List("")...) {
			s.rest(rig.Args{"status": verdictOn(comment.Str("content.rendered"))}, "/comments/%d", comment.Int("id"))
		}
	},
	check: func(s *jobSite) {
		s.wantCount(150, "{comments} WHERE comment_approved = '1'")
		s.wantCount(50, "{comments} WHERE comment_approved = 'spam'")
	},
}

const undonePosts, wrongWords = 400, "Pelican crossings"

var undoJob = job{
	name: "undo", most: expense{calls: 1}, ratio: 5,
	reset: func(s *jobSite) {
		s.PHP(dropRevisions)
		token := s.node.Token(s.Admin, "--tiers", "read,write,publish")
		s.connection = token.ID
		for _, id := range s.posts[:undonePosts] {
			s.node.Client().Bearer(token.Token).Call("replace_text", rig.Args{"id": id, "old_text": "Zebra crossings", "new_text": wrongWords})
		}
	},
	byMCP: func(s *jobSite) {
		s.spent.calls, s.spent.received = 1, len(s.node.WpmcpInput(s.Admin.AppPassword, "rollback", "--connection", s.connection, "--user", s.Admin.Login).OK().Stdout)
	},
	byREST: func(s *jobSite) {
		for _, id := range s.posts[:undonePosts] {
			text := s.rest(nil, "/posts/%d?context=edit", id).Str("content.raw")
			s.rest(rig.Args{"content": strings.ReplaceAll(text, wrongWords, "Zebra crossings")}, "/posts/%d", id)
		}
	},
	check: func(s *jobSite) {
		s.wantCount(len(s.posts), "{posts} WHERE post_type = 'post' AND post_content LIKE '%%%s%%'", lastWords)
	},
}

// ownLinks keeps each link to the site once. Neither way asks other sites.
func (s *jobSite) ownLinks(links []string) []string {
	slices.Sort(links)
	return slices.DeleteFunc(slices.Compact(links), func(link string) bool { return !strings.HasPrefix(link, "/") && !strings.HasPrefix(link, s.URL+"/") })
}

var href = regexp.MustCompile(`href="([^"]+)"`)

var linksJob = job{
	name: "broken_links", most: expense{calls: 6, received: 60_000}, reset: func(*jobSite) {},
	byMCP: func(s *jobSite) {
		var links []string
		for page := 1; page <= 2; page++ {
			for _, post := range s.call("list_posts", rig.Args{"per_page": 100, "page": page, "include": []string{"links"}}).List("items") {
				links = append(links, post.Strs("links")...)
			}
		}
		for some := range slices.Chunk(s.ownLinks(links), 100) {
			for _, link := range s.call("view_page", rig.Args{"urls": some}).List("items") {
				if link.Int("status") != http.StatusOK {
					s.found = append(s.found, link.Str("url"))
				}
			}
		}
	},
	byREST: func(s *jobSite) {
		var links []string
		for page := 1; page <= 2; page++ {
			for _, post := range s.rest(nil, "/posts?per_page=100&page=%d", page).List("") {
				for _, match := range href.FindAllStringSubmatch(post.Str("content.rendered"), -1) {
					links = append(links, match[1])
				}
			}
		}
		for _, link := range s.ownLinks(links) {
			if s.count(s.node.Client(), rig.NewRequest(s.t, http.MethodHead, link, nil)).Status != http.StatusOK {
				s.found = append(s.found, link)
			}
		}
	},
	check: func(s *jobSite) {
		rig.Equal(s.t, "the broken links, and those that are gone", []int{len(s.found), strings.Count(strings.Join(s.found, " "), "/gone-")}, []int{10, 10})
	},
}

var landingPageJob = job{
	name: "landing_page", most: expense{calls: 5, received: 20_000},
	reset: func(s *jobSite) { s.PHP(`$wpdb->query("DELETE FROM $wpdb->posts WHERE post_title = 'Landing'");`) },
	byMCP: func(s *jobSite) {
		names := s.call("list_patterns", rig.Args{"search": "call-to-action", "per_page": 20}).Strs("items.*.name")[:6]
		page := s.call("create_post", rig.Args{"type": "page", "title": "Landing"}).Int("id")
		s.call("edit_block", rig.Args{"id": page, "type": "page", "action": "append", "patterns": names})
		s.call("view_page", rig.Args{"id": page, "type": "page"})
	},
	byREST: func(s *jobSite) {
		var chosen []string
		for _, pattern := range s.rest(nil, "/block-patterns/patterns").List("") {
			if pattern.Has("categories") && slices.Contains(pattern.Strs("categories"), "call-to-action") {
				chosen = append(chosen, pattern.Str("content"))
			}
		}
		s.rest(rig.Args{"title": "Landing", "content": strings.Join(chosen[:6], "\n\n")}, "/pages")
	},
	check: func(s *jobSite) {
		s.wantCount(1, "{posts} WHERE post_type = 'page' AND post_title = 'Landing' AND LENGTH(post_content) > 6000")
	},
}
