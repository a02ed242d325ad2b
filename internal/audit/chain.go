package audit

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"hash"
	"iter"
	"time"

	"github.com/caddywpmcp/caddy-wpmcp/internal/keyring"
	"github.com/caddywpmcp/caddy-wpmcp/internal/store"
)

// A chain has lanes, so that each can be pruned from its start by a rule of its own.
const (
	laneChanges = iota
	laneCalls
	laneAnonymous
	laneCount = len(store.Lanes)
)

const (
	macBytes = 16
	// batchSpan bounds the record numbers in a batch, from the first, which is the batch's own number.
	batchSpan = 128
)

// head describes one chain of one site. It is signed, so that records cannot be cut off either end.
// Records are numbered across the lanes.
type head struct {
	site  string
	chain uint64
	last  uint64
	// altered is when the gateway last built on something that failed its check (Unix nanoseconds).
	altered int64
	// spooled is the number of the last entry of the spool whose records the chain holds.
	spooled uint64
	lanes   [laneCount]lane
	// open lists the intents that have no outcome.
	open []uint64
	// live is not stored. It is set by queries, for the chain being written.
	live bool
}

// lane holds the batches after pruned, up to and including last.
type lane struct{ pruned, indexed, last mark }

// mark is a point in a lane: a batch's number, the count of records up to its end, and its MAC.
type mark struct {
	batch, records uint64
	mac            string
}

func (l *lane) kept() uint64 { return l.last.records - l.pruned.records }

// alteredWithin tells 0 from a time, since a retention may reach back past 1970.
func (h *head) alteredWithin(retention time.Duration) bool {
	return h.altered != 0 && time.Since(time.Unix(0, h.altered)) < retention
}

func liveKey(site string) store.Key {
	return store.Key{Site: site, Kind: store.HeadKind, ID: store.LiveHead}
}

// newHead makes an id that sorts by time.
func newHead(site string) *head {
	var random [8]byte
	_, _ = rand.Read(random[:3]) // It never fails.
	return &head{site: site, chain: uint64(time.Now().UnixMilli())<<20 ^ binary.LittleEndian.Uint64(random[:])>>4}
}

func chainName(chain uint64) string { return fmt.Sprintf("%016x", chain) }

func (h *head) log(lane int) string { return chainName(h.chain) + " " + store.Lanes[lane] }

func (h *head) encode() []byte {
	data := binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(make([]byte, 0, 192), h.chain), h.last)
	data = appendNumber(appendNumber(data, h.altered), h.spooled)
	for _, l := range h.lanes {
		for _, m := range [...]mark{l.pruned, l.indexed, l.last} {
			data = appendText(appendNumber(appendNumber(data, m.batch), m.records), m.mac)
		}
	}
	for _, seq := range h.open {
		data = appendNumber(data, seq)
	}
	return data
}

// decodeHead returns nil if value is no head. It does not check the signature.
func decodeHead(site string, value []byte) *head {
	body := unsigned(value)
	if len(body) < 16 {
		return nil
	}
	h := &head{site: site, chain: binary.BigEndian.Uint64(body), last: binary.BigEndian.Uint64(body[8:])}
	r := reader{rest: string(body[16:])}
	h.altered, h.spooled = r.signed(), r.number()
	for i := range h.lanes {
		for _, m := range [...]*mark{&h.lanes[i].pruned, &h.lanes[i].indexed, &h.lanes[i].last} {
			*m = mark{r.number(), r.number(), r.text()}
			r.bad = r.bad || m.batch > h.last
		}
	}
	for r.rest != "" {
		h.open = append(h.open, r.number())
	}
	if r.bad || h.last > store.MaxSeq/2 {
		return nil
	}
	return h
}

// batch is an entry of a lane: the number of the batch before it, then records, each after the
// distance of its number from the batch's.
type batch struct {
	number, previous uint64
	body             reader
}

