package tools

import (
	"context"
	"maps"
	"net/url"
	"strconv"
	"strings"

	"github.com/caddywpmcp/caddy-wpmcp/internal/schema"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
)

// paged adds the arguments that every list takes.
func paged(args ...schema.Property) []schema.Property {
	return append(args,
		schema.Integer("page", "Page number.").Range(1, 1_000_000).Default("1"),
		schema.Integer("per_page", "Items per page.").Range(1, 100).Default("10"),
	)
}

// List is the result of every list.
type List[T any] struct {
	Items []T    `json:"items"`
	Total int    `json:"total"`
	Page  int    `json:"page"`
	Note  string `json:"note,omitzero"`
}

// fetchList reads the page that the call asks for. A page past the end is empty.
func fetchList[T any](ctx context.Context, c *Call, route string, query url.Values) (List[T], error) {
	list := List[T]{Page: c.Args.Int("page")}
	perPage := c.Args.Int("per_page")
	paging := url.Values{"page": {strconv.Itoa(list.Page)}, "per_page": {strconv.Itoa(perPage)}}
	maps.Copy(paging, query)
	resp, err := c.WP.Do(ctx, wordpress.Request{Route: route, Query: paging})
	if wordpress.Refused(err, "rest_post_invalid_page_number", "rest_revision_invalid_page_number", "rest_search_invalid_page_number") {
		// The refusal does not say how many there are.
		maps.Copy(paging, url.Values{"page": {"1"}, "per_page": {"1"}, "_fields": {"id"}})
		if resp, err = c.WP.Do(ctx, wordpress.Request{Route: route, Query: paging}); err == nil {
			list.Total = max(resp.Total(), 0)
		}
		return list, err
	}
	if err != nil {
		return list, err
	}
	list.Items, err = wordpress.Decode[[]T](resp)
	if list.Total = resp.Total(); list.Total < 0 {
		list.Total = (list.Page-1)*perPage + len(list.Items)
		list.Note = "WordPress sent no total, so there may be more pages."
	}
	return list, err
}

// pageOf cuts the page that the call asks for out of a whole list.
func pageOf[T any](c *Call, all []T) List[T] {
	page, perPage := c.Args.Int("page"), c.Args.Int("per_page")
	start := min((page-1)*perPage, len(all))
	return List[T]{Items: all[start:min(start+perPage, len(all))], Total: len(all), Page: page}
}

// mapList shapes each item of a list.
func mapList[T, U any](list List[T], shape func(T) U) List[U] {
	items := make([]U, len(list.Items))
	for i, item := range list.Items {
		items[i] = shape(item)
	}
	return List[U]{Items: items, Total: list.Total, Page: list.Page, Note: list.Note}
}

func joinIDs(ids []int) string {
	texts := make([]string, len(ids))
	for i, id := range ids {
		texts[i] = strconv.Itoa(id)
	}
	return strings.Join(texts, ",")
}
