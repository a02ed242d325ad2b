package caddymcp

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.uber.org/zap"
	"golang.org/x/sync/singleflight"
	"golang.org/x/time/rate"

	"github.com/caddywpmcp/caddy-wpmcp/internal/admin"
	"github.com/caddywpmcp/caddy-wpmcp/internal/memory"
	"github.com/caddywpmcp/caddy-wpmcp/internal/safe"
	"github.com/caddywpmcp/caddy-wpmcp/internal/site"
	"github.com/caddywpmcp/caddy-wpmcp/internal/store"
)

// gauges serves the metrics that are read at each scrape, and not counted as things happen.
type gauges struct {
	app      *App
	surveyor surveyor
}

// Describe names nothing, since the figures from the store are left out while it is down.
func (*gauges) Describe(chan<- *prometheus.Desc) {}

// Collect implements prometheus.Collector.
func (g *gauges) Collect(metrics chan<- prometheus.Metric) {
	serve := func(kind prometheus.ValueType, name, help string, value float64) {
		metrics <- prometheus.MustNewConstMetric(prometheus.NewDesc(metricPrefix+name, help, nil, nil), kind, value)
	}
	const gauge = prometheus.GaugeValue
	calls := memory.Process.Stats()
	serve(gauge, "memory_limit_bytes", "The memory budget for calls in flight.", float64(calls.Limit))
	serve(gauge, "memory_used_bytes", "The part of the memory budget that calls hold.", float64(calls.Used))
	serve(gauge, "memory_waiting_calls", "Calls that wait for room in the memory budget.", float64(calls.Waiting))
	serve(prometheus.CounterValue, "memory_refusals_total", "Calls that the memory budget had no room for.", float64(calls.Refusals))

	node := g.app.Node()
	serve(gauge, "site_storage_limit_bytes", "What each site may keep, apart from its records.", float64(node.Store.Budget().Bytes))
	var survey *admin.Survey
	up := 0.0
	if node.StoreUp() {
		up, survey = 1, g.surveyor.survey(node, g.app.log)
	}
	serve(gauge, "store_up", "1 if this node can use the store, and otherwise 0.", up)
	if survey == nil {
		return
	}
	serve(gauge, "site_storage_used_bytes", "What all sites keep together, apart from their records.", float64(survey.StoredBytes))
	serve(gauge, "site_storage_fullest_ratio", "How full the fullest site is. At 1, the user who keeps the most has no room left.", survey.Fullness)
	serve(gauge, "approvals_waiting", "Calls that wait for a person, on all sites.", float64(survey.WaitingApprovals))
	waited := 0.0
	if survey.WaitingApprovals > 0 {
		waited = time.Since(survey.OldestWaiting).Seconds()
	}
	serve(gauge, "approvals_oldest_seconds", "How long the oldest of them has waited.", waited)
}

const (
	// A survey stands for surveyRest times as long as it took, so scrapes cannot load a store with thousands of sites.
	surveyRest = 50
	// surveyWait is how long a scrape waits for a new survey, before it serves the last one.
	surveyWait    = time.Second
	surveyTimeout = time.Minute
	surveyStands  = 5 * time.Minute // at most
)

// surveyor runs one survey of a node's store at a time, and only for a scrape.
type surveyor struct {
	flight  singleflight.Group
	last    atomic.Pointer[admin.Survey] // nil after a failure
	next    time.Time
	warning rate.Sometimes
}

func (s *surveyor) survey(node *site.Node, log *zap.Logger) *admin.Survey {
	select {
	case <-s.flight.DoChan("", safe.Flight(func() (struct{}, error) { s.run(node, log); return struct{}{}, nil })):
	case <-time.After(surveyWait):
	}
	return s.last.Load()
}

func (s *surveyor) run(node *site.Node, log *zap.Logger) {
	began := time.Now()
	if began.Before(s.next) || !node.Retain() {
		return
	}
	defer node.Release()
	ctx, cancel := context.WithTimeout(context.Background(), surveyTimeout)
	defer cancel()
	survey, err := admin.SurveySites(ctx, node)
	if err != nil {
		s.last.Store(nil)
		log.Warn("the store could not be surveyed for metrics", zap.Error(err))
		return
	}
	s.last.Store(&survey)
	s.next = time.Now().Add(min(surveyRest*time.Since(began), surveyStands))
	// No label names a site, so the log does.
	if survey.Fullness >= store.NearlyFull {
		s.warning.Interval = 10 * time.Minute
		s.warning.Do(func() {
			log.Warn("a site's storage is nearly full; see site_storage", zap.String("site", survey.FullestSite), zap.Float64("fullness", survey.Fullness))
		})
	}
}
