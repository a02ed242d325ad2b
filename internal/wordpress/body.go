package wordpress

import (
	"bytes"
	"io"
	"mime/multipart"
	"net/http"
)

// File is a body of a known size. Its owner closes it once the request is Settled.
type File interface {
	io.ReaderAt
	io.Closer
	Size() int64
}

// body gives what is sent and its size, and describes it in the header.
func (r *Request) body(header http.Header) (io.Reader, int64) {
	content := io.NewSectionReader(bytes.NewReader(r.Body), 0, int64(len(r.Body)))
	if r.File != nil {
		content = io.NewSectionReader(r.File, 0, r.File.Size())
	}
	switch {
	case r.Filename == "":
		header.Set("Content-Type", "application/json")
	case r.layout.fileInForm:
		var frame bytes.Buffer
		form := multipart.NewWriter(&frame)
		_, _ = form.CreateFormFile("file", r.Filename) // A buffer takes every write.
		head := frame.Len()
		_ = form.Close()
		header.Set("Content-Type", form.FormDataContentType())
		return io.MultiReader(bytes.NewReader(frame.Bytes()[:head]), content, bytes.NewReader(frame.Bytes()[head:])), content.Size() + int64(frame.Len())
	default:
		// WordPress finds the real type itself, and would read a body labelled as JSON or a form as arguments.
		header.Set("Content-Type", "application/octet-stream")
		header.Set("Content-Disposition", `attachment; filename="`+r.Filename+`"`)
	}
	return content, content.Size()
}
