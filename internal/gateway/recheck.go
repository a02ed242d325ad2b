package gateway

import (
	"context"
	"net/http"

	"github.com/caddywpmcp/caddy-wpmcp/internal/mcp"
)

// asksAfresh reports whether the request is a ping that takes no cached word on its credential, as a test of the connection sends.
func asksAfresh(r *http.Request, request *mcp.Request) bool {
	return request.Method == "ping" && r.Header.Get("Cache-Control") == "no-cache"
}

// recheck asks WordPress about the caller now. That starts PHP, so it counts as a call.
func (req *Request) recheck(ctx context.Context) error {
	if err := req.admit(ctx, true); err != nil {
		return err
	}
	req.Caller.Invalidate()
	req.barred = req.enter(ctx)
	return req.barred
}
