package admin_test

import (
	"strings"
	"testing"
	"time"

	"github.com/caddywpmcp/caddy-wpmcp/internal/admin"
	"github.com/caddywpmcp/caddy-wpmcp/internal/audit"
	"github.com/caddywpmcp/caddy-wpmcp/internal/gateway"
	"github.com/caddywpmcp/caddy-wpmcp/internal/site"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
	"github.com/caddywpmcp/caddy-wpmcp/tokens"
)

var ownPassword = []string{"Tests"}

func TestARefusedTokenLeavesNoPassword(t *testing.T) {
	run(t, func(t *testing.T, g *gw) {
		for _, spoil := range []func(*admin.NewConnection){
			func(n *admin.NewConnection) { n.Password = "wrong" },
			func(n *admin.NewConnection) { n.Password = "" },
			func(n *admin.NewConnection) { n.User, n.Password = "sybil", g.WP.Subscriber.AppPassword },
			func(n *admin.NewConnection) { n.Name = " " },
			func(n *admin.NewConnection) { n.Name = strings.Repeat("x", 101) },
			func(n *admin.NewConnection) { n.Tiers = []string{"wrtie"} },
			func(n *admin.NewConnection) { n.IPs = []string{"office"} },
			func(n *admin.NewConnection) { n.RateLimit = -1 },
			func(n *admin.NewConnection) { n.ExpiresIn = -2 },
		} {
			request := admin.NewConnection{User: "erika", Password: g.WP.Editor.AppPassword, Name: "Agent"}
			spoil(&request)
			refused(t)(admin.CreateToken(t.Context(), g.Operator(), request))
		}
		equal(t, "the editor's passwords", g.WP.Passwords(g.WP.Editor), ownPassword)
		equal(t, "the subscriber's passwords", g.WP.Passwords(g.WP.Subscriber), ownPassword)
	})
}

func TestAPersonMakesTokensOnlyForThemselvesAndWithinTheSite(t *testing.T) {
	run(t, func(t *testing.T, g *gw) {
		g.Configure(func(c *site.Endpoint) { c.Allow = policy.Read })
		person := g.Person(g.WP.Author)
		refused(t)(admin.CreateToken(t.Context(), person, admin.NewConnection{Name: "Agent", Tiers: []string{"write"}}))
		token, err := admin.CreateToken(t.Context(), person, admin.NewConnection{Name: "Agent", User: "alice", Password: g.WP.Admin.AppPassword})
		g.Must(nil, err)
		equal(t, "the token's user and life", []any{token.User, time.Until(token.Expires)}, []any{"arthur", admin.DefaultLife})
	})
}

func TestRevoking(t *testing.T) {
	run(t, func(t *testing.T, g *gw) {
		first, second, authors := g.Token(g.WP.Editor), g.Token(g.WP.Editor), g.Token(g.WP.Author)
		first.Ping().OK()
		for _, request := range []admin.Revocation{{}, {ID: first.Connection, All: true}, {ID: "nothing"}, {User: "nobody"}} {
			refused(t)(admin.Revoke(t.Context(), g.Operator(), request))
		}
		g.Must(admin.Revoke(t.Context(), g.Operator(), admin.Revocation{ID: " " + strings.ToUpper(first.Connection)}))
		first.Ping().Refused(401, "revoked")
		second.Ping().OK()

		g.Must(admin.Revoke(t.Context(), g.Operator(), admin.Revocation{User: "Erika"}))
		second.Ping().Refused(401, "revoked")
		authors.Ping().OK()
		equal(t, "the passwords", g.WP.Passwords(g.WP.Editor), ownPassword)
		equal(t, "records", len(g.Records(audit.Filter{Tool: "connection_revoke", Outcome: audit.OK})), 2)
	})
}

func TestRevokingWorksWhileWordPressIsDown(t *testing.T) {
	run(t, func(t *testing.T, g *gw) {
		agent := g.Token(g.WP.Editor)
		g.WP.SetDown(true)
		revoked, err := admin.Revoke(t.Context(), g.Operator(), admin.Revocation{All: true})
		g.Must(nil, err)
		equal(t, "warnings", len(revoked.Warnings), 1)
		agent.Ping().Refused(401, "revoked")
		time.Sleep(time.Minute)
		equal(t, "tidying fails", admin.DeleteDuePasswords(t.Context(), g.Node, g.Locate) != nil, true)

		g.WP.SetDown(false)
		time.Sleep(time.Minute)
		g.Must(nil, admin.DeleteDuePasswords(t.Context(), g.Node, g.Locate))
		equal(t, "the passwords", g.WP.Passwords(g.WP.Editor), ownPassword)
	})
}

func TestAnExpiredTokensPasswordIsDeleted(t *testing.T) {
	run(t, func(t *testing.T, g *gw) {
		g.TokenFor(g.WP.Editor, admin.NewConnection{ExpiresIn: int64(3 * tokens.SweepEvery / time.Second)})
		for _, passwords := range []int{2, 1} {
			time.Sleep(2 * tokens.SweepEvery)
			g.Must(nil, admin.FindLapsed(t.Context(), g.Node))
			time.Sleep(time.Minute)
			g.Must(nil, admin.DeleteDuePasswords(t.Context(), g.Node, g.Locate))
			equal(t, "passwords", len(g.WP.Passwords(g.WP.Editor)), passwords)
		}
	})
}

func TestRotating(t *testing.T) {
	run(t, func(t *testing.T, g *gw) {
		old := g.Token(g.WP.Editor, "write")
		old.Ping().OK()
		rotation := admin.Rotation{ID: old.Connection}
		refused(t)(admin.RotateToken(t.Context(), g.Person(g.WP.Admin), rotation))
		token, err := admin.RotateToken(t.Context(), g.Operator(), rotation)
		g.Must(nil, err)
		old.Ping().Refused(401, "bad_token")
		g.Client("Bearer "+token.Token).Call("create_post", args{"title": "New"}).OK()
		equal(t, "passwords", len(g.WP.Passwords(g.WP.Editor)), 2)
	})
}

func TestAPersonSeesOnlyWhatIsTheirs(t *testing.T) {
	run(t, func(t *testing.T, g *gw) {
		editors, authors := g.Token(g.WP.Editor), g.Token(g.WP.Author)
		editors.Call("list_posts", nil).OK()
		author, owner := g.Person(g.WP.Author), g.Person(g.WP.Admin)
		for req, want := range map[*gateway.Request]int{author: 1, owner: 2, g.Operator(): 2} {
			listed, err := admin.ListConnections(t.Context(), req, admin.Filter{})
			g.Must(nil, err)
			equal(t, "connections", len(listed), want)
		}
		g.Node.Trail.Flush()
		page, err := admin.ListRecords(t.Context(), author, admin.RecordQuery{Filter: audit.Filter{User: "erika", Tool: "list_posts"}})
		g.Must(nil, err)
		equal(t, "another's records", len(page.Records), 0)
		refused(t)(admin.VerifyRecords(t.Context(), author, struct{}{}))

		refused(t)(admin.Revoke(t.Context(), author, admin.Revocation{ID: editors.Connection}))
		g.Must(admin.Revoke(t.Context(), author, admin.Revocation{All: true}))
		authors.Ping().Refused(401, "revoked")
		editors.Ping().OK()
	})
}
