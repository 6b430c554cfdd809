"""A cursor over the tokens of one span of a module."""

from __future__ import annotations

from typing import Final, final

from backsaw.ir.lexer import END, ParseError, describe, is_number, position_of, tokenize, unescape
from backsaw.ir.limits import MAX_NESTING
from backsaw.ir.module import Module

_PADDING: Final = [END, END, END]  # lets a parser look two tokens ahead
_CLOSERS: Final = {"(": ")", "[": "]", "{": "}", "<": ">"}


@final
class Reader:
    def __init__(self, module: Module, start: int, end: int) -> None:
        self.module = module
        self.tables = module.tables
        self.requests = module.requests
        self.base = position_of(start)
        self.tokens = tokenize(module.text, start, end)
        self.count = len(self.tokens)
        self.tokens.extend(_PADDING)
        self.at = 0
        self.depth = 0

    def fork(self, at: int) -> Reader:
        """Another cursor over the same tokens."""
        other = Reader(self.module, 0, 0)
        other.base, other.tokens, other.count, other.at = self.base, self.tokens, self.count, at
        other.requests = self.requests
        return other

    def peek(self) -> str:
        return self.tokens[self.at]

    def take(self) -> str:
        at = self.at
        if at >= self.count:
            raise self.error("the text ends too soon")
        self.at = at + 1
        return self.tokens[at]

    def accept(self, token: str) -> bool:
        if self.tokens[self.at] == token:
            self.at += 1
            return True
        return False

    def expect(self, token: str) -> None:
        if self.tokens[self.at] != token:
            raise self.expected(f"'{token}'")
        self.at += 1

    def starts_with(self, character: int) -> bool:
        return ord(self.tokens[self.at][0]) == character

    def more(self, closer: str, first: bool) -> bool:
        """Steps to the next item of a list with commas, or past its end."""
        if self.accept(closer):
            return False
        if not first and not self.accept(","):
            raise self.expected(f"',' or '{closer}'")
        return True

    def finish(self) -> None:
        if self.at < self.count:
            raise self.error(f"unexpected {describe(self.peek())}")

    def number(self) -> int:
        token = self.peek()
        if not is_number(token):
            raise self.expected("a number")
        self.at += 1
        return int(token)

    def alignment(self) -> int:
        known = self.tables.alignments.get(self.peek())
        if known is not None:
            self.at += 1
            return known
        token = self.peek()
        align = self.number()
        if align == 0 or align & (align - 1) or align > 1 << 32:
            raise self.error_at(self.at - 1, "an alignment must be a power of two, at most 2^32")
        self.tables.alignments[token] = align
        return align

    def string(self, prefix: str = "") -> str:
        token = self.peek()
        if not token.startswith(prefix + '"'):
            raise self.expected("a string")
        if len(token) < len(prefix) + 2 or not token.endswith('"'):
            raise self.error("this string has no closing quote")
        self.at += 1
        return unescape(token[len(prefix) + 1 : -1])

    def skip_group(self) -> None:
        """Steps over the bracket here, and all up to its partner."""
        if self.peek() not in _CLOSERS:
            raise self.expected("an opening bracket")
        closers = [_CLOSERS[self.take()]]
        while closers:
            token = self.peek()
            if len(token) == 1:
                if token in _CLOSERS:
                    closers.append(_CLOSERS[token])
                elif token == closers[-1]:
                    closers.pop()
                elif token == END or token in ")]}>":
                    raise self.expected(f"'{closers[-1]}'")
            self.at += 1

    def note(self, kind: str, request: str, index: int) -> None:
        """Of the token at `index`."""
        key = (kind, request)
        if key not in self.requests:
            self.requests[key] = self.base + index

    def descend(self) -> None:
        self.depth += 1
        if self.depth > MAX_NESTING:
            raise self.error(f"types and constants may nest at most {MAX_NESTING} deep")

    def error(self, message: str) -> ParseError:
        return ParseError(self.base + self.at, message)

    def error_at(self, index: int, message: str) -> ParseError:
        return ParseError(self.base + index, message)

    def expected(self, what: str) -> ParseError:
        return self.error(f"expected {what}, found {describe(self.peek())}")
