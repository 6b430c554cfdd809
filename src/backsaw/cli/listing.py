"""The table of requests as text, for `backsaw targets --requests` and the docs."""

from __future__ import annotations

import textwrap
from collections.abc import Iterator, Sequence
from importlib import import_module

from backsaw.cli import cc_flags
from backsaw.requests import core, layout
from backsaw.requests.table import HARMLESS, HONOURED, REFUSED, WARNED, Row

_VERDICTS = [HONOURED, HARMLESS, WARNED, REFUSED]


def wrap(text: str, indent: str, further: str) -> str:
    return textwrap.fill(
        text, 116, initial_indent=indent, subsequent_indent=further, break_on_hyphens=False, break_long_words=False
    )


def _section(title: str, rows: Sequence[Row]) -> Iterator[str]:
    yield title
    for kind in dict.fromkeys(row.kind for row in rows):
        yield f"  {kind}"
        for row in sorted((row for row in rows if row.kind == kind), key=lambda row: _VERDICTS.index(row.verdict)):
            remark = ": ".join(filter(None, [row.flag, row.note]))
            yield wrap(" ".join(row.names) + (f"  ({remark})" if remark else ""), f"    {row.verdict:10}", " " * 14)


def list_requests(isas: Sequence[str]) -> str:
    lines = list(_section("every target, unless a row further down says otherwise", core.ROWS + layout.ROWS))
    lines += _section("every built-in target", core.BUILT_IN_ROWS)
    for isa in isas:
        lines += _section(isa, import_module(f"backsaw.targets.{isa}").ROWS)
    return "\n".join([*lines, *_section("backsaw cc", cc_flags.ROWS)])
