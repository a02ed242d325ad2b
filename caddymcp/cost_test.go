package caddymcp

import (
	"testing"

	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"

	"github.com/caddywpmcp/caddy-wpmcp/internal/costtest"
)

func FuzzCaddyfileCost(f *testing.F) {
	costtest.Fuzz(f, 2000, func(options string) {
		if tokens, err := caddyfile.Tokenize([]byte("wordpress_mcp {\n"+options+"\n}"), "Caddyfile"); err == nil {
			_ = new(Handler).UnmarshalCaddyfile(caddyfile.NewDispenser(tokens))
		}
	}, "trusted_ips« 192.0.2.1»", "allow« write»", "require_approval« tool_№»", "abilities {\n«read a/b№\n»}")
}
