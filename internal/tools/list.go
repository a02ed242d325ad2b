package tools

import (
	"context"
	"maps"
	"net/url"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/caddywpmcp/caddy-wpmcp/internal/schema"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
)

// Paged adds the arguments that every list takes.
func Paged(args ...schema.Property) []schema.Property {
	return append(args,
		schema.Integer("page", "").Range(1, 1_000_000).Default("1"),
		schema.Integer("per_page", "").Range(1, MaxPerPage).Default("10"),
	)
}

// List is the result of every list.
type List[T any] struct {
	Items []T    `json:"items"`
	Total int    `json:"total"`
	Page  int    `json:"page"`
	Note  string `json:"note,omitzero"`
}

// FetchList reads the page that the call asks for, of a list whose order has no ties. A page past the end is empty.
func FetchList[T any](ctx context.Context, c *Call, route string, query url.Values) (List[T], error) {
	list := List[T]{Page: c.Args.Int("page")}
	paging := url.Values{"page": {strconv.Itoa(list.Page)}, "per_page": {c.Args.String("per_page")}}
	maps.Copy(paging, query)
	page, err := wordpress.List[T](ctx, c.WP, route, paging)
	list.Items, list.Total = page.Items, page.Total
	// Past the end, WordPress refuses or counts nothing.
	if wordpress.Refused(err, "rest_post_invalid_page_number", "rest_revision_invalid_page_number") || err == nil && list.Total == 0 && list.Page > 1 {
		list.Total, err = countItems(ctx, c.WP, route, query)
	}
	return list, err
}

func countItems(ctx context.Context, wp wordpress.Client, route string, query url.Values) (int, error) {
	query = maps.Clone(query)
	maps.Copy(query, url.Values{"per_page": {"1"}, "_fields": {"id"}})
	page, err := wordpress.List[jsontext.Value](ctx, wp, route, query)
	return page.Total, err
}

// PageBounds are the positions, from 0, at which the page that the call asks for starts and ends.
func PageBounds(c *Call) (start, end int) {
	end = c.Args.Int("page") * c.Args.Int("per_page")
	return end - c.Args.Int("per_page"), end
}

// PageOf cuts the page that the call asks for out of a whole list.
func PageOf[T any](c *Call, all []T) List[T] {
	start, end := PageBounds(c)
	return List[T]{Items: all[min(start, len(all)):min(end, len(all))], Total: len(all), Page: c.Args.Int("page")}
}

// MapList shapes each item of a list.
func MapList[T, U any](list List[T], shape func(T) U) List[U] {
	items := make([]U, len(list.Items))
	for i, item := range list.Items {
		items[i] = shape(item)
	}
	return List[U]{Items: items, Total: list.Total, Page: list.Page, Note: list.Note}
}

// JoinIDs writes ids as a query parameter takes them.
func JoinIDs(ids []int) string {
	texts := make([]string, len(ids))
	for i, id := range ids {
		texts[i] = strconv.Itoa(id)
	}
	return strings.Join(texts, ",")
}
