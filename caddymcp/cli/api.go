package cli

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/caddyserver/caddy/v2"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/caddywpmcp/caddy-wpmcp/caddymcp"
	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/site"
	"github.com/caddywpmcp/caddy-wpmcp/internal/store"
)

func init() { caddy.RegisterModule(adminAPI{}) }

const apiPrefix = "/wordpress_mcp/"

// adminAPI serves each command's operation at POST /wordpress_mcp/<its words>?site=<URL>.
type adminAPI struct{}

// apiRoutes are by path under apiPrefix.
var apiRoutes = map[string]func(*caddymcp.App, http.ResponseWriter, *http.Request) error{}

// CaddyModule returns the module's information.
func (adminAPI) CaddyModule() caddy.ModuleInfo {
	return caddy.ModuleInfo{ID: "admin.api.wordpress_mcp", New: func() caddy.Module { return adminAPI{} }}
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
	app, err := caddymcp.Running()
	if err != nil {
		return caddy.APIError{HTTPStatus: http.StatusNotFound, Err: err}
	}
	defer app.Node().Release()
	if err = route(app, w, r); err == nil {
		return nil
	}
	status := http.StatusBadGateway
	if fault.Is(err, fault.BadRequest, fault.WrongHost) || errors.Is(err, site.ErrNoSite) {
		status = http.StatusBadRequest
	} else if errors.Is(err, store.ErrUnavailable) {
		status = http.StatusServiceUnavailable
	}
	return caddy.APIError{HTTPStatus: status, Err: err}
}

func readRequest[Request any](r *http.Request) (request Request, err error) {
	const maxRequest = 8 << 20
	if err := json.UnmarshalRead(io.LimitReader(r.Body, maxRequest), &request, json.RejectUnknownMembers(true)); err != nil {
		return request, fault.BadRequest.Errorf("the body is not this operation's JSON object: %v", err)
	}
	return request, nil
}

func writeAnswer[Response any](w http.ResponseWriter, response Response) error {
	w.Header().Set("Content-Type", "application/json")
	return json.MarshalWrite(w, response, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
}

var _ caddy.AdminRouter = adminAPI{}
