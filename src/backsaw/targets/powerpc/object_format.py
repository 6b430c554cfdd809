"""PowerPC's part of an ELF object."""

from backsaw.ir.types import I64, Type
from backsaw.machine.hooks import ObjectFormat
from backsaw.mir.ops import Op
from backsaw.targets.powerpc import instructions as P
from backsaw.targets.powerpc.registers import LR

_ELF_V2, _RELOCATABLE_LIBRARY = 2, 0x8000


class PowerPcObjectFormat(ObjectFormat):
    return_column = LR.dwarf

    def __init__(self, word: Type, big_endian: bool, pic: bool) -> None:
        self.machine, self.flags = (21, _ELF_V2) if word is I64 else (20, _RELOCATABLE_LIBRARY if pic else 0)
        self.nop = P.NOP.bits.to_bytes(4, "big" if big_endian else "little")
        self.data_relocations = {("", 4): 1, ("-", 4): 26} | ({("", 8): 38, ("-", 8): 44} if word is I64 else {})
        self.assembler_flags = [f"-a{word.bits}", "-mbig" if big_endian else "-mlittle"]
        if self.flags == _RELOCATABLE_LIBRARY:
            self.assembler_flags = [*self.assembler_flags, "-K", "PIC"]
        if big_endian:
            halfwords = [kind for field in (P.simm16, P.high16, P.ds16) for kind in field.relocations.values()]
            self.relocation_offsets = dict.fromkeys(halfwords, 2)

    def distance(self, op: Op, place: int, target: int) -> int:
        return target - place
