"""-mcmodel=tiny: one instruction reaches any symbol within 1 MB. No page counts, so the code may move by any word."""

from backsaw.ir.types import I64
from backsaw.mir.builder import Builder
from backsaw.mir.code import Symbol, Value
from backsaw.mir.ops import CHEAP, Field, Op
from backsaw.mir.relocations import RELATIVE, Relocation
from backsaw.select.guards import is_local
from backsaw.select.matcher import Match
from backsaw.select.patterns import symbol
from backsaw.targets.aarch64 import fields as F
from backsaw.targets.aarch64.instructions import FLAGS, X

_FARTHEST_OFFSET = 1 << 12  # a greater one could lead out of the megabyte


def _place(bits: list[tuple[int, int, int]], relocation: Relocation) -> Field:
    return Field("place", bits, accepts=lambda number: False, relocations=[relocation])


_near = _place([(0, 2, 29), (2, 19, 5)], Relocation("ADR_PREL_LO21", 274, "", RELATIVE, origin=0))
_entry = _place([(2, 19, 5)], Relocation("GOT_LD_PREL19", 309, F.GOT_PAGE, RELATIVE))
ADR = Op("adr {rd}, {place}", [X.rd], [_near], 0x10000000, CHEAP)
LOAD_ENTRY = Op("ldr {rd}, {place}", [X.rd], [_entry], 0x58000000)
FLAGS.keepers.update([ADR, LOAD_ENTRY])


def address(b: Builder, match: Match) -> Value:
    found = match[symbol]
    assert isinstance(found, Symbol)
    if is_local(found) and abs(found.number) <= _FARTHEST_OFFSET:
        return b.machine(ADR, found)
    start = found.but("", -found.number)
    address = b.machine(ADR, start) if is_local(found) else b.machine(LOAD_ENTRY, start.but(F.GOT_PAGE))
    return b.machine(X.alu["add", "reg"], address, b.constant(I64, found.number)) if found.number else address
