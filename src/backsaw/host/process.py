"""The routines and variables that this process offers to compiled code, and those that loading it calls."""

from __future__ import annotations

import ctypes
from collections.abc import Callable
from contextlib import suppress
from ctypes import c_char_p, c_int, c_size_t, c_void_p
from functools import cache
from typing import Any

_PROCESS = ctypes.CDLL(None, use_errno=True)
# Code generation calls on these by itself, and Python need not have loaded them.
_RUNTIMES = ["libm.so.6", "libgcc_s.so.1", "libatomic.so.1"]


def _declare(library: ctypes.CDLL, name: str, result: Any, *parameters: Any) -> Callable[..., Any]:
    routine = library[name]
    routine.restype, routine.argtypes = result, parameters
    return routine


mprotect = _declare(_PROCESS, "mprotect", c_int, c_void_p, c_size_t, c_int)
at_unload = _declare(_PROCESS, "__cxa_atexit", c_int, c_void_p, c_void_p, c_void_p)
run_at_unload = _declare(_PROCESS, "__cxa_finalize", None, c_void_p)
keep_for_good = _declare(ctypes.pythonapi, "Py_IncRef", None, ctypes.py_object)
_dlsym = _declare(_PROCESS, "dlsym", c_void_p, c_void_p, c_char_p)

_GCC = ctypes.CDLL("libgcc_s.so.1")
clear_cache = _declare(_GCC, "__clear_cache", None, c_void_p, c_void_p)
register_frames = _declare(_GCC, "__register_frame", None, c_void_p)
thread_local_address = _declare(_GCC, "__emutls_get_address", c_void_p, c_void_p)
deregister_frames = _declare(_GCC, "__deregister_frame", None, c_void_p)


@cache
def _runtime(name: str) -> int | None:
    with suppress(OSError):
        return ctypes.CDLL(name)._handle
    return None


def is_traced() -> bool:
    """Whether a debugger is attached."""
    with suppress(OSError), open("/proc/self/status", "rb", buffering=0) as status:
        return b"\nTracerPid:\t0\n" not in status.read(4096)
    return False


def find(name: bytes) -> int | None:
    address: int | None = _dlsym(None, name)
    for runtime in _RUNTIMES:
        address = address or _dlsym(_runtime(runtime), name)
    return address
