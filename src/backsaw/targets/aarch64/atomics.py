"""Accesses that order themselves: loops of exclusives, the instructions of LSE, or libgcc's routines that choose.

There are many forms and a program uses few, so they are made on demand.
"""

from backsaw.ir.code import ACQ_REL, ACQUIRE, RELEASE, SEQ_CST
from backsaw.ir.types import I32, I64, Type
from backsaw.legalize.atomics.lanes import register_type
from backsaw.legalize.legalizer import Legalizer
from backsaw.machine.hooks import Exclusives
from backsaw.mir import generic as G
from backsaw.mir.code import Access, Block, Instr, Value
from backsaw.mir.emitter import Emitter
from backsaw.mir.ops import EFFECTS, LOADS, STORES, Field, Op
from backsaw.stdlib import cache
from backsaw.targets.aarch64 import fields as F
from backsaw.targets.aarch64.conditions import SHIFTS
from backsaw.targets.aarch64.instructions import B_IF, DMB, DMB_LOADS, WIDTHS, B, W, X, base
from backsaw.targets.aarch64.patterns import ARITHMETIC
from backsaw.targets.aarch64.registers import ZERO

_ORDERED = LOADS | STORES | EFFECTS
_ACQUIRING, _RELEASING = (ACQUIRE, ACQ_REL, SEQ_CST), (RELEASE, ACQ_REL, SEQ_CST)
_KEEPS = {G.SMIN: F.LE, G.SMAX: F.GE, G.UMIN: F.LS, G.UMAX: F.HS}
# In the order of their codes. The runtime has routines for the first four and the last.
SINGLE = ["ldadd", "ldclr", "ldeor", "ldset", "ldsmax", "ldsmin", "ldumax", "ldumin", "swp"]
_NAMES = dict(zip(["add", "and", "xor", "or", "max", "min", "umax", "umin", "xchg"], SINGLE, strict=True), sub="ldadd")
_OUTLINED = [*SINGLE[:4], "swp"]


def _order(access: Access) -> tuple[bool, bool]:
    return access.ordering in _ACQUIRING, access.ordering in _RELEASING


def _sized(syntax: str, size: int, defs: list[Field], args: list[Field], bits: int) -> Op:
    """A byte or a halfword adds its letter to the mnemonic."""
    name, _, operands = syntax.partition(" ")
    suffix, code = {1: "b", 2: "h"}.get(size, ""), min(size, 8).bit_length() - 1
    return Op(f"{name}{suffix} {operands}, [{{rn}}]", defs, [*args, base], bits | code << 30, _ORDERED)


def _value(name: str, size: int) -> Field:
    return F.general(name, I64 if size >= 8 else I32).but(reads=8 * size)


@cache
def load(size: int, is_exclusive: bool, acquires: bool) -> Op:
    stem = f"ld{'a' * acquires}{'x' * is_exclusive}"
    bits = 0x085F0000 | (not is_exclusive) << 23 | acquires << 15
    if size == 16:
        return _sized(f"{stem}p {{rd}}, {{ra}}", size, [X.rd, X.ra], [], bits | 1 << 21)
    return _sized(f"{stem}r {{rd}}", size, [_value("rd", size)], [], bits | 0x7C00)


@cache
def store_release(size: int) -> Op:
    return _sized("stlr {rd}", size, [], [_value("rd", size)], 0x089FFC00)


@cache
def store_exclusive(size: int, releases: bool) -> Op:
    stem, bits, status = f"st{'l' * releases}x", 0x08000000 | releases << 15, [W.rm.but(early=True)]
    if size == 16:
        return _sized(f"{stem}p {{rm}}, {{rd}}, {{ra}}", size, status, [X.rd, X.ra], bits | 1 << 21)
    return _sized(f"{stem}r {{rm}}, {{rd}}", size, status, [_value("rd", size)], bits | 0x7C00)


@cache
def modify(name: str, size: int, acquires: bool, releases: bool) -> Op:
    bits = 0x38200000 | acquires << 23 | releases << 22 | SINGLE.index(name) << 12
    syntax = f"{name}{'a' * acquires}{'l' * releases} {{rm}}, {{rd}}"
    return _sized(syntax, size, [_value("rd", size)], [_value("rm", size)], bits)


@cache
def exchange(size: int, acquires: bool, releases: bool) -> Op:
    """A pair takes an even register and the next, so its registers are fixed."""
    order, bits = f"{'a' * acquires}{'l' * releases}", 0x08207C00 | acquires << 22 | releases << 15
    if size < 16:
        args = [Field("expected", type=I64, tied=0, reads=8 * size), _value("rd", size)]
        return _sized(f"cas{order} {{rm}}, {{rd}}", size, [_value("rm", size)], args, bits | 1 << 23)
    old, new = ([Field(f"x{n}", type=I64, registers=1 << n) for n in (first, first + 1)] for first in (0, 2))
    args = [*(field.but(f"expected{at}", tied=at) for at, field in enumerate(old)), *new, base]
    return Op(f"casp{order} {{x0}}, {{x1}}, {{x2}}, {{x3}}, [{{rn}}]", old, args, bits | 1 << 30 | 2, _ORDERED)


