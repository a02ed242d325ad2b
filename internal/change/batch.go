package change

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"

	"github.com/caddywpmcp/caddy-wpmcp/internal/field"
	"github.com/caddywpmcp/caddy-wpmcp/internal/safe"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
)

// Batchable reports whether the plan can be one of a batch. Core takes no others there.
func (steps Steps) Batchable() bool {
	step := steps.update()
	return step != nil && slices.Contains([]string{"post", "term", "menu"}, step.Kind)
}

// Member is one plan of a batch. The engines of a batch differ only in what they note of the change, and in Allowed.
type Member struct {
	Engine *Engine
	Steps  Steps

	Outcomes Outcomes
	// Err is wordpress.ErrNoBatch for a plan that was not made, and may be made alone.
	Err error

	outcome *Outcome
	entry   *Entry
	request wordpress.Request
}

// Batch makes up to wordpress.MaxBatch batchable plans for different things, in the order of Engine.Apply and with two
// requests: it reads all their targets, and then sends all. made remembers the terms that the batches of a set have made.
func Batch(ctx context.Context, members []*Member, made map[string]*Outcome) {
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
	if sendable := unfailed(ready); len(sendable) > 0 {
		if err := sendBatch(ctx, sendable); err != nil {
			for _, m := range unfailed(sendable) {
				m.Err = err
			}
		}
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
	if m.request.Body = body.JSON(); step.Type == "post" {
		// Rendering each would take longer than saving it, and builders are seldom used on plain posts.
		m.request.Query = withFields(step.Source.Query, url.Values{"_fields": {"link"}})
	}
	return m.Engine.Locks.Take(ctx, step.Source.Lock)
}

// sendBatch sets each member's Err and State. Its own error means that nothing was sent.
func sendBatch(ctx context.Context, members []*Member) error {
	first := members[0].Engine
	wp, release, err := first.WP.Reserve(ctx)
	if err != nil {
		return err
	}
	defer release()
	var ids []int
	for _, m := range members {
		m.Err, ids = m.Engine.Allowed(ctx), append(ids, m.outcome.PostID())
	}
	reader := wp
	reader.Snapshot = wordpress.NewSnapshot(ids)
	var requests []wordpress.Request
	for _, m := range unfailed(members) {
		source := m.outcome.Step.Source
		state, saved, err := source.read(ctx, reader)
		if m.Err = err; err == nil && field.Digest(state)+saved != source.Version {
			m.Err = ErrConflict
		} else if err == nil {
			requests = append(requests, m.request)
		}
	}
	if members = unfailed(members); len(members) == 0 {
		return nil
	}
	if err := members[0].Engine.Allowed(ctx); err != nil {
		return err
	}
	changes := wp.Meter.Changes
	answers, err := wp.Batch(ctx, requests)
	for i, m := range members {
		if err != nil {
			m.Err = m.outcome.settle(err, wp.Meter.Changes > changes && !errors.Is(err, wordpress.ErrNoBatch))
		} else {
			m.Err = m.outcome.take(answers[i])
		}
	}
	return nil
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
