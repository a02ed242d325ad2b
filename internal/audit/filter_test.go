package audit

import (
	"testing"

	"github.com/caddywpmcp/caddy-wpmcp/internal/store"
)

func TestFiltersByPostAgentAndChanges(t *testing.T) {
	onBothStores(t, func(t *testing.T, s store.Store) {
		trail := newTrail(t, s)
		var written []Record
		for i, c := range []struct{ client, target, tier, outcome, change string }{
			{"Claude", "post:7", "read", OK, ""},
			{"Claude", "proposal:7", "write", OK, "chg_a"},
			{"Cursor", "post:70", "dangerous", OK, ""},
			{"Cursor", "post:7", "publish", Refused, ""},
		} {
			r := call(i)
			r.Client, r.Target, r.Tiers, r.Outcome, r.Change = c.client, c.target, []string{c.tier}, c.outcome, c.change
			written = append(written, r)
			trail.write(&r)
			trail.stash()
		}
		for filter, places := range map[Filter][]int{
			{Target: " Page: 7"}: {3, 1, 0}, {Target: "7", Served: true}: {1, 0}, {Client: "cursor "}: {3, 2}, {Changes: true}: {2, 1},
		} {
			var want []Record
			for _, at := range places {
				want = append(want, written[at])
			}
			equal(t, requestIDs(trail.all(filter, 10)), requestIDs(want))
		}
	})
}
