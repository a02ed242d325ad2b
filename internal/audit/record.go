package audit

import (
	"cmp"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"go.uber.org/zap/zapcore"
)

// The values of Record.Event.
const (
	EventCall    = "call"
	EventRequest = "request"
	EventSignIn  = "sign_in"
	EventAdmin   = "admin"
)

// PolicyChange is the Record.Tool of a change to one of a site's options.
const PolicyChange = "policy_change"

// The values of Record.Outcome.
const (
	OK      = "ok"
	Error   = "error"
	Refused = "refused"
)

// Record holds no secret, no content and no personal data from arguments or results.
type Record struct {
	// ID is set by queries.
	ID string `json:"id"`
	// Time is now when left zero.
	Time       time.Time `json:"time"`
	Site       string    `json:"site"`
	RequestID  string    `json:"request_id"`
	Event      string    `json:"event"`
	User       string    `json:"user"`
	Door       string    `json:"door"`
	Connection string    `json:"connection"`
	Client     string    `json:"client"`
	IP         string    `json:"ip"`
	Tool       string    `json:"tool"`
	Tiers      []string  `json:"tiers"`
	Target     string    `json:"target"`
	Outcome    string    `json:"outcome"`
	Reason     string    `json:"reason"`
	// Duration is "duration" in JSON, in seconds, as in Caddy's logs.
	Duration time.Duration `json:"-"`
	// Change is the change_id, when the change can be undone.
	Change string `json:"change_id,omitzero"`
	// Detail is a few words that are no content, such as "revealed".
	Detail string `json:"detail,omitzero"`
	// Count is the number of events that a summed record stands for.
	Count int `json:"count,omitzero"`
	// Returned lists what a read returned, and ReturnedCount is the number of items in its result.
	Returned      Targets `json:"returned,omitzero"`
	ReturnedCount int     `json:"returned_count,omitzero"`
}

type plainRecord Record

type jsonRecord struct {
	*plainRecord
	Seconds float64 `json:"duration"`
}

// MarshalJSONTo implements json.MarshalerTo.
func (r Record) MarshalJSONTo(encoder *jsontext.Encoder) error {
	return json.MarshalEncode(encoder, jsonRecord{(*plainRecord)(&r), r.Duration.Seconds()})
}

// UnmarshalJSONFrom implements json.UnmarshalerFrom.
func (r *Record) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	wire := jsonRecord{plainRecord: (*plainRecord)(r)}
	err := json.UnmarshalDecode(decoder, &wire)
	r.Duration = time.Duration(wire.Seconds*float64(time.Second) + 0.5)
	return err
}

// texts lists the text fields in their stored order.
func (r *Record) texts() [13]*string {
	return [...]*string{
		&r.RequestID, &r.Event, &r.User, &r.Door, &r.Connection, &r.Client, &r.IP,
		&r.Tool, &r.Target, &r.Outcome, &r.Reason, &r.Change, &r.Detail,
	}
}

// maxFieldBytes keeps a record under 4 KB, whatever a caller sends. Returned may add maxTargetsBytes.
const maxFieldBytes = 256

func (r *Record) tidy() {
	if r.Time.IsZero() {
		r.Time = time.Now()
	}
	for _, text := range r.texts() {
		*text = cut(*text)
	}
	r.Detail = strings.ReplaceAll(r.Detail, returnedMark, " ")
	r.Returned = r.Returned.Clip(maxTargetsBytes)
}

func cut(text string) string {
	const ellipsis = "…"
	if len(text) <= maxFieldBytes && utf8.ValidString(text) {
		return text
	}
	text = strings.ToValidUTF8(text[:min(len(text), 2*maxFieldBytes)], "\uFFFD")
	if len(text) <= maxFieldBytes {
		return text
	}
	return strings.ToValidUTF8(text[:maxFieldBytes-len(ellipsis)], "") + ellipsis
}

// unauthenticated holds for what anyone can cause. A failed sign-in names a user who was not proven.
func (r *Record) unauthenticated() bool {
	return r.Outcome == Refused && (r.User == "" || r.Event == EventSignIn)
}

func (r *Record) lane() int {
	switch {
	case r.unauthenticated():
		return laneAnonymous
	case r.Change != "" || r.Event == EventAdmin && r.Outcome != Refused:
		return laneChanges
	}
	return laneCalls
}

func (r *Record) events() int { return cmp.Or(r.Count, 1) }

// logLine writes a record's fields without making a slice of them.
type logLine Record

func (r *logLine) MarshalLogObject(line zapcore.ObjectEncoder) error {
	line.AddString("site", r.Site)
	line.AddString("request_id", r.RequestID)
	line.AddString("event", r.Event)
	line.AddString("user", r.User)
	line.AddString("door", r.Door)
	line.AddString("connection", r.Connection)
	line.AddString("client", r.Client)
	line.AddString("ip", r.IP)
	line.AddString("tool", r.Tool)
	err := line.AddArray("tiers", (*logTiers)(r))
	line.AddString("target", r.Target)
	line.AddString("outcome", r.Outcome)
	line.AddString("reason", r.Reason)
	line.AddDuration("duration", r.Duration)
	if r.Change != "" {
		line.AddString("change_id", r.Change)
	}
	if r.Detail != "" {
		line.AddString("detail", r.Detail)
	}
	if r.Count != 0 {
		line.AddInt("count", r.Count)
	}
	if r.ReturnedCount != 0 {
		line.AddString("returned", string(r.Returned))
		line.AddInt("returned_count", r.ReturnedCount)
	}
	return err
}

type logTiers Record

func (r *logTiers) MarshalLogArray(list zapcore.ArrayEncoder) error {
	for _, tier := range r.Tiers {
		list.AppendString(tier)
	}
	return nil
}
