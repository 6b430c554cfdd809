"""Makes a Python callable of a compiled function, typed from its IR."""

from __future__ import annotations

import ctypes
from _ctypes import FUNCFLAG_CDECL, CFuncPtr
from functools import lru_cache
from typing import TYPE_CHECKING, Any, cast

from backsaw.host.pointers import Pointer
from backsaw.ir.types import F32, F64, I1, I8, I16, I32, I64, PTR, VOID, Type

if TYPE_CHECKING:
    from backsaw.host.memory import Memory
    from backsaw.ir.code import Attributes
    from backsaw.ir.module import Global

_SIGNED = {I8: ctypes.c_int8, I16: ctypes.c_int16, I32: ctypes.c_int32, I64: ctypes.c_int64}
_UNSIGNED = {I8: ctypes.c_uint8, I16: ctypes.c_uint16, I32: ctypes.c_uint32, I64: ctypes.c_uint64}
_OTHERS = {I1: ctypes.c_bool, F32: ctypes.c_float, F64: ctypes.c_double, PTR: ctypes.c_void_p, VOID: None}
_call = CFuncPtr.__call__


class Compiled:
    """A function of loaded code, which it keeps there."""

    __name__: str
    memory: Memory

    def wrong_count(self, wanted: int, given: int) -> TypeError:
        return TypeError(f"{self.__name__}() takes {wanted} argument{'s' * (wanted != 1)}, not {given}")

    def __repr__(self) -> str:
        return f"<compiled function {self.__name__}>"


def _is_plain(type: Type, attributes: Attributes) -> bool:
    if attributes.byval or attributes.sret or attributes.nest or attributes.inreg or attributes.stack_align:
        return False
    return type in _SIGNED or (type in _OTHERS and attributes.extension != "signext")


def _ctype(type: Type, attributes: Attributes) -> Any:
    integers: dict[Type, Any] = _UNSIGNED if attributes.extension == "zeroext" else _SIGNED
    return integers.get(type) or _OTHERS[type]


@lru_cache(maxsize=256)
def _prototype(result: Any, parameters: tuple[Any, ...], is_variadic: bool) -> Any:
    count = len(parameters)

    class Function(Compiled, CFuncPtr):
        _flags_ = FUNCFLAG_CDECL
        _restype_ = result
        _argtypes_ = parameters

        def __call__(self, *arguments: Any) -> Any:
            if len(arguments) != count and not (is_variadic and len(arguments) > count):  # ctypes takes any surplus
                raise self.wrong_count(count, len(arguments))
            return _call(self, *arguments)

    return Function


def direct_function(source: Global, address: int) -> Compiled | None:
    """A ctypes function, if ctypes can say how it is called."""
    parameters = list(zip(source.type.fields, source.parameters, strict=True))
    if source.convention or not all(_is_plain(*each) for each in [(source.type.element, source.result), *parameters]):
        return None
    types = tuple(Pointer if type is PTR else _ctype(type, attributes) for type, attributes in parameters)
    has_stray_bits = source.type.element is I1 and not source.result.extension
    result = ctypes.c_uint8 if has_stray_bits else _ctype(source.type.element, source.result)
    function = _prototype(result, types, source.type.variadic)(address)
    if has_stray_bits:
        function.errcheck = _lowest_bit
    return cast(Compiled, function)


def _lowest_bit(result: int, function: object, arguments: object) -> bool:
    return result & 1 == 1
