package caddymcp

import (
	"fmt"
	"net/http"
	"regexp"
	"strings"

	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"
	"github.com/go-json-experiment/json"

	"github.com/caddywpmcp/caddy-wpmcp/internal/audit"
	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/gateway"
	"github.com/caddywpmcp/caddy-wpmcp/internal/sources"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
	"github.com/caddywpmcp/caddy-wpmcp/policy/lockdown"
)

// Lockdown closes the ways into WordPress that go around the gateway: application passwords, XML-RPC, and the
// endpoints of the configured abilities, routes and servers, with the rest of each server's namespace.
type Lockdown struct {
	// Except lists the ranges that may still use them. Default: none.
	Except []string `json:"except,omitempty"`
	// Close lists more paths to close, such as a plugin's second endpoint.
	Close []string `json:"close,omitempty"`
	// Open lists routes that visitors need too, of those configured or in a server's namespace.
	Open []string `json:"open,omitempty"`

	except policy.Ranges
	lock   *lockdown.Lock
}

func (h *Handler) readLockdown(d *caddyfile.Dispenser, words []string) error {
	l, on := new(Lockdown), false
	if err := toggle(&on).read(d, words); err != nil {
		return err
	}
	if on {
		h.Lockdown = l
	}
	return options{"except": list("<range>…", &l.Except), "close": list("<path>…", &l.Close), "open": list("<route>…", &l.Open)}.readBlock(d, nil)
}

func (l *Lockdown) compile(v *values, config *sources.Config) {
	l.except = parseList(v, "lockdown", policy.ParseRanges, l.Except)
	var closed lockdown.Endpoints
	add := func(path string, rest bool) {
		if rest {
			closed.Routes = append(closed.Routes, path)
		} else {
			closed.Paths = append(closed.Paths, path)
		}
	}
	for _, text := range policy.Words(l.Close...) {
		path, rest := lockdownPath(v, text)
		if add(path, rest); !rest && versioned.MatchString(path) {
			add(path, true)
		}
	}
	for _, server := range config.Servers {
		if server.REST {
			closed.AddServer(server.Path)
		} else {
			add(server.Path, false)
		}
	}
	for _, route := range config.Routes {
		closed.Admin = append(closed.Admin, route.Path)
	}
	if len(config.Abilities) > 0 {
		closed.Admin = append(closed.Admin, sources.AbilitiesRoute+"/{name}/run")
	}
	for _, text := range policy.Words(l.Open...) {
		path, _ := lockdownPath(v, text)
		closed.Open = append(closed.Open, path)
	}
	l.lock = lockdown.New(closed)
}

// versioned matches a path that may be a REST route without its /wp-json, as `route` takes it.
var versioned = regexp.MustCompile(`(?i)^/[^/]+/v\d`)

// lockdownPath is restPath, and refuses a path that would match nothing or everything. A path covers all that is under
// it, with or without the /* of Caddy's matchers.
func lockdownPath(v *values, text string) (path string, rest bool) {
	switch path, rest = restPath(strings.TrimSuffix(text, "/*")); {
	case path == "/":
		v.failf("lockdown: %q covers all that visitors or the block editor use; name one endpoint", text)
	case strings.ContainsAny(path, ":?#*") || globalPlaceholder.MatchString(path):
		v.failf("lockdown: %q would match no request; write a path on this site, such as /wp-json/acme/v1/sse", text)
	}
	return path, rest
}

// lockdown refuses a request for a side door. It sees every request that is not the gateway's own, also where
// `enabled` is false: switching the gateway off must not open other ways in.
func (h *Handler) lockdown(w http.ResponseWriter, r *http.Request) (handled bool, err error) {
	l := h.Lockdown
	if l == nil || len(l.except) > 0 && clientAddress(r).In(l.except) {
		return false, nil
	}
	settings, misconfigured := h.settingsFor(replacerOf(r))
	door := l.lock.Check(r, settings.folder)
	if door == "" {
		return false, nil
	}
	if settings.off {
		refuseSideDoor(w, door, "", "")
		return true, nil
	}
	return true, h.serve(w, r, &settings, misconfigured, func(req *gateway.Request, w http.ResponseWriter, _ *http.Request) {
		record := req.NewRecord(audit.EventRequest)
		record.Outcome, record.Reason, record.Detail = audit.Refused, string(fault.Lockdown), string(door)
		req.Sum(record)
		refuseSideDoor(w, door, "Agents connect to "+req.EndpointURL()+".", req.RequestID)
	})
}

// refuseSideDoor answers in the shape of WordPress's own errors, which REST clients show.
func refuseSideDoor(w http.ResponseWriter, door lockdown.Door, remedy, requestID string) {
	var refusal struct {
		Code    string `json:"code"`
		Message string `json:"message"`
		Data    struct {
			Status    int    `json:"status"`
			RequestID string `json:"request_id,omitzero"`
		} `json:"data"`
	}
	refusal.Code, refusal.Data.Status, refusal.Data.RequestID = "wpmcp_lockdown", http.StatusForbidden, requestID
	refusal.Message = strings.TrimSpace(fmt.Sprintf("This site's lockdown does not let %s be used directly. %s", door, remedy))
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(http.StatusForbidden)
	_ = json.MarshalWrite(w, refusal) // It fails only if the client has gone.
}
