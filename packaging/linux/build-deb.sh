#!/bin/sh
# Wraps the bundle in dist/longwatch as a .deb beside it.
set -eu
umask 022
cd "$(dirname "$0")/../.."
top=$PWD
version=$(sed -n 's/^__version__ = "\(.*\)"/\1/p' desktop/longwatch/__init__.py)

# dpkg-shlibdeps tells our libraries from the system's only in the layout of a source package.
rm -rf build/deb
tree=$top/build/deb/debian/longwatch
mkdir -p "$tree/DEBIAN" "$tree/usr/bin" "$tree/usr/lib" "$tree/usr/share/doc/longwatch"
touch build/deb/debian/control

cp -a dist/longwatch "$tree/usr/lib/"
ln -s ../lib/longwatch/longwatch "$tree/usr/bin/longwatch"
ln -s ../../../lib/longwatch/_internal/licences "$tree/usr/share/doc/longwatch/licences"
install -m 644 LICENSE "$tree/usr/share/doc/longwatch/copyright"
install -D -m 644 -t "$tree/usr/share/applications" packaging/linux/*.desktop
install -D -m 644 -t "$tree/usr/share/metainfo" packaging/linux/*.metainfo.xml
install -D -m 644 -t "$tree/usr/share/icons/hicolor/scalable/apps" resources/icons/longwatch.svg
install -D -m 644 -t "$tree/usr/lib/systemd/user" packaging/linux/*.service
install -D -m 644 packaging/linux/longwatch.apparmor "$tree/usr/share/longwatch/apparmor/longwatch"
cp packaging/linux/debian/* "$tree/DEBIAN/"
chmod -R u=rwX,go=rX "$tree"

cd build/deb
own=$tree/usr/lib/longwatch
depends=$(find "$own" -type f \( -name '*.so' -o -name '*.so.*' -o -name longwatch \) -exec \
    dpkg-shlibdeps -O --warnings=0 -l"$own/_internal" -l"$own/_internal/PySide6/Qt/lib" {} +)

cat > "$tree/DEBIAN/control" <<TEXT
Package: longwatch
Version: $version
Architecture: $(dpkg --print-architecture)
Maintainer: The Longwatch contributors
Installed-Size: $(du -sk "$tree/usr" | cut -f1)
Depends: ${depends#shlibs:Depends=}
Recommends: bubblewrap, ca-certificates, openssh-client, xdg-utils
Section: devel
Priority: optional
Description: desktop app for working with AI agents
 An agent reads and edits files, runs commands and calls MCP servers, with
 your approval. Its runs outlive the window, and resume after a crash.
TEXT
dpkg-deb --root-owner-group -Zzstd -z6 --build "$tree" "$top/dist"
rm -rf "$top/build/deb"
