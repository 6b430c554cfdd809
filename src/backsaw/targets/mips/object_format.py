"""MIPS's part of an ELF object. o32 keeps addends in the instructions, and n64 in the relocations."""

from backsaw.emit.attributes import write_attributes
from backsaw.emit.elf_output import Relocation
from backsaw.emit.output import Output, Section
from backsaw.machine.hooks import ObjectFormat
from backsaw.mir.ops import Op
from backsaw.targets.mips.distances import WIDE_DISTANCE
from backsaw.targets.mips.instructions import GOT16, HI16, LO16, PC26, TPREL_HI16
from backsaw.targets.mips.registers import RA
from backsaw.targets.mips.variant import Variant

_NOREORDER, _PIC, _CALLS_PIC, _NAN2008, _O32 = 1, 2, 4, 0x400, 0x1000
_ARCHITECTURES = {(32, 1): 5, (64, 1): 6, (32, 2): 7, (64, 2): 8, (32, 6): 9, (64, 6): 10}
_FLOAT_ABI_TAG = 4
_64, _PC32 = 18, 248


class MipsObjectFormat(ObjectFormat):
    machine = 8
    return_column = RA.dwarf
    nop = bytes(4)

    def __init__(self, variant: Variant) -> None:
        bits = variant.word.bits
        self.has_addends = self.splits_info = variant.is_64
        self.data_relocations = {
            ("", 2): 1,
            ("", 4): 2,
            ("", 8): _64,
            ("-", 4): _PC32,
            (WIDE_DISTANCE + "-", 8): _64 << 8 | _PC32,
        }
        self.flags = _ARCHITECTURES[bits, variant.release if variant.release in (1, 6) else 2] << 28 | _NOREORDER
        self.flags |= (_CALLS_PIC if variant.has_abicalls else 0) | (_PIC if variant.uses_got else 0)
        self.flags |= _NAN2008 if variant.has_2008("nan2008") else 0
        self.flags |= 0 if variant.is_64 else _O32
        self.assembler_flags = [
            f"-mabi={bits}",
            f"-march={variant.architecture}",
            "-EB" if variant.big_endian else "-EL",
        ]

    def distance(self, op: Op, place: int, target: int) -> int:
        return target - place - 4

    def apply(self, modifier: str, number: int) -> int:
        return number + 0x8000 >> 16 if modifier == "%hi({})" else number

    def stored_addend(self, kind: int, addend: int) -> int:
        if kind in (HI16, GOT16, TPREL_HI16):
            return addend + 0x8000 >> 16
        return addend - 4 if kind == PC26 else addend

    def order(self, relocations: list[Relocation]) -> list[Relocation]:
        if self.has_addends:
            return [(at, kind, name, addend - 4 * (kind == PC26)) for at, kind, name, addend in relocations]
        if all(relocation[1] != LO16 for relocation in relocations):
            return relocations
        # The linker takes the low half of an addend from the next LO16 of the same symbol.
        return sorted(relocations, key=lambda relocation: (relocation[2], relocation[3], relocation[1] == LO16))


def _float_abi(variant: Variant) -> int:
    if variant.floats == "64" and not variant.is_64:
        return 6 if variant.uses_odd_floats else 7
    return {"soft": 3, "xx": 5}.get(variant.floats, 1)


def write_abi_flags(out: Output, variant: Variant) -> None:
    """What the linker and the kernel check, and from which they choose the mode of the floating-point unit."""
    previous = out.section
    write_attributes(out, Section(".gnu.attributes", "", "0x6ffffff5"), "gnu", [(_FLOAT_ABI_TAG, _float_abi(variant))])
    out.switch(Section(".MIPS.abiflags", "a", "0x7000002a", entry_size=24))
    out.align(8)
    out.integer(0, 2)
    float_size = {"soft": 0, "64": 2}.get(variant.floats, 1)
    out.integers([variant.word.bits, variant.release, variant.word.bits // 32, float_size, 0, _float_abi(variant)], 1)
    out.integers([0, 0, int(variant.uses_odd_floats), 0], 4)
    out.switch(previous)
