"""ARM's part of an ELF object. Addends are stored in place."""

from backsaw.machine.hooks import ObjectFormat
from backsaw.mir.ops import Op
from backsaw.targets.arm import pseudos, tables, unwind
from backsaw.targets.arm.isa import Isa
from backsaw.targets.arm.registers import LR

_EABI_VERSION_5 = 0x05000000
_BRANCHES = (10, 28, 29, 30)  # THM_CALL, CALL, JUMP24 and THM_JUMP24
_PREL31 = 42


class ArmObjectFormat(ObjectFormat):
    machine = 40
    flags = _EABI_VERSION_5
    return_column = LR.dwarf
    has_addends = False
    data_mark = "$d"

    def __init__(self, isa: Isa) -> None:
        core = isa.core
        self.isa = isa
        self.parcel, self.code_mark, self.nop = (2, "$t", b"\xc0\x46") if core.thumb else (4, "$a", b"\0\0\xa0\xe1")
        words = {"": 2, "-": 3, unwind.TYPE_ENTRY: 41, unwind.PREL31 + "-": _PREL31, pseudos.GOT_ENTRY + "-": 96}
        words |= {pseudos.THREAD_INDEX_ENTRY + "-": 104, pseudos.THREAD_OFFSET_ENTRY + "-": 107}
        words |= {pseudos.THREAD_OFFSET: 108}
        self.data_relocations = {(modifier, 4): kind for modifier, kind in words.items()} | {("", 2): 5, ("", 1): 8}
        self.assembler_flags = ["-meabi=5", "-mimplicit-it=thumb"]

    def distance(self, op: Op, place: int, target: int) -> int:
        pc = place + self.isa.pc_offset
        return target - (pc & ~3 if op in self.isa.islands.loads else pc)

    def apply(self, modifier: str, number: int) -> int:
        return number // 2 if modifier == tables.HALVED else super().apply(modifier, number)

    def stored_addend(self, kind: int, addend: int) -> int:
        if kind in _BRANCHES:
            return addend - self.isa.pc_offset
        return addend & 0x7FFFFFFF if kind == _PREL31 else addend
