"""The source lines that debug information names."""

from __future__ import annotations

import hashlib
from itertools import pairwise
from pathlib import Path

from backsaw.explain.rows import Entry, Row, Stage, readable
from backsaw.ir.metadata import Metadata, Node
from backsaw.ir.module import Module

CONTEXT = 2  # lines before and after those with code
LONGEST_GAP = 8  # between them, that is shown too
LONGEST_LINE = 400


class Sources:
    """Reads each file of a module once."""

    def __init__(self, module: Module) -> None:
        self.metadata = Metadata(module)
        self.folder = Path(module.file).parent
        self._files: dict[Node, tuple[list[str], str]] = {}

    def stage_for(self, debug_locations: dict[int, int], ir: Stage) -> Stage | None:
        """Also leads each row of the IR to its line, and to the calls by which that was inlined."""
        places = {row: self._places(number) for row, number in sorted(debug_locations.items())}
        wanted: dict[Node, set[int]] = {}
        for chain in places.values():
            for file, line in reversed(chain):
                wanted.setdefault(file, set()).add(line)
        entries: list[Entry] = []
        rows: dict[tuple[Node, int], int] = {}
        for file, lines in wanted.items():
            texts, trouble = self._read(file)
            entries.append(Entry(Row(Path(readable(file.string("filename"))).name, "label", note=trouble)))
            for line in _with_context(lines, len(texts)) if texts else sorted(lines):
                rows[file, line] = len(entries)
                text = texts[line - 1][:LONGEST_LINE] if line <= len(texts) else ""
                entries.append(Entry(Row(text, number=line)))
        for row, chain in places.items():
            entry = ir.entries[row]
            entry.parents, entry.folds = [rows[place] for place in chain[:1]], [rows[place] for place in chain[1:]]
        return Stage("source", entries) if entries else None

    def _places(self, number: int) -> list[tuple[Node, int]]:
        """From the innermost. None for line 0, which marks code that belongs to no one line."""
        node, chain = self.metadata.node(number), {}
        while node.count("line") and node not in chain:
            scope = node if node.kind == "DISubprogram" else node.node("scope")
            chain[node] = (scope.node("file"), node.count("line"))
            node = node.node("inlinedAt")
        return list(chain.values())

    def _read(self, file: Node) -> tuple[list[str], str]:
        """Its lines, or why there are none."""
        if file not in self._files:
            data, trouble = self._contents(file)
            self._files[file] = [line.decode("utf-8-sig", "replace") for line in data.splitlines()], trouble
        return self._files[file]

    def _contents(self, file: Node) -> tuple[bytes, str]:
        if embedded := file.string("source"):
            return embedded.encode("latin-1"), ""
        path = self.folder / readable(file.string("directory")) / readable(file.string("filename"))
        try:
            if not path.is_file():
                return b"", "the file was not found"
            data = path.read_bytes()
        except (OSError, ValueError):
            return b"", "the file cannot be read"
        algorithm = {"CSK_MD5": "md5", "CSK_SHA1": "sha1", "CSK_SHA256": "sha256"}.get(file.word("checksumkind"))
        if algorithm and hashlib.new(algorithm, data, usedforsecurity=False).hexdigest() != file.string("checksum"):
            return b"", "the file has changed since it was compiled"
        return data, ""


def _with_context(named: set[int], count: int) -> list[int]:
    near = {line + step for line in named for step in range(-CONTEXT, CONTEXT + 1)}
    lines = sorted(named | {line for line in near if 1 <= line <= count})
    shown = lines[:1]
    for last, line in pairwise(lines):
        shown += range(last + 1 if line - last <= LONGEST_GAP else line, line + 1)
    return shown
