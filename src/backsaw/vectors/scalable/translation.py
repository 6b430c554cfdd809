"""Translates the IR that has scalable vectors and is not lanewise. What is lanewise goes the way of fixed vectors."""

from __future__ import annotations

from backsaw.errors import Unsupported
from backsaw.ir import values as ir
from backsaw.ir.code import NOT_ATOMIC, VOLATILE, Instruction
from backsaw.ir.intrinsics import immediate_operands, split_name
from backsaw.ir.types import (
    FLOAT,
    FUNCTION,
    I1,
    I16,
    I32,
    INTEGER,
    PTR,
    VOID,
    Type,
    has_scalable,
    is_tuple,
    shaped_like,
    vector,
)
from backsaw.mir import generic as G
from backsaw.mir.code import Access, Value
from backsaw.mir.function import signed
from backsaw.mir.ops import LANEWISE
from backsaw.translate import intrinsics, memory
from backsaw.translate.operations import compute
from backsaw.translate.translator import Translator
from backsaw.translate.use import Handler, Use
from backsaw.vectors.scalable import operations as S


def translate(t: Translator, instruction: Instruction, own_prefix: str) -> bool:
    """Tells whether it has dealt with the instruction. The target's own intrinsics have `own_prefix`."""
    opcode, operands, type = instruction.opcode, instruction.operands, instruction.type
    if instruction.call is not None:
        return _call(t, instruction, own_prefix)
    if opcode == "load" or opcode == "store":
        _access(t, instruction)
    elif opcode == "alloca":
        size = S.scaled(t, _size(t, instruction.source_type))
        size = t.mul(size, t.as_word(operands[0])) if operands else size
        t.define(instruction.result, memory.allocate(t, size, instruction.align or 16))
    elif opcode == "getelementptr" and has_scalable(instruction.source_type):
        if len(operands) != 2 or type is not PTR:
            raise Unsupported("a getelementptr over a scalable type takes one pointer and one index")
        size = S.scaled(t, _size(t, instruction.source_type))
        t.define(instruction.result, t.add(t.value(operands[0]), t.mul(t.sext(t.value(operands[1]), t.word), size)))
    elif opcode == "extractelement":
        t.define(instruction.result, _lane(t, t.value(operands[0]), t.as_word(operands[1])))
    elif opcode == "insertelement":
        args = [t.value(operands[0]), t.value(operands[1]), t.as_word(operands[2])]
        t.define(instruction.result, t.build(S.INSERT, t.type_of(type), args))
    elif opcode == "shufflevector":  # its mask can only be zeros
        t.define(instruction.result, t.splat(t.type_of(type), _lane(t, t.value(operands[0]), t.constant(t.word, 0))))
    elif opcode in ("va_arg", "atomicrmw", "cmpxchg"):
        raise Unsupported(f"`{opcode}` is not supported on scalable vectors")
    else:
        return False
    return True


def _size(t: Translator, type: Type) -> int:
    """In bytes for each vscale. Each field of a tuple takes whole registers."""
    fields = type.fields or [type]
    if len(set(fields)) > 1 or not fields[0].is_scalable:
        raise Unsupported("a struct with a scalable vector can lie in memory only if all its fields are alike")
    return len(fields) * max(t.layout.size_of(fields[0]), 8 * is_tuple(type))


def _lane(t: Translator, value: Value, index: Value) -> Value:
    made = value.defined_by(S.INSERT)
    if made is not None and made.args[2] is index:
        return made.args[1]
    return S.scalar_of(value) or t.build(S.EXTRACT, value.type.element, [value, index])


def _transfer(t: Translator, type: Type, value: Value | None, place: list[Value], access: Access) -> Value | None:
    """`place` is an address or a vector of them, perhaps a stride, a mask and a length. Without a value, it loads."""
    access.size = (type.element.bits + 7) // 8
    is_scattered = place[0].type.is_scalable
    if is_scattered:
        place.insert(0, t.constant(t.word, 0))
    elif len(place) == 3:
        place.insert(1, t.constant(t.word, access.size))
    if value is None:
        return t.build(S.GATHER if is_scattered else S.LOAD, type, place, access)
    t.effect(S.SCATTER if is_scattered else S.STORE, [value, *place], access)
    return None


