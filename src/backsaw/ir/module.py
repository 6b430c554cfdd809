"""A module's summary: everything but function bodies and initialisers, which are parsed on demand."""

from __future__ import annotations

from typing import Final, final

from backsaw.errors import CompileError, CompileWarning
from backsaw.ir.code import PLAIN, Attributes
from backsaw.ir.lexer import Locator
from backsaw.ir.report import Report
from backsaw.ir.requests import Requests
from backsaw.ir.types import Type
from backsaw.ir.values import Value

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
        self.associated = -1  # the number of its !associated node
        self.excluded = False  # by !exclude, from what the linker writes
        self.parameter_names: list[str] = []  # as tokens; empty for an unnamed one
        self.aliasee: tuple[Global, int] | None = None  # once known: the definition that it stands for, and an offset
        self.first_token = 0  # of the initialiser or aliasee, counted from `start`

    @property
    def needs_unwinding(self) -> bool:
        is_asked = "uwtable" in self.attributes or "nounwind" not in self.attributes or self.personality != ""
        return is_asked and self.defined and self.kind == FUNCTION


@final
class Tables:
    """What the parser knows about a module, mostly by token. No one else reads it."""

    def __init__(self) -> None:
        self.types: dict[str, Type] = {}
        self.interned: dict[tuple[object, ...], Type] = {}
        self.types_complete = False  # every named struct has its fields
        self.addresses: dict[str, Value] = {}
        self.literals: dict[Type, dict[str, Value]] = {}
        self.alignments: dict[str, int] = {}
        self.attribute_groups: dict[str, dict[str, str]] = {}
        self.immediates: dict[tuple[str, Type], list[int]] = {}  # for each intrinsic signature found right
        self.node_runs: list[tuple[int, int, int]] = []  # metadata: the first node's number, start and end
        self.node_offsets: dict[int, int] = {}  # filled only if the nodes are out of order
        self.weights: dict[str, list[int]] = {}


@final
class Module:
    def __init__(self, file: str, text: str) -> None:
        self.file = file
        self.text = text
        self.machine_ir = ""  # what follows the text in a file from -stop-after
        self.source_filename = ""
        self.triple = ""
        self.triple_position = 0
        self.data_layout = ""
        self.data_layout_position = 0
        self.assembly: list[str] = []  # `module asm` lines
        self.globals: dict[str, Global] = {}  # in source order
        self.comdats: dict[str, str] = {}  # name to selection kind
        self.flags: dict[str, int | str] = {}  # !llvm.module.flags whose value is a number or a string
        self.has_scalable = False  # some scalable type has been read so far
        self.address_taken: dict[str, set[str]] = {}  # for a function, the blocks that a blockaddress names
        self.described_variables: list[tuple[Global, int]] = []  # each with a !dbg node; one may have several
        self.named_nodes: dict[str, list[int]] = {}  # as in `!llvm.ident = !{!0}`
        self.requests: Requests = {}  # those that neither a body nor a `Global` holds
        self.report = Report()
        self.tables = Tables()
        self._locator = Locator(text)

    def error_at(self, position: int, message: str) -> CompileError:
        """An error at the `position` of a global or an instruction; at -1, of the whole file."""
        line, column = self._line_and_column(position)
        return CompileError(message, self.file, line, column)

    def warning_at(self, position: int, message: str) -> CompileWarning:
        line, column = self._line_and_column(position)
        return CompileWarning(message, self.file, line, column)

    def _line_and_column(self, position: int) -> tuple[int, int]:
        return self._locator.line_and_column(position) if position >= 0 else (0, 0)

    def line_of(self, position: int) -> int:
        return self._locator.line_and_column(position)[0]
