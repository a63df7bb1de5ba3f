"""An OTLP endpoint on loopback that acknowledges and discards, or keeps what it gets for checking."""

from __future__ import annotations

import gzip
import threading
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

import grpc
from google.protobuf import json_format
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest


class Sink:
    def __init__(self) -> None:
        self.delay = 0.0
        # Called with each request's path and its body, as protobuf or JSON.
        self.listener: Callable[[str, bytes], None] | None = None
        self.http = f"http://127.0.0.1:{self._serve_http()}"
        self.grpc = f"http://127.0.0.1:{self._serve_grpc()}"

    def _receive(self, path: str, body: bytes) -> None:
        if self.listener:
            self.listener(path, gzip.decompress(body) if body.startswith(b"\x1f\x8b") else body)
        time.sleep(self.delay)

    def _serve_http(self) -> int:
        receive = self._receive

        class Handler(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"
            disable_nagle_algorithm = True

            def do_POST(self) -> None:
                receive(self.path, self.rfile.read(int(self.headers["Content-Length"])))
                self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n")

        server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        return server.server_port

    def _serve_grpc(self) -> int:
        receive = self._receive

        class AnyMethod:
            def service(self, details: Any) -> Any:
                def export(body: bytes, _: object) -> bytes:
                    receive(details.method, body)
                    return b""

                return grpc.unary_unary_rpc_method_handler(export)

        self._grpc = grpc.server(ThreadPoolExecutor(3), handlers=[AnyMethod()])
        port: int = self._grpc.add_insecure_port("127.0.0.1:0")
        self._grpc.start()
        return port


def tally(path: str, body: bytes, totals: Counter[str]) -> None:
    """Adds up a request's calls as records, counters or spans. History gives each series one point."""

    def decode(request: Any) -> Any:
        return json_format.Parse(body, request) if body.startswith(b"{") else request.FromString(body)

    if "logs" in path:
        for record in decode(ExportLogsServiceRequest()).resource_logs[0].scope_logs[0].log_records:
            if record.body.string_value == "kimi_code.api_request":
                totals["calls"] += 1
                totals["output"] += next(a.value.int_value for a in record.attributes if a.key == "output_tokens")
    elif "metrics" in path:
        for metric in decode(ExportMetricsServiceRequest()).resource_metrics[0].scope_metrics[0].metrics:
            if metric.name == "kimi_code.api_request.count":
                totals["counted"] += int(sum(point.as_double for point in metric.sum.data_points))
    else:
        totals["chats"] += body.count(b"gen_ai.usage.input_tokens")
