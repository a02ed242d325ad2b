package gateway

import (
	"context"
	"encoding/binary"
	"encoding/hex"
	"math/rand/v2"
	"net/http"
	"time"

	"github.com/caddywpmcp/caddy-wpmcp/internal/site"
	"github.com/caddywpmcp/caddy-wpmcp/internal/tools"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
	"github.com/caddywpmcp/caddy-wpmcp/tokens"
)

// Actor is who makes a request.
type Actor int

// The actors.
const (
	Anonymous Actor = iota // no credential has passed yet
	Agent                  // an MCP client
	Person                 // a WordPress user in the console
	Operator               // whoever can use Caddy's admin endpoint
)

// Request is one HTTP request, job or command, on one site and under one endpoint's policy. One goroutine uses it.
type Request struct {
	*site.Site

	Endpoint  *site.Endpoint
	Directive Directive
	Host      string // by which the request reached the directive

	RequestID string
	Address   policy.Address
	Actor     Actor
	Caller    *tokens.Caller // of an agent or a person

	WordPress   wordpress.Client  // anonymous
	Visitor     http.RoundTripper // see tools.Site
	Connections tokens.Manager

	hubState

	folder       string         // that the endpoint is under
	seen         *site.Snapshot // the switches that Caller was let in under
	barred       error          // why Caller is no longer let in, which holds for the rest of a batch
	supposedTime time.Time      // that rules see in place of the present
	authenticate func(context.Context, *tokens.AuthRequest) (*tokens.Caller, error)
}

// Directive is what took a request.
type Directive interface {
	// Reopen starts another request like the one given, under what this directive says in the running configuration.
	Reopen(ctx context.Context, was *Request) (*Request, error)
}

// NewRequest starts an anonymous request. It has no site until Open succeeds, but can Refuse.
func NewRequest(node *site.Node, config *site.Endpoint, transport http.RoundTripper, address policy.Address) *Request {
	return &Request{
		Site: node.NoSite(), Endpoint: config, Address: address, RequestID: NewRequestID(),
		WordPress: wordpress.Client{Transport: transport, Timeout: config.Timeout},
	}
}

// NewRequestID makes the id that joins a reply to its records.
func NewRequestID() string {
	var id [8]byte
	binary.BigEndian.PutUint64(id[:], rand.Uint64()) //nolint:gosec // An id for logs, which is no secret.
	return hex.EncodeToString(id[:])
}

// Open aims the request at a site, whose URL is as CanonicalURL gives it. A caller that was authenticated before is not
// yet let in there: Resume does that.
func (req *Request) Open(siteURL string) error {
	opened, err := req.OpenSite(siteURL)
	if err != nil {
		return err
	}
	req.Site, req.folder, req.seen, req.barred = opened, opened.Home.Path, nil, nil
	req.WordPress.Home, req.WordPress.Slots = opened.Home, opened.Slots.Resized(req.Endpoint.Concurrency)
	req.WordPress.Layout = &opened.Layout
	req.Connections = opened.Manager(req.WordPress)
	return nil
}

// OpenHost opens the site that WordPress calls its home, if that is the one asked for.
func (req *Request) OpenHost(ctx context.Context, query site.HostQuery) error {
	query.WordPress, query.Address, query.Path = req.WordPress, req.Address, req.Endpoint.Path
	siteURL, err := req.ConfirmHost(ctx, query)
	if err == nil {
		err = req.Open(siteURL)
	}
	req.folder = query.Folder
	return err
}

// SetCaller names whose credential has passed.
func (req *Request) SetCaller(caller *tokens.Caller) {
	if req.Caller = caller; caller.Door == tokens.DoorConsole {
		req.Actor = Person
	} else if req.Actor != Person {
		req.Actor = Agent
	}
}

// EndpointPath is the path of the site's endpoint.
func (req *Request) EndpointPath() string { return site.EndpointPath(req.folder, req.Endpoint.Path) }

// EndpointURL is the URL that clients are given.
func (req *Request) EndpointURL() string { return req.Origin() + req.EndpointPath() }

// Tools is the site as tools know it.
func (req *Request) Tools() tools.Site {
	return tools.Site{History: req.History(), Fetcher: req.Endpoint.Fetcher, Privacy: req.Endpoint.Privacy, RESTFields: req.Endpoint.RESTFields, Visitor: req.Visitor}
}

// Switches reads the site's switches from the store. Access and Call then go by them.
func (req *Request) Switches(ctx context.Context) (site.Switches, error) {
	seen, err := req.ReadSwitches(ctx)
	if err != nil {
		return site.Switches{}, err
	}
	req.seen = seen
	return seen.Switches, nil
}

// Switch changes the site's switches, on every node from its next request. change may run more than once.
func (req *Request) Switch(ctx context.Context, change func(*site.Switches)) (site.Switches, error) {
	switches, err := req.UpdateSwitches(ctx, change)
	if err == nil {
		_, _ = req.Switches(ctx) // For the rest of this request. Any later one reads them itself.
	}
	return switches, err
}

// Offline is an operator's request that can use a site's store, and has no way to WordPress.
func Offline(node *site.Node, endpoint *site.Endpoint, siteURL string) (*Request, error) {
	endpoint.Disabled, endpoint.Concurrency, endpoint.Timeout = true, 1, time.Minute
	req := NewRequest(node, endpoint, noWay{}, policy.Address{})
	req.Actor = Operator
	return req, req.Open(siteURL)
}

// IsOffline reports whether the request has no way to WordPress.
func (req *Request) IsOffline() bool { return req.WordPress.Transport == noWay{} }

type noWay struct{}

func (noWay) RoundTrip(*http.Request) (*http.Response, error) { return nil, site.ErrNoSite }
