package wordpress

import (
	"context"
	"errors"
	"net/http"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// MaxBatch is the most requests that WordPress takes in one batch.
const MaxBatch = 25

// ErrNoBatch means that a request was not run, because its route or the site takes no batches.
var ErrNoBatch = errors.New("WordPress does not take this request in a batch")

// Reply is WordPress's to one request of a batch.
type Reply struct {
	Body jsontext.Value
	Err  error
}

// Batch sends changes in one request. It is no transaction: after an error other than ErrNoBatch, any of them may have been made.
func (c Client) Batch(ctx context.Context, requests []Request) ([]Reply, error) {
	type part struct {
		Method string         `json:"method,omitzero"`
		Path   string         `json:"path,omitzero"`
		Status int            `json:"status,omitzero"`
		Body   jsontext.Value `json:"body,omitzero"`
	}
	parts := make([]part, len(requests))
	for i, req := range requests {
		parts[i] = part{Method: req.Method, Path: c.Route(req.Route) + "?" + req.Query.Encode(), Body: req.Body}
	}
	body, err := json.Marshal(map[string][]part{"requests": parts}, lenient)
	if err != nil {
		return nil, ErrNoBatch
	}
	resp, err := c.Do(ctx, Request{Method: http.MethodPost, Route: "/batch/v1", Body: body, Raw: true})
	if err != nil {
		return nil, err
	}
	err = resp.check()
	if refusal, refused := errors.AsType[*Error](err); resp.Status/100 == 4 || refused && refusal.Status/100 == 4 {
		return nil, ErrNoBatch // from a firewall, a plugin, or a lower limit
	} else if err != nil {
		return nil, err
	}
	all, err := Decode[struct {
		Responses []part `json:"responses"`
	}](resp)
	if err != nil || len(all.Responses) != len(requests) {
		return nil, resp.notJSON()
	}
	answers := make([]Reply, len(requests))
	for i, one := range all.Responses {
		if answers[i].Body = one.Body; one.Status/100 != 2 {
			answers[i].Err = refusalIn(one.Body, one.Status)
		}
		if Refused(answers[i].Err, "rest_batch_not_allowed", noRoute) {
			answers[i].Err = ErrNoBatch
		}
	}
	return answers, nil
}
