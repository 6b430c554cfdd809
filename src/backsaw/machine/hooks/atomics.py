"""What a target supplies for atomic operations."""

from __future__ import annotations

from abc import ABC, abstractmethod

from backsaw.errors import Unsupported
from backsaw.stdlib import TYPE_CHECKING, Sequence

if TYPE_CHECKING:
    from backsaw.ir.types import Type
    from backsaw.legalize.legalizer import Legalizer
    from backsaw.mir.code import Access, Block, RegisterSet, Value
    from backsaw.mir.emitter import Emitter
    from backsaw.mir.ops import Field, Op


class Atomics(ABC):
    """Barriers, and the operations that need no loop. What it lacks becomes a loop around `compare_and_swap`."""

    widest = 0  # bytes; larger and misaligned objects go to the __atomic_* routines
    exclusive_sizes: Sequence[int] = ()  # of `Exclusives`; smaller objects become a masked lane of a 32-bit word
    has_sync_routines = False  # without `exclusive_sizes`: words go to __sync_val_compare_and_swap_*

    @abstractmethod
    def fence(self, b: Legalizer, ordering: int) -> None:
        """The `fence` instruction."""

    @abstractmethod
    def before(self, b: Legalizer, op: Op, ordering: int) -> None:
        """The barrier before G.ATOMIC_LOAD, G.ATOMIC_STORE, G.ATOMIC_RMW or G.CMPXCHG."""

    @abstractmethod
    def after(self, b: Legalizer, op: Op, ordering: int) -> None:
        """And the one after it."""

    def ordered_load(self, b: Legalizer, address: Value, access: Access) -> Value | None:
        """A load that needs no barriers, if there is one. It gives a zero-extended word."""
        return None

    def ordered_store(self, b: Legalizer, value: Value, address: Value, access: Access) -> bool:
        """Likewise for a store, and tells whether it did."""
        return False

    def single_instruction(
        self, b: Legalizer, operation: str, address: Value, operand: Value, access: Access
    ) -> Value | None:
        """A read-modify-write that needs no loop, if there is one. Operand and result are at least 32 bits wide."""
        return None

    def compare_and_swap(
        self, b: Legalizer, address: Value, expected: Value, new: Value, access: Access
    ) -> Value | None:
        """A compare-exchange of the target's own, if it has one. It gives the old value, in the type of the others."""
        return None


class Exclusives(Atomics):
    """The few primitives from which atomics.loops makes every loop. `type` is the width of the reservation."""

    register: Field  # any register that the loops may use
    needs_status_register = False  # the store-conditional cannot report in the register it stores
    needs_scratch_to_choose = False
    clobbers: RegisterSet | None = None  # fixed registers that the loops change, such as the flags
    loops: dict[str, Op] | None = None  # the cache of atomics.loops

    @abstractmethod
    def load_linked(self, e: Emitter, result: Value, address: Value, access: Access) -> None:
        """Bytes and halfwords are zero-extended."""

    @abstractmethod
    def store_conditional(
        self, e: Emitter, value: Value, address: Value, status: Value, retry: Block, access: Access
    ) -> None:
        """Stores `value`, and branches to `retry` if that failed. It may change `status`, a scratch register."""

    @abstractmethod
    def compute(self, e: Emitter, op: Op, type: Type, result: Value, a: Value, b: Value) -> None:
        """G.ADD, G.SUB, G.AND, G.OR, G.XOR, G.SHL or G.ASHR."""

    @abstractmethod
    def invert(self, e: Emitter, result: Value, a: Value) -> None: ...

    @abstractmethod
    def choose(self, e: Emitter, op: Op, type: Type, result: Value, other: Value, scratch: Value) -> None:
        """result = op(result, other), for G.SMIN, G.SMAX, G.UMIN and G.UMAX."""

    @abstractmethod
    def branch_unless_equal(self, e: Emitter, type: Type, a: Value, b: Value, to: Block) -> None: ...

    def sign_extend(self, e: Emitter, result: Value, a: Value, size: int) -> None:
        """Needed where bytes and halfwords are among the `exclusive_sizes`."""
        raise Unsupported("the target has no sign extension for sub-word atomics")
