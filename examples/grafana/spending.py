"""The dashboard that needs only Prometheus. Its totals are differences of samples, with no extrapolation."""

from __future__ import annotations

from panels import Json, dashboard, either_naming, graph, promql, stat, table

COST, TOKENS = "cost_usage_USD_total", "token_usage_tokens_total"
FILTERS = ('user_email=~"$user"', 'team_id=~"$team"', 'project_name=~"$project"', 'model=~"$model"')
PARTS = (("cost", COST), ("tokens", TOKENS))
STAND_IN = 'cost_source="stand_in"'
AGENTS = ("Kimi Code", "Claude Code")


def of_kimi(series: str, span: str) -> str:
    """Each series' rise. Ours never fall, and open with their previous value after any pause."""
    before = f"last_over_time({series}[1d] offset {span}) or min_over_time({series}[{span}])"
    return f"max_over_time({series}[{span}]) - ({before})"


def of_claude(series: str, span: str) -> str:
    """Claude Code's first sample is already a rise. A series that began again from zero can only be estimated."""
    highest, lowest = (f"{end}_over_time({series}[{span}])" for end in ("max", "min"))
    restarted = f"increase({series}[{span}]) and resets({series}[{span}]) > 0"
    continued = f"{highest} - (last_over_time({series}[7d] offset {span}) <= {lowest})"
    return f"({restarted}) or ({continued}) or {highest}"


def rises(agent: str, metric: str, *more: str, span: str = "$__range") -> str:
    """`app_name` finds Kimi Code under either `--naming`."""
    is_kimi = agent == AGENTS[0]
    app = 'app_name="kimi-code"' if is_kimi else 'app_name!="kimi-code"'
    labels = "{" + ", ".join([app, *FILTERS, *more]) + "}"
    if not is_kimi:
        return of_claude(f"claude_code_{metric}{labels}", span)
    return either_naming(lambda prefix: of_kimi(f"{prefix}_{metric}{labels}", span))


def total(agent: str, metric: str, *more: str, by: str = "") -> str:
    each = rises(agent, metric, *more)
    if by == "person":
        for label in ("user_id", "user_email"):
            each = f'label_replace({each}, "person", "$1", "{label}", "(.+)")'
    return f"sum by ({by}) ({each})"


def breakdown(title: str, by: str) -> Json:
    columns = {f"{agent} {what}": total(agent, metric, by=by) for what, metric in PARTS for agent in AGENTS}
    columns["Stand-in cost"] = total(AGENTS[0], COST, STAND_IN, by=by)
    queries = ({**promql(expr, name, instant=True), "format": "table"} for name, expr in columns.items())
    return table(title, *queries, width=12)


def spending() -> Json:
    def both(title: str, metric: str, unit: str) -> Json:
        queries = (promql(total(agent, metric), agent, instant=True) for agent in AGENTS)
        return stat(title, *queries, unit=unit, width=8)

    stand_in = promql(f"{total(AGENTS[0], COST, STAND_IN)} or vector(0)", instant=True)
    unpriced = 'sum(last_over_time(kimi_otel_unpriced_calls{user_email=~"$user", team_id=~"$team"}[$__range]))'
    steps = (promql(f"sum({rises(agent, COST, span='$__interval')})", agent) for agent in AGENTS)
    panels = [
        both("Cost", COST, "currencyUSD"),
        both("Tokens, with cache", TOKENS, "short"),
        stat("Stand-in cost", stand_in, unit="currencyUSD"),
        stat("Unpriced calls, of any age", promql(unpriced, instant=True)),
        graph("Cost in each step", *steps, unit="currencyUSD", width=24) | {"interval": "1h"},
        breakdown("People", "person"),
        breakdown("Teams", "team_id"),
        breakdown("Projects", "project_name"),
        breakdown("Models", "model"),
    ]
    filters = {"user": "User email", "team": "Team", "project": "Project", "model": "Model"}
    made = dashboard("spending", "Spending", ["prometheus"], filters, panels)
    about = "From metrics alone, which begin when the bridge does. Costs are estimates at list prices."
    return made | {"description": about}
