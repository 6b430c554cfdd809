"""Symbols in the finished code, by which a count of executed instructions is told apart."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Sequence

from backsaw.mir import generic as G
from backsaw.mir.code import STAND_IN, Instr, Symbol
from backsaw.mir.emitter import Emitter
from backsaw.mir.function import Function
from backsaw.mir.ops import EFFECTS, Field, Op

_PREFIX = "backsaw.mark."
_BEGIN, _END = "begin", "end"


def _symbol(function: Function, kind: str) -> Symbol:
    return Symbol(_PREFIX + kind + function.new_label("").name, function.word, True)


def counter(name: str, defs: Sequence[Field] = (), args: Sequence[Field] = ()) -> Op:
    """One instruction that does nothing, and whose runs are counted under `name`."""

    def expand(e: Emitter, instr: Instr) -> None:
        target = e.function.target
        e.emit(G.LABEL, _symbol(e.function, name.encode().hex()))
        idle = target.banks[0].registers[0]
        e.emit(target.banks[0].move, idle, idle)

    return Op("count", defs, args, flags=EFFECTS, expand=expand)


def enclose_stand_ins(function: Function) -> None:
    for block in function.blocks:
        instrs: list[Instr] = []
        for instr in block.instrs:
            if instr.role != STAND_IN or instr.op.generic:
                instrs.append(instr)
                continue
            begin, end = (Instr(G.LABEL, [], [_symbol(function, kind)], instr.origin) for kind in (_BEGIN, _END))
            instrs += [begin, instr, end]
        block.instrs = instrs


def tally(symbols: Iterable[tuple[str, int]], runs: Counter[int]) -> tuple[int, Counter[str]]:
    """From the runs at each address: how many instructions ran outside the stand-ins, and the runs of each counter."""
    places: dict[str, list[int]] = {_BEGIN: [], _END: []}
    for name, address in symbols:
        if found := re.match(re.escape(_PREFIX) + r"(\w+)", name):
            places.setdefault(found[1], []).append(address)
    begins, ends = sorted(places.pop(_BEGIN)), sorted(places.pop(_END))
    total = sum(count for at, count in runs.items() if bisect_right(begins, at) == bisect_right(ends, at))
    return total, Counter({bytes.fromhex(name).decode(): sum(runs[at] for at in each) for name, each in places.items()})
