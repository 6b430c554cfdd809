"""Calls what ctypes cannot describe: wide and odd integers, aggregates, vectors, `byval`, and other conventions.

The arguments are packed into one record. An adapter, compiled for the purpose, loads them, calls the function as the
IR would, and stores the result behind them.
"""

from __future__ import annotations

import ctypes
import operator
import struct
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from backsaw.host.functions import Compiled
from backsaw.host.pointers import address_of
from backsaw.ir.types import ARRAY, F16, F32, F64, I1, INTEGER, PTR, STRUCT, VECTOR, VOID, Type

if TYPE_CHECKING:
    from backsaw.ir.code import Attributes
    from backsaw.ir.layout import DataLayout
    from backsaw.ir.module import Global

ADAPTER = "adapter"
_FLOATS = {F16: "e", F32: "f", F64: "d"}
_LONG_DOUBLES = ("x86_fp80", "fp128")  # Python has no such number, so the adapter converts from and to double


def _spell(type: Type) -> str:
    """Without the names of structs, which the adapter's module does not have."""
    if type.kind == ARRAY:
        return f"[{type.count} x {_spell(type.element)}]"
    if type.kind == STRUCT:
        fields = "{" + ", ".join(map(_spell, type.fields)) + "}"
        return f"<{fields}>" if type.packed else fields
    return type.name


def _spell_attributes(attributes: Attributes) -> str:
    words = [attributes.extension, "sret(i8)" * attributes.sret, "nest" * attributes.nest, "inreg" * attributes.inreg]
    if attributes.byval is not None:
        words.append(f"byval({_spell(attributes.byval)})" + f" align {attributes.align}" * (attributes.align > 0))
    if attributes.stack_align:
        words.append(f"alignstack({attributes.stack_align})")
    return " ".join(words)


def _stored(type: Type) -> Type:
    return F64 if type.name in _LONG_DOUBLES else type


def _check(type: Type) -> None:
    if type.kind == STRUCT:
        for field in type.fields:
            _check(field)
    elif type.kind == ARRAY or (type.kind == VECTOR and type.element.bits % 8 == 0):
        _check(type.element)
    elif not (type.kind == INTEGER or type is PTR or type is VOID or type in _FLOATS):
        raise TypeError(f"Python has no value for the type {type.name}; pass it through a pointer")


class AdaptedFunction(Compiled):
    def __init__(self, source: Global, address: int, layout: DataLayout, load: Callable[[str], Any]) -> None:
        """`load` compiles the adapter's IR, and gives it as a function."""
        self._as_parameter_ = ctypes.c_void_p(address)
        self._source = source
        self._layout = layout
        self._load = load
        self._adapter: Any = None
        self._types = [_stored(type) for type in [*source.type.fields, source.type.element]]
        self._offsets = [0]
        for type in self._types:
            self._offsets.append(self._offsets[-1] + (0 if type is VOID else layout.size_of(type)))

    def _adapter_ir(self) -> str:
        source, result = self._source, self._source.type.element
        lines, arguments = [f"define void @{ADAPTER}(ptr %callee, ptr %record) {{"], []
        for number, offset in enumerate(self._offsets[:-1]):
            lines.append(f"%at{number} = getelementptr i8, ptr %record, i64 {offset}")
        for number, (type, attributes) in enumerate(zip(source.type.fields, source.parameters, strict=True)):
            value = f"%given{number}"
            lines.append(f"{value} = load {_spell(_stored(type))}, ptr %at{number}, align 1")
            if _stored(type) is not type:
                lines.append(f"{value}.long = fpext double {value} to {type.name}")
                value += ".long"
            arguments.append(f"{_spell(type)} {_spell_attributes(attributes)} {value}")
        parameters = ", ".join([*map(_spell, source.type.fields), *["..."] * source.type.variadic])
        call = f"call {source.convention} {_spell_attributes(source.result)} {_spell(result)} ({parameters})"
        call += f" %callee({', '.join(arguments)})"
        if result is VOID:
            return "\n".join([*lines, call, "ret void", "}"])
        if _stored(result) is not result:
            lines.append(f"%long = {call}")
            call = f"fptrunc {result.name} %long to double"
        store = f"store {_spell(_stored(result))} %result, ptr %at{len(arguments)}, align 1"
        return "\n".join([*lines, f"%result = {call}", store, "ret void", "}"])

    def _members(self, type: Type) -> list[tuple[Type, int]]:
        if type.kind == STRUCT:
            return list(zip(type.fields, self._layout.offsets(type), strict=True))
        step = self._layout.size_of(type.element) if type.kind == ARRAY else self._layout.store_size(type.element)
        return [(type.element, index * step) for index in range(type.count)]

    def _pack(self, record: bytearray, offset: int, type: Type, value: Any, kept: list[object]) -> None:
        if type is PTR:
            struct.pack_into("Q", record, offset, address_of(value, kept))
        elif type in _FLOATS:
            struct.pack_into(_FLOATS[type], record, offset, value)
        elif type.kind == INTEGER:
            size = self._layout.store_size(type)
            record[offset : offset + size] = (operator.index(value) % (1 << type.bits)).to_bytes(size, "little")
        else:
            members = self._members(type)
            if len(value) != len(members):
                raise TypeError(f"{type.name} takes {len(members)} values, not {len(value)}")
            for (member, start), item in zip(members, value, strict=True):
                self._pack(record, offset + start, member, item, kept)

    def _unpack(self, record: bytearray, offset: int, type: Type, is_signed: bool = True) -> Any:
        if type is PTR:
            return struct.unpack_from("Q", record, offset)[0] or None
        if type in _FLOATS:
            return struct.unpack_from(_FLOATS[type], record, offset)[0]
        if type.kind != INTEGER:
            return tuple(self._unpack(record, offset + start, member) for member, start in self._members(type))
        number = int.from_bytes(record[offset : offset + self._layout.store_size(type)], "little") % (1 << type.bits)
        return bool(number) if type is I1 else number - (is_signed and number >> type.bits - 1 << type.bits)

    def __call__(self, *arguments: Any) -> Any:
        if self._adapter is None:
            for type in self._types:
                _check(type)
            self._adapter = self._load(self._adapter_ir())
        *parameters, result = self._types
        if len(arguments) != len(parameters):
            raise self.wrong_count(len(parameters), len(arguments))
        record = bytearray(self._offsets[-1])
        kept: list[object] = []
        for number, (offset, type, value) in enumerate(zip(self._offsets, parameters, arguments, strict=False), 1):
            try:
                self._pack(record, offset, type, value, kept)
            except (TypeError, OverflowError, struct.error) as error:
                raise ctypes.ArgumentError(f"argument {number}: {error}") from None
        self._adapter(self._as_parameter_, record)
        if result is VOID:
            return None
        return self._unpack(record, self._offsets[-2], result, self._source.result.extension != "zeroext")
