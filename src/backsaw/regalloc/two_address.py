"""Two-address code: an instruction that overwrites a source gets a copy of it, which coalesces if the source dies.

If that source lives on, but another that could take its place does not, the two are exchanged:

    t = copy a                          t = copy b          which now coalesces
    r = and t, b          becomes       r = and t, a
    store a                             store a

If both die, the one that a loop carries is overwritten, provided that the result can come back in its place.

Needs: SSA form. Spoils: use counts. `commute_tied_sources` runs before coalescing, and keeps the webs true.
"""

from __future__ import annotations

from typing import Final

from backsaw.mir import generic as G
from backsaw.mir.code import VIRTUAL, Block, Instr, Value
from backsaw.mir.function import Function
from backsaw.mir.ops import WRITES_LAST, Op
from backsaw.regalloc.intervals import Segment, Web, following
from backsaw.regalloc.liveness import Liveness, block_of

LONGEST_CHAIN: Final = 4  # of two-address instructions from a phi, or to it
MOST_PHI_SOURCES: Final = 8


def copy_tied_sources(function: Function) -> list[Instr]:
    """A value that two sources need in different registers is copied too. Gives the instructions that may commute."""
    commuting: list[Instr] = []
    for block in function.blocks:
        for instr in block.instrs:
            if instr.op.has_ties or instr.op.has_disjoint_sources:
                _copy_in(function, block, commuting)
                break
    return commuting


def _copy_in(function: Function, block: Block, commuting: list[Instr]) -> None:
    instrs: list[Instr] = []
    for instr in block.instrs:
        op = instr.op
        if op.has_ties or op.has_disjoint_sources:
            count = len(instrs)
            for index, field in enumerate(op.args):
                if field.tied >= 0 or (op.has_disjoint_sources and _is_needed_elsewhere(instr, index)):
                    own = function.new_value((instr.defs[field.tied] if field.tied >= 0 else instr.args[index]).type)
                    own.definition = copy = Instr(G.COPY, [own], [instr.args[index]], instr.origin)
                    copy.block = block
                    instrs.append(copy)
                    instr.args[index] = own
            if op.has_ties and (op.flags & WRITES_LAST or op.commuted is not None):
                _read_the_copy(instr, last_tied_source(op))
            if op.commuted is not None and len(instrs) == count + 1:
                commuting.append(instr)
        instrs.append(instr)
    block.instrs = instrs


def _is_needed_elsewhere(instr: Instr, index: int) -> bool:
    value, fields = instr.args[index], instr.op.args
    for other in range(index):
        if instr.args[other] is value and not fields[other].registers & fields[index].registers:
            return value.kind == VIRTUAL
    return False


def last_tied_source(op: Op) -> int:
    index = len(op.args) - 1
    while op.args[index].tied < 0:
        index -= 1
    return index


def _copy_for(instr: Instr, tied: int) -> Instr:
    copy = instr.args[tied].definition
    assert copy is not None
    return copy


def _read_the_copy(instr: Instr, tied: int) -> None:
    """Other sources that name the original would keep it alive."""
    own, original, fields = instr.args[tied], _copy_for(instr, tied).args[0], instr.op.args
    if original.kind != VIRTUAL or original.type.kind != own.type.kind:
        return
    for index in range(min(len(fields), len(instr.args))):
        if instr.args[index] is original and fields[index].registers & fields[tied].registers:
            instr.args[index] = own


def commute_tied_sources(live: Liveness, commuting: list[Instr]) -> None:
    for instr in commuting:
        tied = last_tied_source(instr.op)
        copy = _copy_for(instr, tied)
        first, second = copy.args[0], instr.args[instr.op.commuted_source]
        if first.kind != VIRTUAL or second.kind != VIRTUAL or second is copy.result:
            continue
        kept, spare = _segment_at(live.web(first), copy), _segment_at(live.web(second), instr)
        if spare.end > instr.position + 1 or live.web(first).bank is not live.web(second).bank:
            continue
        if kept.end > copy.position + 1 or (_is_carried(live, second, instr) and not _is_carried(live, first, instr)):
            _exchange(live, instr, copy, tied)
            kept.end = max(kept.end, instr.position + 1)
            spare.end = copy.position + 1


def _segment_at(web: Web, reader: Instr) -> Segment:
    return web.segments[following(web.segments, reader.position)] if web.segments else web.first


def _is_carried(live: Liveness, value: Value, instr: Instr) -> bool:
    """Whether one register could take the value from a phi through `instr` and back to that phi."""
    definition = live.web(value).definition
    for _ in range(LONGEST_CHAIN):
        if definition.op is G.COPY and definition.args[0].kind == VIRTUAL:
            definition = live.web(definition.args[0]).definition
    if definition.op is G.PHI and len(definition.args) <= MOST_PHI_SOURCES:
        for arg in definition.args:
            if _may_overwrite(arg, instr, LONGEST_CHAIN):
                return True
    return False


def _may_overwrite(value: Value, instr: Instr, steps: int) -> bool:
    """Whether it is the result of `instr`, or could take over its register in so many steps."""
    maker = value.definition
    if maker is None or maker is instr or not steps or not maker.op.has_ties:
        return maker is instr
    if _may_overwrite(_copy_for(maker, last_tied_source(maker.op)).args[0], instr, steps - 1):
        return True
    return maker.op.commuted is not None and _may_overwrite(maker.args[maker.op.commuted_source], instr, steps - 1)


def _exchange(live: Liveness, instr: Instr, copy: Instr, tied: int) -> None:
    op, args, own = instr.op, instr.args, copy.result
    first, second = copy.args[0], args[op.commuted_source]
    assert op.commuted is not None
    frequency = block_of(instr).frequency
    for index in range(min(len(op.args), len(args))):
        if index == tied or (args[index] is not own and args[index] is not second):
            continue
        live.web(args[index]).uncount(frequency)
        args[index] = first if args[index] is own or index == op.commuted_source else own
        live.web(args[index]).count(frequency, op.commuted.args[index].registers)
    instr.op, copy.args[0] = op.commuted, second
    live.web(first).add_other_user(instr)
    live.web(second).add_other_user(copy)
