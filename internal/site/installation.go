package site

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/caddywpmcp/caddy-wpmcp/internal/approvals"
	"github.com/caddywpmcp/caddy-wpmcp/internal/audit"
	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/store"
	"github.com/caddywpmcp/caddy-wpmcp/tokens"
)

// A URL and a user's id are both handed out again. So whenever WordPress vouches for a user, the gateway makes sure that it is
// still the installation whose data the store keeps under that URL (recognize.go). If it is not, all that data is moved
// aside to a name that no request can reach, and comes back if its installation does.

// asideMark joins a URL and an installation's name. No site's URL has it.
const asideMark = "#"

// installation is what tells one WordPress from another at the same URL. The users whom it has had are kept beside it.
type installation struct {
	Name  string    `json:"name"`
	Since time.Time `json:"since"` // when it was first used
	// Inferred means that it is older than this record, so what is stored may even be of two installations.
	Inferred bool `json:"inferred,omitzero"`
	// Network means that it shares its users with other sites, so a user proves nothing.
	Network bool `json:"network,omitzero"`
	// The users who had come by Proven are known to be of this installation.
	Proven time.Time `json:"vouched"`
	// OperatorVouches is the operator's word for the next administrator who comes, unless a proven user comes first.
	OperatorVouches bool `json:"vouch,omitzero"`

	Landmarks landmarks `json:"landmarks,omitzero"`

	// Whoever finds one of these set finishes the move. What was made from Ended on is the next installation's.
	Ended    time.Time `json:"ended,omitzero"`
	Next     string    `json:"next,omitzero"`     // an earlier installation that is back
	Arriving string    `json:"arriving,omitzero"` // where the rest of this one's data still is
}

func (i *installation) moving() bool { return !i.Ended.IsZero() || i.Arriving != "" }

func installationKey(site string) store.Key {
	return store.Key{Site: site, Kind: siteKind, ID: "installation"}
}

// installationOf returns nil for a site that has none.
func (n *Node) installationOf(ctx context.Context, site string) (*installation, error) {
	return store.LoadOr[*installation](ctx, n.Store, installationKey(site), nil)
}

// Earlier lists the names under which the earlier installations at a URL are kept.
func (n *Node) Earlier(ctx context.Context, site string) ([]string, error) {
	all, err := n.Store.Sites(ctx)
	return slices.DeleteFunc(all, func(name string) bool { return !strings.HasPrefix(name, site+asideMark) }), err
}

// startRecord starts the record of an installation, from whatever the store already holds of the site.
func (s *Site) startRecord(ctx context.Context) (*installation, error) {
	first := &installation{Since: time.Now().UTC()}
	if oldest, err := s.inferHolders(ctx); err != nil {
		return nil, err
	} else if !oldest.IsZero() {
		first.Since, first.Inferred = oldest, true
	}
	first.Name, first.Proven = first.Since.Format("2006-01-02-")+strings.ToLower(rand.Text()[:4]), first.Since
	record, _ := json.Marshal(first) // It has only text, times and flags.
	// A store that is full must not keep readers out. The next check tries again.
	if stored, err := s.Store.Swap(ctx, installationKey(s.URL), nil, record, 0); err == nil && !stored {
		return nil, errMoved
	}
	return first, nil
}

// errMoved means that another request has changed the site's installation, so the check starts over.
var errMoved = fault.Busy.Errorf("The gateway is setting aside what it kept of an earlier WordPress at this address. Try again in a moment.")

// replace sets an installation aside, or finishes doing so. seen is its record, with Ended and Next filled in.
func (s *Site) replace(ctx context.Context, seen *installation) error {
	const patience = 20 * time.Second
	waiting, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	unlock, err := s.lockSite(waiting, s.URL)
	if err != nil && !errors.Is(err, store.ErrUnavailable) {
		return errMoved
	} else if err != nil {
		return err
	}
	defer unlock()
	current, err := s.installationOf(ctx, s.URL)
	if err != nil {
		return err
	}
	if current == nil && seen.Inferred { // The store was too full to take the record.
		current = seen
	}
	if current == nil || current.Name != seen.Name {
		return nil
	}
	if current.Ended.IsZero() {
		current.Ended, current.Next = seen.Ended, seen.Next
	}
	return s.finishMoves(ctx, s.URL, current)
}

// reinstate brings an earlier installation back, on the operator's word. The caller holds the site's lock.
func (n *Node) reinstate(ctx context.Context, aside, site string) error {
	_, err := store.Update(ctx, n.Store, installationKey(aside), func(earlier *installation, _ bool) (time.Duration, error) {
		earlier.Name, earlier.OperatorVouches, earlier.Landmarks = strings.TrimPrefix(aside, site+asideMark), true, landmarks{}
		return 0, nil
	})
	if err != nil {
		return err
	}
	current, err := n.installationOf(ctx, site)
	if err != nil {
		return err
	}
	if current == nil {
		current = &installation{Name: strings.ToLower(rand.Text()[:8])}
	}
	if current.Arriving != aside {
		current.Ended, current.Next = time.Now().UTC(), aside
	}
	return n.finishMoves(ctx, site, current)
}

