package wordpress

import (
	"bytes"
	"cmp"
	"errors"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
)

// Response is WordPress's answer. Read it with Decode.
type Response struct {
	Status int
	Header http.Header
	Body   []byte

	total  int // of a list that came in an envelope
	buffer *Buffer
}

var lenient = json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

// Decode reads the answer's JSON into a T.
func Decode[T any](r *Response) (value T, err error) {
	err = json.Unmarshal(r.Body, &value, lenient)
	if _, broken := errors.AsType[*jsontext.SyntacticError](err); broken {
		// A plugin printed something around the JSON.
		if found := findJSON(r.Body, true); found != nil {
			value = *new(T)
			err = json.Unmarshal(found, &value, lenient)
		}
	}
	if err == nil {
		return value, nil
	}
	return value, fault.NotJSON.Errorf("WordPress's answer is not the JSON that this route gives. A plugin may be changing or cutting it.").Because(err)
}

// check tells a good answer from a refusal and from a fault.
func (r *Response) check() error {
	labelled := strings.Contains(r.Header.Get("Content-Type"), "json")
	switch {
	case r.Status == http.StatusNoContent:
		r.Body = []byte("null")
		return nil
	case r.Status/100 == 2 && labelled:
		return nil
	case r.Status/100 == 3:
		return fault.Redirected.Errorf("WordPress answered with a redirect (HTTP %d) to %s instead of JSON. The operator must set `url` to the site's real address.",
			r.Status, withoutQuery(r.Header.Get("Location")))
	}
	found := findJSON(r.Body, labelled)
	if err := refusalIn(found, r.Status); err != nil {
		if refusal, ok := errors.AsType[*Error](err); ok {
			refusal.uncached = ForbidsCaching(r.Header)
		}
		return err
	}
	if found == nil || r.Status/100 != 2 {
		return r.notJSON()
	}
	r.Body = found
	return nil
}

func (r *Response) notJSON() *fault.Error {
	what := "HTML or text instead of JSON"
	if len(bytes.TrimSpace(r.Body)) == 0 {
		what = "an empty page instead of JSON"
	}
	switch r.Status {
	case http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		return fault.Unreachable.Errorf("WordPress is down, unreachable or in maintenance (HTTP %d %s). Try again later, or ask the operator to check PHP and the web server.",
			r.Status, http.StatusText(r.Status))
	case http.StatusRequestEntityTooLarge:
		return fault.WordPressTooBig.Errorf("The web server in front of WordPress refused the request as too large (HTTP 413). Send less, or ask the operator to raise its limit.")
	case http.StatusUnauthorized, http.StatusForbidden, http.StatusNotAcceptable:
		return fault.NotJSON.Errorf("Something in front of WordPress, such as basic_auth or a firewall, refused the gateway (HTTP %d). The operator must let it through.", r.Status).
			Because(errBlocked)
	}
	return fault.NotJSON.Errorf("WordPress answered with %s (HTTP %d). It may be in maintenance, have a PHP error, or not be at this address.", what, r.Status)
}

func withoutQuery(location string) string {
	target, err := url.Parse(location)
	if err != nil {
		return "another address"
	}
	return (&url.URL{Scheme: target.Scheme, Host: target.Host, Path: target.Path}).String()
}

// refusalIn reads WordPress's error object. Its own status wins, because stray output turns any status into 200.
func refusalIn(body jsontext.Value, status int) error {
	var refusal struct {
		Code    jsontext.Value `json:"code"`
		Message *string        `json:"message"`
		Data    jsontext.Value `json:"data"`
	}
	if json.Unmarshal(body, &refusal, lenient) != nil || refusal.Code == nil || refusal.Message == nil {
		return nil
	}
	var data struct {
		Status int               `json:"status"`
		Params map[string]string `json:"params"`
	}
	_ = json.Unmarshal(refusal.Data, &data, lenient) // Plugins put anything here.
	code := strings.Trim(string(refusal.Code), `"`)
	if code == "internal_server_error" {
		return fault.Crashed.Errorf("WordPress stopped with a fatal PHP error (HTTP 500). Its error log names the plugin or theme.")
	}
	message := []string{*refusal.Message}
	for _, name := range slices.Sorted(maps.Keys(data.Params)) {
		message = append(message, data.Params[name])
	}
	refused := &Error{Status: cmp.Or(data.Status, status), Code: code, Message: PlainText(strings.Join(message, " ")), Data: refusal.Data}
	if code == "wp_die" && refused.Status == http.StatusServiceUnavailable { // So core answers while it updates.
		return inMaintenance(refused)
	}
	return refused
}

// findJSON finds the answer amid a plugin's stray output: the longest JSON value. Pages hold JSON too, so
// in an answer that is not labelled as JSON only a value at the very start or end counts.
func findJSON(body []byte, labelled bool) jsontext.Value {
	const maxTries = 512
	body = withoutFinalComments(bytes.TrimPrefix(body, []byte("\ufeff")))
	var best jsontext.Value
	for at, tries := 0, 0; tries < maxTries; tries++ {
		skip := bytes.IndexAny(body[at:], "{[")
		if skip < 0 {
			break
		}
		at += skip
		decoder := jsontext.NewDecoder(bytes.NewBuffer(body[at:]), lenient)
		value, err := decoder.ReadValue()
		if err != nil {
			// Skip all that was read, so that a part of a cut answer is not taken for the whole.
			read := int64(1)
			if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
				read = max(read, syntax.ByteOffset)
			}
			at += int(read)
			continue
		}
		at += len(value)
		if len(value) > len(best) && (labelled || at == len(value) || at == len(body)) {
			best = value
		}
	}
	return best
}

// withoutFinalComments cuts the HTML comments with which caches and optimisers sign an answer, and the space around the rest.
func withoutFinalComments(body []byte) []byte {
	for {
		if body = bytes.TrimSpace(body); !bytes.HasSuffix(body, []byte("-->")) {
			return body
		}
		start := bytes.LastIndex(body, []byte("<!--"))
		if start < 0 {
			return body
		}
		body = body[:start]
	}
}
