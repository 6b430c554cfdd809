"""How names, symbols and operands are spelled in assembly text."""

from __future__ import annotations

import re
from typing import Final

from backsaw.errors import CheckFailed, Unsupported
from backsaw.mir.code import CONSTANT, Label, Register, Symbol, Value

PLAIN_NAME: Final = re.compile(r"[A-Za-z_][A-Za-z0-9_.$]*|\.[A-Za-z_.][A-Za-z0-9_.$]*")

_ESCAPES: Final = [chr(byte) if 32 <= byte < 127 and chr(byte) not in '"\\' else f"\\{byte:03o}" for byte in range(256)]


def quote_name(name: str) -> str:
    if PLAIN_NAME.fullmatch(name):
        return name
    if "\n" in name:
        raise Unsupported(f"assembly cannot spell the name {name!a}; use -filetype=obj")
    return '"' + name.replace("\\", "\\\\").replace('"', '\\"') + '"'


def quote_string(text: str) -> str:
    return '"' + text.translate(_ESCAPES) + '"'


def show_symbol(symbol: Symbol) -> str:
    """In a modifier, {} is the whole sum; one that needs another order may use {name}, {addend} and {anchor}."""
    name = quote_name(symbol.name)
    addend = "" if symbol.number == 0 else f"+{symbol.number}" if symbol.number > 0 else str(symbol.number)
    anchor = symbol.anchor if symbol.anchor == "" or symbol.anchor == "." else quote_name(symbol.anchor)
    whole = f"{name}{addend}-{anchor}" if anchor else name + addend
    modifier = symbol.modifier
    if not modifier:
        return whole
    if "{}" in modifier:
        return modifier.replace("{}", whole)
    return modifier.format(name=name, addend=addend, anchor=anchor)


def show_operand(value: Value) -> str:
    if isinstance(value, Register):
        return value.name
    if value.kind == CONSTANT:
        return str(value.number)
    if isinstance(value, Label):
        return value.block.name
    if isinstance(value, Symbol):
        return show_symbol(value)
    raise CheckFailed("an operand reached the output without a register or an address")
