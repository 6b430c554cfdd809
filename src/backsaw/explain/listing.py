"""A function's IR as rows: one for each parameter, label and instruction. Functions inlined into it follow."""

from __future__ import annotations

import re
from bisect import bisect_right

from backsaw.explain.rows import Row, readable
from backsaw.ir.code import Body, Instruction
from backsaw.ir.lexer import INDEX_BITS, NAME
from backsaw.ir.module import FUNCTION, Global, Module
from backsaw.ir.parser import parse_body
from backsaw.ir.values import LOCAL
from backsaw.mir.origins import PARAMETER, WHOLE_FUNCTION

_LABEL = re.compile(rf"\s*{NAME}:")
_NOTHING_TO_RUN = re.compile(r"\s*(?:$|;|#dbg_|(?:tail )?call void @llvm\.dbg\.)")
_HEADER_TOKEN = re.compile(r'"[^"]*"|;[^\n]*|[@,()\[\]{}<>]')
_DEBUG_LOCATION = re.compile(r",? !dbg !\d+(?=,| \{$|$)")  # the source has a column of its own
_NAME = re.compile(f"%{NAME}")


def _cut_header(text: str) -> list[str]:
    """What precedes the parameters, each of them, and what follows."""
    cuts, depth, has_name = [0], 0, False
    for token in _HEADER_TOKEN.finditer(text):
        mark = token[0]
        has_name = has_name or mark == "@"
        if not has_name or len(mark) > 1:
            continue
        depth += (mark in "([{<") - (mark in ")]}>")
        if depth == 1 and mark in "(,":
            cuts.append(token.end())
        elif depth == 0 and mark == ")":
            cuts.append(token.start())
            break
    parts = [text[start:end].strip() for start, end in zip(cuts, [*cuts[1:], len(text)], strict=True)]
    return [parts[0], *(f"    {part}" for part in parts[1:-1]), parts[-1]] if parts[1] else [text.strip()]


class Listing:
    def __init__(self, module: Module, source: Global) -> None:
        self.module = module
        self.rows: list[Row] = []
        self.debug_locations: dict[int, int] = {}  # by row
        self.instructions: dict[int, Instruction] = {}  # by row
        self._positions: dict[int, int] = {}  # the row of each instruction and header
        body = parse_body(module, source)
        self.labels = self._add(source, body)  # the row of each block's label, if it has one
        self.locals = {local.number: 1 + index for index, local in enumerate(body.parameters)}  # their rows
        self.locals |= {each.result.number: row for row, each in self.instructions.items() if each.result is not None}

    def row_of(self, origin: Instruction) -> int:
        if origin.position not in self._positions:
            self._add_inlined(origin)
        row = self._positions[origin.position]
        return row + 1 + origin.indices[0] if origin.opcode == PARAMETER else row

    def name_in(self, row: int) -> str:
        """Of the value that a row defines."""
        text = self.rows[row].text
        names = _NAME.findall(text)
        if row in self.instructions:
            return names[0] if text.lstrip().startswith("%") else ""
        return names[-1] if names and row in self.locals.values() else ""

    def sources_of(self, row: int) -> list[int]:
        """The rows that define its operands."""
        operands = self.instructions[row].operands if row in self.instructions else []
        return [self.locals[operand.number] for operand in operands if operand.kind == LOCAL]

    def _add_inlined(self, origin: Instruction) -> None:
        for callee in self.module.globals.values():
            if callee.kind == FUNCTION and callee.defined:
                is_own = origin.opcode == WHOLE_FUNCTION and origin.position == callee.position
                if is_own or origin.position >> INDEX_BITS == callee.start:
                    self.rows.append(Row("; inlined", "label"))
                    self._add(callee, parse_body(self.module, callee))
                    return

    def _add(self, source: Global, body: Body) -> list[int | None]:
        module, rows = self.module, self.rows
        number = module.line_of(source.position)
        header = module.text[source.position >> INDEX_BITS : source.start]
        self._positions[source.position] = len(rows)
        parts = _cut_header(_DEBUG_LOCATION.sub("", readable(header)))
        self.debug_locations |= {len(rows) + index: source.debug_location for index in range(max(len(parts) - 1, 1))}
        rows += [Row(part, number=0 if index else number) for index, part in enumerate(parts)]

        number += header.count("\n")
        instructions = [each for block in body.blocks for each in block.instructions]
        lines = [module.line_of(each.position) for each in instructions]
        first, labels = len(rows), self._add_lines(module.text[source.start : source.end], number, set(lines))
        numbers = [row.number for row in rows[first:]]
        for line, instruction in zip(lines, instructions, strict=True):
            row = self._positions[instruction.position] = first + bisect_right(numbers, line) - 1
            self.instructions[row] = instruction
            self.debug_locations[row] = instruction.debug_location
        rows.append(Row("}"))
        heads = [self._positions[block.instructions[0].position] for block in body.blocks]
        return [head if head in labels else head - 1 if head - 1 in labels else None for head in heads]

    def _add_lines(self, text: str, first: int, starts: set[int]) -> set[int]:
        """Gives the rows that hold a label."""
        labels = set()
        for number, line in enumerate(readable(text).split("\n"), first):
            is_label = _LABEL.match(line) is not None
            if is_label:
                labels.add(len(self.rows))
            if number in starts:
                self.rows.append(Row(_DEBUG_LOCATION.sub("", line), number=number))
            elif is_label:
                self.rows.append(Row(re.sub(r"\s+;", " ;", line), "label", number=number))
            elif not _NOTHING_TO_RUN.match(line):
                self.rows[-1].text += "\n" + _DEBUG_LOCATION.sub("", line)
        return labels
