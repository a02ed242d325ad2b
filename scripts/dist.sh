#!/bin/sh
# Usage: dist.sh [ARCH...]
# Builds an archive and a Debian package for each architecture (default: amd64 arm64) into dist/.
set -eu
cd "$(dirname "$0")/.."
umask 022
[ $# -gt 0 ] || set -- amd64 arm64

# The changelog's newest version, and the commit too unless that has the version's tag.
version=$(awk '/^## [0-9]/ { print $2; exit }' CHANGELOG.md)
changed=$(git status --porcelain)
if [ -n "$changed" ] || ! git tag --points-at HEAD | grep -qxF "v$version"; then
	version=$version+$(TZ=UTC git log -1 --date=format-local:%Y%m%d%H%M%S --format=%cd.g%h)${changed:+.dirty}
fi
SOURCE_DATE_EPOCH=$(git log -1 --format=%ct)
export SOURCE_DATE_EPOCH CGO_ENABLED=0 GOOS=linux

# These flags are xcaddy's, so the two share a build cache.
tags=nobadger,nomysql,nopgx

# build FILE [LINKER FLAGS]
build() {
	go build -buildvcs=false -trimpath -tags $tags -o "$1" \
		-ldflags "-s -w -X github.com/caddywpmcp/caddy-wpmcp/internal/mcp.release=v$version ${2-}" ./cmd/caddy
}

# notices prints the licences of all that is linked in, most of which ask to travel with a binary.
notices() {
	go list -deps -tags $tags -f '{{with .Module}}{{if not .Main}}{{.Path}}@{{.Version}} {{.Dir}}{{end}}{{end}}' ./cmd/caddy >"$work/modules"
	echo "go $(go env GOROOT)" | LC_ALL=C sort -u - "$work/modules" | while read -r module dir; do
		printf '\n==== %s\n\n' "$module"
		find "$dir/" -maxdepth 1 -type f \( -iname 'licen[cs]e*' -o -iname 'copying*' -o -iname 'notice*' \) | LC_ALL=C sort | xargs -r -d '\n' cat
	done
}

# manual FOLDER
manual() {
	mkdir -p "$1"
	cp -R LICENSE ./*.md docs caddyfile-examples "$1"
	notices >"$1/THIRD-PARTY-NOTICES"
}

archive() {
	name=caddy-wpmcp_${version}_linux_$GOARCH
	manual "$work/$name"
	cp packaging/Caddyfile packaging/caddy.service "$work/$name"
	build "$work/$name/caddy"
	tar -C "$work" --sort=name --owner=0 --group=0 --numeric-owner --mode=u+w,go=u-w --mtime="@$SOURCE_DATE_EPOCH" -czf "dist/$name.tar.gz" "$name"
}

# The package is named caddy, so that it upgrades an installed one, and its epoch keeps apt from going back to that.
# Under a name of its own it would leave the other half removed, and a purge of Debian's deletes /var/lib/caddy.
package() {
	root=$work/$GOARCH
	manual "$root/usr/share/doc/caddy"
	install -D -m 644 packaging/debian/copyright "$root/usr/share/doc/caddy/copyright"
	install -D -m 644 packaging/Caddyfile "$root/etc/caddy/Caddyfile"
	install -D -m 644 packaging/caddy.service "$root/lib/systemd/system/caddy.service"
	# With the socket as Caddy's own default, every command finds it, and no Caddyfile falls back to TCP.
	build "$root/usr/bin/caddy" "-X github.com/caddyserver/caddy/v2.DefaultAdminListen=unix//run/caddy/admin.sock"
	size=$(du -sk --apparent-size "$root" | cut -f1)
	install -D -m 755 -t "$root/DEBIAN" packaging/debian/postinst packaging/debian/prerm packaging/debian/postrm
	install -m 644 packaging/debian/conffiles "$root/DEBIAN"
	caddy=$(go list -m -f '{{slice .Version 1}}' github.com/caddyserver/caddy/v2)
	sed "s/@CADDY@/$caddy/; s/@VERSION@/$version/; s/@ARCH@/$GOARCH/; s/@SIZE@/$size/" packaging/debian/control >"$root/DEBIAN/control"
	dpkg-deb --root-owner-group -Zgzip -z6 --build "$root" "dist/caddy-wpmcp_${version}_$GOARCH.deb" >/dev/null
}

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
trap 'exit 1' INT TERM
rm -rf dist
mkdir dist
for GOARCH; do
	export GOARCH
	echo "Building $version for $GOARCH"
	archive
	package
done
cd dist
sha256sum caddy-wpmcp_* >SHA256SUMS
cat SHA256SUMS
