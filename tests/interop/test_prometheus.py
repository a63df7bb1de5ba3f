"""Prometheus, fed directly and through both example Collectors. A minute lasts half a second here."""

import json
import re
import shutil
import sqlite3
import subprocess
import threading
import time
import urllib.request
from contextlib import ExitStack, closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import yaml
from cases import CASES
from processes import free_port, running
from servers import TOKEN, bridge, prometheus, recorder
from test_dashboards import queries
from tools import BIN, BRIDGE, ROOT

INTERVAL = 0.5
SAMPLES_AFTER_A_CHANGE = 60
DEMO, EXAMPLES = ROOT / "fixtures" / "demo", ROOT / "examples"


def as_of_now(text):
    """A wire's lines, moved in time so that they have just ended."""
    times = re.compile(r'("(?:time|created_at)":)(\d+)')
    shift = time.time_ns() // 10**6 - max(int(number) for _, number in times.findall(text))
    return times.sub(lambda match: f"{match[1]}{int(match[2]) + shift}", text)


def replay(fixture, home, name, change=str):
    """Adds a fixture's sessions to `home` as new ones, and returns their output tokens."""
    tokens = 0
    for number, session in enumerate(sorted(fixture.glob("sessions/*/*"))):
        copy = home / "sessions" / "wd" / f"{name}-{number}"
        copy.mkdir(parents=True)
        shutil.copy(session / "state.json", copy)
        for wire in session.glob("agents/*/wire.jsonl"):
            tokens += append(copy / wire.relative_to(session), change(wire.read_text()))
    return tokens


def append(wire, text):
    wire.parent.mkdir(parents=True, exist_ok=True)
    with wire.open("a") as file:
        file.write(as_of_now(text))
    return sum(r["usage"]["output"] for r in map(json.loads, text.splitlines()) if r["type"] == "usage.record")


def claude_code_request(start, end):
    """Deltas with Claude Code 2.1's names, units and labels."""
    model = {"model": "claude-opus-5-6", "query_source": "main"}
    series = [
        ("token.usage", "tokens", {**model, "type": kind}) for kind in ("input", "output", "cacheRead", "cacheCreation")
    ]
    series += [("cost.usage", "USD", model), ("active_time.total", "s", {"type": "cli"})]
    series += [("lines_of_code.count", "", {"type": "added"}), ("commit.count", "", {})]

    def pairs(labels):
        return [{"key": key, "value": {"stringValue": value}} for key, value in labels.items()]

    def metric(name, unit, labels):
        point = {
            "attributes": pairs({**labels, "session.id": "s"}),
            "startTimeUnixNano": start,
            "timeUnixNano": end,
            "asDouble": 1,
        }
        return {
            "name": f"claude_code.{name}",
            "unit": unit,
            "sum": {"aggregationTemporality": 1, "isMonotonic": True, "dataPoints": [point]},
        }

    group = {
        "resource": {"attributes": pairs({"service.name": "claude-code"})},
        "scopeMetrics": [{"metrics": [metric(*s) for s in series]}],
    }
    return {"resourceMetrics": [group]}


def send_as_claude_code(endpoint, start, end):
    body = json.dumps(claude_code_request(start, end)).encode()
    urllib.request.urlopen(urllib.request.Request(f"{endpoint}/v1/metrics", body, {"Content-Type": "application/json"}))


