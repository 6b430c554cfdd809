"""Rotate-and-mask selection: a run of constant shifts, rotations and masks is one rotation under one mask.

(x >> 5 & 0xFF) << 2    is x rotated left by 29, under the mask 0x3FC:    rlwinm r, x, 29, 22, 29
"""

from typing import NamedTuple

from backsaw.ir.types import I32, I64, Type
from backsaw.mir import generic as G
from backsaw.mir.builder import Builder
from backsaw.mir.code import CONSTANT, Instr, Value
from backsaw.mir.ops import ALL_BITS, Field, Op
from backsaw.select.guards import derived
from backsaw.select.matcher import Match
from backsaw.select.patterns import x
from backsaw.select.selector import Selector
from backsaw.targets.powerpc import instructions as P

WORD = 0xFFFFFFFF
DOUBLEWORD = (1 << 64) - 1
STEPS = {G.AND, G.SHL, G.LSHR, G.ROTL}
Encoding = tuple[Op, tuple[int, ...]]


class Rotation(NamedTuple):
    source: Value
    amount: int
    mask: int


def _rotated(number: int, amount: int, bits: int) -> int:
    return (number << amount | number >> bits - amount) & (1 << bits) - 1


def _run(mask: int) -> tuple[int, int] | None:
    """The lowest and the highest bit, if the ones are neighbours."""
    lowest = mask & -mask
    return (lowest.bit_length() - 1, mask.bit_length() - 1) if mask and (mask + lowest) & mask == 0 else None


def _step(instr: Instr | None, bits: int) -> Rotation | None:
    if instr is None:
        return None
    op = instr.op
    if op is G.ZEXT:
        return Rotation(instr.args[0], 0, WORD)
    if op not in STEPS or instr.args[1].kind != CONSTANT or instr.result.type.bits != bits:
        return None
    source, number, ones = instr.args[0], instr.args[1].unsigned, (1 << bits) - 1
    if op is G.AND:
        return Rotation(source, 0, number)
    number %= bits
    if op is G.LSHR:
        return Rotation(source, -number % bits, ones >> number)
    return Rotation(source, number, ones << number & ones if op is G.SHL else ones)


def _rotations(instr: Instr | None, bits: int) -> list[Rotation]:
    """Ways to see the result, those that cover the most instructions first."""
    found: list[Rotation] = []
    amount, mask = 0, -1
    while len(found) < 4 and (step := _step(instr, bits)) is not None:
        mask &= _rotated(step.mask, amount, bits)
        amount = (amount + step.amount) % bits
        found.insert(0, Rotation(step.source, amount, mask))
        instr = step.source.definition
        if instr is None or (step.source.uses > 1 and instr.op is not G.ZEXT):
            break
    return found


def _word_operands(rotation: Rotation, bits: int) -> tuple[int, int, int] | None:
    _, amount, mask = rotation
    if bits == 64 and (mask > WORD or _rotated(mask, -amount % 64, 64) > WORD):
        return None
    if run := _run(mask):
        return amount % 32, 31 - run[1], 31 - run[0]
    gap = _run(mask ^ WORD) if bits == 32 and mask else None
    return gap and (amount, 32 - gap[0], 30 - gap[1])


def _encoding(rotation: Rotation, bits: int) -> Encoding | None:
    if bits == 64 and (run := _run(rotation.mask)):
        lowest, highest = run
        if lowest == 0:
            return P.RLDICL, (rotation.amount, 63 - highest)
        if highest == 63:
            return P.RLDICR, (rotation.amount, 63 - lowest)
        if lowest == rotation.amount:
            return P.RLDIC, (rotation.amount, 63 - highest)
    operands = _word_operands(rotation, bits)
    return operands and (P.RLWINM, operands)


def _possible(value: Value, depth: int = 3) -> int:
    """The bits that may be set."""
    possible = value.unsigned if value.kind == CONSTANT else (1 << value.unsigned_bits) - 1
    made = value.definition
    if made is None or depth == 0:
        return possible
    if made.op is G.OR:
        return possible & (_possible(made.args[0], depth - 1) | _possible(made.args[1], depth - 1))
    step = _step(made, value.type.bits)
    if step is None:
        return possible
    return possible & step.mask & _rotated(_possible(step.source, depth - 1), step.amount, value.type.bits)


def _tightened(rotation: Rotation, bits: int) -> Rotation:
    """Without the part of the mask that only lets zeros through."""
    source, amount, mask = rotation
    return Rotation(source, amount, mask & _rotated((1 << source.unsigned_bits) - 1, amount, bits))


