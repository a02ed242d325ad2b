package fault

import (
	"context"
	"errors"
	"fmt"
	"testing"
)

type quoted struct{}

func (quoted) Error() string  { return "no user ann@example.org" }
func (quoted) Masked() string { return "no user [hidden]" }

func TestFromShowsNothingPrivate(t *testing.T) {
	inner := errors.New("dial 10.0.0.7:6379")
	down := StoreDown.Hide(errors.New("the store is unavailable"), "Down.")
	for _, c := range []struct {
		err     error
		reason  Reason
		message string
	}{
		{fmt.Errorf("%w Try again.", Busy.Errorf("Busy.")), Busy, "Busy. Try again."}, //nolint:revive // Callers read these errors as sentences.
		{Unreachable.Errorf("No answer.").Because(inner), Unreachable, "No answer."},
		{fmt.Errorf("/var/lib/store.db: %w: %w", down, inner), StoreDown, "Down."},
		{fmt.Errorf("%w: %w", down, context.Canceled), Cancelled, "The call was cancelled."},
		{fmt.Errorf("%w Nothing was changed", quoted{}), WordPressRefused, "no user [hidden] Nothing was changed"},
		{inner, InternalError, "The gateway failed. Its log has the cause, under this request's id."},
	} {
		shown := From(c.err)
		if shown.Reason != c.reason || shown.Message != c.message {
			t.Errorf("%v: got %s %q", c.err, shown.Reason, shown.Message)
		}
		shown.Message += " More."
		if again := From(shown); again.Reason != c.reason || again.Message != c.message+" More." {
			t.Errorf("%v: with a sentence added, got %s %q", c.err, again.Reason, again.Message)
		}
	}
	if down.Message != "Down." || down.Error() != "the store is unavailable" {
		t.Errorf("the sentinel is now %q, and reads %q", down.Message, down)
	}
}
