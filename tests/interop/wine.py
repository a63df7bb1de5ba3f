"""The Windows build that `.ci/cross windows` leaves, and a Wine prefix to run it in."""

from __future__ import annotations

import json
import os
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from tools import TARGET

# Rust's standard library needs this DLL, which Wine 8 lacks.
BCRYPTPRIMITIVES = """
#include <windows.h>
#include <ntsecapi.h>
__declspec(dllexport) BOOL WINAPI ProcessPrng(PBYTE data, SIZE_T size) { return RtlGenRandom(data, size); }
"""


def built(kind: str, is_test: bool) -> Path:
    messages = map(json.loads, (TARGET / "windows-artifacts.jsonl").read_text().splitlines())
    programs = [message for message in messages if message.get("executable")]
    (found,) = (p for p in programs if p["target"]["kind"] == [kind] and p["profile"]["test"] == is_test)
    return Path(found["executable"])


@dataclass
class Wine:
    prefix: Path

    @property
    def drive(self) -> Path:
        return self.prefix / "drive_c"

    @property
    def variables(self) -> dict[str, str]:
        return {
            "HOME": str(self.prefix.parent),
            "LANG": "C.UTF-8",
            "PATH": os.environ["PATH"],
            "WINEDEBUG": "-all",
            # No offer to download Mono or Gecko, and no menu entries.
            "WINEDLLOVERRIDES": "mscoree,mshtml,winemenubuilder.exe=",
            "WINEPREFIX": str(self.prefix),
        }

    def path(self, file: Path) -> str:
        return "C:\\" + "\\".join(file.relative_to(self.drive).parts)

    def run(self, *command: str | Path, status: int = 0, cwd: Path | None = None) -> str:
        """What the program printed. That goes to a file, since Wine's own services would hold a pipe open."""
        with tempfile.TemporaryFile("w+") as output:
            done = subprocess.run(
                ["wine", *command],
                cwd=cwd or self.drive,
                env=self.variables,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                timeout=600,
            )
            output.seek(0)
            printed = output.read()
        assert done.returncode == status, printed
        return printed


@contextmanager
def new_prefix() -> Iterator[Wine]:
    with tempfile.TemporaryDirectory() as folder:
        wine = Wine(Path(folder) / "prefix")
        wine.prefix.mkdir()
        subprocess.run(["wineserver", "--persistent"], env=wine.variables, check=True)
        try:
            wine.run("wineboot", "--init", cwd=wine.prefix)
            wine.run("winecfg", "-v", "win10")
            dll = wine.drive / "windows" / "system32" / "bcryptprimitives.dll"
            if not dll.exists():
                compiler = ["x86_64-w64-mingw32-gcc", "-shared", "-xc", "-", "-o", str(dll)]
                subprocess.run(compiler, input=BCRYPTPRIMITIVES, text=True, check=True)
            yield wine
        finally:
            # These reach only the processes of this prefix.
            subprocess.run(["wineserver", "--kill"], env=wine.variables)
            subprocess.run(["wineserver", "--wait"], env=wine.variables)
