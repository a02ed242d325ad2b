package mcp

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"os"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// A sender has senderGrace, and a second more for each senderRate bytes that have arrived.
const (
	senderGrace = 10 * time.Second
	senderRate  = 64 << 10
)

// ReadBody reads a POST's JSON body, up to limit bytes. It reads past small bytes only if mayGrow agrees.
func ReadBody(w http.ResponseWriter, r *http.Request, limit, small int64, mayGrow func() bool) ([]byte, *Error) {
	if kind := r.Header.Get("Content-Type"); kind != "application/json" {
		if media, _, _ := mime.ParseMediaType(kind); media != "application/json" {
			return nil, Refusal(http.StatusUnsupportedMediaType, "bad_content_type", fmt.Sprintf("Content-Type is %.60q. Send application/json.", kind))
		}
	}
	return read(w, r, limit, small, mayGrow)
}

// ReadBytes reads a body of up to limit bytes from a sender that may not dawdle.
func ReadBytes(w http.ResponseWriter, r *http.Request, limit int64) ([]byte, *Error) {
	return read(w, r, limit, limit, nil)
}

func read(w http.ResponseWriter, r *http.Request, limit, small int64, mayGrow func() bool) ([]byte, *Error) {
	if r.ContentLength > limit {
		return nil, tooLarge(w, limit)
	}
	paced := pace(w, r, senderGrace)
	small = min(small, limit)
	body := bytes.NewBuffer(make([]byte, 0, min(max(r.ContentLength, 0), small)+bytes.MinRead))
	n, err := body.ReadFrom(io.LimitReader(paced, small+1))
	busy := false
	if err == nil && n > small && small < limit {
		if busy = !mayGrow(); !busy {
			body.Grow(int(max(r.ContentLength-n, 0)) + bytes.MinRead)
			_, err = body.ReadFrom(io.LimitReader(paced, limit-small))
		}
	}
	switch late := paced.stop(); {
	case busy:
		w.Header().Set("Connection", "close")
		return nil, Refusal(http.StatusServiceUnavailable, "busy", "The gateway is busy with other large requests for this site. Try again in a moment.")
	case late:
		w.Header().Set("Connection", "close")
		return nil, Refusal(http.StatusRequestTimeout, "slow_sender",
			fmt.Sprintf("The body came too slowly. Send it within %s, and a second more for each %d KB.", senderGrace, senderRate>>10))
	case err != nil:
		return nil, Refusal(http.StatusBadRequest, "bad_request", "The body could not be read: it was cut short, or is over the server's own size limit.")
	case int64(body.Len()) > limit:
		return nil, tooLarge(w, limit)
	}
	return body.Bytes(), nil
}

// Send refuses a whole request, whose body may be unread. The reply has the id of a small message, since clients show
// an error only if they can match it. A 401 is for the client's HTTP layer, and its body is not even parsed.
func (e *Error) Send(w http.ResponseWriter, r *http.Request) {
	var message struct {
		ID jsontext.Value `json:"id"`
	}
	if e.Status != http.StatusUnauthorized {
		var body bytes.Buffer
		if drain(w, r, &body); json.Unmarshal(body.Bytes(), &message) != nil || !validID(message.ID) {
			message.ID = nil
		}
	} else if r.ProtoMajor == 1 {
		drain(w, r, io.Discard)
	}
	reply := NewReply(r.Header, false)
	reply.Error(message.ID, e)
	reply.Send(w)
}

// drain reads a body that is small and prompt, and gives up the connection of any other. Otherwise net/http would wait
// for all of it before it sent the refusal.
func drain(w http.ResponseWriter, r *http.Request, into io.Writer) {
	const most = 64 << 10
	if r.ContentLength == 0 || w.Header()["Connection"] != nil {
		return
	}
	if r.ContentLength <= most && r.Header["Expect"] == nil {
		paced := pace(w, r, time.Second)
		_, err := io.CopyN(into, paced, most+1)
		if late := paced.stop(); !late && errors.Is(err, io.EOF) {
			return
		}
	}
	if r.ProtoMajor == 1 {
		w.Header().Set("Connection", "close")
	}
}

func tooLarge(w http.ResponseWriter, limit int64) *Error {
	w.Header().Set("Connection", "close")
	return Refusal(http.StatusRequestEntityTooLarge, "too_large", fmt.Sprintf("The request is larger than the limit of %d bytes for this caller. Send less.", limit))
}

// pacedReader ends a read that is late. A plain deadline will not do: Caddy moves it at every read.
type pacedReader struct {
	body io.Reader
	w    http.ResponseWriter

	mu            sync.Mutex
	timer         *time.Timer
	deadline      time.Time
	late, stopped bool
}

func pace(w http.ResponseWriter, r *http.Request, grace time.Duration) *pacedReader {
	p := &pacedReader{body: r.Body, w: w, deadline: time.Now().Add(grace)}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.timer = time.AfterFunc(grace, p.look)
	return p
}

func (p *pacedReader) Read(buffer []byte) (int, error) {
	n, err := p.body.Read(buffer)
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.late {
		return n, os.ErrDeadlineExceeded
	}
	p.deadline = p.deadline.Add(time.Duration(n) * time.Second / senderRate)
	return n, err
}

func (p *pacedReader) look() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.stopped {
		return
	}
	left := time.Until(p.deadline)
	if left <= 0 {
		p.late = true
		_ = http.NewResponseController(p.w).SetReadDeadline(time.Now()) // Without deadlines, the next byte ends the read.
	}
	p.timer.Reset(max(left, 100*time.Millisecond))
}

func (p *pacedReader) stop() (late bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.stopped = true
	p.timer.Stop()
	return p.late
}
