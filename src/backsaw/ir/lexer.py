"""Tokens, which are plain strings, and their positions.

A label keeps its colon and a string its quotes. Quoted names are respelled so that equal names are equal tokens.
A position is the offset at which tokenising began, shifted left, plus the index of the token.
"""

from __future__ import annotations

import re
from bisect import bisect_right
from typing import Final, final

END: Final = " "  # follows the last token
INDEX_BITS: Final = 32

NAME: Final = r'(?:[-a-zA-Z$._0-9]+|"[^"]*")'
GAP: Final = r"\s*(?:;[^\n]*\n\s*)*"
STRING_OR_COMMENT: Final = r'"[^"]*"?|;[^\n]*'

_PUNCTUATION: Final = [(mark, f" {mark} ") for mark in "()[]{}<>*=,"] + [(":", ": ")]
_TOKEN: Final = re.compile(
    r'\s*([,()\[\]{}<>*=:]|[^\s,()\[\]{}<>*=:;"]+(?:"[^"]*"?)?:?|"[^"]*"?:?|;[^\n]*|\Z)',
)
_COMMENT: Final = re.compile(r";[^\n]*")
_PLAIN_NAME: Final = re.compile(r"[-a-zA-Z$._][-a-zA-Z$._0-9]*")
_ESCAPE: Final = re.compile(r"\\(\\|[0-9a-fA-F]{2})")
_UNPRINTABLE: Final = re.compile(r"[^ !#-\[\]-~]")
_NEWLINE: Final = re.compile("\n")


class ParseError(Exception):
    """Internal: the parser's entry points turn it into a `CompileError`."""

    def __init__(self, position: int, message: str) -> None:
        super().__init__(message)
        self.position = position
        self.message = message


def position_of(offset: int) -> int:
    """The position of the first token at or after `offset`."""
    return offset << INDEX_BITS


def tokenize(text: str) -> list[str]:
    if '"' in text:
        return _tokenize_with_strings(text)
    if ";" in text:
        text = _COMMENT.sub("", text)
    for mark, spaced in _PUNCTUATION:
        if mark in text:
            text = text.replace(mark, spaced)
    return text.split()


def _tokenize_with_strings(text: str) -> list[str]:
    tokens: list[str] = []
    matches: list[str] = _TOKEN.findall(text)
    for token in matches:
        if not token or ord(token[0]) == ord(";"):
            continue
        last = ord(token[-1])
        if last == ord('"'):
            tokens.append(canonical(token))
        elif last == ord(":") and ord(token[0]) == ord('"') and token.count('"') == 2:
            tokens.append(_spell(unescape(token[1:-2])) + ":")
        else:
            tokens.append(token)
    return tokens


def canonical(token: str) -> str:
    """The one spelling of a name, which has quotes only where it needs them."""
    if len(token) > 2 and token[1] == '"' and token[0] in "%@$":
        return token[0] + _spell(unescape(token[2:-1]))
    return token


def _spell(name: str) -> str:
    return name if _PLAIN_NAME.fullmatch(name) else '"' + printable(name.replace("\\", "\\5C"), "\\") + '"'


def printable(text: str, keep: str = '\\"') -> str:
    """`text` with unprintable characters escaped as LLVM does it."""
    if not _UNPRINTABLE.search(text):
        return text
    return _UNPRINTABLE.sub(lambda found: found[0] if found[0] in keep else f"\\{ord(found[0]):02X}", text)


def unescape(text: str) -> str:
    if "\\" not in text:
        return text
    pieces: list[str] = _ESCAPE.split(text)
    for index in range(1, len(pieces), 2):
        if pieces[index] != "\\":
            pieces[index] = chr(int(pieces[index], 16))
    return "".join(pieces)


def name_of(token: str) -> str:
    """A name without its sigil and quotes."""
    return unescape(token[2:-1]) if token.endswith('"') else token[1:]


def is_number(text: str) -> bool:
    """Whether `text` is a count: decimal digits, and not absurdly many."""
    return 0 < len(text) <= 20 and text.isdecimal()


def describe(token: str) -> str:
    if token == END:
        return "nothing more"
    return f"'{printable(token[:60])}{'...' if len(token) > 60 else ''}'"


@final
class Locator:
    """Turns positions into lines and columns, by tokenising again."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.line_starts: list[int] = []
        self.start = 0
        self.offsets: list[int] = []  # of the tokens from `start` on, as far as anyone has asked
        self.scanned = 0

    def line_and_column(self, position: int) -> tuple[int, int]:
        if not self.line_starts:
            self.line_starts = [0] + [found.end() for found in _NEWLINE.finditer(self.text)]
        offset = self._offset(position >> INDEX_BITS, position & ((1 << INDEX_BITS) - 1))
        line = bisect_right(self.line_starts, offset)
        return line, offset - self.line_starts[line - 1] + 1

    def _offset(self, start: int, index: int) -> int:
        if start != self.start:
            self.start = self.scanned = start
            self.offsets = []
        while len(self.offsets) <= index:
            found = _TOKEN.match(self.text, self.scanned)
            if found is None or not found[1]:
                return len(self.text.rstrip())
            self.scanned = found.end()
            if not found[1].startswith(";"):
                self.offsets.append(found.start(1))
        return self.offsets[index]
