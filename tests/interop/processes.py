"""Starting programs on loopback, and waiting for them."""

from __future__ import annotations

import json
import socket
import subprocess
import time
import urllib.parse
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any


def wait_until(condition: Callable[[], object], what: str, seconds: float = 60) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {seconds} s for {what}")
        time.sleep(0.05)


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


def is_listening(port: int) -> bool:
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


def get_json(url: str, **query: str | float) -> Any:
    with urllib.request.urlopen(f"{url}?{urllib.parse.urlencode(query)}", timeout=30) as response:
        return json.load(response)


@contextmanager
def running(
    *command: str | Path, home: Path, port: int | None = None, **variables: str
) -> Iterator[subprocess.Popen[bytes]]:
    """Runs a program with a scratch home until the block ends. With `port`, waits until it listens."""
    process = subprocess.Popen(command, cwd=home, env={"HOME": str(home), **variables}, stdin=subprocess.DEVNULL)
    try:
        if port is not None:
            wait_until(lambda: process.poll() is not None or is_listening(port), f"{command[0]} to listen")
            if process.poll() is not None:
                raise RuntimeError(f"{command[0]} exited with {process.returncode}")
        yield process
    finally:
        process.terminate()
        try:
            process.wait(20)
        finally:
            process.kill()
