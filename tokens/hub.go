package tokens

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
)

// A hub is a connection of store.Hubs, a site with no WordPress. So its token expires, rotates, is revoked and is guarded
// against guessing as any other. It has no password: it stands for its members.

// Hub is what a hub's connection stands for.
type Hub struct {
	Members []Member `json:"members"` // in order of site, and one for each
}

// Member is a connection that a hub may use.
type Member struct {
	Site       string       `json:"site"`
	Connection string       `json:"connection"`
	Tiers      policy.Tiers `json:"tiers"` // the connection's, for when its site cannot be asked; they grant nothing
}

// Find returns the member for a site's URL, and where it stands or would stand.
func (h *Hub) Find(site string) (member Member, at int, found bool) {
	if at, found = slices.BinarySearchFunc(h.Members, site, func(m Member, site string) int { return strings.Compare(m.Site, site) }); found {
		member = h.Members[at]
	}
	return member, at, found
}

// Put adds a member, in place of any other for its site.
func (h *Hub) Put(member Member) {
	if _, at, found := h.Find(member.Site); found {
		h.Members[at] = member
	} else {
		h.Members = slices.Insert(h.Members, at, member)
	}
}

// EnterMember makes a caller of a hub's member, under every check that the connection's own token would meet.
func (m *Manager) EnterMember(ctx context.Context, auth *AuthRequest, id string) (*Caller, error) {
	if !auth.Doors.Token {
		return nil, closedDoor(DoorToken)
	}
	caller, err := m.Enter(ctx, auth.Epoch, id, func(c *Connection) bool { return c.Door == DoorToken })
	if errors.Is(err, ErrNoConnection) {
		return nil, fault.Revoked.Errorf("The hub's connection to this site has ended. Ask the operator to add a new one.").Of(fault.Credential{Door: DoorToken, Connection: id})
	}
	return caller, err
}
