package admin

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode"

	"github.com/caddywpmcp/caddy-wpmcp/internal/audit"
	"github.com/caddywpmcp/caddy-wpmcp/internal/oauth"
	"github.com/caddywpmcp/caddy-wpmcp/internal/site"
	"github.com/caddywpmcp/caddy-wpmcp/internal/store"
	"github.com/caddywpmcp/caddy-wpmcp/tokens"
)

const (
	// maxBans bounds what each call of an OAuth client is compared with.
	maxBans      = 1000
	maxBannedID  = 2048
	maxBanReason = 200
	// announcedAtOnce lets a store commit many sites' switches together.
	announcedAtOnce = 256
)

// Banning names an OAuth client.
type Banning struct {
	ID     string `json:"id"`
	Reason string `json:"reason"` // for the list and the records
}

// BanChanged is what a ban, or its lifting, did.
type BanChanged struct {
	ID string `json:"id"`
	// Connections and Sites count the client's connections that have not ended, and where they are.
	Connections int      `json:"connections"`
	Sites       int      `json:"sites"`
	Warnings    []string `json:"warnings,omitempty"`
}

// ListBans gives the bans, oldest first.
func ListBans(ctx context.Context, node *site.Node, _ struct{}) ([]site.Ban, error) {
	return node.ReadBans(ctx)
}

// Ban keeps a client out of every site, on every node from its next request. Its connections stay, and work again after Unban.
func Ban(ctx context.Context, node *site.Node, request Banning) (BanChanged, error) {
	ban, err := request.ban()
	if err != nil {
		return BanChanged{}, err
	}
	if bans, err := node.ReadBans(ctx); err != nil {
		return BanChanged{}, err
	} else if len(bans) >= maxBans && indexOfBan(bans, ban.ID) < 0 {
		return BanChanged{}, mistake("there are %d bans already: lift one, or ban all under a URL with /*", maxBans)
	}
	result, redirects, err := changeBans(ctx, node, "client_ban", ban, func(bans []site.Ban) []site.Ban {
		if at := indexOfBan(bans, ban.ID); at >= 0 {
			bans[at].Reason = cmp.Or(ban.Reason, bans[at].Reason)
			return bans
		}
		return append(bans, ban)
	})
	switch {
	case strings.HasPrefix(ban.ID, oauth.RegisteredPrefix):
		result.Warnings = append(result.Warnings, strings.TrimSpace("This client registered itself, so it has another id on each site and can get a new one. "+
			"To keep it out everywhere, ban its redirect URI. "+strings.Join(redirects, " ")))
	case result.Connections == 0:
		result.Warnings = append(result.Warnings, "No connection of the oauth door has this client id or redirect URI. The ban holds all the same, "+
			"also for an identity provider's JWTs. A client's name is not its id: `caddy wpmcp connection list --json` shows client_id.")
	}
	return result, err
}

// Unban lifts a ban.
func Unban(ctx context.Context, node *site.Node, request Banning) (BanChanged, error) {
	ban, err := request.ban()
	if err != nil {
		return BanChanged{}, err
	}
	if bans, err := node.ReadBans(ctx); err != nil {
		return BanChanged{}, err
	} else if indexOfBan(bans, ban.ID) < 0 {
		return BanChanged{}, mistake("there is no ban on %.200q; `caddy wpmcp client list` shows those that there are", ban.ID)
	}
	result, _, err := changeBans(ctx, node, "client_unban", ban, func(bans []site.Ban) []site.Ban {
		return slices.DeleteFunc(bans, func(b site.Ban) bool { return strings.EqualFold(b.ID, ban.ID) })
	})
	if node.Banned(ban.ID) {
		result.Warnings = append(result.Warnings, "Another ban, which ends in /*, still covers this client.")
	}
	return result, err
}

func indexOfBan(bans []site.Ban, id string) int {
	return slices.IndexFunc(bans, func(b site.Ban) bool { return strings.EqualFold(b.ID, id) })
}

func (b Banning) ban() (site.Ban, error) {
	ban := site.Ban{ID: oauth.ShortID(strings.TrimSpace(b.ID)), Reason: strings.Join(strings.Fields(b.Reason), " "), Since: time.Now().UTC().Truncate(time.Second)}
	// No client's id or redirect URI on the web is a bare origin, so all under it is meant.
	if u, err := url.Parse(ban.ID); err == nil && u.Scheme == "https" && u.Host != "" && strings.Trim(u.RequestURI(), "/") == "" {
		ban.ID = "https://" + u.Host + "/*"
	}
	start, all := strings.CutSuffix(ban.ID, "/*")
	switch {
	case ban.ID == "" || len(ban.ID) > maxBannedID || strings.ContainsFunc(ban.ID, func(r rune) bool { return unicode.IsSpace(r) || !unicode.IsPrint(r) }):
		return ban, mistake("%.200q is not a client's id or redirect URI, which has no space and at most %d bytes; `caddy wpmcp connection list --json` shows client_id", b.ID, maxBannedID)
	case strings.Contains(start, "*") || all && !strings.Contains(start, "://"):
		return ban, mistake("%.200q would match no client: * may only end a URL, as in https://client.example/*", b.ID)
	case len(ban.Reason) > maxBanReason:
		return ban, mistake("the reason may have %d bytes", maxBanReason)
	}
	return ban, nil
}

// changeBans stores a change, announces it to every site, and puts it on the trail of each that the client is connected to.
// It also gives the redirect URIs of those connections.
func changeBans(ctx context.Context, node *site.Node, action string, ban site.Ban, change func([]site.Ban) []site.Ban) (result BanChanged, redirects []string, err error) {
	ctx, result.ID = store.Urgent(context.WithoutCancel(ctx)), ban.ID
	record := operatorRecord(action, "client:"+ban.ID)
	record.Outcome = audit.OK
	announce, err := node.ChangeBans(ctx, change)
	if err != nil {
		return result, nil, err
	}
	own := record
	own.Detail = ban.Reason // The operator's words are not for the sites' owners.
	node.Trail.Write(own)
	sites, err := node.Store.Sites(ctx)
	var mu sync.Mutex
	untold := inParallel(ctx, announcedAtOnce, slices.All(sites), func(_ context.Context, _ int, where string) error {
		announceErr := announce(where)
		connections, listErr := storedConnections(node, where).List(ctx)
		connections = slices.DeleteFunc(connections, func(c tokens.Connection) bool {
			return c.Ended(time.Now()) || !ban.Covers(c.ClientID, c.Grant.RedirectURI)
		})
		mu.Lock()
		defer mu.Unlock()
		if len(connections) > 0 {
			result.Sites, result.Connections = result.Sites+1, result.Connections+len(connections)
			record.Site, redirects = where, append(redirects, connections[0].Grant.RedirectURI)
			node.Trail.Write(record)
		}
		return cmp.Or(announceErr, listErr)
	})
	if err := cmp.Or(untold, err); err != nil {
		result.Warnings = append(result.Warnings, fmt.Sprint("It is stored, but not every site could be told, so other nodes may take ten seconds to learn of it. Cause: ", err))
	}
	return result, redirects, nil
}
