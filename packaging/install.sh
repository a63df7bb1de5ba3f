#!/bin/sh
# sh install.sh [URL or FOLDER of a release]
# Installs kimi-otel in $KIMI_OTEL_INSTALL_DIR, by default ~/.local/bin, and changes no other file.
set -eu

fail() {
    echo "error: $*" >&2
    exit 1
}

has() {
    command -v "$1" >/dev/null
}

archive_name() {
    case $(uname -s) in
    Linux) os=linux ;;
    Darwin) os=macos ;;
    *) fail "there is no archive for $(uname -s); on Windows, use install.ps1" ;;
    esac
    case $(uname -m) in
    x86_64 | amd64) arch=x86_64 ;;
    aarch64 | arm64) arch=aarch64 ;;
    *) fail "there is no archive for $(uname -m); use cargo install" ;;
    esac
    echo "kimi-otel-$os-$arch.tar.gz"
}

fetch() {
    if [ -d "$release" ]; then
        cp "$release/$1" "$work/$1"
    elif has curl; then
        curl --fail --silent --show-error --location --proto-redir =https --output "$work/$1" --url "$release/$1"
    else
        wget -q -O "$work/$1" -- "$release/$1"
    fi || fail "cannot get $release/$1"
}

verify() {
    expected=$(awk -v name="$1" '$2 == name || $2 == "*" name { print $1 }' "$work/SHA256SUMS")
    actual=$(if has sha256sum; then sha256sum; else shasum -a 256; fi <"$work/$1")
    [ "${actual%% *}" = "${expected:-none}" ] || fail "$1 does not match its checksum; nothing was installed"
}

main() {
    release=${1:-@RELEASE_URL@}
    [ -n "$release" ] || fail "give the URL or the folder of a release"
    release=${release%/}
    folder=${KIMI_OTEL_INSTALL_DIR:-$HOME/.local/bin}
    archive=$(archive_name)

    # On the same disk, so that one rename replaces even a running program.
    mkdir -p "$folder"
    work=$(mktemp -d "$folder/.kimi-otel.XXXXXX")
    trap 'rm -rf "$work"' EXIT
    trap 'exit 1' HUP INT TERM
    fetch SHA256SUMS
    fetch "$archive"
    verify "$archive"
    tar xzof "$work/$archive" -C "$work"
    version=$("$work/kimi-otel/bin/kimi-otel" --version)
    mv -f "$work/kimi-otel/bin/kimi-otel" "$folder/kimi-otel"

    echo "Installed $version in $folder."
    case :$PATH: in
    *:"$folder":*) ;;
    *) echo "Add that folder to your PATH." ;;
    esac
    echo "Next: kimi-otel init. After an upgrade: kimi-otel service install, or kimi-otel hook install."
}

# Last, so that a download that is cut short runs nothing.
main "$@"
