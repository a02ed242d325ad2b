package caddymcp

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/caddyserver/caddy/v2"

	"github.com/caddywpmcp/caddy-wpmcp/internal/admin"
	"github.com/caddywpmcp/caddy-wpmcp/internal/gateway"
	"github.com/caddywpmcp/caddy-wpmcp/internal/store"
)

func init() { caddy.RegisterModule(adminAPI{}) }

const apiPrefix = "/" + moduleName + "/"

const errNoDirective = siteError("the running configuration has no wordpress_mcp directive: add it to the site block, and reload")

// adminAPI serves each command's operation at POST /wordpress_mcp/<its words>?site=<URL>.
type adminAPI struct{}

// apiRoutes are by path under apiPrefix.
var apiRoutes = map[string]func(*App, http.ResponseWriter, *http.Request) error{}

// CaddyModule returns the module's information.
func (adminAPI) CaddyModule() caddy.ModuleInfo {
	return caddy.ModuleInfo{ID: "admin.api." + moduleName, New: func() caddy.Module { return adminAPI{} }}
}

// Routes returns the API's one route.
func (adminAPI) Routes() []caddy.AdminRoute {
	return []caddy.AdminRoute{{Pattern: apiPrefix, Handler: caddy.AdminHandlerFunc(serveAPI)}}
}

func serveAPI(w http.ResponseWriter, r *http.Request) error {
	route := apiRoutes[strings.TrimPrefix(r.URL.Path, apiPrefix)]
	switch {
	case route == nil:
		return caddy.APIError{HTTPStatus: http.StatusNotFound, Err: fmt.Errorf("there is no operation %s", r.URL.Path)}
	case r.Method != http.MethodPost || !strings.HasPrefix(r.Header.Get("Content-Type"), "application/json"):
		// No web page can send this without asking first.
		return caddy.APIError{HTTPStatus: http.StatusMethodNotAllowed, Err: errors.New("send a POST with Content-Type: application/json")}
	}
	// The admin endpoint is set up before the apps, so the app is looked for at each request.
	running, _ := caddy.ActiveContext().AppIfConfigured(moduleName)
	app, _ := running.(*App)
	if app == nil || app.ready() != nil || !app.shared.node.Retain() {
		return caddy.APIError{HTTPStatus: http.StatusNotFound, Err: errNoDirective}
	}
	defer app.shared.node.Release()
	err := route(app, w, r)
	if err == nil {
		return nil
	}
	status := http.StatusBadGateway
	if _, mistaken := errors.AsType[*admin.Mistake](err); mistaken || errors.Is(err, gateway.ErrNoSite) || gateway.IsAlias(err) {
		status = http.StatusBadRequest
	} else if errors.Is(err, store.ErrUnavailable) {
		status = http.StatusServiceUnavailable
	}
	return caddy.APIError{HTTPStatus: status, Err: err}
}

// site finds the site that an operation names, or the only one.
func (a *App) site(ctx context.Context, url string) (*gateway.Site, error) {
	if strings.TrimSpace(url) == "" {
		return a.onlySite(ctx)
	}
	return a.locate(ctx, url)
}

var _ caddy.AdminRouter = adminAPI{}
