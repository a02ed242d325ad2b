package mcp

import (
	"bytes"
	"context"
	"errors"
	"io"
	"math/bits"
	"mime"
	"net/http"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/memory"
)

// ReadBody reads a POST's JSON body, up to limit bytes, and makes room to parse it in the request's account of memory.
// While a body is slow to come, welcome is asked once a second, and its error ends the read.
func ReadBody(w http.ResponseWriter, r *http.Request, limit int64, welcome func() error) ([]byte, error) {
	if kind := r.Header.Get("Content-Type"); kind != "application/json" {
		if media, _, _ := mime.ParseMediaType(kind); media != "application/json" {
			return nil, fault.BadContentType.Errorf("Content-Type is %.60q. Send application/json.", kind)
		}
	}
	body, err := read(w, r, limit, welcome)
	if err != nil {
		return nil, err
	}
	return body, memory.Need(r.Context(), memory.Request, Cost(body))
}

// Cost estimates the memory that a message takes, with all that is parsed and copied from it. Only an upload is larger
// than a post may be, and it is copied once. Each member of an object or a list, also of one in a string, takes an entry
// in a slice or a map however short it is.
func Cost(message []byte) int {
	const copies, mostCopied, perMember = 3, 48 << 20, 128
	members := bytes.Count(message, []byte(",")) + bytes.Count(message, []byte(`\u002c`)) + bytes.Count(message, []byte(`\u002C`))
	return len(message) + min(copies*len(message), mostCopied) + perMember*members
}

// ReadBytes reads a body of up to limit bytes from a sender that may not dawdle.
func ReadBytes(w http.ResponseWriter, r *http.Request, limit int64) ([]byte, error) {
	return read(w, r, limit, nil)
}

func read(w http.ResponseWriter, r *http.Request, limit int64, welcome func() error) ([]byte, error) {
	if r.ContentLength > limit {
		return nil, tooLarge(w, limit)
	}
	paced := pace(w, r, grace)
	paced.welcome = welcome
	body, err := readGrowing(r.Context(), paced, room(r, limit))
	if memory.Refused(err) {
		// A client that is still sending would see a broken connection in place of the refusal.
		memory.From(r.Context()).Release()
		if _, unread := io.CopyN(io.Discard, paced, limit); errors.Is(unread, io.EOF) && !paced.stop() {
			return nil, err
		}
	}
	switch late := paced.stop(); {
	case paced.unwelcome != nil:
		err = paced.unwelcome
	case late:
		err = fault.SlowSender.Errorf("The body came too slowly. Send at least %d KB a second, with no pause of %s.", minRate>>10, grace)
	case memory.Refused(err):
	case err != nil:
		return nil, fault.BadRequest.Errorf("The body could not be read: it was cut short, or is over the server's own size limit.")
	case int64(len(body)) > limit:
		return nil, tooLarge(w, limit)
	default:
		return body, nil
	}
	w.Header().Set("Connection", "close")
	return nil, err
}

// room is one byte more than the body may have, which shows whether it ends there.
func room(r *http.Request, limit int64) int {
	if r.ContentLength > 0 {
		limit = r.ContentLength
	}
	return int(limit) + 1
}

// readGrowing reads up to most bytes. Its buffer doubles as they arrive, so a length that is only announced takes nothing.
func readGrowing(ctx context.Context, paced *pacedReader, most int) ([]byte, error) {
	const first = 16 << 10
	var body []byte
	for halvings := bits.Len(uint(most / first)); halvings >= 0; halvings-- {
		size := most >> halvings
		if err := paced.excuse(func() error { return memory.Need(ctx, memory.Request, size) }); err != nil {
			return nil, err
		}
		body = append(make([]byte, 0, size), body...)
		for len(body) < size {
			n, err := paced.Read(body[len(body):size])
			if body = body[:len(body)+n]; errors.Is(err, io.EOF) {
				return body, nil
			} else if err != nil {
				return nil, err
			}
		}
	}
	return body, nil
}

// Send refuses a whole request, whose body may be unread. The reply has the id of a small message, since clients show
// an error only if they can match it. A 401 is for the client's HTTP layer, and its body is not even parsed.
func (e *Error) Send(w http.ResponseWriter, r *http.Request) {
	var message struct {
		ID jsontext.Value `json:"id"`
	}
	if e.Status != http.StatusUnauthorized {
		if json.Unmarshal(drain(w, r), &message) != nil || !validID(message.ID) {
			message.ID = nil
		}
	} else if r.ProtoMajor == 1 {
		drain(w, r)
	}
	reply := NewReply(r.Header, false)
	reply.Error(message.ID, e)
	reply.Send(w)
}

// drain reads a body that is small and prompt, and gives up the connection of any other. Otherwise net/http would wait
// for all of it before it sent the refusal.
func drain(w http.ResponseWriter, r *http.Request) []byte {
	const most = 64 << 10
	if r.ContentLength == 0 || w.Header()["Connection"] != nil {
		return nil
	}
	if r.ContentLength <= most && r.Header["Expect"] == nil {
		paced := pace(w, r, time.Second)
		body, err := readGrowing(r.Context(), paced, room(r, most))
		if late := paced.stop(); !late && err == nil && len(body) <= most {
			return body
		}
	}
	if r.ProtoMajor == 1 {
		w.Header().Set("Connection", "close")
	}
	return nil
}

func tooLarge(w http.ResponseWriter, limit int64) error {
	w.Header().Set("Connection", "close")
	return fault.TooLarge.Errorf("The request is larger than the limit of %d bytes for this caller. Send less.", limit)
}
