package wordpress

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/caddywpmcp/caddy-wpmcp/internal/memory"
	"github.com/caddywpmcp/caddy-wpmcp/internal/schema"
)

// Snapshot lets many calls be planned on few requests. It reads things a hundred at a time, asks nothing twice, and shows
// the edits that earlier plans would make. It is for one pass over the calls, by one goroutine.
type Snapshot struct {
	ids     []int                             // that will be asked for, in order
	lists   map[string]map[int]jsontext.Value // by collection and query; nil for an id that its list left out
	answers map[string]savedAnswer
	edits   map[string]schema.Args // by route
	earlier []edit                 // what each Edit replaced
	bytes   int
}

type edit struct {
	route  string
	fields schema.Args
}

type savedAnswer struct {
	resp *Response
	err  error
}

// NewSnapshot takes the ids of the things that are likely to be read. They may be of several kinds.
func NewSnapshot(ids []int) *Snapshot {
	return &Snapshot{ids: ids, lists: map[string]map[int]jsontext.Value{}, answers: map[string]savedAnswer{}, edits: map[string]schema.Args{}}
}

// Edit makes later reads of the route show the fields as if they had been saved.
func (s *Snapshot) Edit(route string, sent schema.Args) {
	s.earlier = append(s.earlier, edit{route, s.edits[route]})
	fields := schema.Args{}
	maps.Copy(fields, s.edits[route])
	for name, value := range sent {
		fields[name] = overlaid(name, fields[name], value)
	}
	s.edits[route] = fields
}

// Checkpoint gives the function that takes back the edits from now on.
func (s *Snapshot) Checkpoint() (rewind func()) {
	kept := len(s.earlier)
	return func() {
		for _, was := range slices.Backward(s.earlier[kept:]) {
			s.edits[was.route] = was.fields
		}
		s.earlier = s.earlier[:kept]
	}
}

// overlaid is a field after a save: meta keeps its other members, and a text stays under "raw".
func overlaid(name string, held, sent jsontext.Value) jsontext.Value {
	members := schema.Members(held)
	switch {
	case members != nil && name == "meta":
		maps.Copy(members, schema.Members(sent))
	case members.Has("raw") && sent.Kind() == '"':
		members["raw"] = sent
	default:
		return sent
	}
	return members.JSON()
}

func (s *Snapshot) read(ctx context.Context, c Client, req Request) (*Response, error) {
	c.Snapshot = nil
	resp, err := s.listed(ctx, c, req)
	if resp == nil && err == nil {
		resp, err = s.once(ctx, c, req)
	}
	if err != nil {
		return nil, err
	}
	if edits := s.edits[req.Route]; edits != nil && c.Authorization != "" {
		thing, err := Decode[schema.Args](resp)
		for name, value := range edits {
			if thing[name] != nil {
				thing[name] = overlaid(name, thing[name], value)
			}
		}
		return &Response{Status: resp.Status, Body: thing.JSON()}, err
	}
	return resp, nil
}

func (s *Snapshot) once(ctx context.Context, c Client, req Request) (*Response, error) {
	key := strings.Join([]string{c.Authorization, req.Route, req.Query.Encode(), strconv.FormatBool(req.envelope)}, " ")
	if saved, known := s.answers[key]; known {
		return saved.resp, saved.err
	}
	resp, err := c.Do(ctx, req)
	if err == nil {
		resp.Body, resp.buffer = bytes.Clone(resp.Body), nil // Its readers would recycle it.
		err = s.hold(ctx, len(resp.Body))
	}
	if _, refused := errors.AsType[*Error](err); err == nil || refused {
		s.answers[key] = savedAnswer{resp, err}
	}
	return resp, err
}

// hold makes room for an answer that is kept, and for the plans that are made from it.
func (s *Snapshot) hold(ctx context.Context, size int) error {
	const copies = 4
	s.bytes += size
	return memory.Need(ctx, memory.Work, copies*s.bytes)
}

// listed takes one thing out of a list of it and those that follow. It gives nil if the thing must be read alone,
// which also finds out why it is not listed.
func (s *Snapshot) listed(ctx context.Context, c Client, req Request) (*Response, error) {
	collection, last := path.Split(req.Route)
	id, _ := strconv.Atoi(last)
	at := slices.Index(s.ids, id)
	// The id of a template, such as theme//404, may end in a number.
	if at < 0 || strings.HasSuffix(collection, "//") || len(s.ids) < 2 || len(req.Query) != 2 || req.Query.Get("context") != "edit" || !req.Query.Has("_fields") {
		return nil, nil
	}
	key := collection + req.Query.Encode()
	if s.lists[key] == nil {
		s.lists[key] = map[int]jsontext.Value{}
	}
	things := s.lists[key]
	if _, asked := things[id]; !asked {
		if err := s.list(ctx, c, strings.TrimSuffix(collection, "/"), req.Query, s.ids[at:], things); err != nil {
			return nil, err
		}
	}
	if things[id] == nil {
		return nil, nil
	}
	return &Response{Status: http.StatusOK, Body: things[id]}, nil
}

func (s *Snapshot) list(ctx context.Context, c Client, route string, query url.Values, ids []int, things map[int]jsontext.Value) error {
	const perPage = 100
	var include []string
	for _, id := range ids {
		if _, asked := things[id]; !asked && len(include) < perPage {
			things[id], include = nil, append(include, strconv.Itoa(id))
		}
	}
	query = url.Values{
		"context": {"edit"}, "_fields": {"id," + query.Get("_fields")}, "include": {strings.Join(include, ",")}, "per_page": {strconv.Itoa(perPage)},
	}
	switch route {
	case "/wp/v2/comments":
		query.Set("status", "any")
	case "/wp/v2/media":
	default:
		query.Set("status", "any,trash")
	}
	items, err := Get[[]jsontext.Value](ctx, c, route, query)
	if err != nil {
		return ctx.Err() // Each is then read alone.
	}
	size := 0
	for _, item := range items {
		thing, _ := Decode[struct {
			ID int `json:"id"`
		}](&Response{Body: item})
		things[thing.ID], size = item, size+len(item)
	}
	return s.hold(ctx, size)
}
