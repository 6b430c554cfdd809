"""The cycle counter, the floating-point control register, signalling comparisons and the instruction cache."""

from backsaw.ir.types import F32, F64, I32, VOID, Type
from backsaw.legalize import machine_state
from backsaw.legalize.legalizer import Legalizer
from backsaw.legalize.rules import Rewrite
from backsaw.mir import generic as G
from backsaw.mir.code import Instr
from backsaw.mir.ops import EFFECTS, Op
from backsaw.targets.mips.assembly import MipsAssembly
from backsaw.targets.mips.floats import COP1, PRECISIONS
from backsaw.targets.mips.instructions import rt

BOTH_CACHES = 3
SIGNALLING = 8  # added to a comparison's code

READ_CONTROL = Op("cfc1 {rt}, $31", [rt], [], COP1 | 2 << 21 | 31 << 11, EFFECTS)
WRITE_CONTROL = Op("ctc1 {rt}, $31", [], [rt], COP1 | 6 << 21 | 31 << 11, EFFECTS)
# Linux emulates it before release 2.
READ_CYCLES = Op(".set push\n.set mips64r2\nrdhwr {rt}, $2\n.set pop", [rt], [], 0x7C00103B, EFFECTS)


def _signalling(quiet: Op, name: str) -> Op:
    syntax = quiet.syntax.replace(".un.", f".{name}.")
    return Op(syntax, quiet.defs, quiet.args, quiet.bits | SIGNALLING, EFFECTS, clobbers=quiet.clobbers)


def _by_type(name: str, to_mask: bool) -> dict[Type, Op]:
    return {t: _signalling((PRECISIONS[t].to_mask if to_mask else PRECISIONS[t].compare)[0], name) for t in (F32, F64)}


SIGNAL_TO_FLAG, SIGNAL_TO_MASK = _by_type("ngle", False), _by_type("sun", True)


def _signal(b: Legalizer, instr: Instr) -> None:
    assembly = b.target.assembly
    assert isinstance(assembly, MipsAssembly)
    b.machine((SIGNAL_TO_MASK if assembly.variant.release == 6 else SIGNAL_TO_FLAG)[instr.args[0].type], *instr.args)


def _clear_cache(b: Legalizer, instr: Instr) -> None:
    start, end = instr.args
    b.libcall("_flush_cache", VOID, [start, b.sub(end, start), b.constant(I32, BOTH_CACHES)], True)


REWRITES: dict[Op, Rewrite] = {
    G.READ_COUNTER: machine_state.narrow_cycle_counter(READ_CYCLES),
    G.CLEAR_CACHE: _clear_cache,
    G.GET_FLOAT_CONTROL: machine_state.by_instruction(READ_CONTROL),
    G.SET_FLOAT_CONTROL: machine_state.by_instruction(WRITE_CONTROL),
    G.FSIGNAL: _signal,
}
