"""The unit: its carriers, permutations, constants and interleaved accesses."""

from collections.abc import Iterable, Sequence
from functools import cache

from backsaw.ir.types import F32, F64, F128, I8, I16, I32, I64, Type
from backsaw.mir.builder import Builder
from backsaw.mir.code import CONSTANT, Access, Register, Value
from backsaw.mir.encoding import place
from backsaw.mir.function import Function, signed
from backsaw.mir.ops import Op
from backsaw.targets.aarch64.fields import float_immediate
from backsaw.targets.aarch64.neon import patterns
from backsaw.targets.aarch64.neon.instructions import DECLARED, EXT, LETTERS, interleaved, move_immediate, neon
from backsaw.targets.aarch64.registers import D, Q
from backsaw.targets.neon import immediate_for, interleavings, reversals
from backsaw.vectors.unit import Permutation, Unit

_GROUPS = [26, 22, 18]  # the first of four consecutive registers, among those that are allocated last
_FLOATS = {32: (F32, float_immediate(F32)), 64: (F64, float_immediate(F64))}


class _Turn:
    """Interleaved accesses take the groups in turn, so that neighbours need no moves."""

    count = 0


class Neon(Unit):
    def __init__(self) -> None:
        super().__init__([F32, F64, F128], [I8, I16, I32, I64, F32, F64])
        self.permutations: list[Permutation] = []
        self.interleavings = (2, 3, 4)
        patterns.declare(self.patterns)
        for width in LETTERS:
            size, count = width // 8, 128 // width
            for part in (0, 1):
                for name, picks in interleavings(count, part).items():
                    self.permutations.append(Permutation(neon(f"{name}{part + 1}", width), picks, size))
            self.permutations += [
                Permutation(neon(name, width), picks, size) for name, picks in reversals(width).items()
            ]
        self.permutations += [Permutation(EXT, range(start, start + 16), 1, [start]) for start in range(1, 16)]

    def permutations_for(self, wanted: Sequence[int]) -> Iterable[Permutation]:
        return self.permutations

    def owns(self, op: Op) -> bool:
        return op in DECLARED

    def constant(self, b: Builder, value: Value) -> Value:
        high, low = divmod(value.unsigned, 1 << 64)
        op = _move_for(low) if high == low else None
        return value if op is None else b.machine(op)

    def load_interleaved(
        self, b: Builder, types: list[Type], width: int, address: Value, access: Access
    ) -> list[Value]:
        op, registers = _access(b, True, len(types), width, access)
        load = b.make(op, list(registers), [address])
        load.access = access
        b.append(load)
        return [b.read(register, type) for register, type in zip(registers, types, strict=True)]

    def store_interleaved(self, b: Builder, values: list[Value], width: int, address: Value, access: Access) -> None:
        op, registers = _access(b, False, len(values), width, access)
        for register, value in zip(registers, values, strict=True):
            b.write(register, value)
        b.effect(op, [address, *registers], access)


def _access(b: Builder, loads: bool, factor: int, width: int, access: Access) -> tuple[Op, list[Register]]:
    turn, is_whole = b.function.record(_Turn), access.size == 16 * factor
    first = _GROUPS[turn.count % len(_GROUPS)]
    turn.count += 1
    return interleaved(loads, factor, width, is_whole, first), (Q if is_whole else D)[first : first + factor]


def _move_for(bits: int) -> Op | None:
    """The instruction that repeats a doubleword, if there is one."""
    if found := immediate_for(bits):
        shifted = f"{found.code}, {'msl' if found.shifts_ones else 'lsl'} #{found.shift}"
        operand = {8: str(found.code), 64: hex(bits)}.get(found.width, shifted)
        return move_immediate("mvni" if found.inverts else "movi", found.width, operand, found.mode, found.code)
    high, low = divmod(bits, 1 << 32)
    return _float_move(32, low) if high == low else _float_move(64, bits)


def _float_move(width: int, bits: int) -> Op | None:
    type, field = _FLOATS[width]
    number = signed(bits, width)
    if not field.fits(number) or field.show is None:
        return None
    return move_immediate(
        "fmov", width, field.show(Value(CONSTANT, type, number)), (width == 64) << 4 | 15, place(field, number) >> 13
    )


unit = cache(Neon)


def unit_for(function: Function) -> Unit:
    return unit()
