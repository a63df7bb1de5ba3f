"""The viewer's pages after the first load, beside a full report, while Kimi Code is at work."""

from __future__ import annotations

import json
import re
import subprocess
import time
import urllib.parse
import urllib.request
from collections.abc import Callable

from agents import Agent
from measure import Bench, Cost, Meter, Series, Trial, at_least, print_timed, require

TARGET_SHAPE = "10-times"


class Browser:
    def __init__(self, server: subprocess.Popen[bytes]) -> None:
        self.login = (server.stdout.readline() if server.stdout else b"").decode().strip()
        self.meter = Meter(server.pid)
        self.opener = urllib.request.build_opener(urllib.request.HTTPCookieProcessor(), urllib.request.ProxyHandler({}))

    def get(self, address: str) -> tuple[Cost, str]:
        began = time.perf_counter()
        text = self.opener.open(urllib.parse.urljoin(self.login, address)).read().decode()
        return Cost(time.perf_counter() - began, self.meter.peak_mebibytes()), text

    def trial(self, address: str, is_right: Callable[[str], bool]) -> Trial:
        def once(_: bool) -> Cost:
            cost, text = self.get(address)
            require(is_right(text), f"the page {address}")
            return cost

        return once


def view(bench: Bench) -> None:
    bench.new_user()
    command, env = bench.ours("view", "--port", "0", "--no-open"), {"HOME": str(bench.user)}
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, env=env) as server:
        try:
            uid = pages(bench, Browser(server))
        finally:
            server.terminate()
    (shown,) = bench.in_turns(bench.trial(bench.ours("show", uid), lambda output: json.loads(output)["uid"] == uid))
    print_timed("`show` of that call", shown)


def pages(bench: Bench, browser: Browser) -> str:
    """Returns the uid of the call whose page was timed."""
    first, front = browser.get(browser.login)
    print_timed("`view`, first load", Series([first]))
    session = re.findall(r'href="(/session/[^"]+)"', front)[0]
    call: str = re.findall(r'href="(/session/[^"]+/call/\w+)"', browser.get(f"{session}?page=99999")[1])[-1]
    (wire,) = bench.store.old_wires(1)
    agent, reported = Agent(bench.store, wire), []

    def report(_: bool) -> Cost:
        """After a call that the front page must show next."""
        agent.work(1)
        cost, output = bench.run(bench.ours("report", "--by", "model", "--json"))
        reported.append(json.loads(output)["totals"]["calls"])
        return cost

    trials = {
        "front page, after a new call": browser.trial("/", lambda text: f"<dd>{reported[-1]:,}</dd>" in text),
        "a search": browser.trial("/?q=no+such+title", lambda text: "0 sessions" in text),
        "a session": browser.trial(session, lambda text: "Costliest turns" in text),
        "its last call": browser.trial(call, lambda text: "What changed" in text),
    }
    full, *timed = bench.in_turns(report, *trials.values())
    for name, series in zip(trials, timed, strict=True):
        ratio = series.times_as_fast_as(full)
        targets = [at_least(ratio, 10)] if bench.store.shape == TARGET_SHAPE else []
        print_timed(f"`view`, {name}", series, f"{ratio:.2f}× as fast as a full report", *targets)
    return call.split("/")[-1]
