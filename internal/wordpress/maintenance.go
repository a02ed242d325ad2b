package wordpress

import (
	"context"
	"errors"
	"net/http"
	"regexp"
	"strings"

	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
)

func isRefusal(err error) bool {
	_, refused := errors.AsType[*Error](err)
	return refused
}

// Hidden reports whether err is the refusal of a plugin that keeps the REST API from visitors, and no passing state.
func Hidden(err error) bool { return isRefusal(err) && !fault.Is(err, fault.Maintenance) }

// inMaintenance keeps the refusal as the cause, since that tells that nothing was changed.
func inMaintenance(refusal *Error) *fault.Error {
	return fault.Maintenance.Errorf("WordPress is closed, probably for maintenance (%.60s, HTTP %d): %.200q. The credential is not at fault. Try again later.",
		refusal.Code, refusal.Status, policy.Hidden.Text(refusal.Message)).Because(refusal)
}

var maintenanceWords = regexp.MustCompile(`(?i)maintenance|construction|coming.?soon`)

// SaysMaintenance reports whether err is a refusal that gives maintenance as its cause.
func SaysMaintenance(err error) bool {
	refusal, refused := errors.AsType[*Error](err)
	return refused && (refusal.Status == http.StatusServiceUnavailable || maintenanceWords.MatchString(refusal.Code+" "+refusal.Message))
}

// refusesEverybody tells whether a plugin's 401 is given to a good password too. One that only keeps out visitors gives
// the same answer to a wrong password, which must still count toward a lockout and suspend its connection.
func (c Client) refusesEverybody(ctx context.Context, refusal *Error) (bool, error) {
	// Even with a refusal, the REST server forbids caching only for a signed-in user, unless a plugin has it do so for all.
	// The index takes no POST, so nothing is run.
	probe := Request{Method: http.MethodPost, Route: "/", Safe: true, Raw: true}
	own, err := c.Do(ctx, probe)
	if err != nil {
		return false, err
	}
	if own.Status != http.StatusUnauthorized || !FromRESTServer(own.Header) {
		return SaysMaintenance(refusal), nil
	}
	if !ForbidsCaching(own.Header) {
		return false, nil
	}
	visitors, err := c.As("").Do(ctx, probe)
	return err == nil && !ForbidsCaching(visitors.Header) || SaysMaintenance(refusal), err
}

// ForbidsCaching reports whether an answer has the date that WordPress's nocache_headers sends.
func ForbidsCaching(header http.Header) bool { return strings.Contains(header.Get("Expires"), "1984") }

// FromRESTServer reports whether an answer has the headers of WordPress's REST server. Stray output can cost it those.
func FromRESTServer(header http.Header) bool {
	return strings.Contains(header.Get("Access-Control-Expose-Headers"), "X-WP-Total")
}
