"""Where each value lives, read off the allocated code itself."""

from __future__ import annotations

from typing import NamedTuple

from backsaw.explain.lineage import Form, Seen
from backsaw.mir import generic as G
from backsaw.mir.code import (
    SPILL,
    SPILL_AREA,
    VIRTUAL,
    Block,
    Instr,
    Register,
    Slot,
    StackAddress,
    Value,
)
from backsaw.mir.function import Function
from backsaw.mir.printer import slot_name

Place = Register | Slot
NO_VALUE = -1  # a register that the ABI or an instruction prescribes


class Range(NamedTuple):
    """`start` and `end` are rows of the listing, and `value` numbers the virtual register."""

    place: str
    start: int
    end: int
    value: int


def live_ranges(function: Function, before: Form, rows: dict[Instr | Block, int]) -> list[Range]:
    """Sorted by place: the registers in the allocator's order, then the spill slots."""
    registers = [register for bank in function.target.banks for register in bank.registers]
    places: list[Place] = [*registers, *(slot for slot in function.frame.slots if slot.area == SPILL_AREA)]
    found: dict[Place, list[Range]] = {place: [] for place in places}
    live_in: dict[Block, dict[Place, int]] = {block: {} for block in function.blocks}
    phis: dict[Block, list[Seen]] = {}
    for seen in before.values():
        if seen.op is G.PHI:
            phis.setdefault(seen.block, []).append(seen)
    changed = True
    while changed:
        changed = False
        for ranges in found.values():
            ranges.clear()
        for block in reversed(function.blocks):
            leaving: dict[Place, int] = {}
            for successor in block.successors:
                edge = successor.predecessors.index(block)
                sources = {_number(phi.defs[0]): _number(phi.args[edge]) for phi in phis.get(successor, [])}
                leaving |= {place: sources.get(value, value) for place, value in live_in[successor].items()}
            entering = _scan(block, leaving, before, rows, found)
            changed = changed or entering.keys() != live_in[block].keys()
            live_in[block] = entering
    return [each for ranges in found.values() for each in reversed(ranges)]


def _scan(
    block: Block,
    leaving: dict[Place, int],
    before: Form,
    rows: dict[Instr | Block, int],
    found: dict[Place, list[Range]],
) -> dict[Place, int]:
    live = {place: (rows[block] + len(block.instrs) + 1, value) for place, value in leaving.items()}

    def close(place: Place, start: int, known: int) -> int:
        end, value = live.pop(place, (start, NO_VALUE))
        value = value if known == NO_VALUE else known
        found[place].append(Range(place.name if isinstance(place, Register) else slot_name(place), start, end, value))
        return value

    for instr in reversed(block.instrs):
        row, old = rows[instr], before.get(instr)
        written, read = instr.defs, instr.args
        if instr.role == SPILL and old is None:
            written, read = read[1:2], read[:1]
        moved = NO_VALUE
        for index, operand in enumerate(written):
            if (place := _place(operand)) in found:
                moved = close(place, row, _number(old.defs[index]) if old else NO_VALUE)
        for index, operand in enumerate(read):
            if (place := _place(operand)) in found and place not in live:
                live[place] = (row, _number(old.args[index]) if old else moved)
    return {place: close(place, rows[block], NO_VALUE) for place in list(live)}


def _place(operand: Value) -> Place | None:
    if isinstance(operand, StackAddress):
        return operand.slot
    return operand if isinstance(operand, Register) else None


def _number(value: Value) -> int:
    return value.number if value.kind == VIRTUAL else NO_VALUE
