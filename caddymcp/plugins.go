package caddymcp

import "github.com/caddyserver/caddy/v2"

// PluginOptions are the handler's options for plugins' tools, guards, rules and lockdown.
type PluginOptions struct {
	// Lockdown closes WordPress's side doors. Default: off.
	Lockdown *Lockdown `json:"lockdown,omitempty"`
}

func (h *Handler) pluginOptions() options { return nil }

func (h *Handler) provisionPlugins(caddy.Context) error { return nil }
