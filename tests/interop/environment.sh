# shellcheck shell=bash
# Sourced from the repository's root: the cache, its Python packages, and a way to run without a network.

export KIMI_OTEL_CACHE="${KIMI_OTEL_CACHE:-$HOME/.cache/kimi-otel-interop}"
if ! cmp -s tests/interop/requirements.txt "$KIMI_OTEL_CACHE/venv/requirements.txt"; then
    python3 -m venv "$KIMI_OTEL_CACHE/venv"
    "$KIMI_OTEL_CACHE/venv/bin/pip" install --quiet --disable-pip-version-check -r tests/interop/requirements.txt
    cp tests/interop/requirements.txt "$KIMI_OTEL_CACHE/venv/"
fi
export PATH="$KIMI_OTEL_CACHE/venv/bin:$PATH" PYTHONPATH="$PWD/tests/interop" PYTHONDONTWRITEBYTECODE=1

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

# Other people's programs run where loopback is the only network.
offline() {
    unshare --map-root-user --net sh -c 'ip link set lo up && exec "$@"' sh "$@"
}
