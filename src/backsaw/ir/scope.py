"""The names in a function's body, and reading the operands that use them."""

from __future__ import annotations

from typing import Final, final

from backsaw.ir.code import Block
from backsaw.ir.lexer import ParseError, describe, is_number, name_of
from backsaw.ir.read_constants import read_constant
from backsaw.ir.read_types import limit_members, read_value_type
from backsaw.ir.reader import Reader
from backsaw.ir.types import LABEL, PTR, Type
from backsaw.ir.values import LOCAL, Value

_BLOCK: Final = Value(LOCAL, LABEL)  # stands for any block among the values, as the two share their names


@final
class Scope:
    def __init__(self, reader: Reader) -> None:
        self.reader = reader
        self.values: dict[str, Value] = {}
        self.blocks: dict[str, Block] = {}
        self.awaited: dict[str, int] = {}  # names used but not yet defined, and where first
        self.noted: dict[int, dict[str, str]] = {}  # the attributes of calls so far, by identity
        self.local_count = 0
        self.last_numbered = ""
        self.last_attached = ""  # the kind of metadata, which is noted already

    def operand(self, type: Type) -> Value:
        reader = self.reader
        token = reader.tokens[reader.at]
        if ord(token[0]) != ord("%"):
            if type.members:
                limit_members(type, reader.base + reader.at)
            return read_constant(reader, type)
        value = self.values.get(token)
        if value is None:
            value = self._new_local(token, type)
            self.awaited[token] = reader.base + reader.at
        elif value.type is not type:
            raise reader.error(f"{describe(token)} has type {value.type.name}, not {type.name}")
        reader.at += 1
        return value

    def typed_operand(self) -> Value:
        return self.operand(read_value_type(self.reader))

    def next_operand(self) -> Value:
        self.reader.expect(",")
        return self.operand(read_value_type(self.reader))

    def operand_of_type(self, type: Type) -> Value:
        """An operand written with its type, which must be `type`."""
        start = self.reader.at
        written = read_value_type(self.reader)
        if written is not type:
            raise self.reader.error_at(start, f"expected an operand of type {type.name}, found {written.name}")
        return self.operand(type)

    def pointer(self) -> Value:
        return self.operand_of_type(PTR)

    def label(self) -> Block:
        self.reader.expect("label")
        return self.block()

    def block(self) -> Block:
        reader = self.reader
        token = reader.peek()
        block = self.blocks.get(token)
        if block is None:
            if not reader.starts_with(ord("%")) or token in self.values:
                raise reader.expected("a block")
            block = self._new_block(token)
            self.awaited[token] = reader.base + reader.at
        reader.at += 1
        return block

    def define(self, name: str, type: Type, position: int) -> Value:
        """`name` is empty for the next number."""
        name = self._settle(name, position)
        if type.members:
            limit_members(type, position)
        value = self.values.get(name)
        if value is None:
            return self._new_local(name, type)
        used = self._arrive(name, position)
        if value.type is not type:
            raise ParseError(used, f"{describe(name)} has type {type.name}, not {value.type.name}")
        return value

    def define_block(self, name: str, position: int) -> Block:
        name = self._settle(name, position)
        if name not in self.values:
            return self._new_block(name)
        used = self._arrive(name, position)
        block = self.blocks.get(name)
        if block is None:
            raise ParseError(used, f"{describe(name)} is a block, not a value")
        return block

    def finish(self) -> None:
        for name, position in self.awaited.items():
            raise ParseError(position, f"{'block ' if name in self.blocks else ''}{describe(name)} is not defined")

    def _settle(self, name: str, position: int) -> str:
        if not name:
            last = self.last_numbered[1:]
            name = f"%{int(last) + 1}" if is_number(last) else "%0"
        elif len(name) == 1:
            raise ParseError(position, "a name cannot be empty")
        if ord("0") <= ord(name[1]) <= ord("9") and ord(name[-1]) <= ord("9"):
            self.last_numbered = name
        return name

    def _arrive(self, name: str, position: int) -> int:
        used = self.awaited.pop(name, -1)
        if used < 0:
            raise ParseError(position, f"{describe(name)} is defined twice")
        return used

    def _new_local(self, name: str, type: Type) -> Value:
        value = self.values[name] = Value(LOCAL, type, self.local_count)
        self.local_count += 1
        return value

    def _new_block(self, name: str) -> Block:
        self.values[name] = _BLOCK
        block = self.blocks[name] = Block(name_of(name))
        return block
