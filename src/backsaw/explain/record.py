"""Compiles a function and keeps its form after each pass, as plain data for the page."""

from __future__ import annotations

from typing import Any

from backsaw.emit.text import show_instruction
from backsaw.explain.lineage import Form, find_parents, form_of
from backsaw.explain.ranges import live_ranges
from backsaw.ir.lexer import INDEX_BITS, position_of
from backsaw.ir.module import Global, Module
from backsaw.mir import generic as G
from backsaw.mir.code import VIRTUAL, Block, Instr, Label, Symbol
from backsaw.mir.directives import Directive
from backsaw.mir.function import Function
from backsaw.mir.locations import Locations
from backsaw.mir.ops import BRANCHES, STOPS
from backsaw.mir.printer import print_instr
from backsaw.mir.stages import ALLOCATED, LAID_OUT
from backsaw.pipeline import passes_of, run_passes

Json = dict[str, Any]
OPEN_AT_FIRST = ("IR", "legalize", "select", "allocate", "assembly")


def readable(text: str) -> str:
    """The module's text has one character for each byte."""
    return text.encode("latin-1", "replace").decode("utf-8", "replace")


def record_function(function: Function) -> Json:
    recorder = Recorder(function)
    run_passes(function, passes_of(function.target), recorder.observe)
    recorder.observe("assembly", LAID_OUT)
    return {"name": readable(function.source.name), "stages": recorder.stages, "idle": recorder.idle}


def _ir_stage(module: Module, source: Global) -> Json:
    start = source.start
    for _ in range(module.line_of(position_of(start - 1)) - module.line_of(source.position) + 1):
        start = max(module.text.rfind("\n", 0, start), 0)
    text = module.text[start : source.end].removeprefix("\n") + "}"
    rows = [{"text": readable(line)} for line in text.split("\n")]
    return {"name": "IR", "open": True, "rows": rows, "blocks": []}


class Recorder:
    def __init__(self, function: Function) -> None:
        self.function = function
        self.module = function.unit.module
        self.start = function.source.start
        self.first_line = self.module.line_of(function.source.position)
        self.stages = [_ir_stage(self.module, function.source)]
        self.idle: list[str] = []
        self.form: Form = {}
        self.rows: dict[Instr | Block, int] = {}
        self.is_allocated = False
        self.locations = function.locations = Locations()

    def observe(self, name: str, stage: int) -> None:
        form = form_of(self.function)
        parents = find_parents(self.form, form)
        numbers: dict[Instr | Block, int] = {}
        rows: list[Json] = []
        for block in self.function.blocks:
            numbers[block] = len(rows)
            rows.append({"text": f"{block.name}:"})
            for instr in block.instrs:
                numbers[instr] = len(rows)
                text = _assembly(instr) if name == "assembly" else print_instr(instr)
                rows.append(self._row(instr, text, [self.rows[parent] for parent in parents[instr]], name, form))
        allocates = stage >= ALLOCATED and not self.is_allocated
        is_same = [row["text"] for row in rows] == [row["text"] for row in self.stages[-1]["rows"]]
        if is_same and not allocates and name != "assembly":
            self.idle.append(name)
        else:
            is_open = name in OPEN_AT_FIRST
            self.stages.append({"name": name, "open": is_open, "rows": rows, "blocks": self._graph(numbers, stage)})
        if allocates:
            self.is_allocated = True
            self._add_ranges(numbers)
        self.form, self.rows = form, numbers

    def _row(self, instr: Instr, text: str, parents: list[int], name: str, form: Form) -> Json:
        row: Json = {"text": " " + readable(text), "parents": parents}
        if instr.origin is not None and instr.origin.position >> INDEX_BITS == self.start:  # or it was inlined
            row["line"] = self.module.line_of(instr.origin.position) - self.first_line
        old = self.form.get(instr)
        if old is None:
            row["rule"] = instr.rule or ("" if name == "translate" else "added")
        elif old.op is not instr.op:
            row["rule"] = f"{old.op.name} -> {instr.op.name}"
        elif old.block is not form[instr].block:
            row["rule"] = f"moved to {form[instr].block.name}"
        return row

    def _graph(self, numbers: dict[Instr | Block, int], stage: int) -> list[Json]:
        blocks = self.function.blocks
        index = {block: number for number, block in enumerate(blocks)}
        graph = []
        for number, block in enumerate(blocks):
            successors = _exits(block, blocks[number + 1 : number + 2]) if stage == LAID_OUT else block.successors
            graph.append(
                {
                    "name": block.name,
                    "row": numbers[block],
                    "frequency": round(block.frequency, 2),
                    "successors": sorted({index[other] for other in successors if other in index}),
                }
            )
        return graph

    def _add_ranges(self, numbers: dict[Instr | Block, int]) -> None:
        """Spills, reloads and moves descend from the definition of the value that they carry."""
        earlier, stage = self.stages[-2:]
        ranges = live_ranges(self.function, self.locations, numbers)
        makers = {
            value.number: instr for instr, seen in self.form.items() for value in seen.defs if value.kind == VIRTUAL
        }
        for each in ranges:
            row = stage["rows"][each.start]
            if row.get("rule") in ("spill", "reload", "move") and each.value in makers:
                parent = self.rows[makers[each.value]]
                row |= {"parents": [parent], "line": earlier["rows"][parent].get("line", 0)}
        stage["ranges"] = [each._asdict() for each in ranges]
        stage["definitions"] = {value: numbers[instr] for value, instr in makers.items() if instr in numbers}


def _exits(block: Block, following: list[Block]) -> list[Block]:
    """Once blocks are laid out, their code says where they go, but for unwinding and computed jumps."""
    labels = [arg.block for instr in block.instrs for arg in instr.args if isinstance(arg, Label)]
    code = [instr for instr in block.instrs if not instr.op.generic or instr.op is G.UNREACHABLE]
    flags = code[-1].op.flags if code else 0
    if len(block.successors) > 2 or (flags & STOPS and flags & BRANCHES and not labels):
        return labels + block.successors
    return labels + [other for other in block.successors if other.pinned] + ([] if flags & STOPS else following)


def _assembly(instr: Instr) -> str:
    if not instr.op.generic:
        return " ".join(show_instruction(instr).replace("\n", "; ").split())
    if instr.op is G.LABEL and isinstance(instr.args[0], Symbol):
        return f"{instr.args[0].name}:"
    return str(instr.detail) if isinstance(instr.detail, Directive) else f"/* {instr.op.name} */"
