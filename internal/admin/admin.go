// Package admin holds the operations on a site, written once for the commands, the admin API and the console.
//
// Each takes the site as its caller meets it. With no Caller, that is the operator, who may do anything. With one,
// it is a person in the console.
package admin

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/caddywpmcp/caddy-wpmcp/internal/audit"
	"github.com/caddywpmcp/caddy-wpmcp/internal/gateway"
)

// Mistake is an error in what was asked, as opposed to a fault.
type Mistake struct{ Message string } //nolint:errname // It pairs with wordpress.Fault.

func (m *Mistake) Error() string { return m.Message }

func mistake(format string, args ...any) error {
	return &Mistake{Message: fmt.Sprintf(format, args...)}
}

// IsOperator reports whether the operator is asking.
func IsOperator(s *gateway.Site) bool { return s.Caller == nil }

// Manages reports whether whoever is asking may see and change the whole site.
func Manages(s *gateway.Site) bool { return IsOperator(s) || s.Caller.User.Can("manage_options") }

// Sees reports whether whoever is asking may see what belongs to the WordPress user.
func Sees(s *gateway.Site, userID int) bool { return Manages(s) || s.Caller.User.ID == userID }

// act does an administrative act, after its record is stored. action is its name, such as "token_create".
func act(ctx context.Context, s *gateway.Site, action, target string, do func(ctx context.Context, record *audit.Record) error) error {
	record := s.NewRecord(audit.EventAdmin)
	record.Tool, record.Target = action, target
	if IsOperator(s) {
		record.Door = "admin_api"
	}
	intent, err := s.Trail.Begin(ctx, record)
	if err != nil {
		return err
	}
	err = do(context.WithoutCancel(ctx), &record)
	record.Outcome, record.Duration = audit.OK, time.Since(record.Time)
	if _, refused := errors.AsType[*Mistake](err); refused {
		record.Outcome, record.Reason = audit.Refused, "bad_request"
	} else if err != nil {
		record.Outcome, record.Reason = audit.Error, "failed"
	}
	s.Finish(intent, record)
	return err
}
