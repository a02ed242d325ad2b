package mcp

import (
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Reply gathers the answers to one POST. Nothing is sent before Send, so that the status can follow from them.
type Reply struct {
	body    []byte
	asked   http.Header // the request's
	batch   bool
	stream  bool // the answer is a subscription's events
	answers int
	refused int
	first   *Error
}

// maxPooled keeps the buffer of a rare large reply out of the pool. A list of a thousand tools fits.
const maxPooled = 1 << 20

var replies = sync.Pool{New: func() any { return new(Reply) }}

// NewReply starts the reply to a request with the header. Send ends it.
func NewReply(asked http.Header, batch bool) *Reply {
	reply, _ := replies.Get().(*Reply)
	*reply = Reply{body: reply.body[:0], asked: asked, batch: batch}
	return reply
}

func (r *Reply) add(text string) { r.body = append(r.body, text...) }

// addString quotes text. Bytes that are not UTF-8 become U+FFFD.
func addString[T ~string | ~[]byte](r *Reply, text T) {
	r.body, _ = jsontext.AppendQuote(r.body, text)
}

// addJSON encodes one of this package's own types, which cannot fail.
func addJSON[T any](r *Reply, value T) {
	encoded, _ := json.Marshal(value, jsontext.AllowInvalidUTF8(true))
	r.body = append(r.body, encoded...)
}

func (r *Reply) open(id jsontext.Value) {
	switch {
	case r.answers > 0:
		r.add(",")
	case r.batch:
		r.add("[")
	}
	r.answers++
	r.add(`{"jsonrpc":"2.0"`)
	if id != nil {
		r.add(`,"id":`)
		r.body = append(r.body, id...)
	} else if !omitsID(r.asked) {
		r.add(`,"id":null`)
	}
}

// Error answers with an error. id is nil when the request's is not known.
func (r *Reply) Error(id jsontext.Value, err *Error) {
	if r.first == nil {
		r.first = err
	}
	if err.Status == r.first.Status {
		r.refused++
	}
	r.open(id)
	r.add(`,"error":`)
	addJSON(r, err)
	r.add("}")
}

// result answers with an object, whose members are added by the function.
func (r *Reply) result(req *Request, members func()) {
	r.open(req.ID)
	r.add(`,"result":{`)
	members()
	if req.Modern {
		r.add(`,"resultType":"complete","_meta":{"io.modelcontextprotocol/serverInfo":` + serverInfo + `}`)
	}
	r.add("}}")
}

// cacheable answers with a result that a client may keep for a minute. It differs by credential, so it is private.
func (r *Reply) cacheable(req *Request, members func()) {
	r.result(req, func() {
		members()
		if req.Modern {
			r.add(`,"ttlMs":60000,"cacheScope":"private"`)
		}
	})
}

var (
	jsonType   = []string{"application/json"}
	streamType = []string{"text/event-stream"}
	noStore    = []string{"no-store"}
)

// Send writes the reply. A batch has an error's status only when all its messages were refused alike.
func (r *Reply) Send(w http.ResponseWriter) {
	defer func() {
		if r.asked = nil; cap(r.body) <= maxPooled {
			replies.Put(r)
		}
	}()
	if r.answers == 0 {
		w.WriteHeader(http.StatusAccepted)
		return
	}
	header, status := w.Header(), http.StatusOK
	if r.batch {
		r.add("]")
	}
	if r.refused == r.answers && (!r.batch || r.first.Status != http.StatusBadRequest) {
		status = r.first.Status
		if wait := r.first.Data.RetryAfter; wait > 0 {
			header["Retry-After"] = []string{strconv.Itoa(wait)}
		}
	}
	header["Content-Type"], header["Cache-Control"] = jsonType, noStore
	if r.stream || status == http.StatusOK && takesOnlyEvents(r.asked.Get("Accept")) {
		header["Content-Type"] = streamType
		r.body = append([]byte("event: message\ndata: "), r.body...)
		r.add("\n\n")
	}
	header["Content-Length"] = []string{strconv.Itoa(len(r.body))}
	if len(r.body) > minRate {
		// A client that does not read would keep the call's memory. Where there are no deadlines, Caddy's own limits hold.
		_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(grace + timeFor(len(r.body))))
	}
	w.WriteHeader(status)
	_, _ = w.Write(r.body) // The client has gone, and there is nobody to tell.
}

func takesOnlyEvents(accept string) bool {
	accept = strings.ToLower(accept)
	return !strings.Contains(accept, "application/") && !strings.Contains(accept, "*/*") && strings.Contains(accept, "text/event-stream")
}
