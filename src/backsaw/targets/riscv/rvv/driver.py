"""The pass "vectors": selects V's instructions for scalable vectors, and for those fixed ones that gain by it.

Afterwards a vector has the type of its register group, so no later pass knows of vectors.

Needs: generic SSA, with each definition in an earlier block than its uses, phis apart.
Spoils: use counts. It deletes dead code.
"""

from backsaw.errors import Unsupported
from backsaw.mir.builder import Builder
from backsaw.mir.code import Instr, Value
from backsaw.mir.function import Function
from backsaw.targets.riscv.rvv import calls, fixed
from backsaw.targets.riscv.rvv.lowerings import lower
from backsaw.targets.riscv.rvv.selection import select
from backsaw.targets.riscv.rvv.state import State
from backsaw.vectors.scalable import operations as S
from backsaw.vectors.scalable.halves import Halver
from backsaw.vectors.scalable.strides import find_strides

GROUP_BITS = 512  # of eight registers, for each vscale


def use_unit(function: Function) -> None:
    state = function.record(State)
    state.keeps_saved = calls.is_vector_call(function.signature)
    S.tidy(function)
    scalar, has_fixed = fixed.choose(function)
    state.is_used = state.keeps_saved or function.is_scalable or has_fixed
    if not state.is_used:
        return
    if "interrupt" in function.source.attributes:
        raise Unsupported("an interrupt handler cannot save the vector registers, which it would change")
    if function.is_scalable:
        calls.prepare(function)
        find_strides(function)
    halver = Halver(GROUP_BITS)

    def rule(b: Builder, instr: Instr) -> Value | list[Value] | None:
        if instr in scalar:
            return None
        made = fixed.convert(b, instr)
        made = lower(b, instr) if made is None else made
        return halver.rule(b, instr) if made is None else made

    S.rewrite_all(function, rule)
    halver.feed_phis(function)
    S.tidy(function)
    select(function, scalar)
    if state.keeps_saved:
        calls.forbid_tail_calls(function)
    S.tidy(function)
