"""Atomic operations. Accesses keep their order, except that a load may pass a store unless one is locked."""

from __future__ import annotations

from backsaw.ir.code import SEQ_CST
from backsaw.ir.types import I64, I128
from backsaw.legalize.legalizer import Legalizer
from backsaw.machine.hooks import Atomics
from backsaw.mir import generic as G
from backsaw.mir.code import Access, Instr, Value, immediate
from backsaw.mir.emitter import Emitter
from backsaw.mir.ops import EFFECTS, LOADS, STORES, Field, Op
from backsaw.targets.x86.fields import PLAIN, QUAD, WIDTHS, Width, declare
from backsaw.targets.x86.registers import RAX, RBX, RCX, RDI, RDX, RSI

_ATOMIC = LOADS | STORES | EFFECTS


class Locked:
    def __init__(self, w: Width) -> None:
        def locked(name: str, defs: list[Field], args: list[Field], code: str) -> Op:
            return declare(
                f"lock {name}{w.suffix} %{{reg}}, {{memory}}", defs, [*args, *PLAIN], f"{w.prefix} F0 {code}", _ATOMIC
            )

        self.xchg = w.declare("xchg? %{reg}, {memory}", [w.reg], [w.old, *PLAIN], w.opcode(0x86), _ATOMIC)
        self.xadd = locked("xadd", [w.reg], [w.old], f"0F {w.opcode(0xC0)}")
        found, expected = w.register("found", RAX), w.register("expected", RAX)
        self.cmpxchg = locked("cmpxchg", [found], [expected, w.reg], f"0F {w.opcode(0xB0)}")
        self.without_result = {
            name: locked(name, [], [w.reg], w.opcode(opcode))
            for name, opcode in [("add", 0x00), ("or", 0x08), ("and", 0x20), ("sub", 0x28), ("xor", 0x30)]
        }


LOCKED = {w.size: Locked(w) for w in WIDTHS}
MFENCE = declare("mfence", [], [], "0F AE F0", EFFECTS)
_PAIR = [QUAD.register("low", RAX), QUAD.register("high", RDX)]
# rbx may be the base pointer, so it is borrowed for no longer than the instruction.
_CMPXCHG16B = declare("lock cmpxchg16b {memory}", [], PLAIN, "F0 W 0F C7 /1", _ATOMIC)
_SWAP = declare("xchgq %{reg}, %{rm}", [QUAD.register("reg", RBX), QUAD.register("rm", RSI)], [], "W 87")


def _expand_pair(e: Emitter, instr: Instr) -> None:
    e.emit(_SWAP, RBX, RSI)
    e.put(_CMPXCHG16B, instr.defs[:2], [instr.args[4], immediate(0), RAX, RDX, RBX, RCX], instr.access)
    e.emit(_SWAP, RBX, RSI)


CMPXCHG_PAIR = Op(
    "cmpxchg.pair",
    _PAIR,
    [*_PAIR, QUAD.register("new_low", RSI), QUAD.register("new_high", RCX), QUAD.register("address", RDI)],
    0,
    _ATOMIC,
    expand=_expand_pair,
)


class _Uses:
    """The results of atomic updates that anything reads."""

    def __init__(self) -> None:
        self.read: set[Value] | None = None


def _is_unread(b: Legalizer) -> bool:
    instr, uses = b.current, b.function.record(_Uses)
    if instr is None or instr.op is not G.ATOMIC_RMW:
        return False
    if uses.read is None:
        uses.read = {arg.resolved() for instrs in b.input for other in instrs for arg in other.args}
    return instr.result not in uses.read


class X86Atomics(Atomics):
    def __init__(self, features: frozenset[str]) -> None:
        self.widest = 16 if "cx16" in features else 8

    def fence(self, b: Legalizer, ordering: int) -> None:
        if ordering == SEQ_CST:
            b.machine(MFENCE)
        else:
            b.effect(G.BARRIER, [])

    def before(self, b: Legalizer, op: Op, ordering: int) -> None:
        pass

    def after(self, b: Legalizer, op: Op, ordering: int) -> None:
        pass

    def ordered_store(self, b: Legalizer, value: Value, address: Value, access: Access) -> bool:
        if access.ordering == SEQ_CST:
            b.machine(LOCKED[access.size].xchg, b.widened(value), address, 0, access=access, type=I64)
        return access.ordering == SEQ_CST

    def single_instruction(
        self, b: Legalizer, operation: str, address: Value, operand: Value, access: Access
    ) -> Value | None:
        forms = LOCKED[access.size]
        if operation in forms.without_result and _is_unread(b):
            b.machine(forms.without_result[operation], operand, address, 0, access=access)
            return b.function.undefined(operand.type)
        if operation not in ("xchg", "add", "sub"):
            return None
        op, source = (
            forms.xchg if operation == "xchg" else forms.xadd,
            b.negate(operand) if operation == "sub" else operand,
        )
        return b.machine(op, source, address, 0, access=access, type=operand.type)

    def compare_and_swap(self, b: Legalizer, address: Value, expected: Value, new: Value, access: Access) -> Value:
        if access.size == 16:
            found = b.build_many(CMPXCHG_PAIR, [I64, I64], [*b.words(expected), *b.words(new), address], access)
            return b.from_words(found, I128)
        old = b.machine(
            LOCKED[access.size].cmpxchg, b.widened(expected), b.widened(new), address, 0, access=access, type=I64
        )
        return b.narrowed(old, expected.type)
