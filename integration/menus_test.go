package integration

import (
	"testing"

	"github.com/caddywpmcp/caddy-wpmcp/integration/rig"
)

func TestMenuItemsMakeRoom(t *testing.T) {
	t.Parallel()
	eachVersion(t, func(t *testing.T, version rig.Version) {
		s := newContentSite(t, version)
		agent := s.node.Basic(s.Admin)
		menu, other := agent.Call("save_menu", rig.Args{"name": "Main"}).Int("id"), agent.Call("save_menu", rig.Args{"name": "Foot"}).Int("id")
		ids := map[string]int{}
		for _, title := range []string{"A", "B", "C", "D"} {
			ids[title] = agent.Call("save_menu_item", rig.Args{"menu": menu, "title": title, "url": "/" + title}).Int("id")
		}
		ids["F"] = agent.Call("save_menu_item", rig.Args{"menu": other, "title": "F", "url": "/F"}).Int("id")
		// wp_get_nav_menu_items would renumber them.
		held := func() string {
			return s.PHP(`return implode(' ', array_map(fn ($item) => $item->post_title . $item->menu_order, get_posts([
				'post_type' => 'nav_menu_item', 'post__in' => get_objects_in_term($args[0], 'nav_menu'), 'numberposts' => -1, 'orderby' => 'menu_order', 'order' => 'ASC',
			])));`, menu).Str("")
		}
		for _, move := range []struct {
			args         rig.Args
			want, undone string
		}{
			{rig.Args{"id": ids["C"], "menu_order": 1}, "C1 A2 B3 D4", "A1 B2 C3 D4"},
			{rig.Args{"id": ids["A"], "menu_order": 3}, "B1 C2 A3 D4", "A1 B2 C3 D4"},
			{rig.Args{"id": ids["F"], "menu": menu}, "A1 B2 C3 D4 F5", "A1 B2 C3 D4"},
			{rig.Args{"menu": menu, "title": "N", "url": "/N", "menu_order": 3}, "A1 B2 N3 C4 D5", "A1 B2 C4 D5"},
		} {
			changed := agent.Call("save_menu_item", move.args)
			rig.Equal(t, "the menu", held(), move.want)
			agent.Call("undo_change", catalogueConfirmed(catalogueUndo(changed)))
			rig.Equal(t, "the menu after the undo", held(), move.undone)
		}
		agent.CallError("save_menu_item", rig.Args{"id": ids["D"], "menu_order": 1, "object_id": 9999}, "rest_post_invalid_id")
		rig.Equal(t, "the menu after a refusal", held(), "A1 B2 C4 D5")
	})
}
