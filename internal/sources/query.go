package sources

import (
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/schema"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
)

// Past these, PHP (max_input_vars is 1,000) and FastCGI cut a query without a word.
const (
	maxQueryValues = 900
	maxQuery       = 32 << 10
)

// query spells JSON values as PHP reads them: a[b][0]=c.
type query struct {
	pairs []string
	size  int
}

// inQuery returns a client that adds the arguments to its request's query. url.Values will not do, since it sorts
// a[10] before a[2], and PHP keeps a list in the order given.
func inQuery(wp wordpress.Client, args schema.Args) (wordpress.Client, error) {
	var q query
	for _, name := range slices.Sorted(maps.Keys(args)) {
		if err := q.add(name, args[name]); err != nil {
			return wp, err
		}
	}
	if len(q.pairs) > 0 {
		wp.Transport = readdressed{wp.Transport, func(u *url.URL) { u.RawQuery += "&" + strings.Join(q.pairs, "&") }}
	}
	return wp, nil
}

func (q *query) add(key string, value jsontext.Value) error {
	items, members := schema.Items(value), schema.Members(value)
	switch kind := value.Kind(); {
	case kind == 'n':
		return nil
	case kind == 't':
		return q.set(key, "1")
	case kind == 'f':
		return q.set(key, "0") // "false" is true to PHP
	case kind != '[' && kind != '{':
		return q.set(key, schema.Text(value))
	case len(items)+len(members) == 0:
		return q.set(key, "") // WordPress takes this for an empty list or object.
	}
	for i, item := range items {
		if err := q.add(key+"["+strconv.Itoa(i)+"]", item); err != nil {
			return err
		}
	}
	for _, name := range slices.Sorted(maps.Keys(members)) {
		if strings.TrimSpace(name) == "" || strings.ContainsAny(name, "[]") || strings.ContainsFunc(name, unicode.IsControl) {
			return fault.BadArgument(key, "this tool takes its arguments in a URL, where a member cannot be named %.60q.", name)
		}
		if err := q.add(key+"["+name+"]", members[name]); err != nil {
			return err
		}
	}
	return nil
}

func (q *query) set(key, value string) error {
	pair := url.QueryEscape(key) + "=" + url.QueryEscape(value)
	if q.size += len(pair) + 1; q.size > maxQuery || len(q.pairs) == maxQueryValues {
		return fault.BadArgument(key, "this tool takes its arguments in a URL, which holds at most %d values and %d KB. Send less.", maxQueryValues, maxQuery>>10)
	}
	q.pairs = append(q.pairs, pair)
	return nil
}

// readdressed changes the URL of each request.
type readdressed struct {
	next   http.RoundTripper
	change func(*url.URL)
}

func (r readdressed) RoundTrip(req *http.Request) (*http.Response, error) {
	out := req.WithContext(req.Context())
	out.URL = new(*req.URL)
	r.change(out.URL)
	return r.next.RoundTrip(out)
}
