"""What a target declares of its vector unit. An operation is legal wherever one of its patterns matches."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence

from backsaw.ir.types import FLOAT, Type, integer, vector
from backsaw.mir.builder import Builder
from backsaw.mir.code import UNDEFINED, Access, Value
from backsaw.mir.function import Function
from backsaw.mir.ops import Op
from backsaw.select.patterns import Hole, Patterns
from backsaw.stdlib import TYPE_CHECKING

if TYPE_CHECKING:
    from backsaw.vectors.registers import Lowering, Registers

NO_LANE = -1  # among the picks of a permutation
Pick = tuple[Value, int] | None  # a register and one of its lanes, or anything
undefined = Hole("undefined", kind=UNDEFINED)


class Permutation:
    """`op(first, second, *immediates)` gives these bytes of its sources, counted through both. It may have one."""

    def __init__(self, op: Op, picks: Sequence[int], size: int, immediates: Sequence[int] = ()) -> None:
        """`picks` are lanes of `size` bytes."""
        self.op = op
        self.bytes = [NO_LANE if pick == NO_LANE else pick * size + at for pick in picks for at in range(size)]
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
        self.lowerings: dict[Op, Lowering] = {}  # for what no pattern matches, in place of vectors.lowerings'
        # Makes a register from several different scalars, by lane, if that beats inserting them one by one.
        self.join_scalars: Callable[[Registers, Type, dict[int, Value]], Value] | None = None
        self.passes: dict[str, Callable[[Function], None]] = {}  # see `add_unit_pass`
        self.known_permutations: dict[tuple[int, ...], tuple[Permutation, int, int] | None] = {}  # permutes' cache
        self.extends_loads = False  # widening lanes straight from memory beats computing in narrow ones
        self.partial_sizes: Sequence[int] = ()  # bytes, fewer than it has, in which the target moves the widest carrier
        self.guests: dict[Type, tuple[Op, Op]] = {}  # scalars that these move into a register's first bytes, and out
        self.masked_widths: Sequence[int] = ()  # of the lanes that `access_masked` takes
        self.interleavings: Sequence[int] = ()  # the factors that `load_interleaved` and `store_interleaved` take
        self.widest_interleaved = 64  # of their lanes

    def type(self, lane: Type) -> Type:
        """The register type with such lanes."""
        return vector(self.bits // lane.bits, lane)

    def carrier_for(self, bits: int) -> Type:
        """The narrowest that keeps so many bits."""
        return next((type for size, type in self.carriers.items() if size >= bits), self.carrier)

    def scalar_of(self, bits: int) -> Type | None:
        """The carrier or the guest that has just so many."""
        return next((type for type in [*self.carriers.values(), *self.guests] if type.bits == bits), None)

    def is_view(self, lane: Type) -> bool:
        """Whether a scalar of that type is already the first lane of a register."""
        return lane.kind == FLOAT and self.carriers.get(lane.bits) is lane

    def mover_of(self, size: int) -> Type | None:
        """The carrier in which a load or a store moves the first so many bytes of a register."""
        return self.carrier if size in self.partial_sizes else self.carriers.get(8 * size)

    def owns(self, op: Op) -> bool:
        """Whether it is an instruction that takes any carrier in its vector fields."""
        return False

    def moves_tied_bytes(self, op: Op) -> bool:
        """Whether a byte of its result may depend on a later byte of the source that it overwrites."""
        return False

    def permutations_for(self, wanted: Sequence[int]) -> Iterable[Permutation]:
        """Those worth trying, the best first. `wanted` counts bytes through two sources; a negative one is no hint."""
        return ()

    def shuffle(self, r: Registers, type: Type, lanes: list[Pick], sources: list[Value]) -> Value | None:
        """For what no single permutation does. None leaves it to lookups and insertions."""
        return None

    def instruction(self, name: str) -> Op:
        """For `V.EACH`."""
        raise NotImplementedError

    def constant(self, b: Builder, value: Value) -> Value:
        """A constant of the widest carrier, by an instruction if that beats the target's way for scalars."""
        return value

    def access_masked(
        self, r: Registers, mask: Value, value: Value | None, address: Value, access: Access
    ) -> Value | None:
        """Stores the lanes that the mask has, or without a `value` loads them, and zeros. No other lane is touched."""
        raise NotImplementedError

    def load_interleaved(
        self, b: Builder, types: list[Type], width: int, address: Value, access: Access
    ) -> list[Value]:
        """Deals lanes of `width` bits out to as many carriers. The access fills whole registers, or their halves."""
        raise NotImplementedError

    def store_interleaved(self, b: Builder, values: list[Value], width: int, address: Value, access: Access) -> None:
        raise NotImplementedError
