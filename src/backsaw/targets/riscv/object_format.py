"""RISC-V's part of an ELF object. It asks for no linker relaxation, so distances within a function are final."""

from backsaw.machine.hooks import ObjectFormat
from backsaw.mir.function import Function
from backsaw.mir.ops import Op
from backsaw.targets.riscv.compression import compress
from backsaw.targets.riscv.registers import RA

_COMPRESSED = 1
_FLOAT_ABIS = {"f": 2, "d": 4}


class RiscvObjectFormat(ObjectFormat):
    machine = 243
    return_column = RA.dwarf

    def __init__(self, features: frozenset[str], abi: str) -> None:
        self.compresses = "c" in features
        self.flags = _FLOAT_ABIS.get(abi[-1], 0) | (_COMPRESSED if self.compresses else 0)
        self.nop = b"\x01\0" if self.compresses else b"\x13\0\0\0"
        self.data_relocations = {("", 4): 1, ("", 8): 2, ("-", 4): 57}
        self.difference_relocations = {1: (33, 37), 2: (34, 38), 4: (35, 39), 8: (36, 40)}
        self.assembler_flags = [f"-march=rv{32 if '32' in abi else 64}g", f"-mabi={abi}"]

    def prepare(self, function: Function) -> None:
        if self.compresses:
            compress(function)

    def distance(self, op: Op, place: int, target: int) -> int:
        return target - place
