#!/bin/sh
# Usage: fetch-wordpress.sh oldest|newest DIR
# Puts a WordPress tree in DIR: from Debian's archive on Debian, else from wordpress.org.
set -eu

case $1 in
oldest) suite=bookworm theme=twentytwentythree release=wordpress-6.1 ;;
newest) suite=sid theme=twentytwentyfive release=latest ;;
esac
target=$2
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

# Apt gets a private state, so that the system's own sources stay as they are.
private_apt() {
	apt-get -qq -o Dir::Etc::sourcelist="$work/sources.list" -o Dir::Etc::sourceparts="$work/none" \
		-o Dir::State::lists="$work/lists" -o Dir::State::status="$work/status" -o Dir::Cache="$work/cache" \
		-o Acquire::Languages=none -o Acquire::Retries=3 -o APT::Sandbox::User="$(id -un)" "$@"
}

from_debian() {
	# shellcheck disable=SC2016 # Apt expands the field.
	archive=$(apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' 'Label: Debian' "Codename: $VERSION_CODENAME" | head -n 1)
	if [ -z "$archive" ]; then
		echo "apt knows no Debian archive: run 'apt-get update' as root, then try again" >&2
		exit 1
	fi
	mkdir -p none lists/partial cache/archives/partial
	touch status
	echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $archive $suite main" >sources.list
	private_apt update
	private_apt download wordpress "wordpress-theme-$theme" php-getid3 libphp-phpmailer \
		libjs-cropper libjs-jquery-ui libjs-lodash node-lodash libjs-underscore
	for package in *.deb; do
		dpkg-deb -x "$package" root
	done
	rm -f root/usr/share/wordpress/wp-config.php root/usr/share/wordpress/.htaccess
	find root/usr/share/wordpress -xtype l -delete
	cp -rL root/usr/share/wordpress/. "$target"
}

from_wordpress_org() {
	curl -fsSL --retry 3 -o wordpress.tar.gz "https://wordpress.org/$release.tar.gz"
	tar -xzf wordpress.tar.gz --strip-components=1 -C "$target"
}

ID=
# shellcheck disable=SC1091
[ ! -r /etc/os-release ] || . /etc/os-release
if [ "$ID" = debian ]; then from_debian; else from_wordpress_org; fi

# Many sites share this tree, and so PHP's compiled copy of it. Each has its settings above its document root.
cat >"$target/wp-config.php" <<'PHP'
<?php
require dirname($_SERVER['DOCUMENT_ROOT']) . '/wp-config.php';
PHP
