package gateway_test

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/caddywpmcp/caddy-wpmcp/internal/admin"
	"github.com/caddywpmcp/caddy-wpmcp/internal/audit"
	"github.com/caddywpmcp/caddy-wpmcp/internal/gatewaytest"
	"github.com/caddywpmcp/caddy-wpmcp/internal/site"
	"github.com/caddywpmcp/caddy-wpmcp/internal/tools/builtin"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wptest"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
	"github.com/caddywpmcp/caddy-wpmcp/policy/rule"
	"github.com/caddywpmcp/caddy-wpmcp/ratelimit"
)

// Two sites are alike in content, policy and connection. One gets a series of calls directly, and the other through a hub
// whose connection to a third site may do anything. They must answer alike, and end alike.
func TestAHubAddsNoRight(t *testing.T) {
	t.Parallel()
	seen := make(chan string, 10_000)
	t.Run("seeds", func(t *testing.T) {
		for seed := range uint64(30) {
			t.Run(fmt.Sprint(seed), func(t *testing.T) {
				run(t, func(t *testing.T, g *gw) { compareWithDirect(t, g, rand.New(rand.NewPCG(seed, 17)), seen) })
			})
		}
	})
	close(seen)
	counts := map[string]int{}
	for reason := range seen {
		counts[reason]++
	}
	for _, reason := range []string{
		"", "changed", "tier_not_granted", "tier_not_allowed", "tool_not_granted", "unknown_tool", "untrusted_address", "wrong_address", "missing_capability",
		"denied_by_rule", "approval_required", "rate_limited", "paused", "writes_paused", "revoked", "expired", "suspended", "door_closed",
	} {
		if counts[reason] == 0 {
			t.Errorf("no call ended with %q: %v", reason, counts)
		}
	}
}

func pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

// rarely gives the zero value three times in four.
func rarely[T any](r *rand.Rand, choices ...T) (none T) {
	return pick(r, none, none, none, pick(r, choices...))
}

func randomTiers(r *rand.Rand) policy.Tiers {
	return policy.Read | policy.Tiers(r.Uint32()|r.Uint32())&policy.All
}

func randomPolicy(t *testing.T, r *rand.Rand) func(*site.Endpoint) {
	allow, approval, except := randomTiers(r), rarely(r, policy.Write, policy.Publish, policy.PII), rarely(r, policy.Patterns{"get_*"}, policy.Patterns{"*_post"})
	quota, privacy, tokens := rarely(r, 2, 5), pick(r, policy.Privacy(0), 1, 2), r.IntN(10) > 0
	program, err := rule.Compile(pick(r, "false", "false", `door == "token" && client == "Agent" && tool == "update_post"`, `ip == "`+gatewaytest.Cafe+`"`))
	equal(t, "the rule's error", err, nil)
	return func(config *site.Endpoint) {
		config.Allow, config.Approval.Tiers, config.Tools.Except, config.Privacy, config.Doors.Token = allow, approval, except, privacy, tokens
		config.Quotas = []site.Quota{{Scope: site.PerCredential, Limit: ratelimit.Limit{Count: quota, Window: time.Minute}}}
		config.Plugins.Rules = []site.Rule{{Name: "1", Program: program}}
	}
}

func randomCall(r *rand.Rand, posts []int, comment int) (tool string, arguments args) {
	id, text := pick(r, posts...), fmt.Sprint("Text ", r.IntN(100))
	calls := []struct {
		tool      string
		arguments args
	}{
		{"get_post", args{"id": id}},
		{"list_posts", args{"status": pick(r, "draft", "private", "publish")}},
		{"list_comments", args{"reveal": pick(r, true, false)}},
		{"list_users", args{}},
		{"get_settings", args{}},
		{"create_post", args{"title": text, "status": pick(r, "draft", "publish")}},
		{"update_post", args{"id": id, "title": text}},
		{"update_post", args{"id": id, "status": pick(r, "draft", "publish", "private")}},
		{"update_post", args{"id": id, "content": "<script>" + text + "</script>"}},
		{"delete_post", args{"id": id, "confirm": pick(r, true, false)}},
		{"moderate_comment", args{"id": comment, "status": pick(r, "approved", "spam")}},
		{pick(r, builtin.Catalogue().All()...).Name, args{}},
	}
	call := pick(r, calls...)
	if r.IntN(8) == 0 {
		return "job_start", args{"tool": call.tool, "arguments": call.arguments}
	}
	return call.tool, call.arguments
}

