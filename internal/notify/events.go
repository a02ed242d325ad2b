package notify

import "slices"

// The events.
const (
	ApprovalRequested = "approval_requested"
	ChangesStaged     = "changes_staged"
	Connected         = "connected"
	Lockout           = "lockout"
	NewNetwork        = "new_network"
	RefusalBurst      = "refusal_burst"
	ToolChanged       = "tool_changed"
	StoreDown         = "store_down"
	StoreUp           = "store_up"
	// Record is every record of the stored trail. It is sent only to a hook that names it.
	Record = "record"
)

// alert is an event other than Record.
type alert struct {
	name string
	// headline and fields are what a Slack message shows. link is the field with the page where a person acts.
	headline string
	fields   []string
	link     string
}

var alerts = []alert{
	{ApprovalRequested, "A call waits for approval", []string{"tool", "target", "tiers", "user", "client", "approval_id"}, "approval_url"},
	{ChangesStaged, "A change set waits", []string{"user", "client", "set_id"}, "review_url"},
	{Connected, "A new connection was made", []string{"user", "client", "door", "tiers", "connection"}, ""},
	{Lockout, "An address is locked out", []string{"ip", "user"}, ""},
	{NewNetwork, "A credential was used from a new network", []string{"ip", "network", "door", "user", "client", "connection"}, ""},
	{RefusalBurst, "Many requests were refused", []string{"count", "reasons", "ip", "user", "client", "connection"}, ""},
	{ToolChanged, "A pinned tool has changed, and is withheld", []string{"tool", "source"}, ""},
	{StoreDown, "The store is down, so MCP endpoints answer 503", []string{"node", "reason"}, ""},
	{StoreUp, "The store is back", []string{"node"}, ""},
}

func alertIndex(event string) int {
	return slices.IndexFunc(alerts, func(a alert) bool { return a.name == event })
}

// Alerts lists the events that a hook gets by default.
func Alerts() []string {
	names := make([]string, len(alerts))
	for i, a := range alerts {
		names[i] = a.name
	}
	return names
}
