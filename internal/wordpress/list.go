package wordpress

import (
	"context"
	"net/url"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
)

// Page is one page of a list.
type Page[T any] struct {
	// Items may be fewer than a full page before the end: WordPress drops what the user may not see after it has paged.
	Items []T
	// Total counts the items on all pages.
	Total int
}

// List reads a page of a route that WordPress pages, without the ids in exclude. It fails rather than guess at the total.
//
// The total is a header, and a plugin's stray output, such as a byte order mark, costs PHP all its headers. So List asks
// for an envelope, which holds them in the body.
func List[T any](ctx context.Context, c Client, route string, query url.Values, exclude ...int) (Page[T], error) {
	req := Request{Route: route, Query: query, envelope: true}
	if len(exclude) > 0 {
		// A URL would soon be too long, and WordPress reads a body with any method.
		req.Body, _ = json.Marshal(map[string][]int{"exclude": exclude}) // Numbers always encode.
	}
	resp, err := c.Do(ctx, req)
	if err != nil {
		return Page[T]{}, err
	}
	items, err := Decode[[]T](resp)
	resp.buffer.Recycle()
	return Page[T]{Items: items, Total: resp.total}, err
}

// unwrap replaces the envelope of a list with what it holds.
func (r *Response) unwrap() error {
	envelope, err := Decode[struct {
		Body    jsontext.Value `json:"body"`
		Status  int            `json:"status"`
		Headers jsontext.Value `json:"headers"` // [] when there are none
	}](r)
	if err != nil {
		return err
	}
	r.Status, r.Body = envelope.Status, envelope.Body
	if r.Status/100 != 2 {
		if err := refusalIn(r.Body, r.Status); err != nil {
			return err
		}
		return r.notJSON()
	}
	headers, _ := Decode[map[string]jsontext.Value](&Response{Body: envelope.Headers})
	if r.total, err = strconv.Atoi(strings.Trim(string(headers["X-WP-Total"]), `"`)); err != nil {
		return fault.NotJSON.Errorf("WordPress did not say how many items this list has (X-WP-Total). A plugin may be changing its answer.")
	}
	return nil
}
