package tokens

import (
	"context"
	"errors"
	"time"

	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
)

// CheckTimeout is 5 seconds by default. Whoever checks can go on without an answer, and Claude gives a refresh ten.
func (m *Manager) CheckTimeout() time.Duration { return m.WordPress.Timeout / 6 }

// Check asks WordPress now whether it takes the connection's password, and suspends or resumes the connection to match.
// A refusal is wordpress.ErrPassword or wordpress.ErrUserPasswordsOff. After any other error nothing is known.
func (m *Manager) Check(ctx context.Context, c *Connection) error {
	brief, cancel := context.WithTimeout(ctx, m.CheckTimeout())
	defer cancel()
	self, err := m.SignIn(ctx, c)
	if err == nil {
		_, err = self.Introspect(brief)
	}
	refused := errors.Is(err, wordpress.ErrPassword)
	if err != nil && !refused {
		return err
	}
	if refused == c.Suspended.IsZero() {
		stored, err := m.Amend(ctx, c.ID, func(stored *Connection) error {
			// Meanwhile a rotation may have replaced the password.
			if stored.Suspended = (time.Time{}); refused && stored.PasswordUUID == c.PasswordUUID {
				stored.Suspended = time.Now().UTC().Truncate(time.Second)
			}
			return nil
		})
		if err != nil {
			return err
		}
		if e := m.Cache.find(c.ID); e != nil {
			e.verdict.Store(nil)
		}
		*c = stored
	}
	if c.Suspended.IsZero() {
		return nil
	}
	return self.WhyRefused(brief, c.UserID)
}
