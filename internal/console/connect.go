package console

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/caddywpmcp/caddy-wpmcp/internal/admin"
	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/page"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
)

type connect struct {
	Endpoint     string
	Token, OAuth bool // the open doors
	Link         bool // the visitor may link an identity provider's account
	Allowed      policy.Tiers
	Trusted      bool // the visitor's address
	Form         tokenForm
	// All are on the page, so that a new token is not lost by picking another client.
	Clients []clientSetup
	Prompt  string
}

type clientSetup struct {
	admin.Client
	Setup   admin.Setup
	Problem string
}

type tokenForm struct {
	Client, Name, Days, Tools, IPs string
	Tiers                          policy.Tiers
}

var connectScreen = newScreen[connect]("connect.html", "/connect", page.Frame{Title: "Connect", Fetches: true})

func (v *visit) connect(ctx context.Context) error {
	n, client := v.takeNotice(ctx), v.r.URL.Query().Get("client")
	if client != "" || n.Token == "" { // For a rotated token of an unknown client, none is picked.
		client = clientOf(client).ID
	}
	return v.showConnect(ctx, n, http.StatusOK, tokenForm{Client: client, Days: "90", Tiers: policy.Read})
}

// clientRules show only what is for the client that is picked. They need no script, and no page load that would lose a new token.
func clientRules() string {
	var rules strings.Builder
	for _, client := range admin.Clients {
		fmt.Fprintf(&rules, "main:has(.pills [value=%s]:checked) [data-clients]:not([data-clients~=%[1]s]) { display: none; }\n", client.ID)
	}
	return rules.String()
}

func (v *visit) showConnect(ctx context.Context, n notice, status int, form tokenForm) error {
	data := connect{
		Endpoint: v.EndpointURL(), Token: v.Endpoint.Doors.Token, OAuth: v.Endpoint.Doors.OAuth, Link: admin.LinksOwn(v.Request),
		Allowed: admin.Grantable(v.Request), Trusted: v.Endpoint.Trusts(v.Address, nil), Form: form,
	}
	for _, client := range admin.Clients {
		request := admin.Connecting{Client: client.ID}
		if client.TakesToken {
			request.Token = n.Token
		}
		entry := clientSetup{Client: client}
		var err error
		if entry.Setup, err = admin.Connect(ctx, v.Request, request); err != nil {
			entry.Problem = sentence(err.Error())
		}
		data.Clients, data.Prompt = append(data.Clients, entry), cmp.Or(data.Prompt, entry.Setup.Prompt)
	}
	return connectScreen.showWith(ctx, v, n, status, data)
}

// clientOf returns the client with the id, or else the first.
func clientOf(id string) admin.Client {
	return admin.Clients[max(slices.IndexFunc(admin.Clients, func(c admin.Client) bool { return c.ID == id }), 0)]
}

func (v *visit) createToken(ctx context.Context) error {
	values := v.r.PostForm
	form := tokenForm{Client: clientOf(values.Get("client")).ID, Name: values.Get("name"), Days: values.Get("days"), Tools: values.Get("tools"), IPs: values.Get("ips")}
	request := admin.NewConnection{
		Name: cmp.Or(strings.TrimSpace(form.Name), clientOf(form.Client).Title), Client: form.Client, Tiers: values["tiers"],
		Tools: []string{form.Tools}, IPs: []string{form.IPs}, ExpiresIn: admin.Never,
	}
	if form.Days != "never" {
		days, err := strconv.ParseUint(cmp.Or(form.Days, "0"), 10, 16)
		if err != nil {
			return errForm
		}
		request.ExpiresIn = int64(days) * 24 * 60 * 60
	}
	var token admin.Token
	err := error(fault.BadRequest.Errorf("tick at least one thing that the agent may do"))
	if len(request.Tiers) > 0 {
		token, err = admin.CreateToken(ctx, v.Request, request)
	}
	if mistake, ok := mistakeIn(err); ok {
		form.Tiers, _ = policy.ParseTiers(request.Tiers...) // A wrong one is the mistake that is shown.
		return v.showConnect(ctx, mistake, http.StatusBadRequest, form)
	}
	done := notice{Text: withWarnings("The token “"+token.Name+"” is ready.", token.Warnings), Token: token.Token}
	return v.conclude(ctx, "/connect?client="+form.Client, done, err)
}
