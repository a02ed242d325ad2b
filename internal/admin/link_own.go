package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/caddywpmcp/caddy-wpmcp/internal/audit"
	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/gateway"
	"github.com/caddywpmcp/caddy-wpmcp/tokens"
)

// LinksOwn reports whether the site's users may link their own subjects.
func LinksOwn(req *gateway.Request) bool {
	return req.Endpoint.Doors.JWT != nil && req.Endpoint.Doors.JWT.SelfLink
}

// Identity is an account at the identity provider.
type Identity struct {
	tokens.Assertion
	Subject string
	Name    string // by which its owner knows it
}

// Identify checks a JWT that a person has shown, as the jwt door would. A refusal is on the record.
func Identify(ctx context.Context, req *gateway.Request, shown string) (Identity, error) {
	// It may have been copied with its quotes, or from a terminal that broke its line.
	token := strings.Join(strings.Fields(tokens.BareToken(strings.Trim(shown, " \t\r\n\"'"))), "")
	switch {
	case !LinksOwn(req):
		return Identity{}, mistake("users cannot link an identity provider's account on this site")
	case strings.Count(token, ".") != 2 || len(token) > tokens.MaxJWT:
		return Identity{}, mistake("that is not a JWT, which has three parts with dots between them, and at most %d KiB. Paste the access token, whole", tokens.MaxJWT>>10)
	}
	assertion, err := req.Connections.Verify(ctx, &tokens.AuthRequest{Doors: &req.Endpoint.Doors, Address: req.Address, Endpoint: req.EndpointURL()}, token)
	if fault.Denied(err) {
		record := newRecord(req, "link", "")
		record.Outcome, record.Reason = audit.Refused, string(fault.ReasonOf(err))
		req.Sum(record)
		return Identity{}, mistake("%s", strings.TrimSuffix(fault.From(err).Message, "."))
	}
	subject := assertion.Text("sub")
	return Identity{assertion, subject, cmp.Or(assertion.Text("email"), assertion.Text("preferred_username"), subject)}, err
}

// LinkOwn joins the subject of a JWT to the person who shows it. It takes no subject from another user, and does not
// widen or renew what the operator has linked.
func LinkOwn(ctx context.Context, req *gateway.Request, shown string, tiers []string) (Linked, error) {
	identity, err := Identify(ctx, req, shown)
	if err != nil {
		return Linked{}, err
	}
	provider := req.Endpoint.Doors.JWT
	switch old, err := req.Connections.LinkOf(ctx, provider.Issuer, identity.Subject); {
	case identity.Subject != strings.TrimSpace(identity.Subject): // Link would trim it, and so link somebody else.
		return Linked{}, mistake("the JWT's subject begins or ends with a space, so it cannot be linked")
	case errors.Is(err, tokens.ErrNoConnection):
	case err != nil:
		return Linked{}, err
	case !old.Grant.SelfLinked:
		return Linked{}, mistake("the site's operator has linked that account, so only they can link it again")
	case !old.Ended(time.Now()) && old.UserID != req.Caller.User.ID:
		return Linked{}, mistake("that account is linked to another WordPress user. They or an administrator can disconnect it, under Connections")
	}
	linked, err := Link(ctx, req, NewLink{NewConnection{Name: fmt.Sprintf("%.*s", maxName, identity.Name), Tiers: tiers}, identity.Subject, true})
	if capped := linked.Tiers &^ provider.Groups.For(identity.Groups); capped != 0 {
		linked.Warnings = append(linked.Warnings, fmt.Sprintf("This site does not give %s to the groups in that JWT, so an agent cannot use that until you are in one that has it.", capped))
	}
	return linked, err
}
