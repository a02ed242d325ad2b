package audit

import (
	"net/netip"
	"slices"
	"strconv"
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
	// Client is the agent's name, in any letter case.
	Client string `json:"client,omitzero"`
	// Target is as in "post:7". A number alone means a post, and a post includes the proposals for it.
	// It also matches the reads that returned the thing.
	Target string `json:"target,omitzero"`
	// Changes keeps the calls that left an undo copy, or succeeded with a tier that changes something.
	Changes bool `json:"changes,omitzero"`
	// Served leaves out refusals.
	Served bool `json:"served,omitzero"`
	// OwnOnly leaves out the operator's acts on all sites, which are no customer's business.
	OwnOnly bool `json:"-"`
}

// WholeStore is the target of an operator's act on all sites.
const WholeStore = "store"

// clean spells f as records do.
func (f Filter) clean() (Filter, error) {
	for _, text := range [...]*string{&f.User, &f.Connection, &f.Tool, &f.Outcome, &f.IP, &f.Event, &f.RequestID, &f.Client, &f.Target} {
		*text = cut(strings.TrimSpace(*text))
	}
	f.User, f.Outcome = strings.ToLower(f.User), strings.ToLower(f.Outcome)
	f.Target = cleanTarget(f.Target)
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

func cleanTarget(target string) string {
	kind, id, found := strings.Cut(target, ":")
	if _, err := strconv.ParseUint(strings.TrimPrefix(target, "#"), 10, 63); err == nil {
		return "post:" + strings.TrimPrefix(target, "#")
	} else if !found {
		return target
	}
	if kind = strings.ToLower(strings.TrimSpace(kind)); kind == "page" || kind == "proposal" {
		kind = "post"
	}
	return kind + ":" + strings.TrimSpace(id)
}

// keeps is matches for a stored record, which holds its tiers as one text.
func (f *Filter) keeps(r *stored) bool {
	return f.matches(&r.Record) && (!f.Changes || r.changes(r.tiers))
}

func (f *Filter) matches(r *Record) bool {
	is := func(want, have string) bool { return want == "" || want == have }
	return is(f.Connection, r.Connection) && is(f.Tool, r.Tool) && is(f.Outcome, r.Outcome) && is(f.IP, r.IP) &&
		is(f.Event, r.Event) && is(f.RequestID, r.RequestID) && (f.User == "" || is(f.User, strings.ToLower(r.User))) &&
		(f.Client == "" || strings.EqualFold(f.Client, r.Client)) && (!f.Served || r.Outcome != Refused) &&
		(f.Target == "" || f.Target == r.Target || f.Target == strings.Replace(r.Target, "proposal:", "post:", 1) || r.Returned.Has(f.Target)) &&
		(!f.OwnOnly || r.Event != EventAdmin || r.Target != WholeStore) && !r.Time.Before(f.Since) && (f.Until.IsZero() || r.Time.Before(f.Until))
}

// Check says what a query would find wrong with the filter.
func (f Filter) Check() error {
	_, err := f.clean()
	return err
}
