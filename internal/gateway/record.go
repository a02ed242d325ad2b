package gateway

import (
	"time"

	"github.com/caddywpmcp/caddy-wpmcp/internal/audit"
	"github.com/caddywpmcp/caddy-wpmcp/tokens"
)

// NewRecord starts a record with all that is known of the request.
func (s *Site) NewRecord(event string) audit.Record {
	record := audit.Record{Time: time.Now(), Site: s.URL, RequestID: s.RequestID, Event: event}
	if s.Address.IP.IsValid() {
		record.IP = s.Address.String()
	}
	if c := s.Caller; c != nil {
		record.User, record.Door, record.Connection, record.Client = c.User.Login, c.Door, c.ID, c.Client
	}
	return record
}

// Record puts a record on the trail.
func (s *Site) Record(record audit.Record) {
	s.Trail.Write(record)
	s.Config.Observer.Recorded(&record)
}

// Sum adds a record of a kind that comes in floods to a count.
func (s *Site) Sum(record audit.Record) {
	s.Trail.Sum(record)
	s.Config.Observer.Recorded(&record)
}

// Finish adds the outcome to a record that Trail.Begin stored.
func (s *Site) Finish(intent audit.Intent, record audit.Record) {
	s.Trail.Finish(intent, record)
	s.Config.Observer.Recorded(&record)
}

// Emit announces an event of the site's.
func (s *Site) Emit(event string, data map[string]string) {
	data["site"], data["request_id"] = s.URL, s.RequestID
	s.Config.Observer.Emit(event, data)
}

// EmitConnected announces a new connection.
func (s *Site) EmitConnected(c *tokens.Connection) {
	s.Emit("connected", map[string]string{"connection": c.ID, "door": c.Door, "user": c.User, "client": c.Name, "tiers": c.Tiers.String()})
}

func (s *Site) announceLockouts(denial *tokens.Denial) {
	for _, counter := range denial.Began {
		data := map[string]string{"kind": "ip", "ip": s.Address.Bucket()}
		if user, _ := tokens.Lockout(counter.Name); user != "" {
			data["kind"], data["user"] = "user", denial.User
		}
		s.Emit("lockout", data)
	}
}
