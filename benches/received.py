"""Reads the sink's requests, once the clock has stopped."""

from __future__ import annotations

import gzip
from collections import Counter
from collections.abc import Iterable
from typing import Any

from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from sink import Request

CALL = "kimi_code.api_request"


def unzipped(request: Request) -> bytes:
    return gzip.decompress(request.body) if request.body.startswith(b"\x1f\x8b") else request.body


def log_records(request: Request) -> list[Any]:
    groups = ExportLogsServiceRequest.FromString(unzipped(request)).resource_logs
    return [record for group in groups for scope in group.scope_logs for record in scope.log_records]


def model_and_output(record: Any) -> tuple[str, int]:
    model, output = None, None
    for pair in record.attributes:
        if pair.key == "model":
            model = pair.value.string_value
        elif pair.key == "output_tokens":
            output = pair.value.int_value
        if model is not None and output is not None:
            return model, output
    raise ValueError(f"a call without its model or output: {record}")


class Received:
    def __init__(self, requests: Iterable[Request]) -> None:
        self.by_model: dict[str, tuple[int, int]] = {}
        self.events: Counter[str] = Counter()
        self.chat_spans = 0
        self.is_oldest_first = True
        self._newest = 0
        self._series: dict[frozenset[tuple[str, str]], float] = {}
        for request in requests:
            if "logs" in request.path:
                self._add_logs(request)
            elif "metrics" in request.path:
                self._add_metrics(request)
            else:
                self._add_spans(request)

    @property
    def counted_calls(self) -> int:
        return int(sum(self._series.values()))

    def _add_logs(self, request: Request) -> None:
        records = log_records(request)
        times = [record.time_unix_nano for record in records]
        self.is_oldest_first &= min(times, default=self._newest) >= self._newest
        self._newest = max(times, default=self._newest)
        for record in records:
            name = record.body.string_value
            self.events[name] += 1
            if name == CALL:
                model, output = model_and_output(record)
                calls, outputs = self.by_model.get(model, (0, 0))
                self.by_model[model] = calls + 1, outputs + output

    def _add_metrics(self, request: Request) -> None:
        for group in ExportMetricsServiceRequest.FromString(unzipped(request)).resource_metrics:
            for metric in (metric for scope in group.scope_metrics for metric in scope.metrics):
                for point in metric.sum.data_points if metric.name == f"{CALL}.count" else ():
                    labels = frozenset((pair.key, pair.value.string_value) for pair in point.attributes)
                    self._series[labels] = point.as_double or point.as_int

    def _add_spans(self, request: Request) -> None:
        for group in ExportTraceServiceRequest.FromString(unzipped(request)).resource_spans:
            self.chat_spans += sum(span.name.startswith("chat ") for scope in group.scope_spans for span in scope.spans)
