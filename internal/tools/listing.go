package tools

import (
	"cmp"
	"context"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/caddywpmcp/caddy-wpmcp/internal/field"
	"github.com/caddywpmcp/caddy-wpmcp/internal/schema"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
)

// A Listing maps a list tool to one request for a collection.
type Listing struct {
	Route   string
	Query   url.Values        // sent with every request
	Filters map[string]string // from an argument's name to the parameter's
	Fields  []string          // all that is asked for, and all that is returned
	// Unpaged marks a route that answers with everything. The gateway then does the paging and the search.
	Unpaged bool
	// SortKey is for an order in which items may tie. See SortedList.
	SortKey func(field.Map) string
	// Sift drops from a page what the caller may not see.
	Sift  func(ctx context.Context, c *Call, items []field.Map) ([]field.Map, error)
	Shape func(c *Call, item field.Map) // adjusts an item in place
}

// The arguments that many lists share.
var (
	SearchArg = schema.String("search", "").MaxLength(500)
	IDsArg    = schema.IDs("ids", "").MaxItems(100)
)

// Run is the Run of a tool that needs nothing more.
func (l Listing) Run(ctx context.Context, c *Call) (Plan, error) { return l.Reply(ctx, c, "") }

// Reply reads the page that the call asks for, and puts the note before any that the list has.
func (l Listing) Reply(ctx context.Context, c *Call, note string) (Plan, error) {
	list, err := l.fetch(ctx, c)
	if err == nil && l.Sift != nil {
		list.Items, err = l.Sift(ctx, c, list.Items)
	}
	if err != nil {
		return Plan{}, err
	}
	for _, item := range list.Items {
		if l.Shape != nil {
			l.Shape(c, item)
		}
		maps.DeleteFunc(item, func(_ string, value jsontext.Value) bool { return string(value) == `""` || value.Kind() == 'n' })
	}
	list.Note = strings.TrimSpace(note + " " + list.Note)
	return Reply(list)
}

// NeedPIIIfClosed explains the error of a request that was made as a visitor.
func NeedPIIIfClosed(c *Call, err error) error {
	if ClosedToVisitors(err) {
		c.Need(policy.PII, "WordPress does not show these to visitors.")
	}
	return err
}

// Parameters is the list's query, with the filters that the call names.
func (l Listing) Parameters(c *Call) url.Values {
	query := url.Values{"_fields": {strings.Join(l.Fields, ",")}}
	for arg, parameter := range l.Filters {
		if c.Args.Has(arg) {
			query.Set(parameter, cmp.Or(strings.Join(c.Args.Strings(arg), ","), strings.TrimPrefix(c.Args.String(arg), "[]")))
		}
	}
	maps.Copy(query, l.Query)
	return query
}

func (l Listing) fetch(ctx context.Context, c *Call) (List[field.Map], error) {
	query := l.Parameters(c)
	// Plugins add fields of their own whatever was asked for.
	pick := func(item field.Map) field.Map { return field.Flatten(field.Pick(item, l.Fields)) }
	if l.SortKey != nil {
		list, err := SortedList[field.Map]{WP: c.WP, Route: l.Route, Query: query, ID: ItemID, Key: l.SortKey}.Page(ctx, c)
		return MapList(list, pick), err
	}
	if !l.Unpaged {
		list, err := FetchList[field.Map](ctx, c, l.Route, query)
		return MapList(list, pick), err
	}
	all, err := wordpress.Get[[]field.Map](ctx, c.WP, l.Route, query)
	all = MapList(List[field.Map]{Items: all}, pick).Items
	words := strings.Fields(strings.ToLower(c.Args.String(SearchArg.Name)))
	return PageOf(c, slices.DeleteFunc(all, func(item field.Map) bool { return !mentions(item, words) })), err
}

// ItemID is a SortedList's ID for items that are maps.
func ItemID(item field.Map) int { return item.Int("id") }

// mentions reports whether each of the lower-case words is in one of the item's values.
func mentions(item field.Map, words []string) bool {
	var text strings.Builder
	for name := range item {
		text.WriteString(strings.ToLower(item.String(name)) + "\n")
	}
	return !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(text.String(), word) })
}
