package gateway

import (
	"time"

	"github.com/caddywpmcp/caddy-wpmcp/internal/audit"
	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/tokens"
)

// NewRecord starts a record with all that is known of the request.
func (req *Request) NewRecord(event string) audit.Record {
	record := audit.Record{Time: time.Now(), Site: req.URL, RequestID: req.RequestID, Event: event, Detail: req.hubNote()}
	if req.Address.IP.IsValid() {
		record.IP = req.Address.String()
	}
	if c := req.Caller; c != nil {
		record.User, record.Door, record.Connection, record.Client = c.User.Login, c.Door, c.ID, c.Client
	}
	return record
}

// Record puts a record on the trail.
func (req *Request) Record(record audit.Record) {
	req.Trail.Write(record)
	req.Endpoint.Observer.Recorded(&record)
}

// Sum adds a record of a kind that comes in floods to a count.
func (req *Request) Sum(record audit.Record) {
	req.Trail.Sum(record)
	req.Endpoint.Observer.Recorded(&record)
}

// Finish adds the outcome to a record that Trail.Begin stored.
func (req *Request) Finish(intent audit.Intent, record audit.Record) {
	req.Trail.Finish(intent, record)
	req.Endpoint.Observer.Recorded(&record)
}

// Emit announces an event of the site's.
func (req *Request) Emit(event string, data map[string]string) {
	data["site"], data["request_id"] = req.URL, req.RequestID
	req.Endpoint.Observer.Emit(event, data)
}

// EmitConnected announces a new connection.
func (req *Request) EmitConnected(c *tokens.Connection) {
	req.Emit("connected", map[string]string{"connection": c.ID, "door": c.Door, "user": c.User, "client": c.Name, "tiers": c.Tiers.String()})
}

// watchAddress looks for a credential's use from a new network, also where it was then refused. It is for a client's own
// request: `explain` makes its address up, and a hub would announce each of its sites.
func (req *Request) watchAddress() {
	if c := req.Caller; c != nil {
		req.Notifier.Used(req.URL, c.ID, req.Address.IP, func() map[string]string {
			return map[string]string{"request_id": req.RequestID, "door": c.Door, "user": c.User.Login, "client": c.Client}
		})
	}
}

func (req *Request) announceLockouts(c *fault.Credential) {
	for _, counter := range c.Lockouts {
		data := map[string]string{"kind": "ip", "ip": req.Address.Bucket()}
		if user, _ := tokens.Lockout(counter); user != "" {
			data["kind"], data["user"] = "user", c.User
		}
		req.Emit("lockout", data)
	}
}
