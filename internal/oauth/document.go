package oauth

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/sync/singleflight"

	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/fetch"
	"github.com/caddywpmcp/caddy-wpmcp/internal/gateway"
	"github.com/caddywpmcp/caddy-wpmcp/internal/safe"
	"github.com/caddywpmcp/caddy-wpmcp/internal/store"
	"github.com/caddywpmcp/caddy-wpmcp/ratelimit"
)

const (
	maxDocument  = 8 << 10
	maxDocuments = 256
	// Claude gives each step of a sign-in ten seconds.
	documentTimeout = 5 * time.Second

	defaultFresh = 5 * time.Minute
	maxFresh     = 24 * time.Hour
	// refreshesTrustFor is how long refreshes go by a copy at least, since every connection makes them.
	refreshesTrustFor = time.Hour
	// lastGoodFor is how long a copy stands in for a document that cannot be fetched.
	lastGoodFor = 30 * 24 * time.Hour
)

// fetchesAnAddress keeps anybody from using the gateway to flood another server. A copy needs no fetch.
var fetchesAnAddress = ratelimit.Limit{Count: 30, Window: time.Minute}

// documents are the client ID metadata documents that were fetched. One is stored only once a person has signed
// in with it, so that anonymous callers can neither grow the store nor push out the last good copy.
type documents struct {
	start    sync.Once
	recent   *lru.Cache[string, document]
	fetching singleflight.Group
}

type document struct {
	Client  Client    `json:"client"`
	Fetched time.Time `json:"fetched"`
	Fresh   time.Time `json:"fresh"`         // until when it needs no fetch
	Gone    bool      `json:"gone,omitzero"` // its server answered 404 or 410
}

func (d *documents) cache() *lru.Cache[string, document] {
	d.start.Do(func() { d.recent, _ = lru.New[string, document](maxDocuments) }) // It fails only for a size below 1.
	return d.recent
}

func documentKey(req *gateway.Request, id string) store.Key {
	return store.Key{Site: req.URL, Kind: "oauth-client", ID: id}
}

// keep stores a copy of the document with which a person has signed in. Another node may have shown the consent page,
// so this one may have to fetch it. The copy is only a spare, and no failure here stops the sign-in.
func (d *documents) keep(ctx context.Context, req *gateway.Request, id string) {
	held, ok := d.cache().Peek(id)
	if !ok {
		held, _ = d.fetch(ctx, req, id)
	}
	if len(held.Client.RedirectURIs) > 0 {
		_ = saveDocument(ctx, req, id, held)
	}
}

func saveDocument(ctx context.Context, req *gateway.Request, id string, held document) error {
	return store.Save(ctx, req.Store, documentKey(req, id), held, lastGoodFor)
}

// errUnfit marks a document that was read, and so takes the place of the last good copy.
var errUnfit = errors.New("the document is not valid")

func (d *documents) client(ctx context.Context, req *gateway.Request, id string) (Client, error) {
	if u, err := parseStrictly(id); err != nil {
		return Client{}, documentProblem(fmt.Errorf("its address %.200q cannot be used: %w", id, err))
	} else if strings.Trim(u.Path, "/") == "" {
		return Client{}, documentProblem(fmt.Errorf("its address %.200q has no path", id))
	}
	held, stored := d.copies(ctx, req, id)
	if !time.Now().Before(held.Fresh) {
		fetched, err := d.fetch(ctx, req, id)
		switch {
		case err == nil:
			held = fetched
			// Otherwise an outage would bring back a redirect URI that the client has withdrawn.
			if !stored.Fetched.IsZero() && !slices.Equal(stored.Client.RedirectURIs, fetched.Client.RedirectURIs) {
				err = saveDocument(store.Unlimited(ctx), req, id, fetched)
			}
			if err != nil {
				return Client{}, err
			}
		case errors.Is(err, errUnfit), errors.Is(err, fetch.ErrGone):
			d.withdraw(ctx, req, id, held, stored, err)
			return Client{}, documentProblem(err)
		case errors.Is(err, store.ErrUnavailable):
			return Client{}, err
		case time.Since(held.Fetched) > lastGoodFor, len(held.Client.RedirectURIs) == 0:
			return Client{}, documentProblem(err)
		}
	}
	held.Client.ID = id
	return held.Client, nil
}

// copies gives the newest copy that the node or the store holds, and the store's.
func (d *documents) copies(ctx context.Context, req *gateway.Request, id string) (held, stored document) {
	held, _ = d.cache().Get(id)
	stored, _ = store.Load[document](ctx, req.Store, documentKey(req, id)) // Without it, the fetch decides.
	if stored.Fetched.After(held.Fetched) {
		return stored, stored
	}
	return held, stored
}

