package gateway_test

import (
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/caddywpmcp/caddy-wpmcp/internal/admin"
	"github.com/caddywpmcp/caddy-wpmcp/internal/audit"
	"github.com/caddywpmcp/caddy-wpmcp/internal/gatewaytest"
	"github.com/caddywpmcp/caddy-wpmcp/internal/site"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
	"github.com/caddywpmcp/caddy-wpmcp/ratelimit"
)

func TestBadCredentials(t *testing.T) {
	run(t, func(t *testing.T, g *gw) {
		good := g.Token(g.WP.Editor).Authorization
		before := len(g.WP.Requests())
		for authorization, reason := range map[string]string{
			"": "no_credential", "Digest abc": "bad_scheme", "Bearer ${WPMCP_TOKEN}": "unset_variable", "Bearer junk": "bad_token",
			good[:len(good)-1]: "bad_token", "Basic !": "bad_password",
		} {
			reply := g.Client(authorization).Ping().Refused(401, reason)
			equal(t, "has a challenge", reply.Header.Get("WWW-Authenticate") != "", true)
		}
		equal(t, "requests to WordPress", len(g.WP.Requests()), before)
		g.Client(wordpress.Basic("erika", "wrong")).Ping().Refused(401, "bad_password")
		g.Client(good).Ping().OK()
	})
}

func TestClosedDoors(t *testing.T) {
	run(t, func(_ *testing.T, g *gw) {
		token, password := g.Token(g.WP.Editor), g.Basic(g.WP.Editor)
		g.Configure(func(c *site.Endpoint) { c.Doors.Token = false })
		token.Ping().Refused(401, "door_closed")
		password.Ping().OK()
		g.Configure(func(c *site.Endpoint) { c.Doors.Token, c.Doors.AppPassword = true, false })
		token.Ping().OK()
		password.Ping().Refused(401, "door_closed")
	})
}

func TestWordPressNeverSeesTheClientsToken(t *testing.T) {
	run(t, func(t *testing.T, g *gw) {
		agent := g.Token(g.WP.Editor)
		agent.Header = http.Header{"Cookie": {"wordpress_logged_in=1"}, "X-Http-Method-Override": {"DELETE"}}
		agent.Call("get_post", args{"id": live(g)}).OK()
		for _, request := range g.WP.Requests() {
			if request.Header.Get("Authorization") == agent.Authorization || request.Header.Get("Cookie")+request.Header.Get("X-Http-Method-Override") != "" {
				t.Errorf("%s got %v", request.Route, request.Header)
			}
		}
	})
}

func TestATokenExpires(t *testing.T) {
	run(t, func(_ *testing.T, g *gw) {
		agent := g.TokenFor(g.WP.Editor, admin.NewConnection{ExpiresIn: 90})
		time.Sleep(89 * time.Second)
		agent.Ping().OK()
		time.Sleep(2 * time.Second)
		agent.Ping().Refused(401, "expired")
	})
}

func TestWordPressIsAskedAboutACredentialEachMinute(t *testing.T) {
	run(t, func(t *testing.T, g *gw) {
		wp, muted := g.WP, g.WP.AddUser("mona", "editor")
		suspended := g.Token(muted)
		cases := []struct {
			agent  gatewaytest.Agent
			status int
			reason string
		}{
			{g.Token(wp.Author), 401, "suspended"}, {g.Basic(wp.Author), 401, "bad_password"},
			{g.Token(wp.Editor), 403, "missing_capability"}, {g.Basic(wp.Editor), 403, "missing_capability"},
			{g.Token(wp.Contributor), 401, "suspended"}, {suspended, 401, "suspended"},
		}
		for _, c := range cases {
			c.agent.Ping().OK()
		}
		wp.DeleteUser(wp.Author)
		wp.SetRole(wp.Editor, "subscriber")
		wp.RevokePasswords(wp.Contributor)
		wp.SetPasswordsOff(muted, true)

		asked := wp.Count(whoAmI)
		time.Sleep(59 * time.Second)
		for _, c := range cases {
			c.agent.Ping().OK()
		}
		equal(t, "checks within the minute", wp.Count(whoAmI), asked)
		time.Sleep(time.Second)
		for _, c := range cases {
			c.agent.Ping().Refused(c.status, c.reason)
		}

		// A fault at WordPress looks like revocation, so the connection comes back when it is mended.
		listed, _ := admin.ListConnections(t.Context(), g.Operator(), admin.Filter{User: "mona"})
		equal(t, "the state", listed[0].State, "suspended")
		wp.SetPasswordsOff(muted, false)
		time.Sleep(time.Minute)
		suspended.Ping().OK()
	})
}

func TestARevokedPasswordIsNoticedAtTheNextCall(t *testing.T) {
	run(t, func(_ *testing.T, g *gw) {
		agent, id := g.Token(g.WP.Editor), draft(g)
		agent.Ping().OK()
		g.WP.RevokePasswords(g.WP.Editor)
		agent.Call("get_post", args{"id": id}).Fails("wordpress_refused")
		agent.Ping().Refused(401, "suspended")
	})
}

