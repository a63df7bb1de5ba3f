"""The row for `statusline`, which Kimi Code kills after 300 ms."""

from __future__ import annotations

import json

from agents import Agent, Session
from command_rows import report_by_model
from measure import Bench, Trial, at_least, at_most, print_timed
from processes import running, wait_until


def statusline(bench: Bench) -> None:
    """In an old session that has been resumed, on a day with two others."""
    store = bench.store
    (wire,) = store.old_wires(1)
    for agent in (Agent(store, wire), Session(store).main, Session(store).main):
        agent.work(30)
    session = wire.parents[2].name

    def report(*flags: str) -> list[dict[str, str | float]]:
        return list(json.loads(bench.run(bench.ours("report", "--json", *flags))[1])["rows"])

    (of_session,) = (row for row in report("--by", "session") if row["session"] == session)
    (today,) = report("--since", "today")
    wanted = [f"session ${of_session['cost_usd']:.2f}", f"today ${today['cost_usd']:.2f}"]
    payload = bench.scratch / "payload.json"
    payload.write_text(json.dumps({"model": "K3", "sessionId": session}))

    def line(fresh: bool) -> Trial:
        command = ["sh", "-c", 'exec "$@" <"$0"', str(payload), *bench.ours("statusline")]
        return bench.trial(command, lambda output: all(part in output.decode() for part in wanted), fresh)

    def has_delivered() -> bool:
        logs = json.loads(bench.run(bench.ours("status", "--json"))[1])["signals"].get("logs", {})
        return bool(logs.get("last_success") and logs["queued"] == 0)

    full, alone = bench.in_turns(report_by_model(bench, store.by_model()), line(fresh=True))
    bridge = bench.ours("run", "--endpoint", bench.sink.http)
    with bench.sink.listening(lambda _: None), running(*bridge, home=bench.user):
        wait_until(has_delivered, "the bridge to catch up", seconds=300)
        (beside,) = bench.in_turns(line(fresh=False))
    for work, series in (("`statusline`", alone), ("`statusline` beside a bridge", beside)):
        ratio = full.seconds / series.seconds
        targets = at_least(ratio, 10), at_most(series.seconds, 0.3, " s")
        print_timed(work, series, f"{ratio:.2f}× as fast as a full report", *targets)
