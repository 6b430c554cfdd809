"""What a target declares of its vector unit. An operation is legal wherever one of its patterns matches."""

from __future__ import annotations

from collections.abc import Sequence

from backsaw.ir.types import Type, integer, vector
from backsaw.mir.builder import Builder
from backsaw.mir.code import UNDEFINED, Access, Value
from backsaw.mir.ops import Op
from backsaw.select.patterns import Hole, Patterns

undefined = Hole("undefined", kind=UNDEFINED)


class Permutation:
    """`op(first, second, *immediates)` gives these bytes of its sources, counted through both. It may have one."""

    def __init__(self, op: Op, picks: Sequence[int], size: int, immediates: Sequence[int] = ()) -> None:
        """`picks` are lanes of `size` bytes."""
        self.op = op
        self.bytes = [pick * size + at for pick in picks for at in range(size)]
        self.immediates = list(immediates)
        self.is_unary = len(op.args) - len(immediates) == 1


class Unit:
    """`carriers` are legal scalar types that live in the vector registers. The widest fills one.

    They stand in for vectors wherever those are loaded, stored, passed, joined by phis or spilled.
    `lanes` are the types of lane for which the unit can at least insert and extract.
    """

    def __init__(self, carriers: Sequence[Type], lanes: Sequence[Type]) -> None:
        self.carriers = {type.bits: type for type in sorted(carriers, key=lambda type: type.bits)}
        self.bits = max(self.carriers)
        self.carrier = self.carriers[self.bits]
        self.lanes = list(lanes)
        self.widths = sorted({lane.bits for lane in lanes if lane is integer(lane.bits)})
        self.patterns = Patterns()
        self.permutations: list[Permutation] = []  # the best first
        self.known_permutations: dict[tuple[int, ...], tuple[Permutation, int, int] | None] = {}  # permutes' cache
        self.interleavings: Sequence[int] = ()  # the factors that the two methods below take

    def type(self, lane: Type) -> Type:
        """The register type with such lanes."""
        return vector(self.bits // lane.bits, lane)

    def carrier_for(self, bits: int) -> Type:
        """The narrowest that keeps so many bits."""
        return next((type for size, type in self.carriers.items() if size >= bits), self.carrier)

    def owns(self, op: Op) -> bool:
        """Whether it is an instruction that takes any carrier in its vector fields."""
        return False

    def constant(self, b: Builder, value: Value) -> Value:
        """A constant of the widest carrier, by an instruction if that beats the target's way for scalars."""
        return value

    def load_interleaved(
        self, b: Builder, types: list[Type], width: int, address: Value, access: Access
    ) -> list[Value]:
        """Deals lanes of `width` bits out to as many carriers. The access fills whole registers, or their halves."""
        raise NotImplementedError

    def store_interleaved(self, b: Builder, values: list[Value], width: int, address: Value, access: Access) -> None:
        raise NotImplementedError
