"""With AVX, a vector of 32 bytes travels in a ymm register, whose upper half is taken for a register of its own.

That holds between these copies and the call or the return, since only SSE moves run there, which leave that half alone.
"""

from __future__ import annotations

from backsaw.ir.types import F128
from backsaw.legalize.legalizer import Legalizer
from backsaw.legalize.rules import Rewrite
from backsaw.mir import generic as G
from backsaw.mir.code import Instr, Register, Value, immediate
from backsaw.mir.ops import EFFECTS, Field, Op
from backsaw.targets.x86.fields import BYTE, declare, xmm_rm
from backsaw.targets.x86.registers import HALF

_upper = Field("reg", type=HALF)
EXTRACT = declare("vextractf128 ${imm}, %{reg}, %{rm}", [xmm_rm], [_upper, BYTE.imm], "V L 66 0F 3A 19 ib", EFFECTS)
INSERT = declare(
    "vinsertf128 ${imm}, %{rm}, %{vex}, %{reg}",
    [_upper],
    [_upper.but("vex"), xmm_rm, BYTE.imm],
    "V L 66 0F 3A 18 ib",
    EFFECTS,
)


def _copy(b: Legalizer, instr: Instr) -> Value | list[Value] | None:
    result, source = instr.result, instr.args[0]
    if isinstance(source, Register):
        return b.bitcast(b.machine(EXTRACT, source, 1, type=F128), HALF)
    if not isinstance(result, Register):
        return b.default(instr)
    b.insert(b.make(INSERT, [result], [result, b.bitcast(source, F128), immediate(1)]))
    return None


REWRITES: dict[Op, Rewrite] = {G.COPY: _copy}
