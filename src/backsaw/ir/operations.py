"""The operations that instructions and constant expressions share: their keywords and their typing rules.

A rule gives the result's type, or raises an error at `position`.
"""

from __future__ import annotations

from typing import Final

from backsaw.ir import code
from backsaw.ir.lexer import ParseError
from backsaw.ir.reader import Reader
from backsaw.ir.types import ARRAY, FLOAT, I1, I32, INTEGER, POINTER, PTR, STRUCT, VECTOR, Type, shaped_like
from backsaw.ir.values import AGGREGATE, NUMBER, UNDEF, ZERO, Value

NO_FLAGS: Final[dict[str, int]] = {}
WRAP_FLAGS: Final = {"nsw": code.NSW, "nuw": code.NUW}
ADDRESS_FLAGS: Final = {"inbounds": code.INBOUNDS, "nuw": code.NUW, "nusw": 0}
FLOAT_FLAGS: Final = {
    "fast": code.CONTRACT | code.NO_NANS | code.REASSOCIATE,
    "contract": code.CONTRACT,
    "nnan": code.NO_NANS,
    "reassoc": code.REASSOCIATE,
    **dict.fromkeys(["ninf", "nsz", "arcp", "afn"], 0),
}

# Each opcode, and the flags that it takes.
INTEGER_BINARY: Final = {
    **dict.fromkeys(["add", "sub", "mul", "shl"], WRAP_FLAGS),
    **{opcode: {"exact": code.EXACT} for opcode in ["udiv", "sdiv", "lshr", "ashr"]},
    **dict.fromkeys(["urem", "srem", "and", "xor"], NO_FLAGS),
    "or": {"disjoint": code.DISJOINT},
}
FLOAT_BINARY: Final = dict.fromkeys(["fadd", "fsub", "fmul", "fdiv", "frem"], FLOAT_FLAGS)
COMPARISONS: Final = {"icmp": {"samesign": code.SAMESIGN}, "fcmp": FLOAT_FLAGS}
CASTS: Final = {
    "trunc": WRAP_FLAGS,
    **{opcode: {"nneg": code.NNEG} for opcode in ["zext", "uitofp"]},
    **dict.fromkeys(["fptrunc", "fpext"], FLOAT_FLAGS),
    **dict.fromkeys(["sext", "sitofp", "fptoui", "fptosi", "ptrtoint", "ptrtoaddr", "inttoptr", "bitcast"], NO_FLAGS),
}
# Each opcode whose operands are a plain list, and their number.
LISTED: Final = {"fneg": 1, "freeze": 1, "select": 3, "extractelement": 2, "insertelement": 3, "shufflevector": 3}

_INTEGER_PREDICATES: Final = {"eq", "ne", "ugt", "uge", "ult", "ule", "sgt", "sge", "slt", "sle"}
_FLOAT_PREDICATES: Final = {"false", "true", "ord", "uno"} | {
    order + relation for order in "ou" for relation in ["eq", "ne", "gt", "ge", "lt", "le"]
}
# The kinds that a cast goes from and to, and whether it must widen (1) or narrow (-1).
_CAST_RULES: Final = {
    "trunc": (INTEGER, INTEGER, -1),
    "zext": (INTEGER, INTEGER, 1),
    "sext": (INTEGER, INTEGER, 1),
    "fptrunc": (FLOAT, FLOAT, -1),
    "fpext": (FLOAT, FLOAT, 1),
    "uitofp": (INTEGER, FLOAT, 0),
    "sitofp": (INTEGER, FLOAT, 0),
    "fptoui": (FLOAT, INTEGER, 0),
    "fptosi": (FLOAT, INTEGER, 0),
    "ptrtoint": (POINTER, INTEGER, 0),
    "ptrtoaddr": (POINTER, INTEGER, 0),
    "inttoptr": (INTEGER, POINTER, 0),
}


def read_flags(reader: Reader, allowed: dict[str, int]) -> int:
    flags = 0
    while reader.tokens[reader.at] in allowed:
        flags |= allowed[reader.take()]
    return flags


def read_predicate(reader: Reader, opcode: str) -> str:
    if reader.peek() not in (_INTEGER_PREDICATES if opcode == "icmp" else _FLOAT_PREDICATES):
        raise reader.expected(f"a predicate of {opcode}")
    return reader.take()


def scalar(type: Type) -> Type:
    return type.element if type.kind == VECTOR else type


def lanes(type: Type) -> int:
    """Negative for a scalable vector."""
    return -type.count if type.is_scalable else type.count if type.kind == VECTOR else 0


def arithmetic_type(opcode: str, type: Type, kind: int, position: int) -> Type:
    if scalar(type).kind != kind:
        raise ParseError(position, f"{opcode} needs {'integers' if kind == INTEGER else 'floats'}, not {type.name}")
    return type


