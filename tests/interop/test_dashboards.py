"""What can be checked without Grafana or Loki: the schema, and LogQL's syntax and labels."""

import json
import re

import build
from tools import CACHE, ROOT, run

GRAFANA = CACHE / "grafana"
SPANS = {"$__rate_interval": "10m", "$__range": "1h", "$__interval": "1h"}
VALUES = SPANS | dict.fromkeys(("$user", "$team", "$project", "$model", "$session"), ".*")

# JSON has strings where the schema has enums, and Grafana fills in the fields that a dashboard leaves out.
TYPES = """
import type { Dashboard } from "@grafana/schema";
type Loose<T> = T extends string ? `${T}` : T extends (infer U)[] ? Loose<U>[]
  : T extends object ? { [K in keyof T]?: Loose<T[K]> } : T;
"""
PARSE_LOGQL = """
const { parser } = require("@grafana/lezer-logql");
for (const query of JSON.parse(process.argv[1])) {
  parser.parse(query).iterate({ enter(node) { if (node.type.isError) throw new Error(`at ${node.from}: ${query}`); } });
}
"""


def dashboards():
    return [json.loads(path.read_text()) for path in build.dashboards()]


def filled(expr):
    return re.sub(r"\$[a-z_]+", lambda name: VALUES[name[0]], expr)


def queries(source):
    targets = [target for made in dashboards() for panel in made["panels"] for target in panel.get("targets", [])]
    found = [target["expr"] for target in targets if target["datasource"]["type"] == source]
    assert found
    return [filled(expr) for expr in found]


def test_the_files_are_what_their_source_builds():
    assert all(path.read_text() == text for path, text in build.dashboards().items())


def test_they_fit_grafanas_schema():
    source = TYPES
    for at, made in enumerate(dashboards()):
        source += f"export const dashboard{at}: Loose<Dashboard> = {json.dumps(made)};\n"
        for panel in (panel for panel in made["panels"] if panel["type"] != "row"):
            module = f"./node_modules/@grafana/schema/dist/types/raw/composable/{panel['type']}/panelcfg/x/types.gen"
            options = json.dumps(panel["options"])
            source += f"export const p{at}_{panel['id']}: Loose<import('{module}').Options> = {options};\n"
    (GRAFANA / "check.ts").write_text(source)
    flags = "--noEmit --strict --skipLibCheck --module esnext --moduleResolution bundler check.ts"
    run(GRAFANA / "node_modules" / ".bin" / "tsc", *flags.split(), cwd=GRAFANA)


def test_logql_parses_and_names_only_attributes_that_we_send():
    run("node", "-e", PARSE_LOGQL, json.dumps(queries("loki")), cwd=GRAFANA)
    sent = {key.replace(".", "_") for key in re.findall(r"`([\w.]+)", (ROOT / "proto-notes" / "schema.md").read_text())}
    for query in queries("loki"):
        named = re.findall(r"(\w+)(?:=|!=)", query) + ", ".join(re.findall(r"keep ([\w, ]+\w)", query)).split(", ")
        assert set(named) - {"", "__error__", "person"} <= sent, query
