"""What stands for an operand in a pattern."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Final, final

from backsaw.ir.types import Type
from backsaw.mir.code import CONSTANT, STACK, SYMBOL, Value
from backsaw.mir.ops import Field, Tree

if TYPE_CHECKING:
    from backsaw.select.matcher import Match

# A hole's kind is that of a value, or one of these.
ANY_KIND: Final = -1
NOT_CONSTANT: Final = -2
TESTED: Final = -3  # the result of an operation for which the target has a test


@final
class Hole:
    """Stands for any value; twice in a pattern, for the same one. Holes of one name are the same hole."""

    def __init__(
        self,
        name: str,
        type: Type | None = None,
        kind: int = ANY_KIND,
        accepts: Callable[[Value], bool] | None = None,
    ) -> None:
        self.name = name
        self.type = type
        self.kind = kind
        self.accepts = accepts

    def of(self, type: Type) -> Hole:
        return Hole(self.name, type, self.kind, self.accepts)

    def where(self, accepts: Callable[[Value], bool]) -> Hole:
        return Hole(self.name, self.type, self.kind, accepts)


x: Final = Hole("x")
y: Final = Hole("y")
z: Final = Hole("z")
w: Final = Hole("w")
constant: Final = Hole("constant", None, CONSTANT)
other_constant: Final = Hole("other_constant", None, CONSTANT)
symbol: Final = Hole("symbol", None, SYMBOL)  # also a symbol plus a constant, as one symbol with an addend
stack_address: Final = Hole("stack_address", None, STACK)
address: Final = Hole("address")  # in any mode that the instruction on the right has; see select.addresses
memory: Final = Hole("memory")  # as a base, an offset, an index and a scale; see select.compound
tested: Final = Hole("tested", None, TESTED)


def variable(hole: Hole) -> Hole:
    """The same hole, for anything but a constant."""
    return Hole(hole.name, hole.type, NOT_CONSTANT, hole.accepts)


@final
class Address:
    def __init__(self, base: Hole, offset: Field) -> None:
        self.base = base
        self.offset = offset


def at(base: Hole, offset: Field) -> Address:
    """Any address, as a register or stack address plus an offset that fits, if need be 0."""
    return Address(base, offset)


@final
class Computed:
    def __init__(self, compute: Callable[[Match], Value | int]) -> None:
        self.compute = compute


@final
class OnFlags:
    def __init__(self, boolean: Hole, reader: Callable[[int], Tree]) -> None:
        self.boolean = boolean
        self.reader = reader


def on(boolean: Hole, reader: Callable[[int], Tree]) -> OnFlags:
    """The best test of `boolean`, in a bundle with `reader(condition)`. That is called once for each condition."""
    return OnFlags(boolean, reader)
