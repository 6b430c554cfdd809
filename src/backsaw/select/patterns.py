"""The vocabulary of selection patterns.

    patterns.select(G.ADD(x, simm12), ADDI(x, simm12))
    patterns.select(G.LOAD(at(x, simm12)).of(I32), LW(x, simm12))

On the left, an operand is a `Hole`, an immediate `Field` (an integer that fits it), a number, an `at`, or another
operation, which is folded in if nothing else uses it. Exchanged operands match too. On the right it is any of those
holes and fields, a number, a register, a `Computed` value, or another instruction. A generic operation on the right is
selected in its turn. A pattern that needs no instruction wins, then the largest, then the one declared last.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Final, final

from backsaw.ir.types import Type
from backsaw.mir.code import CONSTANT, STACK, SYMBOL, Value
from backsaw.mir.ops import Field, Op, Tree, announce

if TYPE_CHECKING:
    from backsaw.select.matcher import Match, Matcher

ANY_KIND: Final = -1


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
class Pattern:
    def __init__(self, source: object, result: object, when: Callable[[Match], bool] | None) -> None:
        self.source = source
        self.result = result
        self.when = when


@final
class Patterns:
    def __init__(self) -> None:
        self.by_op: dict[Op, list[Pattern]] = {}
        self.leaves: list[Pattern] = []
        self.matchers: dict[Op | None, list[Matcher]] = {}  # made on first use; None is for the leaves

    def select(self, source: Tree | Hole | Field, result: object, when: Callable[[Match], bool] | None = None) -> None:
        """A `source` that is only a hole or a field says how to put a constant or an address in a register.

        `result` may also be a function of a `Builder` and the `Match` that gives the value, if there is one.
        """
        pattern = Pattern(source, result, when)
        announce(pattern)
        if isinstance(source, Tree):
            self.by_op.setdefault(source.op, []).append(pattern)
            swapped = source.op.swapped
            if swapped is not None and swapped is not source.op:
                self.by_op.setdefault(swapped, []).append(pattern)
        else:
            self.leaves.append(pattern)
        self.matchers.clear()
