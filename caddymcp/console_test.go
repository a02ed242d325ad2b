package caddymcp

import (
	"slices"
	"strings"
	"testing"
)

func TestConsoleOptionsAreRefusedWithTheRemedy(t *testing.T) {
	for lines, want := range map[string]string{
		"require_approval publish\nauth token app_password":                               "or add `lockdown`",
		"auth app_password\nrequire_approval publish\nlockdown {\nexcept 192.0.2.0/24\n}": "without `except`",
		"require_approval delete-*":                                                       "can match no tool",
		`require_approval ""`:                                                             "is empty",
		"approver owner":                                                                  "write user or admin",
		"console office":                                                                  "not an address",
		"console off\nconsole ::1":                                                        "only on or off",
		`console ""`:                                                                      "is empty",
	} {
		if _, err := readDirective(lines); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", lines, err, want)
		}
	}
}

func TestApprovalClosesThePasswordDoorWithoutLockdown(t *testing.T) {
	for lines, open := range map[string]bool{
		"":                                   true,
		"require_approval publish":           false,
		"require_approval publish\nlockdown": true,
		"auth app_password\nrequire_approval publish\nlockdown":     true,
		"require_approval publish\nlockdown {\nexcept 192.0.2.7\n}": false,
	} {
		if h, err := readDirective("console on\n" + lines); err != nil || h.base.Doors.AppPassword != open {
			t.Errorf("%q: got %v, want the door open: %t", lines, err, open)
		}
	}
}

func TestRequireApprovalTakesTiersAndPatternsAsPeopleWriteThem(t *testing.T) {
	h, err := readDirective("require_approval Dangerous, Delete_*\nrequire_approval publish")
	if err != nil {
		t.Fatal(err)
	}
	if got := h.base.Approval.Describe(); !slices.Equal(got, []string{"publish", "dangerous", "delete_*"}) {
		t.Errorf("got %v", got)
	}
}
