"""A function's own variable arguments, where a va_list is a pointer.

These ABIs continue the arguments on the stack downwards with those that came in registers. So the IR is taken to store
the unnamed registers there on entry, and all from there up is memory that both sides share.
"""

from __future__ import annotations

from backsaw.prover.evaluator import Scalar
from backsaw.prover.isa.model import Isa
from backsaw.prover.lockstep.pair import Pair
from backsaw.prover.lockstep.storage import Storage
from backsaw.prover.passing import Passing
from backsaw.prover.results import OutOfScope

_WITH_POINTERS = ("riscv", "aapcs", "mips", "elfv2")


def _unnamed_registers(isa: Isa, passing: Passing, has_floats: bool) -> list[str]:
    registers, places = isa.convention.arguments, [part.place for part in passing.arguments]
    if isa.convention.name not in _WITH_POINTERS or has_floats or not set(places) <= set(registers):
        raise OutOfScope("an intrinsic is out of scope: llvm.va_start, on this target or after such parameters")
    return registers[max((registers.index(str(place)) + 1 for place in places), default=0) :]


def save_unnamed(pair: Pair, passing: Passing, has_floats: bool) -> None:
    context, size = pair.context, pair.context.isa.bits // 8
    registers = _unnamed_registers(context.isa, passing, has_floats)
    start = context.frame.top + context.isa.convention.stack_arguments - size * len(registers)
    context.frame.share_from(start)
    for index, register in enumerate(registers):
        address = context.forms.constant(start + size * index, context.isa.bits)
        Storage(context).store(pair, address, Scalar(pair.machine.values[register]), None)
