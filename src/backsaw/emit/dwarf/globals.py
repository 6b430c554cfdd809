"""Where the source's global variables are: at symbols, in a thread's storage, in pieces, or nowhere but constant."""

from __future__ import annotations

from typing import TYPE_CHECKING, final

from backsaw.emit.dwarf import codes
from backsaw.emit.dwarf.entries import Entry, Link, literal, plain_expression, unsigned
from backsaw.emit.dwarf.formulas import piece
from backsaw.emit.dwarf.sources import Sources, underlying_type
from backsaw.errors import Unsupported
from backsaw.ir.lexer import is_number
from backsaw.ir.metadata import Node
from backsaw.ir.module import Global
from backsaw.machine.target import Target
from backsaw.mir.function import signed
from backsaw.mir.unit import Unit

if TYPE_CHECKING:
    from backsaw.machine.hooks import ObjectFormat


def format_of(target: Target) -> ObjectFormat | None:
    try:
        return target.assembly.object_format()
    except Unsupported:
        return None


@final
class _Part:
    def __init__(self, source: Global | None, words: list[str]) -> None:
        self.source = source
        self.offset = self.size = 0
        if len(words) >= 3 and words[-3] == "DW_OP_LLVM_fragment" and is_number(words[-2]) and is_number(words[-1]):
            self.offset, self.size, words = int(words[-2]), int(words[-1]), words[:-3]
        self.words = words


def _offset(part: _Part) -> int:
    return part.offset


@final
class Globals:
    def __init__(self, sources: Sources, unit: Unit) -> None:
        self.sources = sources
        self.unit = unit
        self.parts: dict[int, list[_Part]] | None = None  # by the variable's node

    def _find_parts(self) -> dict[int, list[_Part]]:
        parts: dict[int, list[_Part]] = {}
        attached = self.unit.module.described_variables
        listed = [number for unit in self.sources.units for number in unit.items("globals")]
        for source, number in attached:
            node = self.sources.metadata.node(number)
            if source.defined and source.linkage != "available_externally":
                parts.setdefault(node.number_of("var"), []).append(_Part(source, node.operations("expr")))
        for number in listed:
            node = self.sources.metadata.node(number)
            part = _Part(None, node.operations("expr"))
            if len(part.words) == 3 and part.words[0].startswith("DW_OP_const") and is_number(part.words[1]):
                parts.setdefault(node.number_of("var"), []).append(part)
        return parts

    def locate(self, entry: Entry, node: Node) -> None:
        if self.parts is None:
            self.parts = self._find_parts()
        parts = sorted(self.parts.get(node.number, []), key=_offset)
        if parts and parts[0].source is None and not parts[0].size:
            number = int(parts[0].words[1])
            is_unsigned = not underlying_type(node).token("encoding").startswith("DW_ATE_signed")
            entry.number(codes.CONST_VALUE, number & ((1 << 64) - 1) if is_unsigned else signed(number, 64))
            return
        links: list[Link] = []
        end = 0
        for part in parts:
            own = self._address(part)
            if own and part.offset >= end:
                links.append(literal(piece(part.offset - end) if part.offset > end else b""))
                links += own
                if not part.size:
                    break
                links.append(literal(piece(part.size)))
                end = part.offset + part.size
        if links:
            length = sum([len(link[0]) + link[3] for link in links])
            entry.link(codes.LOCATION, codes.EXPRLOC, [literal(unsigned(length)), *links])

    def _address(self, part: _Part) -> list[Link]:
        source, code, word = part.source, plain_expression(part.words), self.unit.word.bits // 8
        if part.words and not code:
            return []
        if source is None:
            return [literal(code)] if part.size <= 8 * word else []
        name = self.unit.symbol(source.name).name
        if not source.thread_local:
            return [(b"\x03", name, 0, word, "", ""), literal(code)]
        format = format_of(self.unit.target)
        if format is None or not format.thread_offset or self.unit.target.options.emulated_tls:
            return []
        if not self.unit.is_encoded and not format.assembles_thread_offset:
            return []
        constant, lookup = b"\x0c" if word == 4 else b"\x0e", b"\x9b" if self.sources.version >= 5 else b"\xe0"
        return [(constant, name, format.thread_bias, word, "", format.thread_offset), literal(lookup + code)]
