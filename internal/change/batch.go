package change

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/field"
	"github.com/caddywpmcp/caddy-wpmcp/internal/safe"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
)

// Bulk says how a plan can be made together with others.
type Bulk int

// The ways.
const (
	Alone   Bulk = iota
	InTurn       // one request reads all the targets, and each is then written with its own
	InBatch      // one request also writes them all
)

// Bulk goes by the routes of core, of which only some take batches.
func (steps Steps) Bulk() Bulk {
	switch step := steps[len(steps)-1]; {
	case steps.edit() == nil:
	case step.Kind == "comment" || step.Kind == "media":
		return InTurn
	case steps.update() != nil && slices.Contains([]string{"post", "term", "menu"}, step.Kind):
		return InBatch
	}
	return Alone
}

// Member is one plan of a batch. The engines of a batch differ only in what they note of the change, and in Allowed.
type Member struct {
	Engine *Engine
	Steps  Steps

	Outcomes Outcomes
	Err      error

	outcome *Outcome
	entry   *Entry
	request wordpress.Request
	seen    time.Time // when its target was found to be as planned
}

// Batch makes up to wordpress.MaxBatch plans for different things, in the order of Engine.Apply. It reads all their targets,
// and then sends all. made remembers the terms that the batches of a set have made. All have the same Bulk. It reports
// whether the site refused the batch, whose plans were then made one by one.
func Batch(ctx context.Context, members []*Member, made map[string]*Outcome) (refused bool) {
	ready := slices.DeleteFunc(slices.Clone(members), func(m *Member) bool {
		m.Err = m.begin(ctx, made)
		return m.Err != nil
	})
	// Side by side, the copies share one wait for the disk or the network.
	together(ready, func(m *Member) error {
		var err error
		m.entry, err = m.Engine.prepare(ctx, m.outcome)
		return err
	})
	if sendable := unfailed(ready); len(sendable) > 0 && sendable[0].Steps.Bulk() == InBatch {
		left, err := sendBatch(ctx, sendable)
		refused = len(left) > 1 && len(left) == len(sendable)
		_ = sendInTurn(ctx, left, false, err) // Each member keeps its error.
	} else if len(sendable) > 0 {
		sendInLanes(ctx, sendable)
	}
	conclude := func(m *Member) error {
		m.outcome.Err = m.Engine.conclude(context.WithoutCancel(ctx), m.outcome, m.entry, m.Err)
		return m.outcome.Err
	}
	var known []*Member
	for _, m := range ready {
		if m.outcome.State == Unknown {
			m.Err = conclude(m) // It uses the call's client and locks.
		} else {
			known = append(known, m)
		}
	}
	together(known, conclude)
	return refused
}

func together(members []*Member, do func(*Member) error) {
	var all sync.WaitGroup
	for _, m := range members {
		all.Go(safe.Func(func() { m.Err = safe.Do(func() error { return do(m) }) }))
	}
	all.Wait()
}

func unfailed(members []*Member) []*Member {
	return slices.DeleteFunc(slices.Clone(members), func(m *Member) bool { return m.Err != nil })
}

// begin makes the steps that the plan's update uses, and locks its target.
func (m *Member) begin(ctx context.Context, made map[string]*Outcome) error {
	step := m.Steps[len(m.Steps)-1]
	for _, before := range m.Steps[:len(m.Steps)-1] {
		key := before.Request.Route + string(before.Body.Canonical())
		if made[key] == nil {
			outcomes, err := m.Engine.Apply(ctx, Steps{before})
			if err != nil {
				return err
			}
			made[key] = outcomes[0]
		}
		m.Outcomes = append(m.Outcomes, made[key])
	}
	m.outcome = &Outcome{Step: step, Change: *step.Expected(), State: NotApplied}
	body, _ := m.outcome.fill(m.Outcomes)
	m.Outcomes, m.request = append(m.Outcomes, m.outcome), step.Request
	if len(body) > 0 {
		m.request.Body = body.JSON()
	}
	if step.Type == "post" {
		// Rendering each would take longer than saving it, and builders are seldom used on plain posts.
		m.request.Query = withFields(step.Source.Query, url.Values{"_fields": {"link"}})
	}
	return m.Engine.Locks.Take(ctx, step.Source.Lock)
}

// sendBatch checks the members' targets, and sends those that WordPress takes in a batch. It returns the others that are
// still to be sent, unless its error keeps them from it.
func sendBatch(ctx context.Context, members []*Member) (left []*Member, err error) {
	wp, release, err := members[0].Engine.WP.Reserve(ctx)
	if err != nil {
		return members, err
	}
	defer release()
	if members, err = checkTargets(ctx, wp, members); err != nil || len(members) == 0 {
		return members, err
	}
	if err := members[0].Engine.Allowed(ctx); err != nil {
		return members, err
	}
	requests := make([]wordpress.Request, len(members))
	for i, m := range members {
		requests[i] = m.request
	}
	changes := wp.Meter.Changes
	answers, err := wp.Batch(ctx, requests)
	for i, m := range members {
		switch {
		case errors.Is(err, wordpress.ErrNoBatch), err == nil && errors.Is(answers[i].Err, wordpress.ErrNoBatch):
			left = append(left, m)
		case err != nil:
			m.Err = m.outcome.settle(err, wp.Meter.Changes > changes)
		default:
			m.Err = m.outcome.take(answers[i])
		}
	}
	return left, nil
}

