package policy

import (
	"strings"
	"testing"

	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
)

func TestNamesAddUpAndCeilingsNarrow(t *testing.T) {
	roles, groups := Ceiling{Option: "role"}, Ceiling{Option: "group"}
	roles.Add("Author", Write)
	roles.Add("support", PII)
	groups.Add("staff", Write|Publish)
	access := Access{Allowed: All, Granted: All, Trusted: true}
	if access.Cap(Ceiling{}, nil); access.Held() != All {
		t.Errorf("with no ceiling the caller holds %s", access.Held())
	}
	if access.Cap(roles, []string{"author", "SUPPORT", "unnamed"}); access.Held() != Read|Write|PII {
		t.Errorf("with two roles the caller holds %s", access.Held())
	}
	if access.Cap(groups, []string{"staff"}); access.Held() != Read|Write {
		t.Errorf("under both ceilings the caller holds %s", access.Held())
	}
	for tier, option := range map[Tiers]string{Publish: "`role`", PII: "`group`"} {
		if reason := access.Lacks(tier); reason != fault.TierCapped || !strings.Contains(access.Explain(reason, Need{Base: tier}), option) {
			t.Errorf("%s: got %q, want the refusal of %s", tier, reason, option)
		}
	}
}
