"""Filling and copying memory an element at a time, in a loop: no C library has routines for these."""

from __future__ import annotations

from collections.abc import Callable
from typing import Final

from backsaw.ir.code import MONOTONIC
from backsaw.ir.types import integer
from backsaw.legalize.repeat import Repeat
from backsaw.mir import generic as G
from backsaw.mir.code import Access, Value
from backsaw.mir.fold import is_power_of_two
from backsaw.translate.translator import Translator
from backsaw.translate.use import Handler, Use


def _each_offset(t: Translator, size: Value, first: Value, step: Value, visit: Callable[[Value], None]) -> None:
    """Steps from `first` over `size` bytes, which may be none."""
    rest, busy = t.split(), t.function.new_block()
    t.branch(t.binary(G.NE, size, 0), busy, rest)
    t.start(busy)
    end = t.add(first, t.select(t.binary(G.SLT, step, 0), t.negate(size), size))
    loop = Repeat(t, [first])
    visit(loop.values[0])
    following = t.add(loop.values[0], step)
    loop.again_if(t.binary(G.NE, following, end), [following])
    t.jump(rest)
    t.start(rest)


def _pattern(t: Translator, use: Use) -> None:
    type = use.operands[1].type
    use.require(type.sized, "the pattern must have a size")
    start, stride, values = use.value(0), t.layout.size_of(type), t.leaves(use.operands[1])
    access = Access(stride, use.align(0, 1), use.number(3) != 0).part(stride, stride)

    def store(offset: Value) -> None:
        address = t.add(start, offset)
        for value, (leaf, at) in zip(values, t.unit.leaves(type), strict=True):
            t.store(value, t.add(address, at), access.part(at, t.layout.store_size(leaf)))

    if stride:
        size = t.mul(t.as_word(use.operands[2]), stride)
        _each_offset(t, size, t.constant(t.word, 0), t.constant(t.word, stride), store)


def _atomic_elements(t: Translator, use: Use) -> None:
    destination, source, size, unit = use.value(0), use.value(1), t.as_word(use.operands[2]), use.number(3)
    use.require(is_power_of_two(unit) and unit <= 16, "an element must have 1, 2, 4, 8 or 16 bytes")
    type, access = integer(8 * unit), Access(unit, unit, False, MONOTONIC)
    first, step = t.constant(t.word, 0), t.constant(t.word, unit)
    if use.name.startswith("memmove"):
        goes_down = t.binary(G.ULT, source, destination)
        first, step = t.select(goes_down, t.sub(size, unit), first), t.select(goes_down, t.negate(step), step)
    filler = t.mul(t.zext(source, type), (1 << 8 * unit) // 255) if use.name.startswith("memset") else None

    def move(offset: Value) -> None:
        value = filler or t.build(G.ATOMIC_LOAD, type, [t.add(source, offset)], access)
        t.effect(G.ATOMIC_STORE, [value, t.add(destination, offset)], access)

    _each_offset(t, size, first, step, move)


HANDLERS: Final[dict[str, Handler]] = {
    "memset.pattern": _pattern,
    " ".join([f"mem{verb}.element.unordered.atomic" for verb in ["cpy", "move", "set"]]): _atomic_elements,
}