// isGone reports whether the document's server last said so. No other failure may cost a client its connections.
func (d *documents) isGone(ctx context.Context, req *gateway.Request, id string) bool {
	held, _ := d.copies(ctx, req, id)
	if !held.Gone && time.Since(held.Fetched) < refreshesTrustFor {
		return false
	}
	_, err := d.client(ctx, req, id)
	return errors.Is(err, fetch.ErrGone) || held.Gone && err != nil
}

// withdraw puts a blank in place of the copies. As the newest, it also outweighs those that other nodes and sites hold,
// which an outage would bring back.
func (d *documents) withdraw(ctx context.Context, req *gateway.Request, id string, held, stored document, cause error) {
	blank := document{Fetched: time.Now(), Gone: errors.Is(cause, fetch.ErrGone)}
	if !held.Fetched.IsZero() {
		d.cache().Add(id, blank)
	}
	if len(stored.Client.RedirectURIs) > 0 {
		_ = saveDocument(store.Urgent(ctx), req, id, blank) // If the copy stays, it serves only while the document cannot be fetched.
	}
}

func (d *documents) fetch(ctx context.Context, req *gateway.Request, id string) (document, error) {
	wait, err := charge(ctx, req, "documents "+req.Address.Bucket(), fetchesAnAddress)
	if err != nil {
		return document{}, err
	} else if wait > 0 {
		return document{}, fmt.Errorf("your address has had too many fetched; wait %d seconds", wait)
	}
	value, err, _ := d.fetching.Do(id, safe.Flight(func() (document, error) {
		response, err := req.Endpoint.Fetcher.Get(context.WithoutCancel(ctx), id, fetch.Options{MaxBytes: maxDocument, Accept: "application/json", Timeout: documentTimeout})
		if err != nil {
			return document{}, err
		}
		client, err := readDocument(id, response.Body)
		if err != nil {
			return document{}, err
		}
		now := time.Now()
		fetched := document{Client: client, Fetched: now, Fresh: now.Add(freshFor(response.Header))}
		d.cache().Add(id, fetched)
		return fetched, nil
	}))
	fetched, _ := value.(document)
	return fetched, err
}

func readDocument(id string, body []byte) (Client, error) {
	var said struct {
		clientMetadata
		AuthMethods []string `json:"token_endpoint_auth_methods_supported"`
	}
	// Some editors save a byte order mark, and a bot filter may answer 200 with a page or an object of its own.
	if json.Unmarshal(bytes.TrimPrefix(body, []byte("\ufeff")), &said) != nil || said.ID == "" {
		return Client{}, errors.New("its server did not answer with a client's metadata in JSON")
	}
	redirects := slices.DeleteFunc(said.RedirectURIs, func(uri string) bool { return CheckRedirect(uri) != nil })
	switch {
	case said.ID != id:
		return Client{}, fmt.Errorf("%w: its client_id is not its own address", errUnfit)
	case strings.TrimSpace(said.Name) == "":
		return Client{}, fmt.Errorf("%w: it has no client_name", errUnfit)
	case len(redirects) == 0:
		return Client{}, fmt.Errorf("%w: it lists no redirect URI that can be used", errUnfit)
	case said.Secret != "" || said.AuthMethod != "" && said.AuthMethod != authNone && !slices.Contains(said.AuthMethods, authNone):
		return Client{}, fmt.Errorf("%w: it must allow the token_endpoint_auth_method none, and hold no secret", errUnfit)
	}
	return Client{Name: cleanName(said.Name), RedirectURIs: redirects}, nil
}

var maxAge = regexp.MustCompile(`\bmax-age="?(\d+)`)

func freshFor(header http.Header) time.Duration {
	control := strings.ToLower(strings.Join(header.Values("Cache-Control"), ","))
	if strings.Contains(control, "no-store") || strings.Contains(control, "no-cache") {
		return 0
	}
	if found := maxAge.FindStringSubmatch(control); found != nil {
		seconds, _ := strconv.ParseInt(found[1], 10, 32) // Out of range, it gives the greatest.
		return min(time.Duration(seconds)*time.Second, maxFresh)
	}
	return defaultFresh
}

func documentProblem(cause error) error {
	return fault.BadClientDocument.Page("The application could not be identified",
		fmt.Sprintf("The application describes itself in a document on its own server, which this site could not use: %v.", cause),
		"Try again in a minute. If it goes on, tell the application's maker, or ask whoever runs this site to register the application.").Because(cause)
}
