"""The registers and instructions of prologues and epilogues. The ABIs chain no frames."""

from backsaw.frame.hooks import PlainFrames
from backsaw.ir.types import I32
from backsaw.mir.code import Register
from backsaw.mir.emitter import Emitter
from backsaw.mir.function import Function
from backsaw.targets.mips import instructions as M
from backsaw.targets.mips.floats import DOUBLE, MTC1
from backsaw.targets.mips.pseudos import LONG_CONSTANT
from backsaw.targets.mips.registers import DOUBLES, FP, GP, RA, S7, SINGLES, ZERO
from backsaw.targets.mips.variant import Variant


class MipsFrames(PlainFrames):
    frame_pointer, base_pointer, link, zero = FP, S7, RA, ZERO
    and_, constant, branch_unless_equal = M.AND, LONG_CONSTANT, M.BNE
    save_reach = 1024

    def __init__(self, variant: Variant) -> None:
        ops = M.INTEGERS[variant.word.bits]
        self.variant, self.add_immediate, self.add = variant, ops.addi, ops.add
        super().__init__(ops.bits // 8)
        if not variant.is_64:  # o32 describes a double as two registers
            low = 4 if variant.big_endian else 0
            self.described_as = {DOUBLES[n]: [(SINGLES[n], low), (SINGLES[n + 1], 4 - low)] for n in range(20, 32, 2)}

    def table_pointers(self, function: Function) -> list[Register]:
        """o32 reloads $gp after whatever destroys it."""
        return [GP] if self.variant.is_64 and self.variant.uses_got else []

    def clear(self, e: Emitter, registers: list[Register]) -> None:
        for register in registers:
            if register.type is I32:
                e.emit(M.MOVE, register, ZERO)
            else:  # the one way that suits every width of register
                e.emit(MTC1, SINGLES[register.number], ZERO)
                e.emit(DOUBLE.from_word, DOUBLES[register.number], SINGLES[register.number])

    def prologue(self, e: Emitter) -> None:
        super().prologue(e)
        if e.function.frame.table_home:
            e.emit(M.WORDS.store, GP, e.function.frame.table_home, 0)
