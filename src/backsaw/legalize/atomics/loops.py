"""The loops around a load-linked and a store-conditional, for every target.

Each is one pseudo-instruction until registers are allocated and blocks laid out, so that no spill, fence or other
block can come between the two. Its results are written early, and all but the first are scratch. In a masked loop the
address is that of the whole word, and the operands are already shifted to their lane.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Final, cast, final

from backsaw.ir.types import I32, I64
from backsaw.mir import generic as G
from backsaw.mir.code import Block, Instr, Value
from backsaw.mir.emitter import Emitter
from backsaw.mir.ops import EFFECTS, LOADS, STORES, Op

if TYPE_CHECKING:
    from backsaw.machine.hooks import Exclusives

ARITHMETIC: Final[dict[str, Op]] = {"add": G.ADD, "sub": G.SUB, "and": G.AND, "or": G.OR, "xor": G.XOR, "nand": G.AND}
EXTREMES: Final[dict[str, Op]] = {"min": G.SMIN, "max": G.SMAX, "umin": G.UMIN, "umax": G.UMAX}
LONGEST_LOOP: Final = 64  # bytes


def is_signed(operation: str) -> bool:
    return operation == "min" or operation == "max"


@final
class _Loop:
    """One loop, as it is being written."""

    def __init__(self, e: Emitter, instr: Instr) -> None:
        self.e = e
        self.primitives = cast("Exclusives", e.function.target.atomics)
        self.access = instr.memory
        self.type = I64 if self.access.size == 8 else I32
        self.old = instr.defs[0]
        self.new = instr.defs[1]
        self.spare = instr.defs[-1]  # the same as `new`, unless the target asks for a third register
        self.address = instr.args[0]
        self.head: Block = e.start(e.new_block())
        self.primitives.load_linked(e, self.old, self.address, self.access)

    def compute(self, op: Op, a: Value, b: Value) -> None:
        self.primitives.compute(self.e, op, self.type, self.new, a, b)

    def merge(self, lane: Value, mask: Value) -> None:
        """Makes `new` of the masked bits of `lane` and the other bits of `old`."""
        self.compute(G.XOR, self.old, lane)
        self.compute(G.AND, self.new, mask)
        self.compute(G.XOR, self.new, self.old)

    def close(self, value: Value, done: Block) -> None:
        status = self.new
        if self.primitives.needs_status_register:
            status = self.spare if value is self.new else self.new
        elif value is not self.new:
            self.compute(G.OR, value, value)
            value = self.new
        self.primitives.store_conditional(self.e, value, self.address, status, self.head, self.access)
        self.e.start(done, True)


def _modify(e: Emitter, instr: Instr, operation: str, masked: bool) -> None:
    """Sources: the address, the operand, then the mask, and for a signed lane how far its top is from the word's."""
    loop = _Loop(e, instr)
    value = instr.args[1]
    if operation in ARITHMETIC:
        loop.compute(ARITHMETIC[operation], loop.old, value)
        if operation == "nand":
            loop.primitives.invert(e, loop.new, loop.new)
        value = loop.new
    elif operation in EXTREMES:
        _isolate(loop, instr, is_signed(operation), masked)
        loop.primitives.choose(e, EXTREMES[operation], loop.type, loop.new, value, loop.spare)
        value = loop.new
    if masked:
        loop.merge(value, instr.args[2])
        value = loop.new
    loop.close(value, e.new_block())


def _isolate(loop: _Loop, instr: Instr, signed: bool, masked: bool) -> None:
    """Puts the old value in `new`, extended as the operand is."""
    if masked:
        loop.compute(G.AND, loop.old, instr.args[2])
        if signed:
            loop.compute(G.SHL, loop.new, instr.args[3])
            loop.compute(G.ASHR, loop.new, instr.args[3])
    elif signed and loop.access.size < 4:
        loop.primitives.sign_extend(loop.e, loop.new, loop.old, loop.access.size)
    else:
        loop.compute(G.OR, loop.old, loop.old)


def _compare_exchange(e: Emitter, instr: Instr, masked: bool) -> None:
    """Sources: the address, the expected and the new value, then the mask."""
    loop = _Loop(e, instr)
    done = e.new_block()
    if masked:
        loop.compute(G.AND, loop.old, instr.args[3])
    loop.primitives.branch_unless_equal(e, loop.type, loop.new if masked else loop.old, instr.args[1], done)
    e.start(e.new_block(), True)
    if masked:
        loop.merge(instr.args[2], instr.args[3])
    loop.close(loop.new if masked else instr.args[2], done)


def _expansion(operation: str, masked: bool) -> Callable[[Emitter, Instr], None]:
    def expand(e: Emitter, instr: Instr) -> None:
        if operation == "cmpxchg":
            _compare_exchange(e, instr, masked)
        else:
            _modify(e, instr, operation, masked)

    return expand


def _declare(primitives: Exclusives, operation: str, masked: bool) -> Op:
    stores_an_operand = not masked and (operation == "xchg" or operation == "cmpxchg")
    needs_spare = (primitives.needs_status_register and not stores_an_operand) or (
        primitives.needs_scratch_to_choose and operation in EXTREMES
    )
    results = ["old", "new", "spare"] if needs_spare else ["old", "new"]
    sources = ["address", "expected", "value"] if operation == "cmpxchg" else ["address", "operand"]
    if masked:
        sources += ["mask", "headroom"] if is_signed(operation) else ["mask"]
    return Op(
        name_of(operation, masked) + " " + ", ".join([f"{{{name}}}" for name in results + sources]),
        [primitives.register.but(name, early=True) for name in results],
        [primitives.register.but(name) for name in sources],
        flags=LOADS | STORES | EFFECTS,
        size=LONGEST_LOOP,
        clobbers=primitives.clobbers,
        expand=_expansion(operation, masked),
    )


def name_of(operation: str, masked: bool) -> str:
    return f"loop.masked.{operation}" if masked else f"loop.{operation}"


def pseudo_instructions(primitives: Exclusives) -> dict[str, Op]:
    """Every loop of one target, by name."""
    if primitives.loops is None:
        operations = ["xchg", "cmpxchg", *ARITHMETIC, *EXTREMES]
        ops = [_declare(primitives, operation, masked) for operation in operations for masked in (False, True)]
        primitives.loops = {op.name: op for op in ops}
    return primitives.loops
