"""PowerPC's part of an ELF object."""

from backsaw.ir.types import I64, Type
from backsaw.machine.hooks import ObjectFormat
from backsaw.mir.relocations import ANCHORED, Relocation
from backsaw.targets.powerpc import instructions as P
from backsaw.targets.powerpc.registers import LR

_ELF_V2, _RELOCATABLE_LIBRARY = 2, 0x8000
_WORDS = [Relocation("ADDR32", 1, size=4), Relocation("REL32", 26, "", ANCHORED, size=4)]
_DOUBLEWORDS = [Relocation("ADDR64", 38, size=8), Relocation("REL64", 44, "", ANCHORED, size=8)]


class PowerPcObjectFormat(ObjectFormat):
    return_column = LR.dwarf
    thread_offset, thread_bias = "{name}@dtprel{addend}", 0x8000

    def __init__(self, word: Type, big_endian: bool, pic: bool) -> None:
        self.machine, self.flags = (21, _ELF_V2) if word is I64 else (20, _RELOCATABLE_LIBRARY if pic else 0)
        self.nop = P.NOP.bits.to_bytes(4, "big" if big_endian else "little")
        thread = Relocation(f"DTPREL{word.bits}", 78, self.thread_offset, size=word.bits // 8)
        self.data_relocations = [*_WORDS, *(_DOUBLEWORDS if word is I64 else []), thread]
        self.assembler_flags = [f"-a{word.bits}", "-mbig" if big_endian else "-mlittle"]
        if self.flags == _RELOCATABLE_LIBRARY:
            self.assembler_flags = [*self.assembler_flags, "-K", "PIC"]
