package posts

import (
	"context"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/memo"
	"github.com/caddywpmcp/caddy-wpmcp/internal/tools"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
)

var coreStatuses = []string{statusPublish, statusDraft, statusPending, statusFuture, statusPrivate, statusTrash}

// pluginStatus is a post status that a plugin has added.
type pluginStatus struct {
	Private bool `json:"private"` // like WordPress's own private, it needs pii
}

// pluginStatuses returns them by name. WordPress shows each user only those that they may use.
func pluginStatuses(ctx context.Context, c *tools.Call, maxAge time.Duration) (map[string]pluginStatus, error) {
	return memo.Remember(c.Site.Memo, "statuses "+strconv.Itoa(c.User.ID), maxAge, func() (map[string]pluginStatus, error) {
		const route = "/wp/v2/statuses"
		statuses, err := wordpress.Get[map[string]pluginStatus](ctx, c.WP, route, url.Values{"context": {"edit"}})
		if wordpress.Refused(err, "rest_cannot_view") {
			// A user who may edit nothing sees the public ones.
			statuses, err = wordpress.Get[map[string]pluginStatus](ctx, c.WP, route, nil)
		}
		if wordpress.Refused(err, "rest_no_route") {
			return nil, nil // Plugins that harden a site remove routes.
		}
		maps.DeleteFunc(statuses, func(name string, _ pluginStatus) bool { return slices.Contains(coreStatuses, name) })
		return statuses, err
	})
}

// statusesWith is pluginStatuses, asked anew if they lack the name, since a plugin may just have added it.
func statusesWith(ctx context.Context, c *tools.Call, name string) (map[string]pluginStatus, error) {
	statuses, err := pluginStatuses(ctx, c, tools.ShapeLife)
	if _, known := statuses[name]; known || err != nil {
		return statuses, err
	}
	return pluginStatuses(ctx, c, tools.ShapeRetry)
}

// findStatus checks the status that a call names, and reports whether it is a private one. core lists those of
// WordPress's own that the tool takes.
func findStatus(ctx context.Context, c *tools.Call, name string, core []string) (private bool, err error) {
	if slices.Contains(core, name) {
		return name == statusPrivate, nil
	}
	statuses, err := statusesWith(ctx, c, name)
	if status, known := statuses[name]; known || err != nil {
		return status.Private, err
	}
	known := slices.Concat(core, slices.Sorted(maps.Keys(statuses)))
	return false, fault.BadArgument("status", "must be one of %s, not %.100q.", strings.Join(known, ", "), name)
}

// everyStatus is a query's status that leaves nothing out. WordPress's "any" skips those that are hidden from search.
func everyStatus(ctx context.Context, c *tools.Call) (string, error) {
	statuses, err := pluginStatuses(ctx, c, tools.ShapeLife)
	return strings.Join(append([]string{"any", statusTrash}, slices.Sorted(maps.Keys(statuses))...), ","), err
}
