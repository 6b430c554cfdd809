"""The last column: the code as the assembly file has it, then its constants and the routines outlined from it."""

from __future__ import annotations

import struct
from dataclasses import replace
from itertools import pairwise

from backsaw.driver.cohorts import PASS
from backsaw.emit.text import TextOutput, show_instruction
from backsaw.explain.rows import Entry, Row, Stage, readable
from backsaw.ir.types import F32, F64
from backsaw.mir import generic as G
from backsaw.mir.code import CONSTANT, Instr, Label, Symbol, Value
from backsaw.mir.directives import Directive, data_in
from backsaw.mir.function import Function
from backsaw.mir.printer import print_instr
from backsaw.mir.syntax import show_symbol


def assembly_stage(function: Function, passes: list[Stage], routines: list[Function]) -> Stage:
    last = passes[-1]
    pools = {datum.name: datum.items for datum in function.data}
    pools |= {block.name: items for block in function.blocks if block.instrs and (items := data_in(block.instrs[0]))}
    entries: list[Entry] = []
    users: dict[str, list[int]] = {}
    code = [each for block in function.blocks for each in [None, *block.instrs]]
    for was, (instr, entry) in enumerate(zip(code, last.entries, strict=True)):
        if instr is None:
            entries.append(Entry(entry.row, was))
        elif text := _text(function, instr):
            loaded = [name for name in map(_name, instr.args) if name in pools]
            numbers = [item for item in data_in(instr) if item.kind == CONSTANT]
            note = _meanings(numbers or [item for name in loaded[:1] for item in pools[name]])
            entries.append(Entry(replace(entry.row, text=readable(text), note=readable(note)), was))
            for name in map(_name, instr.args):
                users.setdefault(name, []).append(was)
    for datum in function.data:
        loads = users.get(datum.name, [])
        line = last.entries[loads[0]].row.line if loads else None
        text = f"{datum.name}: {_items(function, datum.items)}"
        entries.append(Entry(Row(readable(text), line=line, note=readable(_meanings(datum.items))), parents=loads))
    for routine in routines:
        if routine.symbol.name in users:
            entries += _routine(routine, users[routine.symbol.name], _outlined_lines(passes, routine.symbol.name))
    return Stage("assembly", entries, last.graph)


def _outlined_lines(passes: list[Stage], name: str) -> dict[str, int | None]:
    """By their text, the lines of the instructions that first gave way to a call of this routine."""
    for earlier, stage in pairwise(passes):
        for entry in stage.entries if stage.name == PASS else []:
            if f"@{name}" in entry.row.text.split():
                rows = [earlier.entries[at].row for at in [entry.was, *entry.parents] if at is not None]
                return {row.text.strip(): row.line for row in rows}
    return {}


def _routine(routine: Function, calls: list[int], lines: dict[str, int | None]) -> list[Entry]:
    entries = [Entry(Row(f"{routine.symbol.name}:", note="outlined"), folds=calls)]
    for block in routine.blocks:
        for instr in block.instrs:
            if text := readable(_text(routine, instr)):
                line = lines.get(readable(print_instr(instr)))
                entries.append(Entry(Row(text, "frame" if line is None else "", line), folds=calls))
    return entries


def _name(operand: Value) -> str:
    return operand.block.name if isinstance(operand, Label) else operand.name if isinstance(operand, Symbol) else ""


def _text(function: Function, instr: Instr) -> str:
    if not instr.op.generic:
        return _indented(show_instruction(instr))
    if instr.op is G.LABEL:
        return f"{_name(instr.args[0])}:"
    if items := data_in(instr):
        return _indented(_items(function, items))
    return _indented(str(instr.detail).replace(" / ", "\n")) if isinstance(instr.detail, Directive) else ""


def _indented(text: str) -> str:
    return "\n".join("  " + " ".join(line.split()) for line in text.splitlines())


def _items(function: Function, items: list[Value]) -> str:
    out = TextOutput(function.target, set())
    for item in items:
        out.item(item)
    return "".join(out.parts).strip().replace("\t", " ")


def _meanings(items: list[Value]) -> str:
    return "= " + ", ".join(map(_meaning, items)) if items else ""


def _meaning(item: Value) -> str:
    if isinstance(item, Symbol):
        return show_symbol(item)
    if item.kind != CONSTANT:
        return "undefined"
    if item.type is F64:
        return repr(struct.unpack("<d", item.unsigned.to_bytes(8, "little"))[0])
    if item.type is F32:
        return f"{struct.unpack('<f', item.unsigned.to_bytes(4, 'little'))[0]:.9g}"
    return f"{item.unsigned:#x}"