def _access(t: Translator, instruction: Instruction) -> None:
    if instruction.ordering != NOT_ATOMIC:
        raise Unsupported("an access to a scalable vector cannot be atomic")
    operands = instruction.operands
    whole = operands[0].type if len(operands) == 2 else instruction.type
    types, address = t.leaf_types(whole), t.value(operands[-1])
    step, loaded = _size(t, whole) // len(types), []
    for at, type in enumerate(types):
        access = Access(0, instruction.align or t.layout.align_of(type), instruction.flags & VOLATILE != 0)
        place = [t.add(address, S.scaled(t, at * step)), S.all_set(t, type), S.all_lanes(t, type)]
        if (
            value := _transfer(t, type, t.leaves(operands[0])[at] if operands[1:] else None, place, access)
        ) is not None:
            loaded.append(value)
    t.define_leaves(instruction.result, loaded)


def _call(t: Translator, instruction: Instruction, own_prefix: str) -> bool:
    callee = instruction.operands[0]
    if callee.kind != ir.GLOBAL or not callee.name.startswith("llvm."):
        return False
    name = split_name(callee.name).removeprefix("experimental.")
    if intrinsics.is_lanewise(name) or name.startswith(own_prefix):
        return False
    handler = _HANDLERS.get(name) or (_predicated if name.startswith("vp.") else None)
    if handler is None:
        raise Unsupported(f"the intrinsic llvm.{name} is not supported on scalable vectors")
    Use(t, name, instruction).translate_by(handler)
    return True


def _values(use: Use) -> list[Value]:
    return [use.value(index) for index in range(len(use.operands))]


def _expect(use: Use, result: Type, parameters: list[Type]) -> None:
    given = [use.instruction.type, *(operand.type for operand in use.operands)]
    names = ", ".join(type.name for type in parameters)
    use.require(given == [result, *parameters], f"its type must be {result} ({names})")


def _predicated_access(t: Translator, use: Use) -> Value | None:
    stores = use.name.endswith(("store", "scatter"))
    use.require(len(use.operands) >= 3, "it takes an address, a mask and a length")
    type = use.operands[0].type if stores else use.instruction.type
    use.require(type.is_scalable, "it must move a vector")
    place = [shaped_like(type, PTR) if use.name.endswith(("gather", "scatter")) else PTR]
    if "strided" in use.name:
        place.append(use.operands[stores + 1].type)
    _expect(use, VOID if stores else type, [*[type] * stores, *place, shaped_like(type, I1), I32])
    args, type = _values(use), t.type_of(type)
    if "strided" in use.name:
        args[-3] = t.sext(args[-3], t.word)
    access = Access(0, use.align(stores, t.layout.align_of(type.element)))
    return _transfer(t, type, args[0] if stores else None, args[stores:], access)


def _masked_access(t: Translator, use: Use) -> Value | None:
    stores, args = use.name.endswith(("store", "scatter")), _values(use)
    align = args.pop(stores + 1).number if len(args) == 4 else use.align(stores, 1)
    type, mask = args[0 if stores else 2].type, args[stores + 1]
    place = [args[stores], mask, S.all_lanes(t, type)]
    loaded = _transfer(t, type, args[0] if stores else None, place, Access(0, align or 1))
    return loaded if loaded is None or use.operands[-1].kind == ir.UNDEF else t.select(mask, loaded, args[2])


def _merge(t: Translator, use: Use) -> Value:
    type = use.instruction.type
    _expect(use, type, [shaped_like(type, I1), type, type, I32])
    args = _values(use)
    return t.build(S.MERGE, use.type, args) if use.name == "vp.merge" else t.select(args[0], args[1], args[2])


def _reduce(t: Translator, use: Use) -> Value:
    op, args = intrinsics.REDUCTIONS["vector.reduce." + use.name.rpartition(".")[2]], _values(use)
    if not use.name.startswith("vp."):
        return S.reduce_all(t, op, args)
    use.require(len(args) == 4 and args[1].type.is_scalable, "it takes a start, a vector, a mask and a length")
    type = use.operands[1].type
    _expect(use, type.element, [type.element, type, shaped_like(type, I1), I32])
    use.require((type.element.kind == FLOAT) == use.name.startswith("vp.reduce.f"), "its lanes have the wrong kind")
    return t.build(S.REDUCE, use.type, args, None, op.name)


