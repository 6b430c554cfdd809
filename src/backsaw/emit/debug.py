"""Debug information: enough DWARF for a debugger to break on a line, step, and name each frame."""

from __future__ import annotations

import posixpath
import re
from typing import Final, final

from backsaw.emit.dwarf import DEBUG_LINE, write_line_header
from backsaw.emit.output import Output, Section
from backsaw.ir.lexer import unescape
from backsaw.ir.module import Global, Module
from backsaw.mir.code import Instr
from backsaw.mir.exceptions import begin_name, end_name
from backsaw.mir.function import Function
from backsaw.mir.syntax import quote_string

_DEBUG_INFO: Final = Section(".debug_info", "")
_DEBUG_ABBREV: Final = Section(".debug_abbrev", "")
_DEBUG_RANGES: Final = Section(".debug_ranges", "")
_NODE: Final = (
    r"!([0-9]{1,20})\s*=\s*(?:distinct\s+)?"
    r"!DI(Location|Subprogram|LexicalBlock|LexicalBlockFile|File|CompileUnit)\s*\("
)
_FIELD: Final = re.compile(r'\s*,?\s*(\w+)\s*:\s*("[^"]*"|[^,()]*(?:\([^()]*\))?)')
_CPLUSPLUS: Final = 0x04
_C99: Final = 0x0C
# Each is a code, a tag, whether it has children, then pairs of attribute and form.
_ABBREVIATIONS: Final = [
    # A unit: producer, language, name, directory, lines, base address, ranges.
    [1, 0x11, 1, 0x25, 0x08, 0x13, 0x0B, 0x03, 0x08, 0x1B, 0x08, 0x10, 0x17, 0x11, 0x01, 0x55, 0x17, 0, 0],
    # A function: name, linkage name, external, address, size, file, line.
    [2, 0x2E, 0, 0x03, 0x08, 0x6E, 0x08, 0x3F, 0x0C, 0x11, 0x01, 0x12, 0x06, 0x3A, 0x06, 0x3B, 0x06, 0, 0],
    [0],
]


def _number(text: str) -> int:
    """A count or a node's number; 0 if it is malformed, as debug information must not stop a compile."""
    digits = text.strip().removeprefix("!")
    return int(digits) if digits.isdecimal() and len(digits) < 10 else 0


def _string(text: str) -> str:
    return unescape(text[1:-1]).replace("\0", "")


def _write_string(out: Output, text: str) -> None:
    out.raw(text.encode("latin-1", "replace") + b"\0")


