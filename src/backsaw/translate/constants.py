"""Evaluates scalar constant expressions as far as a linker can."""

from __future__ import annotations

from backsaw.errors import Unsupported
from backsaw.ir import values as ir
from backsaw.ir.types import STRUCT, Type, has_scalable
from backsaw.mir.code import Symbol
from backsaw.mir.function import signed
from backsaw.mir.unit import Unit


def evaluate(unit: Unit, value: ir.Value) -> tuple[Symbol | None, Symbol | None, int]:
    """The constant as one symbol, minus another, plus a number."""
    if value.kind == ir.GLOBAL:
        return unit.symbol(value.name), None, 0
    if value.kind == ir.BLOCK_ADDRESS:
        return unit.block_address(value.name, value.text), None, 0
    if value.kind != ir.EXPRESSION:
        return None, None, value.number
    opcode = value.name
    plus, minus, number = evaluate(unit, value.elements[0])
    if opcode == "getelementptr":
        assert value.source_type is not None
        return plus, minus, number + _offset(unit, value.source_type, value.elements[1:])
    if opcode in ("trunc", "zext", "ptrtoint", "ptrtoaddr", "inttoptr", "bitcast", "addrspacecast"):
        bits = min(unit.layout.bits_of(value.type), unit.layout.bits_of(value.elements[0].type))
        return plus, minus, number & ((1 << bits) - 1) if plus is None and minus is None else number
    if opcode in ("add", "sub", "mul", "xor"):
        other_plus, other_minus, other = evaluate(unit, value.elements[1])
        if opcode == "sub":
            other_plus, other_minus, other = other_minus, other_plus, -other
        if plus is other_minus:
            plus = other_minus = None
        if opcode == "mul" or opcode == "xor":
            if not (plus or minus or other_plus or other_minus):
                return None, None, number * other if opcode == "mul" else number ^ other
        elif not (plus and other_plus) and not (minus and other_minus):
            return plus or other_plus, minus or other_minus, number + other
    raise Unsupported(f"no relocation can express this `{opcode}` in an initialiser")


def _offset(unit: Unit, source: Type, indices: list[ir.Value]) -> int:
    if has_scalable(source):
        raise Unsupported("no relocation can express the size of a scalable vector")
    offset = 0
    for depth, index in enumerate(indices):
        plus, minus, number = evaluate(unit, index)
        if plus or minus:
            raise Unsupported("no relocation can express an index that is an address")
        if depth and source.kind == STRUCT:
            offset += unit.layout.offsets(source)[number]
            source = source.fields[number]
        else:
            source = source.element if depth else source
            offset += signed(number, index.type.element.bits) * unit.layout.size_of(source)
    return offset
