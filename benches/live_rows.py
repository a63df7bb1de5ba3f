"""Rows for `run`, while agents write. Each call that is written must arrive, and only once."""

from __future__ import annotations

import itertools
import json
import statistics
import time
from collections.abc import Iterator
from contextlib import contextmanager

from agents import LINES_PER_CALL, Agent, Session
from measure import Bench, Meter, at_most, print_row, require
from processes import running, wait_until
from received import CALL, log_records, model_and_output
from sink import Request


class Follower(Meter):
    """A bridge that is running."""

    def __init__(self, pid: int, requests: list[Request]) -> None:
        super().__init__(pid)
        self._requests = requests
        self._arrived: dict[int, float] = {}

    def wait_until_quiet(self) -> None:
        def is_quiet() -> bool:
            before = self.cpu_seconds()
            time.sleep(0.5)
            return self.cpu_seconds() - before < 0.01

        wait_until(is_quiet, "the bridge to come to rest")

    def delays(self, *agents: Agent) -> list[float]:
        """Waits for all that these agents wrote, and returns each call's milliseconds from disk to sink."""
        written = {output: moment for agent in agents for output, moment in agent.written.items()}

        def all_arrived() -> bool:
            self._read_requests()
            return written.keys() <= self._arrived.keys()

        wait_until(all_arrived, "the calls to arrive", seconds=200)
        require(written.keys() == self._arrived.keys(), "calls arrived that were not just written")
        self._arrived, arrived = {}, self._arrived
        return [1000 * (arrived[output] - moment) for output, moment in written.items()]

    def _read_requests(self) -> None:
        while self._requests:
            request = self._requests.pop(0)
            for record in log_records(request) if "logs" in request.path else ():
                if record.body.string_value == CALL:
                    _, output = model_and_output(record)
                    require(output not in self._arrived, "a call arrived twice")
                    self._arrived[output] = request.arrived


@contextmanager
def following(bench: Bench) -> Iterator[Follower]:
    """Starts `run` with all history sent. These rows share a state, so only the first waits for that."""
    flags = ["--endpoint", bench.sink.http, "--state-dir", str(bench.scratch / "followed")]
    bench.new_user()
    bench.run(bench.ours("export", *flags))
    calls = json.loads(bench.run(bench.ours("status", "--json", *flags[2:]))[1])["calls"]
    require(calls == bench.store.total("calls"), f"the state has {calls} calls")
    requests: list[Request] = []
    with (
        bench.sink.listening(requests.append),
        running(*bench.ours("run", *flags), home=bench.user, port=None, KIMI_OTEL_LOG="warn") as process,
    ):
        follower = Follower(process.pid, requests)
        time.sleep(1)
        follower.wait_until_quiet()
        yield follower


def idle(bench: Bench) -> None:
    with following(bench) as bridge:
        cpu, written = bridge.cpu_seconds(), bridge.bytes_written()
        time.sleep(bench.idle_seconds)
        share = 100 * (bridge.cpu_seconds() - cpu) / bench.idle_seconds
        written, memory, watches = bridge.bytes_written() - written, bridge.resident_mebibytes(), bridge.watches()
        # A bridge that has stopped following would be idle too.
        agent = Session(bench.store).main
        agent.work(1)
        bridge.delays(agent)
    result = f"{share:.3f}% of a core, {watches:,} watches, {written:,} bytes written"
    targets = at_most(share, 0.05, "%"), at_most(memory, 20, " MiB"), at_most(watches, 2000, " watches")
    print_row(f"`run`, idle for {bench.idle_seconds} s", result, memory, "", *targets)


def resumed(bench: Bench) -> None:
    """Only the wire changes, which is all that every release of Kimi Code is sure to change."""
    with following(bench) as bridge:
        agents = [Agent(bench.store, wire) for wire in bench.store.old_wires(7)]
        # After this long it polls less often.
        time.sleep(31)
        for agent in agents:
            agent.work(1)
            # Out of step with any round period of polling.
            time.sleep(1.3)
        delays = bridge.delays(*agents)
        result = f"{statistics.median(delays) / 1000:.3f} s, at worst {max(delays) / 1000:.3f} s"
        print_row(
            "`run`, until a resumed old session's call arrives",
            result,
            bridge.peak_mebibytes(),
            "",
            at_most(max(delays) / 1000, 10, " s"),
        )


def sessions(bench: Bench, count: int = 20) -> None:
    """The cost includes one call in each, and whatever the bridge does in the next third of a second."""
    with following(bench) as bridge:

        def report(what: str, agents: list[Agent], cpu_before: float) -> None:
            bridge.delays(*agents)
            bridge.wait_until_quiet()
            each = 1000 * (bridge.cpu_seconds() - cpu_before) / count
            memory = bridge.peak_mebibytes()
            print_row(f"`run`, CPU for a new {what}", f"{each:.1f} ms", memory, "", at_most(each, 10, " ms"))

        agents, cpu = [], bridge.cpu_seconds()
        for _ in range(count):
            session = Session(bench.store)
            agents.append(session.main)
            session.main.work(1)
            time.sleep(0.33)
        report("session", agents, cpu)

        agents, cpu = [], bridge.cpu_seconds()
        session.main.written.clear()
        session.main.begin_turn()
        for _ in range(count):
            agents.append(session.spawn())
            agents[-1].work(1)
            session.finish(agents[-1])
            time.sleep(0.33)
        session.main.end_turn_with_a_call()
        report("subagent", [*agents, session.main], cpu)


def writes(bench: Bench, calls: int = 40) -> None:
    with following(bench) as bridge:
        agent = Session(bench.store).main
        bridge.wait_until_quiet()
        before = bridge.bytes_written()
        # Longer than the delay that is allowed, so that waiting for the next line saves no write.
        agent.work(calls, pause=0.06)
        bridge.delays(agent)
        bridge.wait_until_quiet()
        each = (bridge.bytes_written() - before) / calls / 1000
        require(each > 0, "this file system does not count what is written")
        memory = bridge.peak_mebibytes()
        print_row("`run`, written to disk for a call", f"{each:.0f} kB", memory, "", at_most(each, 40, " kB"))


def print_delays(work: str, bridge: Follower, *agents: Agent) -> None:
    delays = bridge.delays(*agents)
    p99 = statistics.quantiles(delays, n=100, method="inclusive")[98]
    result = f"{statistics.median(delays):.1f} ms, 99th percentile {p99:.1f} ms"
    print_row(work, result, bridge.peak_mebibytes(), "", at_most(p99, 50, " ms"))


def delay(bench: Bench, calls: int = 300) -> None:
    with following(bench) as bridge:
        agent = Session(bench.store).main
        bridge.wait_until_quiet()
        agent.work(calls, pause=0.005)
        print_delays("`run`, from disk to endpoint", bridge, agent)


def swarm(bench: Bench, size: int = 100, calls: int = 10) -> None:
    """Ten times a second, all write a line at once. They are at different lines of their calls."""
    with following(bench) as bridge:
        session = Session(bench.store)
        session.main.begin_turn()
        agents = [session.spawn() for _ in range(size)]

        def lines(agent: Agent, late_by: int) -> Iterator[None]:
            yield from itertools.repeat(None, late_by)
            agent.begin_turn()
            for _ in range(calls):
                yield from agent.call_lines()
            agent.end_turn()
            session.finish(agent)

        for _ in itertools.zip_longest(*(lines(agent, at % LINES_PER_CALL) for at, agent in enumerate(agents))):
            time.sleep(0.1)
        session.main.end_turn_with_a_call()
        print_delays(f"`run`, from disk to endpoint with {size} agents", bridge, session.main, *agents)
