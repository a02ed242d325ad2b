package audit

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"github.com/caddywpmcp/caddy-wpmcp/internal/store"
)

func targetsOf(targets ...string) Targets {
	var set TargetSet
	for _, target := range targets {
		kind, id, _ := strings.Cut(target, ":")
		set.Add(kind, id)
	}
	return set.Targets()
}

func TestTargetsAreWrittenCompactly(t *testing.T) {
	t.Parallel()
	equal(t, targetsOf(), "")
	equal(t, targetsOf("post:9", "post:3", "media:12", "post:1", "post:2", "post:2", "post:4"), "media:12 post:1-4,9")
	equal(t, targetsOf("widget:block-2", "widget:1-4", "widget:007", "template:my theme//a,b%"), "template:my%20theme//a%2Cb%25 widget:007,1%2D4,block-2")
	equal(t, Targets("media:12 post:1-4,900,901").Clip(23), "media:12 post:1-4 …")
	equal(t, Targets("media:12 post:1-4 …").Has("post:4"), true)
}

func TestTargetsHoldExactlyWhatWasAdded(t *testing.T) {
	t.Parallel()
	var universe []string
	for _, kind := range []string{"menu", "menu_item", "post"} {
		for _, id := range []string{"0", "01", "2-5", "5-2", "2%2D5", "a b", "a,b", "a:b", "é", "-", "99999999999999999999"} {
			universe = append(universe, kind+":"+id)
		}
		for id := range 12 {
			universe = append(universe, kind+":"+strconv.Itoa(id+1))
		}
	}
	random := rand.New(rand.NewPCG(1, 2))
	for range 300 {
		random.Shuffle(len(universe), func(i, j int) { universe[i], universe[j] = universe[j], universe[i] })
		in := random.IntN(len(universe))
		text := targetsOf(universe[:in]...)
		for i, target := range universe {
			if text.Has(target) != (i < in) {
				t.Fatalf("%q has %q: %t", text, target, text.Has(target))
			}
		}
		var again TargetSet
		again.AddAll(text)
		again.AddAll(text)
		equal(t, again.Targets(), text)
		equal(t, again.Len(), in)
		equal(t, OneTarget(universe[0]), targetsOf(universe[0]))
	}
}

func TestWhatWasReturnedIsStoredAndFound(t *testing.T) {
	onBothStores(t, func(t *testing.T, s store.Store) {
		trail := newTrail(t, s)
		one, list, links, odd, long := call(1), call(2), call(3), call(4), call(5)
		one.Returned, one.ReturnedCount = "post:1", 1
		list.Target, list.Detail, list.Returned, list.ReturnedCount = "", "revealed", "post:1-3,70 user:4", 5
		links.Target, links.ReturnedCount = "", 2
		odd.Target, odd.Detail = "", "a\x003 post:1"
		var many []string
		for i := range 1000 {
			many = append(many, fmt.Sprint("pattern:theme/pattern-", i))
		}
		long.Target, long.Returned, long.ReturnedCount = "", targetsOf(many...), 1000
		for _, r := range []Record{one, list, links, odd, long} {
			trail.Write(r)
		}
		for i := range 2 * segmentRecords { // The records above are then read through the index.
			filler := call(100 + i)
			filler.Target = "post:5000"
			trail.Write(filler)
		}
		trail.maintained()
		found := func(id string) Record { return trail.all(Filter{RequestID: id}, 0)[0] }
		for _, want := range []Record{one, list, links} {
			got := found(want.RequestID)
			want.ID, want.Time = got.ID, got.Time
			equal(t, got, want)
		}
		equal(t, found("r4").Detail, "a 3 post:1")
		if got := found("r5"); len(got.Returned) > maxTargetsBytes || !strings.HasSuffix(string(got.Returned), clipped) || got.ReturnedCount != 1000 {
			t.Errorf("a list that is too long is stored as %d bytes, with the count %d", len(got.Returned), got.ReturnedCount)
		}
		for target, want := range map[string][]string{"1": {"r2", "r1"}, " Page: 2": {"r2"}, "user:4": {"r2"}, "post:4": nil, "post:7": nil, "pattern:theme/pattern-10": {"r5"}} { //nolint:gocritic // As people type it.
			equal(t, requestIDs(trail.all(Filter{Target: target}, 0)), want)
		}
		intact(t, trail, 5+2*segmentRecords)
	})
}

// A node of the first release indexes and prunes the same chain, so it must find the same fields in the same places.
func TestAReadsRecordKeepsTheLayoutOfFormat1(t *testing.T) {
	t.Parallel()
	r := call(1)
	plain := appendRecord(nil, &r, rolePlain)
	r.Returned, r.ReturnedCount = "post:1", 1
	equal(t, len(appendRecord(nil, &r, rolePlain)), len(plain)+2)

	r.Returned, r.ReturnedCount = "post:1-3", 3
	old := call(1)
	old.Detail = "\x003 post:1-3"
	equal(t, appendRecord(nil, &r, rolePlain), appendRecord(nil, &old, rolePlain))
}