def comparison_type(opcode: str, type: Type, position: int) -> Type:
    kind = scalar(type).kind
    if not (kind == FLOAT if opcode == "fcmp" else kind == INTEGER or kind == POINTER):
        raise ParseError(position, f"{opcode} cannot compare {type.name}")
    return shaped_like(type, I1)


def cast_type(opcode: str, source: Type, result: Type, position: int) -> Type:
    if opcode != "bitcast":
        source_kind, result_kind, growth = _CAST_RULES[opcode]
        valid = scalar(source).kind == source_kind and scalar(result).kind == result_kind
        valid = valid and lanes(source) == lanes(result) and (growth == 0 or (result.bits - source.bits) * growth > 0)
    elif scalar(source) is PTR:
        valid = scalar(result) is PTR and (lanes(source) or 1) == (lanes(result) or 1)
    else:
        valid = source.bits > 0 and source.bits == result.bits and source.is_scalable == result.is_scalable
    if not valid:
        raise ParseError(position, f"cannot {opcode} {source.name} to {result.name}")
    return result


def address_type(source: Type, operands: list[Value], position: int) -> Type:
    """Of a getelementptr."""
    result = operands[0].type
    if scalar(result) is not PTR:
        raise ParseError(position, f"getelementptr needs a pointer, not {result.name}")
    if len(operands) > 1 and not source.sized:
        raise ParseError(position, f"type {source.name} has no size")
    for place in range(1, len(operands)):
        index = operands[place]
        if scalar(index.type).kind != INTEGER:
            raise ParseError(position, f"an index must be an integer, not {index.type.name}")
        if index.type.kind == VECTOR:
            if result is not PTR and lanes(result) != lanes(index.type):
                raise ParseError(position, "the vectors of a getelementptr must have the same length")
            result = shaped_like(index.type, PTR)
        if place == 1:
            continue
        if source.kind == STRUCT:
            field = _field_number(index)
            if not 0 <= field < len(source.fields):
                raise ParseError(position, f"an index into {source.name} must be the i32 number of a field")
            source = source.fields[field]
        elif source.kind == ARRAY or source.kind == VECTOR:
            source = source.element
        else:
            raise ParseError(position, f"cannot index into {source.name}")
    return result


def _field_number(index: Value) -> int:
    if scalar(index.type) is not I32:
        return -1
    if index.kind == AGGREGATE:
        numbers = {_field_number(lane) for lane in index.elements}
        return numbers.pop() if len(numbers) == 1 else -1
    return index.number if index.kind == NUMBER or index.kind == ZERO else -1


def member_type(opcode: str, operands: list[Value], indices: list[int], position: int) -> Type:
    """Of an extractvalue or an insertvalue."""
    type = operands[0].type
    if not indices:
        raise ParseError(position, f"{opcode} needs an index")
    for index in indices:
        if type.kind == STRUCT and index < len(type.fields):
            type = type.fields[index]
        elif type.kind == ARRAY and index < type.count:
            type = type.element
        else:
            raise ParseError(position, f"{type.name} has no member {index}")
    if opcode == "extractvalue":
        return type
    require_type(operands[1], type, position)
    return operands[0].type


def listed_type(opcode: str, operands: list[Value], position: int) -> Type:
    first = operands[0].type
    if opcode == "select":
        require_type(operands[2], operands[1].type, position)
        if first is not I1:
            require_type(operands[0], shaped_like(operands[1].type, I1), position)
        return operands[1].type
    if opcode == "freeze":
        return first
    if opcode == "fneg":
        return arithmetic_type(opcode, first, FLOAT, position)
    if first.kind != VECTOR:
        raise ParseError(position, f"{opcode} needs a vector, not {first.name}")
    last = operands[-1]
    if opcode == "shufflevector":
        require_type(operands[1], first, position)
        if not _is_mask(last, 2 * first.count):
            raise ParseError(position, f"the mask must be a constant vector of i32, each below {2 * first.count}")
        if first.is_scalable != last.type.is_scalable or (first.is_scalable and not last.is_all_zeros):
            raise ParseError(position, "a scalable vector is shuffled by a scalable mask of zeros")
        return shaped_like(last.type, first.element)
    if last.type.kind != INTEGER:
        raise ParseError(position, f"an index must be an integer, not {last.type.name}")
    if opcode == "extractelement":
        return first.element
    require_type(operands[1], first.element, position)
    return first


def _is_mask(mask: Value, limit: int) -> bool:
    if mask.type.kind != VECTOR or mask.type.element is not I32:
        return False
    if mask.kind != AGGREGATE:
        return mask.kind == ZERO or mask.kind == UNDEF
    return all(lane.kind == UNDEF or (lane.kind == NUMBER and lane.number < limit) for lane in mask.elements)


def require_type(value: Value, type: Type, position: int) -> None:
    if value.type is not type:
        raise ParseError(position, f"expected an operand of type {type.name}, found {value.type.name}")
