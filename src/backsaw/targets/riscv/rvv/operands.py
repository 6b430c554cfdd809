"""Scalable vectors as operands of inline assembly, which sees them with the types of their register groups."""

from __future__ import annotations

from backsaw.errors import Unsupported
from backsaw.ir import values as ir
from backsaw.ir.code import Instruction
from backsaw.ir.types import STRUCT, Type
from backsaw.mir.code import Value
from backsaw.targets.riscv.rvv.steps import held_type
from backsaw.translate.inline_asm import translate_asm
from backsaw.translate.translator import Translator
from backsaw.vectors.scalable import operations as S


def _local(t: Translator, type: Type, value: Value | None = None) -> ir.Value:
    t.scalars.append(value)
    return ir.Value(ir.LOCAL, type, len(t.scalars) - 1)


def translate_statement(t: Translator, instruction: Instruction) -> None:
    if instruction.opcode != "call":
        raise Unsupported("inline assembly that jumps or unwinds cannot take scalable vectors")
    twin, types = instruction.twin(), t.leaf_types(instruction.type)
    twin.operands = [
        _local(t, held := held_type(t.type_of(operand.type)), t.build(S.VIEW, held, [t.value(operand)]))
        if operand.type.is_scalable
        else operand
        for operand in instruction.operands
    ]
    twin.type = Type(STRUCT, "results")
    twin.type.fields = [held_type(type) if type.is_scalable else type for type in types]
    twin.result = _local(t, twin.type)
    translate_asm(t, twin)
    results = zip(t.leaves(twin.result), types, strict=True)
    t.define_leaves(
        instruction.result, [t.build(S.VIEW, type, [value]) if type.is_scalable else value for value, type in results]
    )
