package tools

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/caddywpmcp/caddy-wpmcp/internal/blocks"
	"github.com/caddywpmcp/caddy-wpmcp/internal/memo"
)

// Expectation is what visitors should get after a change.
type Expectation struct {
	URL string // of one page that should show it. The default is the home page.
	// Shows judges that page. It is nil for a change that a page's HTML does not tell.
	Shows func(page *Page) bool
	// Cause is the warning for a change that WordPress itself does not show there. It is empty if that page need not show it.
	Cause string
	// Fallback is the warning if the page cannot be seen.
	Fallback string
	// Shared marks a change of many pages, which page caches seldom notice.
	Shared bool
}

// Verify visits a page after a change, and gives the warning that the result must begin with, or "". It takes one request,
// and one more, past any cache, if the change does not show.
func (c *Call) Verify(ctx context.Context, e Expectation) string {
	const purge = "The change is saved. Ask the site's owner to purge the cache."
	address, err := c.WP.Home.JoinPath("/").Parse(e.URL)
	if err != nil {
		return e.Fallback
	}
	served, err := c.Visit(ctx, http.MethodGet, address)
	if err != nil || served.Status == 0 {
		return e.Fallback
	}
	switch {
	case e.Shows != nil && e.Shows(served):
		return ""
	case !served.isContent():
		return e.Fallback
	case e.Shows != nil:
		// Caches pass a POST, or else an address that they have not seen.
		unseen := *address
		unseen.RawQuery = strings.TrimPrefix(unseen.RawQuery+"&nocache="+rand.Text(), "&")
		if fresh, err := c.Visit(ctx, http.MethodPost, &unseen); err == nil && fresh.isContent() && e.Shows(fresh) {
			c.Findings().Cache.Store(true)
			return fmt.Sprintf("Visitors do not see this change yet: a page cache still serves an old copy of %s. %s", address, purge)
		}
	}
	if e.Shared && served.Cached() {
		c.Findings().Cache.Store(true)
		return strings.TrimSpace(fmt.Sprintf("%s Visitors may not see this change yet: a page cache serves copies from before it, such as of %s. %s", e.Cause, address, purge))
	}
	return e.Cause
}

// isContent tells a page of WordPress's from a login, a fault, or a redirect to elsewhere.
func (p *Page) isContent() bool {
	return (p.Status == http.StatusOK || p.Status == http.StatusNotFound) && !strings.HasSuffix(p.URL.Path, "/wp-login.php")
}

// cacheSignature matches the comment with which caching plugins end the copies that they serve.
var cacheSignature = regexp.MustCompile(`(?is)</html>\s*<!--.*(cache enabler|cached page|cached@|page caching using)`)

// Cached reports whether the page says that it came from a cache.
func (p *Page) Cached() bool {
	for name := range p.Header {
		value := strings.ToLower(p.Header.Get(name))
		if name == "Age" && value != "0" || name == "X-Cache-Handler" || strings.Contains(name, "Cache") && strings.Contains(value, "hit") {
			return true
		}
	}
	return cacheSignature.Match(p.Body[max(len(p.Body)-2<<10, 0):])
}

// Findings is what this node has lately seen of a site's pages. It gives cause to look at others.
type Findings struct {
	Cache, Builder atomic.Bool
	// Unused holds the ids of posts whose last edit of the body did not show.
	Unused sync.Map
}

// Findings gives those of the call's site.
func (c *Call) Findings() *Findings {
	findings, _ := memo.Remember(c.Site.Memo, "findings", memo.Life, func() (*Findings, error) { return new(Findings), nil })
	return findings
}

// VerifyMove says first that a live address has changed, unless the old one now leads to the new.
func (c *Call) VerifyMove(ctx context.Context, from, to string) string {
	old, _ := url.Parse(from)
	if old == nil || from == "" || to == "" || from == to {
		return ""
	}
	moved := fmt.Sprintf("The address has changed from %s to %s, and ", from, to)
	const advice = " Links to it need a redirect, or undo this change."
	page, err := c.Visit(ctx, http.MethodGet, old)
	switch {
	case err != nil || !page.isContent():
		return moved + "the gateway cannot see whether the old one still leads there." + advice
	case page.Status == http.StatusNotFound:
		return moved + "the old one is now a 404: WordPress redirects only from the old slugs of posts." + advice
	case !sameAddress(page.URL, to):
		return moved + "the old one does not lead there: it gives another page, or a cache's old copy." + advice
	}
	return ""
}

func sameAddress(address *url.URL, other string) bool {
	parsed, err := url.Parse(other)
	return err == nil && parsed.Path == address.Path && parsed.RawQuery == address.RawQuery
}

// WarnFirst puts what visitors will not see before any other warning.
func (r *Changed) WarnFirst(sentence string) {
	r.Warning = strings.TrimSpace(sentence + " " + r.Warning)
}

// Showing is the Shows of an edit of markup.
func Showing(effect blocks.Effect) func(*Page) bool {
	if !effect.Known() {
		return nil
	}
	return func(page *Page) bool { return page.isContent() && effect.ShowsIn(string(page.Body)) }
}
