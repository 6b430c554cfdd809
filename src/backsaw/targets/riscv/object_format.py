"""RISC-V's part of an ELF object. With +relax, the linker may shorten calls, addresses and thread-local accesses."""

from backsaw.machine.hooks import ObjectFormat
from backsaw.mir.relocations import ANCHORED, Relocation
from backsaw.targets.riscv.registers import RA

_COMPRESSED = 1
_ABIS = {"f": 2, "d": 4, "e": 8}
_DISTANCE = Relocation("32_PCREL", 57, "", ANCHORED, size=4)
_THREAD = [Relocation(f"TLS_DTPREL{8 * size}", 7 + size // 4, "%dtprel({})", size=size) for size in (4, 8)]


class RiscvObjectFormat(ObjectFormat):
    machine = 243
    return_column = RA.dwarf
    data_relocations = (Relocation("32", 1, size=4), Relocation("64", 2, size=8), _DISTANCE, *_THREAD)
    thread_offset, thread_bias = _THREAD[0].spelling, 0x800
    assembles_thread_offset = False  # GNU as 2.40 adds the offset twice
    alignment_relocation = Relocation("ALIGN", 43)
    relaxation_hint = Relocation("RELAX", 51)
    relaxable = (19, *range(23, 33))  # CALL_PLT, and the parts of relative, absolute and thread-local addresses

    def __init__(self, features: frozenset[str], abi: str) -> None:
        self.flags = _ABIS.get(abi[-1], 0) | (_COMPRESSED if "zca" in features else 0)
        self.moves_code = "relax" in features
        self.nop = b"\x01\0" if "zca" in features else b"\x13\0\0\0"
        self.difference_relocations = {
            1 << n: (Relocation(f"ADD{8 << n}", 33 + n), Relocation(f"SUB{8 << n}", 37 + n)) for n in range(4)
        }
        self.assembler_flags = [
            "-march=rv32e" if abi == "ilp32e" else f"-march=rv{32 if '32' in abi else 64}g",
            f"-mabi={abi}",
        ]
