"""Constants and addresses that take several instructions. Each stays whole until it has its register."""

from backsaw.mir.code import Instr, RegisterSet, Symbol
from backsaw.mir.emitter import Emitter
from backsaw.mir.function import signed
from backsaw.mir.ops import CALLS, EFFECTS, Op, Tree
from backsaw.select.constants import Constants
from backsaw.select.sequences import sequence
from backsaw.targets.aarch64 import fields as F
from backsaw.targets.aarch64 import registers as R
from backsaw.targets.aarch64.fields import anything
from backsaw.targets.aarch64.instructions import ADD_LOW, ADRP, CALL_DESCRIPTOR, XPACLRI, W, Width, X
from backsaw.targets.aarch64.memory import LOAD_ENTRY

rd = X.rd


def _move(width: Width, number: int) -> Tree | None:
    number = signed(number, width.bits)
    return next((op(number) for op in (width.movz, width.movn, width.mov_mask) if op.args[0].fits(number)), None)


def _plan(number: int, bits: int) -> list[Tree]:
    """One move that gets most halfwords right, and a `movk` for each of the others."""
    width = W if 0 <= number < 1 << 32 else X
    if single := _move(width, number):
        return [single]
    places = range(0, width.bits, 16)
    halves = [number >> place & 0xFFFF for place in places]
    starts = [
        (half ^ filler & 0xFFFF) << at ^ filler for filler in (0, -1) for at, half in zip(places, halves, strict=True)
    ]
    starts += [half * 0x0001000100010001 for half in halves]
    starts += [(number >> at & 0xFFFFFFFF) * 0x100000001 for at in (0, 32)]
    ways = [
        [
            first,
            *(width.movk(half, at) for at, half in zip(places, halves, strict=True) if start >> at & 0xFFFF != half),
        ]
        for start in starts
        if (first := _move(width, start))
    ]
    return min(ways, key=len)


CONSTANTS = Constants(rd, _plan, 4)

ADDRESS = sequence("address", [rd], [anything], ADRP(rd, F.PAGE), ADD_LOW(rd, rd, F.LOW))
GOT_ADDRESS = sequence("address.got", [rd], [anything], ADRP(rd, F.GOT_PAGE), LOAD_ENTRY(rd, rd, F.GOT_LOW))
THREAD_OFFSET = sequence("offset.tls.ie", [rd], [anything], ADRP(rd, F.OFFSET_PAGE), LOAD_ENTRY(rd, rd, F.OFFSET_LOW))


def _ask_descriptor(e: Emitter, instr: Instr) -> None:
    """Linkers rewrite these four instructions, and expect these registers."""
    variable, (descriptor, resolver) = instr.args[0], R.X[:2]
    assert isinstance(variable, Symbol)
    e.emit(ADRP, descriptor, variable.but(F.DESCRIPTOR_PAGE))
    e.emit(LOAD_ENTRY, resolver, descriptor, variable.but(F.DESCRIPTOR_LOW))
    e.emit(ADD_LOW, descriptor, descriptor, variable.but(F.DESCRIPTOR_LOW))
    e.emit(CALL_DESCRIPTOR, resolver, variable, descriptor).clobbers = instr.clobbers


# It leaves a variable's offset from the thread pointer in x0, and keeps almost every other register.
ASK_DESCRIPTOR = Op("offset.tls.desc {value}", [], [anything], flags=CALLS, size=16, expand=_ask_descriptor)
ASK_DESCRIPTOR.clobbers = RegisterSet([*R.X[:2], R.LR])

# The instruction that every core has takes the signature off the link register alone.
STRIP = sequence("strip", [rd], [X.rn], X.mov(R.LR, X.rn), XPACLRI(), X.mov(rd, R.LR), flags=EFFECTS)
STRIP.clobbers = RegisterSet([R.LR])