def _emit(b: Builder, encoding: Encoding, rotation: Rotation, type: Type) -> Value:
    """Tells the selector how few bits of the source matter."""
    assert isinstance(b, Selector)
    b.demand_limit = _rotated(rotation.mask, -rotation.amount % type.bits, type.bits).bit_length()
    result = b.machine(encoding[0], rotation.source, *encoding[1], type=type)
    b.demand_limit = ALL_BITS
    return result


def _is_high_field(mask: int) -> bool:
    run = _run(mask)
    return run is not None and run[0] > 0 and run[1] >= 32


# For a test against zero: a field that no one instruction can mask in place moves down.
high_field = Field("mask", low=1, accepts=_is_high_field)
field_moved_down = P.RLDICL(
    x, derived(high_field, lambda n: 65 - (n & -n).bit_length()), derived(high_field, lambda n: 64 - n.bit_count())
).of(I64)


def rotate_and_mask(b: Builder, match: Match) -> Value:
    instr = match.instr
    type = instr.result.type
    for rotation in _rotations(instr, type.bits):
        encoding = _encoding(rotation, type.bits) or _encoding(_tightened(rotation, type.bits), type.bits)
        if encoding is not None:
            return _emit(b, encoding, rotation, type)
    source, mask = instr.args[0], instr.args[1].unsigned  # only a mask can fail to be encoded
    if mask <= 0xFFFF:
        return b.machine(P.ANDI, source, mask, type=type)
    if mask & ~0xFFFF0000 == 0:
        return b.machine(P.ANDIS, source, mask >> 16, type=type)
    if type is I64 and (run := _run(mask)) and instr.block is not None and instr.block.frequency < 2:
        return b.machine(P.RLDICR, b.machine(P.RLDICL, source, 0, 63 - run[1]), 0, 63 - run[0], type=type)
    if type is I64 and (gap := _run(mask ^ DOUBLEWORD)):
        cleared = b.machine(P.RLDICL, source, 63 - gap[1], gap[1] - gap[0] + 1, type=type)
        return b.machine(P.RLDICL, cleared, gap[1] + 1, 0, type=type)
    return b.machine(P.AND, source, instr.args[1], type=type)


class Insertion(NamedTuple):
    saved: int  # instructions, beside a plain OR
    op: Op
    operands: list[Value | int]


def _insertion(kept: Value, inserted: Value) -> Insertion | None:
    bits = kept.type.bits
    found = _rotations(inserted.definition, bits) if inserted.uses == 1 else []
    ways = [(len(found) - index, rotation) for index, rotation in enumerate(found)]
    masking = _step(kept.defined_by(G.AND), bits) if kept.uses == 1 else None
    if masking is not None and _possible(inserted) & masking.mask == 0:
        ways.append((0, Rotation(inserted, 0, masking.mask ^ (1 << bits) - 1)))
    occupied = _possible(kept) if ways else 0
    for saved, rotation in [(saved, each) for saved, way in ways for each in (way, _tightened(way, bits))]:
        into = kept
        if masking is not None and _possible(masking.source) & ~(masking.mask | rotation.mask) == 0:
            into, saved = masking.source, saved + 1
        if not saved or occupied & rotation.mask:
            continue
        if operands := _word_operands(rotation, bits):
            return Insertion(saved, P.RLWIMI, [into, rotation.source, *operands])
        run = _run(rotation.mask)
        if bits == 64 and run and run[0] == rotation.amount:
            return Insertion(saved, P.RLDIMI, [into, rotation.source, rotation.amount, 63 - run[1]])
    return None


def insert_or_combine(b: Builder, match: Match) -> Value:
    """An OR whose operands have no bits in common inserts one into the other."""
    first, second = match.instr.args
    best = Insertion(0, P.OR, [first, second])
    for other in (_insertion(first, second), _insertion(second, first)):
        if other is not None and other.saved > best.saved:
            best = other
    return b.machine(best.op, *best.operands, type=first.type)


def swap_bytes(b: Builder, match: Match) -> Value:
    def swap_word(word: Value) -> Value:
        rotated = b.machine(P.RLWINM, word, 8, 0, 31)
        return b.machine(P.RLWIMI, b.machine(P.RLWIMI, rotated, word, 24, 0, 7), word, 24, 16, 23)

    source = match.instr.args[0]
    if source.type is I32:
        return swap_word(source)
    return b.machine(P.RLDIMI, swap_word(b.machine(P.SRDI, source, 32)), swap_word(source), 32, 0, type=I64)
