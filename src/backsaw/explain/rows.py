"""The rows of a listing, and how they are stored: a stage lists only how it differs from the one before."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

Json = dict[str, Any]


@dataclass(eq=False)
class Row:
    """One that a pass leaves alone is the same object in the next stage."""

    text: str
    kind: str = ""  # "label", "frame" for frame code, "unused", or "carrier" for what only moves a value
    line: int | None = None  # the row of the IR that it stands for
    values: list[int] = field(default_factory=list)  # that it defines or carries, by their numbers in the ranges
    note: str = ""
    number: int = 0  # in its file


@dataclass
class Entry:
    """A row in one stage. The numbers are rows of the stage before."""

    row: Row
    was: int | None = None  # what it continues
    parents: list[int] = field(default_factory=list)  # whatever else it was made from, or now stands for
    folds: list[int] = field(default_factory=list)  # what it has taken in as an operand
    mark: str = ""  # "added", "changed", "moved" or "unused"
    rule: str = ""


@dataclass
class Stage:
    name: str
    entries: list[Entry]
    graph: list[tuple[float, list[int]]] = field(default_factory=list)  # each block's frequency and successors
    reasons: dict[int, str] = field(default_factory=dict)  # why rows of the stage before are gone, if they live on


def readable(text: str) -> str:
    """The module's text has one character for each byte."""
    return text.encode("latin-1", "replace").decode("utf-8", "replace")


def pack(stage: Stage, earlier: Stage | None) -> Json:
    """For unpack.js. A pair stands for so many rows from such a row on; what is empty or as before is left out."""
    rows: list[list[int] | Json] = []
    for entry in stage.entries:
        was = entry.was
        links = {key: value for key, value in vars(entry).items() if value and key not in ("row", "was")}
        if was is None or earlier is None or earlier.entries[was].row is not entry.row or links:
            own = {key: value for key, value in vars(entry.row).items() if value or (key == "line" and value == 0)}
            rows.append(own | links | ({} if was is None else {"was": was}))
        elif rows and isinstance(run := rows[-1], list) and run[0] + run[1] == was:
            run[1] += 1
        else:
            rows.append([was, 1])
    packed: Json = {"name": stage.name, "rows": rows}
    if earlier is None or stage.graph != earlier.graph:
        packed["graph"] = stage.graph
    return packed | ({"reasons": stage.reasons} if stage.reasons else {})
