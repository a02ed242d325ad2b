package tools

import (
	"cmp"
	"context"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/caddywpmcp/caddy-wpmcp/internal/schema"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
)

// A listing maps a list tool to one request for a collection.
type listing struct {
	route   string
	query   url.Values        // sent with every request
	filters map[string]string // from an argument's name to the parameter's
	fields  []string          // all that is asked for, and all that is returned
	// unpaged marks a route that answers with everything. The gateway then does the paging and the search.
	unpaged bool
	// sortKey is for an order in which items may tie. See sortedList.
	sortKey func(Fields) string
	// sift drops from a page what the caller may not see.
	sift  func(ctx context.Context, c *Call, items []Fields) ([]Fields, error)
	shape func(c *Call, item Fields) // adjusts an item in place
}

var (
	searchArg = schema.String("search", "Words to look for.").MaxLength(500)
	onlyIDs   = schema.IDs("ids", "Only these.").MaxItems(100)
)

// run is the Run of a tool that needs nothing more.
func (l listing) run(ctx context.Context, c *Call) (Result, error) { return l.reply(ctx, c, "") }

func (l listing) reply(ctx context.Context, c *Call, note string) (Result, error) {
	list, err := l.fetch(ctx, c)
	if err == nil && l.sift != nil {
		list.Items, err = l.sift(ctx, c, list.Items)
	}
	if err != nil {
		return Result{}, err
	}
	for _, item := range list.Items {
		if l.shape != nil {
			l.shape(c, item)
		}
		maps.DeleteFunc(item, func(_ string, value jsontext.Value) bool { return string(value) == `""` || value.Kind() == 'n' })
	}
	list.Note = strings.TrimSpace(note + " " + list.Note)
	return Reply(list)
}

// replyAsVisitor is for callers without pii. To an editor, WordPress also lists the comments and
// files of private posts, with nothing that tells them from the rest.
func (l listing) replyAsVisitor(ctx context.Context, c *Call, note string) (Result, error) {
	result, err := l.reply(ctx, c.asVisitor(), note)
	return result, needPIIIfClosed(c, err)
}

// needPIIIfClosed explains the error of a request that was made as a visitor.
func needPIIIfClosed(c *Call, err error) error {
	if closedToVisitors(err) {
		return cmp.Or(c.Need(policy.PII, "WordPress does not show these to visitors."), err)
	}
	return err
}

func (l listing) fetch(ctx context.Context, c *Call) (List[Fields], error) {
	query := url.Values{"_fields": {strings.Join(l.fields, ",")}}
	for arg, parameter := range l.filters {
		if c.Args.Has(arg) {
			query.Set(parameter, cmp.Or(strings.Join(c.Args.Strings(arg), ","), strings.TrimPrefix(c.Args.String(arg), "[]")))
		}
	}
	maps.Copy(query, l.query)
	// Plugins add fields of their own whatever was asked for.
	pick := func(item Fields) Fields { return flattenFields(pickFields(item, l.fields)) }
	if l.sortKey != nil {
		list, err := sortedList[Fields]{wp: c.WP, route: l.route, query: query, id: itemID, key: l.sortKey}.page(ctx, c)
		return mapList(list, pick), err
	}
	if !l.unpaged {
		list, err := fetchList[Fields](ctx, c, l.route, query)
		return mapList(list, pick), err
	}
	all, err := wordpress.Get[[]Fields](ctx, c.WP, l.route, query)
	all = mapList(List[Fields]{Items: all}, pick).Items
	words := strings.Fields(strings.ToLower(c.Args.String(searchArg.Name)))
	return pageOf(c, slices.DeleteFunc(all, func(item Fields) bool { return !mentions(item, words) })), err
}

func itemID(item Fields) int { return item.Int("id") }

// mentions reports whether each of the lower-case words is in one of the item's values.
func mentions(item Fields, words []string) bool {
	var text strings.Builder
	for name := range item {
		text.WriteString(strings.ToLower(item.String(name)) + "\n")
	}
	return !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(text.String(), word) })
}
