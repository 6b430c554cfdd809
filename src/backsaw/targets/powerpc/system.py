"""The time base, the floating-point control register, signalling comparisons and the instruction cache."""

from backsaw.ir.types import F64, I32, I64
from backsaw.legalize import machine_state
from backsaw.legalize.legalizer import Legalizer
from backsaw.legalize.repeat import Repeat
from backsaw.legalize.rules import Rewrite
from backsaw.mir import generic as G
from backsaw.mir.code import Instr, Value
from backsaw.mir.ops import EFFECTS, Op
from backsaw.targets.powerpc.instructions import FCMPU, SYNC, fb, ft, rb, rt

SHORTEST_LINE = 32  # of any known CPU's caches, in bytes


def _reader(number: int) -> Op:
    bits = 31 << 26 | (number & 31) << 16 | number >> 5 << 11 | 339 << 1
    return Op(f"mfspr %{{rt}}, {number}", [rt], [], bits, EFFECTS)


READ_TIME, READ_UPPER_TIME = _reader(268), _reader(269)
MFFS = Op("mffs %{ft}", [ft], [], 63 << 26 | 583 << 1, EFFECTS)
MTFSF = Op("mtfsf 255, %{fb}", [], [fb], 63 << 26 | 255 << 17 | 711 << 1, EFFECTS)
FCMPO = Op("fcmpo 0, %{fa}, %{fb}", [], FCMPU.args, FCMPU.bits | 32 << 1, EFFECTS)
DCBST = Op("dcbst 0, %{rb}", [], [rb], 31 << 26 | 54 << 1, EFFECTS)
ICBI = Op("icbi 0, %{rb}", [], [rb], 31 << 26 | 982 << 1, EFFECTS)
ISYNC = Op("isync", [], [], 19 << 26 | 150 << 1, EFFECTS)


def _counter(b: Legalizer, instr: Instr) -> Value:
    """User code has only the time base, which serves as both counters."""
    if b.word is I64:
        return b.machine(READ_TIME, type=I64)
    return machine_state.read_in_halves(b, READ_TIME, READ_UPPER_TIME)


def _clear_cache(b: Legalizer, instr: Instr) -> None:
    """In line, as libgcc's routine does nothing."""
    start, end = instr.args
    rest, busy = b.split(), b.function.new_block()
    b.branch(b.binary(G.ULT, start, end), busy, rest)
    b.start(busy)
    first, last = b.and_(start, -SHORTEST_LINE), b.and_(b.sub(end, 1), -SHORTEST_LINE)
    for op in (DCBST, ICBI):
        loop = Repeat(b, [first])
        line = loop.values[0]
        b.machine(op, line)
        loop.again_if(b.binary(G.NE, line, last), [b.add(line, SHORTEST_LINE)])
        b.machine(SYNC)
    b.machine(ISYNC)
    b.jump(rest)
    b.start(rest)


def _read_control(b: Legalizer, instr: Instr) -> Value:
    return b.convert(G.TRUNC, b.as_integer(b.machine(MFFS)), I32)


def _write_control(b: Legalizer, instr: Instr) -> None:
    b.machine(MTFSF, b.bitcast(b.zext(instr.args[0], I64), F64))


REWRITES: dict[Op, Rewrite] = {
    G.READ_COUNTER: _counter,
    G.CLEAR_CACHE: _clear_cache,
    G.GET_FLOAT_CONTROL: _read_control,
    G.SET_FLOAT_CONTROL: _write_control,
    G.FSIGNAL: machine_state.by_instruction(FCMPO),
}
