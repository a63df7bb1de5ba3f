"""The real Collector, Jaeger and Prometheus, and our own binary."""

from __future__ import annotations

import json
import subprocess
import urllib.error
import urllib.request
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml
from mock_provider import Billed, Json
from processes import free_port, get_json, running, wait_until
from tools import BIN, BRIDGE, ROOT

TOKEN = "interop-token-5d1e"
COUNTS = {
    "input_tokens": "input",
    "output_tokens": "output",
    "cache_read_tokens": "cacheRead",
    "cache_creation_tokens": "cacheCreation",
}
NO_OWN_METRICS: Json = {"metrics": {"level": "none"}, "logs": {"level": "warn"}}


def bridge(user: Path, *args: str | Path, **variables: str) -> str:
    """Runs `kimi-otel` as that user, and returns what it prints."""
    env = {"HOME": str(user), **variables}
    return subprocess.run([BRIDGE, *args], env=env, stdout=subprocess.PIPE, text=True, check=True, timeout=60).stdout


def configure(user: Path, text: str) -> None:
    file = user / ".config" / "kimi-otel" / "config.toml"
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text)


def attributes(item: Json) -> Json:
    def plain(value: Json) -> Any:
        ((kind, inner),) = value.items()
        return int(inner) if kind == "intValue" else inner

    return {pair["key"]: plain(pair["value"]) for pair in item.get("attributes", [])}


def billed(ledger: list[Billed]) -> list[tuple[Any, ...]]:
    return sorted((call.model, *vars(call.usage).values()) for call in ledger)


def billed_tokens(ledger: list[Billed]) -> Counter[tuple[str, str]]:
    """By model and type."""
    tokens: Counter[tuple[str, str]] = Counter()
    for model, *counts in billed(ledger):
        tokens.update({(model, kind): count for kind, count in zip(COUNTS.values(), counts, strict=True)})
    return tokens


@dataclass
class Recorder:
    """A Collector that writes all that it gets to a file."""

    http: str
    grpc: str
    file: Path

    def items(self, signal: str, key: str) -> list[Json]:
        lines = self.file.read_text().splitlines(keepends=True) if self.file.exists() else []
        requests = [json.loads(line) for line in lines if line.endswith("\n")]
        groups = [group for request in requests for group in request.get(f"resource{signal}", [])]
        return [item for group in groups for scope in group[f"scope{signal}"] for item in scope.get(key, [])]

    def events(self, name: str) -> list[Json]:
        return [a for a in map(attributes, self.items("Logs", "logRecords")) if a["event.name"] == name]

    def calls(self) -> list[Json]:
        return self.events("api_request")

    def usage(self) -> list[tuple[Any, ...]]:
        return sorted((call["model"], *(call[key] for key in COUNTS)) for call in self.calls())

    def tokens(self) -> Counter[tuple[str, str]]:
        """The counters' last values, by model and type."""
        metrics = [metric for metric in self.items("Metrics", "metrics") if metric["name"] == "kimi_code.token.usage"]
        last = {str(point["attributes"]): point for metric in metrics for point in metric["sum"]["dataPoints"]}
        totals: Counter[tuple[str, str]] = Counter()
        for point in last.values():
            totals[attributes(point)["model"], attributes(point)["type"]] += int(point["asDouble"])
        return totals


@contextmanager
def configured(program: str, folder: Path, config: Json, port: int) -> Iterator[None]:
    path = folder / f"{program}-{port}.yaml"
    path.write_text(yaml.safe_dump(config))
    with running(BIN / program, "--config", path, home=folder, port=port):
        yield


@contextmanager
def recorder(folder: Path, token: str | None = TOKEN) -> Iterator[Recorder]:
    http, grpc = free_port(), free_port()
    file = folder / f"received-{http}.jsonl"
    auth = {"auth": {"authenticator": "bearertokenauth"}} if token else {}
    protocols = {name: {"endpoint": f"127.0.0.1:{port}", **auth} for name, port in (("http", http), ("grpc", grpc))}
    pipelines = {signal: {"receivers": ["otlp"], "exporters": ["file"]} for signal in ("logs", "metrics", "traces")}
    config = {
        "extensions": {"bearertokenauth": {"token": token or "unused"}},
        "receivers": {"otlp": {"protocols": protocols}},
        "exporters": {"file": {"path": str(file), "flush_interval": "50ms"}},
        "service": {"telemetry": NO_OWN_METRICS, "extensions": ["bearertokenauth"], "pipelines": pipelines},
    }
    with configured("otelcol", folder, config, http):
        yield Recorder(f"http://127.0.0.1:{http}", f"http://127.0.0.1:{grpc}", file)


@contextmanager
def jaeger(folder: Path) -> Iterator[tuple[str, str]]:
    """Its OTLP endpoint and its query API."""
    otlp, query, query_grpc = (f"127.0.0.1:{free_port()}" for _ in range(3))
    pipelines = {"traces": {"receivers": ["otlp"], "exporters": ["jaeger_storage_exporter"]}}
    config = {
        "extensions": {
            "jaeger_storage": {"backends": {"memory": {"memory": {"max_traces": 1000}}}},
            "jaeger_query": {
                "storage": {"traces": "memory"},
                "http": {"endpoint": query},
                "grpc": {"endpoint": query_grpc},
            },
        },
        "receivers": {"otlp": {"protocols": {"http": {"endpoint": otlp}}}},
        "exporters": {"jaeger_storage_exporter": {"trace_storage": "memory"}},
        "service": {
            "telemetry": NO_OWN_METRICS,
            "extensions": ["jaeger_storage", "jaeger_query"],
            "pipelines": pipelines,
        },
    }
    with configured("jaeger", folder, config, int(otlp.split(":")[1])):
        yield f"http://{otlp}", f"http://{query}/api"


@dataclass
class Prometheus:
    url: str

    @property
    def otlp(self) -> str:
        return f"{self.url}/api/v1/otlp"

    def query(self, expr: str, **options: float) -> list[Json]:
        return list(get_json(f"{self.url}/api/v1/query", query=expr, **options)["data"]["result"])

    def tokens(self) -> Counter[tuple[str, str]]:
        """The counters' last values, by model and type."""
        results = self.query("sum by (model, type) (kimi_code_token_usage_tokens_total)")
        return Counter({(r["metric"]["model"], r["metric"]["type"]): int(r["value"][1]) for r in results})

    def is_ready(self) -> bool:
        try:
            return bool(urllib.request.urlopen(f"{self.url}/-/ready").status == 200)
        except urllib.error.HTTPError:
            return False


@contextmanager
def prometheus(folder: Path, port: int | None = None) -> Iterator[Prometheus]:
    """With the example stack's configuration and flags. The same folder and port give the same data."""
    stack, port = ROOT / "examples" / "stack", port or free_port()
    flags = yaml.safe_load((stack / "compose.yaml").read_text())["services"]["prometheus"]["command"]
    flags = [
        flag.replace("/etc/prometheus", str(stack)).replace("=/prometheus", f"={folder}/tsdb-{port}") for flag in flags
    ]
    with running(
        BIN / "prometheus", *flags, f"--web.listen-address=127.0.0.1:{port}", "--log.level=warn", home=folder, port=port
    ):
        server = Prometheus(f"http://127.0.0.1:{port}")
        wait_until(server.is_ready, "Prometheus")
        yield server
