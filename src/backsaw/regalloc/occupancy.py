"""Which registers are taken at each position."""

from __future__ import annotations

from typing import Final, final

from backsaw.machine.target import Bank
from backsaw.mir.code import Register, RegisterSet
from backsaw.mir.ops import CALLS
from backsaw.regalloc.liveness import Liveness
from backsaw.regalloc.ranges import STRIDE, Piece, overlap
from backsaw.regalloc.unions import Unions

BUCKET_SHIFT: Final = 6
LONG: Final = 1024  # positions; a shorter stretch is simply walked


@final
class File:
    """Banks that overlap one another. Masks count from its lowest unit, which keeps them small."""

    def __init__(self, live: Liveness, units: int) -> None:
        self.units = units
        self.shift = (units & -units).bit_length() - 1
        self.fixed = [0] * (live.size + 1)
        self._masks: dict[object, int] = {}
        for register, start, end in live.fixed:
            _mark(self.fixed, start, end, self.mask_of(register))
        for instr in live.clobbering:
            assert instr.clobbers is not None
            start = instr.position + 1 if instr.op.flags & CALLS else instr.position
            end = start + 1 if instr.op.flags & CALLS else start + STRIDE
            _mark(self.fixed, start, end, self.mask_of(instr.clobbers))
        self.busy = self.fixed.copy()  # and assigned
        self.nearby: list[list[Piece]] = [[] for _ in range((live.size >> BUCKET_SHIFT) + 1)]
        self.unsaved = self.mask_of(live.function.callee_saved)  # the first use of these costs a save
        self._queries = 0
        self._fixed_unions: Unions | None = None
        self._busy_unions: Unions | None = None
        self._blockers: list[Piece] = []  # those that refused the last long piece

    def mask_of(self, registers: Register | RegisterSet) -> int:
        mask = self._masks.get(registers)
        if mask is None:
            mask = self._masks[registers] = (registers.mask & self.units) >> self.shift
        return mask

    def busy_between(self, start: int, end: int, enough: int) -> int:
        """It stops looking once all of `enough` is busy."""
        if end - start > LONG:
            if self._busy_unions is None:
                self._busy_unions = Unions(self.busy)
            return self._busy_unions.between(start, end)
        union = 0
        for position in range(start, end):
            union |= self.busy[position]
            if union & enough == enough:
                break
        return union

    def busy_during(self, piece: Piece, enough: int) -> int:
        union = index = 0
        bounds = piece.bounds
        while index < len(bounds) and union & enough != enough:
            union |= self.busy_between(bounds[index], bounds[index + 1], enough & ~union)
            index += 2
        return union

    def fixed_during(self, piece: Piece) -> int:
        if self._fixed_unions is None:
            self._fixed_unions = Unions(self.fixed)
        union = 0
        bounds = piece.bounds
        for index in range(0, len(bounds), 2):
            union |= self._fixed_unions.between(bounds[index], bounds[index + 1])
        return union

    def take(self, piece: Piece, register: Register, mask: int) -> None:
        piece.register, piece.mask = register, mask
        self.unsaved &= ~mask
        bounds = piece.bounds
        for index in range(0, len(bounds), 2):
            start, end = bounds[index], bounds[index + 1]
            _mark(self.busy, start, end, mask)
            if self._busy_unions is not None:
                self._busy_unions.forget(start, end)
            for bucket in range(start >> BUCKET_SHIFT, ((end - 1) >> BUCKET_SHIFT) + 1):
                self.nearby[bucket].append(piece)

    def release(self, piece: Piece) -> None:
        busy, bounds, kept = self.busy, piece.bounds, ~piece.mask
        for index in range(0, len(bounds), 2):
            for position in range(bounds[index], bounds[index + 1]):
                busy[position] = busy[position] & kept
            if self._busy_unions is not None:
                self._busy_unions.forget(bounds[index], bounds[index + 1])
        piece.register, piece.mask = None, 0

    def find_rivals(self, piece: Piece, among: int, density: float, weaker: list[Piece]) -> int:
        """Gives those of the units `among` that no overlapping piece of at least this density holds."""
        if piece.length > LONG and self._is_blocked_again(piece, among, density):
            return 0
        self._queries += 1
        bounds = piece.bounds
        blockers: list[Piece] = []
        for index in range(0, len(bounds), 2):
            for bucket in range(bounds[index] >> BUCKET_SHIFT, ((bounds[index + 1] - 1) >> BUCKET_SHIFT) + 1):
                for other in self.nearby[bucket]:
                    if other.mask & among and other.seen != self._queries:
                        other.seen = self._queries
                        if not overlap(other.bounds, bounds):
                            continue
                        if other.density < density:
                            weaker.append(other)
                        else:
                            among &= ~other.mask
                            blockers.append(other)
                if not among:
                    if piece.length > LONG:
                        self._blockers = blockers
                    return 0
        return among

    def _is_blocked_again(self, piece: Piece, among: int, density: float) -> bool:
        """Where thousands of long pieces overlap, the same few refuse them all, and need not be searched for."""
        for other in self._blockers:
            if other.density >= density and overlap(other.bounds, piece.bounds):
                among &= ~other.mask
        return among == 0


def _mark(masks: list[int], start: int, end: int, mask: int) -> None:
    if mask:
        for position in range(start, end):
            masks[position] = masks[position] | mask


@final
class Choices:
    """The registers of one bank that this function may use, best first, and their masks in the file."""

    def __init__(self, bank: Bank, file: File, reserved: int) -> None:
        self.file = file
        self.registers = [register for register in bank.registers if not register.mask & reserved]
        self.masks = [file.mask_of(register) for register in self.registers]
        self.index_of: dict[Register, int] = {register: index for index, register in enumerate(self.registers)}
        self.all = 0
        for mask in self.masks:
            self.all |= mask

    def allows(self, index: int, allowed: int, busy: int) -> bool:
        return not self.masks[index] & busy and (allowed == -1 or allowed >> self.registers[index].number & 1 != 0)

    def first_free(self, allowed: int, busy: int) -> int:
        if busy & self.all != self.all:
            for index in range(len(self.masks)):
                if self.allows(index, allowed, busy):
                    return index
        return -1


@final
class Occupancy:
    def __init__(self, live: Liveness) -> None:
        self.live = live
        self.reserved = live.function.frame.reserved
        self._choices: dict[Bank, Choices] = {}
        self._files: dict[int, File] = {}

    def choices(self, bank: Bank) -> Choices:
        choices = self._choices.get(bank)
        if choices is None:
            units = bank.units
            for other in self.live.function.target.banks * 2:
                if other.units & units:
                    units |= other.units
            file = self._files.get(units) or self._files.setdefault(units, File(self.live, units))
            choices = self._choices[bank] = Choices(bank, file, self.reserved)
        return choices
