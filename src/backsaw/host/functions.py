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
# By the extension that the IR asks for, and the type.
_PARAMETERS: dict[str, dict[Type, Any]] = {
    "": {**_SIGNED, I1: ctypes.c_bool, F32: ctypes.c_float, F64: ctypes.c_double, PTR: Pointer},
    "signext": _SIGNED,
    "zeroext": {**_UNSIGNED, I1: ctypes.c_bool},
}
_RESULTS = {**_PARAMETERS, "": {**_PARAMETERS[""], I1: ctypes.c_uint8, PTR: ctypes.c_void_p, VOID: None}}
_call = CFuncPtr.__call__


class Compiled:
    """A function of loaded code, which it keeps there."""

    __name__: str
    memory: Memory

    def wrong_count(self, wanted: int, given: int) -> TypeError:
        return TypeError(f"{self.__name__}() takes {wanted} argument{'s' * (wanted != 1)}, not {given}")

    def __repr__(self) -> str:
        return f"<compiled function {self.__name__}>"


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
    result, results = source.type.element, _RESULTS[source.result.extension]
    parameters = [
        None if _has_own_place(how) else _PARAMETERS[how.extension].get(type)
        for type, how in zip(source.type.fields, source.parameters, strict=True)
    ]
    if source.convention or result not in results or None in parameters:
        return None
    function = _prototype(results[result], tuple(parameters), source.type.variadic)(address)
    if result is I1 and not source.result.extension:  # its other bits may hold anything
        function.errcheck = _lowest_bit
    return cast(Compiled, function)


def _has_own_place(how: Attributes) -> bool:
    return bool(how.byval or how.sret or how.nest or how.inreg or how.stack_align)


def _lowest_bit(result: int, function: object, arguments: object) -> bool:
    return result & 1 == 1