def _exchange_pair(e: Emitter, instr: Instr) -> None:
    """Only a store shows that both halves were read at once, so one that finds another value stores that back."""
    (*old, status), (*values, address), access = instr.defs, instr.args, instr.memory
    head, differs, done = e.start(e.new_block()), e.new_block(), e.new_block()
    e.emit(load(16, True, _order(access)[0]), *old, address, access=access)
    for found, expected in zip(old, values, strict=False):
        e.emit(X.alu["cmp", "reg"], found, expected)
        e.emit(B_IF[F.NE], differs)
        e.start(e.new_block(), glued=True)
    for stored, following in [(values[2:], differs), (old, done)]:
        e.emit(store_exclusive(16, _order(access)[1]), status, *stored, address, access=access)
        e.emit(W.on_zero[1], status, head)
        if following is differs:
            e.emit(B, done)
        e.start(following, glued=True)


_register = Field("register", type=I64, registers=(1 << 31) - 1)
_results = [_register.but(name, early=True) for name in ("low", "high", "status")]
_sources = [_register.but(name) for name in ("expected0", "expected1", "new0", "new1", "address")]
_PAIR_LOOP = Op("loop.pair.cmpxchg", _results, _sources, flags=_ORDERED, size=40, expand=_exchange_pair)


def _routine(name: str, access: Access) -> str:
    acquires, releases = _order(access)
    return f"__aarch64_{name}{access.size}_{['relax', 'acq', 'rel', 'acq_rel'][acquires + 2 * releases]}"


class Aarch64Atomics(Exclusives):
    widest, exclusive_sizes = 16, (1, 2, 4, 8)
    register, needs_status_register = _register, True

    def __init__(self, features: frozenset[str]) -> None:
        self.has_lse = "lse" in features
        self.is_outlined = "outline-atomics" in features and not self.has_lse

    def fence(self, b: Legalizer, ordering: int) -> None:
        b.machine(DMB_LOADS if ordering == ACQUIRE else DMB)

    def before(self, b: Legalizer, op: Op, ordering: int) -> None:
        """No access needs a barrier."""

    def after(self, b: Legalizer, op: Op, ordering: int) -> None:
        """Nor here."""

    def ordered_load(self, b: Legalizer, address: Value, access: Access) -> Value | None:
        if access.ordering not in _ACQUIRING:
            return None
        return b.machine(load(access.size, False, True), address, access=access, type=I64)

    def ordered_store(self, b: Legalizer, value: Value, address: Value, access: Access) -> bool:
        if access.ordering in _RELEASING:
            b.machine(store_release(access.size), b.widened(value), address, access=access)
        return access.ordering in _RELEASING

    def single_instruction(
        self, b: Legalizer, operation: str, address: Value, operand: Value, access: Access
    ) -> Value | None:
        name = _NAMES.get(operation)
        if name is None or not (self.has_lse or (self.is_outlined and name in _OUTLINED)):
            return None
        operand = b.negate(operand) if operation == "sub" else b.xor(operand, -1) if operation == "and" else operand
        if self.has_lse:
            return b.machine(modify(name, access.size, *_order(access)), operand, address, access=access)
        return b.libcall(_routine(name, access), operand.type, [operand, address])

    def compare_and_swap(
        self, b: Legalizer, address: Value, expected: Value, new: Value, access: Access
    ) -> Value | None:
        type = expected.type
        if self.is_outlined:
            return b.libcall(_routine("cas", access), type, [expected, new, address])
        if access.size < 16 and not self.has_lse:
            return None
        op = exchange(access.size, *_order(access)) if self.has_lse else _PAIR_LOOP
        args = [*b.words(expected), *b.words(new), address]
        if access.size < 16:
            return b.convert(G.TRUNC, b.machine(op, *args, access=access, type=register_type(b, access.size)), type)
        return b.from_words(b.build_many(op, [I64] * len(op.defs), args, access), type)

    def load_linked(self, e: Emitter, result: Value, address: Value, access: Access) -> None:
        e.emit(load(access.size, True, _order(access)[0]), result, address, access=access)

    def store_conditional(
        self, e: Emitter, value: Value, address: Value, status: Value, retry: Block, access: Access
    ) -> None:
        e.emit(store_exclusive(access.size, _order(access)[1]), status, value, address, access=access)
        e.emit(W.on_zero[1], status, retry)

    def compute(self, e: Emitter, op: Op, type: Type, result: Value, a: Value, b: Value) -> None:
        width = WIDTHS[type]
        e.emit(width.shift_by[SHIFTS[op]] if op in SHIFTS else width.alu[ARITHMETIC[op], "reg"], result, a, b)

    def invert(self, e: Emitter, result: Value, a: Value) -> None:
        e.emit(X.alu["orn", "reg"], result, ZERO, a)

    def choose(self, e: Emitter, op: Op, type: Type, result: Value, other: Value, scratch: Value) -> None:
        e.emit(WIDTHS[type].alu["cmp", "reg"], result, other)
        e.emit(WIDTHS[type].csel[_KEEPS[op]], result, result, other)

    def branch_unless_equal(self, e: Emitter, type: Type, a: Value, b: Value, to: Block) -> None:
        e.emit(WIDTHS[type].alu["cmp", "reg"], a, b)
        e.emit(B_IF[F.NE], to)

    def sign_extend(self, e: Emitter, result: Value, a: Value, size: int) -> None:
        e.emit(W.extend[8 * size], result, a)
