package caddymcp

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/caddyserver/caddy/v2"

	"github.com/caddywpmcp/caddy-wpmcp/internal/console"
	"github.com/caddywpmcp/caddy-wpmcp/internal/gateway"
	"github.com/caddywpmcp/caddy-wpmcp/internal/tools"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
	"github.com/caddywpmcp/caddy-wpmcp/tokens"
)

// ConsoleOptions are the handler's options for the console and for approvals.
type ConsoleOptions struct {
	// Console is "off", or the ranges from which the console opens. Default: "on", which is from anywhere.
	Console []string `json:"console,omitempty"`
	// RequireApproval lists the tiers and tool patterns whose calls wait for a person. Default: none.
	RequireApproval []string `json:"require_approval,omitempty"`
	// Approver is "admin" if approving takes manage_options. Default: "user", which lets the connection's own user approve too.
	Approver string `json:"approver,omitempty"`

	console *console.Console // nil: off
}

func (h *Handler) consoleOptions() options {
	return options{
		"console":          list("on|off|<range>…", &h.Console),
		"require_approval": list("<tier|tool pattern>…", &h.RequireApproval),
		"approver":         one("user|admin", &h.Approver),
	}
}

func (h *Handler) checkConsole() error {
	_, consoleErr := h.parseConsole()
	approval, err := h.parseApproval()
	switch {
	case consoleErr != nil || err != nil:
		return errors.Join(consoleErr, err)
	case h.passwordsCouldApprove() && h.namesDoor(tokens.DoorAppPassword):
		return errors.New("`require_approval` does not go with the app_password door, since whoever holds an application password could fake the console's sign-in: " +
			"take app_password out of `auth`, or add `lockdown` without `except`")
	case h.hasSources():
		return nil // Plugins' tools are known only once WordPress has been asked.
	}
	// A misspelt tier is a pattern too, and would let every call through.
	for _, pattern := range approval.Tools {
		if !tools.Builtin().Matches(policy.Patterns{pattern}) {
			return fmt.Errorf("require_approval: %q is not a tier (%s) and matches no tool; `caddy wpmcp tools` lists the tools", pattern, policy.All)
		}
	}
	return nil
}

// passwordsCouldApprove reports whether an application password can reach WordPress, and make the one that a sign-in needs.
func (h *Handler) passwordsCouldApprove() bool {
	return len(h.RequireApproval) > 0 && (h.Lockdown == nil || len(h.Lockdown.Except) > 0)
}

func (h *Handler) parseConsole() (*console.Console, error) {
	switch strings.ToLower(strings.Join(policy.Words(h.Console...), " ")) {
	case "off", "false":
		return nil, nil
	case "on", "true", "any":
		return &console.Console{}, nil
	}
	from, err := policy.ParseRanges(h.Console...)
	if err != nil {
		return nil, fmt.Errorf("console: %w; or write only on or off", err)
	}
	if len(from) == 0 && len(h.Console) > 0 {
		return nil, errors.New("console: the list of addresses is empty; name some, or write on or off")
	}
	return &console.Console{From: from}, nil
}

func (h *Handler) parseApproval() (config gateway.ApprovalConfig, err error) {
	approver, words := strings.ToLower(strings.TrimSpace(h.Approver)), policy.Words(h.RequireApproval...)
	if !slices.Contains([]string{"", "user", "admin"}, approver) {
		return config, fmt.Errorf("approver is %q: write user or admin", h.Approver)
	}
	if len(words) == 0 && len(h.RequireApproval) > 0 {
		return config, errors.New("require_approval is empty: name tiers or tools, or leave it out")
	}
	config.AdminsOnly = approver == "admin"
	var patterns []string
	for _, word := range words {
		tier, err := policy.ParseTiers(word)
		if config.Tiers |= tier; err != nil {
			patterns = append(patterns, word)
		}
	}
	if config.Tools, err = policy.ParsePatterns(patterns...); err != nil {
		return config, fmt.Errorf("require_approval: %w", err)
	}
	return config, nil
}

func (h *Handler) provisionConsole(caddy.Context) (err error) {
	if h.console, err = h.parseConsole(); err != nil {
		return err
	}
	if h.base.Approval, err = h.parseApproval(); h.console != nil {
		h.base.Approval.Page = console.ApprovalPath
	}
	if h.passwordsCouldApprove() {
		h.base.Doors.AppPassword = false
	}
	return err
}

// routeConsole finds the console's page at a path, or nil.
func (h *Handler) routeConsole(endpoint, path string) page {
	if rest, under := strings.CutPrefix(path, endpoint+console.Path); h.console != nil && under && (rest == "" || rest[0] == '/') {
		return h.console.Serve
	}
	return nil
}
