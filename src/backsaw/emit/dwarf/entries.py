"""Debugging information entries, as the tasks make them. They name one another by the numbers of their nodes."""

from __future__ import annotations

from typing import Any, Final, final

from backsaw.emit.dwarf import codes
from backsaw.emit.output import sleb128, uleb128
from backsaw.ir.lexer import is_number
from backsaw.mir.function import signed

# An entry's rank, which says when it is written. Any that a written one refers to or lies in is written too.
ROOT: Final = -1  # always
LOOSE: Final = 0  # only then
DEFINITION: Final = -2  # likewise; it is a function's
OWNED: Final = 1 << 16  # with its parent. So are parameters, whose ranks lie between and give their order

Link = tuple[bytes, str, int, int, str, str]  # some bytes, then a symbol: its addend, size, anchor and modifier
# Key, parent, tag and rank; the attributes that are settled, and their bytes; the others, which are the references and
# then the links; members, by key; children.
Flat = tuple[int, int, int, int, bytes, bytes, bytes, list[int], list[Link], list[int], list[Any]]

_SMALL: Final = [bytes([number]) for number in range(128)]


def unsigned(number: int) -> bytes:
    return _SMALL[number] if number < 128 else uleb128(number)


def counted(data: bytes) -> bytes:
    return unsigned(len(data)) + data


def literal(data: bytes) -> Link:
    """Bytes among the links."""
    return data, "", 0, 0, "", ""


def plain_expression(words: list[str]) -> bytes:
    """Of a DIExpression that needs no value; empty if it has one of LLVM's own operations."""
    parts: list[bytes] = []
    at = 0
    while at < len(words):
        code, operands = codes.OPERATIONS.get(words[at], (0, 0))
        if not code or (operands and (at + 1 == len(words) or not is_number(words[at + 1]))):
            return b""
        parts.append(bytes([code]))
        if operands:
            number = int(words[at + 1])
            parts.append(sleb128(signed(number, 64)) if words[at] == "DW_OP_consts" else unsigned(number))
        at += 1 + operands
    return b"".join(parts)


@final
class Entry:
    """One that describes code has the key of the declaration that it is an instance of. Add references before links."""

    def __init__(self, tag: int, key: int = -1) -> None:
        self.tag = tag
        self.key = key
        self.parent = -1
        self.rank = LOOSE
        self.forms: list[bytes] = []
        self.data: list[bytes] = []
        self.late_forms: list[bytes] = []
        self.references: list[int] = []
        self.links: list[Link] = []
        self.members: list[int] = []
        self.children: list[Flat] = []

    def add(self, attribute: int, form: int, data: bytes) -> None:
        self.forms.append(unsigned(attribute))
        self.forms.append(_SMALL[form])
        self.data.append(data)

    def flag(self, attribute: int) -> None:
        self.add(attribute, codes.FLAG_PRESENT, b"")

    def number(self, attribute: int, number: int) -> None:
        if number < 0:
            self.add(attribute, codes.SDATA, sleb128(number))
        else:
            self.add(attribute, codes.UDATA, unsigned(number))

    def string(self, attribute: int, text: str) -> None:
        """Unless it is empty."""
        if text:
            self.add(attribute, codes.STRING, (text.replace("\0", "") if "\0" in text else text).encode("latin-1"))
            self.data.append(b"\0")

    def expression(self, attribute: int, code: bytes) -> None:
        self.add(attribute, codes.EXPRLOC, counted(code))

    def refer(self, attribute: int, key: int) -> None:
        """Unless it is -1."""
        if key >= 0:
            self.late_forms.append(unsigned(attribute))
            self.late_forms.append(_SMALL[codes.REF4])
            self.references.append(key)

    def link(self, attribute: int, form: int, links: list[Link]) -> None:
        self.late_forms.append(unsigned(attribute))
        self.late_forms.append(_SMALL[form])
        self.links += links

    def flat(self) -> Flat:
        forms, data, late_forms = b"".join(self.forms), b"".join(self.data), b"".join(self.late_forms)
        return (
            self.key,
            self.parent,
            self.tag,
            self.rank,
            forms,
            data,
            late_forms,
            self.references,
            self.links,
            self.members,
            self.children,
        )
