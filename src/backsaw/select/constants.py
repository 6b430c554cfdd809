"""Numbers that take several instructions. Each stays one pseudo-instruction until it has its register."""

from __future__ import annotations

from collections.abc import Callable
from typing import Final, final

from backsaw.mir.builder import Builder
from backsaw.mir.code import Access, Instr, Value
from backsaw.mir.emitter import Emitter
from backsaw.mir.ops import Field, Op, Tree

MOST_REMEMBERED: Final = 4096


@final
class Constants:
    """`plan(number, bits)` gives the steps for registers of that width, as instructions with only their immediates.

    The first step sets the register, and each other changes it.
    """

    def __init__(self, result: Field, plan: Callable[[int, int], list[Tree]], most_steps: int) -> None:
        self.plan = plan
        self.plans: dict[int, list[Tree]] = {}
        syntax, args = f"li {{{result.name}}}, {{number}}", [Field("number")]
        self.pair = Op(syntax, [result], args, size=8, expand=self._expand)
        self.long = Op(syntax, [result], args, size=4 * most_steps, expand=self._expand)

    def steps(self, number: int, bits: int = 64) -> list[Tree]:
        key = number * 2 + (bits == 64)
        steps = self.plans.get(key)
        if steps is None:
            steps = self.plan(number, bits)
            if len(self.plans) < MOST_REMEMBERED:
                self.plans[key] = steps
        return steps

    def build(self, b: Builder, value: Value) -> Value:
        steps = self.steps(value.number, b.word.bits)
        if len(steps) == 1:
            return b.machine(steps[0].op, *_numbers(steps[0]), type=value.type)
        return b.machine(self.pair if len(steps) == 2 else self.long, value, type=value.type)

    def emit(self, e: Emitter, register: Value, number: int) -> None:
        for index, step in enumerate(self.steps(number, e.function.word.bits)):
            if index:
                e.emit(step.op, register, register, *_numbers(step))
            else:
                e.emit(step.op, register, *_numbers(step))

    def _expand(self, e: Emitter, instr: Instr) -> None:
        self.emit(e, instr.result, instr.args[0].number)


def _numbers(step: Tree) -> list[int]:
    return [operand for operand in step.operands if isinstance(operand, int)]


def pool_access(value: Value) -> Access:
    """For a load of a constant from `Function.pooled`."""
    access = Access(value.type.bits // 8, value.type.bits // 8)
    access.invariant = True
    return access
