"""AArch64's part of an ELF object."""

from backsaw.machine.hooks import ObjectFormat
from backsaw.mir.relocations import ANCHORED, Relocation
from backsaw.targets.aarch64.registers import LR

_SIZES = (8, 4, 2)


class Aarch64ObjectFormat(ObjectFormat):
    machine = 183
    return_column = LR.dwarf
    nop = b"\x1f\x20\x03\xd5"
    code_mark, data_mark = "$x", "$d"
    data_relocations = (
        *(Relocation(f"ABS{8 * size}", number, size=size) for number, size in enumerate(_SIZES, 257)),
        *(Relocation(f"PREL{8 * size}", number, "", ANCHORED, size=size) for number, size in enumerate(_SIZES, 260)),
    )
