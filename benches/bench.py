"""Times each command beside its peers, after checking that its answer is right. Linux only.

Start it with `benches/run`. `--quick` leaves out the large stores and the idle minutes.
"""

from __future__ import annotations

import argparse
import json
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import threading
import time
import urllib.request
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from processes import running
from sink import Sink, tally
from tools import BIN, BRIDGE, CACHE

HERE = Path(__file__).resolve().parent
PEERS = CACHE / "peers" / "node_modules"
CCUSAGE = PEERS / "@ccusage" / "ccusage-linux-x64" / "bin" / "ccusage"
TOKSCALE = PEERS / "@tokscale" / "cli-linux-x64-gnu" / "bin" / "tokscale"
SHAPES = {
    "small": "--sessions 3",
    "default": "",
    "many short wires": "--sessions 400 --steps 6",
    "one wire": "--sessions 1 --subagents 0 --steps 30000",
    "10 times": "--sessions 1300",
}
RUNS = 5
Command = Sequence[str | Path]


@dataclass(frozen=True)
class Cost:
    seconds: float
    mebibytes: float


def require(condition: object, what: str) -> None:
    if not condition:
        sys.exit(f"wrong answer: {what}")


def memory_of(process: subprocess.Popen[bytes], field: str) -> float:
    return int(re.findall(rf"{field}:\s+(\d+)", Path(f"/proc/{process.pid}/status").read_text())[0]) / 1024


