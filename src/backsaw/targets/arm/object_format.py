"""ARM's part of an ELF object. Addends are stored in place."""

from backsaw.machine.hooks import ObjectFormat
from backsaw.mir.relocations import ANCHORED, INTERNAL, Relocation
from backsaw.targets.arm import pseudos, unwind
from backsaw.targets.arm.fields import HALVED
from backsaw.targets.arm.registers import LR

_EABI_VERSION_5 = 0x05000000


class ArmObjectFormat(ObjectFormat):
    machine = 40
    flags = _EABI_VERSION_5
    return_column = LR.dwarf
    has_addends = False
    data_mark = "$d"
    assembler_flags = ("-meabi=5", "-mimplicit-it=thumb")
    thread_offset = ".word {}(tlsldo)"
    data_relocations = (
        Relocation("TLS_LDO32", 106, thread_offset, size=4),
        *(Relocation(f"ABS{8 * size}", number, size=size) for size, number in [(4, 2), (2, 5), (1, 8)]),
        *(Relocation("halved", INTERNAL, HALVED, ANCHORED, size=size, shift=1) for size in (1, 2)),
        Relocation("REL32", 3, "", ANCHORED, size=4),
        Relocation("TARGET2", 41, unwind.TYPE_ENTRY, size=4),
        Relocation("PREL31", 42, unwind.PREL31, ANCHORED, size=4, mask=0x7FFFFFFF),
        Relocation("GOT_PREL", 96, pseudos.GOT_ENTRY, ANCHORED, size=4),
        Relocation("TLS_GD32", 104, pseudos.THREAD_INDEX_ENTRY, ANCHORED, size=4),
        Relocation("TLS_IE32", 107, pseudos.THREAD_OFFSET_ENTRY, ANCHORED, size=4),
        Relocation("TLS_LE32", 108, pseudos.THREAD_OFFSET, size=4),
    )

    def __init__(self, thumb: bool) -> None:
        self.parcel, self.code_mark, self.nop = (2, "$t", b"\xc0\x46") if thumb else (4, "$a", b"\0\0\xa0\xe1")
