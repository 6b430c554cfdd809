"""Parses LLVM IR text: first a module's summary, then each body and initialiser on demand.

Whatever is malformed, ill-typed or unsupported raises a `CompileError` with a line and a column.
"""

from __future__ import annotations

from typing import Final

from backsaw.ir.code import Body
from backsaw.ir.lexer import ParseError
from backsaw.ir.metadata import read_global, read_strings
from backsaw.ir.module import VARIABLE, Global, Module
from backsaw.ir.read_constants import read_constant
from backsaw.ir.read_instructions import read_body
from backsaw.ir.read_module import ModuleReader
from backsaw.ir.read_types import read_type
from backsaw.ir.reader import Reader
from backsaw.ir.types import PTR
from backsaw.ir.values import EXPRESSION, GLOBAL, Value

MACHINE_IR_MARK: Final = "\n--- machine IR after "


def decode(data: bytes) -> str:
    """One character for each byte, so that names and strings keep their bytes whatever their encoding."""
    text = data.removeprefix(b"\xef\xbb\xbf").decode("latin-1")
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def parse_module(text: str, file: str) -> Module:
    text, mark, rest = text.partition(MACHINE_IR_MARK)
    module = Module(file, text)
    module.machine_ir = mark + rest
    try:
        ModuleReader(module).read()
    except ParseError as error:
        raise module.error_at(error.position, error.message) from None
    return module


def parse_body(module: Module, function: Global) -> Body:
    try:
        return read_body(module, function)
    except ParseError as error:
        raise module.error_at(error.position, error.message) from None


def parse_initializer(module: Module, variable: Global) -> Value:
    """A variable's initialiser, an alias's aliasee or an ifunc's resolver."""
    reader = Reader(module, variable.start, variable.end)
    reader.at = variable.first_token
    try:
        value = read_constant(reader, variable.type) if variable.kind == VARIABLE else _read_aliasee(reader)
        reader.finish()
    except ParseError as error:
        raise module.error_at(error.position, error.message) from None
    return value


def parse_named_strings(module: Module, name: str) -> list[str]:
    """All that the nodes of named metadata, such as !llvm.commandline, list."""
    try:
        return [text for number in module.named_nodes.get(name, []) for text in read_strings(module, number)]
    except ParseError as error:
        raise module.error_at(error.position, error.message) from None


def parse_associated(module: Module, source: Global) -> Global | None:
    """The global whose section the linker must keep or drop together with that of `source`."""
    try:
        return module.globals.get(read_global(module, source.associated))
    except ParseError as error:
        raise module.error_at(error.position, error.message) from None


def _read_aliasee(reader: Reader) -> Value:
    start = reader.at
    untyped = reader.peek() in ("getelementptr", "bitcast", "inttoptr", "addrspacecast")
    if untyped or read_type(reader) is PTR:
        value = read_constant(reader, PTR)
        if value.kind == GLOBAL or value.kind == EXPRESSION:
            return value
    raise reader.error_at(start, "expected the address of a global")
