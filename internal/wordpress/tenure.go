package wordpress

import (
	"slices"
	"time"
)

// Period is a span of time. A zero Until means that it goes on.
type Period struct{ From, Until time.Time }

// Owns reports whether a thing that was stored at a time, under a user's id, is this user's. WordPress hands an id out again
// when its database has gone back, so the id alone does not say.
func (u *User) Owns(id int, at time.Time) bool {
	return id == u.ID && (u.Tenure == nil || slices.ContainsFunc(u.Tenure, func(p Period) bool {
		return !at.Before(p.From) && (p.Until.IsZero() || at.Before(p.Until))
	}))
}

// Sees reports whether the thing is the user's, or the user is an administrator.
func (u *User) Sees(id int, at time.Time) bool { return u.Can("manage_options") || u.Owns(id, at) }

// Since is from when the id has been this user's without a break.
func (u *User) Since() (since time.Time) {
	if len(u.Tenure) > 0 {
		since = u.Tenure[len(u.Tenure)-1].From
	}
	return since
}
