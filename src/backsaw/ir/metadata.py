"""Metadata, which is skipped until someone asks for a node."""

from __future__ import annotations

import re
from bisect import bisect_left
from typing import Final, final

from backsaw.ir.code import NO_NUMBERS
from backsaw.ir.lexer import END, is_number, number_after_sigil, unescape
from backsaw.ir.module import Module
from backsaw.ir.read_constants import read_constant, read_typed_constant
from backsaw.ir.read_types import read_type
from backsaw.ir.reader import Reader
from backsaw.ir.requests import MODULE_FLAG, spelled
from backsaw.ir.spans import entity_end
from backsaw.ir.types import INTEGER
from backsaw.ir.values import GLOBAL

_NODE_LINE: Final = re.compile(r"\n!([0-9]{1,20}) =")


def open_node(module: Module, number: int) -> Reader | None:
    """A reader at the contents of node `number`, past any `distinct`."""
    start = _node_offset(module, number)
    if start < 0:
        return None
    text = module.text
    end = text.find("\n", start)
    if end < 0 or not _NODE_LINE.match(text, end) or text.count('"', start, end) % 2:  # it may take several lines
        end = entity_end(text, start)
    reader = Reader(module, start, end)
    reader.at = 2
    reader.accept("distinct")
    return reader


def _node_offset(module: Module, number: int) -> int:
    runs = module.tables.node_runs
    offsets = module.tables.node_offsets
    if runs and not offsets:
        first, start, end = runs[bisect_left(runs, (number + 1, 0, 0)) - 1]
        if first == number:
            return start
        line = module.text.find(f"\n!{number} =", start, end)
        if line >= 0:
            return line + 1
        for first, start, end in runs:
            offsets[first] = start
            for found in _NODE_LINE.finditer(module.text, start, end):
                offsets[int(found[1])] = found.start() + 1
    return offsets.get(number, -1)


def read_node(reader: Reader) -> int:
    """Steps over a reference to a node, giving its number, or over a node written in place, giving -1."""
    token = reader.peek()
    if not reader.starts_with(ord("!")):
        raise reader.expected("metadata")
    number = number_after_sigil(token)
    if number < 0:
        reader.at += 1
        if not token.startswith('!"'):
            reader.skip_group()
        return -1
    runs = reader.tables.node_runs
    # Looking up only what lies past the last run is enough to notice a file cut short.
    if (not runs or number > runs[-1][0]) and _node_offset(reader.module, number) < 0:
        raise reader.error(f"metadata !{number} is not defined")
    reader.at += 1
    return number


def _read_contents(reader: Reader) -> Reader:
    """Steps over a node, and gives a reader at its contents."""
    start = reader.at
    number = read_node(reader)
    if number < 0:
        return reader.fork(start)
    contents = open_node(reader.module, number)
    if contents is None:
        raise reader.error_at(start, f"metadata !{number} is not defined")
    return contents


def _enter_tuple(reader: Reader) -> bool:
    return reader.accept("!") and reader.accept("{")


def read_wrapped_string(reader: Reader) -> str:
    """Steps over a node, and gives the string that it is or starts with."""
    contents = _read_contents(reader)
    _enter_tuple(contents)
    return contents.string("!") if contents.peek().startswith('!"') else ""


def read_branch_weights(reader: Reader) -> list[int]:
    token = reader.peek()
    known = reader.tables.weights.get(token)
    if known is not None:
        reader.at += 1
        return known
    contents = _read_contents(reader)
    weights = NO_NUMBERS
    if _enter_tuple(contents) and contents.accept('!"branch_weights"'):
        weights = []
        while contents.more("}", False):
            if not contents.accept('!"expected"'):
                weights.append(_read_integer(contents))
    if is_number(token[1:]):
        reader.tables.weights[token] = weights
    return weights


def _read_integer(reader: Reader) -> int:
    start = reader.at
    type = read_type(reader)
    if type.kind != INTEGER:
        raise reader.error_at(start, f"expected an integer, found {type.name}")
    return read_constant(reader, type).number


