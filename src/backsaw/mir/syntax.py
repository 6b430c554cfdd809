"""How names, symbols and operands are spelled in assembly text."""

from __future__ import annotations

from typing import TYPE_CHECKING, Final

from backsaw.errors import CheckFailed, Unsupported
from backsaw.mir.code import CONSTANT, Label, Register, Symbol, Value

if TYPE_CHECKING:
    from mypy_extensions import i64

_IS_LETTER: Final = bytes([chr(code).isalpha() or chr(code) in "_." for code in range(128)])
_IS_INNER: Final = bytes([chr(code).isalnum() or chr(code) in "_.$" for code in range(128)])
_LONG_NAME: Final = 24  # characters
_MOST_REMEMBERED: Final = 4096
_PLAIN_LONG_NAMES: Final[set[str]] = set()  # C++ repeats them often
_AROUND: Final[dict[str, list[str]]] = {}  # what each modifier puts before and after a name
_ESCAPES: Final = [chr(byte) if 32 <= byte < 127 and chr(byte) not in '"\\' else f"\\{byte:03o}" for byte in range(256)]


def is_plain(name: str) -> bool:
    """Whether it needs no quotes: it starts with a letter, or with a dot and a letter, and has no odd character."""
    size: i64 = len(name)
    if size >= _LONG_NAME and name in _PLAIN_LONG_NAMES:
        return True
    at: i64 = 0
    while at < size:
        code: i64 = ord(name[at])
        if code >= 128 or not _IS_INNER[code]:
            return False
        at += 1
    first: i64 = 1 if size > 0 and ord(name[0]) == ord(".") else 0
    if first == size or not _IS_LETTER[ord(name[first])]:
        return False
    if size >= _LONG_NAME:
        if len(_PLAIN_LONG_NAMES) >= _MOST_REMEMBERED:
            _PLAIN_LONG_NAMES.clear()
        _PLAIN_LONG_NAMES.add(name)
    return True


def quote_name(name: str) -> str:
    if is_plain(name):
        return name
    if "\n" in name:
        raise Unsupported(f"assembly cannot spell the name {name!a}; use -filetype=obj")
    return '"' + name.replace("\\", "\\\\").replace('"', '\\"') + '"'


def quote_string(text: str) -> str:
    return '"' + text.translate(_ESCAPES) + '"'


def quote_anchor(anchor: str) -> str:
    return anchor if anchor == "" or anchor == "." else quote_name(anchor)


def show_symbol(symbol: Symbol) -> str:
    """In a modifier, {} is the whole sum; one that needs another order may use {name}, {addend} and {anchor}."""
    name = quote_name(symbol.name)
    addend = "" if symbol.number == 0 else f"+{symbol.number}" if symbol.number > 0 else str(symbol.number)
    anchor = quote_anchor(symbol.anchor)
    whole = f"{name}{addend}-{anchor}" if anchor else name + addend if addend else name
    modifier = symbol.modifier
    if not modifier:
        return whole
    if "{}" in modifier:
        return modifier.replace("{}", whole)
    return modifier.format(name=name, addend=addend, anchor=anchor)


def write_symbol(symbol: Symbol, pieces: list[str]) -> None:
    """Appends what `show_symbol` gives; in the usual case, without making a string."""
    around = _AROUND.get(symbol.modifier)
    if around is None:
        around = _AROUND[symbol.modifier] = (symbol.modifier or "{}").split("{}")
    if symbol.number or symbol.anchor or len(around) != 2:
        pieces.append(show_symbol(symbol))
    else:
        pieces.append(around[0])
        pieces.append(quote_name(symbol.name))
        pieces.append(around[1])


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
