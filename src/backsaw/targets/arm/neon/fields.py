"""How NEON's instructions name a register, and how Thumb encodes them.

Every vector has a whole q register, so a shorter one lies in its first half. An instruction names either half.
"""

from functools import cache

from backsaw.ir.types import I32
from backsaw.mir.ops import LOADS, STORES, Field, Op
from backsaw.targets.arm.isa import Isa
from backsaw.targets.arm.registers import QUAD
from backsaw.targets.arm.vfp import POSITIONS, rn

LOW, HIGH, WHOLE, LIST = range(4)  # which part of a register a field names; a list has both halves
OLD = Field("old", type=QUAD, tied=0)
NO_OFFSET = Field("imm", low=0, high=0)
_SPELLINGS = ["d{0}", "d{1}", "q{2}", "d{0}, d{1}"]
_FIXED, _STEPPING = 15, 13  # in the place of an index register


@cache
def quad(name: str, part: int = WHOLE, twice: str = "") -> Field:
    """`twice` names another place that has the same register."""
    places = [POSITIONS[one] for one in (name, twice) if one]
    return Field(
        name,
        [bits for four, one in places for bits in [(0, 4, four), (4, 1, one)]],
        type=QUAD,
        encode=lambda number: 2 * number + (part == HIGH),
        show=lambda one: _SPELLINGS[part].format(2 * one.number, 2 * one.number + 1, one.number),
    )


def declare(isa: Isa, syntax: str, defs: list[Field], args: list[Field], bits: int, flags: int = 0) -> Op:
    """From the bits that it has in A32, where it takes no condition."""
    if isa.core.thumb and bits >> 28 == 15:
        bits = bits & 0xFFFFFF | {0xF2: 0xEF, 0xF3: 0xFF, 0xF4: 0xF9}[bits >> 24] << 24
    op = Op(syntax, defs, args, bits, flags)
    isa.flags.keepers.add(op)
    return op


def access(isa: Isa, spelling: str, fields: list[Field], bits: int, loads: bool, step: int = 0) -> Op:
    """A vld or vst, which has no offset. With a `step`, it adds that to its base."""
    syntax, (defs, args) = f"v{'ld' if loads else 'st'}{spelling}, [{{rn}}]", (fields, []) if loads else ([], fields)
    address = [rn.but(tied=len(defs)), Field("imm", low=step, high=step)] if step else [rn, NO_OFFSET]
    stepped = [Field("stepped", type=I32)] * bool(step)
    bits |= 0xF4000000 | loads << 21 | (_STEPPING if step else _FIXED)
    return declare(isa, syntax + "!" * bool(step), defs + stepped, args + address, bits, LOADS if loads else STORES)
