package caddymcp

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"

	"github.com/caddyserver/caddy/v2"
	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/caddywpmcp/caddy-wpmcp/internal/gateway"
)

// place is a handler's options with their placeholders filled in: the settings of one site.
type place struct {
	url    string // canonical; empty without `url`
	folder string // the path of url
	off    bool
	config *gateway.Config
}

// places is what a handler keeps to find each request's place.
type places struct {
	fixed   place                               // when no Setting has a placeholder of the request's
	varying []Setting                           // those that have one and bear on a gateway.Config
	configs *lru.Cache[string, *gateway.Config] // by the values of varying; nil when nothing varies
	byHost  *lru.Cache[string, place]           // used when the host alone decides

	// These two need the server's routes, which are whole only after provisioning.
	urlOrigin, placeOrigin func() origin
}

// maxPlaces bounds the hosts and the different settings that are kept ready. Sites with the same settings share one Config.
const maxPlaces = 16384

func (h *Handler) provisionPlaces(caddy.Context) (err error) {
	// What the environment gives is the same for every request, so a mistake in it is found now.
	global := caddy.NewReplacer()
	var open []Setting
	h.fixed, err = h.resolve(func(option, text string) (string, error) {
		known := Setting(global.ReplaceKnown(text, ""))
		if known.varies() {
			open = append(open, known)
			if option != "url" && option != "enabled" {
				h.varying = append(h.varying, Setting(text))
			}
		}
		return withoutPlaceholders(option, string(known))
	})
	if err != nil {
		return err
	}
	public := Setting(global.ReplaceKnown(string(h.URL), ""))
	if h.URL != "" && h.fixed.url == "" && !public.varies() {
		return fmt.Errorf("url %s is empty: set the variable, or leave `url` out", h.URL)
	}
	h.urlOrigin = sync.OnceValue(func() origin { return h.originOf(public) })
	h.placeOrigin = sync.OnceValue(func() origin { return h.originOf(open...) })
	if len(open) > 0 {
		// They fail only for a size below 1.
		h.configs, _ = lru.New[string, *gateway.Config](maxPlaces)
		h.byHost, _ = lru.New[string, place](maxPlaces)
	}
	return nil
}

// place gives the settings of a request's site. After an error it still holds enough to route and refuse the request.
func (h *Handler) place(replacer *caddy.Replacer) (place, error) {
	if h.configs == nil {
		return h.fixed, nil
	}
	host := normalizeHost(replacer)
	// `map` reads its rows in turn for each placeholder, which with thousands of sites costs as much as the call.
	if h.placeOrigin() != fromHostTable || len(host) > gateway.MaxHost {
		return h.fillPlace(replacer)
	}
	if p, known := h.byHost.Get(host); known {
		return p, nil
	}
	p, err := h.fillPlace(replacer)
	if err == nil {
		h.byHost.Add(strings.Clone(host), p)
	}
	return p, err
}

// normalizeHost gives the placeholders of the host the one spelling that a site has. `map` tells EXAMPLE.com from
// example.com, so a client could otherwise trade its site's row for the default one.
func normalizeHost(replacer *caddy.Replacer) string {
	sent, _ := replacer.GetString(hostPortPlaceholder)
	host := gateway.BareHost(sent)
	if host != sent {
		replacer.Set(hostPortPlaceholder, host)
		replacer.Set(hostPlaceholder, hostname(host))
	}
	return host
}

func (h *Handler) fillPlace(replacer *caddy.Replacer) (place, error) {
	v := &values{expand: func(_, text string) (string, error) { return replacer.ReplaceAll(text, ""), nil }}
	p := h.whereabouts(v)
	parts := []string{strconv.FormatBool(p.off)}
	for _, setting := range h.varying {
		parts = append(parts, v.known("", setting))
	}
	key := strings.Join(parts, "\x00")
	var known bool
	if p.config, known = h.configs.Get(key); !known && v.err == nil {
		if p.config = h.configure(v, p.off); v.err == nil {
			h.configs.Add(key, p.config)
		}
	}
	if v.err != nil {
		p.config = h.fixed.config
	}
	return p, v.err
}

// open settles which site it is. The operator's word is enough; a URL that the client had a hand in needs WordPress's.
func (h *Handler) open(ctx context.Context, site *gateway.Site, place *place, claim gateway.Claim) error {
	if place.url != "" && h.urlOrigin() != fromRequest {
		return site.Open(place.url)
	}
	if public, err := url.Parse(place.url); err == nil && place.url != "" {
		claim.Scheme, claim.Host, claim.Folder = public.Scheme, public.Host, public.Path
	}
	claim.Named = func() bool { return h.app.names(h, claim.Host) }
	claim.Via = func(host string) http.RoundTripper {
		return h.newSite(place, host, site.Address, nil).WordPress.Transport
	}
	return site.OpenClaimed(ctx, claim)
}

func (h *Handler) resolve(expand expander) (place, error) {
	v := &values{expand: expand}
	p := h.whereabouts(v)
	p.config = h.configure(v, p.off)
	return p, v.err
}

// whereabouts reads `url` and `enabled`. A site for which either is empty does not exist.
func (h *Handler) whereabouts(v *values) (p place) {
	// A switch that cannot be read leaves the endpoint there, to answer that it is misconfigured.
	p.off = !v.on("enabled", h.Enabled, h.Enabled == "") && v.err == nil
	text := v.known("url", h.URL)
	if text == "" || v.err != nil {
		p.off = p.off || h.URL != "" && v.err == nil
		return p
	}
	var err error
	p.url, err = gateway.CanonicalURL(text)
	if v.check("url", err); strings.Count(p.url, "/") > 2 {
		public, _ := url.Parse(p.url) // It is canonical.
		p.folder = public.Path
	}
	return p
}
