package tokens

import (
	"context"
	"fmt"
	"testing"
)

func TestNewcomerIsNextInAFullQueue(t *testing.T) {
	for name, c := range map[string]struct {
		addresses int
		browser   bool
	}{"a program, among 14 addresses": {14, false}, "a browser, among addresses that each come once": {1 << 20, true}} {
		var q checkQueue
		for i := range 2 * maxWaitingChecks {
			q.join(fmt.Sprint(i%c.addresses), false)
		}
		person := q.join("person", c.browser)
		if len(person.turn) != 0 || len(q.waiting) != maxWaitingChecks {
			t.Fatalf("%s: %d wait, and the person has an answer: %t", name, len(q.waiting), len(person.turn) != 0)
		}
		if q.release("0", true); len(person.turn) == 0 || !<-person.turn || q.running != checksAtOnce {
			t.Errorf("%s: the person did not get the first turn", name)
		}
	}
}

func TestWrongPasswordsPutAnAddressLast(t *testing.T) {
	var q checkQueue
	q.join("guesser", false)
	q.join("other", false)
	q.release("guesser", true)
	q.join("other", false)
	guesser, person := q.join("guesser", true), q.join("person", false)
	if q.release("other", false); len(person.turn) != 1 || len(guesser.turn) != 0 {
		t.Error("the guesser went first")
	}
	gone, cancel := context.WithCancel(t.Context())
	cancel()
	if err := q.acquire(gone, "leaver", false); err == nil || len(q.waiting) != 1 || len(q.queued) != 1 {
		t.Errorf("after a caller left: %v, and %v wait", err, q.queued)
	}
}
