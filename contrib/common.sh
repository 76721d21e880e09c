# shellcheck shell=bash
# What the scripts that start from a fresh Debian or Ubuntu machine share.

top=$(dirname "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")")
PATH=$PATH:/usr/sbin:/sbin

build_packages=(build-essential autoconf automake pkg-config libfuse3-dev fuse3 libnfs-dev
    libjansson-dev libbsd-dev uthash-dev libgnutls28-dev libkrb5-dev)
server_packages=(nfs-ganesha nfs-ganesha-vfs rpcbind nfs-common netbase iproute2 e2fsprogs)

die() {
    echo "${0##*/}: $*" >&2
    exit 1
}

need_root() {
    [ "$(id -u)" = 0 ] || die "this needs root, to make private namespaces: run sudo $0"
}

need_fuse() {
    [ -c /dev/fuse ] || modprobe fuse 2>/dev/null || true
    [ -c /dev/fuse ] || die "/dev/fuse is missing: load the fuse module, or give the container the device"
}

# The links by which systemd and init start services at boot.
boot_links() {
    find /etc/systemd/system/*.{wants,requires} /etc/rc?.d/S* -type l 2>/dev/null | sort || true
}

# Debian's packages start and enable their services. This lets them do neither.
install_without_services() (
    policy=/usr/sbin/policy-rc.d
    before=$(boot_links)
    # shellcheck disable=SC2317 # It is the trap.
    restore() {
        rm -f "$policy"
        if [ -e "$policy.nfschunkfs" ] || [ -L "$policy.nfschunkfs" ]; then
            mv "$policy.nfschunkfs" "$policy"
        fi
        boot_links | comm -13 <(echo "$before") - | while read -r link; do
            case $link in
            /etc/rc*) update-rc.d "${link##*/S??}" disable ;;
            *) rm -f "$link" ;;
            esac
        done
        [ ! -d /run/systemd/system ] || systemctl daemon-reload
    }
    if [ -e "$policy" ] || [ -L "$policy" ]; then
        mv "$policy" "$policy.nfschunkfs"
    fi
    trap restore EXIT
    printf '#!/bin/sh\nexit 101\n' >"$policy"
    chmod +x "$policy"
    DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "$@" >/dev/null
)

# install_packages PACKAGE...: those that are missing, with the build's and the server's.
install_packages() {
    local package missing=()
    if ! command -v dpkg-query >/dev/null; then
        echo "Not Debian or Ubuntu. Assuming the equivalents of:" \
            "${build_packages[*]} ${server_packages[*]} $*" >&2
        return
    fi
    for package in "${build_packages[@]}" "${server_packages[@]}" "$@"; do
        [[ $(dpkg-query -W -f '${db:Status-Status} ' "$package" 2>/dev/null) == installed* ]] ||
            missing+=("$package")
    done
    [ ${#missing[@]} != 0 ] || return 0
    echo "Installing ${missing[*]}"
    apt-get update -qq || echo "Going on with the package lists that are here." >&2
    install_without_services "${missing[@]}"
}

# Sets $work to a directory that goes away when the script ends.
make_work_directory() {
    work=$(mktemp -d /var/tmp/nfschunkfs.XXXXXX)
    trap 'rm -rf "$work"' EXIT
    chmod 755 "$work"
}

# configure_copy DIRECTORY [ARGUMENT OF configure]...
# A copy leaves no files of root's in the checkout, and doesn't mind a build there.
configure_copy() (
    mkdir -p "$1"
    cd "$1" || exit
    shift
    tar -c -C "$top" --exclude='*.[oa]' --exclude=.deps --exclude=.dirstamp \
        configure.ac Makefile.am README NEWS src tests contrib doc | tar -x --no-same-owner
    autoreconf -i 2>autoreconf.log || die "autoreconf failed: $(cat autoreconf.log)"
    ./configure --quiet "$@"
)

quiet_make() {
    make --silent --no-print-directory -j"$(nproc)" "$@"
}
