package gateway

import (
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/caddywpmcp/caddy-wpmcp/internal/audit"
	"github.com/caddywpmcp/caddy-wpmcp/internal/change"
	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/tools"
)

// unknownTool is the error for a tool that does not exist or is not offered. Only the record tells the two apart.
func unknownTool(reason fault.Reason, name string) error {
	return reason.Errorf("Unknown tool: %.100q. tools/list names the tools.", name).WithStatus(http.StatusBadRequest)
}

func (c *call) record() audit.Record {
	record := c.req.NewRecord(audit.EventCall)
	record.Time, record.Tool, record.Target = c.began, c.name, c.Target
	record.Detail = strings.Join(slices.DeleteFunc(slices.Concat([]string{c.Detail}, c.notes, []string{record.Detail}), func(note string) bool { return note == "" }), "; ")
	if c.Tool != nil {
		record.Tiers = c.Tiers().Names()
	}
	if at := slices.IndexFunc(c.outcomes, func(o *change.Outcome) bool { return o.ChangeID != "" }); at >= 0 {
		if record.Target = c.outcomes[at].Target(); c.outcomes[at].Final == "" {
			record.Change = c.outcomes[at].ChangeID
		}
	}
	return record
}

// finish records the call's outcome, and turns a failure into what the caller sees.
func (c *call) finish(result tools.Result, err error) (tools.Result, error) {
	if c.meter.SignedOut {
		c.req.Caller.Invalidate()
	}
	record := c.record()
	record.Outcome, record.Duration = audit.OK, time.Since(c.began)
	switch {
	case err != nil:
		failure := c.req.describe(err)
		if failure.Reason.Kind() == fault.Store && c.outcomes.Changed() {
			failure.Message += " WordPress may have been changed already, so check before you repeat the call."
		}
		if record.Outcome, record.Reason = audit.Error, string(failure.Reason); failure.Reason.Refuses() {
			record.Outcome = audit.Refused
		}
		// A call that needs too much memory is the model's to mend. The rest that has a status is the client's.
		if result, err = c.req.failed(failure), nil; failure.Status != 0 && failure.Reason != fault.TooLarge {
			err = failure
		}
	case result.IsError:
		record.Outcome, record.Reason = audit.Error, string(fault.ToolError)
	case c.Tool != nil:
		record.Returned, record.ReturnedCount = c.Returned(result)
	}
	if c.intent == nil {
		c.req.Record(record)
	} else {
		c.req.Finish(*c.intent, record)
	}
	return result, err
}

// failed is the result of a call that failed.
func (req *Request) failed(failure *fault.Error) tools.Result {
	fields := map[string]string{"error": failure.Message, "reason": string(failure.Reason), "request_id": req.RequestID}
	maps.Copy(fields, failure.Fields)
	result, _ := tools.Reply(fields) // A map of strings always encodes.
	result.IsError = true
	return result.Result
}
