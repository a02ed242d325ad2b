// Package doctor checks each layer between a client and WordPress, and says how to mend the ones that fail.
//
// It reaches WordPress in the gateway's own way, and over the network it calls only the site's public origin and the
// identity provider that the operator named.
package doctor

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"

	"github.com/caddywpmcp/caddy-wpmcp/internal/gateway"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
)

// Verdict is how a layer stands.
type Verdict string

// The verdicts.
const (
	OK        Verdict = "ok"
	Warning   Verdict = "warning" // clients work, and something is less safe or works for fewer than it could
	Fault     Verdict = "fault"
	Unchecked Verdict = "unchecked"
)

// Check is one layer's verdict.
type Check struct {
	Layer   string  `json:"layer"`
	Verdict Verdict `json:"verdict"`
	Message string  `json:"message"`
	Fix     string  `json:"fix,omitzero"`

	waitsFor string // the layer that keeps this one from being checked
}

// Report holds every layer's verdict, from the store outward.
type Report struct {
	Site     string  `json:"site"`
	Endpoint string  `json:"endpoint"`
	Checks   []Check `json:"checks"`
}

// Layers names those that have the verdict.
func (r Report) Layers(verdict Verdict) (layers []string) {
	for _, check := range r.Checks {
		if check.Verdict == verdict {
			layers = append(layers, check.Layer)
		}
	}
	return layers
}

// Credential is a token, or a user with an application password, or empty.
type Credential struct {
	Token    string `json:"token"`
	User     string `json:"user"`
	Password string `json:"password"`
}

// Target is a site, and what Caddy knows of its surroundings.
type Target struct {
	Site       *gateway.Request
	Credential Credential
	// Unconfirmed is why WordPress has not confirmed the site's URL, or nil.
	Unconfirmed error
	// Named means that the operator or WordPress gave the site's URL. No other is called.
	Named bool
	// Admin is where Caddy's admin endpoint listens.
	Admin Listener
	// AddressHeaders are those from which Caddy takes a client's address.
	AddressHeaders []string
	// Upstream means that the site block does not lead to WordPress.
	Upstream bool
	// From gives the ways that the gateway and a visitor would take for a client at the address.
	From func(policy.Address) (wordpress.Client, http.RoundTripper)
}

// exam is one run, with what earlier layers have found. A field that is left zero means that its layer failed.
type exam struct {
	Target
	public *public
	checks []Check // of the layers so far

	probe    *answer          // to an anonymous POST to the endpoint
	probeErr error            // why there is none
	gateway  bool             // the gateway gave that answer
	index    *wordpress.Index // of the REST API
	hidden   bool             // from visitors, so that index is the user's or empty
	signIn   bool             // WordPress takes application passwords
	unaware  awareness
	server   authorizationServer
	visitor  http.RoundTripper // a stranger's way into the site

	credential    Check
	authorization string // that WordPress or the gateway has accepted
	stripped      awareness
	shaken        bool
	tools         []string
}

// layers run in this order, since each may rest on those before it.
var layers = []struct {
	name  string
	check func(*exam, context.Context) Check
}{
	{"store", (*exam).checkStore},
	{"site_storage", (*exam).checkSiteStorage},
	{"switches", (*exam).checkSwitches},
	{"rest_root", (*exam).checkRESTRoot},
	{"wordpress_https", (*exam).checkWordPressHTTPS},
	{"application_passwords", (*exam).checkPasswords},
	{"public_url", (*exam).checkPublicURL},
	{"https", (*exam).checkHTTPS},
	{"redirects", (*exam).checkRedirects},
	{"endpoint", (*exam).checkEndpoint},
	{"discovery", (*exam).checkDiscovery},
	{"bot_rules", (*exam).checkBotRules},
	{"firewall", (*exam).checkFirewall},
	{"client_address", (*exam).checkAddress},
	{"other_addresses", (*exam).checkOtherAddresses},
	{"sign_in", (*exam).checkSignIn},
	{"login_page", (*exam).checkLogin},
	{"jwt_issuer", (*exam).checkProvider},
	{"authorization_header", (*exam).checkHeader},
	{"credential", (*exam).checkCredential},
	{"handshake", (*exam).checkHandshake},
	{"tool_list", (*exam).checkToolList},
	{"call", (*exam).checkCall},
	{"plugin_tools", (*exam).checkPluginTools},
	{"side_doors", (*exam).checkSideDoors},
	{"admin_endpoint", (*exam).checkAdmin},
}

// Examine checks every layer. It changes nothing in WordPress.
func Examine(ctx context.Context, patient Target) Report {
	e := &exam{Target: patient, visitor: patient.Site.Visitor, public: newPublic(patient.Site.Origin())}
	defer e.public.close()
	for _, layer := range layers {
		check := layer.check(e, ctx)
		check.Layer = layer.name
		e.checks = append(e.checks, check)
	}
	return Report{Site: e.Site.URL, Endpoint: e.Site.EndpointURL(), Checks: e.checks}
}

func ok(format string, args ...any) Check        { return verdict(OK, format, args...) }
func warning(format string, args ...any) Check   { return verdict(Warning, format, args...) }
func broken(format string, args ...any) Check    { return verdict(Fault, format, args...) }
func unchecked(format string, args ...any) Check { return verdict(Unchecked, format, args...) }

func verdict(v Verdict, format string, args ...any) Check {
	return Check{Verdict: v, Message: fmt.Sprintf(format, args...)}
}

func (c Check) fix(format string, args ...any) Check {
	c.Fix = fmt.Sprintf(format, args...)
	return c
}

// after is the verdict of a layer that needs others, of which one did not pass. It names the layer where that began.
func (e *exam) after(needed ...string) Check {
	first := needed[0]
	if at := slices.IndexFunc(e.checks, func(c Check) bool {
		return slices.Contains(needed, c.Layer) && (c.Verdict == Fault || c.Verdict == Unchecked)
	}); at >= 0 {
		first = cmp.Or(e.checks[at].waitsFor, e.checks[at].Layer)
	}
	check := unchecked("This cannot be checked until %s passes.", first)
	check.waitsFor = first
	return check
}

func needsCredential(what string) Check {
	return unchecked("Without a credential, %s cannot be checked.", what).
		fix("Put a token in WPMCP_TOKEN, or give --user and one of that user's application passwords on standard input.")
}
