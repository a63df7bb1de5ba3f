"""Rows for the commands that do their work and exit, beside their peers."""

from __future__ import annotations

import json
import threading
import time
from collections.abc import Callable
from pathlib import Path

from agents import MODEL, Agent, Session
from measure import Bench, Command, Cost, Meter, Trial, at_least, at_most, print_timed, require
from processes import running
from received import CALL, Received, unzipped
from sink import Link, Request
from tools import BIN, CACHE

PEERS = CACHE / "peers" / "node_modules"
CCUSAGE = PEERS / "@ccusage" / "ccusage-linux-x64" / "bin" / "ccusage"
TOKSCALE = PEERS / "@tokscale" / "cli-linux-x64-gnu" / "bin" / "tokscale"
FILELOG = Path(__file__).resolve().parent / "filelog.yaml"
# On the default store. The link sets these times, not the machine, so they need not be measured again.
DISTANT_SECONDS_OF_0_1_0 = {"logs,metrics": 29, "logs,metrics,traces": 48}
MOST_MEBIBYTES = 48


def check_export(bench: Bench, requests: list[Request], signals: str, calls_only: bool = False) -> None:
    got, calls = Received(requests), bench.store.total("calls")
    require(got.by_model == bench.store.by_model(), f"the calls that arrived are {got.by_model}")
    require(got.is_oldest_first, "the log records did not arrive oldest first")
    results = got.events["kimi_code.tool_result"]
    require(results == (0 if calls_only else bench.store.tool_calls), f"{results} tool results arrived")
    require(got.counted_calls == calls * ("metrics" in signals), f"the counters have {got.counted_calls} calls")
    require(got.chat_spans == calls * ("traces" in signals), f"{got.chat_spans} calls arrived as spans")


def first_export(bench: Bench, *flags: str, signals: str = "logs,metrics", **variables: str) -> Trial:
    endpoint = bench.sink.grpc if "grpc" in flags else bench.sink.http
    command = bench.ours("export", "--endpoint", endpoint, "--signals", signals, *flags)

    def once(checks: bool) -> Cost:
        bench.new_user()
        requests: list[Request] = []
        with bench.sink.listening(requests.append if checks else lambda _: None):
            cost, _ = bench.run(command, **variables)
        if checks and "http/json" in flags:
            require(has_every_call(bench, b"".join(map(unzipped, requests))), "the export as JSON")
        elif checks:
            check_export(bench, requests, signals, calls_only="--events" in flags)
        return cost

    return once


def has_every_call(bench: Bench, otlp_json: bytes) -> bool:
    return otlp_json.count(f'"stringValue":"{CALL}"'.encode()) == bench.store.total("calls")


def filelog(bench: Bench) -> Trial:
    """From its start until the sink has 99% of the calls: it never exits, and it loses some of a fork's."""

    def once(_: bool) -> Cost:
        counts, done, enough = [], threading.Event(), 0.99 * bench.store.total("calls")

        def count(request: Request) -> None:
            counts.append(request.body.count(b"usageScope"))
            if sum(counts) >= enough:
                done.set()

        bench.new_user()
        command: Command = [BIN / "otelcol", "--config", FILELOG]
        store, began = str(bench.store.path), time.perf_counter()
        with (
            bench.sink.listening(count),
            running(*command, home=bench.user, port=None, STORE=store, ENDPOINT=bench.sink.http) as process,
        ):
            require(done.wait(120), f"filelog sent {sum(counts)} calls")
            return Cost(time.perf_counter() - began, Meter(process.pid).peak_mebibytes())

    return once


def distant(bench: Bench) -> None:
    """`init` turns on each signal that the endpoint takes, and traces nearly double the bytes."""
    bench.sink.link = Link(round_trip=0.05, bits_per_second=20e6)
    for signals, baseline in DISTANT_SECONDS_OF_0_1_0.items():
        bench.sink.takes_traces = "traces" in signals
        export_after_init(bench, signals, baseline)
    bench.sink.link, bench.sink.takes_traces = None, True


def export_after_init(bench: Bench, signals: str, baseline: float) -> None:
    requests: list[Request] = []

    def once(checks: bool) -> Cost:
        bench.new_user()
        bench.run(bench.ours("init", "--endpoint", bench.sink.http, "--since", "all"))
        requests.clear()
        with bench.sink.listening(requests.append):
            cost, _ = bench.run([bench.binary, "export"])
        if checks:
            check_export(bench, requests, signals)
        return cost

    (ours,) = bench.in_turns(once)
    ratio, megabytes = baseline / ours.seconds, sum(len(r.body) for r in requests) / 1e6
    work = f"First `export` of {signals}, 50 ms away at 20 Mbit/s ({len(requests)} requests, {megabytes:.1f} MB)"
    memory = at_most(ours.mebibytes, MOST_MEBIBYTES, " MiB")
    if bench.store.shape == "default":
        against = f"{ratio:.2f}× as fast as 0.1.0's {baseline} s"
        print_timed(work, ours, against, at_least(ratio, 6), memory)
    else:
        print_timed(work, ours, "", memory)


