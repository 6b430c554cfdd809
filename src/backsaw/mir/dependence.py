"""Which instructions must stay in their order. Whoever moves one past another asks here.

Two accesses may trade places if both only read, or if their `Place`s are apart:

    sw a, 0(p)
    lw b, 4(p)      may come first; `lw b, 2(p)` and `lw b, 4(q)` may not

A call, a volatile or atomic access and an instruction with other effects order all of memory. So does a write to the
stack pointer, since a signal may overwrite whatever lies below it. An invariant load depends on nothing.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Final, final

from backsaw.ir.module import VARIABLE
from backsaw.mir import generic as G
from backsaw.mir.code import CONSTANT, DYNAMIC_AREA, LOCAL_AREA, STACK, SYMBOL, Instr, StackAddress, Symbol, Value
from backsaw.mir.ops import CALLS, EFFECTS, LOADS, STORES
from backsaw.mir.physical import units_read, units_written

if TYPE_CHECKING:
    from backsaw.machine.target import Target

ORDERS: Final = LOADS | STORES | EFFECTS
MOST_STEPS: Final = 6  # from an address back to its object
FARTHEST: Final = 1 << 30  # larger offsets might meet by wrapping around


@final
class Place:
    """`size` bytes from `base` + `offset`. The offset includes the addend of a symbol or a stack address."""

    def __init__(self, base: Value, offset: int, size: int) -> None:
        self.base = base
        self.offset = offset + base.number if _is_object(base) else offset
        self.size = size

    def may_overlap(self, other: Place) -> bool:
        """A physical base register must hold the same value at both."""
        own, theirs = self.base, other.base
        if isinstance(own, StackAddress) and isinstance(theirs, StackAddress):
            if own.slot is not theirs.slot:
                return False
        elif isinstance(own, Symbol) and isinstance(theirs, Symbol):
            if own.name != theirs.name:
                return True  # one may be an alias of the other
        elif own is not theirs:
            return not (_is_object(own) and _is_object(theirs))
        return self.offset < other.offset + other.size and other.offset < self.offset + self.size


def _is_object(base: Value) -> bool:
    return base.kind == STACK or base.kind == SYMBOL


def place_of(instr: Instr, target: Target) -> Place | None:
    """Of a generic load or store, or of one in `target.transfers`. Read from the operands, it is never stale."""
    op = instr.op
    if op is G.LOAD or op is G.STORE or op is G.ZEXTLOAD or op is G.SEXTLOAD:
        base = instr.args[-1].resolved()
        add = base.defined_by(G.ADD)
        if add is not None and add.args[1].kind == CONSTANT:
            return _place(add.args[0].resolved(), add.args[1].number, instr.memory.size)
        return _place(base, 0, instr.memory.size)
    size = target.transfers.get(op)
    if size is None:
        return None
    offset = instr.args[len(op.args) - 1]
    return _place(instr.args[len(op.args) - 2], offset.number, size) if offset.kind == CONSTANT else None


def _place(base: Value, offset: int, size: int) -> Place | None:
    if isinstance(base, StackAddress) and base.slot.area == DYNAMIC_AREA:  # it moves with the stack pointer
        return None
    place = Place(base, offset, size)
    return place if -FARTHEST < place.offset < FARTHEST else None


def object_of(address: Value) -> Value | None:
    """The local, the variable of the module or the argument that a generic address was derived from."""
    for _ in range(MOST_STEPS):
        made = address.definition
        if made is None:
            if isinstance(address, StackAddress):
                return address.slot.address(address.type) if address.slot.area == LOCAL_AREA else None
            source = address.source if isinstance(address, Symbol) else None
            return address if source is not None and source.kind == VARIABLE else None
        if made.op is G.ARGUMENTS:
            return address
        source_address = made.args[0] if _derives(made) else _start_of_steps(made)
        if source_address is None:
            break
        address = source_address.resolved()
    return None


def _derives(made: Instr) -> bool:
    return made.op is G.ADD and (made.detail == G.DERIVED or made.args[1].kind == CONSTANT)


def _start_of_steps(phi: Instr) -> Value | None:
    """A pointer that only steps stays in the object where it started."""
    if phi.op is G.PHI and len(phi.args) == 2:
        for side in range(2):
            step = phi.args[1 - side].resolved().definition
            if step is not None and _derives(step) and step.args[0].resolved() is phi.result:
                return phi.args[side]
    return None


def in_other_objects(first: Instr, second: Instr) -> bool:
    """By `Access.object`. Nothing writes to a constant."""
    own, theirs = first.memory.object, second.memory.object
    if _is_constant(own) or _is_constant(theirs):
        return True
    if own is None or theirs is None or own is theirs:
        return False
    if isinstance(own, Symbol) and isinstance(theirs, Symbol):
        return own.name != theirs.name
    return first.memory.is_exclusive or second.memory.is_exclusive


def _is_constant(found: Value | None) -> bool:
    return isinstance(found, Symbol) and found.source is not None and found.source.constant


def memory_use(instr: Instr, target: Target) -> int:
    """LOADS, STORES, both, nothing, or ORDERS if no access at all may pass it."""
    flags, access = instr.op.flags, instr.access
    if flags & (EFFECTS | CALLS) or (access is not None and not access.is_plain):
        return ORDERS
    for result in instr.defs:
        if result is target.stack_pointer:
            return ORDERS
    return 0 if access is not None and access.invariant else flags & (LOADS | STORES)


def changes_memory(instr: Instr, target: Target) -> bool:
    """Whether a load from an unknown place must stay on its side."""
    return memory_use(instr, target) & STORES != 0


def conflict_in_memory(first: Instr, second: Instr, target: Target) -> bool:
    """Whether memory keeps them in order. Their operands may too."""
    own, theirs = memory_use(first, target), memory_use(second, target)
    if not own or not theirs or not (own | theirs) & STORES:
        return False
    if own == ORDERS or theirs == ORDERS:
        return True
    here, there = place_of(first, target), place_of(second, target)
    return here is None or there is None or here.may_overlap(there)


@final
class Crossed:
    """Consecutive instructions on physical registers, which another would move across in either direction."""

    def __init__(self, target: Target) -> None:
        self.target = target
        self.read = 0  # register units
        self.written = 0
        self.accesses: list[Instr] = []

    def clear(self) -> None:
        self.read = self.written = 0
        if self.accesses:
            self.accesses = []

    def add(self, instr: Instr) -> None:
        self.read |= units_read(instr)
        self.written |= units_written(instr)
        if memory_use(instr, self.target):
            self.accesses.append(instr)

    def lets_pass(self, instr: Instr) -> bool:
        if units_read(instr) & self.written or units_written(instr) & (self.read | self.written):
            return False
        for other in self.accesses:
            if conflict_in_memory(instr, other, self.target):
                return False
        return not instr.op.flags & EFFECTS
