"""Shows loaded code to a debugger, through gdb's JIT interface.

A debugger looks for two symbols in the process: a list of object files, and a function to break on when that changes.
Python has neither, so they come from a tiny shared library that is made in memory.
"""

from __future__ import annotations

import ctypes
import os
import struct
import threading
from ctypes import c_char_p, c_uint32, c_uint64, c_void_p
from functools import cache

_FUNCTION, _LIST = b"__jit_debug_register_code", b"__jit_debug_descriptor"
_ADDED, _REMOVED = 1, 2
_PAGE = 0x10000  # the largest of any host


class _Entry(ctypes.Structure):
    _fields_ = (("next", c_void_p), ("previous", c_void_p), ("file", c_char_p), ("size", c_uint64))


class _Descriptor(ctypes.Structure):
    _fields_ = (("version", c_uint32), ("action", c_uint32), ("changed", c_void_p), ("first", c_void_p))


def _library(machine: int, leaving: bytes) -> bytes:
    """A 64-bit little-endian ELF file. `leaving` is the code of a function that only returns."""
    text, table, names, hashes, headers, data = 0x140, 0x180, 0x200, 0x280, 0x300, 0x500
    strings = b"\0".join([b"", _FUNCTION, _LIST, b".text", b".data", b".dynsym", b".dynstr", b""])
    dynamic = struct.pack("<12Q", 4, hashes, 5, names, 6, table, 10, len(strings), 11, 24, 0, 0)
    variables = bytes(_Descriptor(1)) + dynamic
    segments = [
        (1, 5, 0, 0, data, _PAGE),  # code and tables
        (1, 6, data, _PAGE + data, len(variables), _PAGE),
        (2, 6, data + 24, _PAGE + data + 24, len(dynamic), 8),
        (0x6474E551, 6, 0, 0, 0, 16),  # the stack need not be executable
    ]
    sections = [
        (b"", 0, 0, 0, 0, 0, 0, 0, 0, 0),
        (b".text", 1, 6, text, text, len(leaving), 0, 0, 16, 0),
        (b".data", 1, 3, _PAGE + data, data, 24, 0, 0, 8, 0),
        (b".dynsym", 11, 2, table, table, 72, 4, 1, 8, 24),
        (b".dynstr", 3, 2, names, names, len(strings), 0, 0, 1, 0),
    ]
    symbols = [(_FUNCTION, 0x12, 0, 1, text, len(leaving)), (_LIST, 0x11, 0, 2, _PAGE + data, 24)]
    sizes = (64, 56, len(segments), 64, len(sections), len(sections) - 1)
    parts = {
        0: struct.pack("<16sHHIQQQI6H", b"\x7fELF\2\1\1", 3, machine, 1, 0, 64, headers, 0, *sizes),
        64: b"".join(struct.pack("<II6Q", *each[:4], *each[3:5], *each[4:]) for each in segments),
        text: leaving,
        table + 24: b"".join(struct.pack("<IBBHQQ", strings.index(name), *rest) for name, *rest in symbols),
        names: strings,
        hashes: struct.pack("<6I", 1, 3, 1, 0, 2, 0),  # one chain
        headers: b"".join(struct.pack("<IIQQQQIIQQ", strings.index(name), *rest) for name, *rest in sections),
        data: variables,
    }
    file = b""
    for offset, part in parts.items():
        file = file.ljust(offset, b"\0") + part
    return file


class _Interface:
    def __init__(self, machine: int, leaving: bytes) -> None:
        file = os.memfd_create("backsaw-jit")  # it stays open, for a debugger that attaches later
        os.write(file, _library(machine, leaving))
        library = ctypes.PyDLL(f"/proc/{os.getpid()}/fd/{file}")  # to the debugger, "self" would be itself
        self._tell = library[_FUNCTION.decode()]
        self._list = _Descriptor.in_dll(library, _LIST.decode())
        self._lock = threading.Lock()
        self._leaving: list[_Entry] = []

    def add(self, file: bytes) -> _Entry:
        entry = _Entry(None, None, file, len(file))
        with self._lock:
            entry.next = self._list.first
            if entry.next:
                _Entry.from_address(entry.next).previous = ctypes.addressof(entry)
            self._list.first = ctypes.addressof(entry)
            self._announce(_ADDED, entry)
        self._drop_leaving()
        return entry

    def remove(self, entry: _Entry) -> None:
        """A finaliser may call this while the list is changing, so it never waits."""
        self._leaving.append(entry)
        self._drop_leaving()

    def _drop_leaving(self) -> None:
        while self._leaving and self._lock.acquire(blocking=False):
            try:
                while self._leaving:
                    self._unlink(self._leaving.pop())
            finally:
                self._lock.release()

    def _unlink(self, entry: _Entry) -> None:
        if entry.previous:
            type(entry).from_address(entry.previous).next = entry.next
        else:
            self._list.first = entry.next
        if entry.next:
            type(entry).from_address(entry.next).previous = entry.previous
        self._announce(_REMOVED, entry)

    def _announce(self, action: int, entry: _Entry, address_of=ctypes.addressof) -> None:  # type: ignore[no-untyped-def]
        """The default is there because the interpreter may have emptied `ctypes` by the time it ends."""
        self._list.action, self._list.changed = action, address_of(entry)
        self._tell()


_interface = cache(_Interface)


class Registration:
    """A debugger knows the object file until `end` is called."""

    def __init__(self, file: bytes, leaving: bytes) -> None:
        self._interface = _interface(int.from_bytes(file[18:20], "little"), leaving)
        self._entry = self._interface.add(file)

    def end(self) -> None:
        self._interface.remove(self._entry)
