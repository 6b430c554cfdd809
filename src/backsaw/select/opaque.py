"""FREEZE and PIN become pseudo-instructions that seem to change a register, and expand to no code."""

from __future__ import annotations

from typing import Final

from backsaw.ir.types import Type
from backsaw.mir import generic as G
from backsaw.mir.code import Instr
from backsaw.mir.emitter import Emitter
from backsaw.mir.ops import Field, Op

_declared: Final[dict[tuple[Op, Type], Op]] = {}


def _expand(e: Emitter, instr: Instr) -> None:
    if instr.op.flags:
        e.emit(G.BARRIER)


def pseudo_for(generic: Op, type: Type) -> Op:
    op = _declared.get((generic, type))
    if op is None:
        defs, args = [Field("value", type=type)], [Field("old", type=type, tied=0)]
        op = Op(f"{generic.name}.{type.name} {{value}}", defs, args, 0, generic.flags, size=0, expand=_expand)
        _declared[generic, type] = op
    return op
