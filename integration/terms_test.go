package integration

import (
	"fmt"
	"strconv"
	"testing"

	"github.com/caddywpmcp/caddy-wpmcp/integration/rig"
)

// termsSetUp makes the same terms on a small site and on a large one, and returns their ids.
const termsSetUp = `$add = fn (string $name, string $taxonomy, array $more = []): int => wp_insert_term($name, $taxonomy, $more)['term_id'];
	foreach (['post_tag', 'category'] as $taxonomy) for ($i = 0; $i < $args[0]; $i++) {
		$wpdb->insert($wpdb->terms, ['name' => "Abstract art $i", 'slug' => "abstract-art-$i"]);
		$wpdb->insert($wpdb->term_taxonomy, ['term_id' => $wpdb->insert_id, 'taxonomy' => $taxonomy]);
	}
	$wpdb->query("ALTER TABLE $wpdb->terms AUTO_INCREMENT = 2027");
	$ids = ['Gardens' => $add('Gardens', 'post_tag'), 'Art' => $add('Art', 'post_tag', ['slug' => 'kunst'])];
	foreach (['C#', 'Bed & Breakfast', 'Café', 'Зима', 'Straße', 'Rock ’n’ roll', '日本'] as $name) $ids[$name] = $add($name, 'post_tag');
	foreach (['Coats', 'Sports'] as $name) $ids["$name > Winter"] = $add('Winter', 'category', ['parent' => $ids[$name] = $add($name, 'category')]);
	return $ids;`

func TestTermsByName(t *testing.T) {
	t.Parallel()
	for version, similar := range map[rig.Version][]int{rig.Oldest: {450}, rig.Newest: {0, 450}} {
		for _, count := range similar {
			t.Run(fmt.Sprint(version, " with ", count), func(t *testing.T) {
				t.Parallel()
				termsByName(t, newContentSite(t, version), count)
			})
		}
	}
}

func termsByName(t *testing.T, s contentSite, similar int) {
	ids := s.PHP(termsSetUp, similar)
	agent := s.node.As(s.Editor, "read", "write")
	post := s.AddPost(rig.Args{"post_status": "draft"})
	set := func(field string, terms ...any) rig.JSON {
		agent.Call("update_post", rig.Args{"id": post, field: terms})
		return s.PHP(`return wp_get_object_terms($args[0], $args[1] === 'tags' ? 'post_tag' : 'category');`, post, field)
	}
	for typed, meant := range map[any]string{
		"art": "Art", "kunst": "Art", "c#": "C#", "bed & breakfast": "Bed & Breakfast", "Bed &amp; Breakfast": "Bed & Breakfast", "Cafe\u0301": "Café",
		"ЗИМА": "Зима", "Rock 'n' roll": "Rock ’n’ roll", "日本": "日本", 2027: "Gardens", "STRASSE": "Straße",
	} {
		if typed == "STRASSE" && similar > 0 {
			continue // The database's search does not take ss for ß.
		}
		rig.Equal(t, fmt.Sprint("the tag for ", typed), set("tags", typed).Ints("*.term_id"), []int{ids.Int(meant)})
	}
	for _, typed := range []string{"Coats > Winter", "coats/winter", "Coats›Winter"} {
		rig.Equal(t, "the category for "+typed, set("categories", typed).Ints("*.term_id"), []int{ids.Int("Coats > Winter")})
	}

	terms := func() int { return s.PHP(`return (int) $wpdb->get_var("SELECT COUNT(*) FROM $wpdb->terms");`).Int("") }
	before := terms()
	for typed, offered := range map[string]string{"2027": "Gardens", "c": "C#", "Cafe": "Café"} {
		agent.CallError("update_post", rig.Args{"id": post, "tags": []string{"Fresh", typed}}, "could be", offered)
	}
	agent.CallError("update_post", rig.Args{"id": post, "categories": "Winter"}, "Winter", strconv.Itoa(ids.Int("Sports > Winter")))
	for _, typed := range []string{"Coats > Summer", "Coats/Summer", "Hats > Winter"} {
		agent.CallError("update_post", rig.Args{"id": post, "categories": typed}, "create_term")
	}
	rig.Equal(t, "terms after refusals", terms(), before)
	rig.Equal(t, "new tags", set("tags", "C", "Лето", "ЛЕТО").Strs("*.name"), []string{"C", "Лето"})
	rig.Equal(t, "a new category", set("categories", "AC/DC").Strs("*.name"), []string{"AC/DC"})

	agent.Call("list_terms", rig.Args{"taxonomy": "tags", "search": "Bed & Breakfast"}).Want(rig.Args{"items.*.name": []string{"Bed & Breakfast"}})
	s.budget(3, agent, "update_post", rig.Args{"id": post, "tags": []string{"Café", "Зима"}})
	var absent []string
	for i := range 50 {
		absent = append(absent, fmt.Sprint("art ", i))
	}
	within(t, s.Site, 5, func() { agent.CallError("list_posts", rig.Args{"tags": absent}, "there is no") })
	if similar == 0 {
		s.budget(3, agent, "update_post", rig.Args{"id": post, "categories": []string{"Coats", "Sports > Winter"}})
	}
}
