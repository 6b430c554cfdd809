"""x86-64's part of an ELF object."""

from backsaw.machine.hooks import ObjectFormat
from backsaw.mir.relocations import ANCHORED, Relocation
from backsaw.targets.x86.registers import RETURN_COLUMN

_NOPS = "90 6690 0f1f00 0f1f4000 0f1f440000 660f1f440000 0f1f8000000000 0f1f840000000000 660f1f840000000000"
_NOPS += " 662e0f1f840000000000 66662e0f1f840000000000"


class X86ObjectFormat(ObjectFormat):
    machine = 62
    return_column = RETURN_COLUMN
    parcel = 0
    nop = b"\x90"
    long_nops = (b"", *map(bytes.fromhex, _NOPS.split()))
    thread_offset = "{}@dtpoff"
    data_relocations = (
        Relocation("DTPOFF64", 17, thread_offset, size=8),
        Relocation("64", 1, size=8),
        Relocation("32", 10, size=4),
        Relocation("16", 12, size=2),
        Relocation("8", 14, size=1),
        Relocation("PC64", 24, "", ANCHORED, size=8),
        Relocation("PC32", 2, "", ANCHORED, size=4),
        Relocation("PC16", 13, "", ANCHORED, size=2),
        Relocation("PC8", 15, "", ANCHORED, size=1),
    )
    assembler_flags = ("--64",)
