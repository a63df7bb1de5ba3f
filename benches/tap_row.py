"""The rows for `tap`: what it adds to a call and to Kimi Code's start, and what its captures take on disk."""

from __future__ import annotations

import hashlib
import json
import os
import statistics
import subprocess
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from captures import captures_file
from measure import Bench, at_most, require
from tapping import NODE, settled
from tools import CACHE, KIMI_VERSIONS

CALLS, CALLS_IN_A_ROUND = 500, 100
CLIENT = Path(__file__).with_name("tap_client.mjs")
KIMI = CACHE / f"kimi-{KIMI_VERSIONS[0]}" / "node_modules" / ".bin" / "kimi"


class Provider(BaseHTTPRequestHandler):
    """Answers at once, with the request's last 250 words or so as one event each."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    digests: list[bytes] = []

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.digests.append(hashlib.sha256(body).digest())
        head = {"id": f"reply-{len(self.digests)}", "object": "chat.completion.chunk", "model": "kimi-k2.5"}
        words = body[-1500:].decode().split()
        chunks = (json.dumps({**head, "choices": [{"index": 0, "delta": {"content": word}}]}) for word in words)
        events = [f"data: {chunk}\n\n".encode() for chunk in (*chunks, "[DONE]")]
        self.send_response(200)
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        self.wfile.write(b"".join(b"%x\r\n%s\r\n" % (len(event), event) for event in (*events, b"")))

    def log_message(self, format: str, *args: Any) -> None:
        """Stay quiet."""


def run(bench: Bench, is_tapped: bool, *command: str | Path) -> tuple[float, bytes]:
    """Milliseconds until the command ends, and its output."""
    launcher: list[str | Path] = [bench.binary, "tap", "--"] if is_tapped else []
    quiet = {"KIMI_DISABLE_TELEMETRY": "1", "KIMI_CODE_NO_AUTO_UPDATE": "1"}
    env = {"HOME": str(bench.user), "PATH": os.environ["PATH"], **quiet}
    began = time.perf_counter()
    output = subprocess.run([*launcher, NODE, *command], env=env, stdout=subprocess.PIPE, check=True).stdout
    return 1000 * (time.perf_counter() - began), output


def print_added(work: str, times: dict[bool, list[float]], most: float) -> None:
    alone, tapped = statistics.median(times[False]), statistics.median(times[True])
    result = f"{tapped - alone:.1f} ms more (n={len(times[True])})"
    print(f"| {work} | {result} | | {alone:.1f} ms alone | {at_most(tapped - alone, most, ' ms')} |", flush=True)


def calls(bench: Bench) -> None:
    bench.new_user()
    times: dict[bool, list[float]] = {False: [], True: []}
    sent = []
    with ThreadingHTTPServer(("127.0.0.1", 0), Provider) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_address[1]}/v1/chat/completions"
        for first in range(0, CALLS, CALLS_IN_A_ROUND):
            for is_tapped in times:
                times[is_tapped] += json.loads(run(bench, is_tapped, CLIENT, url, str(first), str(CALLS_IN_A_ROUND))[1])
            sent += Provider.digests[-CALLS_IN_A_ROUND:]
        server.shutdown()
    captures = settled(bench.user)
    require([hashlib.sha256(capture.request).digest() for capture in captures] == sent, "the captured requests")
    require(all(capture.response.endswith(b"[DONE]\n\n") for capture in captures), "the captured responses")
    print_added("`tap`, a call of 400 KB", times, 5)
    stored = captures_file(bench.user).stat().st_size / 1e6
    passed = sum(len(capture.request) + len(capture.response) for capture in captures) / 1e6
    print(f"| `tap`, {CALLS} such calls | {stored:.1f} MB | | {passed:.0f} MB passed | {at_most(stored, 10, ' MB')} |")


def start(bench: Bench) -> None:
    """Kimi Code's start varies by more than the tap adds, so a Node with nothing to do is timed too."""
    bench.new_user()
    for work, arguments, wanted, rounds in (
        ("Kimi Code's start", [str(KIMI), "--version"], KIMI_VERSIONS[0], 7),
        ("an empty Node's start", ["-p", "6 * 7"], "42", 40),
    ):
        times: dict[bool, list[float]] = {False: [], True: []}
        for is_tapped in [False, True] * rounds:
            took, output = run(bench, is_tapped, *arguments)
            require(wanted in output.decode(), work)
            times[is_tapped].append(took)
        print_added(f"`tap`, {work}", times, 50)
