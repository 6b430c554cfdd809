"""Jumps, and the directives that tell the assembler which extensions the code uses."""

from backsaw.emit.output import Output
from backsaw.mir.code import Block, Symbol
from backsaw.mir.emitter import Emitter
from backsaw.mir.function import Function
from backsaw.mir.ops import BRANCHES, STOPS, Op
from backsaw.mir.unit import Unit
from backsaw.target.hooks import Assembly
from backsaw.target.machine import Target
from backsaw.targets.riscv import instructions as R
from backsaw.targets.riscv.pseudos import high_part
from backsaw.targets.riscv.registers import RA

# Those that GNU as 2.40 knows, in canonical order.
EXTENSIONS = ["m", "a", "f", "d", "c", "zicsr", "zifencei", "zihintpause", "zmmul", "zfh", "zba", "zbb", "zbc", "zbs"]
_JUMP_WITH_OFFSET = Op("jr {imm}({rs1})", [], [R.rs1, R.simm12], R.JR.bits, BRANCHES | STOPS)


def architecture(target: Target) -> str:
    return "_".join([f"rv{target.word.bits}i", *(name for name in EXTENSIONS if name in target.features)])


class RiscvAssembly(Assembly):
    jump = R.J

    def __init__(self, features: frozenset[str]) -> None:
        self.instructions = list(R.DECLARED)
        self.function_align = 2 if "c" in features else 4

    def far_jump(self, e: Emitter, to: Block) -> None:
        e.emit(_JUMP_WITH_OFFSET, RA, high_part(e, RA, Symbol(to.name, e.function.word, True), "%pcrel_hi({})"))

    def begin_file(self, out: Output, unit: Unit) -> None:
        out.text(f'.attribute\tarch, "{architecture(unit.target)}"')
        out.text(".attribute\tstack_align, 16")

    def begin_function(self, out: Output, function: Function) -> None:
        if function.target.features != function.unit.target.features:
            out.text(".option\tpush")
            out.text(f".option\tarch, {architecture(function.target)}")

    def end_function(self, out: Output, function: Function) -> None:
        if function.target.features != function.unit.target.features:
            out.text(".option\tpop")
