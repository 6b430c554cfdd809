"""The A extension, ordered as the psABI's mapping prescribes."""

from backsaw.ir.code import ACQ_REL, ACQUIRE, MONOTONIC, RELEASE, SEQ_CST
from backsaw.ir.types import I32, I64, Type
from backsaw.legalize.legalizer import Legalizer
from backsaw.machine.hooks import Exclusives
from backsaw.mir import generic as G
from backsaw.mir.code import Access, Block, Value
from backsaw.mir.emitter import Emitter
from backsaw.mir.ops import Op
from backsaw.stdlib import cache
from backsaw.targets.riscv import instructions as R
from backsaw.targets.riscv.instructions import AQ, RL
from backsaw.targets.riscv.registers import ZERO

ORDERING_BITS = {MONOTONIC: 0, ACQUIRE: AQ, RELEASE: RL, ACQ_REL: AQ | RL, SEQ_CST: AQ | RL}
_FENCES = {ACQUIRE: R.FENCE_ACQUIRE, RELEASE: R.FENCE_RELEASE, ACQ_REL: R.FENCE_TSO, SEQ_CST: R.FENCE_FULL}
AMO_NAMES = {"xchg": "amoswap", "add": "amoadd", "sub": "amoadd", "and": "amoand", "or": "amoor", "xor": "amoxor"}
AMO_NAMES |= {"min": "amomin", "max": "amomax", "umin": "amominu", "umax": "amomaxu"}
_PLAIN = {G.ADD: R.ADD, G.SUB: R.SUB, G.AND: R.AND, G.OR: R.OR, G.XOR: R.XOR, G.SHL: R.SLL, G.ASHR: R.SRA}
_WORD_SHIFTS = {G.SHL: R.SLLW, G.ASHR: R.SRAW}
_atomic = cache(R.atomic)


class RiscvAtomics(Exclusives):
    register = R.rd

    def __init__(self, word: Type, features: frozenset[str]) -> None:
        self.word = word
        self.has_sync_routines = "forced-atomics" in features and "zalrsc" not in features
        self.widest = word.bits // 8 if "zalrsc" in features or self.has_sync_routines else 0
        self.exclusive_sizes = [] if self.has_sync_routines else [4, 8] if word is I64 else [4]
        self.amo_sizes = list(self.exclusive_sizes) if "zaamo" in features else []

    def fence(self, b: Legalizer, ordering: int) -> None:
        b.machine(_FENCES[ordering])

    def before(self, b: Legalizer, op: Op, ordering: int) -> None:
        if op is G.ATOMIC_LOAD and ordering == SEQ_CST:
            b.machine(R.FENCE_FULL)
        elif op is G.ATOMIC_STORE and ordering >= RELEASE:
            b.machine(R.FENCE_RELEASE)

    def after(self, b: Legalizer, op: Op, ordering: int) -> None:
        if op is G.ATOMIC_LOAD and ordering >= ACQUIRE:
            b.machine(R.FENCE_ACQUIRE)
        elif op is G.ATOMIC_STORE and ordering == SEQ_CST:
            b.machine(R.FENCE_FULL)

    def single_instruction(
        self, b: Legalizer, operation: str, address: Value, operand: Value, access: Access
    ) -> Value | None:
        if operation not in AMO_NAMES or access.size not in self.amo_sizes:
            return None
        op = _atomic(AMO_NAMES[operation], access.size, ORDERING_BITS[access.ordering])
        operand = b.negate(operand) if operation == "sub" else operand
        return b.machine(op, operand, address, access=access, type=operand.type)

    def load_linked(self, e: Emitter, result: Value, address: Value, access: Access) -> None:
        bits = AQ | RL if access.ordering == SEQ_CST else ORDERING_BITS[access.ordering] & AQ
        e.emit(_atomic("lr", access.size, bits), result, address, access=access)

    def store_conditional(
        self, e: Emitter, value: Value, address: Value, status: Value, retry: Block, access: Access
    ) -> None:
        e.emit(_atomic("sc", access.size, ORDERING_BITS[access.ordering] & RL), status, value, address, access=access)
        e.emit(R.BNE, status, ZERO, retry)

    def compute(self, e: Emitter, op: Op, type: Type, result: Value, a: Value, b: Value) -> None:
        is_half_register = type is I32 and self.word is I64
        e.emit(_WORD_SHIFTS[op] if is_half_register and op in _WORD_SHIFTS else _PLAIN[op], result, a, b)

    def invert(self, e: Emitter, result: Value, a: Value) -> None:
        e.emit(R.XORI, result, a, -1)

    def choose(self, e: Emitter, op: Op, type: Type, result: Value, other: Value, scratch: Value) -> None:
        greater, lesser = (result, other) if op is G.SMAX or op is G.UMAX else (other, result)
        chosen = e.new_block()
        e.emit(R.BGE if op is G.SMIN or op is G.SMAX else R.BGEU, greater, lesser, chosen)
        e.emit(R.MV, result, other)
        e.start(chosen, glued=True)

    def branch_unless_equal(self, e: Emitter, type: Type, a: Value, b: Value, to: Block) -> None:
        e.emit(R.BNE, a, b, to)
