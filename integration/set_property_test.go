package integration

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/caddywpmcp/caddy-wpmcp/integration/rig"
)

// siteBytes reads all that an undo must give back. A draft's date follows each save, and so does the order of a post's terms.
const siteBytes = `$rows = fn (string $query): array => array_map(fn (array $row): string => json_encode($row, JSON_UNESCAPED_UNICODE), $wpdb->get_results($query, ARRAY_N));
	return array_merge(
		$rows("SELECT ID, post_type, post_status, post_title, post_content, post_excerpt, post_name, post_author, post_parent, menu_order, post_password,
			comment_status, post_date_gmt FROM $wpdb->posts WHERE post_type NOT IN ('revision', 'wp_global_styles') ORDER BY ID"),
		$rows("SELECT post_id, meta_key, meta_value FROM $wpdb->postmeta WHERE meta_key = '_wp_attachment_image_alt' OR meta_key LIKE '_menu_item%' ORDER BY 1, 2"),
		$rows("SELECT object_id, term_taxonomy_id FROM $wpdb->term_relationships ORDER BY 1, 2"),
		$rows("SELECT term_id, name, slug, description, parent, count FROM $wpdb->terms JOIN $wpdb->term_taxonomy USING (term_id) ORDER BY 1"),
		$rows("SELECT comment_ID, comment_approved, comment_content FROM $wpdb->comments ORDER BY 1"),
		$rows("SELECT option_name, option_value FROM $wpdb->options WHERE option_name IN ('blogname', 'blogdescription', 'sticky_posts') ORDER BY 1"));`

// setDice makes texts and steps from a seed.
type setDice struct {
	*rand.Rand

	posts, comments []int
}

func (d setDice) pick(choices ...string) string { return choices[d.IntN(len(choices))] }

func (d setDice) words() string {
	words := []string{"Tea"}
	for range 1 + d.IntN(6) {
		words = append(words, d.pick("555 0100", "555&nbsp;0100", "555\u00a00100", "Q&amp;A", "Bob’s", `"so"`, `C:\new\\dir`, "日本", "🙂", "100%", "$1", "a  b", "--"))
	}
	return strings.Join(words, " ")
}

func (d setDice) body() string {
	if d.IntN(4) == 0 {
		return d.words() + "\r\n\r\n<b>" + d.words() + "</b> [gallery ids=\"1\"]\r\n"
	}
	return contentParagraphs(d.words(), `<a href="tel:555 0100">`+d.words()+"</a>") + d.pick("", "\n", "\n\n<!-- wp:search {\"label\":\"555\\u0026nbsp;0100\"} /-->")
}

func (d setDice) step() rig.Args {
	id := d.posts[d.IntN(len(d.posts))]
	steps := []rig.Args{
		{"tool": "update_post", "arguments": rig.Args{"id": id, d.pick("title", "excerpt"): d.words()}},
		{"tool": "update_post", "arguments": rig.Args{"ids": d.posts[d.IntN(len(d.posts)):], "add_terms": rig.Args{"tags": d.pick("One", "Two")}}},
		{"tool": "update_post", "arguments": rig.Args{"id": id, "remove_terms": rig.Args{"tags": "One"}, "comment_status": "closed"}},
		{"tool": "update_post", "arguments": rig.Args{"id": id, "status": d.pick("draft", "publish", "private")}},
		{"tool": "replace_text", "arguments": rig.Args{"id": id, "old_text": "Tea", "new_text": d.words(), "all": true}},
		{"tool": "edit_block", "arguments": rig.Args{"id": id, "action": "append", "content": contentParagraphs(d.words())}},
		{"tool": "update_term", "arguments": rig.Args{"id": 1, "description": d.words()}},
		{"tool": "moderate_comment", "arguments": rig.Args{"id": d.comments[d.IntN(len(d.comments))], "status": d.pick("approved", "spam")}},
	}
	return steps[d.IntN(len(steps))]
}

// Staging changes nothing, and applying and then undoing gives back every byte.
func TestChangeSetsRoundTrip(t *testing.T) {
	t.Parallel()
	s := newContentSite(t)
	s.PHP(findSetUp, s.Admin.ID)
	d := setDice{Rand: rand.New(rand.NewPCG(15, 1))}
	var posts []rig.Args
	for i := range 30 { // more than a batch
		posts = append(posts, rig.Args{
			"post_title": d.words(), "post_content": d.body(), "post_excerpt": d.pick("", d.words()), "post_name": fmt.Sprint("post-", i),
			"post_status": d.pick("publish", "publish", "draft", "private"), "tags_input": d.pick("", "One", "One,Two"),
		})
	}
	made := s.PHP(`wp_set_current_user($args[0]);
		$ids = array_map(fn (array $post): int => wp_insert_post(wp_slash($post)), $args[1]);
		return [$ids, array_map(fn (int $n): int => wp_insert_comment(['comment_post_ID' => 1, 'comment_content' => "No. $n", 'comment_approved' => 0]), range(1, 3))];`, s.Admin.ID, posts)
	d.posts, d.comments = made.Ints("0"), made.Ints("1")
	agent := s.node.As(s.Admin, "read", "write", "publish", "pii", "dangerous")
	original := s.PHP(siteBytes).Strs("")

	for round := range 5 {
		var steps []rig.Args
		for range 3 + d.IntN(10) {
			steps = append(steps, d.step())
		}
		stage := rig.Args{"title": fmt.Sprint("Round ", round), "steps": steps}
		var staged rig.JSON
		for _, request := range s.During(func() {
			if round%2 == 0 {
				replace := rig.Args{"old_text": "555 0100", "new_text": d.pick("Q&A <1>", `a\b "c" --> d`, "🙂"), "in_markup": round == 2}
				stage["set_id"] = agent.Call("stage_changes", rig.Args{"title": stage["title"], "replace": replace}).Str("set_id")
			}
			staged = agent.Call("stage_changes", stage)
		}) {
			if method := request.Query.Get("_method"); method != "GET" && method != "OPTIONS" {
				t.Fatalf("round %d: staging sent a change to %s", round, request.Route)
			}
		}
		sameRows(t, fmt.Sprint("round ", round, ", once staged"), s.PHP(siteBytes).Strs(""), original)

		set := staged.Str("set_id")
		agent.Finish("apply_changes", rig.Args{"set_id": set}).Want(rig.Args{"applied": staged.Int("changes")})
		if slices.Equal(s.PHP(siteBytes).Strs(""), original) {
			t.Fatalf("round %d changed nothing: %s", round, staged)
		}
		agent.Finish("undo_change", rig.Args{"change_id": set, "confirm": true})
		sameRows(t, fmt.Sprint("round ", round, ", once undone"), s.PHP(siteBytes).Strs(""), original)
	}
}

func sameRows(t *testing.T, when string, got, want []string) {
	t.Helper()
	only := func(rows, others []string) string {
		return strings.Join(slices.DeleteFunc(slices.Clone(rows), func(row string) bool { return slices.Contains(others, row) }), "\n")
	}
	if !slices.Equal(got, want) {
		t.Fatalf("%s, the site holds\n%s\nin place of\n%s", when, only(got, want), only(want, got))
	}
}
