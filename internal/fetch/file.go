package fetch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/caddywpmcp/caddy-wpmcp/internal/memory"
)

// ErrDisk means that the gateway could not write a file that it fetched. Its cause is for the operator's eyes.
var ErrDisk = errors.New("a download cannot be written; make room, or set TMPDIR to a folder that Caddy can write")

// File is a download in a temporary file, which has no name, so that even a crash leaves nothing behind.
type File struct {
	*io.SectionReader
	io.WriterAt
	io.Closer
}

// Download is Get for a body that is too large for memory. It returns once all of it has come: FastCGI needs the length
// first, a slow source would hold a PHP worker, and PHP would take half a file for the whole.
func (f *Fetcher) Download(ctx context.Context, address string, options Options) (*File, error) {
	file, err := os.CreateTemp(cmp.Or(os.Getenv("TMPDIR"), "/var/tmp"), "wpmcp-") // /tmp is often in memory.
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrDisk, err)
	}
	var size int64
	if err = os.Remove(file.Name()); err == nil { //nolint:gosec // CreateTemp made the name, in the operator's TMPDIR.
		_, err = f.copy(ctx, address, options, file, func(size int) error { return memory.Need(ctx, memory.File, size) })
	}
	if err == nil {
		size, err = file.Seek(0, io.SeekCurrent)
	}
	if err == nil {
		return &File{io.NewSectionReader(file, 0, size), file, file}, nil
	}
	_ = file.Close() // Nothing of it is wanted.
	if cause, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, fmt.Errorf("%w: %w", ErrDisk, cause)
	}
	return nil, err
}