func TestAnOutageIsNoWrongGuess(t *testing.T) {
	run(t, func(_ *testing.T, g *gw) {
		token, password, id := g.Token(g.WP.Editor), g.Basic(g.WP.Editor), live(g)
		g.WP.SetDown(true)
		for range 10 {
			password.Ping().Refused(503, "wordpress_unreachable")
		}
		token.Call("get_post", args{"id": id}).Fails("wordpress_unreachable")
		g.WP.SetDown(false)
		time.Sleep(time.Second)
		password.Ping().OK()
		token.Call("get_post", args{"id": id}).OK()
	})
}

func TestUserLockout(t *testing.T) {
	run(t, func(t *testing.T, g *gw) {
		right := g.Basic(g.WP.Editor)
		for _, spelling := range []string{"erika", "ERIKA", "Erika", "érika", " erika"} {
			g.Client(wordpress.Basic(spelling, "wrong")).Ping().Refused(401, "bad_password")
		}
		before := len(g.WP.Requests())
		equal(t, "Retry-After", right.Ping().Refused(429, "locked_out").Header.Get("Retry-After"), "600")
		equal(t, "requests to WordPress", len(g.WP.Requests()), before)
		equal(t, "events", g.Events(), []string{"lockout"})

		right.From(gatewaytest.Cafe).Ping().OK()
		g.Basic(g.WP.Author).Ping().OK()
		time.Sleep(599 * time.Second)
		right.Ping().Refused(429, "locked_out")
		time.Sleep(time.Second)
		right.Ping().OK()
	})
}

func TestAddressLockoutSparesAGoodToken(t *testing.T) {
	run(t, func(_ *testing.T, g *gw) {
		g.Configure(func(c *site.Endpoint) { c.Doors.IPLockout = ratelimit.Limit{Count: 3, Window: time.Minute} })
		good, junk := g.Token(g.WP.Editor).From("2001:db8::1"), g.Client("Bearer junk")
		for _, ip := range []string{"2001:db8::1", "2001:db8::2", "2001:db8::3"} {
			junk.From(ip).Ping().Refused(401, "bad_token")
		}
		junk.From("2001:db8::4").Ping().Refused(429, "locked_out")
		g.Basic(g.WP.Editor).From("2001:db8::4").Ping().Refused(429, "locked_out")
		junk.From("2001:db8:0:1::1").Ping().Refused(401, "bad_token")
		good.Ping().OK()
	})
}

func TestGuessesAtOnceGetNoMoreTriesThanOneByOne(t *testing.T) {
	run(t, func(t *testing.T, g *gw) {
		replies := make(chan string)
		for i := range 20 {
			go func() { replies <- g.Client(wordpress.Basic("erika", string(rune('a'+i)))).Ping().Reason }()
		}
		reasons := map[string]int{}
		for range 20 {
			reasons[<-replies]++
		}
		equal(t, "reasons", reasons, map[string]int{"bad_password": 5, "locked_out": 15})
		equal(t, "requests to WordPress", len(g.WP.Requests()), 5)
	})
}

func TestOrigins(t *testing.T) {
	run(t, func(_ *testing.T, g *gw) {
		g.Configure(func(c *site.Endpoint) { c.Origins = []string{"https://app.example"} })
		agent := g.Token(g.WP.Editor)
		for _, origin := range []string{gatewaytest.URL, "https://app.example"} {
			agent.Header = http.Header{"Origin": {origin}}
			agent.Ping().OK()
		}
		for _, origin := range []string{"https://other.example", "http://example.com", "null"} {
			agent.Header = http.Header{"Origin": {origin}}
			agent.Ping().Refused(403, "bad_origin")
		}
	})
}

func TestRequestsThatAreNoMessage(t *testing.T) {
	run(t, func(_ *testing.T, g *gw) {
		reader := g.Token(g.WP.Editor)
		reader.Send(http.MethodGet, nil).Refused(405, "bad_method")
		reader.Send(http.MethodPost, slices.Repeat([]byte(" "), 1<<20+1)).Refused(413, "too_large")
		reader.Header = http.Header{"Content-Type": {"text/plain"}}
		reader.Ping().Refused(415, "bad_content_type")
	})
}

func TestARefusalAndItsRecordAgree(t *testing.T) {
	run(t, func(t *testing.T, g *gw) {
		reply := g.Client(wordpress.Basic("erika", "wrong")).From(gatewaytest.Cafe).Ping()
		record := g.Records(audit.Filter{RequestID: reply.Str("request_id")})[0]
		equal(t, "the record", []string{record.Event, record.Outcome, record.Reason, record.User, record.IP},
			[]string{"sign_in", "refused", "bad_password", "erika", gatewaytest.Cafe})
	})
}
