package store

import (
	"bufio"
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// The audit trail is stored as chains. Export and Import know this much about them, so that a chain
// from another store can stand beside the one that a site is writing.
const (
	// HeadKind is the kind of the values that describe a site's chains. Each starts with the chain's
	// id and then the number of its last record, both 8 bytes and big-endian. The names of a chain's
	// logs start with its id in hex.
	HeadKind = "trail"
	// LiveHead is the id of the head of the chain being written. Any other head has its chain's id in hex.
	LiveHead = "live"
	// SpoolKind holds records on their way into this store's chains, and is not exported.
	SpoolKind = "spool"
	// IndexSuffix follows the name of a lane's log, to name the log that queries go by.
	IndexSuffix = " index"
	// SummarySuffix does the same for the log that charts go by.
	SummarySuffix = " summary"
)

// Register names the kind and the log, both of no site, by which nodes find that the store has lost data.
// They describe this store alone, and are not exported.
const Register = "register"

// KeyKind is that of the data keys, which belong to no site. They are wrapped by the secret.
const KeyKind = "key"

// Placeholder starts a value that is stored only so that its loss shows. It is not exported, and an import replaces it.
const Placeholder = `{"placeholder":true`

func isPlaceholder(value []byte) bool { return bytes.HasPrefix(value, []byte(Placeholder)) }

// Lanes are the parts of a chain. Each has a log, named by the chain's id in hex, a space and the lane.
var Lanes = [...]string{"changes", "calls", "anonymous"}

// LaneLogs names the lane's log, its index and its summary.
func LaneLogs(chain, lane string) []string {
	log := chain + " " + lane
	return []string{log, log + IndexSuffix, log + SummarySuffix}
}

// PruneLock is held by whoever prunes a site's trail, and by whoever must see it whole.
func PruneLock(site string) Key { return Key{site, HeadKind, "prune"} }

func chainOf(head []byte) string { return hex.EncodeToString(head[:min(len(head), numberBytes)]) }

const exportMagic = "caddy-wpmcp"

// line is one line of an export, which is JSON Lines in gzip: a header, then values and entries.
// gzip's checksum and length show whether the file is whole. Names are bytes, as they need not be UTF-8.
type line struct {
	Export string `json:"export,omitzero"`
	Format int    `json:"format,omitzero"`

	Site []byte `json:"site,omitempty"`
	Kind []byte `json:"kind,omitempty"`
	ID   []byte `json:"id,omitempty"`
	// Expires is a point in time, so that a backup does not lengthen anything's life.
	Expires time.Time `json:"expires,omitzero"`
	Log     string    `json:"log,omitzero"`
	Seq     uint64    `json:"seq,omitzero"`
	Value   []byte    `json:"value,omitempty"`

	// See Notes. The header of an export of one site is about that site.
	About string         `json:"about,omitzero"`
	Data  jsontext.Value `json:"data,omitzero"`
}

// Notes are the lines of an export that are for people. An import passes over them.
type Notes struct {
	exporter
	err error
}

// Note adds a line that says what it is about, with the data as plain JSON. The export reports any failure.
func Note[T any](n *Notes, about string, data T) {
	if n.err != nil {
		return
	}
	l := line{About: about}
	if l.Data, n.err = json.Marshal(data, jsontext.AllowInvalidUTF8(true)); n.err == nil {
		n.err = n.write(&l)
	}
}

// Export writes everything in s to w, while s stays in use. Sealed values stay sealed, and the secret
// is not in the store. Quotas, lockouts and locks are left out.
func Export(ctx context.Context, s Store, w io.Writer) error {
	return ExportSite(ctx, s, w, "", func(*Notes) error { return nil })
}

// ExportSite is Export for one site, with the keys that an import needs, or for all if site is "". The notes come first.
func ExportSite(ctx context.Context, s Store, w io.Writer, site string, note func(*Notes) error) error {
	kinds, err := s.groups(ctx, false)
	if err != nil {
		return err
	}
	kinds = slices.DeleteFunc(kinds, func(g group) bool { return site != "" && g.site != site && g != group{"", KeyKind} })
	// Listing logs walks the whole store, so it is done once, and not for each of thousands of sites.
	all, err := s.groups(ctx, true)
	if err != nil {
		return err
	}
	logs := map[string][]string{}
	for _, g := range all {
		if g.name != Register {
			logs[g.site] = append(logs[g.site], g.name)
		}
	}
	buffered := bufio.NewWriterSize(w, 64<<10)
	packed, _ := gzip.NewWriterLevel(buffered, gzip.BestSpeed) // It fails only for an unknown level.
	e := exporter{s, jsontext.NewEncoder(packed)}
	if err := e.write(&line{Export: exportMagic, Format: Format, About: site}); err != nil {
		return err
	}
	notes := &Notes{exporter: e}
	if err := cmp.Or(note(notes), notes.err); err != nil {
		return err
	}
	for _, g := range kinds {
		switch g.name {
		case SpoolKind, lockKind, Register:
		case HeadKind:
			err = e.trail(ctx, g.site, logs[g.site])
		default:
			err = s.items(ctx, g.site, g.name, func(it item) error { return e.value(g, it) })
		}
		if err != nil {
			return err
		}
	}
	return errors.Join(packed.Close(), buffered.Flush())
}

type exporter struct {
	store   Store
	encoder *jsontext.Encoder
}

func (e exporter) write(l *line) error {
	if err := json.MarshalEncode(e.encoder, l); err != nil {
		return fmt.Errorf("writing the export: %w", err)
	}
	return nil
}

func (e exporter) value(g group, it item) error {
	if isPlaceholder(it.value) {
		return nil
	}
	l := line{Site: []byte(g.site), Kind: []byte(g.name), ID: []byte(it.id), Value: it.value}
	if it.ttl > 0 {
		l.Expires = time.Now().Add(it.ttl).UTC()
	}
	return e.write(&l)
}

// trail reads the heads first, so that the logs hold all that they name. It writes them last, so that
// an import that is cut short leaves no head without its records. A head may name a log that has begun
// since logs were listed.
func (e exporter) trail(ctx context.Context, site string, logs []string) error {
	unlock, err := e.store.Lock(ctx, PruneLock(site))
	if err != nil {
		return err
	}
	defer unlock()
	var heads []item
	err = e.store.items(ctx, site, HeadKind, func(it item) error {
		heads = append(heads, item{id: chainOf(it.value), value: it.value})
		for _, lane := range Lanes {
			logs = append(logs, LaneLogs(chainOf(it.value), lane)...)
		}
		return nil
	})
	if err != nil {
		return err
	}
	slices.Sort(logs)
	for _, log := range slices.Compact(logs) {
		err := Walk(ctx, e.store, site, log, Span{To: MaxSeq, Limit: 256}, func(entry Entry) (bool, error) {
			return true, e.write(&line{Site: []byte(site), Log: log, Seq: entry.Seq, Value: entry.Value})
		})
		if err != nil {
			return err
		}
	}
	for _, head := range heads {
		if err := e.value(group{site, HeadKind}, head); err != nil {
			return err
		}
	}
	return nil
}

// further reports whether head a has more records than head b of the same chain.
func further(a, b []byte) bool {
	return bytes.Compare(a[:min(len(a), 2*numberBytes)], b[:min(len(b), 2*numberBytes)]) > 0
}
