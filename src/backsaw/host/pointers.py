"""What Python may give where code takes a pointer."""

from __future__ import annotations

import ctypes
from _ctypes import CFuncPtr
from ctypes import c_int, c_void_p
from numbers import Integral
from typing import Any

# These hold an address. Any other ctypes object stands for its own.
_ADDRESSES: tuple[type, ...] = (c_void_p, ctypes.c_char_p, ctypes.c_wchar_p, ctypes._Pointer, CFuncPtr)
_ADDRESSES += (type(ctypes.byref(c_int())), type(None))
_NoBytes = ctypes.c_char * 0
_View = c_void_p * 11  # room for a Py_buffer, which begins with the address
_ANY_CONTIGUOUS = 0x98
_get_buffer = ctypes.PYFUNCTYPE(c_int, ctypes.py_object, c_void_p, c_int)(("PyObject_GetBuffer", ctypes.pythonapi))
_release_buffer = ctypes.PYFUNCTYPE(None, c_void_p)(("PyBuffer_Release", ctypes.pythonapi))


class Pointer(c_void_p):
    """As a parameter's type. A buffer is not copied, and cannot be resized while the result of `from_param` lives."""

    view: memoryview

    @classmethod
    def from_param(cls, value: Any) -> Any:
        if type(value) is int:
            return c_void_p(value)
        if isinstance(value, _ADDRESSES):
            return value
        if hasattr(value, "_as_parameter_"):
            return cls.from_param(value._as_parameter_)
        try:
            view = memoryview(value)
        except TypeError:
            if isinstance(value, Integral):
                return c_void_p(int(value))
            raise TypeError(f"a pointer takes an integer, a ctypes object or a buffer, not {_kind(value)}") from None
        if view.readonly and isinstance(value, Integral):  # one of NumPy's
            return c_void_p(int(value))
        if not view.readonly and view.c_contiguous:
            return _NoBytes.from_buffer(view)
        if not view.contiguous:
            raise TypeError(f"a pointer takes only a contiguous buffer, and this {_kind(value)} has gaps")
        described = _View()
        _get_buffer(view, described, _ANY_CONTIGUOUS)
        pointer = cls(described[0])
        _release_buffer(described)
        pointer.view = view
        return pointer


def _kind(value: object) -> str:
    return type(value).__name__


def address_of(value: object, kept: list[object]) -> int:
    """It is good for as long as `kept` lives."""
    pointer = Pointer.from_param(value)
    kept += [value, pointer]
    # Given a ctypes object, `cast` would tie it into a cycle.
    return ctypes.memmove(pointer, 0, 0) or 0
