package audit

import (
	"context"
	"encoding/binary"
	"fmt"
	"strings"
	"time"

	"github.com/caddywpmcp/caddy-wpmcp/internal/store"
)

// maxProblems keeps the report on a ruined trail short.
const maxProblems = 100

// Report is the result of Verify. The trail is intact if it has no problems.
type Report struct {
	// Records is how many were checked. A finished change counts once.
	Records int `json:"records"`
	// Head names the newest record, and its chain's state. Kept elsewhere, it shows a later rollback.
	Head     string   `json:"head,omitzero"`
	Problems []string `json:"problems"`
}

type verifier struct {
	*Trail
	signer *signer
	report Report
}

// Verify looks for records of site that were edited, removed or reordered.
func (t *Trail) Verify(ctx context.Context, site string) (Report, error) {
	if err := t.settle(ctx, site); err != nil {
		return Report{}, err
	}
	s, err := newSigner(ctx, t.keys)
	if err != nil {
		return Report{}, err
	}
	unlock, err := t.store.Lock(ctx, store.PruneLock(site))
	if err != nil {
		return Report{}, err
	}
	defer unlock()
	// Logs are listed before heads, so that a chain that starts meanwhile does not look headless.
	logs, err := t.store.Logs(ctx, site)
	if err != nil {
		return Report{}, err
	}
	v := verifier{t, s, Report{Problems: []string{}}}
	chains := map[string]bool{}
	err = t.store.Scan(ctx, site, store.HeadKind, func(id string, value []byte) error {
		h := decodeHead(site, value)
		if h == nil {
			v.problem("the head %q is unreadable", id)
			return nil
		}
		chains[chainName(h.chain)], v.report.Head = true, position{h.chain, h.last}.String()
		return v.chain(ctx, h, value)
	})
	for _, log := range logs {
		if chain, _, _ := strings.Cut(log, " "); !chains[chain] && log != store.Register {
			chains[chain] = true
			v.problem("chain %s has records but no head: the head was removed, or an import has not finished", chain)
		}
	}
	return v.report, err
}

func (v *verifier) problem(format string, args ...any) {
	if len(v.report.Problems) < maxProblems {
		v.report.Problems = append(v.report.Problems, fmt.Sprintf(format, args...))
	}
}

func (v *verifier) chain(ctx context.Context, h *head, value []byte) error {
	sound, err := v.signer.check(ctx, signedAt{site: h.site}, value)
	if err != nil {
		return err
	}
	if !sound {
		v.problem("the head of chain %s was edited", chainName(h.chain))
	}
	if h.alteredWithin(v.config.Load().retention) {
		v.problem("at %s the gateway found that chain %s had been altered", time.Unix(0, h.altered).UTC().Format(time.RFC3339), chainName(h.chain))
	}
	v.report.Records += len(h.open)
	for lane := range laneCount {
		if err := v.lane(ctx, h, lane); err != nil {
			return err
		}
		for _, suffix := range []string{store.IndexSuffix, store.SummarySuffix} {
			if err := v.index(ctx, h, h.lanes[lane], h.log(lane)+suffix); err != nil {
				return err
			}
		}
	}
	return nil
}

func (v *verifier) lane(ctx context.Context, h *head, lane int) error {
	at, end := h.lanes[lane].pruned, h.lanes[lane].last
	span := store.Span{From: at.batch + 1, To: end.batch, Limit: readBatches}
	err := store.Walk(ctx, v.store, h.site, h.log(lane), span, func(entry store.Entry) (bool, error) {
		b, last := decodeBatch(entry), entry.Seq
		for r := range b.records() {
			if last = r.seq; r.role == rolePlain {
				v.report.Records++
			}
		}
		sound, err := v.signer.check(ctx, signedAt{h.site, entry.Log, entry.Seq, at.mac}, entry.Value)
		switch first := (position{h.chain, entry.Seq}); {
		case sound:
		case b.previous > at.batch && b.previous < b.number:
			v.problem("records among the %s were removed before %s", store.Lanes[lane], first)
		default:
			v.problem("a record from %s to %s was edited or moved", first, position{h.chain, last})
		}
		at.batch, at.mac = entry.Seq, macOf(entry.Value)
		return true, err
	})
	if at.batch != end.batch || at.mac != end.mac {
		v.problem("the newest %s, from %s on, were removed or replaced", store.Lanes[lane], position{h.chain, end.batch})
	}
	return err
}

// index checks what queries go by, since an altered index would hide records from them.
func (v *verifier) index(ctx context.Context, h *head, l lane, log string) error {
	covered, whole := l.pruned.batch, true
	span := store.Span{From: covered + 1, To: l.indexed.batch, Limit: 32}
	err := store.Walk(ctx, v.store, h.site, log, span, func(entry store.Entry) (bool, error) {
		sound, err := v.signer.check(ctx, signedAt{site: h.site, log: log, seq: entry.Seq}, entry.Value)
		from, _ := binary.Uvarint(entry.Value)
		covered, whole = entry.Seq, whole && sound && from <= covered
		return true, err
	})
	if !whole || covered != l.indexed.batch {
		v.problem("the log %q was altered, so lists and charts may leave records out", log)
	}
	return err
}
