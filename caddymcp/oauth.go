package caddymcp

import (
	"github.com/caddyserver/caddy/v2"

	"github.com/caddywpmcp/caddy-wpmcp/policy"
	"github.com/caddywpmcp/caddy-wpmcp/tokens"
)

// OAuthOptions are the handler's options for the oauth and jwt doors.
type OAuthOptions struct{}

func (h *Handler) oauthOptions() options { return nil }

func (h *Handler) checkOAuth() error { return nil }

func (h *Handler) provisionOAuth(caddy.Context) error { return nil }

// trustsClients reports whether any client has trusted addresses of its own.
func (h *Handler) trustsClients() bool { return false }

// trustsClient reports whether the address is a trusted one for the connection's client.
func (h *Handler) trustsClient(policy.Address, *tokens.Connection) bool { return false }

// routeOAuth finds the authorization server's page or the discovery document at a path, or nil.
func (h *Handler) routeOAuth(folder, endpoint, path string) page { return nil }
