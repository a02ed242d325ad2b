#!/bin/sh
# Usage: fuzz.sh DURATION
# Runs every fuzz target for that long, and names those that fail. Go takes only one at a time.
set -eu

log=$(mktemp)
trap 'rm -f "$log"' EXIT
failed=

for found in $(grep -r --include='*_test.go' -o '^func Fuzz[A-Za-z0-9_]*' . | sed 's/:func /:/'); do
	target=${found#*:} package=$(dirname "${found%:*}")
	printf '%s in %s: ' "$target" "$package"
	# By default Go spends up to a minute on shortening each new input, and fuzzes nothing meanwhile.
	# Go 1.26 also now and then reports the end of the time as a failure: https://go.dev/issue/75804.
	if go test -run '^$' -fuzz "^$target\$" -fuzztime "$1" -fuzzminimizetime 1s "$package" >"$log" 2>&1 ||
		grep -qx '    context deadline exceeded' "$log"; then
		grep 'execs:' "$log" | tail -n 1
	else
		cat "$log"
		failed="$failed $target"
	fi
done

if [ -n "$failed" ]; then
	echo "Failed:$failed" >&2
	exit 1
fi
