"""Thread-local storage, the cycle counter and the floating-point control registers."""

from __future__ import annotations

from backsaw.ir.types import I32, I64
from backsaw.legalize.calls import insert_bare_call
from backsaw.legalize.legalizer import Legalizer
from backsaw.legalize.rules import Rewrite
from backsaw.mir import generic as G
from backsaw.mir.code import Access, Instr, Symbol, Value
from backsaw.mir.emitter import Emitter
from backsaw.mir.ops import CALLS, EFFECTS, LOADS, STORES, Op
from backsaw.targets.x86 import fields as F
from backsaw.targets.x86 import instructions as X
from backsaw.targets.x86.fields import PLAIN, QUAD, declare
from backsaw.targets.x86.registers import RAX, RDI, RDX

# Linkers rewrite these two in place, and count on the idle prefixes for room.
_INDEX_ADDRESS = declare(".byte 0x66\nleaq {memory}, %{reg}", [QUAD.reg], [F.offset], "66 W 8D")
_PADDED_CALL = declare(".byte 0x66, 0x66, 0x48\ncallq {label}@PLT", [], [F.far], "66 66 W E8 id", CALLS)

RDTSC = declare("rdtsc", [QUAD.register("low", RAX), QUAD.register("high", RDX)], [], "0F 31", EFFECTS)
STORE_MXCSR = declare("stmxcsr {memory}", [], PLAIN, "0F AE /3", STORES | EFFECTS)
LOAD_MXCSR = declare("ldmxcsr {memory}", [], PLAIN, "0F AE /2", LOADS | EFFECTS)
STORE_X87_CONTROL = declare("fnstcw {memory}", [], PLAIN, "D9 /7", STORES | EFFECTS)
LOAD_X87_CONTROL = declare("fldcw {memory}", [], PLAIN, "D9 /5", LOADS | EFFECTS)
X87_ROUNDING = 0xC00
_MASKS = 0x1F80  # of the exceptions. They are shown inverted, so that zero is the default environment.


def _expand_lookup(e: Emitter, instr: Instr) -> None:
    e.emit(_INDEX_ADDRESS, RDI, instr.args[0])
    e.put(_PADDED_CALL, instr.defs, [instr.args[1], RDI]).clobbers = instr.clobbers


_LOOK_UP = Op("tlsgd {offset}, {label}", [], [F.offset, F.far], 0, CALLS, expand=_expand_lookup)


def _thread_local(b: Legalizer, instr: Instr) -> Value:
    variable = instr.args[0]
    assert isinstance(variable, Symbol)
    model = b.function.unit.thread_model(variable)
    if model == "localexec":
        return b.machine(X.Q.sum_immediate, b.build(G.THREAD_POINTER, I64, []), variable.but(F.THREAD_OFFSET))
    if model == "initialexec":
        return b.add(b.build(G.THREAD_POINTER, I64, []), b.machine(X.TABLE_ENTRY, variable.but(F.THREAD_ENTRY)))
    insert_bare_call(
        b, b.make(_LOOK_UP, [RAX], [variable.but(F.THREAD_INDEX), b.function.unit.symbol("__tls_get_addr")])
    )
    return b.read(RAX, I64)


def _counter(b: Legalizer, instr: Instr) -> Value | list[Value]:
    if instr.detail != "cycle":
        return b.default(instr)
    low, high = b.build_many(RDTSC, [I64, I64], [])
    return b.or_(low, b.shl(high, 32))


def _get_control(b: Legalizer, instr: Instr) -> Value:
    b.machine(STORE_MXCSR, b.scratch(), 0)
    return b.xor(b.load_aligned(I32, b.scratch()), _MASKS)


def _set_control(b: Legalizer, instr: Instr) -> None:
    """The x87 gets the same rounding mode."""
    control, place = instr.args[0], b.scratch()
    b.store_aligned(b.xor(control, _MASKS), place)
    b.machine(LOAD_MXCSR, place, 0)
    b.machine(STORE_X87_CONTROL, place, 0)
    others = b.and_(b.load(I32, place, Access(2, 2)), ~X87_ROUNDING)
    b.store(b.or_(others, b.and_(b.lshr(control, 3), X87_ROUNDING)), place, Access(2, 2))
    b.machine(LOAD_X87_CONTROL, place, 0)


REWRITES: dict[Op, Rewrite] = {
    G.TLS_ADDRESS: _thread_local,
    G.READ_COUNTER: _counter,
    G.CLEAR_CACHE: lambda b, instr: b.effect(G.BARRIER, []),  # instruction fetches see all stores
    G.GET_FLOAT_CONTROL: _get_control,
    G.SET_FLOAT_CONTROL: _set_control,
}
