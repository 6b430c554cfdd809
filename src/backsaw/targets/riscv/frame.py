"""The registers and instructions of prologues and epilogues."""

from backsaw.frame.hooks import PlainFrames
from backsaw.frame.registers import needs_fixed
from backsaw.ir.types import I32, OPAQUE, Type
from backsaw.mir.code import Register
from backsaw.mir.emitter import Emitter
from backsaw.mir.function import Function
from backsaw.targets.riscv import instructions as R
from backsaw.targets.riscv.pseudos import LONG_CONSTANT
from backsaw.targets.riscv.registers import RA, S0, S1, ZERO, X


class RiscvFrames(PlainFrames):
    frame_pointer, base_pointer, link, zero = S0, S1, RA, ZERO
    add_immediate, add, and_, constant, branch_unless_equal = R.ADDI, R.ADD, R.AND, LONG_CONSTANT, R.BNE
    save_reach = 496  # of compressed saves

    def __init__(self, word: Type, floats: R.Floats | None = None) -> None:
        super().__init__(word.bits // 8)
        self.chain_offset = -word.bits // 4
        self.to_float = (floats or R.SINGLE).from_integer["w"]

    def clear(self, e: Emitter, registers: list[Register]) -> None:
        for register in registers:
            if register.type.kind == OPAQUE:
                from backsaw.targets.riscv.rvv.lengths import clear

                clear(e, register)
                continue
            e.emit(*((R.LI, register, 0) if register.type is I32 else (self.to_float, register, ZERO)))

    def plan(self, function: Function, body_size: int) -> None:
        if "reserve-x6" in function.target.features and any(one.instrs[-1].op is R.TAIL for one in function.blocks):
            raise needs_fixed(X[6], "a tail call")
        super().plan(function, body_size)
