"""Jump tables, which follow their jump in the code."""

from backsaw.ir.types import I8, I16, I32, Type
from backsaw.late.relax import measure
from backsaw.mir import directives
from backsaw.mir import generic as G
from backsaw.mir.code import Block, Instr, Symbol, Value
from backsaw.mir.emitter import Emitter
from backsaw.mir.function import Function, JumpTable
from backsaw.targets.arm.instructions import Wide
from backsaw.targets.arm.isa import Isa

HALVED = "({})/2"
GROWTH = 4  # islands and longer branches make code at most this many times as long
MOST_ENTRIES = 8192  # in Thumb, where a halfword must reach past the table and a jump for each entry
FARTHEST_BY_BYTE = 510


def _entries(isa: Isa, table: JumpTable, type: Type) -> directives.Directive:
    """Thumb-2 counts halfwords from the table. The others add to a pc that is past its first entry."""
    modifier, offset = (HALVED, 0) if isa.core.thumb and isa.core.has_thumb2 else ("", -type.bits // 8)
    items: list[Value] = [Symbol(to.name, type, True).but(modifier, offset, table.symbol.name) for to in table.targets]
    return directives.data(items + items[: len(items) % 2 if type is I8 else 0])


def _measure_at_worst(isa: Isa, function: Function) -> None:
    """Like `measure`, for the code as long as it may become, with its tables and the jumps behind them."""
    measure(function)
    tables = 0
    for block in function.blocks:
        block.start = GROWTH * block.start + tables
        jump = block.instrs[-1] if block.instrs else None
        if jump is not None and jump.op is isa.table_jump:
            assert isinstance(jump.detail, JumpTable)
            jump.position = GROWTH * jump.position + tables
            tables += 2 * len(jump.detail.targets) + 4 * len(set(jump.detail.targets))


def write_tables(isa: Isa, function: Function) -> None:
    """Thumb's entries are short and lead only forwards, so other targets get a jump behind the table."""
    if not function.jump_tables:
        return
    _measure_at_worst(isa, function)
    reach = 0xFFFF * (2 if isa.core.has_thumb2 else 1)
    blocks: list[Block] = []
    for block in function.blocks:
        blocks.append(block)
        jump = block.instrs[-1] if block.instrs else None
        if jump is None or jump.op is not isa.table_jump:
            continue
        table = jump.detail
        assert isinstance(table, JumpTable)
        e = Emitter(function, block)
        e.blocks, e.origin = blocks, jump.origin
        distant = [to for to in table.targets if isa.core.thumb and not 0 < to.start - jump.position < reach]
        steps = {to: e.new_block() for to in dict.fromkeys(distant)}
        table.targets = [steps.get(to, to) for to in table.targets]
        e.emit(G.LABEL, table.symbol)
        e.directive(_entries(isa, table, I16 if isa.core.thumb else I32))
        e.emit(G.UNREACHABLE)
        for to, step in steps.items():
            e.start(step)
            e.emit(isa.jump, to)
    function.blocks = blocks


def shorten_tables(isa: Wide, function: Function) -> None:
    """Turns `tbh` into `tbb`, once the code is final."""
    if not function.jump_tables:
        return
    measure(function)
    for block in function.blocks:
        jump: Instr | None = block.instrs[-4] if len(block.instrs) >= 4 else None
        if jump is not None and jump.op is isa.table_jump:
            table = jump.detail
            assert isinstance(table, JumpTable)
            if max(to.start for to in table.targets) - jump.position - len(table.targets) < FARTHEST_BY_BYTE:
                jump.op, block.instrs[-2].detail = isa.thumb2.tbb, _entries(isa, table, I8)