func decodeBatch(entry store.Entry) *batch {
	b := &batch{number: entry.Seq, body: reader{rest: string(unsigned(entry.Value))}}
	b.previous = b.body.number()
	return b
}

// records yields one value that it overwrites, and stops at damage.
func (b *batch) records() iter.Seq[*stored] {
	return func(yield func(*stored) bool) {
		var record stored
		for r := b.body; r.rest != ""; {
			record.seq = b.number + r.number()
			if r.record(&record); r.bad || !yield(&record) {
				return
			}
		}
	}
}

// A signed value is its body, the id of a key, and a MAC over these and where the value belongs.
const signatureBytes = keyring.IDLength + macBytes

func unsigned(value []byte) []byte { return value[:max(len(value)-signatureBytes, 0)] }

func macOf(value []byte) string { return string(value[max(len(value)-macBytes, 0):]) }

// signedAt is where a signed value belongs. A head has only a site.
type signedAt struct {
	site, log string
	seq       uint64
	// after is the MAC of the batch before, which makes the chain.
	after string
}

// signer keeps its HMAC states for one piece of work. It is not safe for concurrent use.
type signer struct {
	keys    *keyring.Ring
	current string
	macs    map[string]hash.Hash
	scratch []byte
}

const keyPurpose = "audit"

func newSigner(ctx context.Context, keys *keyring.Ring) (*signer, error) {
	id, key, err := keys.Key(ctx, keyPurpose)
	if err != nil {
		return nil, err
	}
	return &signer{keys: keys, current: id, macs: map[string]hash.Hash{id: hmac.New(sha256.New, key)}}, nil
}

func (s *signer) sum(mac hash.Hash, at signedAt, content []byte) []byte {
	s.scratch = appendText(appendNumber(appendText(appendText(s.scratch[:0], at.site), at.log), at.seq), at.after)
	mac.Reset()
	mac.Write(s.scratch)
	mac.Write(content)
	s.scratch = mac.Sum(s.scratch[:0])
	return s.scratch[:macBytes]
}

func (s *signer) sign(at signedAt, body []byte) []byte {
	body = append(body, s.current...)
	return append(body, s.sum(s.macs[s.current], at, body)...)
}

func (s *signer) check(ctx context.Context, at signedAt, value []byte) (bool, error) {
	if len(value) < signatureBytes {
		return false, nil
	}
	content := value[:len(value)-macBytes]
	id := string(content[len(content)-keyring.IDLength:])
	mac, asked := s.macs[id]
	if !asked {
		key, err := s.keys.KeyByID(ctx, id, keyPurpose)
		if err == nil {
			mac = hmac.New(sha256.New, key)
		} else if !errors.Is(err, keyring.ErrInvalid) {
			return false, err
		}
		s.macs[id] = mac
	}
	if mac == nil {
		return false, nil
	}
	err := s.keys.UnderAnyName(ctx, at.site, func(name string) error {
		if at.site = name; !hmac.Equal(s.sum(mac, at, content), value[len(content):]) {
			return keyring.ErrInvalid
		}
		return nil
	})
	if errors.Is(err, keyring.ErrInvalid) {
		return false, nil
	}
	return err == nil, err
}

// resume returns the head to build on. Signing an altered head would make it look sound, and
// refusing would stop all changes, so it carries on and notes the fact for Verify.
func (s *signer) resume(ctx context.Context, site string, found store.Result) (*head, error) {
	if errors.Is(found.Err, store.ErrNotFound) {
		return newHead(site), nil
	}
	if found.Err != nil {
		return nil, found.Err
	}
	sound, err := s.check(ctx, signedAt{site: site}, found.Value)
	if err != nil {
		return nil, err
	}
	h := decodeHead(site, found.Value)
	if h == nil {
		h, sound = newHead(site), false
	}
	if !sound {
		h.altered = time.Now().UnixNano()
	}
	return h, nil
}
