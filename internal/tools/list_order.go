package tools

import (
	"context"
	"maps"
	"net/url"
	"slices"
	"strconv"

	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
)

const (
	// maxPerPage is the most that WordPress gives at once.
	maxPerPage = 100
	// maxTied is how far paging goes into items that sort alike. Each hundred costs a request.
	maxTied = 1000
)

// sortedList pages a list that WordPress sorts by something that items may share, such as a date.
//
// The database gives such ties in no fixed order, so plain paging repeats some and drops others. Here they are in the
// order of their ids: a page that cuts through a run of ties finds where that run starts, and reads it from there.
type sortedList[T any] struct {
	wp         wordpress.Client
	route      string
	query      url.Values
	id         func(T) int
	descending bool
	// key is equal for items that may tie. Without it, each page is cut from the same queries, from the list's start.
	key func(T) string
	// only, if set, narrows the query to one key, or returns nil where WordPress has no such filter.
	only func(key string) url.Values
}

// walk yields the list from an offset on, size items to a request, until yield returns false. Each request excludes the
// items before it, so none comes twice. more tells yield whether the list goes on. walk returns the list's total.
func (l sortedList[T]) walk(ctx context.Context, offset, size int, yield func(items []T, more bool) bool) (total int, err error) {
	query := maps.Clone(l.query)
	query.Set("per_page", strconv.Itoa(size))
	var seen []int
	for first := true; ; first = false {
		if offset > 0 {
			query.Set("offset", strconv.Itoa(offset))
		}
		page, err := wordpress.List[T](ctx, l.wp, l.route, query, seen...)
		if err != nil {
			return 0, err
		}
		if first {
			total = page.Total
		}
		l.sortTies(page.Items)
		more := offset+size < page.Total
		// Items that the user may not read are counted but not given, so they can only be skipped.
		offset += size - len(page.Items)
		for _, item := range page.Items {
			seen = append(seen, l.id(item))
		}
		if !yield(page.Items, more) || !more {
			return total, nil
		}
	}
}

// runEnd is where the run of ties that starts at first ends.
func (l sortedList[T]) runEnd(items []T, first int) int {
	key, next := l.key(items[first]), first+1
	for next < len(items) && l.key(items[next]) == key {
		next++
	}
	return next
}

func (l sortedList[T]) sortTies(items []T) {
	for first := 0; l.key != nil && first < len(items); {
		run := items[first:l.runEnd(items, first)]
		slices.SortFunc(run, func(a, b T) int { return l.id(a) - l.id(b) })
		if l.descending {
			slices.Reverse(run)
		}
		first += len(run)
	}
}

// read returns the items at count positions from an offset on, or a few more, and the list's total.
func (l sortedList[T]) read(ctx context.Context, offset, count, size int) (items []T, total int, err error) {
	total, err = l.walk(ctx, offset, size, func(next []T, _ bool) bool {
		items, count = append(items, next...), count-size
		return count > 0
	})
	return items, total, err
}

// page reads the page that the call asks for.
func (l sortedList[T]) page(ctx context.Context, c *Call) (list List[T], err error) {
	start, end := pageBounds(c)
	if l.key == nil {
		items, total, err := l.read(ctx, 0, min(end, maxTied), maxPerPage)
		if end > maxTied && total > maxTied {
			return list, errTooManyMatches()
		}
		list = pageOf(c, items)
		list.Total = total
		return list, err
	}
	// A neighbour on each side shows whether the page cuts through a run.
	from := max(start-1, 0)
	count := end + 1 - from
	if count > maxPerPage {
		count = 2 * maxPerPage
	}
	window, total, err := l.read(ctx, from, count, min(count, maxPerPage))
	list = List[T]{Total: total, Page: c.Args.Int("page")}
	switch {
	case err != nil:
		return list, err
	case len(window) == 0 && total == 0 && from > 0:
		list.Total, err = countItems(ctx, l.wp, l.route, l.query)
		return list, err
	case start >= total:
		return list, nil
	case len(window) < min(count, total-from):
		return l.withGaps(ctx, c, list, window)
	}
	end = min(end, total)
	if err := l.settleEdges(ctx, window, from, start, end); err != nil {
		return list, err
	}
	list.Items = window[start-from : end-from]
	return list, nil
}

// withGaps is page for a window from which WordPress has dropped items, so that the positions of the rest are unknown.
func (l sortedList[T]) withGaps(ctx context.Context, c *Call, list List[T], window []T) (List[T], error) {
	if start, end := pageBounds(c); start == 0 && list.Total <= end {
		list.Items = window
		return list, nil
	}
	list, err := fetchList[T](ctx, c, l.route, l.query)
	list.Note = "Order by id to be sure that no item repeats or is missed between pages."
	return list, err
}

// settleEdges puts the runs that cross the page's start or end in their one order. The window begins at position from.
func (l sortedList[T]) settleEdges(ctx context.Context, window []T, from, start, end int) error {
	for first := 0; first < len(window); {
		key, next := l.key(window[first]), l.runEnd(window, first)
		begin, stop := from+first, min(from+next, end)
		if begin < start && stop > start || begin < end && from+next > end {
			run, err := l.runUpTo(ctx, key, begin, stop, first == 0)
			if err != nil {
				return err
			}
			copy(window[first:], run)
		}
		first = next
	}
	return nil
}

// runUpTo returns the items at the positions from begin to stop, which all have the key. If earlier is set, their run
// may start before begin.
func (l sortedList[T]) runUpTo(ctx context.Context, key string, begin, stop int, earlier bool) ([]T, error) {
	origin := begin
	for earlier && origin > 0 && stop-origin <= maxTied {
		size := min(origin, maxPerPage)
		before, _, err := l.read(ctx, origin-size, size, size)
		if err != nil {
			return nil, err
		}
		others := len(before)
		for others > 0 && l.key(before[others-1]) == key {
			others--
		}
		origin, earlier = origin-size+others, others == 0
	}
	if stop-origin > maxTied {
		return nil, BadArgument("page", "over %d items sort alike here, and WordPress gives those in no fixed order. Order by id, or narrow the list.", maxTied)
	}
	if l.only != nil && l.only(key) != nil {
		l.query = maps.Clone(l.query)
		maps.Copy(l.query, l.only(key))
		l.query.Set("orderby", "id")
		run, _, err := l.read(ctx, begin-origin, stop-begin, min(stop-begin, maxPerPage))
		return run[:min(stop-begin, len(run))], err
	}
	run, _, err := l.read(ctx, origin, stop-origin, maxPerPage)
	return run[min(begin-origin, len(run)):min(stop-origin, len(run))], err
}

func errTooManyMatches() error {
	return BadArgument("page", "a search gives its first %d matches. Narrow it.", maxTied)
}
