"""The cycle counter, the floating-point control register, signalling comparisons and saves of many doubles.

A32 and Thumb-2 encode all of these alike.
"""

from functools import cache

from backsaw.ir.types import F32, F64, Type
from backsaw.legalize import machine_state
from backsaw.legalize.rules import Rewrite
from backsaw.mir import generic as G
from backsaw.mir.ops import EFFECTS, LOADS, STORES, Op
from backsaw.targets.arm.vfp import float_register, rt

READ_CONTROL = Op("vmrs {rt}, fpscr", [rt], [], 0xEEF10A10, EFFECTS)
WRITE_CONTROL = Op("vmsr fpscr, {rt}", [], [rt], 0xEEE10A10, EFFECTS)
READ_CYCLES = Op("mrc p15, 0, {rt}, c9, c13, 0", [rt], [], 0xEE190F1D, EFFECTS)


@cache
def stack_doubles(numbers: range, pops: bool) -> Op:
    """Any sixteen or fewer, whether or not the allocator knows them."""
    first, last = numbers[0], numbers[-1]
    names = f"d{first}" if first == last else f"d{first}-d{last}"
    bits = (0xECBD0B00 if pops else 0xED2D0B00) | first >> 4 << 22 | (first & 15) << 12 | 2 * len(numbers)
    name = "vpop" if pops else "vpush"
    return Op(name, bits=bits, flags=EFFECTS | (LOADS if pops else STORES), show=lambda instr: f"{name}\t{{{names}}}")


def _signalling(type: Type) -> Op:
    sources = [float_register("vd", type), float_register("vm", type)]
    return Op(f"vcmpe.f{type.bits} {{vd}}, {{vm}}", [], sources, 0xEEB40AC0 | (type is F64) << 8, EFFECTS)


SIGNAL = {type: _signalling(type) for type in (F32, F64)}


REWRITES: dict[Op, Rewrite] = {
    G.READ_COUNTER: machine_state.narrow_cycle_counter(READ_CYCLES),
    G.GET_FLOAT_CONTROL: machine_state.by_instruction(READ_CONTROL),
    G.SET_FLOAT_CONTROL: machine_state.by_instruction(WRITE_CONTROL),
    G.FSIGNAL: machine_state.by_source_type(SIGNAL),
}