// checkTargets returns the members that are still allowed, and whose targets are as they were planned. An error is for all of those.
func checkTargets(ctx context.Context, wp wordpress.Client, members []*Member) ([]*Member, error) {
	var ids []int
	for _, m := range members {
		m.Err, ids = m.Engine.Allowed(ctx), append(ids, m.outcome.PostID())
	}
	wp.Snapshot = wordpress.NewSnapshot(ids)
	began := time.Now()
	for _, m := range unfailed(members) {
		source := m.outcome.Step.Source
		state, saved, err := source.read(ctx, wp)
		if stopsAll(err) {
			return unfailed(members), err
		}
		if m.Err, m.seen = err, began; err == nil && field.Digest(state)+saved != source.Version {
			m.Err = ErrConflict
		}
	}
	return unfailed(members), nil
}

// Turn is how long after one read of their targets changes are sent one by one, without another. WordPress takes about as
// long for a batch.
const Turn = time.Second

// sendInLanes checks the members' targets, and sends each its own request. Only comments on different posts go side by side,
// as visitors' do: those on one post would overwrite each other's count of them, and a plugin that saves one post with
// another, such as its translation, would overwrite what was saved there meanwhile.
func sendInLanes(ctx context.Context, members []*Member) {
	wp := members[0].Engine.WP
	members, stop := checkTargets(ctx, wp, members)
	var lanes [][]*Member
	var mu sync.Mutex // Each Allowed uses the request of the whole set.
	places := map[string]int{}
	for _, m := range members {
		post, allowed := "", m.Engine.Allowed
		if m.outcome.Kind == "comment" {
			post = m.outcome.Before.String("post")
		}
		if _, known := places[post]; !known {
			places[post], lanes = len(lanes), append(lanes, nil)
		}
		lanes[places[post]] = append(lanes[places[post]], m)
		m.Engine.Allowed = func(ctx context.Context) error {
			mu.Lock()
			defer mu.Unlock()
			return allowed(ctx)
		}
		m.Err = cmp.Or[error](stop, ErrNotSent) // unless its lane begins
	}
	if stop != nil {
		return
	}
	_ = wp.SideBySide(ctx, len(lanes), func(wp wordpress.Client, i int) error { // Each member keeps its error.
		for _, m := range lanes[i] {
			m.Engine.WP = wp
		}
		return sendInTurn(ctx, lanes[i], true, nil)
	})
}

// sendInTurn sends each member's own request, until one of them or stop ends that, and returns what did. oneRead lets the
// read of all the targets stand for a Turn.
func sendInTurn(ctx context.Context, members []*Member, oneRead bool, stop error) error {
	for _, m := range members {
		if m.Err = stop; stop != nil {
			continue
		}
		if source := m.outcome.Step.Source; oneRead && time.Since(m.seen) < Turn {
			source.requests, source.ended = m.Engine.WP.Meter.Requests, time.Now()
		} else { // send reads it again.
			source.ended, m.Err = time.Time{}, m.Engine.hold(ctx, source.Lock)
		}
		if m.Err == nil {
			m.Err = m.Engine.send(ctx, m.outcome, m.request, nil)
		}
		if stopsAll(m.Err) {
			stop = ErrNotSent
		}
	}
	return stop
}

// ErrNotSent is the error of a change that was held back because another failed.
var ErrNotSent = fault.Busy.Errorf("This change was not sent, since another one failed.").WithStatus(http.StatusServiceUnavailable)

// stopsAll reports whether an error is not the fault of one thing, so that the next request would meet it too.
func stopsAll(err error) bool { return err != nil && !OwnFault(err) }

// OwnFault reports whether an error concerns one change of a set alone. Any other, such as a pause, stops the whole set.
func OwnFault(err error) bool {
	return fault.OfTool(err) && !fault.Is(err, fault.StorageFull) || fault.Is(err, fault.UnknownTool, fault.ToolNotOffered) ||
		fault.From(err).Reason == fault.WordPressRefused
}

func (o *Outcome) take(answer wordpress.Reply) error {
	if answer.Err == nil {
		o.Answer = answer.Body
		err := o.read()
		if idle := o.noEffect(); err == nil && idle != nil {
			return idle
		}
		return o.settle(err, true)
	}
	refusal, refused := errors.AsType[*wordpress.Error](answer.Err)
	return o.settle(answer.Err, refused && refusal.Status == http.StatusInternalServerError)
}

// Caveat says what of a step that was made is not as it was planned, or is "".
func (o *Outcome) Caveat(all Outcomes) string {
	var caveats, differing []string
	for _, difference := range field.Compare(o.Sent, o.After, maps.Clone) {
		differing = append(differing, difference.Field)
	}
	if differing != nil {
		caveats = append(caveats, "WordPress stored the "+strings.Join(slices.Compact(differing), ", ")+" otherwise than it was sent.")
	}
	for _, other := range all {
		if other.Err != nil {
			caveats = append(caveats, "This failed: "+other.Summary+".")
		}
	}
	return strings.TrimSpace(strings.Join(caveats, " "))
}