@final
class DebugInfo:
    """The module's scopes and locations, each read when it is first needed."""

    def __init__(self, module: Module) -> None:
        self.text = module.text
        self.starts: dict[int, int] = {}
        self.nodes: dict[int, dict[str, str]] = {}
        self.paths: list[str] = []  # file 1 comes first
        self.file_numbers: dict[int, int] = {}  # by node
        self.unit: dict[str, str] = {}
        files: list[int] = []
        for found in re.finditer(_NODE, module.text):
            number = int(found[1])
            self.starts[number] = found.end()
            if found[2] == "File":
                files.append(number)
            elif found[2] == "CompileUnit" and not self.unit:
                self.unit = self.node(number)
        main = self.node(_number(self.unit.get("file", "")))
        self.name = _string(main.get("filename", ""))
        self.directory = _string(main.get("directory", ""))
        known: dict[str, int] = {}
        for number in files:
            directory = _string(self.node(number).get("directory", ""))
            name = _string(self.node(number).get("filename", "")) or "<unknown>"
            path = name if directory == self.directory else posixpath.join(directory, name)
            self.file_numbers[number] = known.setdefault(path, len(known) + 1)
        self.paths = list(known)

    def node(self, number: int) -> dict[str, str]:
        fields = self.nodes.get(number)
        if fields is None:
            fields = self.nodes[number] = {}
            found = _FIELD.match(self.text, self.starts[number]) if number in self.starts else None
            while found is not None:
                fields[found[1]] = found[2]
                found = _FIELD.match(self.text, found.end())
        return fields

    def file_of(self, scope: dict[str, str]) -> int:
        return self.file_numbers.get(_number(scope.get("file", "")), 1)

    def place_of(self, function: Global) -> str:
        """Its file and line, if they are known."""
        subprogram = self.node(function.debug_location)
        return (
            f"{self.paths[self.file_of(subprogram) - 1]}:{subprogram['line']}"
            if "line" in subprogram and self.paths
            else ""
        )

    def locator(self, out: Output, function: Function) -> Locator:
        return Locator(out, self, function)

    def begin_file(self, out: Output) -> None:
        if not out.target.assembly.uses_cfi:
            out.text(".cfi_sections\t.debug_frame")
        for index, path in enumerate(self.paths):
            out.text(f".file\t{index + 1} {quote_string(path)}")
        out.switch(DEBUG_LINE)
        out.label(".Lline_start")
        if not out.is_text:
            write_line_header(out, self.paths, ".Lline_end")
        out.switch(_DEBUG_RANGES)
        out.label(".Lranges_start")
        out.switch(_DEBUG_ABBREV)
        out.label(".Labbrev_start")
        for abbreviation in _ABBREVIATIONS:
            out.integers(abbreviation, 1)
        word = out.target.word.bits // 8
        out.switch(_DEBUG_INFO)
        out.reference(".Linfo_end", 4, ".Linfo_version")
        out.label(".Linfo_version")
        out.integer(4, 2)
        out.reference(".Labbrev_start", 4)
        out.integers([word, 1], 1)
        _write_string(out, "Backsaw")
        language = self.unit.get("language", "") + self.unit.get("sourceLanguageName", "")
        out.integer(_CPLUSPLUS if "plus" in language else _C99, 1)
        _write_string(out, self.name)
        _write_string(out, self.directory)
        out.reference(".Lline_start", 4)
        out.integer(0, word)
        out.reference(".Lranges_start", 4)

    def describe(self, out: Output, function: Function) -> None:
        subprogram = self.node(function.source.debug_location)
        word = function.word.bits // 8
        begin, end = begin_name(function), end_name(function)
        name = _string(subprogram.get("name", "")) or function.source.name
        out.switch(_DEBUG_INFO)
        out.integer(2, 1)
        _write_string(out, name)
        _write_string(out, _string(subprogram.get("linkageName", "")) or name)
        out.integer(int(function.source.linkage != "internal" and function.source.linkage != "private"), 1)
        out.reference(begin, word)
        out.reference(end, 4, begin)
        out.integers([self.file_of(subprogram), _number(subprogram.get("line", ""))], 4)
        out.switch(_DEBUG_RANGES)
        out.reference(begin, word)
        out.reference(end, word)

    def end_file(self, out: Output) -> None:
        out.switch(_DEBUG_INFO)
        out.integer(0, 1)
        out.label(".Linfo_end")
        out.switch(_DEBUG_RANGES)
        out.integers([0, 0], out.target.word.bits // 8)
        if not out.is_text:
            out.switch(DEBUG_LINE)
            out.label(".Lline_end")


def read_debug_info(module: Module) -> DebugInfo | None:
    info = DebugInfo(module)
    return info if info.paths and info.unit.get("emissionKind", "").strip() != "NoDebug" else None


@final
class Locator:
    """Adds a row to the line table wherever a function's code moves to another line."""

    def __init__(self, out: Output, info: DebugInfo, function: Function) -> None:
        self.out = out
        self.info = info
        subprogram = info.node(function.source.debug_location)
        self.node = -1
        self.file = info.file_of(subprogram)
        self.line = _number(subprogram.get("scopeLine", "") or subprogram.get("line", ""))
        self.in_prologue = True
        out.locate(self.file, self.line, 0, False)

    def reach(self, instr: Instr) -> None:
        node = -1 if instr.origin is None else instr.origin.debug_location
        if node < 0 or node == self.node:
            return
        self.node = node
        location = self.info.node(node)
        line = _number(location.get("line", ""))
        file = self.info.file_of(self.info.node(_number(location.get("scope", ""))))
        if line and (line != self.line or file != self.file or self.in_prologue):
            self.out.locate(file, line, _number(location.get("column", "")) & 0xFFFF, self.in_prologue)
            self.file, self.line, self.in_prologue = file, line, False