def _compare(t: Translator, use: Use) -> None:
    use.require(
        len(use.operands) == 4 and len(use.texts) == 1, "it takes two vectors, a predicate, a mask and a length"
    )
    type, is_float = use.operands[0].type, use.name == "vp.fcmp"
    _expect(use, shaped_like(type, I1), [type, type, shaped_like(type, I1), I32])
    op = G.BY_NAME.get("f" * is_float + use.texts[0])
    known = G.FLOAT_COMPARISONS if is_float else G.INTEGER_COMPARISONS
    use.require(op in known and is_float == (type.element.kind == FLOAT), "its predicate does not suit its vectors")
    assert op is not None
    t.define(use.instruction.result, t.binary(op, use.value(0), use.value(1)))


def _predicated(t: Translator, use: Use) -> None:
    """A lanewise operation may as well compute the lanes that are off, since none traps."""
    name, operands, type = use.name.removeprefix("vp."), use.operands[:-2], use.instruction.type
    if name in ("icmp", "fcmp"):
        _compare(t, use)
        return
    plain = Instruction(name, operands, use.instruction.position)
    plain.type, plain.result = type, use.instruction.result
    op, signature = G.BY_NAME.get(name), Type(FUNCTION, name)
    signature.inner, signature.fields = type, [operand.type for operand in operands]
    use.require(type.is_scalable and bool(operands), "it is not supported on scalable vectors")
    if intrinsics.is_lanewise(name):
        use.require(immediate_operands("llvm." + name, signature) is not None, "it has the wrong type")
        plain.operands = [ir.Value(ir.GLOBAL, PTR, 0, "llvm." + name), *operands]
        intrinsics.translate_intrinsic(t, plain)
        return
    use.require(op is not None and op.flags & LANEWISE != 0, "it is not supported on scalable vectors")
    is_cast = name in ("zext", "sext", "trunc", "fpext", "fptrunc", "fptosi", "fptoui", "sitofp", "uitofp")
    sources = [shaped_like(type, operands[0].type.element)] if is_cast else [type] * (1 if name == "fneg" else 2)
    _expect(use, type, [*sources, shaped_like(type, I1), I32])
    t.define(plain.result, compute(t, plain))


def _spliced(t: Translator, first: Value, second: Value, amount: int, count: Value) -> Value:
    start = t.constant(t.word, amount) if amount >= 0 else t.add(count, amount)
    rest = t.sub(count, amount) if amount >= 0 else t.constant(t.word, -amount)
    moved = t.build(S.SLIDE_DOWN, first.type, [first, start])
    return t.build(S.SLIDE_UP, first.type, [moved, second, rest, S.all_lanes(t, first.type)])


def _splice(t: Translator, use: Use) -> Value:
    type = use.instruction.type
    if use.name == "vp.splice":
        _expect(use, type, [type, type, I32, shaped_like(type, I1), I32, I32])
        use.require(use.operands[2].kind == ir.NUMBER, "the amount must be a constant")
    amount = signed(use.number(2), 32)
    if use.name.endswith("right") and not amount:
        return use.value(1)
    count = S.lane_count(t, type, use.value(4) if use.name == "vp.splice" else None)
    return _spliced(t, use.value(0), use.value(1), -amount if use.name.endswith("right") else amount, count)


def _reverse(t: Translator, use: Use) -> Value:
    type = use.instruction.type
    if use.name == "vp.reverse":
        _expect(use, type, [type, shaped_like(type, I1), I32])
    count = S.lane_count(t, type, use.value(2) if use.name == "vp.reverse" else None)
    numbers = shaped_like(type, I16)
    indices = t.sub(t.splat(numbers, t.zext(t.sub(count, 1), I16)), t.build(S.STEP, numbers, []))
    return t.build(S.PERMUTE, use.type, [use.value(0), indices])


def _splat(t: Translator, use: Use) -> Value:
    type = use.instruction.type
    _expect(use, type, [type.element, shaped_like(type, I1), I32])
    return t.splat(use.type, use.value(0))


def _extract(t: Translator, use: Use) -> Value:
    whole, start, type = use.value(0), use.number(1), use.type
    if not type.is_scalable:
        return t.build(
            G.BUILD_VECTOR, type, [_lane(t, whole, t.constant(t.word, start + at)) for at in range(type.count)]
        )
    use.require(whole.type.is_scalable and start + type.count <= whole.type.count, "the part must lie in the vector")
    return t.build(S.RESIZE, type, [t.build(S.SLIDE_DOWN, whole.type, [whole, S.scaled(t, start)]) if start else whole])


