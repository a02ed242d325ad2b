package caddymcp

import (
	"strings"
	"testing"

	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"
	"go.uber.org/zap"
)

func TestNotifyMistakesStopTheLoad(t *testing.T) {
	t.Setenv("NOT_A_URL", "hooks.example/very-secret")
	const hook = "notify https://hooks.example/very-secret"
	for options, want := range map[string]string{
		"notify":                                    "write it as: notify <url>",
		"notify hooks.example/very-secret":          "the URL cannot be used: write it like https://hooks.example.com/path, or as {env.NAME}, at Testfile:2",
		"notify {env.NOT_A_URL}":                    "the URL cannot be used",
		"notify {env.NOT_SET}":                      "{env.NOT_SET} is empty",
		hook + " {\nsecret {env.NOT_SET}\n}":        "{env.NOT_SET} is empty",
		hook + " {\nsecret $THE_SECRET_OF_HOOK\n}":  "the name of a file or a variable",
		hook + " {\nevents lockout, approvl\n}":     "and record, at Testfile:3",
		hook + " {\nevents record\nformat slack\n}": "needs `format json`",
		hook + "\n" + hook:                          "name all their events in one",
	} {
		app := &App{log: zap.NewNop()}
		err := app.UnmarshalCaddyfile(caddyfile.NewTestDispenser("wordpress_mcp {\n" + options + "\n}"))
		if err == nil {
			err = app.provisionNotify()
		}
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "very-secret") {
			t.Errorf("%s\ngives %v", options, err)
		}
	}
}
