package caddymcp

import (
	"io"
	"net/http"
	"net/netip"
	"regexp"
	"strings"

	"github.com/caddywpmcp/caddy-wpmcp/internal/tools"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
)

// visitor asks for a page as the caller's browser would. Its requests pass the whole site block, lockdown and the access log
// included, and never get the variable that exempts the gateway's own.
type visitor struct {
	way      *reentry
	upstream http.RoundTripper // nil without `upstream`
}

// stranger stands for a caller whose address is not certain, so that no rule for a proxy or for loopback lets it in.
var stranger = netip.MustParseAddr("192.0.2.1") // reserved by RFC 5737

// RoundTrip goes by the site's public host. Only where this server has nothing for that does it take the gateway's own way.
func (v visitor) RoundTrip(req *http.Request) (*http.Response, error) {
	way := *v.way
	if way.address.Peer == "" {
		way.address = &policy.Address{IP: stranger, Peer: netip.AddrPortFrom(stranger, 0).String()}
	} else if way.address.Unreliable != "" {
		way.address = &policy.Address{IP: stranger, Peer: way.address.Peer}
	}
	public, sub := way, &subrequest{visitor: true}
	public.host = req.Host
	resp, err := public.send(req, sub)
	switch {
	case err != nil || sub.answered || sub.refused:
	case v.upstream != nil:
		return v.visitUpstream(req)
	case !strings.EqualFold(hostname(way.host), hostname(req.Host)):
		resp, err = way.send(req, sub)
	}
	if sub.refused {
		return nil, tools.ErrOwnPath
	}
	return resp, err
}

// fromWordPress matches what every theme's pages hold.
var fromWordPress = regexp.MustCompile(`https://api\.w\.org/|(href|src)=["'][^"']*/wp-(content|includes)/`)

// visitUpstream gives only WordPress's own pages. What stands in front of the upstream may hide its other files from visitors.
func (v visitor) visitUpstream(req *http.Request) (*http.Response, error) {
	resp, err := v.upstream.RoundTrip(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	answer := wordpress.NewAnswer(req.Context())
	if strings.HasPrefix(resp.Header.Get("Content-Type"), "text/html") {
		if _, err := io.Copy(&answer, resp.Body); err != nil {
			return nil, err
		}
	}
	body, err := answer.Body()
	if err != nil {
		return nil, err
	}
	if !fromWordPress.Match(body.Bytes()) {
		body = wordpress.NewBuffer()
	}
	return &http.Response{StatusCode: resp.StatusCode, Header: resp.Header, Body: body}, nil
}
