"""Debug information: enough DWARF for a debugger to break on a line, step, and name each frame."""

from __future__ import annotations

import posixpath
from typing import Final, final

from backsaw.emit.dwarf import DEBUG_LINE, write_line_header
from backsaw.emit.output import Output, Section
from backsaw.ir.metadata import Metadata, Node
from backsaw.ir.module import Global, Module
from backsaw.mir.code import Instr
from backsaw.mir.exceptions import begin_name, end_name
from backsaw.mir.function import Function
from backsaw.mir.syntax import quote_string

_DEBUG_INFO: Final = Section(".debug_info", "")
_DEBUG_ABBREV: Final = Section(".debug_abbrev", "")
_DEBUG_RANGES: Final = Section(".debug_ranges", "")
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


def _string(node: Node, name: str) -> str:
    return node.string(name).replace("\0", "")


def _write_string(out: Output, text: str) -> None:
    out.raw(text.encode("latin-1", "replace") + b"\0")


@final
class DebugInfo:
    """The module's compile unit and files."""

    def __init__(self, module: Module) -> None:
        self.metadata = Metadata(module)
        units = self.metadata.all_of("DICompileUnit")
        self.unit = units[0] if units else self.metadata.node(-1)
        self.name = _string(self.unit.node("file"), "filename")
        self.directory = _string(self.unit.node("file"), "directory")
        self.file_numbers: dict[Node, int] = {}
        known: dict[str, int] = {}
        for file in self.metadata.all_of("DIFile"):
            directory, name = _string(file, "directory"), _string(file, "filename") or "<unknown>"
            path = name if directory == self.directory else posixpath.join(directory, name)
            self.file_numbers[file] = known.setdefault(path, len(known) + 1)
        self.paths = list(known)  # file 1 comes first

    def file_of(self, scope: Node) -> int:
        return self.file_numbers.get(scope.node("file"), 1)

    def place_of(self, function: Global) -> str:
        """Its file and line, if they are known."""
        subprogram = self.metadata.node(function.debug_location)
        line = subprogram.count("line")
        return f"{self.paths[self.file_of(subprogram) - 1]}:{line}" if line else ""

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
        language = self.unit.word("language") + self.unit.word("sourceLanguageName")
        out.integer(_CPLUSPLUS if "plus" in language else _C99, 1)
        _write_string(out, self.name)
        _write_string(out, self.directory)
        out.reference(".Lline_start", 4)
        out.integer(0, word)
        out.reference(".Lranges_start", 4)

    def describe(self, out: Output, function: Function) -> None:
        subprogram = self.metadata.node(function.source.debug_location)
        word = function.word.bits // 8
        begin, end = begin_name(function), end_name(function)
        name = _string(subprogram, "name") or function.source.name
        out.switch(_DEBUG_INFO)
        out.integer(2, 1)
        _write_string(out, name)
        _write_string(out, _string(subprogram, "linkageName") or name)
        out.integer(int(function.source.linkage != "internal" and function.source.linkage != "private"), 1)
        out.reference(begin, word)
        out.reference(end, 4, begin)
        out.integers([self.file_of(subprogram), subprogram.count("line")], 4)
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
    return info if info.paths and info.unit.word("emissionKind") != "NoDebug" else None


@final
class Locator:
    """Adds a row to the line table wherever a function's code moves to another line."""

    def __init__(self, out: Output, info: DebugInfo, function: Function) -> None:
        self.out = out
        self.info = info
        subprogram = info.metadata.node(function.source.debug_location)
        self.node = -1
        self.file = info.file_of(subprogram)
        self.line = subprogram.count("scopeLine") or subprogram.count("line")
        self.in_prologue = True
        out.locate(self.file, self.line, 0, False)

    def reach(self, instr: Instr) -> None:
        node = -1 if instr.origin is None else instr.origin.debug_location
        if node < 0 or node == self.node:
            return
        self.node = node
        location = self.info.metadata.node(node)
        line = location.count("line")
        file = self.info.file_of(location.node("scope"))
        if line and (line != self.line or file != self.file or self.in_prologue):
            self.out.locate(file, line, location.count("column") & 0xFFFF, self.in_prologue)
            self.file, self.line, self.in_prologue = file, line, False
