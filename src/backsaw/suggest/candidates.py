"""The trees of two or three generic operations that one instruction could stand for."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

from backsaw.ir.types import INTEGER, Type
from backsaw.meanings.reading import ARITHMETIC, EXTENSIONS, READS
from backsaw.mir import generic as G
from backsaw.mir.code import CONSTANT, Instr, Value
from backsaw.mir.ops import Op

MOST_OPERATIONS = 3
MOST_SOURCES = 2
_FUSIBLE = {*ARITHMETIC, *EXTENSIONS, *READS, G.TRUNC, G.SELECT}


class Shape(NamedTuple):
    """An operation, or else a constant or a source register with this `number`. That of a load is its size."""

    type: Type
    op: Op | None = None
    operands: tuple[Shape, ...] = ()
    number: int = 0
    is_constant: bool = False

    def parts(self) -> Iterator[Shape]:
        """In the order of evaluation."""
        for operand in self.operands:
            yield from operand.parts()
        yield self

    @property
    def operations(self) -> list[Op]:
        return [part.op for part in self.parts() if part.op is not None]

    @property
    def sources(self) -> int:
        return len({part.number for part in self.parts() if part.op is None and not part.is_constant})


def shapes_ending_in(root: Instr) -> set[Shape]:
    shapes = {_shape(root, folded, {}) for folded in _foldings(root, MOST_OPERATIONS) if len(folded) > 1}
    return {
        shape
        for shape in shapes
        if 0 < shape.sources <= MOST_SOURCES and sum(op in READS for op in shape.operations) <= 1
    }


def _foldings(instr: Instr, most: int) -> list[list[Instr]]:
    """The sets of instructions that nothing needs but for `instr`."""
    if most == 0 or instr.op not in _FUSIBLE or any(value.type.kind != INTEGER for value in instr.defs + instr.args):
        return []
    inner = [arg.definition for arg in instr.args if arg.uses == 1 and arg.definition is not None]
    choices = [[[], *_foldings(each, most - 1)] for each in inner if each.block is instr.block]
    sets = ([instr, *(each for part in chosen for each in part)] for chosen in product(*choices))
    return [folded for folded in sets if len(folded) <= most]


def _shape(instr: Instr, folded: list[Instr], sources: dict[Value, int]) -> Shape:
    def operand(value: Value) -> Shape:
        if value.definition is not None and value.definition in folded:
            return _shape(value.definition, folded, sources)
        if value.kind == CONSTANT:
            return Shape(value.type, number=value.number, is_constant=True)
        return Shape(value.type, number=sources.setdefault(value, len(sources)))

    args = instr.args
    if instr.op.swapped is instr.op and args[1].definition in folded and args[0].definition not in folded:
        args = args[::-1]
    return Shape(instr.result.type, instr.op, tuple(map(operand, args)), instr.memory.size if instr.op in READS else 0)
