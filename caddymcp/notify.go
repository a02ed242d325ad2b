package caddymcp

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"

	"github.com/caddywpmcp/caddy-wpmcp/internal/notify"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
)

// Notify is a webhook that events are posted to.
type Notify struct {
	// URL is http:// or https://. One that holds a secret, as Slack's do, should be {env.*} or {file.*}.
	URL string `json:"url"`
	// Secrets sign each message as Standard Webhooks describes, once with each. Default: none, for no signature.
	Secrets []string `json:"secrets,omitempty"`
	// Events are those that are posted. Default: all but record.
	Events []string `json:"events,omitempty"`
	// Format is json or slack. Default: json.
	Format string `json:"format,omitempty"`
}

// maxHooks bounds the memory of their queues.
const maxHooks = 32

var notificationsTotal = newCounter("notifications_total", "Messages to notify hooks that were delivered or dropped, and attempts that failed.", "event", "outcome")

func (n *Notify) hook(expand expander) (*notify.Hook, error) {
	v := &values{expand: expand}
	var secrets []string
	for _, secret := range n.Secrets {
		if namesASecret(secret) {
			return nil, errors.New("notify: `secret` holds the name of a file or a variable, which would itself become the secret: write {file./path} or {env.NAME}")
		}
		secrets = append(secrets, v.text("notify: secret", secret))
	}
	address := v.text("notify", n.URL)
	if v.err != nil {
		return nil, v.err
	}
	hook, err := notify.NewHook(n.URL, address, n.Format, policy.Words(n.Events...), secrets)
	if err != nil {
		return nil, fmt.Errorf("notify: %w", err)
	}
	return hook, nil
}

func (a *App) provisionNotify() error {
	if len(a.Notify) > maxHooks {
		return fmt.Errorf("there are %d `notify` options, and the most is %d", len(a.Notify), maxHooks)
	}
	for _, n := range a.Notify {
		hook, err := n.hook(expandSecret)
		if err != nil {
			return err
		}
		if slices.ContainsFunc(a.hooks, func(other *notify.Hook) bool { return other.ID == hook.ID }) {
			return errors.New("two `notify` options have the same URL and format: name all their events in one")
		}
		a.hooks = append(a.hooks, hook)
		if a.warnIfWritten("notify secret", n.Secrets...); strings.EqualFold(n.Format, notify.Slack) {
			a.warnIfWritten("notify", n.URL)
		}
	}
	return nil
}

// configureNotifier does nothing for a command that opens the store with no Caddy running.
func (a *App) configureNotifier() {
	if a.observer == nil {
		return
	}
	for _, event := range append(notify.Alerts(), notify.Record) {
		if len(a.hooks) > 0 {
			notificationsTotal.WithLabelValues(event, notify.Dropped) // Prometheus sees a rise only in a counter that it has seen at 0.
		}
	}
	a.Node().Notifier.Configure(notify.Config{
		Hooks: a.hooks, Transport: http.DefaultTransport, Log: a.log, Raise: a.observer.Emit, Subscribers: len(a.observer.events.Subscriptions) > 0,
		Count: func(event, outcome string) { notificationsTotal.WithLabelValues(event, outcome).Inc() },
	})
}

// readNotify reads one notify option.
//
//	notify <url> {
//		secret <current> [<old>…]
//		events <name>…
//		format json|slack
//	}
func (a *App) readNotify(d *caddyfile.Dispenser, words []string) error {
	a.Notify = append(a.Notify, Notify{URL: words[0]})
	n := &a.Notify[len(a.Notify)-1]
	check := func() error {
		// What a placeholder gives is known only at the load.
		known := *n
		if globalPlaceholder.MatchString(n.URL) {
			known.URL = "https://example.com"
		}
		known.Secrets = slices.DeleteFunc(slices.Clone(n.Secrets), globalPlaceholder.MatchString)
		_, err := known.hook(unexpanded)
		return err
	}
	if err := check(); err != nil {
		return atLine(err, d.Token())
	}
	return options{
		"secret": list("<current> [<old>…]", &n.Secrets),
		"events": list("<name>…", &n.Events),
		"format": one("json|slack", &n.Format),
	}.readBlock(d, check)
}
