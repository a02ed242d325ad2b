#!/bin/sh
# Runs the pinned golangci-lint: the one on PATH if it is that version, else one built into the user's cache.
set -eu
version=2.15.0

if golangci-lint version 2>/dev/null | grep -q "version v\{0,1\}$version "; then
	exec golangci-lint "$@"
fi
dir=${XDG_CACHE_HOME:-$HOME/.cache}/caddy-wpmcp/golangci-lint-$version
if [ ! -x "$dir/golangci-lint" ]; then
	echo "Installing golangci-lint $version into $dir (a few minutes, once)"
	GOBIN=$dir go install "github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$version"
fi
exec "$dir/golangci-lint" "$@"