// randomEvent is something that befalls a site between calls.
func randomEvent(t *testing.T, r *rand.Rand, role int) func(*gw) {
	ctx, configure, writes := t.Context(), randomPolicy(t, r), r.IntN(3) > 0
	switch chance := r.IntN(200); {
	case chance < 20:
		return func(s *gw) { s.Configure(configure) }
	case chance < 28:
		return func(s *gw) { s.Must(admin.Pause(ctx, s.Operator(), admin.Pausing{Writes: writes})) }
	case chance < 50:
		return func(s *gw) { s.Must(admin.Resume(ctx, s.Operator(), struct{}{})) }
	case chance < 54:
		return func(s *gw) { s.Must(admin.SwitchTool(ctx, s.Operator(), "get_post", writes)) }
	case chance == 54:
		return func(s *gw) { s.Must(admin.Revoke(ctx, s.Operator(), admin.Revocation{All: true})) }
	case chance == 55:
		return func(s *gw) { s.WP.RevokePasswords(userOf(s, role)) }
	}
	return func(*gw) {}
}

func userOf(s *gw, role int) wptest.User {
	return []wptest.User{s.WP.Admin, s.WP.Editor, s.WP.Author, s.WP.Contributor}[role]
}

// ownToSite matches what the two sites cannot have in common: their names, and ids that are random.
var ownToSite = regexp.MustCompile(`(direct|viahub)\.example|(id|version):[\w.-]{8,}|\b(chg|job|apr|set)_\w+`)

func compareWithDirect(t *testing.T, g *gw, r *rand.Rand, seen chan<- string) {
	twins, role := []*gw{g.Neighbour("https://direct.example"), g.Neighbour("https://viahub.example")}, r.IntN(4)
	terms := admin.NewConnection{
		Tiers: randomTiers(r).Names(), Tools: rarely(r, []string{"get_*", "update_post"}), IPs: rarely(r, []string{gatewaytest.Office}),
		RateLimit: rarely(r, 3), ExpiresIn: rarely[int64](r, 300),
	}
	var agents []gatewaytest.Agent
	var posts []int
	var comment int
	configure := randomPolicy(t, r)
	for _, s := range twins {
		posts = []int{draft(s), live(s), s.WP.AddPost(wptest.Post{Status: "private", Title: "Secret"}), s.WP.AddPost(wptest.Post{Status: "draft", Author: userOf(s, role).ID})}
		comment = s.WP.AddComment(wptest.Comment{Post: posts[1]})
		agents = append(agents, s.TokenFor(userOf(s, role), terms))
		s.Configure(configure)
	}
	hub := g.Hub(g, twins[1]).HubToken(admin.NewHub{}, g.Token(g.WP.Admin, policy.All.Names()...), agents[1])
	plain := func(value any) string { return ownToSite.ReplaceAllString(fmt.Sprint(value), "") }

	for range 40 {
		event := randomEvent(t, r, role)
		event(twins[0])
		event(twins[1])
		tool, arguments := randomCall(r, posts, comment)
		from := pick(r, gatewaytest.Office, gatewaytest.Office, gatewaytest.Cafe)
		what, routed, reason, result := fmt.Sprint(tool, arguments, " from ", from), on(twins[1], arguments), "reason", ""
		if builtin.Catalogue().Find(tool) != nil && builtin.Catalogue().Find(tool).Hints.ReadOnly && r.IntN(2) == 0 {
			routed["site"], routed["sites"], reason, result = nil, []string{twins[1].WP.URL}, "items.0.reason", "items.0.result"
		}
		direct, through := agents[0].From(from).Call(tool, arguments), hub.From(from).Call(tool, routed)
		equal(t, "the reason of "+what, through.Str(reason), direct.Str("reason"))
		if seen <- direct.Reason; direct.Reason == "" && tool != "job_start" {
			equal(t, "the result of "+what, plain(through.Get(result)), plain(direct.Get("")))
		}
		time.Sleep(pick(r, time.Second, time.Second, 30*time.Second)) // Jobs end meanwhile.
	}

	var ends [2][]string
	for i, s := range twins {
		for _, request := range s.WP.Requests() {
			if request.Method != http.MethodGet && !strings.Contains(request.Route, "application-passwords") {
				ends[i] = append(ends[i], fmt.Sprint(request.Method, request.Route, string(request.Body)))
				seen <- "changed"
			}
		}
		ends[i] = append(ends[i], fmt.Sprint(s.WP.Posts(), s.WP.Comment(comment)))
		var records []string
		for _, record := range s.Records(audit.Filter{Event: audit.EventCall, Outcome: audit.OK}) {
			records = append(records, fmt.Sprint(record.Tool, record.Tiers, record.User, record.IP))
		}
		slices.Sort(records) // A job may end before the call that started it.
		ends[i] = append(ends[i], records...)
	}
	equal(t, "what the sites were sent, hold and recorded", ends[1], ends[0])
	equal(t, "changes on the third site", len(g.WP.Posts()), 0)
}
