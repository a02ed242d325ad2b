#!/bin/sh
# Usage: fuzz.sh DURATION
# Runs every fuzz target for that long. Go takes only one at a time.
set -eu

grep -r --include='*_test.go' -o '^func Fuzz[A-Za-z0-9_]*' . | while IFS=: read -r file declaration; do
	target=${declaration#func }
	echo "== $target in $(dirname "$file")"
	go test -run '^$' -fuzz "^$target\$" -fuzztime "$1" "$(dirname "$file")"
done
