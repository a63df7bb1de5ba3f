# shellcheck shell=bash

# Takes PROGRAM:DEBIAN_PACKAGE pairs.
need() {
    local pair missing=()
    for pair in "$@"; do
        type -P "${pair%:*}" >/dev/null || missing+=("${pair#*:}")
    done
    if ((${#missing[@]} > 0)); then
        if ((EUID != 0)); then
            echo "please install: ${missing[*]}" >&2
            return 1
        fi
        apt-get update -qq
        DEBIAN_FRONTEND=noninteractive apt-get install -qq -y "${missing[@]}" >/dev/null
    fi
}

need_target() {
    [[ -d $(rustc --print target-libdir --target "$1") ]] || rustup target add "$1"
}
