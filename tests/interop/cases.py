"""The recorded homes in `fixtures/cases`, and the calls that each must give."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

from mock_provider import Json
from servers import COUNTS
from tools import ROOT

CASES = ROOT / "fixtures" / "cases"
FIELDS = ("session.id", "agent_id", "model", "model_alias", "usage_scope", *COUNTS)


def summary(calls: list[Json]) -> list[tuple[Any, ...]]:
    return sorted(tuple(call[field] for field in FIELDS) for call in calls)


def expected(case: Path) -> list[tuple[Any, ...]]:
    return summary([json.loads(line) for line in (case / "expected.jsonl").read_text().splitlines()])
