package audit

import (
	"bytes"
	"testing"
	"time"

	"github.com/caddywpmcp/caddy-wpmcp/internal/store"
)

// tamperer has write access to the store, and no key.
type tamperer struct {
	store.Store
	head *head
}

func (x tamperer) entries(log string) []store.Entry {
	return must(x.Read(ctx, site, log, store.Span{To: store.MaxSeq, Limit: 1000}))
}

// rewrite replaces a log by what edit makes of it.
func (x tamperer) rewrite(log string, edit func([]store.Entry) []store.Entry) {
	entries, scratch := edit(x.entries(log)), store.Key{Site: site, Kind: "scratch"}
	for _, err := range x.Apply(ctx, []store.Change{{Key: scratch, Trim: []store.Trim{{Log: log, Through: store.MaxSeq}}}, {Key: scratch, Add: entries}}) {
		must(0, err)
	}
}

func (x tamperer) calls(edit func([]store.Entry) []store.Entry) {
	x.rewrite(x.head.log(laneCalls), edit)
}

func (x tamperer) dropNewestAndMendHead() {
	x.calls(func(e []store.Entry) []store.Entry {
		end := &x.head.lanes[laneCalls].last
		end.batch, end.mac, end.records = e[len(e)-2].Seq, macOf(e[len(e)-2].Value), end.records-1
		return e[:len(e)-1]
	})
	old := must(x.Get(ctx, liveKey(site)))
	must(0, x.Put(ctx, liveKey(site), append(x.head.encode(), old[len(old)-signatureBytes:]...), 0))
}

func editUser(e []store.Entry) []store.Entry {
	e[1].Value = bytes.Replace(e[1].Value, []byte("alice"), []byte("carol"), 1)
	return e
}

// filledTrail is indexed and pruned, and ends with a batch of one record.
func filledTrail(t *testing.T) (*Trail, tamperer) {
	s := newFile(t)
	trail := newTrail(t, s)
	trail.limit(0, 1200)
	for id := range 1500 {
		trail.Write(call(id))
	}
	trail.maintained()
	trail.Write(call(1500))
	intact(t, trail, 1501-2*batchSpan)
	return trail, tamperer{s, must(trail.readHeads(ctx, site))[0]}
}

func TestVerifyFindsTampering(t *testing.T) {
	t.Parallel()
	edit := func(f func([]store.Entry) []store.Entry) func(tamperer) { return func(x tamperer) { x.calls(f) } }
	for name, c := range map[string]struct {
		tamper func(tamperer)
		words  string
	}{
		"edited":         {edit(editUser), "was edited or moved"},
		"garbled":        {edit(func(e []store.Entry) []store.Entry { e[2].Value = []byte("x"); return e }), "was edited or moved"},
		"oldest removed": {edit(func(e []store.Entry) []store.Entry { return e[1:] }), "removed before"},
		"middle removed": {edit(func(e []store.Entry) []store.Entry { return append(e[:3], e[4:]...) }), "removed before"},
		"newest removed": {edit(func(e []store.Entry) []store.Entry { return e[:len(e)-1] }), "the newest calls"},
		"all removed":    {edit(func([]store.Entry) []store.Entry { return nil }), "the newest calls"},
		"reordered":      {edit(func(e []store.Entry) []store.Entry { e[1].Seq, e[2].Seq = e[2].Seq, e[1].Seq; return e }), "was edited or moved"},
		"repeated":       {edit(func(e []store.Entry) []store.Entry { again := e[1]; again.Seq++; return append(e, again) }), "was edited or moved"},
		"head mended":    {tamperer.dropNewestAndMendHead, "chain"},
		"head garbled":   {func(x tamperer) { must(0, x.Put(ctx, liveKey(site), []byte("x"), 0)) }, "no head"},
		"head removed":   {func(x tamperer) { must(0, x.Delete(ctx, liveKey(site))) }, "no head"},
		"index removed": {func(x tamperer) {
			x.rewrite(x.head.log(laneCalls)+store.IndexSuffix, func([]store.Entry) []store.Entry { return nil })
		}, "may leave records out"},
		"summary edited": {func(x tamperer) {
			x.rewrite(x.head.log(laneCalls)+store.SummarySuffix, func(e []store.Entry) []store.Entry { e[0].Value[3]++; return e })
		}, "may leave records out"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			trail, x := filledTrail(t)
			c.tamper(x)
			altered(t, trail, c.words)
			// The gateway goes on working, and that does not wipe out the evidence.
			trail.change(call(-1))
			trail.Write(call(-2))
			equal(t, trail.all(Filter{}, MaxPage)[0].RequestID, "r-2")
			altered(t, trail, "")
		})
	}
}

