"""Reads a module from a file or from bytes, as text or as bitcode."""

from __future__ import annotations

import sys

from backsaw.ir.module import Module
from backsaw.ir.parser import decode, parse_module

_BITCODE = (b"BC\xc0\xde", b"\xde\xc0\x17\x0b")


def read_module(path: str) -> Module:
    """From IR text or bitcode; "-" is standard input."""
    if path == "-":
        return module_from(sys.stdin.buffer.read(), "<stdin>")
    with open(path, "rb") as file:
        return module_from(file.read(), path)


def module_from(data: bytes, name: str) -> Module:
    if data.startswith(_BITCODE):
        from backsaw.ir.bitcode import disassemble

        data = disassemble(data, name)
    return parse_module(decode(data), name)
