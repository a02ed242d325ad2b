package caddymcp

import (
	"fmt"
	"sync"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyevents"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/caddywpmcp/caddy-wpmcp/internal/audit"
	"github.com/caddywpmcp/caddy-wpmcp/internal/safe"
	"github.com/caddywpmcp/caddy-wpmcp/internal/tools/builtin"
)

// Caddy makes a new registry at each reload. The collectors are the process's, so their counts carry on.
var (
	callsTotal = newCounter("calls_total", "Tool calls.", "tool", "outcome")
	callTime   = prometheus.NewHistogramVec(prometheus.HistogramOpts{
		Name: metricPrefix + "call_duration_seconds", Help: "Time taken by tool calls that were not refused.",
		Buckets: []float64{.005, .025, .05, .1, .25, .5, 1, 2.5, 10, 30, 120},
	}, []string{"tool"})
	recordsTotal  = newCounter("records_total", "Calls, refusals, sign-ins and administrative acts, as the audit trail has them.", "event", "door", "outcome", "reason")
	eventsTotal   = newCounter("events_total", "Caddy events that the gateway raised.", "event")
	eventsDropped = newCounter("events_dropped_total", "Events that no subscriber saw, because subscribers were behind.", "event")
)

const metricPrefix = "caddy_wpmcp_"

func newCounter(name, help string, labels ...string) *prometheus.CounterVec {
	return prometheus.NewCounterVec(prometheus.CounterOpts{Name: metricPrefix + name, Help: help}, labels)
}

// observer passes what happens on to Caddy's metrics and events, and to the notify hooks.
type observer struct {
	ctx    caddy.Context //nolint:containedctx // It names the events' origin.
	events *caddyevents.App
	app    *App
}

func newObserver(ctx caddy.Context, owner *App) (*observer, error) {
	for _, collector := range []prometheus.Collector{callsTotal, callTime, recordsTotal, eventsTotal, eventsDropped, notificationsTotal, logLinesDropped} {
		if err := ctx.GetMetricsRegistry().Register(collector); err != nil {
			return nil, fmt.Errorf("registering metrics: %w", err)
		}
	}
	app, err := ctx.App("events")
	if err != nil {
		return nil, fmt.Errorf("loading the events app: %w", err)
	}
	events, _ := app.(*caddyevents.App)
	return &observer{ctx: ctx, events: events, app: owner}, nil
}

// Recorded counts a record. No label holds a site, a user, an address or any other text that a client chose.
func (o *observer) Recorded(record *audit.Record) {
	o.app.Node().Notifier.Observe(record)
	recordsTotal.WithLabelValues(record.Event, record.Door, record.Outcome, record.Reason).Inc()
	if record.Event != audit.EventCall {
		return
	}
	tool := toolLabel(record)
	callsTotal.WithLabelValues(tool, record.Outcome).Inc()
	if record.Outcome != audit.Refused {
		callTime.WithLabelValues(tool).Observe(record.Duration.Seconds())
	}
}

// toolLabel keeps out names that a client made up: only the record of a tool that was found has tiers.
func toolLabel(record *audit.Record) string {
	if tool := builtin.Catalogue().Find(record.Tool); tool != nil {
		return tool.Name
	}
	if len(record.Tiers) == 0 {
		return "unknown"
	}
	return pluginLabel(record.Tool)
}

const maxPluginLabels = 200

var pluginLabels = struct {
	sync.Mutex
	admitted map[string]bool
}{admitted: map[string]bool{}}

// pluginLabel admits the first names that sites' plugins give their tools, and calls all later ones "other".
func pluginLabel(name string) string {
	pluginLabels.Lock()
	defer pluginLabels.Unlock()
	if !pluginLabels.admitted[name] && len(pluginLabels.admitted) >= maxPluginLabels {
		return "other"
	}
	pluginLabels.admitted[name] = true
	return name
}

// Caddy runs an event's subscribers in turn, and one may call a webhook. So each event has a goroutine, and each
// kind of event a budget of its own, which a flood of lockouts cannot take from approvals.
const eventsInFlight = 256

var eventBudgets sync.Map // by event, to chan struct{}

// Emit raises the Caddy event wpmcp_<event> and queues it for the hooks. It waits for neither.
func (o *observer) Emit(event string, data map[string]string) {
	eventsTotal.WithLabelValues(event).Inc()
	dropped := eventsDropped.WithLabelValues(event) // Prometheus sees a rise only in a counter that it has seen at 0.
	name := "wpmcp_" + event
	o = o.current()
	o.app.Node().Notifier.Send(event, data)
	if !o.events.ShouldEmit(name) {
		return
	}
	value, _ := eventBudgets.LoadOrStore(event, make(chan struct{}, eventsInFlight))
	budget, _ := value.(chan struct{})
	select {
	case budget <- struct{}{}:
	default:
		dropped.Inc()
		return
	}
	fields := make(map[string]any, len(data))
	for key, text := range data {
		fields[key] = text
	}
	safe.Go(func() {
		defer func() { <-budget }()
		o.events.Emit(o.ctx, name, fields)
	})
}

// current is the running configuration's observer. A request may outlive its own, whose subscribers are gone.
func (o *observer) current() *observer {
	if o.ctx.Err() == nil {
		return o
	}
	if app := activeApp(); app != nil {
		return app.observer
	}
	return o
}
