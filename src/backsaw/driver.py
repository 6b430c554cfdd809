"""Compiles a module: each function and each run of variables becomes a fragment, and the fragments are joined."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import TYPE_CHECKING, Final, final

from backsaw import targets
from backsaw.emit.data import write_datum, write_global
from backsaw.emit.function import write_function
from backsaw.emit.output import TEXT, Output, Section
from backsaw.emit.sections import declare, find_retained
from backsaw.emit.text import TextOutput, quote_string
from backsaw.errors import CompileError, Unsupported
from backsaw.ir.layout import DataLayout
from backsaw.ir.module import FUNCTION, Global, Module
from backsaw.mir.function import Function
from backsaw.mir.unit import Unit
from backsaw.pipeline import run_pipeline
from backsaw.target.machine import Target
from backsaw.target.options import Options

if TYPE_CHECKING:
    from backsaw.emit.debug import DebugInfo
    from backsaw.target.hooks import ObjectFormat

# Its own bytes, and by name those that other fragments may bring too.
Fragment = tuple[bytes, dict[str, bytes]]

_INLINE_ASSEMBLY: Final = r'asm(?<=\sasm)\s[\sa-z]*"[^"]+"\s*,\s*"'  # with a template that is not empty
# Code that ignored one of these would not work as its author meant.
_REFUSED_ATTRIBUTES: Final = [
    "interrupt",
    "instrument-function-entry-inlined",
    "patchable-function-entry",
    "safestack",
    "shadowcallstack",
    "split-stack",
]
_CODE_MODELS: Final = {"1": "small", "3": "medium", "4": "large"}  # as a module flag numbers them
_VARIABLES_IN_A_TASK: Final = 20_000  # characters of IR
_WORTH_FORKING: Final = 40_000


@final
class Task:
    """One function, or neighbouring variables and aliases."""

    def __init__(self, first: Global, target: Target) -> None:
        self.sources = [first]
        self.target = target
        self.cost = first.end - first.start


@final
class Compilation:
    def __init__(self, module: Module, options: Options) -> None:
        self.module = module
        self.options = _module_options(module, options)
        self._targets: dict[Options, Target] = {}
        self.unit = Unit(module, self._module_target())
        self.unit.retained = find_retained(module)
        self.debug = _debug_info(module)
        self.writes_elf = options.filetype == "obj" and not _has_assembly(module)
        self._formats: dict[Target, ObjectFormat] = {}
        self.run_pipeline: Callable[[Function], None] = run_pipeline
        self.tasks: list[Task] = []
        variables: Task | None = None
        data_tasks: list[Task] = []
        for source in module.globals.values():
            if not source.defined or source.linkage == "available_externally":
                continue
            if source.kind == FUNCTION:
                self.tasks.append(Task(source, self.target_for(source)))
            elif variables is None or variables.cost > _VARIABLES_IN_A_TASK:
                variables = Task(source, self.unit.target)
                data_tasks.append(variables)
            else:
                variables.sources.append(source)
                variables.cost += source.end - source.start
        self.tasks += data_tasks

    def target_for(self, function: Global | None) -> Target:
        options = self.options
        if function is not None:
            features = [function.attributes.get("target-features", ""), options.features]
            cpu = function.attributes.get("target-cpu", "") or options.cpu
            options = options._replace(cpu=cpu, features=",".join([part for part in features if part]))
        target = self._targets.get(options)
        if target is None:
            try:
                target = self._targets[options] = targets.build(options)
            except Unsupported as error:
                if function is not None and options != self.options:
                    raise self.module.error_at(function.position, str(error)) from None
                if self.module.triple and options.triple == self.module.triple:
                    raise self.module.error_at(self.module.triple_position, str(error)) from None
                raise CompileError(str(error), self.module.file) from None
        return target

    def _module_target(self) -> Target:
        """That of most functions, since a file's ABI flags and attributes should describe its code."""
        alike: dict[tuple[str, str], list[Global]] = {}
        for source in self.module.globals.values():
            key = (source.attributes.get("target-cpu", ""), source.attributes.get("target-features", ""))
            if source.kind == FUNCTION and (source.defined or key != ("", "")):
                alike.setdefault(key, []).append(source)
        target = self.target_for(max(alike.values(), key=len)[0] if alike else None)
        layout = DataLayout(self.module.data_layout)
        if layout.pointer_bits != target.word.bits or layout.big_endian != target.big_endian:
            self.module.data_layout = ""  # it was written for another target
        return target

    def new_output(self, target: Target) -> Output:
        if not self.writes_elf:
            return TextOutput(target)
        from backsaw.emit.elf_output import ElfOutput

        return ElfOutput(target, self._format(target))

    def _format(self, target: Target) -> ObjectFormat:
        if target not in self._formats:
            try:
                self._formats[target] = target.assembly.object_format()
            except Unsupported as error:
                raise CompileError(str(error), self.module.file) from None
        return self._formats[target]

    def run(self, number: int) -> Fragment:
        task = self.tasks[number]
        out = self.new_output(task.target)
        shared: dict[str, bytes] = {}
        source = task.sources[0]
        try:
            for source in task.sources:
                if source.kind == FUNCTION:
                    self._write_function(out, source, number, shared)
                else:
                    write_global(out, self.unit, source)
            return out.finish(), shared
        except Unsupported as error:
            raise self.module.error_at(source.position, str(error)) from None
        except (Exception, SystemExit) as error:
            if self.options.plugins:
                from backsaw.plugins.loader import blame

                blame(error, self.options)
            raise

    def _write_function(self, out: Output, source: Global, number: int, shared: dict[str, bytes]) -> None:
        for attribute in _REFUSED_ATTRIBUTES:
            if source.attributes.get(attribute, "0") != "0":
                raise Unsupported(f"functions with the attribute '{attribute}' are not supported")
        function = Function(self.unit, source, out.target, number)
        self.run_pipeline(function)
        if self.writes_elf:
            self._format(out.target).prepare(function)
        write_function(out, function, self.debug)
        for name, datum in function.shared_data.items():
            apart = self.new_output(out.target)
            write_datum(apart, datum)
            shared[name] = apart.finish()
        function.release()

    def join(self, fragments: list[Fragment]) -> bytes:
        """The whole file, from the fragment of each task."""
        shared: dict[str, bytes] = {}
        for fragment in fragments:
            shared.update(fragment[1])
        try:
            parts = [self._file_start()] + [fragment[0] for fragment in fragments]
            parts += list(shared.values()) + [self._file_end()]
            return self._make_file(parts)
        except Unsupported as error:
            raise CompileError(str(error), self.module.file) from None

    def _make_file(self, parts: list[bytes]) -> bytes:
        target = self.unit.target
        if self.writes_elf:
            from backsaw.emit.elf import ObjectFile

            file = ObjectFile(target, self._format(target), self.module.source_filename.replace("\0", ""))
            for part in parts:
                file.add(part)
            return file.finish()
        if self.options.filetype == "obj":
            from backsaw.tools import assemble

            return assemble(b"".join(parts), target, self.module.file)
        return b"".join(parts)

    def _file_start(self) -> bytes:
        out = self.new_output(self.unit.target)
        if self.module.source_filename:
            out.text(f".file\t{quote_string(self.module.source_filename)}")
        out.switch(TEXT)
        out.target.assembly.begin_file(out, self.unit)
        if self.debug is not None:
            self.debug.begin_file(out)
        if self.module.assembly:
            out.switch(TEXT)
            for line in self.module.assembly:
                out.text(line)
        return out.finish()

    def _file_end(self) -> bytes:
        out = self.new_output(self.unit.target)
        for source in self.module.globals.values():
            if not source.defined and not source.name.startswith("llvm."):
                declare(out, source, self.unit.symbol(source.name).name)
            if source.thread_local and self.writes_elf:  # an assembler infers this from the relocations
                out.set_type(self.unit.symbol(source.name).name, "tls_object")
        out.target.assembly.end_file(out, self.unit)
        if self.debug is not None:
            self.debug.end_file(out)
        out.switch(Section(".note.GNU-stack", ""))
        return out.finish()


