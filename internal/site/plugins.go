package site

import (
	"sync/atomic"

	"github.com/caddywpmcp/caddy-wpmcp/internal/sources"
)

type pluginCache struct {
	*sources.Cache
	used atomic.Bool
}

// PluginTools holds the plugins' tools that an endpoint offers on this site.
func (s *Site) PluginTools(endpoint *Endpoint) *sources.Cache {
	config, caches := endpoint.Plugins.Sources, &s.pluginCaches
	value, ok := caches.Load(config)
	if !ok {
		// One that nobody has used since the configuration before this one came is done with.
		for old, value := range caches.Range {
			if held, _ := value.(*pluginCache); old != config && !held.used.Swap(false) {
				caches.Delete(old)
			}
		}
		cache := sources.NewCache(config, s.URL, s.Store, endpoint.Log)
		cache.Changed = func(c sources.Change) { s.Notifier.PinnedToolChanged(s.URL, c.Tool, c.Source, c.Diff) }
		value, _ = caches.LoadOrStore(config, &pluginCache{Cache: cache})
	}
	held, _ := value.(*pluginCache)
	held.used.Store(true)
	return held.Cache
}
