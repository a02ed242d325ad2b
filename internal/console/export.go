package console

import (
	"context"
	"io"
	"net/http"
	"time"

	"github.com/caddywpmcp/caddy-wpmcp/internal/admin"
	"github.com/caddywpmcp/caddy-wpmcp/internal/audit"
)

// byteOrderMark has Excel read a file as UTF-8.
const byteOrderMark = "\ufeff"

var exports = map[string]struct {
	contentType, header string
	write               func(io.Writer, []audit.Record) error
}{
	"csv":   {"text/csv; charset=utf-8", byteOrderMark + audit.CSVHeader, audit.WriteCSV},
	"jsonl": {"application/jsonl", "", audit.WriteJSONLines},
}

// export sends all the records that the filter matches, a page at a time.
func (v *visit) export(ctx context.Context) error {
	format, known := exports[v.id]
	if !known {
		return errNoPage
	}
	query := admin.RecordQuery{Limit: audit.MaxPage}
	query.Filter, _ = v.filter()
	found, err := admin.ListRecords(ctx, v.Request, query)
	if err != nil {
		return err
	}
	header := v.w.Header()
	header.Set("Content-Type", format.contentType)
	header.Set("Content-Disposition", `attachment; filename="activity-`+time.Now().UTC().Format(time.DateOnly)+"."+v.id+`"`)
	header.Set("Cache-Control", "no-store")
	header.Set("X-Content-Type-Options", "nosniff")
	_, err = io.WriteString(v.w, format.header)
	for err == nil {
		if err = format.write(v.w, found.Records); err == nil && found.Older == "" {
			return nil
		} else if err == nil {
			query.Cursor = found.Older
			found, err = admin.ListRecords(ctx, v.Request, query)
		}
	}
	// A broken connection is the only way left to say that the file is not whole.
	panic(http.ErrAbortHandler)
}
