"""The global offset table, and $gp, which points into it.

To the allocator $gp is a constant, so every load from the table can be repeated in place of a spill. Afterwards this
module makes that true. A function that uses $gp computes it from its own address in $25. Under o32 a call destroys it,
so it is reloaded after those calls from which a use can be reached.

A private function is one that only direct calls in this module can reach. It gets $gp from its caller and gives it
back, so it needs neither $25 nor the computation, and its callers need no reload.
"""

import re
from functools import lru_cache

from backsaw.ir.lexer import name_of
from backsaw.ir.module import FUNCTION, Module
from backsaw.mir import generic as G
from backsaw.mir.code import (
    RELOAD,
    SPILL_AREA,
    Block,
    Instr,
    Register,
    Symbol,
    Value,
    immediate,
)
from backsaw.mir.emitter import Emitter
from backsaw.mir.exceptions import begin_name
from backsaw.mir.function import Function
from backsaw.mir.ops import CALLS, CHEAP, RETURNS, UNIQUE, Field, Op
from backsaw.select.patterns import Patterns, symbol
from backsaw.targets.mips.instructions import (
    COMPACT_JUMPS,
    DELAYED_JUMPS,
    DOUBLEWORDS,
    GP_HIGH,
    GP_LOW,
    INTEGERS,
    LUI,
    WORDS,
    rd,
    rs,
    rt,
)
from backsaw.targets.mips.pseudos import LOCAL_ADDRESS, address
from backsaw.targets.mips.registers import GP, SP, T9, TEMPORARIES

_NOT_A_CALL = re.compile(r'@(?=("[^"\n]*"|[-\w.$]++)(?!\())')


def has_local_binding(value: Value) -> bool:
    """Such symbols share the table's entries by page. Any other, even a hidden one, has its own."""
    assert isinstance(value, Symbol)
    source = value.source
    return value.name.startswith(".L") if source is None else source.linkage in ("internal", "private")


@lru_cache(maxsize=1)
def _private_functions(module: Module) -> frozenset[str]:
    if (
        "musttail" in module.text or "tailcc" in module.text
    ):  # it could leave for any function, without restoring anything
        return frozenset()
    names = {
        source.name
        for source in module.globals.values()
        if source.kind == FUNCTION and source.linkage in ("internal", "private") and "naked" not in source.attributes
    }
    mentioned = set(_NOT_A_CALL.findall(module.text)) if names else set()
    return frozenset(names - {name_of("@" + spelling) for spelling in mentioned})


def is_private(function: Function, callee: Value) -> bool:
    source = callee.source if isinstance(callee, Symbol) else None
    return source is not None and source.name in _private_functions(function.unit.module)


def _far_entry(kind: str, high: int, low: int) -> Op:
    """Loads from a table that has outgrown sixteen-bit offsets."""
    upper = Op(LUI.syntax, LUI.defs, [Field("imm", [(0, 16, 0)], relocations={f"%{kind}_hi({{}})": high})], LUI.bits)
    offset = Field("imm", [(0, 16, 0)], relocations={f"%{kind}_lo({{}})": low})
    loads = {bits: Op(ops.load.syntax, [rt], [rs, offset], ops.load.bits, CHEAP) for bits, ops in INTEGERS.items()}

    def expand(e: Emitter, instr: Instr) -> None:
        result, (table, wanted), bits = instr.result, instr.args, e.function.word.bits
        assert isinstance(wanted, Symbol)
        e.emit(upper, result, wanted.but(f"%{kind}_hi({{}})"))
        e.emit(INTEGERS[bits].add, result, result, table)
        e.emit(loads[bits], result, result, wanted.but(f"%{kind}_lo({{}})"))

    return Op(f"la.{kind} {{rd}}, {{address}}({{rs}})", [rd], [rs, address], size=12, expand=expand)


FAR_ADDRESS, FAR_CALLEE = _far_entry("got", 22, 23), _far_entry("call", 30, 31)


def select_from_large_table(p: Patterns) -> None:
    """For -mxgot. Local symbols keep their pages, which the linker puts first."""
    p.select(symbol, FAR_ADDRESS(GP, symbol))
    p.select(symbol.where(has_local_binding), LOCAL_ADDRESS(GP, symbol))


def _expand_counting_call(e: Emitter, instr: Instr) -> None:
    jumps = COMPACT_JUMPS if e.function.target.assembly.jump is COMPACT_JUMPS.jump else DELAYED_JUMPS
    e.emit(WORDS.addi, SP, SP, -8)
    e.emit(jumps.call_to, *instr.args).clobbers = instr.clobbers


# Under o32, `_mcount` pops two words.
COUNTING_CALL = Op(
    "call.mcount {rs}", [], DELAYED_JUMPS.call_to.args, flags=CALLS, size=8, expand=_expand_counting_call
)


