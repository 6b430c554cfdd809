"""The unit: registers of 128 bits, or with AVX2 of 256 in a function that has such vectors."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import cache

from backsaw.ir.types import F32, F64, F128, I8, I16, I32, I64, Type
from backsaw.mir import generic as G
from backsaw.mir.builder import Builder
from backsaw.mir.calls import Call
from backsaw.mir.code import Access, Value, immediate
from backsaw.mir.function import Function
from backsaw.mir.ops import Op
from backsaw.targets.x86.registers import WIDE
from backsaw.targets.x86.sse import finishing, shuffles
from backsaw.targets.x86.sse.instructions import DECLARED, MOVING, ROWS, Encoding
from backsaw.targets.x86.sse.patterns import Declarer
from backsaw.vectors.registers import Registers
from backsaw.vectors.unit import Permutation, Pick, Unit

_RELEVANT = {row.feature for row in ROWS.values()} | {"fma"}


class Sse(Unit):
    def __init__(self, features: frozenset[str], bits: int) -> None:
        super().__init__([F32, F64, F128, WIDE][: 3 + (bits > 128)], [I8, I16, I32, I64, F32, F64])
        self.features = features
        self.instructions = Encoding(bits, "avx" in features)
        Declarer(self.patterns, features, self.instructions).declare()
        if "avx" in features:
            self.masked_widths = (32, 64)
        self._masked = cache(self.instructions.masked)
        self.passes["fold-vector-loads"] = finishing.fold_loads
        if bits > 128:
            self.extends_loads = True
            self.passes |= {"clear-upper": finishing.clear_upper_halves, "vex": finishing.use_vex}

    def moves_tied_bytes(self, op: Op) -> bool:
        return op.name.startswith(MOVING)

    def owns(self, op: Op) -> bool:
        return op in DECLARED

    def constant(self, b: Builder, value: Value) -> Value:
        op = {0: self.instructions.zeros, -1: self.instructions.ones}.get(value.number)
        return value if op is None else b.machine(op, type=value.type)

    def permutations_for(self, wanted: Sequence[int]) -> Iterable[Permutation]:
        return shuffles.candidates(self.instructions, self.features, wanted)

    def shuffle(self, r: Registers, type: Type, lanes: list[Pick], sources: list[Value]) -> Value | None:
        return shuffles.shuffle(r, self.instructions, self.features, type, lanes, sources)

    def access_masked(
        self, r: Registers, mask: Value, value: Value | None, address: Value, access: Access
    ) -> Value | None:
        op = self._masked(mask.type.element.bits, value is None)
        if value is None:
            return r.emit(op, mask.type, [mask, address, immediate(0)], access)
        r.effect(op, [mask, value, address, immediate(0)], access)
        return None

    def instruction(self, name: str) -> Op:
        return self.instructions(name)


_unit = cache(Sse)


def unit_for(function: Function) -> Unit:
    features = function.target.features & _RELEVANT
    return _unit(features, 256 if "avx2" in features and _wants_wide(function) else 128)


def _wants_wide(function: Function) -> bool:
    """An argument of 256 bits is two registers to the ABI, which only SSE's moves leave apart; see x86.avx."""
    has_wide = False
    for block in function.blocks:
        for instr in block.instrs:
            if isinstance(instr.detail, Call) and instr.detail.signature.convention_name == "preserve_allcc":
                return False  # it keeps only the lower halves
            if any(value.type.count and value.type.bits > 128 for value in instr.defs + instr.args):
                if instr.op in (G.ARGUMENTS, G.CALL, G.RETURN):
                    return False
                has_wide = True
    return has_wide
