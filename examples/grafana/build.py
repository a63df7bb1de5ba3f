"""Writes the dashboards in `dashboards/`. Edit this, not them."""

from __future__ import annotations

import json
from dataclasses import dataclass
from pathlib import Path

from panels import TEMPO, Json, dashboard, either_naming, graph, link, logql, override, panel, promql, row, stat, table
from spending import STAND_IN, spending

VIEWER = "http://127.0.0.1:4380/session/${__data.fields.session_id}"
THIS_SESSION = (
    "/d/kimi-code?${__url_time_range}&${prometheus:queryparam}&${loki:queryparam}&${tempo:queryparam}"
    "&var-session=${__data.fields.session_id}"
)
SERVICES = '{service_name=~"kimi-code|claude-code|claude-code-desktop"}'
PERSON = "label_format person=`{{ or .user_email .user_id }}`"
INPUTS = ("input_tokens", "cache_read_tokens", "cache_creation_tokens")


@dataclass(frozen=True)
class Agent:
    """Queries for one agent. `app_name` finds Kimi Code under either `--naming`."""

    name: str
    matchers: tuple[str, ...]

    def events(self, event: str, *more: str) -> str:
        return " | ".join([SERVICES, f'event_name=~"{event}"', *self.matchers, *more])

    def count(self, event: str, *more: str, by: str = "app_name") -> str:
        return f"sum by ({by}) (count_over_time({self.events(event, *more)} | keep {by} [$__range]))"

    def total(self, field: str, *more: str, by: str = "app_name") -> str:
        """A cost that came after its call has a record of its own."""
        event = "api_request|cost_adjustment" if field == "cost_usd" else "api_request"
        values = f'{self.events(event, *more)} | keep {by}, {field} | unwrap {field} | __error__=""'
        return f"sum by ({by}) (sum_over_time({values} [$__range]))"

    def unpriced(self, *more: str, by: str = "app_name") -> str:
        """Less those that have been made up for."""
        sent = self.count("api_request", *more, 'cost_source="none"', by=by)
        made_up = self.count("cost_adjustment", *more, by=by)
        return f"({sent} - {made_up} > 0) or ({sent} unless {made_up})"

    def all_input(self) -> str:
        return f"({' + '.join(self.total(field) for field in INPUTS)})"

    def rate(self, metric: str, *more: str, by: str = "", shared: bool = False) -> str:
        """Per hour. A `shared` metric has no session label."""
        matchers = [matcher for matcher in self.matchers if not (shared and matcher.startswith("session_id"))]
        labels = ", ".join([*matchers, *more])
        rates = either_naming(lambda prefix: f"rate({prefix}_{metric}{{{labels}}}[$__rate_interval])")
        return f"3600 * sum by ({by}) ({rates})"

    def cache_hit_rate(self) -> str:
        tokens = "token_usage_tokens_total"
        read, sent = (self.rate(tokens, kinds) for kinds in ('type="cacheRead"', 'type!="output"'))
        return f"({read}) / ({sent})"


def quantiles(title: str, histogram: str) -> Json:
    buckets = f'{histogram}_seconds_bucket{{app_name="kimi-code", user_email=~"$user", project_name=~"$project"}}'
    rates = f"sum by (le, gen_ai_request_model) (rate({buckets}[$__rate_interval]))"
    queries = [promql(f"histogram_quantile(0.{p}, {rates})", f"{{{{gen_ai_request_model}}}} p{p}") for p in (50, 95)]
    return graph(title, *queries, unit="s")


def latest_calls(kimi: Agent) -> Json:
    made = panel("table", "Latest calls", 24, 10, (logql(kimi.events("api_request"), instant=False),), "none", {})
    columns = [
        "Time",
        "model",
        "agent_id",
        *INPUTS,
        "output_tokens",
        "cost_usd",
        "cost_source",
        "session_id",
        "log_record_uid",
    ]
    numbers = [{"targetField": name, "destinationType": "number"} for name in columns[3:8]]
    made["transformations"] = [
        {"id": "extractFields", "options": {"source": "labels", "format": "json"}},
        {"id": "filterFieldsByName", "options": {"include": {"names": columns}}},
        {"id": "convertFieldType", "options": {"conversions": numbers}},
    ]
    viewer = link("Request and response, in kimi-otel view", VIEWER + "/call/${__data.fields.log_record_uid}")
    override(made, "log_record_uid", "links", [viewer])
    return made


