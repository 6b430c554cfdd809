"""The published mappings of C11's orderings to fences and acquire and release bits.

Each gives what an operation lacks, or nothing. A stronger fence may stand for a weaker one, or for a bit.
"""

from dataclasses import dataclass

from backsaw.ir.code import ACQ_REL, ACQUIRE, RELEASE, SEQ_CST
from backsaw.prover.events import ACQUIRING, FULL, RELEASING, Access, Order

FENCES = {ACQUIRE: ACQUIRING, RELEASE: RELEASING, ACQ_REL: ACQUIRING | RELEASING, SEQ_CST: FULL}


@dataclass(frozen=True)
class Sequence:
    """An atomic operation as one path performs it. A failed compare-exchange is a load."""

    ordering: int
    loads: bool
    stores: bool
    read: Access | None
    write: Access | None
    before_read: Order
    before_write: Order  # which includes `before_read`
    after: Order
    dependency: bool  # a branch on the outcome and a pipeline flush come after it
    follows_releases: bool  # the read, or one that leads up to it, waits for earlier store-releases

    @property
    def acquires(self) -> bool:
        return self.loads and self.ordering in (ACQUIRE, ACQ_REL, SEQ_CST)

    @property
    def releases(self) -> bool:
        return self.stores and self.ordering in (RELEASE, ACQ_REL, SEQ_CST)

    @property
    def lacks_acquire(self) -> bool:
        is_marked = self.read is not None and self.read.acquire
        return self.acquires and not (is_marked or self.dependency or self.after >= ACQUIRING)

    @property
    def lacks_release(self) -> bool:
        is_marked = self.write is not None and self.write.release
        return self.releases and not (is_marked or self.before_write >= RELEASING)


def _acquire_and_release(sequence: Sequence) -> str:
    if sequence.lacks_release:
        return "a release barrier before it"
    return "an acquire barrier after it" if sequence.lacks_acquire else ""


def trailing_fence(sequence: Sequence) -> str:
    """ARM and MIPS: a full fence follows a sequentially consistent store, unless it is ARMv8's store-release."""
    if lack := _acquire_and_release(sequence):
        return lack
    if sequence.ordering != SEQ_CST or sequence.after >= FULL:
        return ""
    read_is_marked = not sequence.loads or (sequence.read is not None and sequence.read.acquire)
    write_is_marked = not sequence.stores or (sequence.write is not None and sequence.write.release)
    return "" if read_is_marked and write_is_marked else "a full fence after it"


def ordered_accesses(sequence: Sequence) -> str:
    """AArch64: no fence parts a sequentially consistent store-release from a later load, so that load must wait."""
    read, write = sequence.read, sequence.write
    if sequence.loads and read and read.instruction.discards_read:
        # Not even an acquire fence, here or in the caller, orders the read of such an update.
        is_update = read.new is not None or read.instruction.role == "compare-and-swap"
        if not sequence.after >= FULL if is_update else sequence.lacks_acquire:
            return "a destination other than the zero register, to acquire what it reads"
    if lack := _acquire_and_release(sequence):
        return lack
    if sequence.ordering != SEQ_CST:
        return ""
    if sequence.stores:  # whatever releases an update orders its read too
        return "" if (write and write.release) or sequence.after >= FULL else "a full fence after it"
    return "" if sequence.follows_releases or sequence.before_read >= FULL else "an ldar, or a full fence before it"


def either_fence(sequence: Sequence) -> str:
    """PowerPC: a full fence leads a sequentially consistent operation, or in the other published scheme trails it."""
    leading = sequence.before_write if sequence.stores else sequence.before_read
    if sequence.ordering == SEQ_CST and not (leading >= FULL or sequence.after >= FULL):
        return "a full fence before it"
    return _acquire_and_release(sequence)


def annotated(sequence: Sequence) -> str:
    """RISC-V: the psABI's mapping, and the ISA manual's, which has no fence after a sequentially consistent store."""
    if lack := _acquire_and_release(sequence):
        return lack
    read = sequence.read
    if sequence.ordering != SEQ_CST or not sequence.loads or read is None:
        return ""
    if read is sequence.write and sequence.stores:
        return ""  # an AMO is one access, so whatever releases it orders its read too
    if (read.acquire and read.release) or sequence.before_read >= FULL:
        return ""
    if read.instruction.role == "compare-and-swap" and read.new is None:
        return "a full fence before it"
    return "a full fence before it, or both aq and rl on its load"
