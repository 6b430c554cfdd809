"""The table that tells a personality routine where each call lands, and what is caught there.

    header        encodings, and the distance to the end of the types
    call sites    start, length, landing pad, first action       (with setjmp/longjmp: a number, first action)
    actions       type number, distance to the next action
    types         last one first, so that type 1 lies just before the end
    filters       lists of type numbers, each ended by 0

Call sites have fields of four bytes, so that every size is known here even if the linker shortens the code.
"""

from __future__ import annotations

from typing import Final, final

from backsaw.emit.output import HERE, Output, sleb128, uleb128
from backsaw.emit.sections import section_for
from backsaw.frame.sjlj import context_of
from backsaw.mir.calls import LandingPad
from backsaw.mir.code import Symbol
from backsaw.mir.exceptions import Sites, begin_name, end_name, table_name
from backsaw.mir.function import Datum, Function

_OMITTED: Final = 0xFF
_ABSOLUTE: Final = 0x00
_UDATA4: Final = 0x03
_INDIRECT_RELATIVE_SDATA4: Final = 0x9B


def pointer_to(function: Function, symbol: Symbol) -> str:
    """The label of a word that holds the symbol's address, so that read-only tables need no dynamic relocation."""
    source = symbol.source
    is_private = source is not None and (source.linkage == "private" or source.linkage == "internal")
    name = f".LDW.ref.{symbol.name}" if is_private else f"DW.ref.{symbol.name}"
    if name not in function.shared_data:
        datum = function.shared_data[name] = Datum(name, ".data", function.word.bits // 8, [symbol])
        datum.merged = not is_private
    return name


@final
class _Actions:
    """Lists that end alike share their ends."""

    def __init__(self, function: Function, filters_hold_types: bool = False) -> None:
        self.encoded = bytearray()
        self.records: dict[tuple[int, int], int] = {}
        self.filters = bytearray()
        self.filter_numbers: list[int] = []  # in the table, a filter is known by its offset
        for types in function.filters:
            self.filter_numbers.append(-1 - len(self.filters))
            numbers = types + [0]
            self.filters += bytes(len(numbers)) if filters_hold_types else b"".join([uleb128(n) for n in numbers])

    def first(self, landing: LandingPad | None) -> bytes:
        """One more than the offset of the pad's first action; 0 if it catches nothing."""
        following = 0
        if landing is not None and any(landing.actions):
            for action in landing.actions[::-1]:
                following = self._record(action if action >= 0 else self.filter_numbers[-1 - action], following)
        return uleb128(following)

    def _record(self, type: int, following: int) -> int:
        known = self.records.get((type, following))
        if known is None:
            known = self.records[type, following] = len(self.encoded) + 1
            self.encoded += sleb128(type)
            self.encoded += sleb128(following - 1 - len(self.encoded) if following else 0)
        return known


def write_table(out: Output, function: Function, type_modifier: str = "") -> None:
    """Writes at the current place. With a `type_modifier`, such as "{}(target2)", its relocation finds each type."""
    actions = _Actions(function, type_modifier != "")
    sites = function.record(Sites)
    starts, landings = sites.labels + [end_name(function)], sites.landings
    firsts = [actions.first(landing) for landing in landings]
    begin = begin_name(function)
    padding = _write_header(out, function, sum([12 + len(first) for first in firsts]), actions, type_modifier)
    for index, landing in enumerate(landings):
        out.reference(starts[index], 4, begin)
        out.reference(starts[index + 1], 4, starts[index])
        if landing is None:
            out.integer(0, 4)
        else:
            out.reference(landing.block.name, 4, begin)
        out.integers(list(firsts[index]), 1)
    _write_actions_and_types(out, function, actions, padding, type_modifier)


def write_numbered_table(out: Output, function: Function, landings: list[LandingPad]) -> None:
    """The form for setjmp/longjmp: call site N, counted from 1, resumes with N - 1 in its place."""
    actions = _Actions(function)
    sites = b"".join([uleb128(index) + actions.first(landing) for index, landing in enumerate(landings)])
    padding = _write_header(out, function, len(sites), actions, "")
    out.integers(list(sites), 1)
    _write_actions_and_types(out, function, actions, padding, "")


def _write_header(out: Output, function: Function, sites_size: int, actions: _Actions, type_modifier: str) -> int:
    """Gives the padding that aligns the types."""
    sites_header = bytes([_UDATA4]) + uleb128(sites_size)
    header = bytes([_OMITTED, _OMITTED])
    padding = 0
    if function.caught_types or function.filters:
        distance = len(sites_header) + sites_size + len(actions.encoded) + 4 * len(function.caught_types)
        while (2 + len(uleb128(distance + padding)) + distance + padding) % 4:
            padding += 1
        header = bytes([_OMITTED, _ABSOLUTE if type_modifier else _INDIRECT_RELATIVE_SDATA4])
        header += uleb128(distance + padding)
    out.align(4)
    out.label(table_name(function))
    out.integers(list(header + sites_header), 1)
    return padding


def _write_actions_and_types(out: Output, function: Function, actions: _Actions, padding: int, modifier: str) -> None:
    out.integers(list(actions.encoded) + [0] * padding, 1)
    types = function.caught_types[::-1]
    if modifier:  # the EHABI's filters list the types themselves
        for numbers in function.filters:
            types += [function.caught_types[number - 1] for number in numbers] + [None]
    for type in types:
        if type is None:
            out.integer(0, 4)
        elif modifier:
            out.address(type.but(modifier), 4)
        else:
            out.reference(pointer_to(function, type), 4, HERE)
    out.integers([] if modifier else list(actions.filters), 1)
    out.align(4)


def write_sjlj_table(out: Output, function: Function) -> None:
    context = context_of(function)
    if context is not None:
        out.switch(section_for(function.unit, function.source, ".gcc_except_table"))
        write_numbered_table(out, function, context.landings)
