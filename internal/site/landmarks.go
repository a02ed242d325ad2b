package site

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"time"

	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
)

// landmark is a published post. Nothing in the REST API names a site of a network, so its posts stand for it.
type landmark struct {
	ID       int    `json:"id"`
	Date     string `json:"date_gmt"`
	Modified string `json:"modified_gmt,omitzero"`
}

// landmarks are a site's posts and pages with the lowest ids. They hold no content.
type landmarks struct {
	Posts []landmark `json:"posts,omitempty"`
	Pages []landmark `json:"pages,omitempty"`
	Taken time.Time  `json:"taken,omitzero"`
}

const (
	landmarksOfAType = 10
	// landmarksLife is how long a site that is not of a network goes without a look at them.
	landmarksLife = 24 * time.Hour
	// clockSkew is how far WordPress's clock may be behind the gateway's.
	clockSkew = time.Minute
)

func (l *landmarks) all() []landmark { return slices.Concat(l.Posts, l.Pages) }

func (l *landmarks) fresh() bool { return time.Since(l.Taken) < landmarksLife }

func sameLandmark(a, b landmark) bool { return a.ID == b.ID && a.Date == b.Date }

// reread reads the landmarks as they are now. It spares the pages while the posts are as they were.
func (l *landmarks) reread(ctx context.Context, wp wordpress.Client) (now landmarks, err error) {
	now.Taken = time.Now().UTC()
	if now.Posts, err = lowest(ctx, wp, "/wp/v2/posts"); err != nil {
		return now, err
	}
	if len(now.Posts) > 0 && slices.EqualFunc(now.Posts, l.Posts, sameLandmark) && l.fresh() {
		return *l, nil
	}
	now.Pages, err = lowest(ctx, wp, "/wp/v2/pages")
	if slices.EqualFunc(now.all(), l.all(), sameLandmark) && l.fresh() {
		return *l, err
	}
	return now, err
}

func lowest(ctx context.Context, wp wordpress.Client, route string) ([]landmark, error) {
	found, err := wordpress.Get[[]landmark](ctx, wp, route, url.Values{
		"orderby": {"id"}, "order": {"asc"}, "per_page": {strconv.Itoa(landmarksOfAType)}, "_fields": {"id,date_gmt,modified_gmt"},
	})
	if refused(err) {
		return nil, nil
	}
	return found, err
}

// refused tells a route that a site has closed from one that failed, or is limited for now.
func refused(err error) bool {
	refusal, ok := errors.AsType[*wordpress.Error](err)
	return ok && refusal.Status < http.StatusInternalServerError && refusal.Status != http.StatusTooManyRequests
}

// anyIn reports whether any of the landmarks is still there now.
func (l *landmarks) anyIn(now *landmarks) bool {
	return slices.ContainsFunc(l.all(), func(old landmark) bool {
		return slices.ContainsFunc(now.all(), func(post landmark) bool { return sameLandmark(old, post) })
	})
}

func gmt(date string) time.Time {
	parsed, _ := time.Parse("2006-01-02T15:04:05", date)
	return parsed
}

// installedAfter looks for the post and the page with which WordPress starts a site, made after a time and untouched since. It
// returns their date, or zero. An editor can give them any date, but that leaves a revision.
func (l *landmarks) installedAfter(ctx context.Context, wp wordpress.Client, after time.Time) (time.Time, error) {
	samples := slices.DeleteFunc(l.all(), func(post landmark) bool {
		return post.ID > 2 || post.Date != post.Modified || !gmt(post.Date).After(after)
	})
	if len(samples) < 2 {
		return time.Time{}, nil
	}
	type linked struct {
		Links struct {
			Revisions []struct {
				Count int `json:"count"`
			} `json:"version-history"`
		} `json:"_links"`
	}
	revised := func(post linked) bool { return len(post.Links.Revisions) > 0 && post.Links.Revisions[0].Count > 0 }
	for _, route := range []string{"/wp/v2/posts", "/wp/v2/pages"} {
		found, err := wordpress.Get[[]linked](ctx, wp, route, url.Values{"include": {"1,2"}, "_fields": {"id,_links"}})
		if err != nil && !refused(err) || slices.ContainsFunc(found, revised) {
			return time.Time{}, err
		}
	}
	return gmt(samples[0].Date).Add(time.Second), nil // WordPress drops the fraction.
}

// anyOlder reports whether any of the posts was already there, as it is now, at a time.
func (l *landmarks) anyOlder(than time.Time) bool {
	return slices.ContainsFunc(l.all(), func(post landmark) bool { return gmt(max(post.Date, post.Modified)).Before(than) })
}

// isNetwork goes by the setting `url`, which WordPress leaves out on a network.
func isNetwork(ctx context.Context, wp wordpress.Client) (bool, error) {
	described, err := wordpress.Fetch[struct {
		Schema struct {
			Properties struct {
				Title wordpress.Presence `json:"title"`
				URL   wordpress.Presence `json:"url"`
			} `json:"properties"`
		} `json:"schema"`
	}](ctx, wp, wordpress.Request{Method: http.MethodOptions, Route: "/wp/v2/settings"})
	if refused(err) {
		return false, nil
	}
	return bool(described.Schema.Properties.Title && !described.Schema.Properties.URL), err
}
