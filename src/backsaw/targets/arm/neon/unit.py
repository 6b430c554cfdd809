"""The unit: its permutations and interleaved accesses."""

from collections.abc import Iterable, Sequence
from functools import cache, partial

from backsaw.ir.types import F32, F64, I8, I16, I32, I64, Type
from backsaw.mir.builder import Builder
from backsaw.mir.code import Access, Value, immediate
from backsaw.mir.function import Function
from backsaw.mir.ops import Op
from backsaw.regalloc.prescribed import prescribe_registers
from backsaw.targets.arm.abi import ArmAbi
from backsaw.targets.arm.isa import Isa
from backsaw.targets.arm.neon.fields import HIGH, LIST, LOW, WHOLE
from backsaw.targets.arm.neon.halves import name_halves
from backsaw.targets.arm.neon.instructions import instructions
from backsaw.targets.arm.neon.patterns import Declarer
from backsaw.targets.arm.registers import QUAD
from backsaw.targets.neon import WIDTHS, interleavings, reversals
from backsaw.vectors.permutes import bytes_of
from backsaw.vectors.registers import Registers
from backsaw.vectors.unit import NO_LANE, Permutation, Pick, Unit

_GROUPS = [12, 0]  # the first of four consecutive registers, among those that are allocated last


class _Turn:
    """Interleaved accesses take the groups in turn, so that neighbours need no moves."""

    count = 0


def _in_first_halves(picks: Iterable[int], count: int) -> list[int]:
    """`picks` count through two halves of so many lanes."""
    return [pick + count * (pick >= count) for pick in picks] + [NO_LANE] * count


class Neon(Unit):
    def __init__(self, isa: Isa) -> None:
        super().__init__([QUAD], [I8, I16, I32, I64, F32])
        n = self.instructions = instructions(isa)
        Declarer(self.patterns, n).declare()
        self.guests[F64] = n.from_double, n.to_double
        self.partial_sizes = (1, 2, 4, 8) if isa.core.allows_unaligned else (1, 8)
        self.interleavings, self.widest_interleaved = (2, 3, 4), 32
        self.passes |= {"name-halves": partial(name_halves, n), "prescribe": prescribe_registers}
        self.lookups = {
            f"tb{'x' if keeps else 'l'}{1 + (table == LIST)}": n.look_up(keeps, table, LOW)
            for keeps in (False, True)
            for table in (LOW, LIST)
        }
        self.permutations = list(self._permutations())

    def _permutations(self) -> Iterable[Permutation]:
        """Those that overwrite no source come first."""
        n = self.instructions
        for width in WIDTHS:
            yield from (Permutation(n(name, width), picks, width // 8) for name, picks in reversals(width).items())
        short, long = n.extract(LOW), n.extract(WHOLE)
        yield from (Permutation(long, range(start, start + 16), 1, [start]) for start in range(1, 16))
        yield from (Permutation(short, _in_first_halves(range(at, at + 8), 8), 1, [at]) for at in range(1, 8))
        for width in WIDTHS[:-1]:  # the even lanes of one register, and the odd ones
            count = 64 // width
            for odd, op in enumerate([n("xtn", width, False), n("shrn", width, False)]):
                yield Permutation(op, [*range(odd, 2 * count, 2), *[NO_LANE] * count], width // 8, [width] * odd)
        for (to, source), op in n.move_half.items():
            yield Permutation(op, [0, 2 + source] if to == HIGH else [2 + source, 1], 8)
        for part, width, name in [
            (p, w, name) for p in (LOW, WHOLE) for w in WIDTHS[:-1] for name in ("trn", "zip", "uzp")
        ]:
            count = (128 if part == WHOLE else 64) // width
            for result, op in enumerate(n.interleave(name, width, part) if count > 2 or name == "trn" else []):
                picks = interleavings(count, result)[name]
                yield Permutation(op, picks if part == WHOLE else _in_first_halves(picks, count), width // 8)

    def permutations_for(self, wanted: Sequence[int]) -> Iterable[Permutation]:
        return self.permutations

    def shuffle(self, r: Registers, type: Type, lanes: list[Pick], sources: list[Value]) -> Value | None:
        """Half a register takes one lookup in each source."""
        if any(lanes[type.count // 2 :]) or sum(map(bool, lanes)) <= 2:
            return None
        result = None
        for source in sources:
            indices = bytes_of(type, lanes, [source])[:8]
            args = [source, r.constants(r.integers(8), indices)]
            result = r.emit(self.lookups["tbx2" if result else "tbl2"], type, [result, *args] if result else args)
        return result

    def owns(self, op: Op) -> bool:
        return op in self.instructions.declared

    def instruction(self, name: str) -> Op:
        """A lookup, or a row's name, its width, and the bits of its narrowest vector."""
        if name in self.lookups:
            return self.lookups[name]
        row, width, bits = name.split()
        return self.instructions(row, int(width), bits == "128")

    def _access(self, b: Builder, loads: bool, factor: int, width: int, access: Access) -> Op:
        turn = b.function.record(_Turn)
        first = _GROUPS[turn.count % len(_GROUPS)]
        turn.count += 1
        return self.instructions.interleaved(loads, factor, width, access.size == 16 * factor, first)

    def load_interleaved(
        self, b: Builder, types: list[Type], width: int, address: Value, access: Access
    ) -> list[Value]:
        op = self._access(b, True, len(types), width, access)
        return b.build_many(op, types, [address, immediate(0)], access)

    def store_interleaved(self, b: Builder, values: list[Value], width: int, address: Value, access: Access) -> None:
        b.effect(self._access(b, False, len(values), width, access), [*values, address, immediate(0)], access)


_unit = cache(Neon)


def unit_for(function: Function) -> Unit:
    assert isinstance(function.target.abi, ArmAbi)
    return _unit(function.target.abi.isa)