def _insert(t: Translator, use: Use) -> Value:
    whole, part, start, type = use.value(0), use.value(1), use.number(2), use.type
    if part.type.is_scalable:
        end = start + part.type.count
        use.require(type.is_scalable and end <= type.count, "the part must lie in the vector")
        part = t.build(S.RESIZE, type, [part])
        if not start and use.operands[0].kind == ir.UNDEF:
            return part
        return t.build(S.SLIDE_UP, type, [whole, part, S.scaled(t, start), S.scaled(t, end)])
    for at in range(part.type.count):
        lane = t.build(G.EXTRACT_LANE, type.element, [part, t.constant(t.word, at)])
        whole = t.build(S.INSERT, type, [whole, lane, t.constant(t.word, start + at)])
    return whole


def _interleave(t: Translator, use: Use) -> Value:
    parts, type = _values(use), use.type
    use.require(type is vector(len(parts) * parts[0].type.count, type.element, True), "it must hold all the parts")
    return t.build(S.INTERLEAVE, type, parts)


def _deinterleave(t: Translator, use: Use) -> list[Value]:
    whole, factor = use.value(0), int(use.name[-1])
    parts = [vector(max(whole.type.count // factor, 1), whole.type.element, True)] * factor
    fits = whole.type.is_scalable and whole.type.count % factor == 0 and t.leaf_types(use.type) == parts
    use.require(fits, f"the result must be {factor} equal parts of the vector")
    return t.build_many(S.DEINTERLEAVE, parts, [whole])


def _active_lanes(t: Translator, use: Use) -> Value:
    left = t.binary(G.USUBSAT, use.value(1), use.value(0))
    left = t.zext(left, left.type if left.type.bits > t.word.bits else t.word)
    count = t.binary(G.UMIN, left, t.zext(S.lane_count(t, use.type), left.type))
    return S.below(t, use.type, t.zext(count, I32))


def _leading_empty_lanes(t: Translator, use: Use) -> Value:
    source = use.value(0)
    mask = source if source.type.element is I1 else t.binary(G.NE, source, 0)
    length = S.all_lanes(t, mask.type)
    if use.name.startswith("vp."):
        type = use.operands[0].type
        _expect(use, use.type if use.type.kind == INTEGER else I32, [type, I1, shaped_like(type, I1), I32])
        mask, length = t.and_(mask, use.value(2)), use.value(3)
    first = t.build(S.FIRST, t.word, [mask, length])
    return t.zext(t.binary(G.UMIN, first, S.lane_count(t, mask.type, length)), use.type)


def _last_active(t: Translator, use: Use) -> Value:
    source, mask = use.value(0), use.value(1)
    numbers, everything = shaped_like(mask.type, I32), S.all_lanes(t, mask.type)
    args = [t.constant(I32, -1), t.build(S.STEP, numbers, []), mask, everything]
    last = t.build(S.REDUCE, I32, args, None, G.SMAX.name)
    return t.select(t.binary(G.SLT, last, 0), use.value(2), _lane(t, source, t.zext(last, t.word)))


_TABLE: dict[str, Handler] = {
    "vp.load vp.store vp.gather vp.scatter vp.strided.load vp.strided.store": _predicated_access,
    "masked.load masked.store masked.gather masked.scatter": _masked_access,
    "vp.merge vp.select": _merge,
    " ".join(f"{name} {name.replace('vector', 'vp')}" for name in intrinsics.REDUCTIONS): _reduce,
    "vp.splice vector.splice vector.splice.left vector.splice.right": _splice,
    "vp.reverse vector.reverse": _reverse,
    "canonicalize": lambda t, use: t.binary(G.FMINNUM, use.value(0), use.value(0)),
    "vp.splat": _splat,
    "vector.extract": _extract,
    "vector.insert": _insert,
    " ".join(f"vector.interleave{factor}" for factor in range(2, 9)): _interleave,
    " ".join(f"vector.deinterleave{factor}" for factor in range(2, 9)): _deinterleave,
    "stepvector": lambda t, use: t.build(S.STEP, use.type, []),
    "vector.compress": lambda t, use: t.build(S.COMPRESS, use.type, _values(use)),
    "get.active.lane.mask": _active_lanes,
    "cttz.elts vp.cttz.elts": _leading_empty_lanes,
    "vector.extract.last.active": _last_active,
}
_HANDLERS = {name: handler for names, handler in _TABLE.items() for name in names.split()}