def _expand_setup(e: Emitter, instr: Instr) -> None:
    function, result = e.function, instr.result
    if function.word.bits == 32:
        distance = Symbol("_gp_disp", function.word, False)  # from the lui, which is the function's first instruction
        e.emit(_FIRST_LUI, result, distance.but("%hi({})"))
        e.emit(_SECOND_ADDIU, result, result, distance.but("%lo({})"))
        e.emit(WORDS.add, result, result, T9)
    else:
        start = Symbol(begin_name(function), function.word, True)
        e.emit(LUI, result, start.but(GP_HIGH))
        e.emit(DOUBLEWORDS.add, result, result, T9)
        e.emit(DOUBLEWORDS.addi, result, result, start.but(GP_LOW))


_FIRST_LUI, _SECOND_ADDIU = (Op(op.syntax, op.defs, op.args, op.bits, UNIQUE) for op in (LUI, WORDS.addi))
SET_GP = Op("cpload {rd}", [rd], flags=UNIQUE, size=12, expand=_expand_setup)


def provide_n64(function: Function) -> None:
    """Callees preserve $gp. A leaf function uses a spare register, and so need not."""
    if is_private(function, function.symbol):
        return
    users = [instr for block in function.blocks for instr in block.instrs if GP in instr.args]
    if not users:
        return
    pointer = GP
    if not function.frame.has_calls and not any(instr.op.flags & CALLS for instr in users):
        taken = 0
        for block in function.blocks:
            for instr in block.instrs:
                taken |= sum({value.mask for value in instr.defs + instr.args if isinstance(value, Register)})
                taken |= instr.clobbers.mask if instr.clobbers else 0
        pointer = next((one for one in TEMPORARIES[:-1] if not one.mask & taken), GP)
        for instr in users:
            instr.args[instr.args.index(GP)] = pointer
    function.blocks[0].instrs.insert(0, Instr(SET_GP, [pointer], [T9], None))


def _destroys_gp(instr: Instr) -> bool:
    if instr.op is DELAYED_JUMPS.call_to or instr.op is COMPACT_JUMPS.call_to or instr.op is COUNTING_CALL:
        return True
    return instr.clobbers is not None and instr.clobbers.overlaps(GP)  # inline assembly


def provide_o32(function: Function) -> None:
    inherits = is_private(function, function.symbol)
    if inherits and not function.frame.has_calls:
        return
    # For each block: where an instruction stands, whether it reads $gp, and whether it destroys it.
    events = {
        block: [
            (index, GP in instr.args or (inherits and instr.op.flags & RETURNS != 0), _destroys_gp(instr))
            for index, instr in enumerate(block.instrs)
            if instr.op.flags & (CALLS | RETURNS | UNIQUE) or GP in instr.args
        ]
        for block in function.blocks
    }
    needing = _blocks_needing_gp(events)
    for block, found in events.items():
        is_needed = any(successor in needing for successor in block.successors)
        for index, reads, destroys in reversed(found):
            if destroys and is_needed:
                _reload(function, block, index + 1)
            is_needed = reads or (is_needed and not destroys)
    landings = {pad: None for block in events if block.instrs[-1].op is G.JUMP for pad in block.successors[1:]}
    for pad in landings:
        if pad in needing:
            _reload(function, pad, next(at for at, instr in enumerate(pad.instrs) if instr.op is not G.LABEL))
    if not inherits and (function.blocks[0] in needing or function.frame.table_home):
        function.frame.uses_table = True


def _blocks_needing_gp(events: dict[Block, list[tuple[int, bool, bool]]]) -> set[Block]:
    """Those whose start reaches a use before any call destroys it."""
    pending: list[Block] = []
    transparent: set[Block] = set()
    for block, found in events.items():
        first = next((reads for _, reads, destroys in found if reads or destroys), None)
        if first is None:
            transparent.add(block)
        elif first:
            pending.append(block)
    needing = set(pending)
    while pending:
        for source in pending.pop().predecessors:
            if source in transparent and source not in needing:
                needing.add(source)
                pending.append(source)
    return needing


def _reload(function: Function, block: Block, index: int) -> None:
    frame = function.frame
    frame.table_home = frame.table_home or frame.add(4, 4, SPILL_AREA).address(function.word)
    reload = Instr(WORDS.load, [GP], [frame.table_home, immediate(0)], block.instrs[index - 1].origin)
    reload.rule, reload.role = "reload", RELOAD
    block.instrs.insert(index, reload)


def compute_o32(function: Function) -> None:
    """Before even the prologue."""
    if function.frame.uses_table:
        function.blocks[0].instrs.insert(0, Instr(SET_GP, [GP], [T9], None))
