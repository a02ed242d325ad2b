package design

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"

	"github.com/caddywpmcp/caddy-wpmcp/internal/change"
	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/field"
	"github.com/caddywpmcp/caddy-wpmcp/internal/tools"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
)

const (
	maxMenuItems = 2000
	// maxMovedItems bounds the items that make room for one, since each costs a request.
	maxMovedItems = 200
)

type menuSlot struct {
	ID    int `json:"id"`
	Order int `json:"menu_order"`
}

// placeMenuItem gives an item a position of its own. WordPress stores whatever number it is sent, and 1 by default, so
// the item goes to the end, or the others make room. An undo is the same move back.
func placeMenuItem(ctx context.Context, c *tools.Call, e *tools.Edit) error {
	arrives := e.Creating() || e.Alters("menus")
	if e.Deleting() || !arrives && !e.Sent.Has("menu_order") {
		return nil
	}
	state := field.Merge(e.Before, e.Sent)
	others, err := otherMenuSlots(ctx, c, state.String("menus"), e.Thing)
	if err != nil {
		return err
	}
	position := state.Int("menu_order")
	if !e.Sent.Has("menu_order") && e.Undoing == nil {
		if position = 1; len(others) > 0 {
			position = others[len(others)-1].Order + 1
		}
		e.Body["menu_order"] = field.Encode(position)
	}
	moved := makeRoom(others, position, 1)
	if !arrives && position > e.Before.Int("menu_order") {
		// The items that it passes move towards the place that it leaves.
		slices.Reverse(others)
		if back := makeRoom(others, position, -1); len(back) == 0 || back[len(back)-1].Order >= 1 {
			moved = back
		}
	}
	if len(moved) > maxMovedItems {
		return fault.BadArgument("menu_order", "this would move %d other items, and the limit is %d. Move it in several steps.", len(moved), maxMovedItems)
	}
	for _, slot := range moved {
		e.Following = append(e.Following, slot.step())
	}
	return nil
}

// otherMenuSlots locks a menu, and reads in order the positions of its items but one.
func otherMenuSlots(ctx context.Context, c *tools.Call, menu, except string) ([]menuSlot, error) {
	if err := c.Locks.Take(ctx, "menu:"+menu); err != nil {
		return nil, err
	}
	query := url.Values{"menus": {menu}, "status": {"publish,draft"}, "orderby": {"id"}, "_fields": {"id,menu_order"}}
	list := tools.SortedList[menuSlot]{WP: c.WP, Route: menuItemsRoute, Query: query, ID: func(slot menuSlot) int { return slot.ID }}
	slots, total, err := list.Read(ctx, 0, maxMenuItems, tools.MaxPerPage)
	if total > maxMenuItems {
		return nil, fault.BadArgument("menu", "it has %d items, and the gateway arranges at most %d.", total, maxMenuItems)
	}
	slices.SortStableFunc(slots, func(a, b menuSlot) int { return cmp.Compare(a.Order, b.Order) })
	return slices.DeleteFunc(slots, func(slot menuSlot) bool { return strconv.Itoa(slot.ID) == except }), err
}

// makeRoom pushes items from a position in a direction, 1 or -1, as far as the next free one. They come sorted that way.
// It returns those that move, with their new positions.
func makeRoom(slots []menuSlot, position, direction int) (moved []menuSlot) {
	taken := position
	for _, slot := range slots {
		if (slot.Order-position)*direction >= 0 && (slot.Order-taken)*direction <= 0 {
			taken += direction
			moved = append(moved, menuSlot{slot.ID, taken})
		}
	}
	return moved
}

func (s menuSlot) step() *change.Step {
	id, sent := strconv.Itoa(s.ID), field.Map{"menu_order": field.Encode(s.Order)}
	return &change.Step{
		Change:  change.Change{Kind: "menu_item", Thing: id, Summary: fmt.Sprintf("Move menu item %d to position %d", s.ID, s.Order), Sent: sent, Scope: []string{"menu_order"}},
		Request: wordpress.Request{Method: http.MethodPost, Route: menuItemsRoute + "/" + id, Query: url.Values{"_fields": {"id,menu_order"}}},
		Body:    sent, Auxiliary: true,
	}
}
