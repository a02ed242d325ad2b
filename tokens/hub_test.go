package tokens

import (
	"testing"
	"time"
)

// A connection with no password is otherwise one that has ended, which the store forgets.
func TestAHubIsKeptUntilLongAfterItsEnd(t *testing.T) {
	t.Parallel()
	const year = 365 * 24 * time.Hour
	for want, c := range map[time.Duration]Connection{
		0:                 {},
		remembered:        {Revoked: time.Now(), Expires: time.Now().Add(year)},
		remembered + year: {Expires: time.Now().Add(year)},
	} {
		if c.Hub = new(Hub); c.ttl().Round(24*time.Hour) != want {
			t.Errorf("%+v is kept for %s, not %s", c, c.ttl(), want)
		}
	}
}