func TestPruningKeepsTheEvidence(t *testing.T) {
	t.Parallel()
	trail, x := filledTrail(t)
	x.calls(editUser)
	trail.limit(time.Hour, 10)
	trail.maintained()
	equal(t, len(trail.all(Filter{User: "carol"}, 0)), 0)
	altered(t, trail, "had been altered")
}

func TestAnotherSitesTrailDoesNotFit(t *testing.T) {
	t.Parallel()
	trail, x := filledTrail(t)
	key := liveKey(otherSite)
	must(0, x.Apply(ctx, []store.Change{{Key: key, Next: must(x.Get(ctx, liveKey(site))), Add: x.entries(x.head.log(laneCalls))}})[0])
	equal(t, len(must(trail.Verify(ctx, otherSite)).Problems) > 10, true)
}

func TestTrailVerifiesAfterRotationAndImport(t *testing.T) {
	onBothStores(t, func(t *testing.T, target store.Store) {
		source := newFile(t)
		old, used := newTrail(t, source, "old"), newTrail(t, target, "new", "old")
		move := func(from, to *Trail) int {
			var file bytes.Buffer
			from.maintained()
			must(0, store.Export(ctx, from.store, &file))
			return must(store.Import(ctx, to.store, &file, to.keys.Fits)).Chains
		}
		for id := range 1100 {
			old.Write(call(id))
		}
		used.change(call(-1))
		equal(t, move(old, used), 1)
		intact(t, used, 1101)
		// A rehearsal does no harm: the second import adds what is new, and a third nothing.
		old.change(call(1100))
		equal(t, [3]int{move(old, used), move(old, used), move(used, used)}, [3]int{1, 0, 0})

		rotated := newTrail(t, target, "new")
		rotated.Write(call(-2))
		intact(t, rotated, 1103)
		ids := requestIDs(rotated.all(Filter{}, 2))
		equal(t, append(ids[:4], ids[1102:]...), []string{"r-2", "r-1", "r1100", "r1099", "r0"})

		restored := newTrail(t, newFile(t), "new")
		equal(t, move(rotated, restored), 2)
		intact(t, restored, 1103)
		restored.limit(time.Nanosecond, 0)
		restored.maintained()
		equal(t, must(restored.store.Logs(ctx, site)), nil)
	})
}

func FuzzStoredBytes(f *testing.F) {
	r := call(1)
	f.Add(append(appendRecord([]byte{0, 0}, &r, rolePlain), make([]byte, signatureBytes)...))
	f.Add(append(newHead(site).encode(), make([]byte, signatureBytes)...))
	f.Fuzz(func(t *testing.T, value []byte) {
		if h := decodeHead(site, value); h != nil {
			equal(t, decodeHead(site, append(h.encode(), make([]byte, signatureBytes)...)), h)
		}
		indexed := newSegment(mark{})
		indexed.add(decodeBatch(store.Entry{Seq: 1, Value: value}))
		equal(t, int(indexed.to.records)+len((&Filter{}).candidates(value)) <= len(value), true)
		must((&chart{}).addSummary(store.Entry{Value: value}))
	})
}
