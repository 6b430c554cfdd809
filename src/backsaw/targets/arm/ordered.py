"""ARMv8's loads that acquire and stores that release. Even the M profile's baseline has them, in 32 bits."""

from backsaw.mir.ops import EFFECTS, LOADS, STORES, Field, Op
from backsaw.stdlib import Sequence, cache
from backsaw.targets.arm.fields import register
from backsaw.targets.arm.instructions import Wide
from backsaw.targets.arm.isa import Isa

# The suffix, and the size's code in A32 and in Thumb.
_SIZES = {1: ("b", 2, 0), 2: ("h", 3, 1), 4: ("", 0, 2), 8: ("d", 1, 3)}


def declare(isa: Isa, exclusive_sizes: Sequence[int]) -> None:
    for is_exclusive, sizes in [(False, [1, 2, 4]), (True, exclusive_sizes)]:
        for size in sizes:
            isa.declare(load(isa, size, is_exclusive), conditional=False)
            isa.declare(store(isa, size, is_exclusive), conditional=False)


def _field(isa: Isa, name: str, at: int) -> Field:
    return register(name, at).but(registers=isa.rd.registers)


def _op(isa: Isa, stem: str, size: int, is_exclusive: bool, defs: list[Field], args: list[Field], rest: int) -> Op:
    """`rest` has the bits that tell a load from a store, and ones for the registers that it does not name."""
    suffix, a32, thumb = _SIZES[size]
    if isa.core.thumb:
        bits = 0xE8C00080 | is_exclusive << 6 | thumb << 4 | (0 if size == 8 else 0xF00)
    else:
        bits = 0xE1800C90 | a32 << 21 | is_exclusive << 9
    operands = "".join(f"{{{field.name}}}, " for field in defs + args)
    syntax = f"{stem}{'ex' * is_exclusive}{suffix} {operands}[{{rn}}]"
    return Op(syntax, defs, [*args, _field(isa, "rn", 16)], bits | rest, LOADS | STORES | EFFECTS)


@cache
def load(isa: Isa, size: int, is_exclusive: bool) -> Op:
    results = isa.pair if size == 8 and isinstance(isa, Wide) else [_field(isa, "rd", 12)]
    return _op(isa, "lda", size, is_exclusive, results, [], 1 << 20 | 0xF)


@cache
def store(isa: Isa, size: int, is_exclusive: bool) -> Op:
    thumb = isa.core.thumb
    values = [_field(isa, "rt", 12 if thumb else 0).but(reads=8 * size)]
    if size == 8 and isinstance(isa, Wide):
        values = [values[0].but(registers=isa.pair[0].registers), isa.pair[1]]
    if not is_exclusive:
        return _op(isa, "stl", size, False, [], values, 0xF if thumb else 0xF000)
    return _op(isa, "stl", size, True, [_field(isa, "rd", 0 if thumb else 12).but(early=True)], values, 0)