def read_module_flags(reader: Reader) -> None:
    reader.expect("!")
    reader.expect("{")
    start = reader.at
    while reader.more("}", reader.at == start):
        flag = _read_contents(reader)
        if not _enter_tuple(flag):
            raise flag.error("a module flag must be a list")
        _read_integer(flag)
        flag.expect(",")
        key_index = flag.at
        key = flag.string("!")
        flag.expect(",")
        if flag.peek().startswith('!"'):
            reader.module.flags[key] = flag.string("!")
        elif flag.starts_with(ord("i")):
            reader.module.flags[key] = _read_integer(flag)
        flag.note(MODULE_FLAG, spelled(key, str(reader.module.flags.get(key, ""))), key_index)


def read_strings(module: Module, number: int) -> list[str]:
    """Those that a node lists."""
    contents = open_node(module, number)
    strings: list[str] = []
    if contents is not None and _enter_tuple(contents):
        while contents.more("}", not strings):
            strings.append(contents.string("!"))
    return strings


def read_global(module: Module, number: int) -> str:
    """The name of the global that a node holds; empty if it holds null."""
    contents = open_node(module, number)
    if contents is None or not _enter_tuple(contents) or contents.peek() in ("null", "}"):
        return ""
    value = read_typed_constant(contents)
    return value.name if value.kind == GLOBAL else ""


@final
class Node:
    """One with named fields, such as `!DILocation(line: 3, scope: !7)`. Its `kind` is empty if it is no such node.

    A field that is missing or of another type reads as nothing, since debug information must not stop a compile.
    """

    def __init__(self, metadata: Metadata, contents: Reader | None) -> None:
        self.metadata = metadata
        self.kind = ""
        self.fields: dict[str, str] = {}  # the first token of each, by its name
        if contents is None or contents.tokens[contents.at + 1] != "(":
            return
        self.kind = contents.peek()[1:]
        tokens = contents.tokens
        depth = 0
        for at in range(contents.at + 1, contents.count):
            token = tokens[at]
            if token == "(":
                depth += 1
            elif token == ")":
                depth -= 1
                if depth == 0:
                    break
            elif depth == 1 and token.endswith(":"):
                self.fields[token[:-1]] = tokens[at + 1]

    def word(self, name: str) -> str:
        """Such as DW_LANG_C11 or true."""
        token = self.fields.get(name, END)
        return token if token.isidentifier() else ""

    def count(self, name: str) -> int:
        """A number from 0 that fits in 32 bits."""
        token = self.fields.get(name, "")
        return int(token) if is_number(token) and int(token) < 1 << 32 else 0

    def string(self, name: str) -> str:
        token = self.fields.get(name, "")
        return unescape(token[1:-1]) if token.startswith('"') else ""

    def node(self, name: str) -> Node:
        token = self.fields.get(name, "")
        return self.metadata.node(int(token[1:]) if token.startswith("!") and is_number(token[1:]) else -1)


@final
class Metadata:
    """A module's nodes with named fields. Each is read when it is first needed, and is then one object."""

    def __init__(self, module: Module) -> None:
        self.module = module
        self._nodes: dict[int, Node] = {}

    def node(self, number: int) -> Node:
        node = self._nodes.get(number)
        if node is None:
            node = self._nodes[number] = Node(self, open_node(self.module, number) if number >= 0 else None)
        return node

    def all_of(self, kind: str) -> list[Node]:
        """Found without reading the others."""
        text, keyword = self.module.text, f"!{kind}"
        nodes: dict[Node, None] = {}
        for first, start, end in self.module.tables.node_runs:
            at = text.find(keyword, start, end)
            while at >= 0:
                line = text.rfind("\n!", start, at)
                found = _NODE_LINE.match(text, line) if line >= 0 else None
                nodes[self.node(first if found is None else int(found[1]))] = None
                at = text.find(keyword, at + 1, end)
        return [node for node in nodes if node.kind == kind]
