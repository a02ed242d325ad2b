package audit

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/store"
)

// skewed makes low numbers common and high ones rare.
func skewed(random *rand.Rand, most int) int {
	return random.IntN(random.IntN(random.IntN(most)+1) + 1)
}

func randomRecord(random *rand.Rand, id int, at time.Time) Record {
	r := call(id)
	r.Time, r.User, r.Connection = at, fmt.Sprint([]string{"user", "User"}[id%2], skewed(random, 30)), fmt.Sprint("c", skewed(random, 90))
	r.Tool, r.IP = fmt.Sprint("tool", skewed(random, 40)), fmt.Sprint("192.0.2.", skewed(random, 250))
	r.Outcome = []string{OK, Error, Refused}[skewed(random, 3)]
	r.Event = []string{EventCall, EventAdmin, EventSignIn, EventRequest}[skewed(random, 4)]
	if id%3 == 0 {
		r.Change = "change"
	}
	return r
}

func randomFilter(random *rand.Rand, records []Record) (f Filter) {
	pick := func() Record { return records[random.IntN(len(records))] }
	for range random.IntN(4) {
		[]func(){
			func() { f.User = strings.ToLower(pick().User) }, func() { f.Connection = pick().Connection }, func() { f.Tool = pick().Tool },
			func() { f.IP = pick().IP }, func() { f.Outcome = pick().Outcome }, func() { f.Event = pick().Event },
			func() { f.RequestID = pick().RequestID }, func() { f.User = "nobody" },
			func() { f.Since, f.Until = pick().Time, time.Time{} }, func() { f.Until = pick().Time; f.Since = f.Until.Add(-9 * time.Hour) },
		}[random.IntN(10)]()
	}
	return f
}

func TestQueriesAgreeWithAPlainList(t *testing.T) {
	onBothStores(t, func(t *testing.T, s store.Store) {
		random, trail := rand.New(rand.NewPCG(1, 2)), newTrail(t, s)
		var written []Record
		for id, start := 0, time.Now().Add(-48*time.Hour); id < 6000; id++ {
			written = append(written, randomRecord(random, id, start.Add(time.Duration(id*28+random.IntN(90))*time.Second)))
			if trail.write(&written[id]); random.IntN(60) == 0 || id%1000 < 8 {
				trail.stash()
			}
		}
		trail.maintained()
		intact(t, trail, len(written))
		for range 60 {
			f, pageSize := randomFilter(random, written), 200+random.IntN(900)
			want := requestIDs(slices.DeleteFunc(slices.Clone(written), func(r Record) bool { return !f.matches(&r) }))
			if len(want) < 100 {
				pageSize = 1 + random.IntN(9)
			}
			equal(t, followed(trail, f, pageSize), want)
			slices.Reverse(want)
			equal(t, requestIDs(trail.all(f, pageSize)), want)
		}
		for _, user := range []string{"", "USER0", "user7", "nobody"} {
			got := must(trail.Activity(ctx, site, user, 30))
			equal(t, got, activityOf(written, user, got.Hours[0].Start, 30))
		}
	})
}

func followed(trail *Trail, f Filter, pageSize int) (ids []string) {
	for q := (Query{Site: site, Filter: f, Limit: pageSize}); ; {
		page := must(trail.Follow(ctx, q))
		if ids, q.Cursor = append(ids, requestIDs(page.Records)...), page.Newer; len(page.Records) == 0 {
			return ids
		}
	}
}

func activityOf(records []Record, user string, first time.Time, hours int) (a Activity) {
	for i := range hours {
		a.Hours = append(a.Hours, Hour{Start: first.Add(time.Duration(i) * time.Hour)})
	}
	for _, r := range records {
		if user != "" && !strings.EqualFold(user, r.User) {
			continue
		}
		hour := &Hour{}
		if at := int(r.Time.Truncate(time.Hour).Sub(first).Hours()); at >= 0 && at < hours {
			hour = &a.Hours[at]
		}
		if r.Outcome == Refused {
			hour.Refusals++
		} else if r.Event == EventCall {
			if hour.Calls++; r.Time.After(a.LastCall) {
				a.LastCall = r.Time.UTC()
			}
		}
	}
	return a
}

func TestFollowGoesOnFromAList(t *testing.T) {
	t.Parallel()
	trail := newTrail(t, newFile(t))
	q := Query{Site: site, Cursor: must(trail.List(ctx, Query{Site: site})).Newer}
	for id := range 3 {
		trail.Write(call(id))
		trail.stash()
		page := must(trail.Follow(ctx, q))
		equal(t, requestIDs(page.Records), []string{fmt.Sprint("r", id)})
		equal(t, page.Newer, must(trail.List(ctx, Query{Site: site, Limit: 1})).Newer)
		q.Cursor = page.Newer
	}
}

func TestFiltersAreReadAsPeopleTypeThem(t *testing.T) {
	t.Parallel()
	trail, r := newTrail(t, newFile(t)), call(1)
	r.Event, r.IP = EventSignIn, "2001:db8::1"
	trail.Write(r)
	equal(t, len(trail.all(Filter{User: " Alice ", Outcome: "OK", Event: "Sign-In", IP: "[2001:DB8:0::1]"}, 0)), 1)
	for words, q := range map[string]Query{
		"use ok, error or refused": {Filter: Filter{Outcome: "denied"}},
		"use call, request":        {Filter: Filter{Event: "login"}},
		"not an IP address":        {Filter: Filter{IP: "192.0.2.0/24"}},
		"swap the two":             {Filter: Filter{Since: time.Now(), Until: time.Now().Add(-time.Hour)}},
		"not a cursor":             {Cursor: "page-2"},
	} {
		_, err := trail.List(ctx, q)
		equal(t, fault.Is(err, fault.BadRequest) && strings.Contains(err.Error(), words), true)
	}
}

func TestSizeBoundSparesChanges(t *testing.T) {
	onBothStores(t, func(t *testing.T, s store.Store) {
		trail := newTrail(t, s)
		trail.limit(0, 1500)
		trail.change(call(-1))
		for id := range 4000 {
			trail.Write(call(id))
		}
		for range 4000 {
			trail.write(&Record{Site: site, Event: EventRequest, Outcome: Refused})
		}
		trail.maintained()
		calls, refusals := trail.all(Filter{Event: EventCall}, MaxPage), trail.all(Filter{Event: EventRequest}, MaxPage)
		for _, kept := range []int{len(calls) - 1, len(refusals)} {
			equal(t, kept >= 1500 && kept < 1500+batchSpan, true)
		}
		equal(t, [2]string{calls[0].RequestID, calls[len(calls)-1].RequestID}, [2]string{"r3999", "r-1"})
		intact(t, trail, len(calls)+len(refusals))
	})
}

func TestOldRecordsLeaveNothingBehind(t *testing.T) {
	onBothStores(t, func(t *testing.T, s store.Store) {
		trail := newTrail(t, s)
		for _, age := range []time.Duration{9 * time.Hour, 2 * time.Hour} {
			r := call(0)
			r.Time = time.Now().Add(-age)
			must(trail.Begin(ctx, r))
			for range 1100 {
				trail.Write(r)
			}
			trail.maintained()
		}
		trail.limit(5*time.Hour, 0)
		equal(t, len(trail.all(Filter{}, MaxPage)), 1101)
		trail.maintained()
		intact(t, trail, 1101)

		trail.limit(time.Hour, 0)
		trail.maintained()
		equal(t, len(must(s.Sites(ctx)))+len(must(s.Logs(ctx, site))), 0)
		trail.Write(call(1))
		intact(t, trail, 1)
	})
}