// finishMoves makes the moves that the record asks for. Each step is noted in the store first, and can be repeated.
func (n *Node) finishMoves(ctx context.Context, site string, current *installation) (err error) {
	if current.Arriving != "" {
		if err := n.bringBack(ctx, site, current); err != nil {
			return err
		}
	}
	if current.Ended.IsZero() {
		return nil
	}
	if err := store.Save(ctx, n.Store, installationKey(site), current, 0); err != nil {
		return err
	}
	if err := n.setAside(ctx, site, *current); err != nil {
		return err
	}
	var next *installation
	if current.Next != "" {
		if next, err = n.installationOf(ctx, current.Next); err != nil {
			return err
		}
	}
	if next == nil {
		return n.Store.Delete(ctx, installationKey(site))
	}
	next.Arriving = current.Next
	if err := store.Save(ctx, n.Store, installationKey(site), next, 0); err != nil {
		return err
	}
	return n.bringBack(ctx, site, next)
}

func (n *Node) setAside(ctx context.Context, site string, ending installation) error {
	aside := site + asideMark + ending.Name
	stays, err := n.madeSince(ctx, site, ending.Ended)
	if err == nil {
		err = n.move(ctx, site, aside, stays)
	}
	if err != nil {
		return err
	}
	ending.Ended, ending.Next = time.Time{}, ""
	if err := store.Save(ctx, n.Store, installationKey(aside), ending, 0); err != nil {
		return err
	}
	// The operator's pause is of the URL, and stays. The owner's switches go with the owner.
	if err = n.copyOwnerSwitches(ctx, site, aside); err == nil {
		_, err = n.changeSwitches(ctx, site, func(s *Switches) {
			s.Owner, s.ToolsOff = Running, nil
			s.startOver()
		})
	}
	if err != nil {
		return err
	}
	n.Trail.Write(audit.Record{Site: aside, Event: audit.EventAdmin, Tool: "site_replaced", Target: "site", Outcome: audit.OK, Detail: "another WordPress is at " + site})
	// Nothing is due: the passwords of one installation are never sent to another.
	return tokens.ForgetDue(ctx, n.Store, site)
}

func (n *Node) bringBack(ctx context.Context, site string, back *installation) error {
	err := n.copyOwnerSwitches(ctx, back.Arriving, site)
	if err == nil {
		err = n.move(ctx, back.Arriving, site, nil)
	}
	if err == nil {
		_, err = n.changeSwitches(ctx, site, (*Switches).startOver)
	}
	if err == nil {
		err = n.erase(ctx, back.Arriving)
	}
	if err != nil {
		return err
	}
	back.Arriving = ""
	n.Trail.Write(audit.Record{Site: site, Event: audit.EventAdmin, Tool: "site_restored", Target: "site", Outcome: audit.OK})
	return store.Save(ctx, n.Store, installationKey(site), back, 0)
}

func (n *Node) copyOwnerSwitches(ctx context.Context, from, to string) error {
	switches, _, err := n.getSwitches(ctx, from)
	if err == nil {
		_, err = n.changeSwitches(ctx, to, (&Hold{Owner: switches.Owner, ToolsOff: switches.ToolsOff}).apply)
	}
	return err
}

// madeSince picks the connections, changes, sets and proposals that were made at or after a time. A new installation has
// those if its first users could not show that it was new.
func (n *Node) madeSince(ctx context.Context, site string, since time.Time) (func(store.Key, []byte) bool, error) {
	opened, err := n.OpenSite(site)
	if err != nil {
		return nil, err
	}
	history, ids := opened.History(), map[string]bool{}
	connections, err1 := (&tokens.Manager{Site: site, Store: n.Store}).List(ctx)
	for i := range connections {
		ids[connections[i].ID] = !connections[i].Created.Before(since)
	}
	entries, err2 := history.Entries(ctx)
	for _, entry := range entries {
		ids[entry.ID] = !entry.Time.Before(since)
	}
	sets, err3 := history.Sets(ctx)
	for i := range sets {
		ids[sets[i].ID] = !sets[i].Created.Before(since)
	}
	proposals, err4 := history.Proposals(ctx)
	for _, proposal := range proposals {
		ids[proposal.Name()] = !proposal.Time.Before(since)
	}
	requests, err5 := opened.Approvals().List(ctx, approvals.Filter{})
	for i := range requests {
		ids[requests[i].ID] = ids[requests[i].Caller]
	}
	return func(key store.Key, value []byte) bool {
		// A linked subject's value is its connection's id.
		return key.Kind != rosterKind && ids[key.ID] || key.Kind == linkKind && ids[strings.Trim(string(value), `"`)]
	}, errors.Join(err1, err2, err3, err4, err5)
}

// The kinds in which package tokens lists connections.
const rosterKind, linkKind = "roster", "link"

// startOver makes every node drop all that it has cached of the site.
func (s *Switches) startOver() { s.Generation = max(s.Generation+1, time.Now().UnixMilli()) }

// forget drops what the node has cached of the site's data.
func (s *Site) forget() {
	s.credentials.Clear()
	s.memo.Clear()
	s.pluginCaches.Clear()
	s.homes.forget(s.URL)
}
