"""The prover's models of the instruction sets. Exclusive accesses and fences are decoded here, from their bits."""

from backsaw.errors import CompileError
from backsaw.prover.image import Image
from backsaw.prover.isa.aarch64 import AArch64
from backsaw.prover.isa.arm import Arm
from backsaw.prover.isa.mips import Mips
from backsaw.prover.isa.model import Isa
from backsaw.prover.isa.powerpc import PowerPc
from backsaw.prover.isa.riscv import RiscV

_BY_MACHINE: dict[int, type[Isa]] = {8: Mips, 20: PowerPc, 21: PowerPc, 40: Arm, 183: AArch64, 243: RiscV}


def isa_of(image: Image, file: str) -> Isa:
    if image.machine not in _BY_MACHINE:
        raise CompileError("the object is not for RISC-V, MIPS, PowerPC, ARM or AArch64", file)
    isa = _BY_MACHINE[image.machine](image)
    if isa.refusal:
        raise CompileError(f"{isa.refusal} is not supported", file)
    return isa
