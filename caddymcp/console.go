package caddymcp

import (
	"errors"
	"strings"

	"github.com/caddywpmcp/caddy-wpmcp/internal/console"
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

func (h *Handler) checkApproval() error {
	if h.passwordsCouldApprove() && h.namesDoor(tokens.DoorAppPassword) {
		return errors.New("`require_approval` does not go with the app_password door, since whoever holds an application password could fake the console's sign-in: " +
			"take app_password out of `auth`, or add `lockdown` without `except`")
	}
	return nil
}

// passwordsCouldApprove reports whether an application password can reach WordPress, and make the one that a sign-in needs.
func (h *Handler) passwordsCouldApprove() bool {
	return len(h.RequireApproval) > 0 && (h.Lockdown == nil || len(h.Lockdown.Except) > 0)
}

func (h *Handler) compileConsole(v *values) {
	h.console = &console.Console{}
	text := v.text("console", strings.Join(h.Console, " "))
	words := policy.Words(text)
	switch on, isSwitch := switchWords[strings.ToLower(strings.Join(words, " "))]; {
	case len(words) == 0 && len(h.Console) > 0:
		v.failf("console: the list of addresses is empty; name some, or write on or off")
	case isSwitch && !on:
		h.console = nil
		return
	case !isSwitch && !strings.EqualFold(strings.Join(words, " "), "any") && !globalPlaceholder.MatchString(text):
		var err error
		if h.console.From, err = policy.ParseRanges(words...); err != nil {
			v.failf("console: %w; or write only on or off", err)
		}
	}
	h.base.Approval.Page, h.base.SetsPage = console.ApprovalPath, console.Path+"/sets/"
}

func (h *Handler) compileApproval(v *values) {
	config, words := &h.base.Approval, policy.Words(h.RequireApproval...)
	if len(words) == 0 && len(h.RequireApproval) > 0 {
		v.failf("require_approval is empty: name tiers or tools, or leave it out")
	}
	config.AdminsOnly = v.choice("approver", Setting(h.Approver), "user", "admin") == "admin"
	var patterns []string
	for _, word := range words {
		tier, err := policy.ParseTiers(word)
		if config.Tiers |= tier; err != nil {
			patterns = append(patterns, word)
		}
	}
	config.Tools = parseList(v, "require_approval", policy.ParsePatterns, patterns)
}

// routeConsole finds the console's page at a path, or nil.
func (h *Handler) routeConsole(endpoint, path string) page {
	if rest, under := strings.CutPrefix(path, endpoint+console.Path); h.console != nil && under && (rest == "" || rest[0] == '/') {
		return h.console.Serve
	}
	return nil
}
