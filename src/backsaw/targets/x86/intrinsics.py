"""The intrinsics that portable code uses most where it finds SSE2. Those on vectors are computed lane by lane."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial, reduce

from backsaw.ir.types import F32, F64, I8, I16, I32, I64, VOID, Type, vector
from backsaw.mir import generic as G
from backsaw.mir.builder import Builder
from backsaw.mir.code import Value
from backsaw.mir.ops import EFFECTS, Op
from backsaw.targets.x86.atomics import MFENCE
from backsaw.targets.x86.fields import declare

Lowering = Callable[[Builder, list[Value]], Value | None]
BYTES, HALVES, WORDS, DOUBLES = vector(16, I8), vector(8, I16), vector(4, I32), vector(2, I64)


def _lanes(b: Builder, value: Value, extension: Op = G.ANYEXT, type: Type | None = None) -> list[Value]:
    lane = value.type.element
    lanes = [b.build(G.EXTRACT_LANE, lane, [value, b.constant(I64, at)]) for at in range(value.type.count)]
    return [b.resize(extension, each, type or lane) for each in lanes]


def _vector(b: Builder, lanes: list[Value], type: Type) -> Value:
    return b.build(G.BUILD_VECTOR, type, [b.anyext(lane, type.element) for lane in lanes])


def _pack(type: Type, least: int, most: int, b: Builder, args: list[Value]) -> Value:
    lanes = [lane for arg in args for lane in _lanes(b, arg, G.SEXT, I32)]
    return _vector(b, [b.binary(G.SMAX, b.binary(G.SMIN, lane, most), least) for lane in lanes], type)


def _pairs(b: Builder, args: list[Value], extension: Op) -> list[tuple[Value, Value]]:
    return list(zip(*[_lanes(b, arg, extension, I32) for arg in args], strict=True))


def _multiply_add(b: Builder, args: list[Value]) -> Value:
    products = [b.mul(x, y) for x, y in _pairs(b, args, G.SEXT)]
    return _vector(b, [b.add(products[at], products[at + 1]) for at in range(0, 8, 2)], WORDS)


def _multiply_high(extension: Op, b: Builder, args: list[Value]) -> Value:
    return _vector(b, [b.ashr(b.mul(x, y), 16) for x, y in _pairs(b, args, extension)], HALVES)


def _average(b: Builder, args: list[Value]) -> Value:
    return _vector(b, [b.lshr(b.add(b.add(x, y), 1), 1) for x, y in _pairs(b, args, G.ZEXT)], args[0].type)


def _sum_distances(b: Builder, args: list[Value]) -> Value:
    distances = [b.unary(G.ABS, b.sub(x, y)) for x, y in _pairs(b, args, G.ZEXT)]
    return _vector(b, [b.zext(reduce(b.add, distances[at : at + 8]), I64) for at in (0, 8)], DOUBLES)


def _signs(b: Builder, args: list[Value]) -> Value:
    signs = [b.zext(b.binary(G.SLT, b.as_integer(lane), 0), I32) for lane in _lanes(b, args[0])]
    return reduce(b.or_, [b.shl(sign, at) for at, sign in enumerate(signs)])


def _shift(op: Op, b: Builder, args: list[Value]) -> Value:
    """By the lane's width or more, it leaves zeros or the sign."""
    type, count = args[0].type, args[1]
    last = type.element.bits - 1
    fits = b.binary(G.ULE, count, last)
    amount = b.zext(b.select(fits, count, last), type.element)
    lanes = [b.binary(op, lane, amount) for lane in _lanes(b, args[0])]
    return _vector(b, lanes if op is G.ASHR else [b.select(fits, lane, 0) for lane in lanes], type)


def _bare(op: Op) -> tuple[list[Type], Lowering]:
    return [VOID], lambda b, args: b.effect(op, [])


# The type of the result, then those of the arguments.
INTRINSICS: dict[str, tuple[list[Type], Lowering]] = {
    "x86.sse2.packssdw.128": ([HALVES, WORDS, WORDS], partial(_pack, HALVES, -0x8000, 0x7FFF)),
    "x86.sse2.packsswb.128": ([BYTES, HALVES, HALVES], partial(_pack, BYTES, -0x80, 0x7F)),
    "x86.sse2.packuswb.128": ([BYTES, HALVES, HALVES], partial(_pack, BYTES, 0, 0xFF)),
    "x86.sse2.pmadd.wd": ([WORDS, HALVES, HALVES], _multiply_add),
    "x86.sse2.pmulh.w": ([HALVES] * 3, partial(_multiply_high, G.SEXT)),
    "x86.sse2.pmulhu.w": ([HALVES] * 3, partial(_multiply_high, G.ZEXT)),
    "x86.sse2.pavg.b": ([BYTES] * 3, _average),
    "x86.sse2.pavg.w": ([HALVES] * 3, _average),
    "x86.sse2.psad.bw": ([DOUBLES, BYTES, BYTES], _sum_distances),
    "x86.sse2.pmovmskb.128": ([I32, BYTES], _signs),
    "x86.sse2.movmsk.pd": ([I32, vector(2, F64)], _signs),
    "x86.sse.movmsk.ps": ([I32, vector(4, F32)], _signs),
    "x86.sse2.pause": _bare(declare("pause", [], [], "F3 90", EFFECTS)),
    "x86.sse2.lfence": _bare(declare("lfence", [], [], "0F AE E8", EFFECTS)),
    "x86.sse2.mfence": _bare(MFENCE),
    "x86.sse.sfence": _bare(declare("sfence", [], [], "0F AE F8", EFFECTS)),
    "x86.rdtsc": ([I64], lambda b, args: b.build(G.READ_COUNTER, I64, [], None, "cycle")),
}
INTRINSICS |= {
    f"x86.sse2.{name}.{letter}": ([type, type, I32], partial(_shift, op))
    for name, op in [("pslli", G.SHL), ("psrli", G.LSHR), ("psrai", G.ASHR)]
    for letter, type in [("w", HALVES), ("d", WORDS), ("q", DOUBLES)]
}
