"""A plug-in's patterns on vectors. Those for integer registers are packed; the others join the unit's.

target.patterns.select(G.ADD(x, y).of(vector(4, I8)), ADD8(x, y))
"""

from __future__ import annotations

import copy
from collections.abc import Iterator
from functools import cache, partial
from typing import TYPE_CHECKING

from backsaw.ir.types import FLOAT, INTEGER, Type
from backsaw.machine.target import Target
from backsaw.meanings.reading import ARITHMETIC
from backsaw.mir import generic as G
from backsaw.mir.ops import COMPARES, IMPURE, LANEWISE, Tree
from backsaw.plugins.packed import Packing
from backsaw.select.patterns import Pattern, Patterns
from backsaw.vectors import extend_unit

if TYPE_CHECKING:
    from backsaw.vectors.unit import Unit

RESIZING = (G.ZEXT, G.SEXT, G.TRUNC)


def trees_in(part: object) -> Iterator[Tree]:
    if isinstance(part, Tree):
        yield part
        for operand in part.operands:
            yield from trees_in(operand)


def type_of(pattern: Pattern) -> Type:
    assert isinstance(pattern.source, Tree) and pattern.source.type is not None
    return pattern.source.type


def is_packed(pattern: Pattern) -> bool:
    return isinstance(pattern.result, Tree) and [field.type.kind for field in pattern.result.op.defs] == [INTEGER]


def add_vector_patterns(target: Target, patterns: list[Pattern]) -> Iterator[tuple[Pattern, str]]:
    """Gives each faulty one with its fault."""
    has_unit = any(addition.name == "vectors" for addition in target.additions)
    yield from ((pattern, fault) for pattern in patterns if (fault := _fault(target, pattern, has_unit)))
    if packed := {pattern: type_of(pattern) for pattern in patterns if is_packed(pattern)}:
        packing = Packing(_joined(Patterns(), target, list(packed)), packed, splits=not has_unit)
        target.add_pass("keep-frame", packing.run, "packed-vectors")
    if others := [pattern for pattern in patterns if pattern not in packed]:
        extend_unit(target, cache(partial(_extended, target, others)))


def _fault(target: Target, pattern: Pattern, has_unit: bool) -> str:
    type, machine = type_of(pattern), [tree.op for tree in trees_in(pattern.result)]
    if not machine or any(op.generic or op.flags & IMPURE or len(op.defs) != 1 for op in machine):
        return "the right of a pattern on vectors may hold only instructions that have one result and no effect"
    kinds = {field.type.kind for op in machine for field in op.defs + op.args if field.is_register}
    if kinds not in ({INTEGER}, {FLOAT}):
        return "a pattern on vectors needs either integer registers throughout, or the vector unit's"
    left = [tree.op for tree in trees_in(pattern.source)]
    if not is_packed(pattern):
        if not has_unit or any(op.defs[0].type not in target.bank_of for op in machine):
            return "this target has no vector unit with such registers; a pattern on vectors may use its integer ones"
        if type.bits not in (128, 256) or any(op.defs[0].type.bits != type.bits for op in machine):
            return f"{type} does not fill the registers of the pattern's instructions"
        wrong = [op for op in left if not op.flags & LANEWISE or op in RESIZING]
        return f"`{wrong[0].name}` cannot stand in a pattern for the vector unit" if wrong else ""
    if (
        type.element.kind != INTEGER
        or type.element.bits % 8
        or type.bits > target.word.bits
        or type.bits.bit_count() > 1
    ):
        return f"an integer register holds no {type}; it takes whole bytes as lanes, and a word, a half or a quarter"
    wrong = [op for op in left if (op not in ARITHMETIC and op not in RESIZING) or op.flags & COMPARES]
    return f"`{wrong[0].name}` cannot stand in a pattern on packed integers" if wrong else ""


def _joined(base: Patterns, target: Target, added: list[Pattern]) -> Patterns:
    joined = Patterns()
    for op in {**base.by_op, **target.patterns.by_op}:
        if group := base.by_op.get(op, []) + [one for one in target.patterns.by_op.get(op, []) if one in added]:
            joined.by_op[op] = group
    return joined


def _extended(target: Target, added: list[Pattern], unit: Unit) -> Unit:
    extended, own = copy.copy(unit), {tree.op for pattern in added for tree in trees_in(pattern.result)}
    extended.patterns = _joined(unit.patterns, target, added)
    extended.owns = lambda op: op in own or unit.owns(op)  # type: ignore[method-assign]
    return extended
