package gateway

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/mcp"
	"github.com/caddywpmcp/caddy-wpmcp/internal/site"
	"github.com/caddywpmcp/caddy-wpmcp/internal/tools"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
	"github.com/caddywpmcp/caddy-wpmcp/tokens"
)

// A request to a hub passes pipeline.go as one to the site store.Hubs. For each site that a call names, the hub then starts
// that site's own request, which passes pipeline.go and call.go as the hub's connection there. The hub grants nothing itself.

// SiteOpener starts the anonymous request that the site's endpoint would start for a client at the address.
type SiteOpener func(ctx context.Context, siteURL string, from policy.Address) (*Request, error)

// hubState is what a Request has to do with a hub.
type hubState struct {
	OpenMember SiteOpener // set in a request to a hub

	through *tokens.Connection // the hub that a site's request came through
	hub     *Request           // that hub's request, which nobody changes
}

// callHub sends a call where its arguments say. The hub's own trail gets every call but those that one site's has.
func (req *Request) callHub(ctx context.Context, name string, arguments jsontext.Value) (tools.Result, error) {
	began := time.Now()
	where, arguments, err := tools.HubArgs.Take(arguments)
	one, many := where.String("site"), where.Strings("sites")
	if err == nil && one != "" && len(many) == 0 && name != tools.ListSites.Name {
		return req.callSite(ctx, one, name, arguments, false), nil
	}
	c, result := &call{req: req, name: name, began: began}, tools.Result{}
	switch {
	case err != nil:
		err = fault.BadArguments.Errorf("%v", err)
	case name == tools.ListSites.Name:
		result, err = c.listSites(ctx)
	case one != "":
		err = fault.BadArgument("sites", "give site or sites, and not both.")
	case len(many) == 0:
		err = fault.BadArgument("site", `say which site, as list_sites names it. A tool that only reads also takes sites, such as ["*"] for all.`)
	default:
		result, err = c.callSites(ctx, many, arguments)
	}
	return c.finish(result, err)
}

// callSite makes a call on one site. Every failure is a result: a client would take a site's 401 or 429 for the hub's.
func (req *Request) callSite(ctx context.Context, text, name string, arguments jsontext.Value, manySites bool) tools.Result {
	member, refusal := req.enterSite(ctx, text, &mcp.Request{ID: jsontext.Value("0"), Method: "tools/call", Name: name, Arguments: arguments})
	if refusal != nil {
		return req.failed(refusal)
	}
	c := member.newCall(ctx, name, arguments)
	if c.manySites = manySites; c.Tool != nil {
		c.arguments = c.Tool.OwnArguments(arguments)
	}
	result, err := c.finish(c.run(ctx))
	if fault.Is(err, fault.ToolNotOffered, fault.UnknownTool) {
		return req.failed(fault.UnknownTool.Errorf("%s offers no tool %.100q. site_info says what you may do there.", member.URL, name))
	}
	return result
}

// enterSite takes a message through the checks of a request to one of the hub's sites. A refusal has its record.
func (req *Request) enterSite(ctx context.Context, text string, message *mcp.Request) (*Request, *fault.Error) {
	member, err := req.findMember(text)
	var opened *Request
	if err == nil {
		opened, err = req.OpenMember(ctx, member.Site, req.Address)
	}
	if err != nil {
		return nil, req.refused(message, err)
	}
	opened.RequestID, opened.WordPress.Header, opened.through = req.RequestID, req.WordPress.Header, req.Caller.Connection
	opened.authenticate = func(ctx context.Context, auth *tokens.AuthRequest) (*tokens.Caller, error) {
		return opened.Connections.EnterMember(ctx, auth, member.Connection)
	}
	err = opened.enter(ctx)
	if err == nil {
		err = opened.admitMessage(ctx, message, false)
	}
	if err != nil {
		return nil, opened.refused(message, err)
	}
	opened.hub = new(*req) // Only now, since the hub's own request has just been admitted.
	return opened, nil
}

// findMember takes a site as people write it: in any letter case, and with or without its scheme, a final slash or /mcp.
func (req *Request) findMember(text string) (tokens.Member, error) {
	hub := req.Caller.Connection.Hub
	if member, _, found := hub.Find(text); found {
		return member, nil
	}
	text = strings.TrimSpace(text)
	spellings := []string{text}
	if !strings.Contains(text, "://") {
		spellings = []string{"https://" + text, "http://" + text}
	}
	for _, spelling := range spellings {
		canonical, _ := site.CanonicalURL(spelling) // What is no URL is no member.
		for _, url := range slices.Compact([]string{canonical, strings.TrimSuffix(canonical, "/mcp")}) {
			if member, _, found := hub.Find(url); found {
				return member, nil
			}
		}
	}
	return tokens.Member{}, fault.UnknownSite.Errorf("This token has no site %.200q. list_sites names its sites.", text)
}

// hubNote says on a site's record that the request came through a hub.
func (req *Request) hubNote() string {
	if req.through == nil {
		return ""
	}
	return "through the hub " + req.through.Name + " (" + req.through.ID + ")"
}
