package store

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// maxLineBytes is far above the largest value, an undo copy, and stops a file that unpacks without end.
const maxLineBytes = 256 << 20

// ErrBadExport means that Import refused its input, and has changed nothing.
var ErrBadExport = errors.New("nothing was imported")

// Imported counts what an import did.
type Imported struct {
	// Sites are those that the export names.
	Sites []string `json:"sites"`
	// Added values were absent from the store.
	Added int `json:"added"`
	// Kept values differ in the store, whose own stay.
	Kept int `json:"kept"`
	// Expired values ran out after the export was made.
	Expired int `json:"expired"`
	// Chains counts the audit chains that were added or made longer.
	Chains int `json:"chains"`
	// Partial means that the export was of one site.
	Partial bool `json:"-"`
}

// Import adds what Export wrote to s, and replaces nothing, so it can be run again after a failure.
// It first reads all of r, into a temporary file, and shows each value to accept. Only then does it write.
func Import(ctx context.Context, s Store, r io.Reader, accept func(Key, []byte) error) (Imported, error) {
	spool, err := os.CreateTemp("", "wpmcp-import")
	if err != nil {
		return Imported{}, fmt.Errorf("making a temporary copy of the export: %w", err)
	}
	defer os.Remove(spool.Name())
	defer spool.Close()
	sites := map[string]bool{}
	only, err := readExport(io.TeeReader(r, spool), func(l *line) error {
		sites[string(l.Site)] = true
		if l.Log != "" {
			return nil
		}
		return accept(l.key(), l.Value)
	})
	if err != nil {
		return Imported{}, fmt.Errorf("%w: %w", ErrBadExport, err)
	}
	delete(sites, "")
	im := importer{store: s, result: Imported{Sites: slices.Sorted(maps.Keys(sites)), Partial: only != ""}}
	if _, err = spool.Seek(0, io.SeekStart); err == nil {
		_, err = readExport(spool, func(l *line) error { return im.add(ctx, l) })
	}
	if err == nil {
		err = im.flush(ctx)
	}
	return im.result, err
}

func (l *line) key() Key { return Key{string(l.Site), string(l.Kind), string(l.ID)} }

var errForeign = errors.New("the file is not an export; make one with `caddy wpmcp store export`, and neither unpack it nor save it as text")

// ExportedSite reports whether r starts as an export that this release can read, and names its site unless it is of all.
func ExportedSite(r io.Reader) (site string, ok bool) {
	site, err := readExport(r, nil)
	return site, err == nil
}

// readExport visits the values and entries, unless each is nil. site is "" for an export of all sites.
func readExport(r io.Reader, each func(*line) error) (site string, err error) {
	unpacked, err := gzip.NewReader(r)
	if err != nil {
		return "", errForeign
	}
	limited := &io.LimitedReader{R: unpacked, N: 1 << 10}
	decoder := jsontext.NewDecoder(limited)
	var header line
	switch err := json.UnmarshalDecode(decoder, &header); {
	case errors.Is(err, io.ErrUnexpectedEOF) && limited.N > 0:
		return "", cutShort(err)
	case err != nil || header.Export != exportMagic:
		return "", errForeign
	case header.Format > Format:
		return "", fmt.Errorf("the export has format %d, and this release reads up to format %d; import it with the release that made it", header.Format, Format)
	}
	for each != nil {
		var l line
		limited.N = maxLineBytes
		// A clean end is io.EOF itself. One inside a value or the gzip stream is wrapped.
		if err := json.UnmarshalDecode(decoder, &l); err == io.EOF && limited.N > 0 { //nolint:errorlint // See above.
			break
		} else if err != nil {
			return "", cutShort(err)
		}
		if err := (&Change{Key: l.key()}).check(); err != nil || l.Seq > MaxSeq {
			return "", errForeign
		}
		if l.About != "" {
			continue
		}
		if err := each(&l); err != nil {
			return "", err
		}
	}
	return header.About, nil
}

func cutShort(err error) error {
	return fmt.Errorf("the export is cut short or damaged (%w); copy it again, or make a new one", err)
}

// importer gathers lines into writes of a bounded size.
type importer struct {
	store   Store
	result  Imported
	changes []Change
	items   int
	bytes   int

	// live is the chain that site is writing. The store has all of that, so an export's copy is skipped.
	site, live string
	liveKnown  bool
}

func (im *importer) add(ctx context.Context, l *line) error {
	key := l.key()
	if l.Value == nil {
		l.Value = []byte{}
	}
	switch {
	case l.Log != "" || key.Kind == HeadKind:
		if err := im.addToChain(ctx, l); err != nil {
			return err
		}
	case l.Expires.IsZero():
		im.changes = append(im.changes, Change{Key: key, Next: l.Value})
	case time.Until(l.Expires) > time.Millisecond:
		im.changes = append(im.changes, Change{Key: key, Next: l.Value, TTL: time.Until(l.Expires)})
	default:
		im.result.Expired++
	}
	if im.items, im.bytes = im.items+1, im.bytes+len(l.Value); im.items < 2000 && im.bytes < 2*pageBytes {
		return nil
	}
	return im.flush(ctx)
}

func (im *importer) addToChain(ctx context.Context, l *line) error {
	if site := string(l.Site); !im.liveKnown || site != im.site {
		head, err := Lookup(ctx, im.store, Key{site, HeadKind, LiveHead})
		if err != nil {
			return err
		}
		im.site, im.live, im.liveKnown = site, chainOf(head), true
	}
	if l.Log == "" {
		return im.addHead(ctx, l)
	}
	if im.live != "" && strings.HasPrefix(l.Log, im.live) {
		return nil
	}
	if logs := LogChange(im.site, nil); len(im.changes) == 0 || im.changes[len(im.changes)-1].Key != logs.Key {
		im.changes = append(im.changes, logs)
	}
	last := &im.changes[len(im.changes)-1]
	last.Add = append(last.Add, Entry{l.Log, l.Seq, l.Value})
	return nil
}

func (im *importer) addHead(ctx context.Context, l *line) error {
	key := Key{im.site, HeadKind, chainOf(l.Value)}
	if err := im.flush(ctx); err != nil || key.ID == im.live {
		return err
	}
	for {
		held, err := Lookup(ctx, im.store, key)
		if err != nil || !further(l.Value, held) {
			return err
		}
		if swapped, err := im.store.Swap(ctx, key, held, l.Value, 0); swapped || err != nil {
			im.result.Chains++
			return err
		}
	}
}

func (im *importer) flush(ctx context.Context) error {
	changes := im.changes
	if im.changes, im.items, im.bytes = nil, 0, 0; len(changes) == 0 {
		return nil
	}
	var present []Key
	var wanted [][]byte
	for i, err := range im.store.Apply(Unlimited(ctx), changes) {
		switch {
		case errors.Is(err, ErrConflict):
			present, wanted = append(present, changes[i].Key), append(wanted, changes[i].Next)
		case err != nil:
			return err
		case !changes[i].Force:
			im.result.Added++
		}
	}
	for i, held := range im.store.GetMany(ctx, present) {
		if isPlaceholder(held.Value) {
			im.changes = append(im.changes, Change{Key: present[i], Old: held.Value, Next: wanted[i]})
		} else if !bytes.Equal(held.Value, wanted[i]) {
			im.result.Kept++
		}
	}
	return im.flush(ctx)
}
