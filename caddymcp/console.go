package caddymcp

import "github.com/caddyserver/caddy/v2"

// ConsoleOptions are the handler's options for the console and for approvals.
type ConsoleOptions struct{}

func (h *Handler) consoleOptions() options { return nil }

func (h *Handler) checkConsole() error { return nil }

func (h *Handler) provisionConsole(caddy.Context) error { return nil }

// routeConsole finds the console's page at a path, or nil.
func (h *Handler) routeConsole(endpoint, path string) page { return nil }