class Refuser(BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_error(400)


def collectors(stack, folder, store):
    """The gateway in front of the laptop's Collector. Returns the way to each, and a stand-in for Loki and Tempo."""
    rest = stack.enter_context(recorder(folder, token=None))

    def example(name, **variables):
        http = free_port()
        ports = {"HTTP_PORT": str(http), "GRPC_PORT": str(free_port()), "LISTEN_HOST": "127.0.0.1"}
        config = EXAMPLES / "collector" / f"{name}.yaml"
        stack.enter_context(running(BIN / "otelcol", "--config", config, home=folder, port=http, **ports, **variables))
        return f"127.0.0.1:{http}"

    laptop = "http://" + example("laptop", PROMETHEUS_URL=store.otlp, LOKI_URL=rest.http, TEMPO_URL=rest.http)
    certificate = "req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem -subj /CN=gateway"
    extensions = "-addext subjectAltName=IP:127.0.0.1"
    subprocess.run(["openssl", *certificate.split(), *extensions.split()], cwd=folder, check=True, capture_output=True)
    (folder / "token").write_text(TOKEN)
    gateway = example(
        "gateway", TLS_CERT="cert.pem", TLS_KEY="key.pem", TOKEN_FILE="token", QUEUE_DIR="queue", BACKEND_URL=laptop
    )
    variables = {
        "OTEL_EXPORTER_OTLP_ENDPOINT": f"https://{gateway}",
        "OTEL_EXPORTER_OTLP_CERTIFICATE": str(folder / "cert.pem"),
    }
    return {**variables, "KIMI_OTEL_TOKEN": TOKEN, "OTEL_TRACES_EXPORTER": "otlp"}, laptop, rest


@pytest.fixture(scope="module", params=["directly", "through the Collectors"])
def fed(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("prometheus")
    home = folder / ".kimi-code"
    with ExitStack() as stack:
        store = stack.enter_context(prometheus(folder))
        variables, plain, rest = (
            {"OTEL_EXPORTER_OTLP_ENDPOINT": store.otlp, "OTEL_LOGS_EXPORTER": "none"},
            store.otlp,
            None,
        )
        if request.param != "directly":
            variables, plain, rest = collectors(stack, folder, store)

        def start(*flags, **more):
            interval = {"OTEL_METRIC_EXPORT_INTERVAL": str(int(INTERVAL * 1000))}
            return running(BRIDGE, "run", "--project-labels", *flags, home=folder, **interval, **(more or variables))

        shutil.copytree(DEMO, home)
        old = sorted(home.glob("sessions/*/*/agents/main/wire.jsonl"))[0]
        turn = "".join(old.read_text().splitlines(keepends=True)[1:])
        truth = {"resumed": 0}
        for is_killed in (False, True):
            with start() as process:
                for _ in range(2):
                    time.sleep(3 * INTERVAL)
                    truth["resumed"] += append(old, turn)
                time.sleep(INTERVAL / 5)
                if is_killed:
                    process.kill()
        with start():
            truth["one"] = replay(CASES / "a-requests" / "home", home, "one")
            truth["demo"] = replay(DEMO, home, "demo")
            last = time.time_ns()
            for _ in range(SAMPLES_AFTER_A_CHANGE):
                time.sleep(INTERVAL)
                send_as_claude_code(plain, last, last := time.time_ns())

        # A second machine, on which everything that the alerts look for is wrong.
        refuser = stack.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), Refuser))
        threading.Thread(target=refuser.serve_forever, daemon=True).start()
        stack.callback(refuser.shutdown)
        sick = folder / "sick"
        replay(CASES / "c-tools" / "home", sick, "sick-before")
        with start(
            *("--home", sick, "--state-dir", "sick-state", "--signals", "logs,metrics,traces"),
            OTEL_EXPORTER_OTLP_ENDPOINT=plain,
            OTEL_EXPORTER_OTLP_LOGS_ENDPOINT=f"http://127.0.0.1:{refuser.server_port}",
            OTEL_EXPORTER_OTLP_TRACES_ENDPOINT=f"http://127.0.0.1:{free_port()}",
        ):
            time.sleep(3 * INTERVAL)
            replay(CASES / "a-plain-env" / "home", sick, "sick-unpriced")
            replay(
                CASES / "c-tools" / "home", sick, "sick-changed", lambda text: text.replace("usage.record", "usage.v2")
            )
            with closing(sqlite3.connect(folder / "sick-state" / "journal.sqlite")) as journal, journal:
                journal.execute("INSERT INTO set_aside VALUES ('event', 1, ?)", [time.time_ns() // 10**6])
            time.sleep(4 * INTERVAL)
        yield store, truth, old.parents[2].name, rest


def test_increase_is_within_2_percent_and_history_draws_no_spike(fed):
    store, truth, resumed, _ = fed

    def increase(sessions):
        (result,) = store.query(f'sum(increase(kimi_code_token_usage_tokens_total{{type="output", {sessions}}}[10m]))')
        return float(result["value"][1])

    assert increase('session_id="one-0"') == pytest.approx(truth["one"], rel=0.02)
    assert increase(f'session_id="{resumed}"') == pytest.approx(truth["resumed"], rel=0.02)
    assert increase('session_id!~"sick.*"') == pytest.approx(sum(truth.values()), rel=0.02)
    (samples,) = store.query('count_over_time(kimi_code_api_request_count_total{session_id="one-0"}[10m])')
    assert int(samples["value"][1]) <= SAMPLES_AFTER_A_CHANGE + 10


def test_every_query_of_the_dashboards_returns_data(fed):
    """`test_spending.py` has a stand-in."""
    for expr in (expr for expr in queries("prometheus") if "stand_in" not in expr):
        assert any(result["value"][1] != "NaN" for result in fed[0].query(expr)), expr


def test_every_alert_fires_for_a_sick_machine_or_a_silent_one(fed):
    group, _spending = yaml.safe_load((EXAMPLES / "stack" / "alerts.yaml").read_text())["groups"]
    for rule in group["rules"]:
        if rule["alert"] == "KimiOtelOutdated":
            ours = bridge(ROOT, "--version").split()[1]
            assert not fed[0].query(rule["expr"])
            assert len(fed[0].query(rule["expr"].replace("0[.]1[.].*", ours))) == 2
            continue
        is_silence = rule["alert"] == "KimiOtelSilent"
        assert len(fed[0].query(rule["expr"])) == (0 if is_silence else 1), rule["alert"]
        assert len(fed[0].query(rule["expr"], time=time.time() + 5 * 86400)) == (2 if is_silence else 0), rule["alert"]


def test_logs_and_traces_pass_through_the_example_collectors(fed):
    if fed[3] is None:
        pytest.skip("Prometheus takes only metrics")
    calls = {call["log.record.uid"] for call in fed[3].calls()}
    chats = {span["spanId"] for span in fed[3].items("Spans", "spans") if span["name"].startswith("chat")}
    assert len(calls) == len(chats) > 66
