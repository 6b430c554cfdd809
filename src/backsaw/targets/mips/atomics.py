"""The primitives of the LL/SC loops, and `sync` by ordering."""

from backsaw.ir.code import ACQ_REL, ACQUIRE, RELEASE, SEQ_CST
from backsaw.ir.types import Type
from backsaw.legalize.legalizer import Legalizer
from backsaw.machine.hooks import Exclusives
from backsaw.mir import generic as G
from backsaw.mir.code import Access, Block, Value
from backsaw.mir.emitter import Emitter
from backsaw.mir.ops import Op
from backsaw.targets.mips import instructions as M
from backsaw.targets.mips.registers import ZERO
from backsaw.targets.mips.variant import Variant


class MipsAtomics(Exclusives):
    register = M.rd
    needs_scratch_to_choose = True

    def __init__(self, variant: Variant) -> None:
        self.is_r6 = variant.release == 6
        self.widest = variant.word.bits // 8
        self.exclusive_sizes = [4, 8] if variant.is_64 else [4]

    def fence(self, b: Legalizer, ordering: int) -> None:
        b.machine(M.SYNC)

    def before(self, b: Legalizer, op: Op, ordering: int) -> None:
        # GCC may end a sequentially consistent store without a barrier, so such a load starts with one.
        if ordering == SEQ_CST or (op is not G.ATOMIC_LOAD and ordering in (RELEASE, ACQ_REL)):
            b.machine(M.SYNC)

    def after(self, b: Legalizer, op: Op, ordering: int) -> None:
        if ordering == SEQ_CST or (op is not G.ATOMIC_STORE and ordering in (ACQUIRE, ACQ_REL)):
            b.machine(M.SYNC)

    def load_linked(self, e: Emitter, result: Value, address: Value, access: Access) -> None:
        ops = M.INTEGERS[access.size * 8]
        e.emit(ops.ll6 if self.is_r6 else ops.ll, result, address, access=access)

    def store_conditional(
        self, e: Emitter, value: Value, address: Value, status: Value, retry: Block, access: Access
    ) -> None:
        ops = M.INTEGERS[access.size * 8]
        e.emit(ops.sc6 if self.is_r6 else ops.sc, value, value, address, access=access)
        e.emit(M.BEQ, value, ZERO, retry)

    def compute(self, e: Emitter, op: Op, type: Type, result: Value, a: Value, b: Value) -> None:
        ops = M.INTEGERS[type.bits]
        arithmetic = {G.ADD: ops.add, G.SUB: ops.sub, G.SHL: ops.sllv, G.ASHR: ops.srav}
        e.emit((arithmetic | {G.AND: M.AND, G.OR: M.OR, G.XOR: M.XOR})[op], result, a, b)

    def invert(self, e: Emitter, result: Value, a: Value) -> None:
        e.emit(M.NOR, result, a, ZERO)

    def choose(self, e: Emitter, op: Op, type: Type, result: Value, other: Value, scratch: Value) -> None:
        lesser, greater = (result, other) if op is G.SMAX or op is G.UMAX else (other, result)
        e.emit(M.SLT if op is G.SMIN or op is G.SMAX else M.SLTU, scratch, lesser, greater)
        if self.is_r6:
            e.emit(M.SELEQZ, result, result, scratch)
            e.emit(M.SELNEZ, scratch, other, scratch)
            e.emit(M.OR, result, result, scratch)
        else:
            e.emit(M.MOVN, result, other, scratch, result)

    def branch_unless_equal(self, e: Emitter, type: Type, a: Value, b: Value, to: Block) -> None:
        e.emit(M.BNE, a, b, to)