def in_depth() -> Json:
    filters = ('user_email=~"$user"', 'project_name=~"$project"', 'session_id=~"$session"')
    kimi = Agent("Kimi Code", ('app_name="kimi-code"', *filters))

    def breakdown(title: str, by: str, *more: str, width: int = 12, links: dict[str, list[Json]] | None = None) -> Json:
        queries = (
            logql(kimi.total("cost_usd", *more, by=by), "Cost"),
            logql(kimi.count("api_request", *more, by=by), "Calls"),
            logql(kimi.total("output_tokens", *more, by=by), "Output tokens"),
            logql(kimi.total("cost_usd", *more, STAND_IN, by=by), "Stand-in cost"),
            logql(kimi.unpriced(*more, by=by), "Unpriced calls"),
        )
        return table(title, *queries, width=width, links=links)

    def health(title: str, gauge: str) -> Json:
        return stat(title, promql(f'sum(kimi_otel_{gauge}{{user_email=~"$user"}})', instant=True))

    records = " | ".join([SERVICES, *kimi.matchers])
    traces = '{ span.app.name = "kimi-code" && span.session.id =~ "$session" && name =~ "invoke_agent.*" }'
    session_links = [
        link("Its logs", THIS_SESSION + "&viewPanel=panel-{logs}"),
        link("Its traces", THIS_SESSION + "&viewPanel=panel-{traces}"),
        link("Everything about it", THIS_SESSION),
        link("In kimi-otel view", VIEWER),
    ]
    panels = [
        stat("Cost, at list prices", logql(kimi.total("cost_usd")), unit="currencyUSD"),
        stat("Unpriced calls", logql(f"sum({kimi.unpriced()}) or vector(0)")),
        stat("Calls", logql(kimi.count("api_request"))),
        stat("Input tokens, with cache", logql(kimi.all_input())),
        stat("Output tokens", logql(kimi.total("output_tokens"))),
        stat("Cache hit rate", logql(f"{kimi.total('cache_read_tokens')} / {kimi.all_input()}"), unit="percentunit"),
        graph("Tokens an hour", promql(kimi.rate("token_usage_tokens_total", by="type"), "{{type}}"), width=8),
        graph(
            "Cost an hour",
            promql(kimi.rate("cost_usage_USD_total", by="model"), "{{model}}"),
            unit="currencyUSD",
            width=8,
        ),
        graph("Cache hit rate", promql(kimi.cache_hit_rate(), "cache hit rate"), unit="percentunit", width=8),
        row("Where it goes"),
        breakdown("People", "person", PERSON),
        breakdown("Models", "model"),
        breakdown("Projects (with --project-labels)", "project_name"),
        breakdown("Subagents", "agent_name", 'agent_id!="main"'),
        row("Tools, errors and latency"),
        graph(
            "Tool calls an hour",
            promql(kimi.rate("tool_count_total", by="tool_name", shared=True), "{{tool_name}}"),
            width=8,
        ),
        table(
            "Tools",
            logql(kimi.count("tool_result", by="tool_name"), "Calls"),
            logql(kimi.count("tool_result", 'success="false"', by="tool_name"), "Failed"),
        ),
        table("API errors", logql(kimi.count("api_error", by="model, error_kind, error, status_code"), "Errors")),
        quantiles("Call duration", "gen_ai_client_inference_duration"),
        quantiles("Time to first token", "gen_ai_client_inference_time_to_first_chunk"),
        row("Sessions"),
        breakdown("Sessions", "session_id", width=24, links={"session_id": session_links}),
        latest_calls(kimi),
        logs := panel(
            "logs",
            "Logs",
            12,
            10,
            (logql(records, instant=False),),
            "none",
            {"showTime": True, "enableLogDetails": True},
        ),
        turns := panel(
            "table", "Turns", 12, 10, ({"datasource": TEMPO, "queryType": "traceql", "query": traces},), "none", {}
        ),
        row("Bridge health"),
        stat("Machines", promql('count(kimi_otel_wires{user_email=~"$user"})', instant=True)),
        health("Queued", "queued"),
        health("Refused", "refused"),
        health("Skipped lines", "skipped_lines"),
        health("Format changes", "format_changes"),
        health("Unreadable files", "unreadable_files"),
    ]
    filter_labels = {"user": "User email", "project": "Project", "session": "Session"}
    made = dashboard("kimi-code", "Kimi Code", ["prometheus", "loki", "tempo"], filter_labels, panels)
    for each in session_links:
        each["url"] = each["url"].replace("{logs}", str(logs["id"])).replace("{traces}", str(turns["id"]))
    return made


