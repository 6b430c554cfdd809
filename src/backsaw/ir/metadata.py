"""Metadata, which is skipped until someone asks for a node."""

from __future__ import annotations

import re
from bisect import bisect_left
from typing import Final

from backsaw.ir.code import NO_NUMBERS
from backsaw.ir.lexer import is_number, number_after_sigil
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
    reader = Reader(module, start, entity_end(module.text, start))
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
