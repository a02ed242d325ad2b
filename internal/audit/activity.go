package audit

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/caddywpmcp/caddy-wpmcp/internal/store"
)

// Activity is what the records of a site, or of one user on it, add up to.
type Activity struct {
	// Hours has one item for each hour asked for, and ends with the present one.
	Hours []Hour `json:"hours"`
	// LastCall is the time of the newest call that was not refused, or zero.
	LastCall time.Time `json:"last_call,omitzero"`
}

// Hour counts events, so a summed record adds its Count.
type Hour struct {
	Start time.Time `json:"start"`
	// Calls leaves out those that were refused.
	Calls    int `json:"calls"`
	Refusals int `json:"refusals"`
}

// maxHours is a year.
const maxHours = 366 * 24

// tallyKey has the user in lower case, or "" for the whole site.
type tallyKey struct {
	user string
	hour int64
}

type tally struct{ calls, refusals, lastCall int64 }

type tallies map[tallyKey]tally

func hourOf(t time.Time) int64 { return t.Unix() / 3600 }

func tallyOf(r *Record) tally {
	switch {
	case r.Outcome == Refused:
		return tally{refusals: int64(r.events())}
	case r.Event == EventCall:
		return tally{calls: int64(r.events()), lastCall: r.Time.UnixNano()}
	}
	return tally{}
}

func (t tally) plus(other tally) tally {
	return tally{t.calls + other.calls, t.refusals + other.refusals, max(t.lastCall, other.lastCall)}
}

func (all tallies) add(r *Record) {
	one, key := tallyOf(r), tallyKey{hour: hourOf(r.Time)}
	if one == (tally{}) {
		return
	}
	all[key] = all[key].plus(one)
	if key.user = strings.ToLower(r.User); key.user != "" {
		all[key] = all[key].plus(one)
	}
}

// encode sorts by user, so that a reader can stop after the one it wants.
func (all tallies) encode(data []byte) []byte {
	order := func(a, b tallyKey) int { return cmp.Or(cmp.Compare(a.user, b.user), cmp.Compare(a.hour, b.hour)) }
	for _, key := range slices.SortedFunc(maps.Keys(all), order) {
		data = appendNumber(appendText(data, key.user), key.hour)
		data = appendNumber(appendNumber(appendNumber(data, all[key].calls), all[key].refusals), all[key].lastCall)
	}
	return data
}

// chart adds up the tallies of one user, or of the site.
type chart struct {
	user  string
	first int64
	hours []tally
	total tally
}

func (c *chart) add(hour int64, one tally) {
	c.total = c.total.plus(one)
	if at := hour - c.first; at >= 0 && at < int64(len(c.hours)) {
		c.hours[at] = c.hours[at].plus(one)
	}
}

func (c *chart) addRecord(r *stored) {
	if c.user == "" || strings.ToLower(r.User) == c.user {
		c.add(hourOf(r.Time), tallyOf(&r.Record))
	}
}

func (c *chart) addSummary(entry store.Entry) (bool, error) {
	r := reader{rest: string(unsigned(entry.Value))}
	for r.number(); r.rest != ""; {
		user, hour, one := r.text(), r.signed(), tally{r.signed(), r.signed(), r.signed()}
		if user > c.user {
			break
		}
		if user == c.user {
			c.add(hour, one)
		}
	}
	return true, nil
}

// Activity counts the last hours of a site, or of one user if user is not "". It reads one summary
// for each thousand records.
func (t *Trail) Activity(ctx context.Context, site, user string, hours int) (Activity, error) {
	hours = min(max(hours, 1), maxHours)
	c := chart{user: strings.ToLower(strings.TrimSpace(user)), first: hourOf(time.Now()) - int64(hours) + 1, hours: make([]tally, hours)}
	heads, err := t.heads(ctx, site)
	if err != nil {
		return Activity{}, err
	}
	for _, h := range heads {
		if err := t.chart(ctx, h, &c); err != nil {
			return Activity{}, err
		}
	}
	var activity Activity
	for i, one := range c.hours {
		activity.Hours = append(activity.Hours, Hour{time.Unix((c.first+int64(i))*3600, 0).UTC(), int(one.calls), int(one.refusals)})
	}
	if c.total.lastCall != 0 {
		activity.LastCall = time.Unix(0, c.total.lastCall).UTC()
	}
	return activity, nil
}

func (t *Trail) chart(ctx context.Context, h *head, c *chart) error {
	for i, l := range h.lanes {
		summaries := store.Span{From: l.pruned.batch + 1, To: l.indexed.batch, Limit: 1024}
		if err := store.Walk(ctx, t.store, h.site, h.log(i)+store.SummarySuffix, summaries, c.addSummary); err != nil {
			return err
		}
		err := t.batches(ctx, h, i, store.Span{From: l.indexed.batch + 1, To: l.last.batch}, func(b *batch) bool {
			for r := range b.records() {
				if r.role == rolePlain {
					c.addRecord(r)
				}
			}
			return true
		})
		if err != nil {
			return err
		}
	}
	return t.openIntents(ctx, h, h.open, c.addRecord)
}