def side_by_side() -> Json:
    kimi = Agent("Kimi Code", ('app_name="kimi-code"', 'user_email=~"$user"'))
    agents = (kimi, Agent("Claude Code", ('app_name!="kimi-code"', 'user_email=~"$user"')))

    def hourly(title: str, metric: str, *more: str, unit: str = "short") -> Json:
        return graph(title, *(promql(agent.rate(metric, *more), agent.name) for agent in agents), unit=unit, width=8)

    def breakdown(agent: Agent, title: str, by: str, *more: str) -> Json:
        queries = [
            logql(agent.total("cost_usd", *more, by=by), "Cost"),
            logql(agent.count("api_request", *more, by=by), "Calls"),
        ]
        if agent is kimi:
            queries.insert(1, logql(agent.total("cost_usd", *more, STAND_IN, by=by), "Stand-in cost"))
        queries += [logql(agent.total(field, *more, by=by), field) for field in (*INPUTS, "output_tokens")]
        return table(f"{agent.name}'s {title}", *queries, width=12)

    panels = [
        stat("Cost", *(logql(a.total("cost_usd"), a.name) for a in agents), unit="currencyUSD", width=8),
        stat(
            "Kimi Code calls with no price",
            logql(f"sum({kimi.unpriced()}) or vector(0)"),
        ),
        stat("Stand-in cost", logql(f"sum({kimi.total('cost_usd', STAND_IN)}) or vector(0)"), unit="currencyUSD"),
        stat("Calls", *(logql(a.count("api_request"), a.name) for a in agents), width=8),
        stat("Input tokens, with cache", *(logql(a.all_input(), a.name) for a in agents), width=6),
        stat("Output tokens", *(logql(a.total("output_tokens"), a.name) for a in agents), width=6),
        stat("Prompts", *(logql(a.count("user_prompt"), a.name) for a in agents), width=6),
        stat("API errors", *(logql(f"sum({a.count('api_error')}) or vector(0)", a.name) for a in agents), width=6),
        hourly("Cost an hour", "cost_usage_USD_total", unit="currencyUSD"),
        hourly("Tokens an hour", "token_usage_tokens_total"),
        graph("Cache hit rate", *(promql(a.cache_hit_rate(), a.name) for a in agents), unit="percentunit", width=8),
        hourly("Active time an hour", "active_time_seconds_total", 'type="cli"', unit="s"),
        hourly("Lines added an hour", "lines_of_code_count_total", 'type="added"'),
        hourly("Commits an hour", "commit_count_total"),
        *(breakdown(agent, "people", "person", PERSON) for agent in agents),
        *(breakdown(agent, "models", "model") for agent in agents),
    ]
    return dashboard(
        "kimi-and-claude", "Kimi Code beside Claude Code", ["prometheus", "loki"], {"user": "User email"}, panels
    )


def dashboards() -> dict[Path, str]:
    folder = Path(__file__).parent / "dashboards"
    every = (in_depth(), side_by_side(), spending())
    return {folder / f"{made['uid']}.json": json.dumps(made, indent=1) + "\n" for made in every}


if __name__ == "__main__":
    for path, text in dashboards().items():
        path.write_text(text)
