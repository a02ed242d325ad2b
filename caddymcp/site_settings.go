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
	"github.com/caddywpmcp/caddy-wpmcp/internal/site"
)

// siteSettings are a handler's options with their placeholders filled in for one site.
type siteSettings struct {
	handler *Handler // the directive's, or that of the site's profile
	url     string   // canonical; empty without `url`
	folder  string   // the path of url
	off     bool
	config  *site.Endpoint
}

// settingsCache is what a handler keeps to find each request's siteSettings.
type settingsCache struct {
	fixed   siteSettings                       // when no Setting has a placeholder of the request's
	varying []Setting                          // those that have one and bear on a gateway.Config
	configs *lru.Cache[string, *site.Endpoint] // by the values of varying; nil when nothing varies
	byHost  *lru.Cache[string, siteSettings]   // used when the host alone decides

	// These two need the server's routes, which are whole only after provisioning.
	urlProvenance, settingsProvenance func() provenance
}

// maxCachedSettings bounds the hosts and the different settings that are kept ready. Sites with the same settings share one Config.
const maxCachedSettings = 16384

func (h *Handler) provisionSettings() (err error) {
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
	h.urlProvenance = sync.OnceValue(func() provenance { return h.provenanceOf(public) })
	h.settingsProvenance = sync.OnceValue(func() provenance { return h.provenanceOf(open...) })
	if len(open) > 0 {
		// They fail only for a size below 1.
		h.configs, _ = lru.New[string, *site.Endpoint](maxCachedSettings)
		h.byHost, _ = lru.New[string, siteSettings](maxCachedSettings)
	}
	return nil
}

// settingsFor gives the settings of a request's site. After an error it still holds enough to route and refuse the request.
func (h *Handler) settingsFor(replacer *caddy.Replacer) (siteSettings, error) {
	picked, unknown := h.profileFor(replacer)
	settings, err := picked.ownSettings(replacer)
	return settings, cmp.Or(unknown, err)
}

func (h *Handler) ownSettings(replacer *caddy.Replacer) (siteSettings, error) {
	if h.configs == nil {
		return h.fixed, nil
	}
	host := normalizeHost(replacer)
	// `map` reads its rows in turn for each placeholder, which with thousands of sites costs as much as the call.
	if h.settingsProvenance() != fromHostTable || len(host) > site.MaxHost {
		return h.expandSettings(replacer)
	}
	if settings, known := h.byHost.Get(host); known {
		return settings, nil
	}
	settings, err := h.expandSettings(replacer)
	if err == nil {
		h.byHost.Add(strings.Clone(host), settings)
	}
	return settings, err
}

// normalizeHost gives the placeholders of the host the one spelling that a site has. `map` tells EXAMPLE.com from
// example.com, so a client could otherwise trade its site's row for the default one.
func normalizeHost(replacer *caddy.Replacer) string {
	sent, _ := replacer.GetString(hostPortPlaceholder)
	host := site.BareHost(sent)
	if host != sent {
		replacer.Set(hostPortPlaceholder, host)
		replacer.Set(hostPlaceholder, hostname(host))
	}
	return host
}

func (h *Handler) expandSettings(replacer *caddy.Replacer) (siteSettings, error) {
	v := &values{expand: func(_, text string) (string, error) { return replacer.ReplaceAll(text, ""), nil }}
	settings := h.readLocation(v)
	parts := []string{strconv.FormatBool(settings.off)}
	for _, setting := range h.varying {
		parts = append(parts, v.known("", setting))
	}
	key := strings.Join(parts, "\x00")
	var known bool
	if settings.config, known = h.configs.Get(key); !known && v.err == nil {
		if settings.config = h.configure(v, settings.off); v.err == nil {
			h.configs.Add(key, settings.config)
		}
	}
	if v.err != nil {
		settings.config = h.fixed.config
	}
	return settings, v.err
}

// open settles which site it is. The operator's word is enough; a URL that the client had a hand in needs WordPress's.
func (h *Handler) open(ctx context.Context, req *gateway.Request, settings *siteSettings, query site.HostQuery) error {
	if settings.url != "" && h.urlProvenance() != fromRequest {
		return req.Open(settings.url)
	}
	if public, err := url.Parse(settings.url); err == nil && settings.url != "" {
		query.Scheme, query.Host, query.Folder = public.Scheme, public.Host, public.Path
	}
	query.Named = func() bool { return h.app.names(h.directive, query.Host) }
	query.Via = func(host string) http.RoundTripper {
		return h.newSite(settings, host, req.Address, nil).WordPress.Transport
	}
	return req.OpenHost(ctx, query)
}

func (h *Handler) resolve(expand expander) (siteSettings, error) {
	v := &values{expand: expand}
	settings := h.readLocation(v)
	settings.config = h.configure(v, settings.off)
	return settings, v.err
}

// readLocation reads `url` and `enabled`. A site for which either is empty does not exist.
func (h *Handler) readLocation(v *values) (settings siteSettings) {
	settings.handler = h
	// A switch that cannot be read leaves the endpoint there, to answer that it is misconfigured.
	settings.off = !v.on("enabled", h.Enabled, h.Enabled == "") && v.err == nil
	text := v.known("url", h.URL)
	if text == "" || v.err != nil {
		settings.off = settings.off || h.URL != "" && v.err == nil
		return settings
	}
	var err error
	settings.url, err = site.CanonicalURL(text)
	if v.check("url", err); strings.Count(settings.url, "/") > 2 {
		public, _ := url.Parse(settings.url) // It is canonical.
		settings.folder = public.Path
	}
	return settings
}
