package mcp

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
)

const modernMeta = `"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{}}`

func headers(pairs ...string) http.Header {
	header := http.Header{}
	for i := 0; i < len(pairs); i += 2 {
		header.Add(pairs[i], pairs[i+1])
	}
	return header
}

var messages = []struct {
	name, body string
	header     http.Header
	code       int
}{
	{"a call", `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"a","arguments":{"id":1}}}`, nil, 0},
	{"null params", `{"jsonrpc":"2.0","id":"x","method":"ping","params":null}`, nil, 0},
	{"a notification", `{"jsonrpc":"2.0","method":"notifications/initialized"}`, nil, 0},
	{"a client's answer", `{"jsonrpc":"2.0","id":1,"result":{}}`, nil, 0},
	{"nothing", ``, nil, CodeParse},
	{"cut short", `{"jsonrpc":"2.0",`, nil, CodeParse},
	{"two values", `{"jsonrpc":"2.0","id":1,"method":"ping"} {}`, nil, CodeParse},
	{"bad UTF-8", "{\"jsonrpc\":\"2.0\",\"id\":1,\"method\":\"\xff\"}", nil, CodeParse},
	{"a string", `"ping"`, nil, CodeInvalidRequest},
	{"no version", `{"id":1,"method":"ping"}`, nil, CodeInvalidRequest},
	{"a null id", `{"jsonrpc":"2.0","id":null,"method":"ping"}`, nil, CodeInvalidRequest},
	{"a fraction as id", `{"jsonrpc":"2.0","id":1.5,"method":"ping"}`, nil, CodeInvalidRequest},
	{"a call without an id", `{"jsonrpc":"2.0","method":"tools/call","params":{"name":"a"}}`, nil, CodeInvalidRequest},
	{"a folded key", `{"jsonrpc":"2.0","id":1,"method":"ping","Method":"tools/call"}`, nil, CodeInvalidRequest},
	{"a folded key in params", `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"a","NAME":"b"}}`, nil, CodeInvalidParams},
	{"an escaped duplicate", `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"a","arguments":{"id":1,"\u0069d":2}}}`, nil, CodeInvalidRequest},
	{"params as a list", `{"jsonrpc":"2.0","id":1,"method":"ping","params":[1]}`, nil, CodeInvalidParams},
	{"too deep", `{"jsonrpc":"2.0","id":1,"method":"ping","params":{"a":` + strings.Repeat("[", 63) + strings.Repeat("]", 63) + `}}`, nil, CodeInvalidRequest},
	{"brackets in text", `{"jsonrpc":"2.0","id":1,"method":"ping","params":{"a":"` + strings.Repeat("[", 500) + `"}}`, nil, 0},
	{"an empty batch", `[]`, nil, CodeInvalidRequest},
	{"a long batch", `[` + strings.Repeat("1,", MaxBatch) + `1]`, nil, CodeInvalidRequest},
	{"a batch of a later revision", `[{"jsonrpc":"2.0","id":1,"method":"ping"}]`, headers(versionHeader, "2025-06-18"), CodeInvalidRequest},
	{"an unknown version", `{"jsonrpc":"2.0","id":1,"method":"ping"}`, headers(versionHeader, "1999-01-01"), CodeVersion},
	{"modern", `{"jsonrpc":"2.0","id":1,"method":"tools/list","params":{` + modernMeta + `}}`, headers(versionHeader, modernVersion, "Mcp-Method", "tools/list"), 0},
	{"modern without meta", `{"jsonrpc":"2.0","id":1,"method":"tools/list"}`, headers(versionHeader, modernVersion), CodeInvalidParams},
	{"modern without its header", `{"jsonrpc":"2.0","id":1,"method":"tools/list","params":{` + modernMeta + `}}`, nil, CodeHeaderMismatch},
	{
		"a name in base64", `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"a",` + modernMeta + `}}`,
		headers(versionHeader, modernVersion, "Mcp-Method", "tools/call", "Mcp-Name", "=?base64?YQ==?="), 0,
	},
	{
		"a second name", `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"a",` + modernMeta + `}}`,
		headers(versionHeader, modernVersion, "Mcp-Method", "tools/call", "Mcp-Name", "a", "Mcp-Name", "b"), CodeHeaderMismatch,
	},
}

func TestParse(t *testing.T) {
	for _, message := range messages {
		requests, _, err := Parse(message.header, []byte(message.body))
		if err == nil {
			err = requests[0].Err
		}
		if err == nil && message.code != 0 || err != nil && err.Code != message.code {
			t.Errorf("%s: got %+v, want code %d", message.name, err, message.code)
		}
	}
}

func TestEachElementOfABatchIsJudgedAlone(t *testing.T) {
	requests, batch, err := Parse(nil, []byte(`[{"jsonrpc":"2.0","id":1,"id":2,"method":"ping"},{"jsonrpc":"2.0","id":3,"method":"ping"},`+
		`{"jsonrpc":"2.0","id":4,"method":"initialize"}]`))
	if err != nil || !batch || len(requests) != 3 || requests[0].Err == nil || requests[1].Err != nil || requests[2].Err == nil {
		t.Fatalf("got %+v, %v", requests, err)
	}
}

func TestARefusalOfAnUnreadRequestHasItsID(t *testing.T) {
	const ping = `{"jsonrpc":"2.0","method":"ping","id":"a"}`
	for _, c := range []struct {
		status              int
		version, body, want string
	}{
		{503, modernVersion, ping, `,"id":"a"`},
		{429, "", ping, `,"id":"a"`},
		{429, "", `{"id":{}}`, `,"id":null`},
		{429, batchVersion, "[" + ping + "]", `,"id":null`},
		{401, "2025-06-18", ping, `,"id":null`},
		{401, "2025-11-25", ping, ``},
		{503, modernVersion, ping + strings.Repeat(" ", 64<<10), ``},
	} {
		w, r := httptest.NewRecorder(), httptest.NewRequest(http.MethodPost, "/", strings.NewReader(c.body))
		r.Header.Set(versionHeader, c.version)
		NewError(fault.Paused.Errorf("No.").WithStatus(c.status), "").Send(w, r)
		if w.Code != c.status || !strings.HasPrefix(w.Body.String(), `{"jsonrpc":"2.0"`+c.want+`,"error":`) {
			t.Errorf("%d in %q: got %d %s", c.status, c.version, w.Code, w.Body)
		}
	}
}

// FuzzParse holds that any body gets a reply that is valid JSON, and that what is let through has no duplicate key.
func FuzzParse(f *testing.F) {
	for _, message := range messages {
		f.Add(message.body, message.header.Get(versionHeader))
	}
	f.Fuzz(func(t *testing.T, body, version string) {
		requests, batch, err := Parse(headers(versionHeader, version), []byte(body))
		reply, w := NewReply(headers(versionHeader, version), batch), httptest.NewRecorder()
		if err != nil {
			reply.Error(nil, NewError(err, ""))
		}
		for i := range requests {
			request := &requests[i]
			if request.Err == nil && request.Arguments != nil && !request.Arguments.IsValid() {
				t.Fatalf("the arguments %s were let through", request.Arguments)
			}
			if request.Err == nil && request.ID != nil {
				request.Err = reply.Answer(request, &Server{Prompts: []Prompt{{Name: "a"}}})
			}
			if request.Err != nil {
				reply.Error(request.ID, NewError(request.Err, ""))
			}
		}
		reply.Send(w)
		if w.Code != http.StatusAccepted && !jsontext.Value(w.Body.Bytes()).IsValid() {
			t.Fatalf("the reply is %s", w.Body)
		}
	})
}
