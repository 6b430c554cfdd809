"""Puts each inline jump table behind its jump, with the shortest entries that the target has.

"relax" then widens the entries until they reach. A target that even the widest cannot reach, or that lies the wrong
way, gets a plain jump behind the table:

    tbb [pc, r0]; .byte near, step; step: b earlier

Needs: laid-out code in which each jump through such a table ends its block, and has the table as its `detail`.
Spoils: `JumpTable.targets`, which "relax" may lead through those jumps.
"""

from __future__ import annotations

from backsaw.errors import Unsupported
from backsaw.mir import directives
from backsaw.mir import generic as G
from backsaw.mir.code import Block, Instr, Symbol, Value
from backsaw.mir.directives import Directive
from backsaw.mir.emitter import Emitter
from backsaw.mir.encoding import TableForm
from backsaw.mir.function import Function, JumpTable


def _entries(form: TableForm, table: JumpTable) -> Directive:
    """There is an even number of bytes, so that the code after them stays aligned."""
    items: list[Value] = []
    for to in table.targets:
        entry = Symbol(to.name, form.type, True)
        entry.modifier, entry.number, entry.anchor = form.modifier, form.offset, table.symbol.name
        items.append(entry)
    return directives.data(items + items[:1] if form.type.bits == 8 and len(items) % 2 else items)


def _size_with_steps(function: Function, form: TableForm, table: JumpTable) -> int:
    """At most, if every target needs a jump."""
    step: int = max(function.target.assembly.jump.size, 4)
    return form.type.bits // 8 * len(table.targets) + step * len(set(table.targets))


def write_tables(function: Function) -> None:
    if not function.jump_tables:
        return
    shortest: TableForm = function.target.assembly.table_forms[0]
    for block in function.blocks:
        table = block.instrs[-1].detail if block.instrs else None
        if isinstance(table, JumpTable) and table.inline:
            jump = block.instrs[-1]
            jump.op = shortest.jump
            e = Emitter(function, block)
            e.origin = jump.origin
            e.emit(G.LABEL, table.symbol)
            e.directive(_entries(shortest, table))
            e.emit(G.UNREACHABLE)


def relax_table(function: Function, block: Block, jump: Instr, margin: int, added: dict[Block, list[Block]]) -> bool:
    """One round of "relax", on measured code. Tells whether the table grew; `added` gets the blocks to follow it."""
    table = jump.detail
    assert isinstance(table, JumpTable)
    forms: list[TableForm] = list(function.target.assembly.table_forms)
    number = [form.jump for form in forms].index(jump.op)
    form, start = forms[number], jump.position + jump.size
    first, last = start + form.low, start + form.high - margin * (form.high >> 8)
    distant = [to for to in table.targets if not first <= to.start <= last]
    if not distant:
        return False
    if number + 1 < len(forms) and any([to.start > last for to in distant]):
        form = forms[number + 1]
        jump.op = form.jump
    elif number + 1 == len(forms) and _size_with_steps(function, form, table) > last - start:
        raise Unsupported(f"a jump table of {len(table.targets)} entries is too large for the target")
    else:
        e = Emitter(function, block)
        e.origin = jump.origin
        steps: dict[Block, Block] = {}
        for to in distant:
            if to not in steps:
                steps[to] = e.start(e.new_block())
                e.emit(form.step, to)
        table.targets = [steps.get(to, to) for to in table.targets]
        added[block] = e.blocks
    block.instrs[block.instrs.index(jump) + 2].detail = _entries(form, table)
    return True