def export(bench: Bench) -> None:
    calls, peer, everything = bench.in_turns(
        first_export(bench, "--events", "api_request", signals="logs"), filelog(bench), first_export(bench)
    )
    print_timed("Collector `filelog`", peer)
    for what, ours, target in [("calls only", calls, 2), ("all events and metrics", everything, 1.5)]:
        ratio = ours.times_as_fast_as(peer)
        targets = at_least(ratio, target), at_most(ours.mebibytes, MOST_MEBIBYTES, " MiB")
        print_timed(f"First `export`, {what}", ours, f"{ratio:.2f}× as fast as `filelog`", *targets)


def report_by_model(bench: Bench, want: dict[str, tuple[int, int]], *flags: str) -> Trial:
    def is_right(output: bytes) -> bool:
        return {row["model"]: (row["calls"], row["output_tokens"]) for row in json.loads(output)["rows"]} == want

    return bench.trial(bench.ours("report", "--by", "model", "--json", *flags), is_right)


def has_read_the_store(bench: Bench, output_tokens: int) -> bool:
    """A peer need not be exact."""
    return output_tokens > 0.95 * bench.store.total("output")


def report(bench: Bench) -> None:
    ccusage = bench.trial(
        [CCUSAGE, "kimi", "daily", "--json", "--offline"],
        lambda output: has_read_the_store(bench, json.loads(output)["totals"]["outputTokens"]),
        KIMI_DATA_DIR=str(bench.store.path),
    )
    peer, ours = bench.in_turns(ccusage, report_by_model(bench, bench.store.by_model()))
    ratio = ours.times_as_fast_as(peer)
    print_timed("ccusage", peer)
    print_timed("`report --by model`", ours, f"{ratio:.2f}× as fast as ccusage", at_least(ratio, 4))


def since(bench: Bench) -> None:
    """The recent work is in new sessions and at the end of old ones, which must not be passed over."""
    store = bench.store
    agents = [Session(store).main, Session(store).main, *(Agent(store, wire) for wire in store.old_wires(2))]
    for agent in agents:
        agent.work(30)
    outputs = store.recent_outputs
    full, recent = bench.in_turns(
        report_by_model(bench, store.by_model()),
        report_by_model(bench, {MODEL: (len(outputs), sum(outputs))}, "--since", "5h"),
    )
    ratio = recent.times_as_fast_as(full)
    print_timed("`report --since 5h`", recent, f"{ratio:.2f}× as fast as a full report", at_least(ratio, 10))


def others(bench: Bench) -> None:
    """Work that has no target, to show a regression."""
    store, listing = bench.store, bench.scratch / "wires"
    listing.write_text("\0".join(map(str, store.sizes)))

    def printing(arguments: str, is_right: Callable[[bytes], bool], fresh: bool = True) -> Trial:
        return bench.trial(bench.ours(*arguments.split()), is_right, fresh)

    trials = {
        "`wc -l` on both cores": bench.trial(
            ["xargs", "-0a", listing, "-P2", "-n", str(len(store.sizes) // 8 + 1), "wc", "-l"],
            lambda output: b"wire.jsonl" in output,
        ),
        "tokscale": bench.trial(
            [TOKSCALE, "models", "--json", "--client", "kimi", "--no-spinner"],
            lambda output: has_read_the_store(bench, json.loads(output)["totalOutput"]),
            KIMI_CODE_HOME=str(store.path),
            TOKSCALE_PRICING_CACHE_ONLY="1",
        ),
        "`report --by tool`": printing(
            "report --by tool --json", lambda output: json.loads(output)["totals"]["calls"] == store.tool_calls
        ),
        "`export --stdout`": printing("export --stdout", lambda output: has_every_call(bench, output)),
        "First `export`, with traces": first_export(bench, signals="logs,metrics,traces"),
        "First `export`, gRPC": first_export(bench, "--protocol", "grpc"),
        "First `export`, JSON": first_export(bench, "--protocol", "http/json"),
        "First `export`, gzip": first_export(bench, OTEL_EXPORTER_OTLP_COMPRESSION="gzip"),
        # These two use the state of the one before.
        "`export`, nothing new": printing(
            f"export --endpoint {bench.sink.http}", lambda output: b"sent 0 log" in output, fresh=False
        ),
        "`status`": printing(
            "status --json", lambda output: json.loads(output)["calls"] == store.total("calls"), fresh=False
        ),
    }
    for work, series in zip(trials, bench.in_turns(*trials.values()), strict=True):
        print_timed(work, series)
