package caddymcp

import (
	"strings"
	"testing"

	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"
	"github.com/go-json-experiment/json"
)

func readDirective(lines string) (*Handler, error) {
	h := new(Handler)
	return h, h.UnmarshalCaddyfile(caddyfile.NewTestDispenser("wordpress_mcp {\n" + lines + "\n}"))
}

func TestPluginOptionsInJSON(t *testing.T) {
	h, err := readDirective(`abilities {
			READ acme/*
			dangerous publish acme/reset
		}
		server /wp-json/acme/v1/mcp {
			header Authorization Bearer {env.KEY}
			pii get_*
		}
		guard wp-cli run command {
			safe_mode off
			refuse cron event run --network "user create"
		}
		deny "tool == 'search'" {
			report_only
		}
		pin_tools
		lockdown`)
	if err != nil {
		t.Fatal(err)
	}
	got, err := json.Marshal(h.PluginOptions, json.Deterministic(true))
	for _, want := range []string{
		`"abilities":{"dangerous,publish":["acme/reset"],"read":["acme/*"]}`,
		`"tools":{"pii":["get_*"]},"headers":{"Authorization":"Bearer {env.KEY}"}`,
		`"safe_mode":false`, `"refuse":["cron event run","--network","user create"]`,
		`{"expression":"tool == 'search'","report_only":true}`, `"pin_tools":true`,
	} {
		if err != nil || !strings.Contains(string(got), want) {
			t.Errorf("%s is missing from %s (%v)", want, got, err)
		}
	}
}

func TestPluginOptionMistakes(t *testing.T) {
	for lines, want := range map[string]string{
		"abilities":                                    "only what its block names",
		"abilities {\nread acme_get_report\n}":         "like acme/get-report",
		"route get_post read GET /a/v1/b":              "built-in tool",
		"route a read FETCH /a/v1/b":                   "not one of GET",
		"route a GET read /a/v1/b":                     "unknown tier",
		"route a write POST /wp-json/batch/v1":         "go around",
		"route a read GET /a/b\nroute A read GET /a/c": "another route has this name",
		"server https://example.com/wp-json/a/mcp":     "path on this site",
		"server https://example.com/mcp":               "path on this site",
		"guard shell a b":                              "sql, path and wp_cli",
		"guard path a b {\nread_only\n}":               "takes access, under, php",
		"guard path a b {\nunder /var/www\n}":          "is absolute",
		"guard path a b {\naccess all\n}":              "read, search or write",
		"deny tool == 'a'":                             "each in quotes",
		"deny `tool == 1`":                             "no matching overload",
		"refresh_tools soon":                           "not a duration",
		"lockdown {\nexcept office\n}":                 "not an address",
		"lockdown {\nclose /wp-json\n}":                "name one endpoint",
	} {
		if _, err := readDirective(lines); err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "Testfile:") {
			t.Errorf("%s: got %v, want %q and a line", lines, err, want)
		}
	}
}
