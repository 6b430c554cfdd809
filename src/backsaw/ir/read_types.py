"""Reads types."""

from __future__ import annotations

from typing import Final

from backsaw.ir import types
from backsaw.ir.lexer import ParseError, describe, is_number
from backsaw.ir.limits import MAX_INTEGER_BITS, MAX_LANES, MAX_MEMBERS, MAX_NESTING, MAX_VECTOR_BITS
from backsaw.ir.reader import Reader
from backsaw.ir.types import ARRAY, FLOAT, FUNCTION, INTEGER, LABEL, METADATA, POINTER, PTR, STRUCT, TOKEN, VOID, Type

KEYWORD_TYPES: Final = {
    type.name: type
    for type in [VOID, PTR, LABEL, METADATA, TOKEN]
    + [types.F16, types.BF16, types.F32, types.F64, types.F80, types.F128, types.DOUBLE_DOUBLE]
}
_REFUSED: Final = {
    "x86_mmx": "x86_mmx is not supported",
    "x86_amx": "x86_amx is not supported",
    "target": "target extension types are not supported",
}


def read_type(reader: Reader) -> Type:
    type = reader.tables.types.get(reader.tokens[reader.at])
    if type is None:
        type = _read_new(reader)
    else:
        reader.at += 1
    following = reader.tokens[reader.at]
    first = ord(following[0])
    if first == ord("*") or first == ord("(") or (first == ord("a") and following == "addrspace"):
        return _read_suffixes(reader, type)
    return type


def read_value_type(reader: Reader) -> Type:
    """A type that an operand can have."""
    start = reader.at
    type = read_type(reader)
    if not type.sized and type is not TOKEN:
        raise reader.error_at(start, f"a value cannot have type {type.name}, which has no size")
    return type


def read_sized_type(reader: Reader) -> Type:
    start = reader.at
    type = read_type(reader)
    if not type.sized:
        raise reader.error_at(start, f"type {type.name} has no size")
    return type


def limit_members(type: Type, position: int) -> None:
    if type.members > MAX_MEMBERS:
        raise ParseError(position, f"a value may have at most {MAX_MEMBERS} members; keep this one in memory")


def skip_address_space(reader: Reader) -> None:
    if reader.accept("addrspace"):
        reader.expect("(")
        if not reader.accept("0"):
            raise reader.error("address spaces other than 0 are not supported")
        reader.expect(")")


def _read_new(reader: Reader) -> Type:
    token = reader.peek()
    if token == "[" or token == "<" or token == "{":
        reader.descend()
        if token == "[":
            type = _read_array(reader)
        elif starts_struct(reader):
            type = _struct_type(reader, read_fields(reader), token == "<")
        else:
            type = _read_vector(reader)
        reader.depth -= 1
        return type
    if token.startswith("i") and is_number(token[1:]):
        bits = int(token[1:])
        if not 1 <= bits <= MAX_INTEGER_BITS:
            raise reader.error(f"an integer must have 1 to {MAX_INTEGER_BITS} bits")
        reader.at += 1
        return reader.tables.types.setdefault(token, types.integer(bits))
    if token == "target" and reader.tokens[reader.at + 1 : reader.at + 3] == ["(", '"riscv.vector.tuple"']:
        return _read_tuple(reader)
    if token in _REFUSED:
        raise reader.error(_REFUSED[token])
    if token.startswith("%"):
        raise reader.error(f"expected a type, but no type is named {describe(token)}")
    raise reader.expected("a type")


def _read_suffixes(reader: Reader, type: Type) -> Type:
    while True:
        skip_address_space(reader)
        if reader.peek() == "*":
            if type is VOID or type is LABEL:
                raise reader.error(f"there is no pointer to {type.name}; use ptr")
            reader.at += 1
            type = PTR
        elif reader.accept("("):
            reader.descend()
            parameters: list[Type] = []
            variadic = False
            while reader.more(")", not parameters):
                if reader.accept("..."):
                    variadic = True
                    reader.expect(")")
                    break
                parameters.append(read_parameter_type(reader))
            reader.depth -= 1
            type = function_type(reader, type, parameters, variadic)
        else:
            return type


def read_parameter_type(reader: Reader) -> Type:
    start = reader.at
    type = read_type(reader)
    if type is VOID or type is LABEL or type.kind == FUNCTION:
        raise reader.error_at(start, f"a parameter cannot have type {type.name}")
    return type


def _read_member(reader: Reader) -> Type:
    start = reader.at
    type = read_type(reader)
    if type is VOID or type is LABEL or type is METADATA or type is TOKEN or type.kind == FUNCTION:
        raise reader.error_at(start, f"an aggregate cannot hold {type.name}")
    return type


