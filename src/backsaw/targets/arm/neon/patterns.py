"""Which instructions stand for each operation on registers, besides those that AArch64 has too."""

from backsaw.ir.code import NO_NANS
from backsaw.ir.types import F32, Type, vector
from backsaw.mir import generic as G
from backsaw.mir.ops import Field, Op, Tree
from backsaw.select.matcher import Match
from backsaw.select.patterns import Patterns, x, y, z
from backsaw.targets import neon as shared
from backsaw.targets.arm.neon.fields import HIGH, LIST, LOW
from backsaw.targets.arm.neon.instructions import ROWS, Instructions, amount
from backsaw.vectors import operations as V
from backsaw.vectors.flushing import may_flush
from backsaw.vectors.unit import undefined

_FLOATS = vector(4, F32)
_FLUSHING = {G.FADD: "fadd", G.FSUB: "fsub", G.FMUL: "fmul", G.FMINIMUM: "fmin", G.FMAXIMUM: "fmax"}


def _is_of_numbers(match: Match) -> bool:
    origin = match.instr.origin
    return may_flush(match) and origin is not None and origin.flags & NO_NANS != 0


class Declarer(shared.Declarer):
    def __init__(self, p: Patterns, instructions: Instructions) -> None:
        super().__init__(p)
        self.instructions = instructions

    def op(self, name: str, width: int = 8, is_whole: bool = True) -> Op:
        return self.instructions(name, width, is_whole)

    def has(self, name: str, width: int) -> bool:
        return name in ROWS and width in ROWS[name].widths

    def amount(self, direction: str, width: int) -> Field:
        return amount(direction, width)

    def lengthened(self, sign: str, width: int, is_high: bool) -> Tree:
        return self.op(f"{sign}xtl", width, is_high)(x)

    def upper(self) -> Tree:
        return self.instructions.upper(x)

    def declare(self) -> None:
        p, n = self.p, self.instructions
        self.declare_integers()
        self._floats()
        p.select(V.LOOKUP(x, y), n.look_up(False, LIST, HIGH)(n.look_up(False, LIST, LOW)(x, y), x, y))
        p.select(V.LOOKUP_MORE(x, y, z), n.look_up(True, LIST, HIGH)(n.look_up(True, LIST, LOW)(z, x, y), x, y))
        for width in shared.WIDTHS[:-1]:
            self._single_lanes(shared.integers(width))

    def _single_lanes(self, type: Type) -> None:
        p, n, width = self.p, self.instructions, type.element.bits
        for part in (LOW, HIGH):
            index, splat, extract, insert = n.lanes(width, part)
            p.select(V.SPLAT_LANE(x, index).of(type), splat(x, index))
            if width == 32:
                p.select(V.SPLAT_LANE(x, index).of(_FLOATS), splat(x, index))
            p.select(V.EXTRACT(x.of(type), index), extract(x, index))
            p.select(V.INSERT(x, y, index).of(type), insert(x, y, index))
        splat = n.splat(width)
        p.select(V.SPLAT(x).of(type), splat(x))
        p.select(V.INSERT(undefined, y, Field("index")).of(type), splat(y))

    def _floats(self) -> None:
        """NEON takes every subnormal for zero, whatever the FPSCR says."""
        p, n, type = self.p, self.instructions, _FLOATS
        self.declare_floats(type, may_flush)
        p.select_each({G.FNEG: n("fneg", 32), G.FABS: n("fabs", 32)}, type)
        for generic, name in _FLUSHING.items():
            p.select(generic(x, y).of(type), n(name, 32)(x, y), may_flush)
        for generic, name in [(G.FMINNUM, "fmin"), (G.FMAXNUM, "fmax")]:
            p.select(generic(x, y).of(type), n(name, 32)(x, y), _is_of_numbers)
        # These round the product, just as two instructions would.
        p.select(G.FADD(z, G.FMUL(x, y)).of(type), n("fmuladd", 32)(z, x, y), may_flush)
        p.select(G.FSUB(z, G.FMUL(x, y)).of(type), n("fmulsub", 32)(z, x, y), may_flush)
        if n.isa.core.vfp >= 4:
            p.select(G.FMA(x, y, z).of(type), n("fmla", 32)(z, x, y), may_flush)
            p.select(G.FMA(G.FNEG(x).even_if_shared(), y, z).of(type), n("fmls", 32)(z, x, y), may_flush)
        splat = n.splat_single()
        p.select(V.SPLAT(x).of(type), splat(x))
        for index in range(4):
            extract, insert = n.singles(index)
            p.select(V.EXTRACT(x.of(type), index), extract(x))
            p.select(V.INSERT(x, y, index).of(type), insert(x, y))
            p.select(V.INSERT(undefined, y, index).of(type), splat(y))
