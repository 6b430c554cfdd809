"""A module's summary: everything but function bodies and initialisers, which are parsed on demand."""

from __future__ import annotations

from typing import Final, final

from backsaw.errors import CompileError
from backsaw.ir.code import PLAIN, Attributes
from backsaw.ir.types import Type

VARIABLE: Final = 0
FUNCTION: Final = 1
ALIAS: Final = 2
IFUNC: Final = 3


@final
class Global:
    """A variable, function, alias or ifunc."""

    def __init__(self, kind: int, name: str, type: Type, position: int) -> None:
        self.kind = kind
        self.name = name
        self.type = type  # of the value, not of its address
        self.position = position
        self.defined = False  # it has a body, an initialiser or an aliasee
        self.start = 0  # where that lies in the module's text
        self.end = 0
        self.linkage = "external"
        self.visibility = "default"
        self.dso_local = False  # as written, or implied by local linkage or visibility
        self.unnamed_addr = False
        self.constant = False
        self.thread_local = ""  # "generaldynamic", "localdynamic", "initialexec" or "localexec"
        self.section = ""
        self.comdat = ""
        self.align = 0
        self.convention = ""
        self.parameters: list[Attributes] = []
        self.result = PLAIN
        self.attributes: dict[str, str] = {}  # groups resolved; `uwtable(sync)` is {"uwtable": "sync"}; read only
        self.personality = ""
        self.debug_location = -1


@final
class Module:
    def __init__(self, file: str, text: str) -> None:
        self.file = file
        self.text = text
        self.source_filename = ""
        self.triple = ""
        self.triple_position = 0
        self.data_layout = ""
        self.assembly: list[str] = []  # `module asm` lines
        self.globals: dict[str, Global] = {}  # in source order
        self.comdats: dict[str, str] = {}  # name to selection kind
        self.flags: dict[str, int | str] = {}  # !llvm.module.flags whose value is a number or a string

    def error_at(self, position: int, message: str) -> CompileError:
        """An error at the `position` of a global or an instruction."""
        line = self.text.count("\n", 0, position) + 1
        return CompileError(message, self.file, line, position - self.text.rfind("\n", 0, position))
