package tools

import (
	"context"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"sync/atomic"

	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/memo"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
)

const (
	// MaxPerPage is the most that WordPress gives at once.
	MaxPerPage = 100
	// MaxTied is how far paging goes into items that sort alike. Each hundred costs a request.
	MaxTied = 1000
)

// SortedList pages a list that WordPress sorts by something that items may share, such as a date.
//
// The database gives such ties in no fixed order, so plain paging repeats some and drops others. Here they are in the
// order of their ids: a page that cuts through a run of ties finds where that run starts, and reads it from there.
type SortedList[T any] struct {
	WP         wordpress.Client
	Route      string
	Query      url.Values
	ID         func(T) int
	Descending bool
	// Key is equal for items that may tie. Without it, each page is cut from the same queries, from the list's start.
	Key func(T) string
	// Only, if set, narrows the query to one key, or returns nil where WordPress has no such filter.
	Only func(key string) url.Values
}

// Walk yields the list from an offset on, size items to a request, until yield returns false. Each request excludes the
// items before it, so none comes twice. more tells yield whether the list goes on. Walk returns the list's total.
func (l SortedList[T]) Walk(ctx context.Context, offset, size int, yield func(items []T, more bool) bool) (total int, err error) {
	query := maps.Clone(l.Query)
	query.Set("per_page", strconv.Itoa(size))
	var seen []int
	for first := true; ; first = false {
		if offset > 0 {
			query.Set("offset", strconv.Itoa(offset))
		}
		page, err := wordpress.List[T](ctx, l.WP, l.Route, query, seen...)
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
			seen = append(seen, l.ID(item))
		}
		if !yield(page.Items, more) || !more {
			return total, nil
		}
	}
}

// runEnd is where the run of ties that starts at first ends.
func (l SortedList[T]) runEnd(items []T, first int) int {
	key, next := l.Key(items[first]), first+1
	for next < len(items) && l.Key(items[next]) == key {
		next++
	}
	return next
}

func (l SortedList[T]) sortTies(items []T) {
	for first := 0; l.Key != nil && first < len(items); {
		run := items[first:l.runEnd(items, first)]
		slices.SortFunc(run, func(a, b T) int { return l.ID(a) - l.ID(b) })
		if l.Descending {
			slices.Reverse(run)
		}
		first += len(run)
	}
}

// Read returns the items at count positions from an offset on, or a few more, and the list's total.
func (l SortedList[T]) Read(ctx context.Context, offset, count, size int) (items []T, total int, err error) {
	total, err = l.Walk(ctx, offset, size, func(next []T, _ bool) bool {
		items, count = append(items, next...), count-size
		return count > 0
	})
	return items, total, err
}

// Page reads the page that the call asks for.
func (l SortedList[T]) Page(ctx context.Context, c *Call) (list List[T], err error) {
	start, end := PageBounds(c)
	if l.Key == nil {
		items, total, err := l.Read(ctx, 0, min(end, MaxTied), MaxPerPage)
		if end > MaxTied && total > MaxTied {
			return list, ErrTooManyMatches()
		}
		list = PageOf(c, items)
		list.Total = total
		return list, err
	}
	// A neighbour on each side shows whether the page cuts through a run. Where one has lately, a page more on each side
	// often holds that run whole, and costs less than another request.
	tied, _ := memo.Remember(c.Site.Memo, "ties in "+l.Route, memo.Life, func() (*atomic.Bool, error) { return new(atomic.Bool), nil })
	margin := 1
	if size := end - start; tied.Load() && 3*size+2 <= MaxPerPage {
		margin += size
	}
	from := max(start-margin, 0)
	count := end + margin - from
	if count > MaxPerPage {
		count = 2 * MaxPerPage
	}
	window, total, err := l.Read(ctx, from, count, min(count, MaxPerPage))
	list = List[T]{Total: total, Page: c.Args.Int("page")}
	switch {
	case err != nil:
		return list, err
	case len(window) == 0 && total == 0 && from > 0:
		list.Total, err = countItems(ctx, l.WP, l.Route, l.Query)
		return list, err
	case start >= total:
		return list, nil
	case len(window) < min(count, total-from):
		return l.withGaps(ctx, c, list, window)
	}
	end = min(end, total)
	list.Items = window[start-from : end-from]
	return list, l.settleEdges(ctx, window, from, start, end, total, tied)
}

// withGaps is Page for a window from which WordPress has dropped items, so that the positions of the rest are unknown.
func (l SortedList[T]) withGaps(ctx context.Context, c *Call, list List[T], window []T) (List[T], error) {
	if start, end := PageBounds(c); start == 0 && list.Total <= end {
		list.Items = window
		return list, nil
	}
	list, err := FetchList[T](ctx, c, l.Route, l.Query)
	list.Note = "Order by id to be sure that no item repeats or is missed between pages."
	return list, err
}

// settleEdges puts the runs that cross the page's start or end in their one order. The window begins at position from.
func (l SortedList[T]) settleEdges(ctx context.Context, window []T, from, start, end, total int, tied *atomic.Bool) error {
	for first := 0; first < len(window); {
		key, next := l.Key(window[first]), l.runEnd(window, first)
		begin, stop := from+first, min(from+next, end)
		whole := (first > 0 || from == 0) && (next < len(window) || from+next == total) && next <= MaxPerPage
		if crosses := begin < start && stop > start || begin < end && from+next > end; crosses && !whole {
			tied.Store(true)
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
func (l SortedList[T]) runUpTo(ctx context.Context, key string, begin, stop int, earlier bool) ([]T, error) {
	origin := begin
	for earlier && origin > 0 && stop-origin <= MaxTied {
		size := min(origin, MaxPerPage)
		before, _, err := l.Read(ctx, origin-size, size, size)
		if err != nil {
			return nil, err
		}
		others := len(before)
		for others > 0 && l.Key(before[others-1]) == key {
			others--
		}
		origin, earlier = origin-size+others, others == 0
	}
	if stop-origin > MaxTied {
		return nil, fault.BadArgument("page", "over %d items sort alike here, and WordPress gives those in no fixed order. Order by id, or narrow the list.", MaxTied)
	}
	if l.Only != nil && l.Only(key) != nil {
		l.Query = maps.Clone(l.Query)
		maps.Copy(l.Query, l.Only(key))
		l.Query.Set("orderby", "id")
		run, _, err := l.Read(ctx, begin-origin, stop-begin, min(stop-begin, MaxPerPage))
		return run[:min(stop-begin, len(run))], err
	}
	run, _, err := l.Read(ctx, origin, stop-origin, MaxPerPage)
	return run[min(begin-origin, len(run)):min(stop-origin, len(run))], err
}

// ErrTooManyMatches refuses a page that lies past the first MaxTied matches of a search.
func ErrTooManyMatches() error {
	return fault.BadArgument("page", "a search gives its first %d matches. Narrow it.", MaxTied)
}
