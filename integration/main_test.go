// Package integration tests the built binary against real WordPress, Redis, clients and Chromium.
package integration

import (
	"flag"
	"os"
	"testing"

	"github.com/caddywpmcp/caddy-wpmcp/integration/rig"
)

// allowAll is the options of a gateway that offers every tier to the tests' usual address.
const allowAll = "allow pii write publish dangerous\ntrusted_ips 127.0.0.1\nrate_limit off"

func TestMain(m *testing.M) {
	// Some tests mostly wait, for a minute or a timeout to pass. A -parallel on the command line still wins.
	if err := flag.Set("test.parallel", "8"); err != nil {
		panic(err)
	}
	code := m.Run()
	rig.Shutdown()
	os.Exit(code)
}

// eachVersion runs a test on the oldest and on the newest supported WordPress.
func eachVersion(t *testing.T, test func(t *testing.T, version rig.Version)) {
	t.Helper()
	for _, version := range []rig.Version{rig.Oldest, rig.Newest} {
		t.Run(string(version), func(t *testing.T) {
			t.Parallel()
			test(t, version)
		})
	}
}
