package console

import (
	"cmp"
	"context"
	"net/http"
	"strings"

	"github.com/caddywpmcp/caddy-wpmcp/internal/admin"
	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/page"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
)

type linkForm struct {
	Issuer, Audience, Scopes string
	// Known names the account whose JWT a proxy sent with the request, which then needs no pasting.
	Known          string
	Allowed, Tiers policy.Tiers
}

var linkScreen = newScreen[linkForm]("link.html", "/connect", page.Frame{Title: "Link your account"})

func (v *visit) offerLink(ctx context.Context) error {
	return v.showLink(ctx, v.takeNotice(ctx), http.StatusOK, policy.Read)
}

func (v *visit) showLink(ctx context.Context, n notice, status int, tiers policy.Tiers) error {
	if !admin.LinksOwn(v.Request) {
		return errNoPage
	}
	doors := &v.Endpoint.Doors
	form := linkForm{
		Issuer: doors.JWT.Issuer, Audience: cmp.Or(doors.JWT.Audience, v.EndpointURL()), Scopes: strings.Join(doors.AdvertisedScopes(v.Endpoint.Allow), " "),
		Allowed: admin.Grantable(v.Request), Tiers: tiers,
	}
	if token := doors.JWT.FromProxy(v.r.Header); token != "" && status == http.StatusOK {
		identity, err := admin.Identify(ctx, v.Request, token)
		if mistake, ok := mistakeIn(err); ok {
			n = mistake
		} else if err != nil {
			return err
		}
		form.Known = identity.Name
	}
	return linkScreen.showWith(ctx, v, n, status, form)
}

func (v *visit) linkAccount(ctx context.Context) error {
	var linked admin.Linked
	tiers, err := v.r.PostForm["tiers"], error(fault.BadRequest.Errorf("tick at least one thing that an agent may do"))
	if len(tiers) > 0 {
		token := cmp.Or(strings.TrimSpace(v.r.PostForm.Get("jwt")), v.Endpoint.Doors.JWT.FromProxy(v.r.Header))
		linked, err = admin.LinkOwn(ctx, v.Request, token, tiers)
	}
	if mistake, ok := mistakeIn(err); ok {
		ticked, _ := policy.ParseTiers(tiers...) // A wrong one is the mistake that is shown.
		return v.showLink(ctx, mistake, http.StatusBadRequest, ticked)
	}
	done := withWarnings("“"+linked.Name+"” is linked. An agent that signs in with that account now acts as you.", linked.Warnings)
	return v.conclude(ctx, "/connections", notice{Text: done}, err)
}
