#!/usr/bin/env bash
# Packs a finished build for this Debian or Ubuntu release. Usage: build.sh BUILD_FOLDER OUTPUT.deb
set -euo pipefail
umask 022
here=$(dirname "$(realpath "$0")")
build=$(realpath "$1")
output=$(realpath "$2")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

# dpkg-shlibdeps wants the layout of a source package.
root=$work/debian/outferry
mkdir -p "$root/DEBIAN"
touch debian/control

# Naming the component leaves install_manifest.txt alone, which `make install` may have written as root.
DESTDIR=$root cmake --install "$build" --component Unspecified --prefix /usr --strip >/dev/null
gzip -9n "$root/usr/share/man/man1/outferry.1"
mv "$root"/usr/share/zsh/{site-functions,vendor-completions}
install -Dm644 -t "$root/lib/systemd/system" "$here/../outferry.service"
install -Dm644 -t "$root/etc/outferry" "$here/../outferry.toml"
install -m644 -t "$root/usr/share/doc/outferry" "$here/copyright"
install -m755 -t "$root/DEBIAN" "$here"/{postinst,prerm,postrm}

version=$("$build/outferry" --version)
libraries=$(dpkg-shlibdeps -O "$root/usr/bin/outferry")
echo /etc/outferry/outferry.toml >"$root/DEBIAN/conffiles"
(cd "$root" && find lib usr -type f -print0 | sort -z | xargs -0 md5sum >DEBIAN/md5sums)
cat >"$root/DEBIAN/control" <<CONTROL
Package: outferry
Version: ${version#outferry }
Architecture: $(dpkg --print-architecture)
Maintainer: ${DEBFULLNAME:-Local build} <${DEBEMAIL:-root@localhost}>
Installed-Size: $(du -sk --apparent-size "$root" | cut -f1)
Depends: adduser, ca-certificates, init-system-helpers, ${libraries#shlibs:Depends=}
Section: database
Priority: optional
Description: transactional outbox relay
 Carries the events that a service commits to PostgreSQL, MySQL, MariaDB or
 SQLite on to Kafka, RabbitMQ, NATS JetStream, Redis Streams, SQS, SNS,
 EventBridge, Pub/Sub, AMQP 1.0, webhooks or JSON Lines:
 at least once, and in order per key.
CONTROL

dpkg-deb --root-owner-group -Zgzip --build "$root" "$output" >/dev/null
echo "Built $2. Install it with: sudo apt install $output"
