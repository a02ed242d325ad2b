package admin_test

import (
	"testing"

	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/gatewaytest"
)

type (
	args = gatewaytest.Args
	gw   = gatewaytest.Gateway
)

var run = gatewaytest.Run

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	gatewaytest.Equal(t, what, got, want)
}

// refused requires that an operation was refused as a mistake, and did not fail, as in refused(t)(admin.Pause(…)).
func refused(t *testing.T) func(any, error) {
	return func(_ any, err error) {
		t.Helper()
		if !fault.Is(err, fault.BadRequest) {
			t.Fatalf("got %v, want a refusal", err)
		}
	}
}