def _has_assembly(module: Module) -> bool:
    return any(line.strip() for line in module.assembly) or re.search(_INLINE_ASSEMBLY, module.text) is not None


def _debug_info(module: Module) -> DebugInfo | None:
    if not any(source.defined and source.debug_location >= 0 for source in module.globals.values()):
        return None
    from backsaw.emit.debug import read_debug_info

    return read_debug_info(module)


def _module_options(module: Module, options: Options) -> Options:
    """The module makes each choice that `options` leave open."""
    triple = options.triple or module.triple
    if options.architecture:
        triple = targets.with_architecture(triple, options.architecture)
    if not triple or triple.startswith("unknown-"):
        raise CompileError("the module names no target; give one with -mtriple", module.file)
    if options.plugins:
        from backsaw.plugins.loader import with_sources

        options = with_sources(options)
    same_architecture = not module.triple or triple.partition("-")[0] == module.triple.partition("-")[0]
    code_model = options.code_model or _CODE_MODELS.get(str(module.flags.get("Code Model", "")), "")
    if code_model == "large":
        raise CompileError("the large code model is not supported", module.file)
    return options._replace(
        code_model=code_model,
        triple=triple,
        abi=options.abi or (str(module.flags.get("target-abi", "")) if same_architecture else ""),
        relocation_model=options.relocation_model or ("pic" if module.flags.get("PIC Level") else ""),
    )


def is_partial(module: Module, options: Options) -> bool:
    """Whether machine IR is read or written."""
    return bool(module.machine_ir or options.start_after or options.stop_after or options.run_pass)


def compile_module(
    module: Module, options: Options, jobs: int = 1, progress: Callable[[float], None] | None = None
) -> bytes:
    """Assembly or an object. With several `jobs` it forks, so the caller must have no other threads."""
    if is_partial(module, options):
        from backsaw.partial import compile_partly

        return compile_partly(module, options)
    compilation = Compilation(module, options)
    costs = [task.cost for task in compilation.tasks]
    total = sum(costs)
    if jobs > 1 and len(costs) > 1 and total > _WORTH_FORKING:
        from backsaw.workers import run_in_workers

        return compilation.join(run_in_workers(compilation.run, costs, jobs, progress))
    fragments: list[Fragment] = []
    done = 0
    for number, cost in enumerate(costs):
        fragments.append(compilation.run(number))
        done += cost
        if progress is not None:
            progress(done / total)
    return compilation.join(fragments)