def _read_array(reader: Reader) -> Type:
    reader.expect("[")
    count = reader.number()
    reader.expect("x")
    element = _read_member(reader)
    if element.is_scalable:
        raise reader.error_at(reader.at - 1, "an array cannot hold scalable vectors")
    reader.expect("]")
    key: tuple[object, ...] = (ARRAY, count, element)
    known = reader.tables.interned.get(key)
    if known is not None:
        return known
    made = Type(ARRAY, f"[{count} x {element.name}]")
    made.count = count
    made.inner = element
    return _intern(reader, key, made)


def _read_vector(reader: Reader) -> Type:
    reader.expect("<")
    is_scalable = reader.accept("vscale")
    if is_scalable:
        reader.expect("x")
        reader.module.has_scalable = True
    count = reader.number()
    if not 1 <= count <= MAX_LANES:
        raise reader.error_at(reader.at - 1, f"a vector must have 1 to {MAX_LANES} lanes")
    reader.expect("x")
    start = reader.at
    element = read_type(reader)
    if element.kind != INTEGER and element.kind != FLOAT and element.kind != POINTER:
        raise reader.error_at(start, f"a vector cannot hold {element.name}")
    if count * element.bits > MAX_VECTOR_BITS:
        raise reader.error_at(start, f"a vector may have at most {MAX_VECTOR_BITS} bits")
    reader.expect(">")
    return types.vector(count, element, is_scalable)


def _read_tuple(reader: Reader) -> Type:
    start = reader.at
    reader.at += 3
    reader.expect(",")
    field = _read_vector(reader)
    reader.expect(",")
    count = reader.number()
    reader.expect(")")
    if not field.is_scalable or field.element is not types.I8 or not 1 < count <= 64 // max(field.count, 8):
        raise reader.error_at(start, "a tuple must have two or more scalable vectors of i8, in at most eight registers")
    key: tuple[object, ...] = ("tuple", field, count)
    made = Type(STRUCT, f'target("riscv.vector.tuple", {field.name}, {count})')
    made.fields = [field] * count
    return reader.tables.interned.get(key) or _intern(reader, key, made)


def starts_struct(reader: Reader) -> bool:
    return reader.peek() == "{" or (reader.peek() == "<" and reader.tokens[reader.at + 1] == "{")


def read_fields(reader: Reader) -> list[Type]:
    packed = reader.accept("<")
    reader.expect("{")
    fields: list[Type] = []
    while reader.more("}", not fields):
        fields.append(_read_member(reader))
    if packed:
        reader.expect(">")
    return fields


def struct_type(reader: Reader, fields: list[Type]) -> Type:
    return _struct_type(reader, fields, False)


def _struct_type(reader: Reader, fields: list[Type], packed: bool) -> Type:
    key: tuple[object, ...] = (STRUCT, packed, tuple(fields))
    known = reader.tables.interned.get(key)
    if known is not None:
        return known
    name = "{ " + ", ".join([field.name for field in fields]) + " }" if fields else "{}"
    made = Type(STRUCT, f"<{name}>" if packed else name)
    made.fields = fields
    made.packed = packed
    return _intern(reader, key, made)


def function_type(reader: Reader, result: Type, parameters: list[Type], variadic: bool) -> Type:
    key: tuple[object, ...] = (FUNCTION, result, variadic, tuple(parameters))
    known = reader.tables.interned.get(key)
    if known is not None:
        return known
    if result is LABEL or result is METADATA or result.kind == FUNCTION:
        raise reader.error_at(reader.at - 1, f"a function cannot return {result.name}")
    for type in parameters + [result]:
        limit_members(type, reader.base + reader.at - 1)
    names = [parameter.name for parameter in parameters] + (["..."] if variadic else [])
    made = Type(FUNCTION, f"{result.name} ({', '.join(names)})")
    made.inner = result
    made.fields = parameters
    made.variadic = variadic
    return _intern(reader, key, made)


def _intern(reader: Reader, key: tuple[object, ...], type: Type) -> Type:
    if reader.tables.types_complete:
        measure(type, reader.base + reader.at - 1, 0)
    reader.tables.interned[key] = type
    return type


def measure(type: Type, position: int, above: int) -> None:
    """Sets an aggregate's `depth`, `members` and `sized`."""
    if type.depth or not type.is_aggregate:
        return
    depth = 1
    if above < MAX_NESTING:
        for member in type.fields if type.kind == STRUCT else [type.element]:
            measure(member, position, above + 1)
            depth = max(depth, member.depth + 1)
            type.members += (member.members + 1) * (1 if type.kind == STRUCT else type.count)
            type.sized = type.sized and member.sized
    if above + depth > MAX_NESTING:
        raise ParseError(position, f"this type contains itself, or nests more than {MAX_NESTING} deep")
    type.depth = depth
