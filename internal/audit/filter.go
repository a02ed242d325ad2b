package audit

import (
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
)

// Filter matches records that have all of its values. The zero Filter matches every record.
type Filter struct {
	// Since is inclusive, and Until is not.
	Since time.Time `json:"since,omitzero"`
	Until time.Time `json:"until,omitzero"`
	// User, Outcome and Event match in any letter case, and IP in any spelling.
	User       string `json:"user,omitzero"`
	Connection string `json:"connection,omitzero"`
	Tool       string `json:"tool,omitzero"`
	Outcome    string `json:"outcome,omitzero"`
	IP         string `json:"ip,omitzero"`
	Event      string `json:"event,omitzero"`
	RequestID  string `json:"request_id,omitzero"`
}

// clean spells f as records do.
func (f Filter) clean() (Filter, error) {
	for _, text := range [...]*string{&f.User, &f.Connection, &f.Tool, &f.Outcome, &f.IP, &f.Event, &f.RequestID} {
		*text = cut(strings.TrimSpace(*text))
	}
	f.User, f.Outcome = strings.ToLower(f.User), strings.ToLower(f.Outcome)
	f.Event = strings.ReplaceAll(strings.ToLower(f.Event), "-", "_")
	switch {
	case !slices.Contains([]string{"", OK, Error, Refused}, f.Outcome):
		return f, fault.BadRequest.Errorf("there is no outcome %q; use ok, error or refused", f.Outcome)
	case !slices.Contains([]string{"", EventCall, EventRequest, EventSignIn, EventAdmin}, f.Event):
		return f, fault.BadRequest.Errorf("there is no event %q; use call, request, sign_in or admin", f.Event)
	case !f.Until.IsZero() && f.Until.Before(f.Since):
		return f, fault.BadRequest.Errorf("the period ends at %s, before it starts at %s; swap the two", f.Until.Format(time.RFC3339), f.Since.Format(time.RFC3339))
	case f.IP == "":
		return f, nil
	}
	address, err := netip.ParseAddr(strings.Trim(f.IP, "[]"))
	if err != nil {
		return f, fault.BadRequest.Errorf("%q is not an IP address; give a single one, such as 192.0.2.1", f.IP)
	}
	f.IP = address.Unmap().String()
	return f, nil
}

func (f *Filter) matches(r *Record) bool {
	is := func(want, have string) bool { return want == "" || want == have }
	return is(f.Connection, r.Connection) && is(f.Tool, r.Tool) && is(f.Outcome, r.Outcome) && is(f.IP, r.IP) &&
		is(f.Event, r.Event) && is(f.RequestID, r.RequestID) && (f.User == "" || is(f.User, strings.ToLower(r.User))) &&
		!r.Time.Before(f.Since) && (f.Until.IsZero() || r.Time.Before(f.Until))
}
