package store

import (
	"context"
	"io"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// KeyKind is that of the data keys, which belong to no site. They are wrapped by the secret.
const KeyKind = "key"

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

// ExportSite is Export for one site, with the keys that an import needs. The notes come first.
func ExportSite(ctx context.Context, s Store, w io.Writer, site string, notes func(*Notes) error) error {
	return export(ctx, s, w, site, notes)
}

// ExportedSite reports whether r starts as an export that this release can read, and names its site unless it is of all.
func ExportedSite(r io.Reader) (site string, ok bool) {
	opened, err := openExport(r)
	return opened.site, err == nil
}
