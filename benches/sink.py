"""An OTLP endpoint on loopback. It shares the cores with what is timed, so it decodes nothing."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

import grpc


@dataclass(frozen=True)
class Request:
    # A URL's path, or a gRPC method.
    path: str
    body: bytes
    arrived: float


class Link:
    """A round trip, and one uplink that all connections share."""

    SLICE = 64 * 1024

    def __init__(self, round_trip: float, bits_per_second: float) -> None:
        self.round_trip, self._seconds_per_byte = round_trip, 8 / bits_per_second
        self._lock, self._free_at = threading.Lock(), 0.0

    def carry(self, read: Callable[[int], bytes], size: int) -> bytes:
        """Takes turns with other connections, a slice at a time."""
        # Reckoning from here, and not from each waking, keeps late wakings from adding up.
        began, slices = time.perf_counter(), []
        for offset in range(0, size, self.SLICE):
            slices.append(read(min(self.SLICE, size - offset)))
            with self._lock:
                done = self._free_at = max(self._free_at, began) + len(slices[-1]) * self._seconds_per_byte
            time.sleep(max(0, done - time.perf_counter()))
        time.sleep(self.round_trip)
        return b"".join(slices)


class Sink:
    def __init__(self) -> None:
        # These two are for HTTP only.
        self.link: Link | None = None
        self.takes_traces = True
        self.listener: Callable[[Request], None] | None = None
        self.http = f"http://127.0.0.1:{self._serve_http()}"
        self.grpc = f"http://127.0.0.1:{self._serve_grpc()}"

    @contextmanager
    def listening(self, listener: Callable[[Request], None]) -> Iterator[None]:
        self.listener = listener
        try:
            yield
        finally:
            self.listener = None

    def receive(self, path: str, body: bytes) -> None:
        if listener := self.listener:
            listener(Request(path, body, time.perf_counter()))

    def _serve_http(self) -> int:
        sink = self

        class Handler(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"
            disable_nagle_algorithm = True

            def handle(self) -> None:
                if sink.link:
                    # TCP's handshake.
                    time.sleep(sink.link.round_trip)
                super().handle()

            def do_POST(self) -> None:
                size, link = int(self.headers["Content-Length"]), sink.link
                body = link.carry(self.rfile.read, size) if link else self.rfile.read(size)
                if "traces" in self.path and not sink.takes_traces:
                    self.wfile.write(b"HTTP/1.1 404 Not Found\r\nContent-Length: 0\r\n\r\n")
                elif len(body) == size:
                    sink.receive(self.path, body)
                    self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n")

        server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        return server.server_port

    def _serve_grpc(self) -> int:
        sink = self

        class AnyMethod:
            def service(self, details: Any) -> Any:
                def export(body: bytes, _: object) -> bytes:
                    sink.receive(details.method, body)
                    return b""

                return grpc.unary_unary_rpc_method_handler(export)

        self._grpc = grpc.server(ThreadPoolExecutor(3), handlers=[AnyMethod()])
        port: int = self._grpc.add_insecure_port("127.0.0.1:0")
        self._grpc.start()
        return port
