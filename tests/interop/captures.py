"""Reads the file of captures without our code, so that a fault in it cannot hide another."""

from __future__ import annotations

import json
import sqlite3
import zlib
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Capture:
    session: str | None
    facts: dict[str, Any]
    request: bytes
    response: bytes


def captures_file(user: Path) -> Path:
    return user / ".local/state/kimi-otel/captures/captures.sqlite"


def chunk_ids(listed: bytes) -> Iterator[int]:
    """A count and then the ids, as zigzag varints."""
    numbers, number, shift = [], 0, 0
    for byte in listed:
        number, shift = number | (byte & 127) << shift, shift + 7
        if byte < 128:
            numbers.append(number)
            number = shift = 0
    return (number >> 1 for number in numbers[1:])


def captured(user: Path) -> list[Capture]:
    if not captures_file(user).exists():
        return []
    with closing(sqlite3.connect(captures_file(user), timeout=30)) as db:
        db.execute("BEGIN")
        if db.execute("PRAGMA user_version").fetchone() == (0,):
            return []
        chunks = {id: zlib.decompress(data) for id, data in db.execute("SELECT id, bytes FROM chunks")}
        rows = db.execute("SELECT session, facts, request, response FROM attempts JOIN bodies USING (id) ORDER BY id")
        return [
            Capture(session, json.loads(facts), b"".join(chunks[id] for id in chunk_ids(ids)), zlib.decompress(body))
            for session, facts, ids, body in rows
        ]
