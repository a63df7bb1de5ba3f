"""Running things under `tap`, and finding its recorder."""

from __future__ import annotations

import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from captures import Capture, captured
from kimi_code import KEY, Kimi
from mock_provider import prompt
from processes import wait_until
from tools import BRIDGE, NODE_BIN

TAP = [str(BRIDGE), "tap", "--"]
NODE = Path(shutil.which("node", path=NODE_BIN) or shutil.which("node") or "node").resolve()


def tapped(kimi: Kimi) -> Kimi:
    kimi.launcher = list(TAP)
    return kimi


def recorders(user: Path) -> list[int]:
    """Those of this scratch user only."""
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            is_recorder = b"\0--recorder\0" in (process / "cmdline").read_bytes()
            if is_recorder and f"HOME={user}".encode() in (process / "environ").read_bytes().split(b"\0"):
                found.append(int(process.name))
    return found


def settled(user: Path) -> list[Capture]:
    wait_until(lambda: not recorders(user), "the recorder to end")
    return captured(user)


def assert_exact(kimi: Kimi) -> list[Capture]:
    captures = settled(kimi.user)
    ours = sorted((c.request, c.facts["status"], c.response) for c in captures)
    assert ours == sorted((e.request, e.status, e.response) for e in kimi.mock.exchanges)
    assert ours
    assert_no_key(kimi)
    return captures


def assert_no_key(kimi: Kimi, key: str = KEY) -> None:
    files = [path for path in (kimi.user / ".local/state/kimi-otel").rglob("*") if path.is_file()]
    bodies = [capture.request + capture.response for capture in captured(kimi.user)]
    assert not any(key.encode() in data for data in [*map(Path.read_bytes, files), *bodies])
    assert {path.stat().st_mode & 0o077 for path in files} == {0}


@contextmanager
def stalled(kimi: Kimi, label: str, *args: str) -> Iterator[subprocess.Popen[bytes]]:
    """Kimi Code in the middle of a reply that has been captured so far."""
    process = kimi.start(*args, "-p", prompt("stall", label))
    try:
        wait_until(lambda: is_stalled(kimi, label), "a part of the reply")
        yield process
    finally:
        process.kill()
        process.wait()


def is_stalled(kimi: Kimi, label: str) -> bool:
    return any(f"stall:{label}".encode() in c.request and b"So far" in c.response for c in captured(kimi.user))


def cancel_and_compact(kimi: Kimi) -> None:
    """In the terminal UI, cancels a reply that has begun, and then compacts the session."""
    with kimi.terminal() as ui:
        ui.enter(prompt("stall", "cancelled"))
        wait_until(lambda: is_stalled(kimi, "cancelled"), "a part of the reply")
        ui.press("Escape")
        ui.enter("/compact")
        wait_until(lambda: '"full_compaction.complete"' in kimi.wire(), "the compaction")
