package admin

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"unicode"

	"github.com/caddywpmcp/caddy-wpmcp/internal/gateway"
	"github.com/caddywpmcp/caddy-wpmcp/tokens"
)

// maxSubject is OpenID Connect's limit.
const maxSubject = 255

// NewLink asks for a connection of the jwt door. Its name defaults to the subject, and it expires only if told to.
type NewLink struct {
	NewConnection
	Subject string `json:"subject"` // the sub of the identity provider's JWTs

	own bool
}

// Linked is a new link.
type Linked struct {
	Connection
	Issuer   string   `json:"issuer"`
	Warnings []string `json:"warnings,omitempty"`
}

// Link joins a subject of the site's identity provider to a WordPress user, in place of any link that it had.
func Link(ctx context.Context, req *gateway.Request, request NewLink) (Linked, error) {
	provider, subject := req.Endpoint.Doors.JWT, strings.TrimSpace(request.Subject)
	switch {
	case provider == nil:
		return Linked{}, mistake("%s has no identity provider: add a `jwt` block to its wordpress_mcp directive", req.URL)
	case subject == "" || len(subject) > maxSubject || strings.ContainsFunc(subject, unicode.IsControl):
		return Linked{}, mistake("the link needs a subject of 1 to %d printable characters: the sub of the person's JWTs", maxSubject)
	}
	request.Name = cmp.Or(strings.TrimSpace(request.Name), fmt.Sprintf("%.*s", maxName, subject))
	request.ExpiresIn = cmp.Or(request.ExpiresIn, Never)
	c, err := request.connection(tokens.DoorJWT)
	if err != nil {
		return Linked{}, err
	}
	c.Subject, c.Grant.Issuer, c.Grant.SelfLinked = subject, provider.Issuer, request.own
	if err := request.mint(ctx, req, "link", &c); err != nil {
		return Linked{}, err
	}
	replaced, err := req.Connections.Link(context.WithoutCancel(ctx), &c)
	if err != nil {
		return Linked{}, err
	}
	linked := Linked{Connection: view(req, &c), Issuer: provider.Issuer, Warnings: warnings(ctx, req, &c)}
	if replaced != "" {
		linked.Warnings = append(linked.Warnings, "The subject was linked before. That connection, "+replaced+", is revoked.")
	}
	return linked, nil
}
