"""A pseudo-instruction that always expands to the same instructions, declared as data.

    ADDRESS = sequence("la", [rd], [address], LUI(rd, "%hi({})"), ADDI(rd, rd, "%lo({})"))

Each step has its results first. An operand is one of the pseudo-instruction's fields, a register, a number, or a
modifier for its last source, which is a symbol.
"""

from __future__ import annotations

from typing import final

from backsaw.errors import Unsupported
from backsaw.mir.code import Instr, Symbol, Value, immediate
from backsaw.mir.emitter import Emitter
from backsaw.mir.ops import Field, Op, Tree


def sequence(
    name: str, defs: list[Field], args: list[Field], *steps: Tree, flags: int = 0, uses_table: bool = False
) -> Op:
    """With `uses_table`, the function needs its pointer to the table of addresses."""
    fields = defs + args
    expansion = _Expansion([step.op for step in steps], [_operands(name, step, fields) for step in steps], uses_table)
    syntax = f"{name} {', '.join(['{' + field.name + '}' for field in fields])}"
    return Op(syntax, defs, args, 0, flags, size=sum([step.op.size for step in steps]), expand=expansion.expand)


@final
class _Operand:
    def __init__(self, index: int, value: Value | None = None, modifier: str = "") -> None:
        self.index = index  # among the results and then the sources
        self.value = value
        self.modifier = modifier

    def of(self, whole: Instr) -> Value:
        if self.value is not None:
            return self.value
        count = len(whole.op.defs)
        found = whole.defs[self.index] if self.index < count else whole.args[self.index - count]
        if not self.modifier:
            return found
        assert isinstance(found, Symbol)
        return found.but(self.modifier)


def _operands(name: str, step: Tree, fields: list[Field]) -> list[_Operand]:
    operands: list[_Operand] = []
    for operand in step.operands:
        if isinstance(operand, str):
            operands.append(_Operand(len(fields) - 1, None, operand))
        elif isinstance(operand, int):
            operands.append(_Operand(0, immediate(operand)))
        elif isinstance(operand, Value):
            operands.append(_Operand(0, operand))
        elif isinstance(operand, Field) and operand in fields:
            operands.append(_Operand(fields.index(operand)))
        else:
            raise Unsupported(f"an operand of `{step.op.name}` is no field of `{name}`")
    return operands


@final
class _Expansion:
    def __init__(self, ops: list[Op], operands: list[list[_Operand]], uses_table: bool) -> None:
        self.ops = ops
        self.operands = operands
        self.uses_table = uses_table

    def expand(self, e: Emitter, whole: Instr) -> None:
        if self.uses_table:
            e.function.frame.uses_table = True
        for index, op in enumerate(self.ops):
            values, count = [operand.of(whole) for operand in self.operands[index]], len(op.defs)
            step = Instr(op, values[:count], values[count:], whole.origin)
            step.rule, step.role = whole.rule, whole.role
            e.append(step)
