"""The instructions that rotate and mask, or rotate and insert.

(x >> 5 & 0xFF) << 2    is x rotated left by 29, under the mask 0x3FC:    rlwinm r, x, 29, 22, 29
"""

from backsaw.ir.types import I32, I64
from backsaw.mir.builder import Builder
from backsaw.mir.code import Value
from backsaw.mir.ops import ALL_BITS, Field, Op
from backsaw.select.guards import derived, runs_seldom
from backsaw.select.matcher import Match
from backsaw.select.patterns import x
from backsaw.select.rotations import insertions, rotated, rotations
from backsaw.select.selector import Selector
from backsaw.stdlib import lru_cache
from backsaw.targets.powerpc import instructions as P

WORD = 0xFFFFFFFF
DOUBLEWORD = (1 << 64) - 1
Encoding = tuple[Op, tuple[int, ...]]


def _run(mask: int) -> tuple[int, int] | None:
    """The lowest and the highest bit, if the ones are neighbours."""
    lowest = mask & -mask
    return (lowest.bit_length() - 1, mask.bit_length() - 1) if mask and (mask + lowest) & mask == 0 else None


def _word_operands(amount: int, mask: int, bits: int) -> tuple[int, int, int] | None:
    if bits == 64 and (mask > WORD or rotated(mask, -amount % 64, 64) > WORD):
        return None
    if run := _run(mask):
        return amount % 32, 31 - run[1], 31 - run[0]
    gap = _run(mask ^ WORD) if bits == 32 and mask else None
    return gap and (amount, 32 - gap[0], 30 - gap[1])


@lru_cache(maxsize=4096)
def _masking(amount: int, mask: int, bits: int) -> Encoding | None:
    if bits == 64 and (run := _run(mask)):
        lowest, highest = run
        if lowest == 0:
            return P.RLDICL, (amount, 63 - highest)
        if highest == 63:
            return P.RLDICR, (amount, 63 - lowest)
        if lowest == amount:
            return P.RLDIC, (amount, 63 - highest)
    operands = _word_operands(amount, mask, bits)
    return operands and (P.RLWINM, operands)


def _inserting(amount: int, mask: int, bits: int) -> Encoding | None:
    if operands := _word_operands(amount, mask, bits):
        return P.RLWIMI, operands
    run = _run(mask)
    return (P.RLDIMI, (amount, 63 - run[1])) if bits == 64 and run and run[0] == amount else None


def _is_high_field(mask: int) -> bool:
    run = _run(mask)
    return run is not None and run[0] > 0 and run[1] >= 32


# For a test against zero: a field that no one instruction can mask in place moves down.
high_field = Field("mask", low=1, accepts=_is_high_field)
field_moved_down = P.RLDICL(
    x, derived(high_field, lambda n: 65 - (n & -n).bit_length()), derived(high_field, lambda n: 64 - n.bit_count())
).of(I64)


def rotate_and_mask(b: Selector, match: Match) -> Value:
    instr = match.instr
    type = instr.result.type
    for way in rotations(instr, type.bits):
        encoding = _masking(way.amount, way.mask, way.bits) or _masking(way.amount, way.tightened().mask, way.bits)
        if encoding is not None:
            b.demand_limit = way.demanded()
            result = b.machine(encoding[0], way.source, *encoding[1], type=type)
            b.demand_limit = ALL_BITS
            return result
    source, mask = instr.args[0], instr.args[1].unsigned  # only a mask can fail to be encoded
    if mask <= 0xFFFF:
        return b.machine(P.ANDI, source, mask, type=type)
    if mask & ~0xFFFF0000 == 0:
        return b.machine(P.ANDIS, source, mask >> 16, type=type)
    if type is I64 and (run := _run(mask)) and runs_seldom(match):
        return b.machine(P.RLDICR, b.machine(P.RLDICL, source, 0, 63 - run[1]), 0, 63 - run[0], type=type)
    if type is I64 and (gap := _run(mask ^ DOUBLEWORD)):
        cleared = b.machine(P.RLDICL, source, 63 - gap[1], gap[1] - gap[0] + 1, type=type)
        return b.machine(P.RLDICL, cleared, gap[1] + 1, 0, type=type)
    return b.machine(P.AND, source, instr.args[1], type=type)


def insert_or_combine(b: Builder, match: Match) -> Value:
    """An OR whose operands have no bits in common inserts one into the other."""
    first, second = match.instr.args
    most_saved, op, operands = 0, P.OR, list[Value | int]([first, second])
    for way in insertions(first, second) + insertions(second, first):
        rotation = way.rotation
        if way.saved > most_saved and (encoding := _inserting(rotation.amount, rotation.mask, rotation.bits)):
            most_saved, op, operands = way.saved, encoding[0], [way.into, rotation.source, *encoding[1]]
    return b.machine(op, *operands, type=first.type)


def swap_bytes(b: Builder, match: Match) -> Value:
    def swap_word(word: Value) -> Value:
        rotated = b.machine(P.RLWINM, word, 8, 0, 31)
        return b.machine(P.RLWIMI, b.machine(P.RLWIMI, rotated, word, 24, 0, 7), word, 24, 16, 23)

    source = match.instr.args[0]
    if source.type is I32:
        return swap_word(source)
    return b.machine(P.RLDIMI, swap_word(b.machine(P.SRDI, source, 32)), swap_word(source), 32, 0, type=I64)
