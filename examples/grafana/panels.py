"""The pieces of a Grafana dashboard, as JSON."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

Json = dict[str, Any]
PROMETHEUS: Json = {"type": "prometheus", "uid": "${prometheus}"}
LOKI: Json = {"type": "loki", "uid": "${loki}"}
TEMPO: Json = {"type": "tempo", "uid": "${tempo}"}
GRID_WIDTH = 24


def promql(expr: str, legend: str = "__auto", instant: bool = False) -> Json:
    return {"datasource": PROMETHEUS, "expr": expr, "legendFormat": legend, "instant": instant, "range": not instant}


def logql(expr: str, legend: str = "", instant: bool = True) -> Json:
    return {"datasource": LOKI, "expr": expr, "legendFormat": legend, "queryType": "instant" if instant else "range"}


def panel(kind: str, title: str, width: int, height: int, queries: tuple[Json, ...], unit: str, options: Json) -> Json:
    return {
        "type": kind,
        "title": title,
        "gridPos": {"w": width, "h": height},
        "datasource": queries[0]["datasource"],
        "targets": [{"refId": chr(ord("A") + at), **query} for at, query in enumerate(queries)],
        "fieldConfig": {
            "defaults": {"unit": unit, "noValue": "-", "color": {"mode": "palette-classic-by-name"}},
            "overrides": [],
        },
        "options": options,
    }


def stat(title: str, *queries: Json, unit: str = "short", width: int = 4) -> Json:
    text = "value_and_name" if len(queries) > 1 else "value"
    options = {"reduceOptions": {"calcs": ["lastNotNull"]}, "graphMode": "none", "textMode": text}
    made = panel("stat", title, width, 4, queries, unit, options)
    # Grafana drops the legend of an instant Loki query.
    for target in made["targets"] if len(queries) > 1 else []:
        override(made, target["refId"], "displayName", target["legendFormat"], by="byFrameRefID")
    return made


def graph(title: str, *queries: Json, unit: str = "short", width: int = 12) -> Json:
    options = {"legend": {"showLegend": True, "placement": "bottom"}, "tooltip": {"mode": "multi", "sort": "desc"}}
    made = panel("timeseries", title, width, 8, queries, unit, options)
    made["fieldConfig"]["defaults"]["custom"] = {"fillOpacity": 15, "showPoints": "never"}
    return {**made, "interval": "1m"}


def table(
    title: str, *queries: Json, unit: str = "short", width: int = 8, links: dict[str, list[Json]] | None = None
) -> Json:
    """A column for each label, and one for each query under its legend, sorted by the first."""
    made = panel(
        "table", title, width, 8, queries, unit, {"sortBy": [{"displayName": queries[0]["legendFormat"], "desc": True}]}
    )
    names = {f"Value #{target['refId']}": target["legendFormat"] for target in made["targets"]}
    made["transformations"] = [
        {"id": "merge", "options": {}},
        {
            "id": "organize",
            "options": {"excludeByName": {"Time": True}, "renameByName": {**names, "Value": names["Value #A"]}},
        },
    ]
    for name in names.values():
        if name.lower().endswith("cost"):
            override(made, name, "unit", "currencyUSD")
    for field, targets in (links or {}).items():
        override(made, field, "links", targets)
    return made


def override(made: Json, field: str, key: str, value: object, by: str = "byName") -> None:
    rule = {"matcher": {"id": by, "options": field}, "properties": [{"id": key, "value": value}]}
    made["fieldConfig"]["overrides"].append(rule)


def link(title: str, url: str) -> Json:
    return {"title": title, "url": url, "targetBlank": True}


def row(title: str) -> Json:
    return {"type": "row", "title": title, "collapsed": False, "panels": [], "gridPos": {"w": GRID_WIDTH, "h": 1}}


def dashboard(uid: str, title: str, sources: list[str], filters: dict[str, str], panels: list[Json]) -> Json:
    """`filters` are text boxes for regular expressions. Panels flow from left to right."""
    x = y = bottom = 0
    for number, made in enumerate(panels, 1):
        place = made["gridPos"]
        if x + place["w"] > GRID_WIDTH:
            x, y = 0, bottom
        made |= {"id": number, "gridPos": {**place, "x": x, "y": y}}
        x, bottom = x + place["w"], max(bottom, y + place["h"])
    variables: list[Json] = [
        {"type": "datasource", "name": kind, "label": kind.title(), "query": kind} for kind in sources
    ]
    variables += [
        {"type": "textbox", "name": name, "label": label, "query": ".*", "current": {"text": ".*", "value": ".*"}}
        for name, label in filters.items()
    ]
    return {
        "uid": uid,
        "title": title,
        "tags": ["kimi-otel"],
        "description": "Exact totals come from logs, rates from metrics. Costs are estimates at list prices.",
        "schemaVersion": 41,
        "time": {"from": "now-7d", "to": "now"},
        "templating": {"list": variables},
        "panels": panels,
    }


def either_naming(query: Callable[[str], str]) -> str:
    """Takes a metric's prefix. A function drops the name, which may be all that tells two series apart."""
    return f'label_replace({query("kimi_code")}, "naming", "kimi-code", "", "") or ({query("claude_code")})'
