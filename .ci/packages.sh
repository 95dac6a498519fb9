#!/bin/sh
# Usage: packages.sh 'REQUIRED...' ['OPTIONAL...']
# Installs the Debian package of each absent program or, without root, prints the apt-get command.
# Fails only if a REQUIRED package is still absent.
set -eu

WORDPRESS=${XDG_CACHE_HOME:-$HOME/.cache}/vestnik/wordpress

on_path() { command -v "$1" >/dev/null; }

is_installed() {
    case $1 in
        postgresql)
            on_path initdb || [ -x "$(pg_config --bindir 2>/dev/null)/initdb" ] ||
                ls /usr/lib/postgresql/*/bin/initdb >/dev/null 2>&1 ;;
        default-jre-headless) on_path java ;;
        maven) on_path mvn ;;
        chromium) on_path chromium || on_path chromium-browser || on_path google-chrome ;;
        firefox-esr) on_path firefox-esr || on_path firefox ;;
        nginx) on_path nginx || [ -x /usr/sbin/nginx ] ;;
        systemd) on_path systemd-analyze ;;
        prometheus) on_path promtool ;;
        gettext) on_path xgettext ;;
        php-cli) on_path php ;;
        php-mysql) php -m 2>/dev/null | grep -qx mysqli ;;
        php-gd) php -m 2>/dev/null | grep -qx gd ;;
        mariadb-server-core) on_path mariadbd || [ -x /usr/sbin/mariadbd ] ;;
        wordpress) [ -d "$WORDPRESS" ] ;;
    esac
}

list_missing() {
    for package in $1; do is_installed "$package" || printf ' %s' "$package"; done
}

# The package lists may be absent or out of date.
update_lists() {
    on_path apt-get || return 1
    sudo=
    if [ "$(id -u)" != 0 ]; then
        sudo='sudo -n'
        $sudo true 2>/dev/null || return 1
    fi
    $sudo apt-get update -qq || true # Tolerate one unreachable source.
}

install() {
    update_lists || return 1
    echo "Installing:$1"
    $sudo env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends $1 >/dev/null
}

# Unpacked, because installing it would also install and start a web server.
unpack_wordpress() (
    update_lists || true # Fetching needs no root.
    mkdir -p "$WORDPRESS.part" && cd "$WORDPRESS.part" && rm -rf ./* &&
        apt-get download -qq wordpress && dpkg-deb --extract wordpress_*.deb . &&
        rm wordpress_*.deb && mv "$WORDPRESS.part" "$WORDPRESS"
)

absent=$(list_missing "$*")
apt_packages=$(echo "$absent" | sed 's/ wordpress//')
if [ -n "$apt_packages" ] && ! install "$apt_packages"; then
    echo "Some programs are missing. To install them: sudo apt-get install$apt_packages" >&2
fi
if [ "$absent" != "$apt_packages" ] && ! unpack_wordpress; then
    echo "Debian's wordpress package could not be fetched. Try: sudo apt-get update" >&2
fi
[ -z "$(list_missing "$1")" ]
