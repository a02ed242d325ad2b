package caddymcp

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"time"

	"github.com/caddyserver/caddy/v2"
	"go.uber.org/zap"

	"github.com/caddywpmcp/caddy-wpmcp/internal/gateway"
	"github.com/caddywpmcp/caddy-wpmcp/internal/site"
	"github.com/caddywpmcp/caddy-wpmcp/internal/store"
)

const (
	// newSitesEvery is how soon the policy of a site that is used for the first time is stored, in case the process is killed.
	newSitesEvery = 5 * time.Minute
	// policyRetry is the wait after a failure of the store.
	policyRetry = 2 * time.Second
	// lastLook bounds what a configuration that has stopped spends on new sites.
	lastLook = 5 * time.Second
	// policiesAtOnce is the number of sites in one round trip.
	policiesAtOnce = 500
)

// policyWatch puts on each site's trail how one configuration changes its policy. A site that has never been used has no trail.
type policyWatch struct {
	app       *App
	requestID string
	// served says of each site that has been looked at whether this configuration serves it.
	served map[string]bool
}

// watchPolicies runs until ctx ends. It begins once all of the configuration has started, so one that fails to records
// nothing, and once the one before has had its last look.
func (a *App) watchPolicies(ctx context.Context) {
	for attempt := 0; activeApp() != a; attempt++ {
		if store.Backoff(ctx, attempt) != nil {
			return
		}
	}
	a.shared.policyTurn.Lock()
	defer a.shared.policyTurn.Unlock()
	w := &policyWatch{app: a, requestID: gateway.NewRequestID(), served: map[string]bool{}}
	loaded := false
	for ctx.Err() == nil {
		wait := newSitesEvery
		if err := w.look(ctx, loaded); err == nil {
			loaded = true
			a.log.Debug("each site's policy is stored, and any change is on its trail", zap.Int("sites", len(w.served)))
		} else if wait = policyRetry; ctx.Err() == nil && !errors.Is(err, store.ErrUnavailable) && !errors.Is(err, store.ErrConflict) {
			wait = time.Minute
			a.log.Warn("changes of policy are not on the trail yet", zap.Error(err))
		}
		select {
		case <-ctx.Done():
		case <-time.After(wait):
		}
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lastLook)
	defer cancel()
	if a.shared.node.StoreUp() {
		_ = w.look(ctx, loaded) // At worst, a new site's first change goes unrecorded.
	}
	a.shared.served = w.served
}

// look notes the policy of each site that it has not seen yet. With baseline it only stores a site's first one, since
// a difference is then another node's doing.
func (w *policyWatch) look(ctx context.Context, baseline bool) error {
	node := w.app.shared.node
	// Nothing is written to a store that is lost, or that the secret does not open.
	if !node.StoreUp() {
		if err := node.Check(ctx); err != nil {
			return err
		}
	}
	if baseline {
		node.Trail.Flush() // A site's first record may be all that it has.
	}
	sites, err := node.Store.Sites(ctx)
	if err != nil {
		return err
	}
	for part := range slices.Chunk(sites, policiesAtOnce) {
		if err := w.note(ctx, part, baseline); err != nil {
			return err
		}
	}
	return nil
}

func (w *policyWatch) note(ctx context.Context, sites []string, baseline bool) error {
	node := w.app.shared.node
	stored, err := node.StoredPolicies(ctx, sites)
	if err != nil {
		return err
	}
	var notes []site.PolicyNote
	served := map[string]bool{}
	for i, where := range sites {
		// A site that was erased and is used again has lost its policy.
		if is, seen := w.served[where]; seen && (!is || stored[i] != nil) {
			continue
		}
		described, err := w.policyOf(ctx, where)
		if err != nil {
			return err
		}
		// Other nodes may serve other sites, so a site has left only if this one had it.
		if served[where] = described != nil; (served[where] || w.app.shared.served[where]) && (!baseline || stored[i] == nil) {
			notes = append(notes, site.PolicyNote{Site: where, Stored: stored[i], Policy: described})
		}
	}
	if err := node.NotePolicies(ctx, w.requestID, notes); err != nil {
		return err
	}
	maps.Copy(w.served, served)
	return nil
}

// policyOf is nil for a site that no directive serves. It asks nothing of WordPress. The options of a site's second
// directive have that one's path before their names.
func (w *policyWatch) policyOf(ctx context.Context, where string) (all site.Policy, _ error) {
	// The store also keeps hubs and earlier installations, under names that are no site's URL.
	if canonical, _ := site.CanonicalURL(where); canonical != where {
		return nil, nil
	}
	want, _ := url.Parse(where) // It is canonical.
	for _, b := range w.app.serving(want) {
		described, err := b.policyOf(ctx, want)
		if err != nil {
			return nil, err
		}
		if all == nil {
			all = described
			continue
		}
		for option, values := range described {
			option = b.handler.base.Path + " " + option
			all[option] = append(all[option], values...)
		}
	}
	return all, ctx.Err()
}

func (b *block) policyOf(ctx context.Context, want *url.URL) (described site.Policy, err error) {
	b.withPlaceholders(ctx, want, func(replacer *caddy.Replacer) {
		settings, misconfigured := b.handler.settingsFor(replacer)
		if misconfigured == nil && settings.handler.URL != "" && settings.url != want.String() {
			return
		}
		switch described, err = settings.handler.describe(replacer); {
		case err != nil:
			err = fmt.Errorf("describing the options of %s: %w", want, err)
		case misconfigured != nil:
			described["enabled"] = []string{"closed, by a value that cannot be used"}
		case settings.off:
			described["enabled"] = []string{"off"}
		}
	})
	return described, err
}

// serving gives the blocks whose `url` is the site's, and those that a request to its host would reach.
func (a *App) serving(want *url.URL) []block {
	rank := func(b block) int {
		if b.listensFor(want.Host) {
			return 2*b.fit(want.Host) + 1
		}
		return 2 * b.fit(want.Host)
	}
	blocks, best := a.candidates(want), 0
	for _, b := range blocks {
		best = max(best, rank(b))
	}
	return slices.DeleteFunc(blocks, func(b block) bool { return rank(b) < best && b.handler.fixed.url != want.String() })
}
