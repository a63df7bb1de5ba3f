"""What it cost, from Prometheus alone: live sessions, short jobs and a late price, beside Claude Code."""

import json
import os
import re
import shutil
import time
import urllib.request
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import pytest
import spending
import yaml
from processes import running, wait_until
from servers import Prometheus, bridge, configure, prometheus
from test_dashboards import filled
from test_prometheus import CASES, DEMO, EXAMPLES, claude_code_request, replay
from tools import BRIDGE, ROOT

JOBS = 20
LATE_PRICE = "[prices.new-model]\nlike = 'kimi-k3'"
TOKEN_KEYS = ("input_tokens", "output_tokens", "cache_read_tokens", "cache_creation_tokens")
CAPTURE = Path(os.environ.get("KIMI_OTEL_CLAUDE_CAPTURE", ROOT / "no-capture"))


@dataclass
class Month:
    store: Prometheus
    # By person and model.
    costs: Counter[tuple[str, str]]
    tokens: Counter[tuple[str, str]]
    claude_cost: float
    began: float
    halfway: float
    ended: float

    def panel(self, title, legend=None, start=None, end=None):
        """One query of the dashboard, by the value of its label."""
        (panel,) = (panel for panel in spending.spending()["panels"] if panel["title"] == title)
        (target,) = (target for target in panel["targets"] if legend in (None, target["legendFormat"]))
        start, end = start or self.began, end or self.ended
        expr = filled(target["expr"].replace("$__range", f"{round((end - start) * 1000)}ms"))
        results = self.store.query(expr, time=end)
        return {"".join(result["metric"].values()): float(result["value"][1]) for result in results}


def send_as_claude_code(endpoint):
    """A recording of Claude Code if there is one, as of now. Returns its cost."""
    text = CAPTURE.read_text() if CAPTURE.is_file() else json.dumps(claude_code_request(1, 10**9))
    times = re.compile(r'(imeUnixNano": ?"?)(\d+)')
    shift = time.time_ns() - max(int(number) for _, number in times.findall(text))
    text = times.sub(lambda match: f"{match[1]}{int(match[2]) + shift}", text)
    headers = {"Content-Type": "application/json"}
    urllib.request.urlopen(urllib.request.Request(f"{endpoint}/v1/metrics", text.encode(), headers))
    scopes = (scope for group in json.loads(text)["resourceMetrics"] for scope in group["scopeMetrics"])
    costs = (metric for scope in scopes for metric in scope["metrics"] if metric["name"].endswith("cost.usage"))
    return sum(point["asDouble"] for metric in costs for point in metric["sum"]["dataPoints"])


def spend_quota(text):
    error = {"code": "provider.auth_error", "message": "usage limit reached", "details": {"statusCode": 403}}
    last = json.loads(text.splitlines()[-1])["time"]
    ended = {"type": "turn.ended", "reason": "failed", "error": error, "time": last}
    return text + json.dumps(ended, separators=(",", ":")) + "\n"


@pytest.fixture(scope="module")
def month(tmp_path_factory):
    folder = tmp_path_factory.mktemp("spending")
    costs, tokens = Counter(), Counter()

    def add_report(person, user, *flags):
        for row in json.loads(bridge(user, "report", "--by", "model", "--json", *flags))["rows"]:
            costs[person, row["model"]] += row["cost_usd"]
            tokens[person, row["model"]] += sum(row[key] for key in TOKEN_KEYS)

    with prometheus(folder) as store:
        began = round(time.time(), 3)
        alone = {"OTEL_EXPORTER_OTLP_ENDPOINT": store.otlp, "OTEL_LOGS_EXPORTER": "none"}
        laptop = folder / "laptop"
        home = laptop / ".kimi-code"
        shutil.copytree(DEMO, home)
        history = json.loads(bridge(laptop, "report", "--json"))["totals"]

        def has_all(metric, total):
            results = store.query(f"sum(kimi_code_{metric})")
            return results and float(results[0]["value"][1]) == pytest.approx(total)

        def catch_up():
            totals = json.loads(bridge(laptop, "report", "--json"))["totals"]
            wait_until(lambda: has_all("api_request_count_total", totals["calls"]), "the calls")
            wait_until(lambda: has_all(spending.COST, totals["cost_usd"]), "their cost")

        variables = {"OTEL_METRIC_EXPORT_INTERVAL": "500", "OTEL_RESOURCE_ATTRIBUTES": "team.id=shop", **alone}
        configure(laptop, "")
        with running(BRIDGE, "run", "--project-labels", "--user-email", "ada@example.com", home=laptop, **variables):
            catch_up()
            replay(CASES / "c-tools" / "home", home, "live", spend_quota)
            replay(CASES / "c-tools" / "home", home, "late", lambda text: text.replace("kimi-k2.5", "new-model"))
            catch_up()
            halfway = round(time.time(), 3)
            configure(laptop, LATE_PRICE)
            catch_up()
        assert history["cost_usd"] > 0
        add_report("ada@example.com", laptop, "--since", "1h")

        for number in range(JOBS):
            job = folder / f"job-{number}"
            replay(CASES / "c-subagent-parallel" / "home", job / ".kimi-code", f"job-{number}")
            for command in (["init", "--yes"], ["export", "--final"]):
                bridge(job, *command, KIMI_OTEL_USER_ID="ci", OTEL_EXPORTER_OTLP_ENDPOINT=store.otlp)
            add_report("ci", job)
        claude_cost = send_as_claude_code(store.otlp)
        wait_until(lambda: store.query("claude_code_cost_usage_USD_total"), "Claude Code's cost")
        yield Month(store, costs, tokens, claude_cost, began, halfway, round(time.time() + 1, 3))


