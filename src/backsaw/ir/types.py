"""Types, shared by LLVM IR and machine IR. Equal types are one object, so compare them with `is`."""

from __future__ import annotations

from typing import Final, final

VOID_KIND: Final = 0
INTEGER: Final = 1
FLOAT: Final = 2
POINTER: Final = 3
VECTOR: Final = 4
ARRAY: Final = 5
STRUCT: Final = 6
FUNCTION: Final = 7
OPAQUE: Final = 8  # label, metadata, token, and structs without a body


@final
class Type:
    """Scalars and vectors are shared by the process; the parser interns the rest for each module."""

    def __init__(self, kind: int, name: str, bits: int = 0) -> None:
        self.kind = kind
        self.name = name  # as LLVM spells it
        self.bits = bits  # of an integer, a float, or a vector of them
        self.count = 0  # of a vector or an array
        self.is_scalable = False  # a vector with a multiple of `count` and `bits`, which only the processor knows
        self.inner: Type | None = None
        self.fields: list[Type] = []  # a struct's fields, a function's parameters
        self.packed = False
        self.variadic = False
        self.sized = kind != VOID_KIND and kind < FUNCTION  # false too for an aggregate with an opaque part
        self.depth = 0  # how deep aggregates nest in it, once the parser has measured that
        self.members = 0  # and how many members it has, at all depths

    @property
    def element(self) -> Type:
        """A vector's or array's element, a function's result; any other type is its own."""
        return self.inner or self

    @property
    def is_aggregate(self) -> bool:
        return self.kind == ARRAY or self.kind == STRUCT

    def __repr__(self) -> str:
        return self.name


_integers: Final[dict[int, Type]] = {}
_vectors: Final[dict[tuple[int, Type], Type]] = {}  # a scalable one's count is negative here


def integer(bits: int) -> Type:
    return _integers.get(bits) or _integers.setdefault(bits, Type(INTEGER, f"i{bits}", bits))


def vector(count: int, element: Type, is_scalable: bool = False) -> Type:
    key = (-count if is_scalable else count, element)
    known = _vectors.get(key)
    if known is not None:
        return known
    made = Type(VECTOR, f"<{'vscale x ' if is_scalable else ''}{count} x {element.name}>", count * element.bits)
    made.is_scalable = is_scalable
    made.count = count
    made.inner = element
    return _vectors.setdefault(key, made)


def is_tuple(type: Type) -> bool:
    """Whether it is RISC-V's tuple of scalable vectors, which is a struct in all but its name."""
    return type.name.startswith("target(")


def has_scalable(type: Type) -> bool:
    """Whether it is a scalable vector, or an aggregate with one."""
    if type.kind == ARRAY:
        return has_scalable(type.element)
    return any([has_scalable(field) for field in type.fields]) if type.kind == STRUCT else type.is_scalable


def shaped_like(shape: Type, element: Type) -> Type:
    """`element`, or a vector of it if `shape` is one."""
    return vector(shape.count, element, shape.is_scalable) if shape.kind == VECTOR else element


VOID: Final = Type(VOID_KIND, "void")
PTR: Final = Type(POINTER, "ptr")
LABEL: Final = Type(OPAQUE, "label")
METADATA: Final = Type(OPAQUE, "metadata")
TOKEN: Final = Type(OPAQUE, "token")
I1: Final = integer(1)
I8: Final = integer(8)
I16: Final = integer(16)
I32: Final = integer(32)
I64: Final = integer(64)
I128: Final = integer(128)
F16: Final = Type(FLOAT, "half", 16)
BF16: Final = Type(FLOAT, "bfloat", 16)
F32: Final = Type(FLOAT, "float", 32)
F64: Final = Type(FLOAT, "double", 64)
F80: Final = Type(FLOAT, "x86_fp80", 80)
F128: Final = Type(FLOAT, "fp128", 128)
DOUBLE_DOUBLE: Final = Type(FLOAT, "ppc_fp128", 128)
