"""The counters, the floating-point control register and the instruction cache."""

from backsaw.ir.types import I64, VOID
from backsaw.legalize import machine_state
from backsaw.legalize.legalizer import Legalizer
from backsaw.legalize.rules import Rewrite
from backsaw.mir import generic as G
from backsaw.mir.code import Instr, Value
from backsaw.mir.ops import EFFECTS, Op
from backsaw.targets.riscv.instructions import rd, rs1


def _reader(name: str, number: int) -> Op:
    return Op(f"{name} {{rd}}", [rd], [], number << 20 | 0x2073, EFFECTS)


READ_CONTROL, WRITE_CONTROL = _reader("frcsr", 3), Op("fscsr {rs1}", [], [rs1], 0x00301073, EFFECTS)
COUNTERS = {
    "cycle": (_reader("rdcycle", 0xC00), _reader("rdcycleh", 0xC80)),
    "steady": (_reader("rdtime", 0xC01), _reader("rdtimeh", 0xC81)),
}
FENCE_FETCHES = Op(".insn i 15, 1, x0, x0, 0", [], [], 0x100F, EFFECTS)  # fence.i, whatever the assembler was told


def _counter(b: Legalizer, instr: Instr) -> Value:
    low, high = COUNTERS[str(instr.detail)]
    return b.machine(low, type=I64) if b.word is I64 else machine_state.read_in_halves(b, low, high)


def _clear_cache(b: Legalizer, instr: Instr) -> None:
    """Under Linux a thread may move to another hart, which fence.i does not reach."""
    if b.target.options.system == "linux":
        b.libcall("__riscv_flush_icache", VOID, [*instr.args, b.constant(b.word, 0)])
    elif "zifencei" in b.target.features:
        b.machine(FENCE_FETCHES)
    else:
        b.default(instr)


REWRITES: dict[Op, Rewrite] = {
    G.READ_COUNTER: _counter,
    G.CLEAR_CACHE: _clear_cache,
    G.GET_FLOAT_CONTROL: machine_state.by_instruction(READ_CONTROL),
    G.SET_FLOAT_CONTROL: machine_state.by_instruction(WRITE_CONTROL),
}
