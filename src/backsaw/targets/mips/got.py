"""The global offset table, and $gp, which points into it. A function computes it from its own address in $25.

Under o32 a call destroys $gp, and under n64 it does not. frame.table_pointer provides it either way.
"""

from backsaw.frame.table_pointer import TablePointer
from backsaw.mir.code import Instr, Symbol
from backsaw.mir.emitter import Emitter
from backsaw.mir.exceptions import begin_name
from backsaw.mir.ops import CALLS, CHEAP, UNIQUE, Field, Op
from backsaw.mir.relocations import Relocation
from backsaw.select.sequences import sequence
from backsaw.targets.mips import instructions as M
from backsaw.targets.mips.instructions import COMPACT_JUMPS, DELAYED_JUMPS, INTEGERS, LUI, WORDS, rd, rs, rt
from backsaw.targets.mips.pseudos import address
from backsaw.targets.mips.registers import GP, SP, T9


def _far_entry(kind: str, number: int, ops: M.Integers) -> Op:
    """Loads from a table that has outgrown sixteen-bit offsets."""
    high = Relocation(f"{kind.upper()}_HI16", number, f"%{kind}_hi({{}})", shift=16, carry=0x8000)
    low = Relocation(f"{kind.upper()}_LO16", number + 1, f"%{kind}_lo({{}})")
    upper = Op(LUI.syntax, LUI.defs, [Field("imm", [(0, 16, 0)], relocations=[high])], LUI.bits)
    offset = Field("imm", [(0, 16, 0)], relocations=[low])
    load = Op(ops.load.syntax, [rt], [rs, offset], ops.load.bits, CHEAP)
    steps = upper(rd, high.spelling), ops.add(rd, rd, rs), load(rd, rd, low.spelling)
    return sequence(f"la.{kind}", [rd], [rs, address], *steps)


FAR_ADDRESS = {bits: _far_entry("got", 22, ops) for bits, ops in INTEGERS.items()}
FAR_CALLEE = {bits: _far_entry("call", 30, ops) for bits, ops in INTEGERS.items()}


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
        e.emit(LUI, result, start.but(M.GP_HIGH))
        e.emit(M.DOUBLEWORDS.add, result, result, T9)
        e.emit(M.DOUBLEWORDS.addi, result, result, start.but(M.GP_LOW))


_FIRST_LUI, _SECOND_ADDIU = (Op(op.syntax, op.defs, op.args, op.bits, UNIQUE) for op in (LUI, WORDS.addi))
SET_GP = Op("cpload {rd}", [rd], flags=UNIQUE, size=12, expand=_expand_setup)
POINTER = TablePointer(GP, SET_GP, T9, [DELAYED_JUMPS.call_to, COMPACT_JUMPS.call_to, COUNTING_CALL])
