"""Times each command beside its peers, and checks that its answer is right. Linux only.

Start it with `benches/run`. Stores are kept for the day, in $KIMI_OTEL_CACHE/stores.
"""

from __future__ import annotations

import argparse
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import command_rows
import live_rows
import statusline_row
import tap_row
import view_row
from measure import Bench
from sink import Sink
from stores import SHAPES, opened
from tools import BRIDGE, CACHE

# Each row with the shapes that it runs on. From `idle` on they add recent work, so the order matters.
ROWS: dict[str, tuple[Callable[[Bench], None], list[str]]] = {
    "distant": (command_rows.distant, ["default"]),
    "export": (command_rows.export, list(SHAPES)),
    "report": (command_rows.report, list(SHAPES)),
    "others": (command_rows.others, ["default"]),
    "tap": (tap_row.calls, ["small"]),
    "tap-start": (tap_row.start, ["small"]),
    "idle": (live_rows.idle, ["10-times"]),
    "since": (command_rows.since, ["10-times"]),
    "statusline": (statusline_row.statusline, ["10-times"]),
    "view": (view_row.view, ["10-times", "large-wires"]),
    "resumed": (live_rows.resumed, ["10-times"]),
    "sessions": (live_rows.sessions, ["10-times"]),
    "writes": (live_rows.writes, ["default"]),
    "delay": (live_rows.delay, ["default"]),
    "swarm": (live_rows.swarm, ["default"]),
}


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--binary", type=Path, default=BRIDGE, help="measure this one, and build nothing")
    add("--row", nargs="+", action="extend", choices=ROWS, help="only these")
    add("--shape", nargs="+", action="extend", choices=SHAPES, help="only these; with --row, in place of a row's own")
    add("--seed", type=int, default=1)
    add("--rounds", type=int, default=5, help="the most for a row; a slow one gets fewer")
    add("--idle-seconds", type=int, default=700, help="long enough for a scan of all wires")
    add("--old-file-times", action="store_true", help="date each file by its last record, and not as just written")
    return parser.parse_args()


def main() -> None:
    args, sink, began = arguments(), Sink(), time.monotonic()
    for shape in args.shape or SHAPES:
        rows = [
            row
            for name, (row, shapes) in ROWS.items()
            if name in (args.row or ROWS) and (shape in shapes or (args.row and args.shape))
        ]
        if not rows:
            continue
        # Not in /tmp, which may be in memory, where a sync costs nothing.
        with opened(shape, args.seed, args.old_file_times) as store, tempfile.TemporaryDirectory(dir=CACHE) as scratch:
            print(f"\n### {shape}: {store}\n\n| Work | Result | Memory | Against | Target |\n|---|---|---|---|---|")
            bench = Bench(args.binary.resolve(), store, sink, Path(scratch), args.rounds, args.idle_seconds)
            for row in rows:
                row(bench)
    print(f"\nSeed {args.seed}, in {time.monotonic() - began:.0f} s.")


if __name__ == "__main__":
    main()
