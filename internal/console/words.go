package console

import (
	"cmp"
	"fmt"
	"html/template"
	"regexp"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/caddywpmcp/caddy-wpmcp/internal/approvals"
	"github.com/caddywpmcp/caddy-wpmcp/internal/audit"
	"github.com/caddywpmcp/caddy-wpmcp/tokens"
)

// words are the templates' functions.
var words = template.FuncMap{
	"plain":    plain,
	"sentence": sentence,
	"relative": relative,
	"setOf":    func(r audit.Record) string { return setID.FindString(r.Target + " " + r.Detail) },
	"human":    human,
	"count":    func(n int, noun string) string { return english.Plural(n, noun, "") },
	"took":     took,
	"action":   action,
	"approval": approvalOf,
	"door":     func(door string) string { return cmp.Or(doorNames[door], door) },
	"tone":     func(state string) string { return tones[state] },
	"spaced":   func(code string) string { return strings.ReplaceAll(code, "_", " ") },
	"number":   func(n int) string { return humanize.Comma(int64(n)) },
	"pieces":   func(text string) []string { return strings.Split(text, "`") }, // every second one is code
	"odd":      func(i int) bool { return i%2 == 1 },
}

var doorNames = map[string]string{
	tokens.DoorToken: "Token", tokens.DoorOAuth: "OAuth", tokens.DoorJWT: "Identity provider",
	tokens.DoorAppPassword: "Application password", tokens.DoorConsole: "Console", "admin_api": "Operator", "config": "Configuration",
}

// tones colour the badges of outcomes, states and tiers.
var tones = map[string]string{
	"ok": "good", "refused": "warn", "error": "bad",
	"active": "good", "suspended": "warn", "banned": "warn", "expired": "quiet",
	"waiting": "warn", "approved": "good", "denied": "bad", "used": "quiet", "outdated": "quiet",
	"staged": "warn", "partial": "warn", "applied": "good", "undone": "quiet", "discarded": "quiet", "passed_over": "quiet",
	"left_out": "quiet", "conflict": "warn", "failed": "bad", "unknown": "bad",
	"read": "quiet", "pii": "violet", "publish": "warn", "dangerous": "bad",
}

// plain shows the characters with which a text could hide or reorder a part of itself.
func plain(text string) string {
	hides := func(r rune) bool {
		const firstTag, lastTag = 0xE0000, 0xE007F
		return unicode.Is(unicode.Bidi_Control, r) || unicode.IsControl(r) && !unicode.IsSpace(r) || firstTag <= r && r <= lastTag
	}
	if !strings.ContainsFunc(text, hides) {
		return text
	}
	var shown strings.Builder
	for _, r := range text {
		if hides(r) {
			fmt.Fprintf(&shown, "[%U]", r)
		} else {
			shown.WriteRune(r)
		}
	}
	return shown.String()
}

func relative(t time.Time) string {
	const day = 24 * time.Hour
	span := time.Since(t).Abs()
	unit, name := time.Minute, "minute"
	switch {
	case span < time.Minute:
		return "just now"
	case span >= 2*day:
		unit, name = day, "day"
	case span >= time.Hour:
		unit, name = time.Hour, "hour"
	}
	count := span.Round(unit) / unit
	if count != 1 {
		name += "s"
	}
	if t.After(time.Now()) {
		return fmt.Sprintf("in %d %s", count, name)
	}
	return fmt.Sprintf("%d %s ago", count, name)
}

func took(d time.Duration) string {
	if d >= time.Second {
		return fmt.Sprintf("%.1f s", d.Seconds())
	}
	return fmt.Sprintf("%d ms", max(d.Milliseconds(), 1))
}

var actionNames = map[string]string{
	"token_create": "Made a token", "token_rotate": "Rotated a token", "connection_revoke": "Disconnected",
	"pause": "Paused", "pause_writes": "Set read-only", "resume": "Resumed", "unlock": "Lifted lockouts",
	"tool_on": "Switched a tool on", "tool_off": "Switched a tool off",
	"approval_approve": "Approved a call", "approval_deny": "Denied a call", "link": "Linked an identity",
	"oauth_approve": "Authorized a client", "oauth_redeem": "Client connected", "oauth_refresh": "Client refreshed its token",
	"oauth_revoke": "Client disconnected", "pin_accept": "Accepted a changed tool", "sign_out": "Signed out",
	"hub_add": "Added to a hub", "hub_remove": "Taken out of a hub",
	"proposal_discard": "Discarded a proposal", "set_edit": "Chose the changes of a set", "set_discard": "Discarded a change set",
	"policy_change": "Changed the policy",
}

// action names a record that is not of a call.
func action(record audit.Record) string {
	event := "Request"
	if record.Event == audit.EventSignIn {
		event = "Sign-in"
	}
	return cmp.Or(actionNames[record.Tool], record.Tool, event)
}

var setID = regexp.MustCompile(`\bset_[a-z2-7]{16}\b`)

var approvalID = regexp.MustCompile(`\bapr_\w+`)

// approvalOf gives the id of the request that a record names, unless that has expired.
func approvalOf(record audit.Record) string {
	if time.Since(record.Time) >= approvals.Life {
		return ""
	}
	return approvalID.FindString(record.Detail + " " + record.Target)
}

// sentence makes one of an operation's message, which is written to follow "Error: ".
func sentence(message string) string {
	if message == "" {
		return ""
	}
	if first, size := utf8.DecodeRuneInString(message); !strings.HasPrefix(message, "http") {
		message = string(unicode.ToUpper(first)) + message[size:]
	}
	return strings.TrimSuffix(message, ".") + "."
}
