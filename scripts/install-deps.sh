#!/bin/sh
# Usage: install-deps.sh demo|bench|soak|test
# Installs the programs that the target needs and this machine lacks, and says so first.
set -eu
PATH=$PATH:/usr/sbin:/usr/local/sbin
missing=

# need PACKAGE PROGRAM...: any one of the programs will do.
need() {
	package=$1
	shift
	for program; do
		if command -v "$program" >/dev/null; then return; fi
	done
	missing="$missing $package"
}

need_php_extension() {
	php -m 2>/dev/null | grep -qix "$2" || missing="$missing $1"
}

php_version=$(php -r 'echo PHP_MAJOR_VERSION, ".", PHP_MINOR_VERSION;' 2>/dev/null || true)
need php-cli php
need php-fpm php-fpm "php-fpm$php_version"
need_php_extension php-mysql mysqli
need_php_extension php-xml dom
need_php_extension php-mbstring mbstring
need_php_extension php-curl curl
need_php_extension php-gd gd
# The server alone: the full package would also set up a database and start it as a service.
need mariadb-server-core mariadbd
need curl curl

if [ "$1" != demo ]; then
	need redis-server redis-server
fi
if [ "$1" = test ]; then
	need_php_extension php-zip zip
	need redis-sentinel redis-sentinel
	need chromium chromium chromium-browser google-chrome
	need apache2-bin apache2 httpd
	need nginx nginx
	need gcc gcc # for the race detector
	need npm npm
fi

as_root() {
	if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

if ! command -v apt-get >/dev/null; then
	[ -n "$missing" ] || exit 0
	echo "Install your system's packages for these, then try again:$missing" >&2
	exit 1
fi

# WordPress is downloaded from the archive that apt's lists name, so they must be there.
if [ -n "$missing" ] || [ -z "$(apt-get indextargets)" ]; then
	echo "Updating apt's lists${missing:+, and installing:$missing}"
	# A third party's broken source must not stop this: the installation fails if Debian's own is broken.
	as_root apt-get -qq update || true
fi
if [ -n "$missing" ]; then
	# shellcheck disable=SC2086 # The list is split on purpose.
	as_root env DEBIAN_FRONTEND=noninteractive apt-get -qq -y --no-install-recommends install $missing >/dev/null
fi
