"""Reads constants."""

from __future__ import annotations

from backsaw.ir import operations, values
from backsaw.ir.lexer import describe, is_number, name_of
from backsaw.ir.literals import INVALID, float_bits, integer_bits
from backsaw.ir.module import FUNCTION
from backsaw.ir.operations import CASTS, COMPARISONS, FLOAT_BINARY, INTEGER_BINARY, LISTED, read_flags, require_type
from backsaw.ir.read_types import read_type, read_value_type, starts_struct
from backsaw.ir.reader import Reader
from backsaw.ir.types import ARRAY, FLOAT, I8, I32, INTEGER, PTR, STRUCT, TOKEN, VECTOR, Type
from backsaw.ir.values import AGGREGATE, EXPRESSION, NUMBER, UNDEF, ZERO, Value


def global_name(token: str) -> str:
    """A numbered global gets a name that an assembler accepts."""
    return "__unnamed_" + token[1:] if is_number(token[1:]) else name_of(token)


def read_typed_constant(reader: Reader) -> Value:
    return read_constant(reader, read_value_type(reader))


def read_constant(reader: Reader, type: Type) -> Value:
    token = reader.tokens[reader.at]
    known = reader.tables.literals.get(type)
    if known is None:
        known = reader.tables.literals[type] = {}
    value = known.get(token)
    if value is None:
        value = _literal(reader, token, type)
        if value is None:
            return _read_compound(reader, type)
        known[token] = value
    reader.at += 1
    return value


def _literal(reader: Reader, token: str, type: Type) -> Value | None:
    """The constant that this one token stands for, if any."""
    if type.kind == INTEGER or type.kind == FLOAT:
        bits = integer_bits(token, type) if type.kind == INTEGER else float_bits(token, type)
        if bits != INVALID:
            return Value(NUMBER, type, bits)
        if token == "zeroinitializer":
            return Value(NUMBER, type)
    elif type is PTR and token.startswith("@"):
        address = reader.tables.addresses.get(token)
        if token.startswith("@llvm.") and (address is None or reader.module.globals[address.name].kind == FUNCTION):
            raise reader.error("an intrinsic can only be called")
        if address is None:
            raise reader.error(f"{describe(token)} is not defined")
        return address
    elif token == "zeroinitializer" or (token == "null" and type is PTR) or (token == "none" and type is TOKEN):
        return Value(ZERO, type)
    return Value(UNDEF, type) if token == "undef" or token == "poison" else None


def _read_compound(reader: Reader, type: Type) -> Value:
    start = reader.at
    token = reader.peek()
    reader.descend()
    if token.startswith('c"'):
        value = _read_bytes(reader, type)
    elif token == "[" or token == "{" or token == "<":
        value = _read_aggregate(reader, type)
    elif token == "splat" and type.kind == VECTOR:
        reader.at += 1
        reader.expect("(")
        value = Value(AGGREGATE, type)
        value.elements = [_read_element(reader, type.element)] * type.count
        reader.expect(")")
    elif token == "blockaddress":
        value = _read_block_address(reader)
    elif token == "dso_local_equivalent" or token == "no_cfi":
        reader.at += 1
        value = read_constant(reader, PTR)
    else:
        value = _read_expression(reader, type)
    reader.depth -= 1
    if value.type is not type:
        raise reader.error_at(start, f"this constant has type {value.type.name}, not {type.name}")
    return value


def _read_bytes(reader: Reader, type: Type) -> Value:
    value = Value(values.BYTES, type)
    value.data = reader.string("c").encode("latin-1", "replace")
    if type.kind != ARRAY or type.element is not I8 or type.count != len(value.data):
        raise reader.error_at(reader.at - 1, f"this string has type [{len(value.data)} x i8], not {type.name}")
    return value


def _read_element(reader: Reader, type: Type) -> Value:
    start = reader.at
    written = read_type(reader)
    if written is not type:
        raise reader.error_at(start, f"expected an element of type {type.name}, found {written.name}")
    return read_constant(reader, type)


