"""The intrinsics that are no vector's: hints, fences and the counter. sse.intrinsics has the others."""

from __future__ import annotations

from collections.abc import Callable

from backsaw.ir.types import I64, VOID, Type
from backsaw.mir import generic as G
from backsaw.mir.builder import Builder
from backsaw.mir.code import Value
from backsaw.mir.ops import EFFECTS, Op
from backsaw.targets.x86.atomics import MFENCE
from backsaw.targets.x86.fields import declare
from backsaw.targets.x86.sse import intrinsics as packed
from backsaw.translate.use import Handler

Lowering = Callable[[Builder, list[Value]], Value | None]


def _bare(op: Op) -> tuple[list[Type], Lowering]:
    return [VOID], lambda b, args: b.effect(op, [])


# The type of the result, then those of the arguments.
INTRINSICS: dict[str, tuple[list[Type], Lowering] | Handler] = {
    **packed.INTRINSICS,
    "x86.sse2.pause": _bare(declare("pause", [], [], "F3 90", EFFECTS)),
    "x86.sse2.lfence": _bare(declare("lfence", [], [], "0F AE E8", EFFECTS)),
    "x86.sse2.mfence": _bare(MFENCE),
    "x86.sse.sfence": _bare(declare("sfence", [], [], "0F AE F8", EFFECTS)),
    "x86.rdtsc": ([I64], lambda b, args: b.build(G.READ_COUNTER, I64, [], None, "cycle")),
}
