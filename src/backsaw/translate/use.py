"""One call of an intrinsic, as its handler sees it."""

from __future__ import annotations

from collections.abc import Callable
from typing import final

from backsaw.errors import Unsupported
from backsaw.ir import values as ir
from backsaw.ir.code import Instruction
from backsaw.mir.code import Value
from backsaw.translate.translator import Translator


@final
class Use:
    """The parser has checked the types against ir.intrinsics. What that cannot say, a handler `require`s."""

    def __init__(self, t: Translator, name: str, instruction: Instruction) -> None:
        self.t = t
        self.name = name
        self.instruction = instruction
        self.type = t.type_of(instruction.type)
        self.operands = [operand for operand in instruction.operands[1:] if operand.kind != ir.METADATA]
        self.texts = [operand.text for operand in instruction.operands[1:] if operand.kind == ir.METADATA]

    def value(self, index: int) -> Value:
        return self.t.value(self.operands[index])

    def number(self, index: int) -> int:
        return self.operands[index].number

    def align(self, index: int, unstated: int) -> int:
        assert self.instruction.call is not None
        return self.instruction.call.arguments[index].align or unstated

    def translate_by(self, handler: Handler) -> None:
        results = handler(self.t, self)
        if isinstance(results, Value):
            self.t.define(self.instruction.result, results)
        elif results is not None:
            self.t.define_leaves(self.instruction.result, results)

    def require(self, holds: bool, demand: str) -> None:
        if not holds:
            raise Unsupported(f"{self.instruction.operands[0].name}: {demand}")


Handler = Callable[[Translator, Use], Value | list[Value] | None]
