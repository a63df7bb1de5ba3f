from contextlib import ExitStack
from dataclasses import dataclass

import pytest
from kimi_code import Kimi
from processes import running, wait_until
from servers import TOKEN, Recorder, recorder
from tools import BRIDGE, KIMI_VERSIONS


@dataclass
class Story:
    kimi: Kimi
    fork: str
    calls_before_compaction: int
    collectors: dict[str, Recorder]


@pytest.fixture(scope="session", params=KIMI_VERSIONS)
def story(request, tmp_path_factory):
    """Tools, a subagent, an undo, retries, a fork and a compaction, followed by a bridge for each protocol."""
    kimi = Kimi(tmp_path_factory.mktemp("user"), request.param)
    folder = tmp_path_factory.mktemp("servers")
    with ExitStack() as servers:
        collectors = {name: servers.enter_context(recorder(folder)) for name in ("http/protobuf", "http/json", "grpc")}
        with ExitStack() as bridges:
            for at, (protocol, collector) in enumerate(collectors.items()):
                endpoint = collector.grpc if protocol == "grpc" else collector.http
                flags = ["--endpoint", endpoint, "--protocol", protocol, "--state-dir", folder / f"state-{at}"]
                bridges.enter_context(
                    running(
                        BRIDGE, "run", *flags, "--signals=logs,metrics,traces", home=kimi.user, KIMI_OTEL_TOKEN=TOKEN
                    )
                )
            kimi.ask("think", "one")
            kimi.ask("tools", "two", "--continue")
            kimi.ask("subagent", "three", "--continue")
            kimi.ask("plain", "undone", "--continue", "--model", "small")
            kimi.slash("/undo 1", leaves="context.undo")
            kimi.ask("retry", "four", "--continue", "--model", "big")
            fork = kimi.fork()
            kimi.ask("plain", "five", "--session", fork)
            before = len(kimi.mock.ledger)
            kimi.slash("/compact", leaves="full_compaction.complete")
            kimi.ask("echo", "six", "--continue")
            wait_until(lambda: all(len(c.calls()) >= len(kimi.mock.ledger) for c in collectors.values()), "the calls")
    return Story(kimi, fork, before, collectors)
