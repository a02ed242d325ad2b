package caddymcp

import (
	"cmp"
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

// filler fills in a Setting's placeholders.
type filler func(Setting) string

// withoutPlaceholders leaves out what is not known yet, so that the rest can be checked.
func withoutPlaceholders(s Setting) string {
	if s.varies() {
		return ""
	}
	return strings.TrimSpace(string(s))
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
	h.fixed, err = h.resolve(func(s Setting) string {
		known := Setting(global.ReplaceKnown(string(s), ""))
		if known.varies() {
			open = append(open, known)
			if s != h.URL && s != h.Enabled {
				h.varying = append(h.varying, s)
			}
		}
		return withoutPlaceholders(known)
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
	fill := func(s Setting) string { return strings.TrimSpace(replacer.ReplaceAll(string(s), "")) }
	p, err := h.whereabouts(fill)
	parts := []string{strconv.FormatBool(p.off)}
	for _, setting := range h.varying {
		parts = append(parts, fill(setting))
	}
	key := strings.Join(parts, "\x00")
	var known bool
	if p.config, known = h.configs.Get(key); !known && err == nil {
		if p.config, err = h.configure(fill, p.off); err == nil {
			h.configs.Add(key, p.config)
		}
	}
	if err != nil {
		p.config = h.fixed.config
	}
	return p, err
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

func (h *Handler) resolve(fill filler) (place, error) {
	p, err := h.whereabouts(fill)
	if err == nil {
		p.config, err = h.configure(fill, p.off)
	}
	return p, err
}

// whereabouts reads `url` and `enabled`. A site for which either is empty does not exist.
func (h *Handler) whereabouts(fill filler) (p place, err error) {
	if h.Enabled != "" {
		text := fill(h.Enabled)
		on, known := onOrOff(cmp.Or(text, "off"))
		if !known {
			return p, fmt.Errorf("enabled is %q: write true or false", text)
		}
		p.off = !on
	}
	text := fill(h.URL)
	if text == "" {
		p.off = p.off || h.URL != ""
		return p, nil
	}
	if p.url, err = gateway.CanonicalURL(text); err != nil {
		return p, fmt.Errorf("url: %w", err)
	}
	if strings.Count(p.url, "/") > 2 {
		public, _ := url.Parse(p.url) // It is canonical.
		p.folder = public.Path
	}
	return p, nil
}
