"""Gives a table's row a base of its own, where an access can add an index or an offset but not both.

    load (add (add table, index), 1024)      becomes      load (add (add table, 1024), index)

"lift" then takes the inner sum out of the loop. Outside busy loops, the accesses of one block share it.
Indices that count are left to "strength".

Needs: use counts, loops and frequencies. Spoils: nothing.
"""

from __future__ import annotations

from typing import Final

from backsaw.mir import generic as G
from backsaw.mir.code import CONSTANT, Block, Instr, Loop, Value
from backsaw.mir.function import Function
from backsaw.optimize.editor import Editor

NEAREST_ROW: Final = 64  # bytes. A smaller offset is likelier that of a field
MOST_ROWS: Final = 8  # in a loop or a block, as each holds a register
FEWEST_USES: Final = 3  # of a row in one block
BUSY: Final = 4.0
SHORTEST_BLOCK: Final = 24  # that is searched outside busy loops


def base_rows(function: Function) -> None:
    if not function.level or function.prefers_size:
        return
    rows: dict[Loop, set[tuple[Value, int]]] = {}
    for block in function.blocks:
        loop = block.loop
        if loop is None or block.frequency < BUSY:
            if len(block.instrs) >= SHORTEST_BLOCK:
                _share_rows(function, block)
            continue
        found = [instr for instr in block.instrs if instr.op is G.ADD and _base_of(instr, loop) >= 0]
        if not found:
            continue
        b, held = Editor(function, "rows"), rows.setdefault(loop, set())
        instrs, block.instrs, b.block = block.instrs, [], block
        for instr in instrs:
            if found and instr is found[0]:
                _regroup(b, found.pop(0), loop, held)
            block.instrs.append(instr)
        b.sweep()


def _share_rows(function: Function, block: Block) -> None:
    rows = [row for row in [_row_of(instr, None) for instr in block.instrs if instr.op is G.ADD] if row is not None]
    if len(rows) < FEWEST_USES:
        return
    counts: dict[tuple[Value, int], int] = {}
    for each in rows:
        counts[each] = counts.get(each, 0) + 1
    shared = [each for each in counts if counts[each] >= FEWEST_USES][:MOST_ROWS]
    if not shared:
        return
    b = Editor(function, "rows")
    bases: dict[tuple[Value, int], Value] = {}
    instrs, block.instrs, b.block = block.instrs, [], block
    for instr in instrs:
        row = _row_of(instr, None) if instr.op is G.ADD else None
        if row is not None and row in shared:
            b.origin = instr.origin
            if row not in bases:
                bases[row] = b.add(row[0], row[1])
            _index_from(b, instr, bases[row], None)
        block.instrs.append(instr)
    b.sweep()


def _base_of(outer: Instr, loop: Loop | None) -> int:
    """Which source of the inner sum is the table, if this has the shape above. Otherwise -1."""
    offset = outer.args[1]
    inner = outer.args[0].defined_by(G.ADD) if offset.kind == CONSTANT and offset.number >= NEAREST_ROW else None
    if inner is None or inner.result.uses != 1 or inner.block is not outer.block:
        return -1
    for side in range(2):
        made = _split(inner.args[side])[0].definition
        is_fixed = made is None or made.block is None or loop is None or not loop.contains(made.block)
        if is_fixed and _is_looked_up(inner.args[1 - side]):
            return side
    return -1


def _split(table: Value) -> tuple[Value, int]:
    """Into a base and a constant."""
    moved = table.defined_by(G.ADD)
    return (moved.args[0], moved.args[1].number) if moved is not None and moved.args[1].kind == CONSTANT else (table, 0)


def _is_looked_up(index: Value) -> bool:
    made = index.definition
    while made is not None and (made.op is G.SHL or made.op is G.ZEXT or made.op is G.SEXT):
        made = made.args[0].definition
    return made is not None and (made.op is G.AND or made.op is G.LSHR or made.op is G.XOR or made.op is G.ZEXTLOAD)


def _row_of(outer: Instr, loop: Loop | None) -> tuple[Value, int] | None:
    inner, side = outer.args[0].definition, _base_of(outer, loop)
    if inner is None or side < 0:
        return None
    base, start = _split(inner.args[side])
    return base, start + outer.args[1].number


def _regroup(b: Editor, outer: Instr, loop: Loop, held: set[tuple[Value, int]]) -> None:
    row = _row_of(outer, loop)
    if row is not None and (len(held) < MOST_ROWS or row in held):
        held.add(row)
        b.origin = outer.origin
        _index_from(b, outer, b.add(row[0], row[1]), loop)


def _index_from(b: Editor, outer: Instr, base: Value, loop: Loop | None) -> None:
    inner = outer.args[0].definition
    assert inner is not None
    b.set_source(outer, 1, inner.args[1 - _base_of(outer, loop)])
    b.set_source(outer, 0, base)
    outer.detail = None