def by(position, amounts):
    sums = Counter()
    for key, amount in amounts.items():
        sums[key[position]] += amount
    return sums


def without_zeros(amounts):
    return {key: amount for key, amount in amounts.items() if amount}


def test_the_totals_equal_the_reports(month):
    assert month.costs["ada@example.com", "new-model"] > 0
    for title, position in (("People", 0), ("Models", 1)):
        for what, amounts in (("cost", month.costs), ("tokens", month.tokens)):
            assert without_zeros(month.panel(title, f"Kimi Code {what}")) == pytest.approx(by(position, amounts))
    people = by(0, month.costs)
    assert month.panel("Teams", "Kimi Code cost") == pytest.approx(
        {"shop": people["ada@example.com"], "": people["ci"]}
    )
    assert month.panel("Projects", "Kimi Code cost")["project"] == pytest.approx(people["ada@example.com"])
    assert month.panel("Cost", "Kimi Code") == pytest.approx({"": month.costs.total()})
    assert month.panel("Cost", "Claude Code") == pytest.approx({"": month.claude_cost})
    assert month.panel("Stand-in cost") == pytest.approx({"": month.costs["ada@example.com", "new-model"]})


def test_ranges_add_up_wherever_they_are_cut(month):
    for step in range(1, 40):
        cut = round(month.began + (month.ended - month.began) * step / 40, 3)
        for agent, whole in zip(spending.AGENTS, (month.costs.total(), month.claude_cost), strict=True):
            parts = (month.panel("Cost", agent, end=cut), month.panel("Cost", agent, start=cut))
            assert sum(part.get("", 0) for part in parts) == pytest.approx(whole)


def test_a_late_price_shows_from_when_it_came(month):
    assert "new-model" not in month.panel("Models", "Kimi Code cost", end=month.halfway)
    late = month.panel("Models", "Kimi Code cost", start=month.halfway)["new-model"]
    assert late == pytest.approx(month.costs["ada@example.com", "new-model"])


def test_a_plain_increase_over_short_jobs_is_within_5_percent(month):
    query = 'sum(increase(kimi_code_cost_usage_USD_total{user_id="ci"}[1h]))'
    (result,) = month.store.query(query, time=month.ended + 600)
    assert float(result["value"][1]) == pytest.approx(by(0, month.costs)["ci"], rel=0.05)


def alerts():
    groups = yaml.safe_load((EXAMPLES / "stack" / "alerts.yaml").read_text())["groups"]
    return {rule["alert"]: rule["expr"] for group in groups for rule in group["rules"]}


def test_the_alerts_tell_of_a_budget_and_a_quota_and_not_of_finished_jobs(month):
    rules = alerts()

    def firing(expr, later=0):
        return month.store.query(expr, time=month.ended + later)

    (silent,) = firing(rules["KimiOtelSilent"], later=5 * 86400)
    (spent,) = firing(rules["KimiCodeQuotaSpent"])
    assert silent["metric"]["user_email"] == spent["metric"]["person"] == "ada@example.com"
    assert not firing(rules["KimiCodeQuotaSpent"], later=7200)
    assert not firing(rules["KimiCodeOverBudget"])
    over = firing(re.sub(r"> \d+\s*$", "> 0", rules["KimiCodeOverBudget"]))
    assert sorted(float(result["value"][1]) for result in over) == pytest.approx(sorted(by(0, month.costs).values()))


def test_a_person_has_one_total_over_machines_and_namings(tmp_path):
    with prometheus(tmp_path) as store:
        began = round(time.time(), 3)
        variables = {"OTEL_EXPORTER_OTLP_ENDPOINT": store.otlp, "OTEL_LOGS_EXPORTER": "none"}
        machines = [tmp_path / "laptop", tmp_path / "desktop"]
        for machine in machines:
            replay(CASES / "c-tools" / "home", machine / ".kimi-code", "first")
            for naming in ("kimi-code", "claude-code"):
                settings = "user_email = 'a@b.test'\nservice_name = 'agents'\nsession_ids_in_metrics = false"
                configure(machine, f"{settings}\nnaming = '{naming}'")
                replay(CASES / "c-tools" / "home", machine / ".kimi-code", naming)
                bridge(machine, "export", "--final", **variables)
        cost = sum(json.loads(bridge(machine, "report", "--json"))["totals"]["cost_usd"] for machine in machines)
        month = Month(store, Counter(), Counter(), 0, began, began, round(time.time() + 1, 3))
        assert month.panel("People", "Kimi Code cost") == pytest.approx({"a@b.test": cost})
        (over,) = store.query(re.sub(r"> \d+\s*$", "> 0", alerts()["KimiCodeOverBudget"]), time=month.ended)
        assert float(over["value"][1]) == pytest.approx(cost)
