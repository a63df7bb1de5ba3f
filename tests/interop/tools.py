"""Builds or installs the real programs that the interop run and the benchmark use.

    tools.py NAME...

They are kept in $KIMI_OTEL_CACHE, by default ~/.cache/kimi-otel-interop.
"""

from __future__ import annotations

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
CACHE = Path(os.environ.get("KIMI_OTEL_CACHE") or Path.home() / ".cache" / "kimi-otel-interop")
TARGET = Path(os.environ.get("CARGO_TARGET_DIR") or ROOT / "target").resolve()
BRIDGE = Path(os.environ.get("KIMI_OTEL_BINARY") or TARGET / "release" / "kimi-otel")
BIN = CACHE / "bin"
NODE_BIN = CACHE / "node" / "bin"
KIMI_VERSIONS = ("2.11.1", "0.38.0")


def run(*command: str | Path, cwd: Path = CACHE) -> None:
    path = f"{NODE_BIN}{os.pathsep}{os.environ['PATH']}"
    quiet = {"CGO_ENABLED": "0", "npm_config_update_notifier": "false", "npm_config_fund": "false"}
    subprocess.run(command, cwd=cwd, env={**os.environ, **quiet, "PATH": path}, check=True)


def cached(name: str, recipe: str, make: Callable[[], None]) -> None:
    """Runs `make` unless it has already finished with this recipe."""
    receipt = CACHE / "receipts" / name
    if not (receipt.exists() and receipt.read_text() == recipe):
        print(f"installing {name}", flush=True)
        receipt.parent.mkdir(parents=True, exist_ok=True)
        make()
        receipt.write_text(recipe)


def go_program(name: str, package: str, version: str) -> None:
    def make() -> None:
        module = CACHE / f"{name}-src"
        shutil.rmtree(module, ignore_errors=True)
        module.mkdir()
        run("go", "mod", "init", "interop", cwd=module)
        run("go", "get", "-tool", f"{package}@{version}", cwd=module)
        run("go", "build", "-o", BIN / name, package, cwd=module)

    cached(name, version, make)


def collector() -> None:
    def make() -> None:
        go_program("builder", "go.opentelemetry.io/collector/cmd/builder", "v0.165.0")
        run(BIN / "builder", "--config", manifest)
        shutil.move(CACHE / "collector-src" / "otelcol", BIN / "otelcol")

    manifest = HERE / "collector-build.yaml"
    cached("collector", manifest.read_text(), make)


def conda(name: str, package: str) -> None:
    def make() -> None:
        if not shutil.which("micromamba"):
            sys.exit(f"please install micromamba, to fetch {package}")
        run("micromamba", "create", "-yq", "-p", CACHE / name, "-c", "conda-forge", package)

    cached(f"conda-{name}", package, make)


def node() -> None:
    def make() -> None:
        found = shutil.which("node")
        version = subprocess.check_output([found, "--version"], text=True) if found else "v0"
        if int(re.findall(r"\d+", version)[0]) < 24:
            conda("node", "nodejs=24")

    cached("node", "24", make)


def npm(name: str, *packages: str) -> None:
    node()
    cached(name, " ".join(packages), lambda: run("npm", "install", "--no-audit", "--prefix", CACHE / name, *packages))


def kimi() -> None:
    for version in KIMI_VERSIONS:
        npm(f"kimi-{version}", f"@moonshot-ai/kimi-code@{version}")


def peers() -> None:
    npm("peers", "@ccusage/ccusage-linux-x64@20.0.24", "@tokscale/cli-linux-x64-gnu@4.17.0")
    for program in (CACHE / "peers").glob("node_modules/@*/*/bin/*"):
        program.chmod(0o755)


TOOLS: dict[str, Callable[[], None]] = {
    "collector": collector,
    "jaeger": lambda: go_program("jaeger", "github.com/jaegertracing/jaeger/cmd/jaeger", "v1.75.0"),
    "prometheus": lambda: go_program("prometheus", "github.com/prometheus/prometheus/cmd/prometheus", "v0.316.0"),
    "kimi": kimi,
    "grafana": lambda: npm(
        "grafana", "@grafana/schema@13.2.3", "@grafana/lezer-logql@0.4.2", "@lezer/lr@1", "typescript@5"
    ),
    "peers": peers,
    "actionlint": lambda: conda("actionlint", "actionlint=1.7"),
    "powershell": lambda: conda("powershell", "powershell=7"),
}

if __name__ == "__main__":
    BIN.mkdir(parents=True, exist_ok=True)
    for tool in sys.argv[1:]:
        TOOLS[tool]()
