"""Running a command against the clock, reading a process's use from the kernel, and printing a row."""

from __future__ import annotations

import ctypes
import os
import re
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from sink import Sink
from stores import Home

Command = Sequence[str | Path]
# No new round of a row starts after this long.
ROW_SECONDS = 20


@dataclass(frozen=True)
class Cost:
    seconds: float
    mebibytes: float


# Does the work once. With `True` it also makes the checks that are too slow for each round.
Trial = Callable[[bool], Cost]


@dataclass(frozen=True)
class Series:
    """One trial's cost in each round."""

    costs: list[Cost]

    @property
    def seconds(self) -> float:
        return statistics.median(cost.seconds for cost in self.costs)

    @property
    def mebibytes(self) -> float:
        return max(cost.mebibytes for cost in self.costs)

    def times_as_fast_as(self, other: Series) -> float:
        """Round by round, so that a slow minute weighs on both."""
        return statistics.median(b.seconds / a.seconds for a, b in zip(self.costs, other.costs, strict=True))


def require(condition: object, what: str) -> None:
    if not condition:
        sys.exit(f"wrong answer: {what}")


def at_least(value: float, target: float, unit: str = "×") -> str:
    return f"≥ {target:g}{unit}: {'met' if value >= target else 'MISSED'}"


def at_most(value: float, target: float, unit: str) -> str:
    return f"≤ {target:g}{unit}: {'met' if value <= target else 'MISSED'}"


def print_row(work: str, result: str, mebibytes: float, against: str = "", *targets: str) -> None:
    print(f"| {work} | {result} | {mebibytes:.0f} MiB | {against} | {'; '.join(targets)} |", flush=True)


def print_timed(work: str, series: Series, against: str = "", *targets: str) -> None:
    print_row(work, f"{series.seconds:.3f} s (n={len(series.costs)})", series.mebibytes, against, *targets)


@dataclass
class Bench:
    binary: Path
    store: Home
    sink: Sink
    scratch: Path
    rounds: int
    idle_seconds: int

    @property
    def user(self) -> Path:
        """`HOME` for each program, so it holds the configuration and the state."""
        return self.scratch / "user"

    def ours(self, *arguments: str) -> Command:
        return [self.binary, *arguments, "--home", self.store.path]

    def new_user(self) -> None:
        shutil.rmtree(self.user, ignore_errors=True)
        self.user.mkdir()

    def run(self, command: Command, **variables: str) -> tuple[Cost, bytes]:
        """Returns the standard output or, if there is none, the standard error."""
        self.user.mkdir(exist_ok=True)
        peak, output, errors = (self.scratch / name for name in ("peak", "output", "errors"))
        env = {"HOME": str(self.user), "PATH": os.environ["PATH"], **variables}
        with output.open("wb") as out, errors.open("wb") as err:
            began = time.perf_counter()
            timed: Command = ["time", "-f%M", "-o", peak, *command]
            status = subprocess.run(timed, env=env, stdin=subprocess.DEVNULL, stdout=out, stderr=err).returncode
            seconds = time.perf_counter() - began
        require(status == 0, f"{' '.join(map(str, command))} exited with {status}: {errors.read_text()}")
        return Cost(seconds, int(peak.read_text()) / 1024), output.read_bytes() or errors.read_bytes()

    def trial(self, command: Command, is_right: Callable[[bytes], bool], fresh: bool = True, **variables: str) -> Trial:
        def once(_: bool) -> Cost:
            if fresh:
                self.new_user()
            cost, output = self.run(command, **variables)
            require(is_right(output), f"{' '.join(map(str, command))} printed {output[:500]!r}")
            return cost

        return once

    def in_turns(self, *trials: Trial) -> list[Series]:
        """The first round checks and warms up. It counts only if it is too slow to repeat."""
        rounds = [[trial(True) for trial in trials]]
        is_too_slow, began = any(cost.seconds > ROW_SECONDS for cost in rounds[0]), time.monotonic()
        while not is_too_slow and len(rounds) <= self.rounds and time.monotonic() - began < ROW_SECONDS:
            rounds.append([trial(False) for trial in trials])
        return [Series(list(costs)) for costs in zip(*(rounds[1:] or rounds), strict=True)]


class Meter:
    """What a running process has used."""

    def __init__(self, pid: int) -> None:
        self._folder, self._clock = Path(f"/proc/{pid}"), ctypes.c_int()
        require(ctypes.CDLL(None).clock_getcpuclockid(pid, ctypes.byref(self._clock)) == 0, "the process is gone")

    def cpu_seconds(self) -> float:
        """To the nanosecond and, unlike a sum over `task/*/schedstat`, with the threads that have ended."""
        return time.clock_gettime(self._clock.value)

    def resident_mebibytes(self) -> float:
        return self._number("status", "VmRSS") / 1024

    def peak_mebibytes(self) -> float:
        return self._number("status", "VmHWM") / 1024

    def bytes_written(self) -> int:
        return self._number("io", "write_bytes")

    def watches(self) -> int:
        count = 0
        for descriptor in (self._folder / "fdinfo").iterdir():
            with suppress(FileNotFoundError):
                count += descriptor.read_text().count("inotify wd:")
        return count

    def _number(self, file: str, key: str) -> int:
        return int(re.findall(rf"(?m)^{key}:\s+(\d+)", (self._folder / file).read_text())[0])
