"""Settles the options and the targets of a module, and judges all that it asks for outside its bodies."""

from __future__ import annotations

from functools import lru_cache
from typing import Final, final

from backsaw import targets
from backsaw.errors import CompileError, Unsupported
from backsaw.ir.module import FUNCTION, Global, Module
from backsaw.ir.requests import MODULE_FLAG
from backsaw.legalize.libcalls import emulated_thread_local
from backsaw.machine.options import Options
from backsaw.machine.target import Target
from backsaw.mir import generic as G
from backsaw.requests import triple
from backsaw.requests.core import EXCEPTION_MODEL
from backsaw.requests.judge import NOWHERE, judge, judge_global, judge_noted, judge_processor
from backsaw.requests.layout import keeps_layout
from backsaw.requests.table import REFUSED, Table

_CODE_MODELS: Final = {"0": "tiny", "1": "small", "3": "medium"}  # as a module flag numbers them
_TRIPLES: Final = Table(triple.ROWS)
Processor = tuple[str, str, bool]  # what a function says of its CPU, its features and soft float
_UNSAID: Final = ("", "", False)


@lru_cache(maxsize=32)
def build_target(options: Options) -> Target:
    """With the plug-ins applied. A target never changes, so compilations share it."""
    if options.plugins:
        from backsaw.plugins import loader

        target = loader.build(options)
    else:
        target = targets.build(options)
    if options.emulated_tls:
        target.rules.of(G.TLS_ADDRESS).custom(emulated_thread_local)
    return target


def _processor(function: Global) -> Processor:
    attributes = function.attributes
    is_soft = attributes.get("use-soft-float") == "true"
    return attributes.get("target-cpu", ""), attributes.get("target-features", ""), is_soft


@final
class Configuration:
    def __init__(self, module: Module, options: Options) -> None:
        self.module = module
        self.options = _module_options(module, options)
        self.triple_position = module.triple_position if self.options.triple == module.triple else NOWHERE
        self._targets: dict[Processor, Target] = {}
        for kind, name in triple.parse_triple(self.options.triple).parts:
            judge(module, _TRIPLES, kind, name, self.triple_position)
        self.target = self._module_target()
        self._settle_layout()
        self._judge()

    def target_for(self, function: Global | None) -> Target:
        key = _UNSAID if function is None else _processor(function)
        target = self._targets.get(key)
        if target is None:
            position = self.triple_position if function is None or key == _UNSAID else function.position
            target = self._targets[key] = self._build(key, position)
        return target

    def _build(self, processor: Processor, position: int) -> Target:
        cpu, features, is_soft = processor
        options = self.options
        changes = [features, options.features, "+soft-float" if is_soft else ""]
        options = options._replace(cpu=cpu or options.cpu, features=",".join([part for part in changes if part]))
        try:
            target = build_target(options)
        except Unsupported as error:
            raise self.module.error_at(position, str(error)) from None
        judge_processor(self.module, target.requests, self.options.cpu, self.options.features, NOWHERE)
        judge_processor(self.module, target.requests, cpu, f"{features},{self.options.features}", position)
        return target

    def _module_target(self) -> Target:
        """That of most functions, since a file's ABI flags and attributes should describe its code."""
        alike: dict[Processor, list[Global]] = {}
        for source in self.module.globals.values():
            if source.kind == FUNCTION:
                key = _processor(source)
                if source.defined or key != _UNSAID:
                    alike.setdefault(key, []).append(source)
        return self.target_for(max(alike.values(), key=len)[0] if alike else None)

    def _settle_layout(self) -> None:
        module, target = self.module, self.target
        is_own = self.options.triple.partition("-")[0] == module.triple.partition("-")[0]
        try:
            if module.data_layout and not keeps_layout(
                module, target.word.bits, target.big_endian, target.stack_align, is_own
            ):
                module.data_layout = ""
        except Unsupported as error:
            raise module.error_at(module.data_layout_position, str(error)) from None

    def _judge(self) -> None:
        module, table = self.module, self.target.requests
        seen: set[tuple[int, bool]] = set()
        for source in module.globals.values():
            judge_global(module, table, source, seen)
        judge_noted(module, table, module.requests)
        if self.options.code_model == "tiny":
            judge(module, table, MODULE_FLAG, "Code Model=0", NOWHERE)
        self._judge_exceptions([source for source in module.globals.values() if source.personality])

    def _judge_exceptions(self, catching: list[Global]) -> None:
        module, model = self.module, self.options.exception_model
        row = self.target.requests.find(EXCEPTION_MODEL, model) if model else None
        if row is not None and row.verdict == REFUSED and not catching:
            module.report.warn(NOWHERE, f"the exception model {model!a} has no effect on this target")
        elif model:
            judge(module, self.target.requests, EXCEPTION_MODEL, model, catching[0].position if catching else NOWHERE)
        for function in catching:
            if function.personality.endswith("_sj0") and model != "sjlj":
                raise module.error_at(function.position, f"{function.personality} needs -exception-model=sjlj")


def _module_options(module: Module, options: Options) -> Options:
    """The module makes each choice that `options` leave open."""
    name = options.triple or module.triple
    if options.architecture:
        name = targets.with_architecture(name, options.architecture)
    if not name or name.startswith("unknown-"):
        raise CompileError("the module names no target; give one with -mtriple", module.file)
    if options.plugins:
        from backsaw.plugins.loader import with_sources

        options = with_sources(options)
    same_architecture = not module.triple or name.partition("-")[0] == module.triple.partition("-")[0]
    if options.code_model:
        module.requests = {key: at for key, at in module.requests.items() if not key[1].startswith("Code Model=")}
    uses_sjlj = any([source.personality.endswith("_sj0") for source in module.globals.values()])
    return options._replace(
        code_model=options.code_model or _CODE_MODELS.get(str(module.flags.get("Code Model", "")), ""),
        triple=name,
        abi=options.abi or (str(module.flags.get("target-abi", "")) if same_architecture else ""),
        relocation_model=options.relocation_model or ("pic" if module.flags.get("PIC Level") else ""),
        exception_model=options.exception_model
        or ("sjlj" if uses_sjlj else str(module.flags.get("exception-model", ""))),
    )
