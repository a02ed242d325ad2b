package rig

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
)

var checkout = sync.OnceValues(func() (string, error) {
	module, err := exec.Command("go", "env", "GOMOD").Output()
	return filepath.Dir(strings.TrimSpace(string(module))), err
})

// Checkout is the root folder of the source.
func Checkout(t T) string {
	t.Helper()
	dir, err := checkout()
	check(t, err)
	return dir
}

// builtBinary is built as `make build` builds it, so that neither links it again after the other.
var builtBinary = sync.OnceValues(func() (string, error) {
	if path := os.Getenv("WPMCP_BINARY"); path != "" {
		return filepath.Abs(path)
	}
	dir, err := checkout()
	if err != nil {
		return "", err
	}
	path := filepath.Join(dir, "bin", "caddy")
	build := exec.Command("go", "build", "-C", dir, "-buildvcs=false", "-ldflags=-s -w", "-o", path, "./cmd/caddy")
	if out, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building cmd/caddy: %w\n%s", err, out)
	}
	return path, nil
})

// Binary is Caddy with this module, built once in a run, or else the file that WPMCP_BINARY names.
func Binary(t T) string {
	t.Helper()
	path, err := builtBinary()
	check(t, err)
	return path
}
