"""Rows, and finding the one that answers a request."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Final, final

HONOURED: Final = "honoured"
HARMLESS: Final = "harmless"  # to ignore: the program means the same
WARNED: Final = "warned"  # likewise, but whoever asked would look for an effect
REFUSED: Final = "refused"


@final
class Row:
    """`names` has spaces between. A name that ends in * stands for all that start so.

    `flag` is the clang flag or the C spelling behind them, and `note` says why, where that is not plain.
    """

    def __init__(self, kind: str, verdict: str, names: str, flag: str = "", note: str = "") -> None:
        self.kind = kind
        self.verdict = verdict
        self.names = names.split()
        self.flag = flag
        self.note = note

    def complaint(self, subject: str) -> str:
        """What to say of a request that is warned of or refused."""
        source = f" ({self.flag})" if self.flag else ""
        fate = "is not supported" if self.verdict == REFUSED else "has no effect"
        return f"{subject}{source} {fate}" + (f": {self.note}" if self.note else "")


@final
class Table:
    """Of two rows with the same name, the later holds, so a target's override the core's."""

    def __init__(self, rows: Iterable[Row]) -> None:
        self._rows: dict[str, dict[str, Row]] = {}
        self._prefixes: dict[str, list[str]] = {}
        for row in rows:
            self.add(row)

    def add(self, row: Row) -> None:
        known = self._rows.setdefault(row.kind, {})
        for name in row.names:
            known[name] = row
        self._prefixes.pop(row.kind, None)

    def covers(self, kind: str) -> bool:
        return kind in self._rows

    def knows_name(self, kind: str, request: str) -> bool:
        """Whether some other value of this "name=value" has a row."""
        start = request.partition("=")[0] + "="
        return any([name.startswith(start) for name in self._rows.get(kind, {})])

    def find(self, kind: str, request: str) -> Row | None:
        """The row of "name=value" itself, or else that of "name", or else that of the longest prefix."""
        known = self._rows.get(kind, {})
        row = known.get(request) or known.get(request.partition("=")[0])
        if row is not None:
            return row
        if kind not in self._prefixes:
            self._prefixes[kind] = sorted([name[:-1] for name in known if name.endswith("*")], key=len, reverse=True)
        for prefix in self._prefixes[kind]:
            if request.startswith(prefix):
                return known[prefix + "*"]
        return None
