# shellcheck shell=bash
# Sourced from the repository's root: the cache, its Python packages, and a way to run without a network.

export KIMI_OTEL_CACHE="${KIMI_OTEL_CACHE:-$HOME/.cache/kimi-otel-interop}"
if ! cmp -s tests/interop/requirements.txt "$KIMI_OTEL_CACHE/venv/requirements.txt"; then
    python3 -m venv "$KIMI_OTEL_CACHE/venv"
    "$KIMI_OTEL_CACHE/venv/bin/pip" install --quiet --disable-pip-version-check -r tests/interop/requirements.txt
    cp tests/interop/requirements.txt "$KIMI_OTEL_CACHE/venv/"
fi
export PATH="$KIMI_OTEL_CACHE/venv/bin:$PATH" PYTHONPATH="$PWD/tests/interop" PYTHONDONTWRITEBYTECODE=1

# What `packaging/build` packs.
STATIC_BINARY=$(realpath -m "${CARGO_TARGET_DIR:-target}/$(uname -m)-unknown-linux-musl/release/kimi-otel")
export STATIC_BINARY

source .ci/need.sh

# Other people's programs run where loopback is the only network.
offline() {
    unshare --map-root-user --net sh -c 'ip link set lo up && exec "$@"' sh "$@"
}