def _read_aggregate(reader: Reader, type: Type) -> Value:
    start = reader.at
    kind = STRUCT if starts_struct(reader) else ARRAY if reader.peek() == "[" else VECTOR
    packed = kind == STRUCT and reader.accept("<")
    if kind != type.kind or packed != type.packed or type.is_scalable:
        raise reader.error_at(start, f"these brackets do not suit a constant of type {type.name}")
    reader.at += 1
    closer = "}" if kind == STRUCT else "]" if kind == ARRAY else ">"
    count = len(type.fields) if kind == STRUCT else type.count
    elements: list[Value] = []
    while reader.more(closer, not elements):
        if len(elements) == count:
            raise reader.error(f"too many elements for {type.name}")
        elements.append(_read_element(reader, type.fields[len(elements)] if kind == STRUCT else type.element))
    if len(elements) < count:
        raise reader.error_at(reader.at - 1, f"too few elements for {type.name}")
    if packed:
        reader.expect(">")
    value = Value(AGGREGATE, type)
    value.elements = elements
    return value


def _read_block_address(reader: Reader) -> Value:
    reader.at += 1
    reader.expect("(")
    function = reader.module.globals.get(global_name(reader.peek())) if reader.starts_with(ord("@")) else None
    if function is None or function.kind != FUNCTION or not function.defined:
        raise reader.expected("a function that this module defines")
    reader.at += 1
    reader.expect(",")
    if name_of(reader.peek()) not in reader.module.address_taken.get(function.name, set()):
        raise reader.expected("a block")
    value = Value(values.BLOCK_ADDRESS, PTR, 0, function.name)
    value.text = name_of(reader.take())
    reader.expect(")")
    return value


def _read_expression(reader: Reader, type: Type) -> Value:
    position = reader.base + reader.at
    opcode = reader.peek()
    if opcode == "getelementptr":
        return _read_address(reader)
    if opcode in CASTS:
        return _read_cast(reader)
    value = Value(EXPRESSION, type, 0, opcode)
    if opcode in INTEGER_BINARY or opcode in FLOAT_BINARY or opcode in COMPARISONS:
        reader.at += 1
        read_flags(reader, INTEGER_BINARY.get(opcode, operations.NO_FLAGS))
        if opcode in COMPARISONS:
            value.text = operations.read_predicate(reader, opcode)
        left, right = value.elements = _read_operands(reader, 2)
        require_type(right, left.type, position)
        if opcode in COMPARISONS:
            value.type = operations.comparison_type(opcode, left.type, position)
        else:
            kind = FLOAT if opcode in FLOAT_BINARY else INTEGER
            value.type = operations.arithmetic_type(opcode, left.type, kind, position)
    elif opcode in LISTED and opcode != "freeze":
        reader.at += 1
        value.elements = _read_operands(reader, LISTED[opcode])
        value.type = operations.listed_type(opcode, value.elements, position)
    elif opcode == "extractvalue" or opcode == "insertvalue":
        reader.at += 1
        operands = _read_operands(reader, 1 if opcode == "extractvalue" else 2, close=False)
        indices: list[int] = []
        while reader.more(")", False):
            indices.append(reader.number())
        value.type = operations.member_type(opcode, operands, indices, position)
        value.elements = operands + [Value(NUMBER, I32, index) for index in indices]
    elif opcode == "addrspacecast":
        raise reader.error("address spaces other than 0 are not supported")
    else:
        raise reader.expected(f"a {'constant' if opcode.startswith('%') else 'value'} of type {type.name}")
    return value


def _read_operands(reader: Reader, count: int, close: bool = True) -> list[Value]:
    reader.expect("(")
    operands = [read_typed_constant(reader)]
    while len(operands) < count:
        reader.expect(",")
        operands.append(read_typed_constant(reader))
    if close:
        reader.expect(")")
    return operands


def _read_cast(reader: Reader) -> Value:
    position = reader.base + reader.at
    opcode = reader.take()
    operand = _read_operands(reader, 1, close=False)[0]
    reader.expect("to")
    type = operations.cast_type(opcode, operand.type, read_type(reader), position)
    reader.expect(")")
    if type is operand.type:  # between typed pointers
        return operand
    value = Value(EXPRESSION, type, 0, opcode)
    value.elements = [operand]
    return value


def _read_address(reader: Reader) -> Value:
    position = reader.base + reader.at
    reader.at += 1
    read_flags(reader, operations.ADDRESS_FLAGS)
    if reader.accept("inrange"):
        reader.skip_group()
    reader.expect("(")
    source = read_type(reader)
    reader.expect(",")
    operands: list[Value] = [read_typed_constant(reader)]
    while reader.more(")", False):
        reader.accept("inrange")
        operands.append(read_typed_constant(reader))
    value = Value(EXPRESSION, operations.address_type(source, operands, position), 0, "getelementptr")
    value.elements = operands
    value.source_type = source
    return value
