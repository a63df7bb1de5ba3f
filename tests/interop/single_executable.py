"""Makes a Node single executable for 64-bit Linux, also from a Node whose code is in a shared library."""

from __future__ import annotations

import struct
import subprocess
from pathlib import Path

FUSE = b"NODE_SEA_FUSE_fce680ab2cc467b6e072b8b5df1996b2:"
SEGMENT = struct.Struct("<IIQQQQQQ")
LOAD, NOTE, RELRO, READABLE, PAGE = 1, 4, 0x6474E552, 4, 1 << 16


def build(node: Path, script: str, program: Path) -> dict[str, str]:
    """Returns the variables that `program` needs."""
    folder, libraries = program.parent, node.parents[1] / "lib"
    (folder / "main.js").write_text(script)
    (folder / "sea.json").write_text('{"main": "main.js", "output": "blob"}')
    subprocess.run([node, "--experimental-sea-config", "sea.json"], cwd=folder, env={}, check=True)
    program.write_bytes(with_note(node.read_bytes(), (folder / "blob").read_bytes()).replace(FUSE + b"0", FUSE + b"1"))
    program.chmod(0o755)
    for library in libraries.glob("libnode.so.*"):
        (folder / library.name).write_bytes(library.read_bytes().replace(FUSE + b"0", FUSE + b"1"))
    return {"LD_LIBRARY_PATH": f"{folder}:{libraries}"}


def with_note(elf: bytes, blob: bytes) -> bytes:
    """Appends the note that Node looks for. Two segments that a program can do without are made to map it."""
    note = struct.pack("<III16s", 14, len(blob), 0, b"NODE_SEA_BLOB") + blob + bytes(-len(blob) % 4)
    (table,), (count,) = struct.unpack_from("<Q", elf, 32), struct.unpack_from("<H", elf, 56)
    segments = {at: SEGMENT.unpack_from(elf, at) for at in range(table, table + count * SEGMENT.size, SEGMENT.size)}
    address = (max(segment[3] + segment[6] for segment in segments.values()) // PAGE + 1) * PAGE
    image = bytearray(elf + bytes(-len(elf) % PAGE))
    for spare, kind, alignment in ((RELRO, LOAD, PAGE), (NOTE, NOTE, 4)):
        at = next(at for at, segment in segments.items() if segment[0] == spare)
        SEGMENT.pack_into(image, at, kind, READABLE, len(image), address, address, len(note), len(note), alignment)
    return bytes(image + note)
