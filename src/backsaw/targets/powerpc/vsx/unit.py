"""The unit: its lanes, permutations and constants. It keeps vectors in AltiVec's registers, the upper half of VSX's."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import cache

from backsaw.ir.types import F32, F64, F128, I8, I16, I32, I64, Type
from backsaw.mir.builder import Builder
from backsaw.mir.code import Value
from backsaw.mir.function import Function, signed
from backsaw.mir.ops import Op
from backsaw.targets.powerpc.vsx import scalars
from backsaw.targets.powerpc.vsx.instructions import ALTIVEC, DECLARED, LETTERS, POWER8, POWER9, ROWS, VSX, vsx
from backsaw.targets.powerpc.vsx.patterns import Declarer
from backsaw.targets.powerpc.vsx.swaps import drop_swaps
from backsaw.vectors import operations as V
from backsaw.vectors import permutes
from backsaw.vectors.registers import Registers
from backsaw.vectors.unit import Permutation, Pick, Unit


class AltiVec(Unit):
    def __init__(self, big_endian: bool, features: frozenset[str], moves: tuple[int, ...]) -> None:
        super().__init__([F128], [I8, I16, I32, F32] + [I64, F64] * (VSX in features))
        self.features = features
        self.partial_sizes = (4, 8)
        self.lowerings = {V.SPLAT: scalars.splat, V.EXTRACT: scalars.extract}
        self.join_scalars = scalars.join
        self.passes["drop-swaps"] = drop_swaps
        self.flip = 0 if big_endian else 15  # between a byte's place in memory and the manual's number for it
        self.permutations: list[Permutation] = []
        Declarer(self.patterns, big_endian, features, moves).declare(self.lanes)
        for mode in range(4):
            self._add("xxpermdi", [mode >> 1, 2 + mode % 2], 8, mode)
        for width in (32, 16, 8):
            count, size = 128 // width, width // 8
            for side, start in [("h", 0), ("l", count // 2)]:
                merged = [start + at // 2 + at % 2 * count for at in range(count)]
                self._add(f"vmrg{side}{LETTERS[width]}", merged, size)
            self._add(f"vpku{LETTERS[2 * width]}um", range(1, 2 * count, 2), size)
        self._add("vmrgew", [0, 4, 2, 6], 4)
        self._add("vmrgow", [1, 5, 3, 7], 4)
        for start in range(1, 16):
            self._add("vsldoi", range(start, start + 16), 1, start)

    def _add(self, name: str, elements: Sequence[int], size: int, *immediates: int) -> None:
        if ROWS[name].feature in self.features:
            bytes = Permutation(vsx(name), elements, size).bytes
            picks = [bytes[at ^ self.flip] ^ self.flip for at in range(16)]
            self.permutations.append(Permutation(vsx(name), picks, 1, immediates))

    def owns(self, op: Op) -> bool:
        return op in DECLARED

    def permutations_for(self, wanted: Sequence[int]) -> Iterable[Permutation]:
        return self.permutations

    def shuffle(self, r: Registers, type: Type, lanes: list[Pick], sources: list[Value]) -> Value | None:
        if len(sources) <= 2:
            control = [None if byte < 0 else byte ^ self.flip for byte in permutes.bytes_of(type, lanes, sources)]
            return r.emit(vsx("vperm"), type, [sources[0], sources[-1], r.constants(r.integers(8), control)])
        if not any(pick and pick[1] for pick in lanes):
            return permutes.by_halves(r, type, lanes)
        taken = [pick if pick and pick[0] in sources[:2] else None for pick in lanes]
        joined = permutes.permute(r, type, taken)
        return permutes.permute(r, type, [(joined, at) if taken[at] else pick for at, pick in enumerate(lanes)])

    def constant(self, b: Builder, value: Value) -> Value:
        for width in (8, 16, 32):
            lane, splat = signed(value.number, width), vsx(f"vspltis{LETTERS[width]}")
            if value.unsigned != lane % (1 << width) * ((1 << 128) // ((1 << width) - 1)):
                continue
            if -16 <= lane < 16:
                return b.machine(splat, lane)
            if width == 8 and POWER9 in self.features:
                return b.machine(vsx("xxspltib"), lane % 256)
            if -32 <= lane < 32 and lane % 2 == 0:
                return b.machine(vsx(f"vaddu{LETTERS[width]}m"), *[b.machine(splat, lane // 2)] * 2)
        return value


_unit = cache(AltiVec)


def unit_for(function: Function) -> Unit:
    target = function.target
    moves = tuple(range(32, target.word.bits + 1, 32)) if "direct-move" in target.features else ()
    return _unit(target.big_endian, target.features & {ALTIVEC, VSX, POWER8, POWER9}, moves)
