"""The pass "vector-lengths" places vsetvli, and "vector-moves" makes sure that vtype is valid at a register move.

Within a block, each run of instructions that can share a setting gets one, which suits them all:

    n = length left, 16         vsetvli n, left, e16, m4     a load names its own width, so the add decides
    a = vle8 p, n               vle8 a, p
    b = vadd.e16 c, d, n        vadd b, c, d
    e = vnsrl.e8 b, n           vsetvli zero, zero, e8, m2   the same length

A block's first run needs none if every way in has made that setting. Calls and inline assembly leave it unknown.

Needs: selected SSA that nothing moves any more. Spoils: use counts.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple, TypeVar

from backsaw.ir.types import I32
from backsaw.mir import generic as G
from backsaw.mir.code import VIRTUAL, Block, Instr, Register, Value, immediate
from backsaw.mir.emitter import Emitter
from backsaw.mir.function import Function
from backsaw.mir.ops import CALLS
from backsaw.targets.riscv.pseudos import LONG_CONSTANT
from backsaw.targets.riscv.registers import SP, ZERO
from backsaw.targets.riscv.rvv.instructions import (
    ASK_LENGTH,
    DYNAMIC_ROUNDING,
    NEEDS,
    SET_LENGTH,
    SET_SHORT_LENGTH,
    SET_TYPE,
    Need,
    instruction,
    type_code,
)
from backsaw.targets.riscv.rvv.registers import SIZES, STATE

Fact = TypeVar("Fact")


class Setting(NamedTuple):
    length: Value | int | None  # None for any
    need: Need


def _setting(instr: Instr) -> Setting | None:
    if instr.op is ASK_LENGTH:
        return Setting(instr.result, Need(instr.args[1].number, 0))
    need = NEEDS.get(instr.op)
    if need is None:
        return None
    length = instr.args[-1].resolved()
    return Setting(None if not need.lanes else length if length.kind == VIRTUAL else length.number, need)


def _both(first: Setting, second: Setting) -> Setting | None:
    """The least that gives each what it asks for. Keeping lanes never harms."""
    one, other = first.need, second.need
    if first.length is not None and second.length is not None and first.length != second.length:
        return None
    if any(x and y and x != y for x, y in zip(one[:2], other[:2], strict=True)):
        return None
    lanes, width = one.lanes or other.lanes, one.width or other.width
    need = Need(lanes, width, one.keeps_tail or other.keeps_tail, one.keeps_masked or other.keeps_masked)
    return None if lanes * width > 512 else Setting(second.length if first.length is None else first.length, need)


def _spoils(instr: Instr) -> bool:
    return instr.op.flags & CALLS != 0 or instr.op.name == "asm"


def _forgets(instr: Instr) -> bool:
    return _spoils(instr) or instr.op.name.startswith("counting.")


def _runs(block: Block) -> tuple[dict[Instr, Setting], list[Setting | None]]:
    """The setting from each of these instructions on, and what `_at_entries` wants to know."""
    runs: dict[Instr, Setting] = {}
    last: list[Setting | None] = []
    head: Instr | None = None
    for instr in block.instrs:
        if (setting := _setting(instr)) is not None:
            both = None if head is None or instr.op is ASK_LENGTH else _both(runs[head], setting)
            head = instr if both is None or head is None else head
            runs[head] = both or setting
            last = [runs[head]]
        if _forgets(instr):
            head, last = None, [None]
    return runs, last


def _at_entries(function: Function, last: Callable[[Block], list[Fact | None]]) -> dict[Block, Fact | None]:
    """What holds on every way into each block. `last` gives what holds after one, or nothing if it changes nothing."""
    known: dict[Block, Fact | None] = {function.blocks[0]: None}
    waiting = [function.blocks[0]]
    while waiting:
        block = waiting.pop()
        fact = [known[block], *last(block)][-1]
        for successor in block.successors:
            if successor not in known or (known[successor] is not None and known[successor] != fact):
                known[successor] = None if successor in known or successor.pinned else fact
                waiting.append(successor)
    return known


def set_lengths(function: Function) -> None:
    runs = {block: _runs(block) for block in function.blocks}
    entries = _at_entries(function, lambda block: runs[block][1])
    for block in function.blocks:
        current, instrs, block.instrs = entries.get(block), block.instrs, []
        for instr in instrs:
            if (setting := runs[block][0].get(instr)) is not None:
                if instr.op is ASK_LENGTH or current is None or _both(current, setting) != current:
                    _set(function, block, instr, current, setting)
                current = setting
            if _forgets(instr):
                current = None
            if instr.op in NEEDS:
                instr.args[-1] = STATE
            if instr.op is not ASK_LENGTH:
                block.instrs.append(instr)
    function.has_use_counts = False


def _set(function: Function, block: Block, instr: Instr, current: Setting | None, setting: Setting) -> None:
    def add(made: Instr) -> Value:
        made.block, made.rule = block, "vector-lengths"
        if made.result.kind == VIRTUAL:
            made.result.definition = made
        block.instrs.append(made)
        return made.result

    length, need = setting
    code = immediate(type_code(need._replace(lanes=need.lanes or 1, width=need.width or 8)))
    op, result = SET_LENGTH, instr.result if instr.op is ASK_LENGTH else ZERO
    if instr.op is ASK_LENGTH:
        source = instr.args[0]
    elif need.lanes and current is not None and (current.length, current.need.lanes) == (length, need.lanes):
        op, source = SET_TYPE, ZERO
    elif isinstance(length, Value):
        source = length
    elif length == -1:
        op, result, source = SET_TYPE, function.new_value(function.word), ZERO
    elif length is None or 0 <= length < 32:
        op, source = SET_SHORT_LENGTH, immediate(1 if length is None else length)
    else:
        source = add(Instr(LONG_CONSTANT, [function.new_value(function.word)], [immediate(length)], instr.origin))
    add(Instr(op, [result, STATE], [source, code], instr.origin))


def clear(e: Emitter, register: Register) -> None:
    """For -fzero-call-used-regs. Read as a count, the stack pointer asks for all lanes without taking a register."""
    need = Need(8 * SIZES[register.type], 8)
    e.emit(SET_LENGTH, ZERO, SP, type_code(need))
    e.emit(instruction("vmv.v.i", (register.type,), (I32,), need, False, False, DYNAMIC_ROUNDING, -1), register, 0)


def _validity(instr: Instr) -> list[bool | None]:
    return [True] if instr.op in (SET_LENGTH, SET_SHORT_LENGTH, SET_TYPE) else [None] if _spoils(instr) else []


def allow_moves(function: Function) -> None:
    """Needs: physical registers. Where vtype may be invalid, no other instruction counts on it."""
    entries = _at_entries(function, lambda block: [fact for instr in block.instrs for fact in _validity(instr)])
    for block in function.blocks:
        is_valid, instrs, block.instrs = entries.get(block), block.instrs, []
        for instr in instrs:
            if instr.op is G.COPY and instr.result.type in SIZES and not is_valid:
                args = [immediate(0), immediate(type_code(Need(8, 8)))]
                block.instrs.append(Instr(SET_SHORT_LENGTH, [ZERO, STATE], args, instr.origin))
                is_valid = True
            is_valid = [is_valid, *_validity(instr)][-1]
            block.instrs.append(instr)
