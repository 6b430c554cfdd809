"""The cycle counter, the floating-point control register and signalling comparisons.

A32 and Thumb-2 encode all of these alike.
"""

from backsaw.ir.types import F32, F64, I32, I64, Type
from backsaw.legalize.legalizer import Legalizer
from backsaw.legalize.rules import Rewrite
from backsaw.mir import generic as G
from backsaw.mir.code import Instr, Value
from backsaw.mir.ops import EFFECTS, Op
from backsaw.targets.arm.vfp import float_register, rt

READ_CONTROL = Op("vmrs {rt}, fpscr", [rt], [], 0xEEF10A10, EFFECTS)
WRITE_CONTROL = Op("vmsr fpscr, {rt}", [], [rt], 0xEEE10A10, EFFECTS)
READ_CYCLES = Op("mrc p15, 0, {rt}, c9, c13, 0", [rt], [], 0xEE190F1D, EFFECTS)


def _signalling(type: Type) -> Op:
    sources = [float_register("vd", type), float_register("vm", type)]
    return Op(f"vcmpe.f{type.bits} {{vd}}, {{vm}}", [], sources, 0xEEB40AC0 | (type is F64) << 8, EFFECTS)


SIGNAL = {type: _signalling(type) for type in (F32, F64)}


def _counter(b: Legalizer, instr: Instr) -> Value | list[Value]:
    return b.zext(b.machine(READ_CYCLES), I64) if instr.detail == "cycle" else b.default(instr)


def _write_control(b: Legalizer, instr: Instr) -> None:
    b.machine(WRITE_CONTROL, instr.args[0])


def _signal(b: Legalizer, instr: Instr) -> None:
    b.machine(SIGNAL[instr.args[0].type], *instr.args)


REWRITES: dict[Op, Rewrite] = {
    G.READ_COUNTER: _counter,
    G.GET_FLOAT_CONTROL: lambda b, instr: b.machine(READ_CONTROL, type=I32),
    G.SET_FLOAT_CONTROL: _write_control,
    G.FSIGNAL: _signal,
}
