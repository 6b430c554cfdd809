"""The intrinsics of riscv_vector.h for tuples, which the parser reads as structs of byte vectors:

fields, address, [stride or indices,] [mask,] length, [policy,] log2 of the width
"""

from __future__ import annotations

import re

from backsaw.ir import values as ir
from backsaw.ir.types import I1, INTEGER, PTR, Type, integer, is_tuple, shaped_like, vector
from backsaw.mir.code import UNDEFINED, Access, Instr, Value
from backsaw.mir.ops import EFFECTS, LOADS, STORES, Op
from backsaw.targets.riscv.rvv.instructions import TAIL_AGNOSTIC, access
from backsaw.targets.riscv.rvv.registers import SIZES
from backsaw.targets.riscv.rvv.steps import Step, Steps, held_type
from backsaw.translate.translator import Translator
from backsaw.translate.use import Handler, Use

# Their sources are the fields, the address, perhaps a stride or indices, the mask, the length and the policy.
_LOAD, _STORE, _ORDERED = CALLS = [
    Op("riscv.segments", flags=flags, generic=True, size=0) for flags in (LOADS, STORES, LOADS | EFFECTS)
]


def _parts(name: str) -> tuple[bool, str, int]:
    """Whether it loads, its mode, and its fields."""
    found = re.fullmatch(r"riscv\.v([ls])(s|ux|ox|)seg(\d)(ff|)(\.mask)?", name)
    assert found is not None
    return found[1] == "l", found[2] + found[4], int(found[3])


def _call(t: Translator, use: Use) -> list[Value] | None:
    (loads, mode, count), is_masked = _parts(use.name), use.name.endswith(".mask")
    operands, has_place = use.operands, mode not in ("", "ff")
    use.require(len(operands) == 4 + has_place + is_masked * (1 + loads), "it has the wrong number of arguments")
    whole, power = operands[0].type, operands[-1].number
    use.require(
        is_tuple(whole) and len(whole.fields) == count and operands[1].type is PTR, "it takes a tuple and a ptr"
    )
    use.require(operands[-1].kind == ir.NUMBER and 3 <= power <= 6 and whole.fields[0].bits >> power > 0, "bad width")
    type, results = vector(whole.fields[0].bits >> power, integer(1 << power), True), t.leaf_types(use.type)
    use.require(results == whole.fields * loads + [t.word] * (mode == "ff"), "it has the wrong result")
    rest = [use.value(at) for at in range(1, len(operands) - 1)]
    if not is_masked:
        rest.insert(1 + has_place, t.constant(shaped_like(type, I1), -1))
    if not (is_masked and loads):
        rest.append(t.constant(t.word, 0))
    place = shaped_like(type, rest[1].type.element) if mode.endswith("x") else t.word
    wanted = [t.word, *[place] * has_place, shaped_like(type, I1), t.word, t.word]
    use.require([value.type for value in rest] == wanted and place.element.kind == INTEGER, "it has the wrong type")
    fields = [field if field.kind == UNDEFINED else t.bitcast(field, type) for field in t.leaves(operands[0])]
    op, types = _ORDERED if mode == "ff" else _LOAD if loads else _STORE, [type] * count * loads + results[count:]
    fields = [t.function.undefined(type) if field.kind == UNDEFINED else field for field in fields]
    made = t.build_many(op, types, fields + rest, Access(1, 1), use.name)
    return [t.bitcast(value, result) for value, result in zip(made, results, strict=True)] if loads else None


def _field(use: Use, type: Type) -> int:
    whole, index = use.operands[0].type, use.operands[-1]
    is_field = is_tuple(whole) and type.is_scalable and type.bits == whole.fields[0].bits
    use.require(
        is_field and index.kind == ir.NUMBER and index.number < len(whole.fields), "the tuple has no such field"
    )
    return index.number


def _extract(t: Translator, use: Use) -> Value:
    use.require(len(use.operands) == 2, "it takes a tuple and an index")
    index = _field(use, use.type)
    return t.bitcast(t.leaves(use.operands[0])[index], use.type)


def _insert(t: Translator, use: Use) -> list[Value]:
    use.require(len(use.operands) == 3 and use.type is use.operands[0].type, "it takes a tuple, a vector and an index")
    index, fields = _field(use, use.operands[1].type), t.leaves(use.operands[0]).copy()
    fields[index] = t.bitcast(use.value(1), fields[index].type)
    return fields


_STEMS = ["vlseg{}", "vlseg{}ff", "vlsseg{}", "vluxseg{}", "vloxseg{}", "vsseg{}", "vssseg{}", "vsuxseg{}", "vsoxseg{}"]
INTRINSICS: dict[str, Handler] = {
    f"riscv.{stem.format(count)}{ending}": _call for stem in _STEMS for count in range(2, 9) for ending in ("", ".mask")
}
INTRINSICS |= {"riscv.tuple.extract": _extract, "riscv.tuple.insert": _insert}


def select(s: Steps, instr: Instr, length: Value) -> Step:
    loads, mode, count = _parts(str(instr.detail))
    fields, (*place, mask, length, policy) = instr.args[:count], instr.args[count:]
    type, length = fields[0].type, s.length(length)
    width = place[1].type.element.bits if mode.endswith("x") else type.element.bits
    sources = [s.use(value, length) if value.type.count else value for value in fields * (not loads) + place]
    step = Step(access(loads, mode, width, count), type, sources, type.element.bits * mode.endswith("x"), length)
    step.mask, step.access, step.results = s.use_mask(mask, length), instr.access, [held_type(type)] * count * loads
    step.first = s.place_records(loads)
    if loads and any(field.kind != UNDEFINED for field in fields):
        *step.older, step.old = (s.use(field) for field in fields)
        step.keeps_tail = not policy.number & TAIL_AGNOSTIC
    assert count * SIZES[held_type(type)] <= 8  # the parser has seen to that
    return step
