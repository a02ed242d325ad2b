package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"

	"github.com/caddywpmcp/caddy-wpmcp/integration/rig"
)

// serialMark stands wherever a request has its serial. It is as wide, so the request's length holds.
const serialMark = "1999999999999"

// template is a request on the wire.
type template struct {
	wire  []byte
	marks []int
}

// newTemplate gives a JSON-RPC request its serial as its id: some servers hang on a repeated one.
func newTemplate(t rig.T, request *http.Request, header http.Header) template {
	body, err := io.ReadAll(request.Body)
	must(t, err)
	body = bytes.Replace(body, []byte(`{"id":1,"jsonrpc"`), []byte(`{"id":`+serialMark+`,"jsonrpc"`), 1)

	var wire bytes.Buffer
	fmt.Fprintf(&wire, "%s %s HTTP/1.1\r\nHost: %s\r\n", request.Method, request.URL.RequestURI(), request.URL.Host)
	if len(body) > 0 {
		fmt.Fprintf(&wire, "Content-Length: %d\r\n", len(body))
	}
	must(t, errors.Join(request.Header.Write(&wire), header.Write(&wire)))
	fmt.Fprintf(&wire, "\r\n%s", body)

	result := template{wire: wire.Bytes()}
	at := 0
	parts := strings.Split(wire.String(), serialMark)
	for _, part := range parts[:len(parts)-1] {
		result.marks = append(result.marks, at+len(part))
		at += len(part) + len(serialMark)
	}
	return result
}

func (r template) next(to []byte, serial int64) []byte {
	start := len(to)
	to = append(to, r.wire...)
	for _, at := range r.marks {
		strconv.AppendInt(to[:start+at], 1e12+serial, 10) // Writes over the mark.
	}
	return to
}

// repeat is the workload that sends one request over and over.
func repeat(address string, connections int, request template, check func(int, []byte) error) workload {
	return workload{address, connections, func() conversation { return conversation{request.next, check} }}
}

// expect takes an answer of 200 that holds the text so many times, and is no tool error.
func expect(text string, times int) func(int, []byte) error {
	want, failure := []byte(text), []byte(`"isError":true`)
	return func(status int, body []byte) error {
		// The mark of a failure stands at one end of the body or the other.
		const margin = 200
		if status != http.StatusOK || bytes.Contains(body[:min(margin, len(body))], failure) || bytes.Contains(body[max(0, len(body)-margin):], failure) {
			return errors.New("it is a failure")
		}
		if found := bytes.Count(body, want); found != times {
			return fmt.Errorf("it holds %q %d times, not %d", text, found, times)
		}
		return nil
	}
}

// expectLike takes an answer that is the sample, but for its JSON-RPC id, which must be a serial.
func expectLike(sample string) func(int, []byte) error {
	head, rest, hasID := strings.Cut(sample, `"id":1`)
	length := len(sample)
	if hasID {
		length += len(serialMark) - 1
	}
	return func(status int, body []byte) error {
		if status != http.StatusOK || len(body) != length || string(body[:len(head)]) != head || string(body[length-len(rest):]) != rest {
			return errors.New("it differs from the first")
		}
		return nil
	}
}

func bearer(token string) http.Header { return http.Header{"Authorization": {"Bearer " + token}} }

func must(t rig.T, err error) {
	if err != nil {
		t.Fatalf("%v", err)
	}
}
