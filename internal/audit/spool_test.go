package audit

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/caddywpmcp/caddy-wpmcp/internal/store"
)

// byHand ends the trail's goroutines, so that the test is its writer, and can drop it as a crash would.
func byHand(t *testing.T, s store.Store) *Trail {
	trail := newTrail(t, s)
	trail.Close()
	trail.queue.closed = false
	return trail
}

func crowd(trail *Trail, id int) {
	for i := range 2 * spoolSites {
		r := call(id)
		r.Site = fmt.Sprint(site, "/", i)
		trail.Write(r)
	}
}

func spoolEntries(s store.Store) (count int) {
	must(0, s.Scan(ctx, "", store.SpoolKind, func(string, []byte) error { count++; return nil }))
	return count
}

func TestSpooledRecordsSurviveACrashOnce(t *testing.T) {
	t.Parallel()
	s, shippedEarly, changed := newFile(t), site+"/0", call(1)
	changed.Site = site + "/1"
	before := newTrail(t, s)
	intent := must(before.Begin(ctx, changed))
	before.Close()

	crashed := byHand(t, s)
	crowd(crashed, 2)
	crashed.flushDue()
	crashed.Finish(intent, changed)
	for id := 3; id <= 4; id++ {
		crowd(crashed, id)
		crashed.flushDue()
		// A slow machine must not make the spool look due.
		crashed.spool.entries[0] = uint64(time.Now().UnixNano())
		if id == 3 {
			crashed.queue.barrier(shippedEarly)
			urgent, _ := crashed.queue.takeUrgent()
			crashed.flush(urgent)
		}
	}
	equal(t, spoolEntries(s), 2)

	// The first restart crashes too, after it has stored the records and before it has cleared the spool.
	again := byHand(t, s)
	again.flush(map[string][]*recordBatch{site: {{}}})
	restarted := newTrail(t, s)
	for of, want := range map[string][]string{shippedEarly: {"r4", "r3", "r2"}, changed.Site: {"r4", "r3", "r1", "r2"}, site + "/2": {"r4", "r3", "r2"}} {
		restarted.Flush()
		records := must(restarted.List(ctx, Query{Site: of})).Records
		equal(t, requestIDs(records), want)
		equal(t, slices.ContainsFunc(records, func(r Record) bool { return r.Outcome != OK }), false)
		equal(t, must(restarted.Verify(ctx, of)).Problems, []string{})
	}
	equal(t, spoolEntries(s), 0)
}

func TestSpoolIsEmptiedInTime(t *testing.T) {
	t.Parallel()
	s := newFile(t)
	trail := newTrail(t, s)
	trail.stash()
	crowd(trail, 1)
	for deadline := time.Now().Add(time.Minute); len(must(s.Sites(ctx))) < 2*spoolSites || spoolEntries(s) > 0; time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("the records did not reach their chains")
		}
	}
}