class Bench:
    def __init__(self, scratch: Path, sink: Sink, shape: str, seed: int) -> None:
        self.scratch, self.sink, self.store = scratch, sink, scratch / "store"
        self.state, self.user = scratch / "state", scratch / "user"
        make: Command = [sys.executable, HERE / "make_store.py", self.store, "--seed", str(seed)]
        subprocess.run([*make, *SHAPES[shape].split()], check=True)
        # Otherwise our syncs would wait for the store to reach the disk.
        os.sync()
        self.expected = json.loads((self.store / "expected.json").read_text())
        self.models = self.expected["models"]
        self.truth = Counter({key: sum(model[key] for model in self.models.values()) for key in ("calls", "output")})
        self.wires = sorted(self.store.glob("sessions/*/*/agents/*/wire.jsonl"))
        size = sum(wire.stat().st_size for wire in self.wires) / 1e6
        print(f"\n### {shape}: {size:.0f} MB, {len(self.wires)} wires, {self.truth['calls']} calls\n")
        print("| Work | Time | Peak memory | Against |\n|---|---|---|---|")

    def once(self, command: Command, fresh: bool = True, **variables: str) -> tuple[Cost, bytes]:
        for folder in (self.user, self.state) if fresh else (self.user,):
            shutil.rmtree(folder, ignore_errors=True)
        self.user.mkdir()
        peak, output, errors = (self.scratch / name for name in ("peak", "output", "errors"))
        env = {"HOME": str(self.user), "PATH": os.environ["PATH"], **variables}
        with output.open("wb") as out, errors.open("wb") as err:
            began = time.perf_counter()
            subprocess.run(["time", "-f%M", "-o", peak, *command], env=env, stdout=out, stderr=err, check=True)
            seconds = time.perf_counter() - began
        return Cost(seconds, int(peak.read_text()) / 1024), output.read_bytes() or errors.read_bytes()

    def row(self, name: str, measure: Callable[[], Cost], **peers: Cost) -> Cost:
        measure()
        costs = [measure() for _ in range(RUNS)]
        cost = Cost(statistics.median(c.seconds for c in costs), max(c.mebibytes for c in costs))
        ratios = ", ".join(f"{peer.seconds / cost.seconds:.2f}× as fast as {who}" for who, peer in peers.items())
        print(f"| {name} | {cost.seconds:.3f} s | {cost.mebibytes:.0f} MiB | {ratios} |", flush=True)
        return cost

    def ours(self, *arguments: str) -> Command:
        return [BRIDGE, *arguments, "--home", self.store, "--state-dir", self.state]

    def timed(
        self, command: Command, is_right: Callable[[bytes], bool], fresh: bool = True, **variables: str
    ) -> Callable[[], Cost]:
        require(is_right(self.once(command, fresh, **variables)[1]), " ".join(map(str, command)))
        return lambda: self.once(command, fresh, **variables)[0]

    def export(self, *flags: str, **variables: str) -> Callable[[], Cost]:
        command = self.ours("export", "--endpoint", self.sink.grpc if "grpc" in flags else self.sink.http, *flags)
        got: Counter[str] = Counter()
        self.sink.listener = lambda path, body: tally(path, body, got)
        self.once(command, True, **variables)
        self.sink.listener = None
        signals = flags[flags.index("--signals") + 1] if "--signals" in flags else "logs,metrics"
        calls = self.truth["calls"]
        want = self.truth + Counter(counted=calls * ("metrics" in signals), chats=calls * ("traces" in signals))
        require(got == want, f"export {flags} sent {got}")
        return lambda: self.once(command, True, **variables)[0]

    def filelog(self) -> Cost:
        """From its start until the sink has 99% of the calls: it never exits, and it loses some of a fork's."""
        seen, done = Counter[str](), threading.Event()

        def count(_: str, body: bytes) -> None:
            seen["calls"] += body.count(b"usageScope")
            if seen["calls"] >= 0.99 * self.truth["calls"]:
                done.set()

        self.sink.listener = count
        began = time.perf_counter()
        command: Command = [BIN / "otelcol", "--config", HERE / "filelog.yaml"]
        with running(*command, home=self.user, port=None, STORE=str(self.store), ENDPOINT=self.sink.http) as process:
            require(done.wait(120), f"filelog sent {seen}")
            cost = Cost(time.perf_counter() - began, memory_of(process, "VmHWM"))
        self.sink.listener = None
        return cost

    def headline(self) -> dict[str, Cost]:
        listing, store = self.scratch / "wires", str(self.store)
        listing.write_text("\0".join(map(str, self.wires)))
        batch = str(len(self.wires) // 8 + 1)
        wc = self.timed(["xargs", "-0a", listing, "-P2", "-n", batch, "wc", "-l"], lambda out: b"wire.jsonl" in out)
        floor = self.row("`wc -l` on both cores", wc)
        # The peers need not be exact, but must have read the store.
        enough, calls = 0.95 * self.truth["output"], self.truth["calls"]
        daily: Command = [CCUSAGE, "kimi", "daily", "--json", "--offline"]
        peer = self.timed(daily, lambda out: json.loads(out)["totals"]["outputTokens"] > enough, KIMI_DATA_DIR=store)
        ccusage = self.row("ccusage", peer)
        models: Command = [TOKSCALE, "models", "--json", "--client", "kimi", "--no-spinner"]
        variables = {"KIMI_CODE_HOME": store, "TOKSCALE_PRICING_CACHE_ONLY": "1"}
        peer = self.timed(models, lambda out: json.loads(out)["totalOutput"] > enough, True, **variables)
        tokscale = self.row("tokscale", peer)
        filelog = self.row("Collector `filelog`", self.filelog)

        def is_right(out: bytes) -> bool:
            got = {row["model"]: (row["calls"], row["output_tokens"]) for row in json.loads(out)["rows"]}
            return got == {name: (model["calls"], model["output"]) for name, model in self.models.items()}

        report = self.timed(self.ours("report", "--by", "model", "--json"), is_right)
        costs = {"report": self.row("`report --by model`", report, ccusage=ccusage)}
        calls_only = self.export("--signals", "logs", "--events", "api_request")
        costs["calls only"] = self.row("First `export`, calls only", calls_only, filelog=filelog, ccusage=ccusage)
        costs["all events"] = self.row("First `export`, all events and metrics", self.export(), tokscale=tokscale)
        again = self.timed(self.ours("export", "--endpoint", self.sink.http), lambda out: b"sent 0 log" in out, False)
        self.row("`export`, nothing new", again, wc=floor)
        status = self.timed(self.ours("status", "--json"), lambda out: json.loads(out)["calls"] == calls, False)
        self.row("`status`", status)
        return costs

    def variations(self) -> None:
        by_tool, tool_calls = self.ours("report", "--by", "tool", "--json"), self.expected["tool_calls"]
        self.row("`report --by tool`", self.timed(by_tool, lambda o: json.loads(o)["totals"]["calls"] == tool_calls))
        self.row("First `export`, with traces", self.export("--signals", "logs,metrics,traces"))
        self.row("First `export`, gRPC", self.export("--protocol", "grpc"))
        self.row("First `export`, JSON", self.export("--protocol", "http/json"))
        self.row("First `export`, gzip", self.export(OTEL_EXPORTER_OTLP_COMPRESSION="gzip"))
        stdout, body = self.ours("export", "--stdout"), b'"stringValue":"kimi_code.api_request"'
        self.row("`export --stdout`", self.timed(stdout, lambda out: out.count(body) == self.truth["calls"]))
        distant = self.export()
        self.sink.delay = 0.05
        self.row("First `export`, endpoint 50 ms away", distant)
        self.sink.delay = 0

    def view(self) -> None:
        view = [*self.ours("view", "--port", "0", "--no-open")]
        with subprocess.Popen(
            view, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, env={"HOME": str(self.user)}
        ) as server:
            try:
                origin, token = (server.stdout.readline() if server.stdout else b"").decode().strip().split("/?")

                def page(name: str, path: str) -> str:
                    def get() -> Cost:
                        began = time.perf_counter()
                        pages.append(urllib.request.urlopen(f"{origin}{path}{token}").read().decode())
                        return Cost(time.perf_counter() - began, memory_of(server, "VmHWM"))

                    pages: list[str] = []
                    self.row(f"`view`, {name}", get)
                    return pages[-1]

                session = re.findall(r'href="(/session/[^"]+)"', page("front page", "/?"))[0]
                call = re.findall(r'href="(/session/[^"]+/call/\w+)"', page("a session", f"{session}?page=99999&"))[-1]
                page("its last call", f"{call}?")
            finally:
                server.terminate()
        uid = call.split("/")[-1]
        self.row("`show` of that call", self.timed(self.ours("show", uid), lambda out: json.loads(out)["uid"] == uid))

    @contextmanager
    def following(self) -> Iterator[subprocess.Popen[bytes]]:
        self.once(self.ours("export", "--endpoint", self.sink.http))
        with running(
            *self.ours("run", "--endpoint", self.sink.http), home=self.user, port=None, KIMI_OTEL_LOG="warn"
        ) as process:
            time.sleep(3)
            yield process

    def idle(self, seconds: int = 170) -> None:
        """Long enough for one scan of all wires."""

        def used() -> tuple[float, int]:
            ticks = Path(f"/proc/{process.pid}/stat").read_text().split()[13:15]
            written = re.findall(r"\nwrite_bytes: (\d+)", Path(f"/proc/{process.pid}/io").read_text())[0]
            return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK"), int(written)

        with self.following() as process:
            cpu_before, written_before = used()
            time.sleep(seconds)
            cpu, written = used()
            share, memory = 100 * (cpu - cpu_before) / seconds, memory_of(process, "VmRSS")
        print(f"| `run`, idle | {share:.3f}% of a core | {memory:.0f} MiB | {written - written_before} bytes written |")

    def latency(self, calls: int = 300) -> None:
        """Appends to the store, so it comes last."""
        arrived, delays = threading.Event(), []
        with self.following() as process, max(self.wires, key=lambda wire: wire.stat().st_size).open("a") as wire:
            self.sink.listener = lambda _, body: arrived.set() if b"api_request" in body else None
            for number in range(calls):
                usage, now = {"inputOther": 1, "output": number}, time.time_ns() // 10**6
                step, loop = {"uuid": f"step-{number}", "usage": usage, "model": "k3"}, "context.append_loop_event"
                for record in (
                    {"type": loop, "event": {"type": "step.begin", **step}},
                    {"type": "usage.record", "model": "k3", "usage": usage, "usageScope": "turn"},
                    {"type": loop, "event": {"type": "step.end", "finishReason": "tool_use", **step}},
                ):
                    time.sleep(0.01)
                    arrived.clear()
                    began = time.perf_counter()
                    print(json.dumps({**record, "time": now}, separators=(",", ":")), file=wire, flush=True)
                require(arrived.wait(10), "a followed call never arrived")
                delays.append(1000 * (time.perf_counter() - began))
            self.sink.listener = None
            median, p99 = statistics.median(delays), statistics.quantiles(delays, n=100)[98]
            memory = memory_of(process, "VmHWM")
            print(f"| `run`, line to endpoint | {median:.1f} ms | {memory:.0f} MiB | 99th percentile {p99:.1f} ms |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--shape", action="append", choices=SHAPES)
    args = parser.parse_args()
    sink, costs = Sink(), {}
    for shape in args.shape or (["small", "default"] if args.quick else SHAPES):
        with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
            bench = Bench(Path(scratch), sink, shape, args.seed)
            costs[shape] = bench.headline()
            if shape == "default":
                bench.variations()
            if shape in ("default", "one wire"):
                bench.view()
            if shape == "10 times" and not args.quick:
                bench.idle()
            bench.latency()
    if {"default", "10 times"} <= costs.keys():
        for work, cost in costs["10 times"].items():
            print(f"\n{work}: {cost.seconds / costs['default'][work].seconds:.1f} times as long at 10 times the size")


if __name__ == "__main__":
    main()
