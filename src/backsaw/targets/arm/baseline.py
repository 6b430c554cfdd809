"""ARMv8-M's baseline: Thumb-1 with a few of Thumb-2's instructions."""

from backsaw.ir.types import I32, Type
from backsaw.mir import generic as G
from backsaw.mir.code import Value
from backsaw.mir.emitter import Emitter
from backsaw.mir.ops import BRANCHES, CALLS, RETURNS, STOPS, Field, Op
from backsaw.select.guards import prefers_speed
from backsaw.select.patterns import Patterns, constant, symbol
from backsaw.targets.arm import pseudos, thumb1
from backsaw.targets.arm.atomics import REPLACES, ArmAtomics
from backsaw.targets.arm.conditions import ARITHMETIC
from backsaw.targets.arm.features import Core
from backsaw.targets.arm.fields import EQ, NE, register


class Baseline(thumb1.Thumb1):
    def __init__(self, core: Core) -> None:
        super().__init__(core)
        rd, sources = register("rd", 8), [register("rn", 16), register("rm", 0)]
        self.declare_halves(rd)
        self.declare_exclusives()
        self.divisions = {
            generic: self.declare(Op(f"{name} {{rd}}, {{rn}}, {{rm}}", [rd], sources, bits))
            for generic, name, bits in [(G.SDIV, "sdiv", 0xFB90F0F0), (G.UDIV, "udiv", 0xFBB0F0F0)]
        }
        far = thumb1.far_label("THM_JUMP24", 30)
        self.far_jump = self.declare_control("b.w {label}", [far], 0xF0009000, BRANCHES | STOPS)
        self.tail = self.declare_control("b.w {label}", [far], 0xF0009000, CALLS | RETURNS | STOPS)
        forward = Field("label", [(1, 5, 3), (6, 1, 9)], low=0, high=126, step=2)
        self.shortening.zero_test = self.cmp_immediate
        self.shortening.add(self.cmp_immediate)  # with no forms at all, the pass would not run
        for condition, name, bits in [(EQ, "cbz", 0xB100), (NE, "cbnz", 0xB900)]:
            on_zero = self.declare_control(f"{name} {{rd}}, {{label}}", [thumb1.rd, forward], bits, BRANCHES, 2)
            self.shortening.add_absorbing(self.branches[condition], on_zero)

    def add_patterns(self, p: Patterns, pic: bool) -> None:
        p.select_each(self.divisions)
        if self.core.uses_movt:
            halves, large = pseudos.two_halves(self), constant.of(I32).where(lambda value: value.unsigned > 0xFFFF)
            p.select(large, halves(constant), prefers_speed)
            if not pic:
                near = symbol.where(lambda value: abs(value.number) < 1 << 15)
                p.select(near, halves(symbol), prefers_speed)
        p.select(constant.of(I32).where(lambda value: 0xFF < value.number <= 0xFFFF), self.movw(constant))


class BaselineAtomics(ArmAtomics):
    """Its arithmetic overwrites a source, and nothing but a branch takes a condition."""

    isa: Baseline

    def compute(self, e: Emitter, op: Op, type: Type, result: Value, a: Value, b: Value) -> None:
        instruction = self.isa.narrow.binary[ARITHMETIC[op]]
        if instruction.has_ties and a is not result:
            assert b is not result
            e.emit(self.isa.mov, result, a)
        if op is not G.OR or a is not b:
            e.emit(instruction, result, result if instruction.has_ties else a, b)

    def invert(self, e: Emitter, result: Value, a: Value) -> None:
        e.emit(self.isa.narrow.mvn, result, a)

    def choose(self, e: Emitter, op: Op, type: Type, result: Value, other: Value, scratch: Value) -> None:
        chosen = e.new_block()
        e.emit(self.isa.cmp, result, other)
        e.emit(self.isa.branches[REPLACES[op] ^ 1], chosen)
        e.start(e.new_block(), glued=True)
        e.emit(self.isa.mov, result, other)
        e.start(chosen, glued=True)

    def sign_extend(self, e: Emitter, result: Value, a: Value, size: int) -> None:
        e.emit(self.isa.narrow.unary["sxtb" if size == 1 else "sxth"], result, a)
