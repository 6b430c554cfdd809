"""MIPS's part of an ELF object. o32 keeps addends in the instructions, and n64 in the relocations."""

from backsaw.emit.attributes import write_attributes
from backsaw.emit.buffer import Entry
from backsaw.emit.output import Output, Section
from backsaw.machine.hooks import ObjectFormat
from backsaw.mir.relocations import ANCHORED, Relocation
from backsaw.stdlib import itemgetter
from backsaw.targets.mips.distances import WIDE_DISTANCE
from backsaw.targets.mips.instructions import LO16
from backsaw.targets.mips.registers import RA
from backsaw.targets.mips.variant import Variant

_NOREORDER, _PIC, _CALLS_PIC, _NAN2008, _O32 = 1, 2, 4, 0x400, 0x1000
_ARCHITECTURES = {(32, 1): 5, (64, 1): 6, (32, 2): 7, (64, 2): 8, (32, 6): 9, (64, 6): 10}
_FLOAT_ABI_TAG = 4
_64, _PC32 = Relocation("64", 18, size=8), Relocation("PC32", 248, "", ANCHORED, size=4)
_PC64 = Relocation("PC32 64", _64.number << 8 | _PC32.number, WIDE_DISTANCE, ANCHORED, size=8)
_THREAD = [
    Relocation("TLS_DTPREL32", 39, ".dtprelword {}", size=4),
    Relocation("TLS_DTPREL64", 41, ".dtpreldword {}", size=8),
]


class MipsObjectFormat(ObjectFormat):
    machine = 8
    return_column = RA.dwarf
    nop = bytes(4)
    data_relocations = (Relocation("16", 1, size=2), Relocation("32", 2, size=4), _64, _PC32, _PC64, *_THREAD)
    thread_bias = 0x8000

    def __init__(self, variant: Variant) -> None:
        bits = variant.word.bits
        self.thread_offset = _THREAD[variant.is_64].spelling
        self.has_addends = self.splits_info = variant.is_64
        self.flags = _ARCHITECTURES[bits, variant.release if variant.release in (1, 6) else 2] << 28 | _NOREORDER
        self.flags |= (_CALLS_PIC if variant.has_abicalls else 0) | (_PIC if variant.uses_got else 0)
        self.flags |= _NAN2008 if variant.has_2008("nan2008") else 0
        self.flags |= 0 if variant.is_64 else _O32
        order = "-EB" if variant.big_endian else "-EL"
        self.assembler_flags = [f"-mabi={bits}", f"-march={variant.architecture}", order]

    def order(self, entries: list[Entry]) -> list[Entry]:
        """The linker takes the low half of a stored addend from the next LO16 of the same symbol."""
        low = LO16.number
        if self.has_addends or low not in map(itemgetter(1), entries):
            return entries
        return sorted(entries, key=lambda entry: (entry[2], entry[3], entry[1] == low))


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
