package admin

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/caddywpmcp/caddy-wpmcp/internal/gateway"
	"github.com/caddywpmcp/caddy-wpmcp/tokens"
)

// Connecting asks how a client is connected.
type Connecting struct {
	Client string `json:"client"` // a Client's ID or Title; empty asks for the prompt alone
	Door   string `json:"door"`   // token or oauth; default: token when one is given, else oauth where the site has it
	// Token goes into the configuration as it is. Without it, the configuration names a variable or leaves a gap.
	Token string `json:"token"`
}

// Setup is how one client is connected to a site.
type Setup struct {
	Client   string `json:"client,omitzero"`
	Title    string `json:"title,omitzero"`
	Door     string `json:"door"`
	Name     string `json:"name"` // of the server, in the client
	Endpoint string `json:"endpoint"`

	File    string   `json:"file,omitzero"`    // where Config belongs; empty for a client that is set up on a page
	Config  string   `json:"config,omitzero"`  // JSON or TOML
	Command string   `json:"command,omitzero"` // for a POSIX shell, in place of File and Config
	Steps   []string `json:"steps"`
	// Caddyfile is what the last step has the operator add to the directive.
	Caddyfile string `json:"caddyfile,omitzero"`

	// Prompt has an assistant connect itself. It never holds the token, since a prompt goes to the model's vendor.
	Prompt string `json:"prompt"`
}

const (
	// TokenVariable is the environment variable that holds a token, for clients and for `doctor`.
	TokenVariable = "WPMCP_TOKEN" //nolint:gosec // A name, not a credential.
	tokenGap      = "YOUR_TOKEN"
)

// Clients expand ${…}, $… and {env:…} in their files, so nothing but a token's own characters may go in.
var tokenShape = regexp.MustCompile(`^wpmcp_[\w-]+$`)

// Connect gives a client's configuration for the site.
func Connect(_ context.Context, req *gateway.Request, request Connecting) (Setup, error) {
	token := strings.TrimSpace(request.Token)
	if token != "" && !tokenShape.MatchString(token) {
		return Setup{}, mistake("that is not a token: one starts with wpmcp_, and `caddy wpmcp token create` makes it")
	}
	door, err := chooseDoor(req, strings.ToLower(strings.TrimSpace(request.Door)), token)
	if err != nil {
		return Setup{}, err
	}
	target := target{name: serverName(req.URL), endpoint: literalEndpoint(req), oauth: door == tokens.DoorOAuth, token: token}
	setup := Setup{Door: door, Name: target.name, Endpoint: target.endpoint, Prompt: target.prompt()}
	if strings.TrimSpace(request.Client) == "" {
		return setup, nil
	}
	client, err := findClient(request.Client)
	if err != nil {
		return Setup{}, err
	}
	if !target.oauth && !client.TakesToken {
		return Setup{}, mistake("%s cannot send a token, and connects with OAuth alone: the site needs oauth in its `auth` option", client.Title)
	}
	setup.Client, setup.Title = client.ID, client.Title
	client.write(target, &setup)
	return setup, nil
}

func chooseDoor(req *gateway.Request, door, token string) (string, error) {
	doors := &req.Endpoint.Doors
	signsIn := doors.OAuth || doors.JWT != nil // A client is set up alike for the identity provider.
	if door == "" {
		if door = tokens.DoorToken; token == "" && signsIn {
			door = tokens.DoorOAuth
		}
	}
	switch {
	case door != tokens.DoorToken && door != tokens.DoorOAuth:
		return "", mistake("%.100q is not a way to connect: choose token or oauth", door)
	case door == tokens.DoorOAuth && token != "":
		return "", mistake("OAuth needs no token: leave out one or the other")
	case door == tokens.DoorOAuth && !signsIn, door == tokens.DoorToken && !doors.Token:
		return "", mistake("the %s door of %s is closed: add %[1]s to its `auth` option", door, req.URL)
	}
	return door, nil
}

var notAlphanumeric = regexp.MustCompile(`[^a-z0-9]+`)

func findClient(name string) (Client, error) {
	fold := func(text string) string { return notAlphanumeric.ReplaceAllString(strings.ToLower(text), "") }
	var ids []string
	for _, client := range Clients {
		if slices.Contains([]string{fold(client.ID), fold(client.Title), client.alias}, cmp.Or(fold(name), name)) {
			return client, nil
		}
		ids = append(ids, client.ID)
	}
	return Client{}, mistake("there is no client %.100q: choose one of %s", name, strings.Join(ids, ", "))
}

// serverName tells a person's sites apart. Cursor allows 60 characters for the server's name and a tool's together.
func serverName(siteURL string) string {
	const maxName = 20
	_, rest, _ := strings.Cut(strings.ToLower(siteURL), "://")
	host, folder, _ := strings.Cut(strings.TrimPrefix(rest, "www."), "/")
	word := func(text string, length int) string {
		text = notAlphanumeric.ReplaceAllString(text, "-")
		return strings.Trim(text[:min(len(text), length)], "-")
	}
	if folder = word(folder, maxName/2); folder != "" {
		folder = "-" + folder
	}
	return cmp.Or(word(host, maxName-len(folder)), "wordpress") + folder
}

// literalEndpoint spells the endpoint so that no client takes a part of it for a variable.
func literalEndpoint(req *gateway.Request) string {
	return req.Origin() + strings.ReplaceAll((&url.URL{Path: req.EndpointPath()}).EscapedPath(), "$", "%24")
}

func (t target) prompt() string {
	signIn := "It signs in with OAuth, so give it no header. Then tell me how to start the sign-in, which I will finish in my browser."
	if !t.oauth {
		signIn = fmt.Sprintf("It needs the header \"Authorization: Bearer <token>\". Do not ask me to paste the token into this chat: "+
			"have the configuration read it from the environment variable %s or, if it cannot, write %s and tell me which file to complete.", TokenVariable, tokenGap)
	}
	return fmt.Sprintf("Add my WordPress site to your own MCP configuration, and keep the servers that are there. Name it %s. "+
		"It is a remote server (Streamable HTTP) at %s\n%s\n"+
		"Tell me if you must be restarted. Once you are connected, call its site_info tool and tell me what you may do there.", t.name, t.endpoint, signIn)
}
