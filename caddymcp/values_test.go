package caddymcp

import (
	"fmt"
	"strings"
	"testing"
)

// switches give each one's state. A line has %s where its word goes.
var switches = map[string]struct {
	placeholder bool
	on          func(*Handler) bool
}{
	"enabled %s":                        {true, func(h *Handler) bool { return !h.fixed.off }},
	"console %s":                        {true, func(h *Handler) bool { return h.console != nil }},
	"oauth {\nregistration %s\n}":       {true, func(h *Handler) bool { return !h.authorization.NoRegistration }},
	"oauth {\nmetadata_documents %s\n}": {true, func(h *Handler) bool { return !h.authorization.NoDocuments }},
	"oauth {\nadvertise_iss %s\n}":      {true, func(h *Handler) bool { return !h.authorization.HideISS }},
	"pin_tools %s":                      {false, func(h *Handler) bool { return h.PinTools }},
	"lockdown %s":                       {false, func(h *Handler) bool { return h.Lockdown != nil }},
	"guard sql a b {\nsafe_mode %s\n}":  {false, func(h *Handler) bool { return *h.Guards[0].SafeMode }},
	"guard sql a b {\nread_only %s\n}":  {false, func(h *Handler) bool { return h.Guards[0].ReadOnly }},
	"deny `true` {\nreport_only %s\n}":  {false, func(h *Handler) bool { return h.Deny[0].ReportOnly }},
}

// load reads a directive, and fills in its placeholders as a load does.
func load(lines string) (*Handler, error) {
	h, err := readDirective(lines)
	if err == nil {
		err = h.compile(expandSecret)
	}
	if err == nil {
		err = h.provisionSettings()
	}
	return h, err
}

func TestEverySwitchTakesTheSameWords(t *testing.T) {
	words := map[string]bool{"on": true, "True": true, "YES": true, "1": true, "Off": false, "FALSE": false, "no": false, "0": false}
	for line, option := range switches {
		for word, want := range words {
			t.Setenv("SWITCH", " "+word+"\n")
			for _, typed := range []string{word, "{env.SWITCH}"} {
				h, err := load(fmt.Sprintf(line, typed))
				if typed != word && !option.placeholder {
					if !strings.Contains(fmt.Sprint(err), "{$NAME}") {
						t.Errorf("%q with a placeholder gave %v", line, err)
					}
				} else if err != nil || option.on(h) != want {
					t.Errorf("%q with %s as %s gave %v, want %t", line, word, typed, err, want)
				}
			}
		}
		t.Setenv("SWITCH", "maybe")
		for _, typed := range []string{"maybe", "{env.SWITCH}"} {
			if _, err := load(fmt.Sprintf(line, typed)); err == nil {
				t.Errorf("%q took maybe as %s", line, typed)
			}
		}
	}
}

func TestAnAmountIsSwitchedOffByAWordAndNotByZero(t *testing.T) {
	const lines = "rate_limit %[1]s\nlockout ip %[1]s\noauth {\nrefresh_grace %[1]s\n}"
	for _, word := range []string{"off", "No", "FALSE"} {
		h, err := load(fmt.Sprintf(lines, word))
		if err != nil || len(h.fixed.config.Quotas) > 0 || h.fixed.config.Doors.IPLockout.Count > 0 || h.authorization.Terms.Grace > 0 {
			t.Errorf("%s left a limit on: %v", word, err)
		}
	}
	for _, line := range []string{"rate_limit 0", "lockout ip 0 5m", "oauth {\nrefresh_grace 0\n}"} {
		if _, err := load(line); err == nil {
			t.Errorf("%q was taken", line)
		}
	}
}

func TestAnUnsetVariableDoesNotOpenTheConsole(t *testing.T) {
	for _, value := range []string{"", ","} {
		t.Setenv("OFFICE", value)
		if _, err := load("console {env.OFFICE}"); !strings.Contains(fmt.Sprint(err), "is empty") {
			t.Errorf("%q gave %v", value, err)
		}
	}
}
