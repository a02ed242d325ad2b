package doctor

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/mcp"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
)

// revision is the newest one of MCP with a handshake.
const revision = "2025-11-25"

// present tries the credential once, for the two layers that judge it.
func (e *exam) present(ctx context.Context) {
	if e.Credential.User != "" {
		e.credential = e.presentPassword(ctx)
	} else {
		e.credential = e.presentToken(ctx)
	}
	if e.credential.Verdict == OK {
		e.stripped = no
	}
}

// presentPassword asks WordPress itself, so that a wrong password counts toward no lockout.
func (e *exam) presentPassword(ctx context.Context) Check {
	name, authorization := e.Credential.User, wordpress.Basic(e.Credential.User, e.Credential.Password)
	self := e.Site.WordPress.As(authorization)
	var user *wordpress.User
	_, err := self.Introspect(ctx)
	if err == nil {
		user, err = self.Me(ctx)
	}
	switch {
	case errors.Is(err, wordpress.ErrPassword):
		if e.acceptedInBody(ctx) == yes {
			e.stripped = yes
			return e.after("authorization_header")
		}
		return broken("WordPress does not accept this application password for %q.", name).
			fix("Make one under Users, Profile, Application Passwords. An account's own password never works.")
	case fault.Is(err, fault.Maintenance):
		return broken("%v", err).fix(fixMaintenance)
	case errors.Is(err, wordpress.ErrNotMember):
		return broken("%q is not a member of this site.", name).fix("Add the user to the site, or choose another.")
	case err != nil:
		return broken("%v", err).fix("Let the REST API's /wp/v2/users/me routes through any security plugin or firewall.")
	case !slices.ContainsFunc(e.Site.Endpoint.Capabilities, user.Can):
		e.stripped = no
		return broken("%q has none of the capabilities %v, which the site asks of all who connect.", name, e.Site.Endpoint.Capabilities).fix("Choose another user, or change `capability`.")
	}
	e.authorization = authorization
	return ok("WordPress accepts the application password of %s.", user.Login)
}

func (e *exam) presentToken(ctx context.Context) Check {
	if !e.carries() {
		return e.after("https", "endpoint")
	}
	e.authorization = "Bearer " + e.Credential.Token
	if _, err := rpc[struct{}](ctx, e, ping); err != nil {
		e.authorization = ""
		return broken("The token is refused with %v.", err).fix("`caddy wpmcp connection list` shows its state. To check WordPress without it, give --user.")
	}
	return ok("The gateway accepts the token, and WordPress its connection's password.")
}

// carries reports whether a credential that is sent to the public URL reaches the gateway, and nobody else.
func (e *exam) carries() bool {
	home, _ := url.Parse(e.Site.URL) // It is canonical.
	return e.gateway && (home.Scheme == "https" || isLoopback(home.Hostname()))
}

func (e *exam) checkCredential(context.Context) Check {
	switch {
	case e.Credential == Credential{}:
		return needsCredential("signing in")
	case !e.signIn:
		return e.after("application_passwords")
	case e.credential.Verdict == "":
		return e.after("authorization_header")
	}
	return e.credential
}

func (e *exam) post(ctx context.Context, body string) (*answer, error) {
	header := http.Header{"Authorization": {e.authorization}, "Mcp-Protocol-Version": {revision}}
	return e.public.send(ctx, request{url: e.Site.EndpointURL(), body: body, header: header, timeout: e.Site.Endpoint.Timeout})
}

func rpc[Result any](ctx context.Context, e *exam, body string) (result Result, err error) {
	got, err := e.post(ctx, body)
	if err != nil {
		return result, fmt.Errorf("no answer: %w", err)
	}
	var r reply
	if got.status != http.StatusOK || json.Unmarshal(got.body, &r) != nil || json.Unmarshal(r.Result, &result) != nil {
		return result, errors.New(got.describe())
	}
	return result, nil
}

const fixInBetween = "Unless the message names the cause, a proxy, firewall or CDN in front of Caddy blocks or changes the request: exempt the endpoint there."

func (e *exam) checkHandshake(ctx context.Context) Check {
	switch {
	case e.Credential == Credential{}:
		return needsCredential("the handshake")
	case e.authorization == "" || !e.carries():
		return e.after("https", "endpoint", "credential")
	case e.Credential.User != "" && !e.Site.Endpoint.Doors.AppPassword:
		return unchecked("The site's app_password door is closed.").fix("Leave out --user, and put a token in WPMCP_TOKEN.")
	}
	result, err := rpc[struct {
		Version string `json:"protocolVersion"`
	}](ctx, e, fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":%q,"capabilities":{},"clientInfo":{"name":"doctor","version":%q}}}`, revision, mcp.Version()))
	if err != nil {
		return broken("initialize gives %v.", err).fix(fixInBetween)
	}
	got, err := e.post(ctx, `{"jsonrpc":"2.0","method":"notifications/initialized"}`)
	switch {
	case err != nil:
		return broken("A notification gets no answer: %v.", err).fix(fixInBetween)
	case got.status != http.StatusAccepted || len(got.body) > 0:
		return broken("A notification gives %s, where clients need an empty 202.", got.describe()).fix(fixInBetween)
	}
	e.shaken = true
	return ok("The handshake ends in MCP %s.", result.Version)
}

func (e *exam) checkToolList(ctx context.Context) Check {
	switch {
	case e.Credential == Credential{}:
		return needsCredential("the list of tools")
	case !e.shaken:
		return e.after("handshake")
	}
	result, err := rpc[struct {
		Tools []struct {
			Name string `json:"name"`
		} `json:"tools"`
	}](ctx, e, `{"jsonrpc":"2.0","id":2,"method":"tools/list"}`)
	if err != nil {
		return broken("tools/list gives %v.", err).fix(fixInBetween)
	}
	for _, tool := range result.Tools {
		e.tools = append(e.tools, tool.Name)
	}
	if len(e.tools) == 0 {
		return broken("The credential is offered no tool from this machine's address.").fix("`caddy wpmcp tools` shows what the site offers, and `caddy wpmcp explain` why a credential lacks a tool.")
	}
	return ok("The credential is offered %d tools from this machine's address.", len(e.tools))
}

func (e *exam) checkCall(ctx context.Context) Check {
	const tool = "list_posts"
	switch {
	case e.Credential == Credential{}:
		return needsCredential("a call")
	case len(e.tools) == 0:
		return e.after("tool_list")
	case !slices.Contains(e.tools, tool):
		return unchecked("The credential is not offered %s, the one tool that is tried.", tool)
	}
	result, err := rpc[struct {
		IsError bool `json:"isError"`
		Content []struct {
			Text string `json:"text"`
		} `json:"content"`
	}](ctx, e, `{"jsonrpc":"2.0","id":3,"method":"tools/call","params":{"name":"`+tool+`","arguments":{}}}`)
	switch {
	case err != nil:
		return broken("%s gives %v.", tool, err).fix(fixInBetween)
	case result.IsError:
		return broken("%s fails: %.500v", tool, result.Content).fix("Fix the cause that the message names. Caddy's log has more under the request's id.")
	}
	return ok("%s reaches WordPress, and answers.", tool)
}
