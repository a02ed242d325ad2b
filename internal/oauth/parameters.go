package oauth

import (
	"net/http"
	"net/url"
	"strings"

	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/gateway"
	"github.com/caddywpmcp/caddy-wpmcp/internal/mcp"
	"github.com/caddywpmcp/caddy-wpmcp/internal/site"
)

// maxBody is several times the largest registration or form that a real client sends.
const maxBody = 32 << 10

// readForm reads a POST's fields. The query is left alone, because it gets into logs.
func readForm(w http.ResponseWriter, r *http.Request) (url.Values, error) {
	body, tooMuch := mcp.ReadBytes(w, r, maxBody)
	if tooMuch != nil {
		return nil, tooMuch
	}
	form, err := url.ParseQuery(strings.TrimSpace(string(body)))
	if err != nil || strings.Contains(r.Header.Get("Content-Type"), "json") {
		return nil, fault.BadRequest.Errorf("The body must be a form, sent as application/x-www-form-urlencoded.")
	}
	return form, nil
}

// checkOnce holds parameters to RFC 6749, section 3.1. RFC 8707 lets resource repeat.
func checkOnce(parameters url.Values) *fault.Error {
	for name, values := range parameters {
		if len(values) > 1 && name != "resource" {
			return fault.InvalidRequest.Errorf("The parameter %.40s is given twice.", name)
		}
	}
	return nil
}

// checkResource takes any name that clients have for this endpoint.
func checkResource(req *gateway.Request, parameters url.Values) *fault.Error {
	for _, resource := range parameters["resource"] {
		canonical, _ := site.CanonicalURL(resource)
		switch canonical {
		case req.EndpointURL(), req.URL, req.Issuer(), req.Origin(), req.Origin() + req.Endpoint.Path:
		default:
			if resource != "" {
				return fault.InvalidTarget.Errorf("The resource %.200q is not this site. Its endpoint is %s.", resource, req.EndpointURL())
			}
		}
	}
	return nil
}
