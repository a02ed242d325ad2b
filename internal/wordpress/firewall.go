package wordpress

import (
	"context"
	"errors"
	"net/http"

	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
)

// errBlocked is the cause of a page such as a firewall gives.
var errBlocked = errors.New("the answer is a page of refusal")

// ErrOtherForm means that a firewall kept a change from WordPress, and takes it in the form that the client uses from now on.
var ErrOtherForm = fault.Firewall.Errorf("A firewall refused this request, and takes it in another form. Nothing was changed; try again.")

var errFirewall = fault.Firewall.Errorf("A firewall in front of WordPress refused this change for what it holds. Nothing was changed. " +
	"The firewall's log names the rule, and the operator can make an exception to it.")

// Probe learns what a firewall makes of a request's content, without running it. It gives nil if the firewall has nothing
// against that, ErrOtherForm if it takes it in a form that WordPress's editor uses, and else an error of the same reason.
// Rules for WordPress, such as OWASP's, make their exceptions for the editor: markup sent to index.php, and files sent as forms.
func (c Client) Probe(ctx context.Context, req Request) error {
	req.layout = c.Layout.load()
	// The route alone must pass. Otherwise the operator has closed it, or the firewall has turned against the gateway meanwhile.
	if !errors.Is(c.askOptions(ctx, req), errBlocked) || !reached(c.askOptions(ctx, Request{Route: req.Route, layout: req.layout})) {
		return nil
	}
	other := req.layout
	if req.Filename != "" {
		other.fileInForm = !other.fileInForm
	} else {
		other.viaIndex = !other.viaIndex
	}
	if req.layout = other; !reached(c.askOptions(ctx, req)) {
		return errFirewall
	}
	c.Layout.store(other)
	return ErrOtherForm
}

// askOptions sends all of a request under the method OPTIONS, for which WordPress only describes the route.
func (c Client) askOptions(ctx context.Context, req Request) error {
	req.Method, req.Changes, req.envelope = http.MethodOptions, false, false
	_, err := c.send(ctx, req, false)
	return err
}

func reached(err error) bool { return err == nil || isRefusal(err) }

// explainBlock judges a change that got a page of refusal. That may stand for the answer to a change that was made,
// since firewalls read answers too, and plugins stop with such pages.
func (c Client) explainBlock(ctx context.Context, req Request, failure error) error {
	refusal := c.Probe(ctx, req)
	if refusal == nil {
		return failure
	}
	if c.Meter != nil {
		c.Meter.Changes--
	}
	return refusal
}
