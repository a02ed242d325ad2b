package caddymcp

import (
	"errors"
	"net/http"
	"strings"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
	"go.uber.org/zap"

	"github.com/caddywpmcp/caddy-wpmcp/internal/gateway"
	"github.com/caddywpmcp/caddy-wpmcp/internal/memory"
	"github.com/caddywpmcp/caddy-wpmcp/internal/site"
)

var errUnloaded = errors.New("the configuration that took this request has been unloaded")

// page answers one of the gateway's paths.
type page func(*gateway.Request, http.ResponseWriter, *http.Request)

// ServeHTTP answers the gateway's own paths, and passes every other request on.
func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request, next caddyhttp.Handler) error {
	if sub, ok := r.Context().Value(subrequestKey{}).(*subrequest); ok && !sub.visitor {
		return sub.pass(h, w, r, next)
	}
	if h.watches(r.URL.Path) {
		h, _ = h.profileFor(replacerOf(r)) // settingsFor gives the error.
	}
	return h.keepPasswordsOutOfLogs(w, r, next, h.dispatch)
}

func (h *Handler) dispatch(w http.ResponseWriter, r *http.Request, next caddyhttp.Handler) error {
	if path := r.URL.Path; strings.Contains(path, h.base.Path) || strings.Contains(path, "/.well-known/") {
		settings, err := h.settingsFor(replacerOf(r))
		if serve := h.route(&settings, path); serve != nil && !settings.off {
			if sub, ok := r.Context().Value(subrequestKey{}).(*subrequest); ok {
				sub.reach(r, arrival{h, settings, err})
				return nil
			}
			if err != nil {
				h.app.log.Error("a placeholder gave a value that cannot be used", zap.String("host", r.Host), zap.Error(err))
			}
			return h.serve(w, r, &settings, err, serve)
		}
	}
	if handled, err := h.lockdown(w, r); handled || err != nil {
		return err
	}
	return next.ServeHTTP(w, r)
}

func replacerOf(r *http.Request) *caddy.Replacer {
	replacer, _ := r.Context().Value(caddy.ReplacerCtxKey).(*caddy.Replacer)
	return replacer
}

// route finds the page at a path, or nil. A site in a subdirectory also answers at the bare endpoint path.
func (h *Handler) route(settings *siteSettings, path string) page {
	endpoint := site.EndpointPath(settings.folder, h.base.Path)
	if trimmed := strings.TrimSuffix(path, "/"); trimmed == endpoint || trimmed == h.base.Path {
		return (*gateway.Request).ServeHTTP
	}
	if serve := h.routeOAuth(settings.folder, endpoint, path); serve != nil {
		return serve
	}
	return h.routeConsole(endpoint, path)
}

// serve opens the request's site for a page. misconfigured is settingsFor's error.
func (h *Handler) serve(w http.ResponseWriter, r *http.Request, settings *siteSettings, misconfigured error, serve page) error {
	node := h.app.shared.node
	h.app.ready()
	if !node.Retain() {
		return caddyhttp.Error(http.StatusServiceUnavailable, errUnloaded)
	}
	defer node.Release()

	w = keepHeaders(w)
	req := h.newSite(settings, r.Host, clientAddress(r), r)
	err := error(gateway.ErrMisconfigured)
	if misconfigured == nil {
		err = h.open(r.Context(), req, settings, site.HostQuery{Scheme: schemeOf(r), Host: r.Host})
	}
	if err != nil {
		refuse(req, w, r, err)
		return nil
	}
	answerDoctor(req, w, r)
	account := memory.Process.Open(req.URL)
	defer account.Close()
	serve(req, w, r.WithContext(memory.With(r.Context(), account)))
	if req.Caller != nil {
		replacerOf(r).Set("http.auth.user.id", req.Caller.User.Login)
	}
	return nil
}

var _ caddyhttp.MiddlewareHandler = (*Handler)(nil)
