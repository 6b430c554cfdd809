"""The vector registers, alone and in groups. Each size of group is a bank, with a type that only names it."""

from backsaw.ir.types import I32, OPAQUE, Type
from backsaw.machine.target import Bank
from backsaw.mir.code import Register
from backsaw.mir.ops import LOADS, STORES, Field, Op
from backsaw.targets.riscv.instructions import rs1

FIRST_UNIT, FIRST_DWARF = 64, 96
GROUPS = {count: Type(OPAQUE, f"m{count}", 128 * count) for count in (1, 2, 4, 8)}  # as wide as they are at least
MASK = Type(OPAQUE, "mask", 128)  # which a call passes in v0
SIZES = {type: count for count, type in GROUPS.items()} | {MASK: 1}
V = {
    (count, number): Register(
        f"v{number}", type, number, range(FIRST_UNIT + number, FIRST_UNIT + number + count), FIRST_DWARF + number
    )
    for count, type in GROUPS.items()
    for number in range(0, 32, count)
}
SINGLES = [V[1, number] for number in range(32)]
ARGUMENTS = SINGLES[8:24]
SAVED = [V[1, 1], V[2, 2], V[4, 4], V[8, 24]]  # by a function that takes or gives vectors
STATE = Register("vl", I32, 0, [FIRST_UNIT + 32], -1)  # with vtype


def _bank(count: int) -> Bank:
    """Its load and store take a slot, until the pass "vector-slots" gives them an address."""
    type, offset = GROUPS[count], Field("offset", low=0, high=0)
    vd, vs2 = Field("vd", [(0, 5, 7)], type=type), Field("vs2", [(0, 5, 20)], type=type)
    move = Op(f"vmv{count}r.v {{vd}}, {{vs2}}", [vd], [vs2], 0x9E003057 | count - 1 << 15)
    load = Op(f"vl{count}re8.v {{vd}}, ({{rs1}})", [vd], [rs1, offset], 0x02800007 | count - 1 << 29, LOADS)
    store = Op(f"vs{count}r.v {{vd}}, ({{rs1}})", [], [vd, rs1, offset], 0x02800027 | count - 1 << 29, STORES)
    order = [V[count, number % 32] for number in (*range(8, 32, count), *range(8 - count, -1, -count))]
    return Bank([type, MASK] if count == 1 else [type], order, move, load, store)


BANKS = [_bank(count) for count in GROUPS]
