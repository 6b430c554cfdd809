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
                for name, picks in {
                    "zip": [part * count // 2 + at // 2 + at % 2 * count for at in range(count)],
                    "uzp": [2 * at + part for at in range(count)],
                    "trn": [(at & ~1) + part + at % 2 * count for at in range(count)],
                }.items():
                    self.permutations.append(Permutation(neon(f"{name}{part + 1}", width), picks, size))
            for span in (span for span in (16, 32, 64) if span > width):
                picks = [at ^ span // width - 1 for at in range(count)]
                self.permutations.append(Permutation(neon(f"rev{span}", width), picks, size))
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
    bytes = bits.to_bytes(8, "little")
    if set(bytes) <= {0, 255}:
        return move_immediate("movi", 64, hex(bits), 0x1E, sum((byte & 1) << at for at, byte in enumerate(bytes)))
    if len(set(bytes)) == 1:
        return move_immediate("movi", 8, str(bytes[0]), 0x0E, bytes[0])
    for width in (16, 32, 64):
        ones = (1 << width) - 1
        if bytes != bytes[: width // 8] * (64 // width):
            continue
        for name, lane, inverts in [("movi", bits & ones, 0), ("mvni", ~bits & ones, 16)] if width < 64 else []:
            for shift in range(0, width, 8):
                code = lane >> shift & 255
                if lane == code << shift:
                    return move_immediate(
                        name, width, f"{code}, lsl #{shift}", inverts | (width == 16) << 3 | shift // 4, code
                    )
                if width == 32 and shift in (8, 16) and lane == (code + 1 << shift) - 1:
                    return move_immediate(name, width, f"{code}, msl #{shift}", inverts | 11 + shift // 8, code)
        if width in _FLOATS and (op := _float_move(width, bits & ones)):
            return op
    return None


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
