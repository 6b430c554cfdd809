"""Runs part of the pipeline, for -stop-after, -start-after and -run-pass.

A stopped compilation is a file of the module's IR, a line that names the last pass, and each function's machine IR.
"""

from __future__ import annotations

import re

from backsaw.check.function import SELECTED, check_function
from backsaw.driver.compilation import Compilation
from backsaw.errors import CheckFailed, CompileError
from backsaw.ir.module import FUNCTION, Module
from backsaw.ir.parser import MACHINE_IR_MARK
from backsaw.machine.options import Options
from backsaw.mir import flow
from backsaw.mir.function import Function
from backsaw.mir.parser import Line, parse_function, unquoted
from backsaw.mir.printer import print_whole_function
from backsaw.pipeline import PASS_NAMES, PASSES, run_passes
from backsaw.plugins.loader import blaming


def _after(name: str, flag: str) -> int:
    """How many passes have run after the one of this name."""
    if name not in PASS_NAMES:
        raise CompileError(f"{flag} takes one of {', '.join(PASS_NAMES)}; not {name!a}")
    return PASS_NAMES.index(name) + 1


class Partial:
    """Functions are read as they were after `read` passes, and go through those from `first` up to `end`."""

    def __init__(self, module: Module, options: Options) -> None:
        self.module = module
        self.texts: dict[str, list[Line]] = {}
        self.read = self._split() if module.machine_ir else 0
        self.stops = bool(options.stop_after or options.run_pass)
        if options.run_pass and (options.start_after or options.stop_after):
            raise CompileError("-run-pass excludes -start-after and -stop-after")
        self.first = _after(options.start_after, "-start-after") if options.start_after else self.read
        self.end = _after(options.stop_after, "-stop-after") if options.stop_after else len(PASSES)
        if options.run_pass:
            self.end = _after(options.run_pass, "-run-pass")
            self.first = self.end - 1
        if self.first and not self.read:
            raise CompileError("this is LLVM IR; make machine IR from it with -stop-after", module.file)
        if self.end < self.first:
            raise CompileError(f"{PASS_NAMES[self.end - 1]} comes before {PASS_NAMES[self.first - 1]}", module.file)
        for step in PASSES[min(self.read, self.first) : max(self.read, self.first)]:
            if not step.optimizes:
                fault = f"is already past {step.name}" if self.first < self.read else f"has yet to pass {step.name}"
                raise CompileError(f"the machine IR {fault}", module.file)

    def _split(self) -> int:
        module = self.module
        start = module.text.count("\n") + 2
        lines = [Line(number, text) for number, text in enumerate(module.machine_ir[1:].split("\n"), start)]
        name = lines[0].text.removeprefix(MACHINE_IR_MARK.strip()).strip()
        if name not in PASS_NAMES:
            raise CompileError(f"no pass is named {name!a}", module.file, start, 1)
        current: list[Line] | None = None
        for line in lines[1:]:
            heading = re.fullmatch(r"function @(.+) \{", line.text)
            if current is None and heading:
                source = module.globals.get(unquoted(heading[1]))
                if source is None or source.kind != FUNCTION or not source.defined or source.name in self.texts:
                    fault = f"@{heading[1]} needs one definition in the IR, and one here"
                    raise CompileError(fault, module.file, line.number, line.column)
                current = self.texts[source.name] = [line]
            elif current is not None:
                current.append(line)
                current = None if line.text == "}" else current
            elif line.text and not line.text.startswith(";"):
                raise CompileError("expected `function @NAME {`", module.file, line.number, line.column)
        if current is not None:
            raise CompileError("the function has no closing brace", module.file, current[0].number, 1)
        return PASS_NAMES.index(name) + 1

    def run(self, function: Function) -> None:
        run_passes(function, PASSES[: self.read], lambda name, stage: None)
        lines = self.texts.get(function.source.name)
        if lines is None:
            run_passes(function, PASSES[self.first : self.end])
            return
        reshaped, stage = parse_function(function, lines), PASSES[self.read - 1].stage
        try:
            if reshaped:
                flow.number_blocks(function.blocks)
                for block in function.blocks:
                    if len(block.chances) != len(block.successors):
                        block.chances = [1 / len(block.successors) for _ in block.successors]
            check_function(function, stage)
            if reshaped and stage <= SELECTED:
                flow.analyze(function)
            run_passes(function, PASSES[self.first : self.end])
        except CheckFailed as error:
            raise CompileError(str(error).partition("\n")[0], self.module.file, lines[0].number, 1) from None


def compile_partly(module: Module, options: Options) -> bytes:
    partial = Partial(module, options)
    compilation = Compilation(module, options)
    if not partial.stops:
        compilation.run_pipeline = partial.run
        return compilation.join([compilation.run(number) for number in range(len(compilation.tasks))])
    texts = [module.text + MACHINE_IR_MARK + PASS_NAMES[partial.end - 1] + "\n"]
    for number, task in enumerate(compilation.tasks):
        if task.sources[0].kind == FUNCTION:
            function = Function(compilation.unit, task.sources[0], task.target, number)
            with blaming(compilation.options):
                partial.run(function)
            texts.append(print_whole_function(function))
    return "\n".join(texts).encode("latin-1")
