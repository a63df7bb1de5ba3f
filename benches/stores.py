"""Generated homes, kept between runs and put back as they were made."""

from __future__ import annotations

import fcntl
import hashlib
import json
import os
import shutil
import subprocess
import sys
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tools import CACHE

MAKE_STORE = Path(__file__).resolve().parent / "make_store.py"
STORES = CACHE / "stores"
SHAPES = {
    "small": "--sessions 3",
    "default": "",
    "short-wires": "--sessions 400 --steps 6",
    "large-wires": "--sessions 3 --subagents 0 --steps 15000",
    "other-vendors": "--other-vendors",
    "10-times": "--sessions 1300",
}


class Home:
    """A home and its right totals, which a row that appends keeps up to date."""

    def __init__(self, path: Path, shape: str) -> None:
        expected = json.loads((path / "expected.json").read_text())
        self.path, self.shape = path, shape
        self.models: dict[str, Counter[str]] = defaultdict(Counter)
        self.models.update({name: Counter(totals) for name, totals in expected["models"].items()})
        self.tool_calls: int = expected["tool_calls"]
        self.sizes: dict[Path, int] = {path / wire: size for wire, size in sorted(expected["sizes"].items())}
        # Of the calls that rows have added.
        self.recent_outputs: list[int] = []
        self._untouched = [wire for wire in self.sizes if wire.parent.name == "main"]

    def __str__(self) -> str:
        return f"{sum(self.sizes.values()) / 1e6:,.0f} MB, {len(self.sizes):,} wires, {self.total('calls'):,} calls"

    def total(self, key: str) -> int:
        return sum(totals[key] for totals in self.models.values())

    def by_model(self) -> dict[str, tuple[int, int]]:
        return {name: (totals["calls"], totals["output"]) for name, totals in self.models.items()}

    def old_wires(self, most: int) -> list[Path]:
        """Main agents' wires that no row has had yet, as far as there are any."""
        wires = self._untouched[:most]
        self._untouched = self._untouched[most:] + wires
        return wires

    def restore(self) -> None:
        """Rows only append to wires and add sessions."""
        sessions = {wire.parents[2] for wire in self.sizes}
        for session in set(self.path.glob("sessions/*/*")) - sessions:
            shutil.rmtree(session)
        for wire, size in self.sizes.items():
            if wire.stat().st_size != size:
                os.truncate(wire, size)

    def set_file_times(self, are_old: bool) -> None:
        """So that a store from the cache looks the same at any hour."""
        now = time.time()
        for wire in self.sizes:
            moment = last_record_time(wire) if are_old else now
            for path in (wire, wire.parents[2] / "state.json", *wire.parents[:3]):
                os.utime(path, (moment, moment))


def last_record_time(wire: Path) -> float:
    with wire.open("rb") as file:
        file.seek(-40, os.SEEK_END)
        return int(file.read().rpartition(b'"time":')[2].rstrip(b"}\n")) / 1000


@contextmanager
def opened(shape: str, seed: int, old_file_times: bool) -> Iterator[Home]:
    recipe = hashlib.sha256(MAKE_STORE.read_bytes() + SHAPES[shape].encode()).hexdigest()[:8]
    today = time.strftime("%Y-%m-%d", time.gmtime())
    path = STORES / f"{today}-{shape}-{seed}-{recipe}"
    STORES.mkdir(exist_ok=True)
    with (STORES / "lock").open("w") as lock:
        # Two benchmarks at once would spoil each other's stores, and times.
        fcntl.flock(lock, fcntl.LOCK_EX)
        for other in STORES.glob("*/"):
            if other.is_dir() and not other.name.startswith(today):
                shutil.rmtree(other)
        if not (path / "expected.json").exists():
            shutil.rmtree(path, ignore_errors=True)
            subprocess.run([sys.executable, MAKE_STORE, path, f"--seed={seed}", *SHAPES[shape].split()], check=True)
        home = Home(path, shape)
        # The last run may have been killed.
        home.restore()
        home.set_file_times(old_file_times)
        # Otherwise our syncs would wait for the store to reach the disk.
        os.sync()
        try:
            yield home
        finally:
            home.restore()
