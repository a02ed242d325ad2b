package oauth_test

import (
	"testing"
	"time"

	"github.com/caddywpmcp/caddy-wpmcp/tokens"
)

func TestOnlyARevokedPasswordSendsAClientToSignInAgain(t *testing.T) {
	withClient(t, tokens.Terms{}, func(_ *testing.T, c *client) {
		held := c.redeem(c.code(c.WP.Editor), "")
		c.WP.SetDown(true)
		held = c.refresh(held, "")
		c.WP.SetDown(false)

		// No sign-in could work now, and these tokens will again.
		c.WP.SetPasswordsOff(c.WP.Editor, true)
		held = c.refresh(held, "")
		c.ping(held).Refused(401, "suspended")
		c.WP.SetPasswordsOff(c.WP.Editor, false)
		held = c.refresh(held, "")
		c.ping(held).OK()

		// The client has made no call since, and its access token has run out.
		c.WP.RevokePasswords(c.WP.Editor)
		time.Sleep(2 * time.Hour)
		c.refresh(held, "server_error")
		c.ping(c.redeem(c.code(c.WP.Editor), "")).OK()
		time.Sleep(10 * time.Minute)
		c.refresh(held, "invalid_grant")
	})
}

func TestAServerThatDropsAuthorizationForAWhileSignsNobodyOut(t *testing.T) {
	withClient(t, tokens.Terms{}, func(_ *testing.T, c *client) {
		held := c.redeem(c.code(c.WP.Editor), "")
		for range 2 {
			c.WP.SetDropsAuthorization(true)
			for range 9 {
				time.Sleep(time.Minute)
				c.ping(held).Refused(401, "suspended")
				c.refresh(held, "server_error")
			}
			c.WP.SetDropsAuthorization(false)
			held = c.refresh(held, "")
			c.ping(held).OK()
		}
	})
}
