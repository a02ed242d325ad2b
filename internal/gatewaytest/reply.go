package gatewaytest

import (
	"net/http"
	"net/http/httptest"
	"reflect"
	"strconv"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
)

// Reply is the endpoint's answer.
type Reply struct {
	Status int
	Header http.Header
	Body   string
	// Reason is that of a refusal of the request, or of a tool's error.
	Reason string

	t     *testing.T
	value any // a tool's object, else the result or the error's data, else the whole body
}

func readReply(t *testing.T, w *httptest.ResponseRecorder) Reply {
	r := Reply{t: t, Status: w.Code, Header: w.Header(), Body: w.Body.String()}
	_ = json.Unmarshal(w.Body.Bytes(), &r.value) // Without JSON every path is missing, which the test then reports.
	failed := r.Get("error") != nil || r.Get("result.isError") == true
	if text := r.Str("result.content.0.text"); text != "" {
		r.value = nil
		_ = json.Unmarshal([]byte(text), &r.value)
	} else if r.Get("result") != nil {
		r.value = r.Get("result")
	} else if failed {
		r.value = r.Get("error.data")
	}
	if r.Reason = r.Str("reason"); failed && r.Reason == "" {
		r.Reason = "no reason"
	}
	return r
}

// Get is the value at a path such as "items.0.id", or nil. That at "" is the whole.
func (r Reply) Get(path string) any {
	value := r.value
	for step := range strings.FieldsFuncSeq(path, func(r rune) bool { return r == '.' }) {
		list, _ := value.([]any)
		object, _ := value.(Args)
		if i, err := strconv.Atoi(step); err == nil && i < len(list) {
			value = list[i]
		} else {
			value = object[step]
		}
	}
	return value
}

// Str is the text at a path, or "".
func (r Reply) Str(path string) string {
	text, _ := r.Get(path).(string)
	return text
}

// Int is the number at a path, or 0.
func (r Reply) Int(path string) int {
	number, _ := r.Get(path).(float64)
	return int(number)
}

// OK requires success.
func (r Reply) OK() Reply {
	r.t.Helper()
	return r.Refused(http.StatusOK, "")
}

// Fails requires a tool's error.
func (r Reply) Fails(reason string) Reply {
	r.t.Helper()
	return r.Refused(http.StatusOK, reason)
}

// Refused requires a status and a reason.
func (r Reply) Refused(status int, reason string) Reply {
	r.t.Helper()
	if r.Status != status || r.Reason != reason {
		r.t.Fatalf("got %d %q, want %d %q: %.1000s", r.Status, r.Reason, status, reason, r.Body)
	}
	return r
}

// Equal requires that two values are deeply equal.
func Equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("%s:\n got %+v\nwant %+v", what, got, want)
	}
}
