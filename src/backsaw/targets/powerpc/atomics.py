"""Reservations. A `sync` or `lwsync` before one releases, and an `lwsync` after it acquires."""

from backsaw.ir.code import ACQ_REL, ACQUIRE, RELEASE, SEQ_CST
from backsaw.ir.types import I64, Type
from backsaw.legalize.legalizer import Legalizer
from backsaw.machine.hooks import Exclusives
from backsaw.mir import generic as G
from backsaw.mir.code import Access, Block, Value
from backsaw.mir.emitter import Emitter
from backsaw.mir.ops import Op
from backsaw.targets.powerpc import instructions as P

_COMPUTE = {G.ADD: P.ADD, G.AND: P.AND, G.OR: P.OR, G.XOR: P.XOR, G.SHL: P.SLW, G.ASHR: P.SRAW}
_BNE = P.BRANCH_IF[P.EQ][False]


class PowerPcAtomics(Exclusives):
    register = P.rt

    def __init__(self, word: Type, features: frozenset[str]) -> None:
        self.widest = word.bits // 8
        sizes = [1, 2, 4, 8] if "partword-atomics" in features else [4, 8]
        self.exclusive_sizes = [size for size in sizes if size <= self.widest]
        self.light_fence = P.SYNC if "msync" in features else P.LWSYNC
        self.has_select = "isel" in features

    def fence(self, b: Legalizer, ordering: int) -> None:
        b.machine(P.SYNC if ordering == SEQ_CST else self.light_fence)

    def before(self, b: Legalizer, op: Op, ordering: int) -> None:
        if ordering in (RELEASE, ACQ_REL, SEQ_CST):
            self.fence(b, ordering)

    def after(self, b: Legalizer, op: Op, ordering: int) -> None:
        if op is not G.ATOMIC_STORE and ordering in (ACQUIRE, ACQ_REL, SEQ_CST):
            b.machine(self.light_fence)

    def load_linked(self, e: Emitter, result: Value, address: Value, access: Access) -> None:
        e.emit(P.LOAD_RESERVED[access.size], result, address, access=access)

    def store_conditional(
        self, e: Emitter, value: Value, address: Value, status: Value, retry: Block, access: Access
    ) -> None:
        e.emit(P.STORE_CONDITIONAL[access.size], value, address, access=access)
        e.emit(_BNE, retry)

    def compute(self, e: Emitter, op: Op, type: Type, result: Value, a: Value, b: Value) -> None:
        if op is G.SUB:
            e.emit(P.SUBF, result, b, a)
        else:
            e.emit(_COMPUTE[op], result, a, b)

    def invert(self, e: Emitter, result: Value, a: Value) -> None:
        e.emit(P.NOT, result, a)

    def choose(self, e: Emitter, op: Op, type: Type, result: Value, other: Value, scratch: Value) -> None:
        signed, unsigned = (P.CMPD, P.CMPLD) if type is I64 else (P.CMPW, P.CMPLW)
        e.emit(signed if op is G.SMIN or op is G.SMAX else unsigned, result, other)
        keeps = P.LT if op is G.SMIN or op is G.UMIN else P.GT
        if self.has_select:
            e.emit(P.ISEL, result, result, other, keeps)
            return
        chosen = e.new_block()
        e.emit(P.BRANCH_IF[keeps][True], chosen)
        e.emit(P.MR, result, other)
        e.start(chosen, glued=True)

    def branch_unless_equal(self, e: Emitter, type: Type, a: Value, b: Value, to: Block) -> None:
        e.emit(P.CMPD if type is I64 else P.CMPW, a, b)
        e.emit(_BNE, to)

    def sign_extend(self, e: Emitter, result: Value, a: Value, size: int) -> None:
        e.emit(P.EXTSB if size == 1 else P.EXTSH, result, a)
