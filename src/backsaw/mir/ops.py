"""An operation is declared once: its operands, syntax, encoding and effects."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextvars import ContextVar
from itertools import count
from typing import TYPE_CHECKING, Final, final

from backsaw.ir.types import VOID, Type
from backsaw.mir.relocations import Relocation, by_spelling, numbered

if TYPE_CHECKING:
    from backsaw.mir.code import Instr, Register, RegisterSet, Value
    from backsaw.mir.emitter import Emitter
    from backsaw.mir.modrm import Form
    from backsaw.mir.template import Part

LOADS: Final = 1
STORES: Final = 2
EFFECTS: Final = 4  # never moved, merged or deleted
CALLS: Final = 8
RETURNS: Final = 16  # leaves the function, so an epilogue comes before it; tail calls too
BRANCHES: Final = 32  # once blocks are laid out, a direct branch has its label as last operand
STOPS: Final = 64  # control never reaches the next instruction
TRAPS: Final = 128  # pure, but never executed speculatively
CHEAP: Final = 256  # recomputing it costs no more than a move
COMPARES: Final = 512
LANEWISE: Final = 1024  # a generic operation that applies to each lane of a vector
UNIQUE: Final = 2048  # never duplicated, as it defines a label
WRITES_LAST: Final = 4096  # other sources may share the register of its last tied one
DISGUISES: Final = 8192  # empty assembly on registers: in spite of its EFFECTS, it may be scheduled
IMPURE: Final = LOADS | STORES | EFFECTS | CALLS | RETURNS | BRANCHES | STOPS

ALL_BITS: Final = 1 << 20
SMALL: Final = 1 << 40  # compiled code compares such numbers much faster than a field's default bounds
MOST_ANSWERS: Final = 1024
_NUMBERS: Final = count(1)

# While a plug-in loads, this hears of each declaration, so that a fault can be reported at the plug-in's own line.
WITNESS: Final[ContextVar[Callable[[object], None] | None]] = ContextVar("witness", default=None)


def announce(declared: object) -> None:
    witness = WITNESS.get()
    if witness is not None:
        witness(declared)


@final
class Field:
    """One operand of a machine instruction: what it accepts, how it prints and where it is encoded.

    A register field has a `type` and accepts the encodings in the mask `registers`. An immediate accepts multiples of
    `step` from `low` to `high` that pass `accepts`; for a label that is the branch's reach. `place` lists (lowest bit
    of the value, width, lowest bit in the instruction), applied after `encode`. `relocations` are those by which
    it takes a symbol. What `encode` and `show` give for a number may be remembered.
    """

    def __init__(
        self,
        name: str,
        place: Sequence[tuple[int, int, int]] = (),
        *,
        type: Type = VOID,
        registers: int = -1,
        low: int = -(1 << 64),
        high: int = 1 << 64,
        step: int = 1,
        accepts: Callable[[int], bool] | None = None,
        encode: Callable[[int], int] | None = None,
        show: Callable[[Value], str] | None = None,
        relocations: Sequence[Relocation] | dict[str, int] = (),
        early: bool = False,
        tied: int = -1,
        reads: int = ALL_BITS,
        whole: bool = False,
        only: Register | None = None,
    ) -> None:
        self.name = name
        self.place = place
        self.type = type
        self.is_register = type is not VOID
        self.registers = registers if only is None else 1 << only.number
        self.only = only  # the one register that it takes; see regalloc.prescribed
        self.low = low
        self.high = high
        self._small_low: int = max(low, -SMALL)
        self._small_high: int = min(high, SMALL)
        self.step = step
        self.accepts = accepts
        self.encode = encode
        self.show = show
        self.relocations = by_spelling(numbered(relocations) if isinstance(relocations, dict) else relocations)
        self.early = early  # a result written before the last source is read
        self.tied = tied  # a source that shares the register of this result
        self.reads = reads  # how many low bits of a source matter
        # The encoder's caches: a mask and a shift if they say it all, or else the bits of each number.
        self.mask = -1
        self.shift = 0
        self.encoded: dict[int, int] = {}
        self.shown: dict[int, str] = {}  # the printer's cache
        self.whole = whole  # they matter even if only low bits of the result are read
        self._answers: dict[int, bool] = {}  # of `accepts`, which is interpreted

    def fits(self, number: int) -> bool:
        if -SMALL < number < SMALL:
            if number < self._small_low or number > self._small_high:
                return False
        elif number < self.low or number > self.high:
            return False
        if number % self.step:
            return False
        if self.accepts is None:
            return True
        answer = self._answers.get(number)
        if answer is None:
            answer = bool(self.accepts(number))
            if len(self._answers) < MOST_ANSWERS:
                self._answers[number] = answer
        return answer

    def but(
        self,
        name: str = "",
        *,
        registers: int = -1,
        early: bool = False,
        tied: int = -1,
        reads: int = ALL_BITS,
        whole: bool = False,
    ) -> Field:
        """A copy with another name or further constraints."""
        return Field(
            name or self.name,
            self.place,
            type=self.type,
            registers=self.registers & registers,
            low=self.low,
            high=self.high,
            step=self.step,
            accepts=self.accepts,
            encode=self.encode,
            show=self.show,
            relocations=list(self.relocations.values()),
            early=early or self.early,
            tied=max(tied, self.tied),
            reads=min(reads, self.reads),
            whole=whole or self.whole,
            only=self.only,
        )


@final
class Op:
    """A generic operation, a machine instruction, or a pseudo-instruction that `expand`s after allocation.

    `syntax` names fields in braces, as in "lw {rd}, {offset}({base})". `bits` is the encoding with every field zero.
    An instruction may carry more operands than it has fields: physical registers that it uses implicitly. A base
    register that may be a stack address is followed by its offset. `show` and `encode` serve the few instructions
    that fields cannot describe.
    """

    def __init__(
        self,
        syntax: str,
        defs: Sequence[Field] = (),
        args: Sequence[Field] = (),
        bits: int = 0,
        flags: int = 0,
        *,
        size: int = 4,
        commutative: bool = False,
        clobbers: RegisterSet | None = None,
        expand: Callable[[Emitter, Instr], None] | None = None,
        show: Callable[[Instr], str] | None = None,
        encode: Callable[[Instr], int] | None = None,
        generic: bool = False,
        means: object = None,
    ) -> None:
        self.number: int = next(_NUMBERS)  # its own, for keys that hash fast
        self.syntax = syntax
        self.name = syntax.partition(" ")[0]
        self.defs = list(defs)
        self.args = list(args)
        self.bits = bits
        self.flags = flags
        self.size = size  # in bytes, at most
        self.usual_size = size  # what one more of it costs, as far as that is known before allocation
        self.measure: Callable[[Instr], int] | None = None  # gives the size instead, if that depends on the operands
        self.clobbers = clobbers
        self.expand = expand
        self.show = show
        self.encode = encode
        self.generic = generic
        self.means = means  # see mir.means
        self.is_added = False  # by an extension; it is then given no stack address or symbol that it did not ask for
        self.swapped: Op | None = self if commutative else None  # the same, with the first two sources exchanged
        self.inverse: Op | None = None  # the comparison or branch that holds when this one does not
        self.longer: Op | None = None  # what this short form grows into, if its label is out of reach
        self.has_ties = any(field.tied >= 0 for field in self.args)
        self.commuted: Op | None = None  # the same, with the tied source and `commuted_source` exchanged
        self.commuted_source = 0
        if commutative and self.has_ties:
            commute(self, self, 1 if self.args[0].tied >= 0 else 0)
        self.has_disjoint_sources = _are_disjoint(self.args)
        self.prescribes = _any_prescribes(self.defs) or _any_prescribes(self.args)
        self.is_choosy: bool | None = None  # regalloc.direct's cache
        self.form: Form | None = None  # its encoding, if that is not `bits` and fields
        self.template: list[Part] = []  # the printer's cache
        self.first: Op | None = None  # of a bundle: what sets the flags
        self.second: Op | None = None  # and what reads them
        self.derived: dict[int, Op] = {}  # select.bundles' cache of those made from it
        announce(self)

    def __call__(self, *operands: object) -> Tree:
        return Tree(self, list(operands))

    def __repr__(self) -> str:
        return self.name


def _are_disjoint(fields: list[Field]) -> bool:
    """Whether two of them share no register."""
    for first in fields:
        for second in fields:
            if not first.registers & second.registers and first.only is None and second.only is None:
                return True
    return False


def _any_prescribes(fields: list[Field]) -> bool:
    for field in fields:  # noqa: SIM110
        if field.only is not None:
            return True
    return False


def commute(first: Op, second: Op, source: int) -> None:
    """Each does what the other would with its tied source and this one exchanged, and reads all before it writes."""
    first.commuted, second.commuted = second, first
    first.commuted_source = second.commuted_source = source


def opposites(first: Op, second: Op) -> None:
    first.inverse, second.inverse = second, first


@final
class Tree:
    """An operation applied to operands, as written on either side of a selection pattern."""

    def __init__(self, op: Op, operands: list[object]) -> None:
        self.op = op
        self.operands = operands
        self.type: Type | None = None
        self.size = 0
        self.demanded = ALL_BITS
        self.shared = False
        self.first: object = None

    def of(self, type: Type) -> Tree:
        """Matches or makes only a result of this type."""
        self.type = type
        return self

    def sized(self, size: int) -> Tree:
        """Matches only a memory access of this many bytes."""
        self.size = size
        return self

    def low_bits(self, count: int) -> Tree:
        """Matches only if no user reads more bits of the result."""
        self.demanded = count
        return self

    def second(self, first: object) -> Tree:
        """Matches the second result, such as the flag of an overflow. The hole `first` gets the first."""
        self.first = first
        return self

    def with_operands(self, op: Op, operands: list[object]) -> Tree:
        """Another tree with the same conditions."""
        made = Tree(op, operands)
        made.type, made.size, made.demanded = self.type, self.size, self.demanded
        made.shared, made.first = self.shared, self.first
        return made

    def even_if_shared(self) -> Tree:
        """Folds this inner operation although it has other users."""
        self.shared = True
        return self
