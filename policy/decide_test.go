package policy

import (
	"math/rand/v2"
	"net/netip"
	"strings"
	"testing"

	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
)

func TestDecideNamesTheFirstObstacle(t *testing.T) {
	open := Access{Allowed: All, Granted: All, Trusted: true, Capabilities: Capabilities{"edit_posts": true}}
	need := Need{Tool: "create_post", Base: Write, Capabilities: []string{"edit_pages", "edit_posts"}}
	for name, row := range map[string]struct {
		change func(*Access, *Need)
		want   fault.Reason
		words  string
	}{
		"all is held":           {func(*Access, *Need) {}, "", ""},
		"base tier not allowed": {func(a *Access, _ *Need) { a.Allowed = Read }, fault.ToolNotOffered, "`allow`"},
		"left out by tools":     {func(a *Access, _ *Need) { a.SiteTools.Except = Patterns{"create_*"} }, fault.ToolNotOffered, "`tools`"},
		"not among only":        {func(a *Access, _ *Need) { a.SiteTools.Only = Patterns{"get_*"} }, fault.ToolNotOffered, "`tools`"},
		"switched off":          {func(a *Access, _ *Need) { a.SwitchedOff = []string{"create_post"} }, fault.ToolNotOffered, "console"},
		"other tools granted":   {func(a *Access, _ *Need) { a.CredentialTools = Patterns{"get_*"} }, fault.ToolNotGranted, "get_*"},
		"added tier not allowed": {
			func(a *Access, n *Need) { a.Allowed, n.Added = Read|Write, Publish }, fault.TierNotAllowed, "the publish tier",
		},
		"publish implies no write": {func(a *Access, _ *Need) { a.Granted = Read | Publish | Dangerous }, fault.TierNotGranted, "the write tier"},
		"three tiers are missing": {
			func(a *Access, n *Need) { a.Granted, n.Added = Read, PII|Publish }, fault.TierNotGranted, "the pii, write and publish tiers",
		},
		"untrusted": {
			func(a *Access, _ *Need) { a.Trusted, a.Address.IP = false, netip.MustParseAddr("192.0.2.7") }, fault.UntrustedAddress, "192.0.2.7",
		},
		"no capability": {func(a *Access, _ *Need) { a.Capabilities = nil }, fault.MissingCapability, "edit_pages or edit_posts"},
	} {
		access, need := open, need
		row.change(&access, &need)
		got := access.Decide(need)
		if words := access.Explain(got, need); got != row.want || !strings.Contains(words, row.words) {
			t.Errorf("%s: got %q (%s), want %q with %q", name, got, words, row.want, row.words)
		}
	}
}

func TestTakingAwayNeverAllowsMore(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	tiers := func() Tiers { return Tiers(random.IntN(int(All)+1) | random.IntN(int(All)+1)) }
	passed := 0
	for range 20000 {
		access := Access{Allowed: tiers(), Granted: tiers(), Trusted: random.IntN(4) > 0, Capabilities: Capabilities{"x": random.IntN(4) > 0}}
		need := Need{Tool: "t", Base: 1 << random.IntN(5), Added: All &^ tiers(), Capabilities: []string{"x"}}
		less := access
		less.Allowed &= tiers()
		less.Granted &= tiers()
		less.Trusted = less.Trusted && random.IntN(4) > 0
		if less.Decide(need) != "" {
			continue
		}
		passed++
		if access.Decide(need) != "" {
			t.Fatalf("%+v passes under %+v and not under the wider %+v", need, less, access)
		}
		if !less.Held().Has(need.Base|need.Added) || !less.Trusted && need.Base|need.Added != Read {
			t.Fatalf("%+v passes under %+v, which does not hold it", need, less)
		}
		if need.Added = 0; less.Decide(need) != "" {
			t.Fatalf("%+v can be called under %+v and is not listed", need, less)
		}
	}
	if passed < 500 {
		t.Fatalf("only %d cases passed, too few to show anything", passed)
	}
}

func TestListsAreReadAsPeopleWriteThem(t *testing.T) {
	if tiers, err := ParseTiers(" Read, WRITE ", "pii"); err != nil || tiers != Read|Write|PII {
		t.Errorf("got %v, %v", tiers, err)
	}
	if _, err := ParseTiers("read,wrtie"); err == nil || !strings.Contains(err.Error(), `"wrtie"`) {
		t.Errorf("a misspelt tier gave %v", err)
	}
	if patterns, err := ParsePatterns("List_*, get_post"); err != nil || !patterns.Match("list_posts") || patterns.Match("get_posts") {
		t.Errorf("got %v, %v", patterns, err)
	}
	for _, bad := range []string{"acme/get-report", "a[b]c", `a\b`} {
		if _, err := ParsePatterns(bad); err == nil {
			t.Errorf("%q was taken for a pattern", bad)
		}
	}
}

func TestRanges(t *testing.T) {
	ranges, err := ParseRanges("192.0.2.9/24, 2001:db8::1", "::ffff:198.51.100.0/120 Private_Ranges")
	if err != nil {
		t.Fatal(err)
	}
	for ip, want := range map[string]bool{"192.0.2.200": true, "2001:db8::1": true, "2001:db8::2": false, "198.51.100.3": true, "10.1.2.3": true, "203.0.113.1": false} {
		if got := (Address{IP: netip.MustParseAddr(ip)}).In(ranges); got != want {
			t.Errorf("%s: got %v", ip, got)
		}
	}
	if (Address{IP: netip.MustParseAddr("10.1.2.3"), Unreliable: "forged"}).In(ranges) || (Address{}).In(ranges) {
		t.Error("a doubtful or unknown address is in a range")
	}
	if got := (Address{IP: netip.MustParseAddr("2001:db8:1:2:3:4:5:6")}).Bucket(); got != "2001:db8:1:2::/64" {
		t.Errorf("IPv6 counts by %s", got)
	}
}
