"""Decides whether an object's functions do what their IR says."""

from __future__ import annotations

import os
import re
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from backsaw.errors import CompileError
from backsaw.ir.code import Body
from backsaw.ir.layout import DataLayout
from backsaw.ir.module import FUNCTION, Global, Module
from backsaw.ir.parser import parse_body
from backsaw.prover.events import Decoder
from backsaw.prover.flow import Code
from backsaw.prover.image import Image
from backsaw.prover.isa import isa_of
from backsaw.prover.isa.model import Isa
from backsaw.prover.lockstep.constants import Constants
from backsaw.prover.names import symbol_name
from backsaw.prover.results import BUDGET, Result
from backsaw.prover.sizes import count_instructions
from backsaw.prover.task import Budget, Task
from backsaw.prover.trial.search import refuted
from backsaw.prover.verdict import decide
from backsaw.prover.witness import read_witnesses

# Gives the decoders of the instructions that are added to the ISA in a function.
Additions = Callable[[Isa, Global], list[Decoder]]


def _read(path: str | os.PathLike[str]) -> bytes:
    try:
        return Path(path).read_bytes()
    except OSError as error:
        raise CompileError(error.strerror or str(error), os.fspath(path)) from None


def _variables_of(module: Module) -> dict[str, tuple[int, int]]:
    """The size and the alignment of each."""
    layout = DataLayout(module.data_layout)
    return {
        symbol_name(each): (layout.size_of(each.type), each.align or layout.align_of(each.type))
        for each in module.globals.values()
        if each.kind != FUNCTION
    }


def _only_called(module: Module) -> set[str]:
    taken = set(re.findall(r'@("[^"]*"|[-\w$.]++)(?!\()', module.text))
    return {
        name
        for name, each in module.globals.items()
        if each.kind == FUNCTION and each.linkage == "internal" and taken.isdisjoint((name, f'"{name}"'))
    }


class Verifier:
    def __init__(
        self,
        module: Module,
        object: bytes | os.PathLike[str] | str,
        seconds: float,
        features: str = "",
        budget: float = BUDGET,
    ) -> None:
        data, self._file = (object, "<object>") if isinstance(object, bytes) else (_read(object), os.fspath(object))
        self.module = module
        self.object = data
        self.defined = {
            symbol_name(each): each
            for each in module.globals.values()
            if each.kind == FUNCTION and each.defined and each.linkage != "available_externally"
        }
        self.image = Image(data, self._file, _variables_of(module))
        self.isa = isa_of(self.image, self._file)
        self.seconds = seconds
        self.budget = budget  # CPU seconds for one function; it may be infinite
        self.refutes = True  # it tries runs where it finds no proof
        self._features = features
        architecture = self.module.triple.partition("-")[0]
        if architecture not in ("", "unknown") and not re.fullmatch(self.isa.architectures, architecture):
            raise self.module.error_at(self.module.triple_position, f"{self._file} is not for {self.module.triple}")
        order = "e" if self.isa.byteorder == "little" else "E"
        default = f"{order}-p:{self.isa.bits}:{self.isa.bits}-i64:64" + "-i128:128" * (self.isa.bits == 64)
        self.layout = DataLayout(self.module.data_layout or default)
        if (self.layout.pointer_bits, self.layout.big_endian) != (self.isa.bits, order == "E"):
            raise CompileError(f"the data layout does not suit {self._file}", module.file)
        self.isa.link(self.image, _only_called(module))
        self._constants = Constants(module, self.layout, self.image)
        self.notes: list[str] = []  # about the object as a whole
        self.witnesses = read_witnesses(self.image, self.isa, self.notes.append)

    def results(self, names: Iterable[str] | None = None, additions: Additions | None = None) -> Iterator[Result]:
        return (task() for task in self.tasks(names, additions))

    def tasks(self, names: Iterable[str] | None, additions: Additions | None) -> list[Callable[[], Result]]:
        """One for each function. All bad input is reported here."""
        defined = self.defined
        chosen = list(defined if names is None else names)
        if not chosen:
            raise CompileError("there is no function to verify", self.module.file)
        for name in chosen:
            if name not in defined:
                raise CompileError(f"there is no definition of @{name}", self.module.file)
            if name not in self.image.functions and defined[name].linkage not in ("private", "internal"):
                raise self.module.error_at(defined[name].position, f"{self._file} has no function {name}")
        bodies = [parse_body(self.module, defined[name]) for name in chosen]
        added = [self._decoders(name, defined[name], additions) for name in chosen]
        return [partial(self._timed, *task) for task in zip(chosen, bodies, added, strict=True)]

    def instructions_of(self, name: str) -> int:
        if name not in self.image.functions:
            return 0
        symbol = self.image.functions[name]
        return count_instructions(self.image, *self.isa.for_function(symbol.address), symbol.size)

    def _timed(self, name: str, body: Body, decoders: list[Decoder]) -> Result:
        started = time.thread_time()
        result = self._decide(name, self.defined[name], body, decoders)
        return replace(result, instructions=self.instructions_of(name), seconds=time.thread_time() - started)

    def _decoders(self, name: str, function: Global, additions: Additions | None) -> list[Decoder]:
        symbol = self.image.functions.get(name)
        return additions(self.isa.for_function(symbol.address)[0], function) if additions and symbol else []

    def _decide(self, name: str, function: Global, body: Body, decoders: list[Decoder]) -> Result:
        if name not in self.image.functions:
            return Result(name, "undecided", "the object has no symbol for this local function")
        symbol = self.image.functions[name]
        isa, start = self.isa.for_function(symbol.address)
        calls = sorted({to for place, to in self.image.calls.items() if start <= place < start + symbol.size})
        isa = isa.with_features(f"{function.attributes.get('target-features', '')},{self._features}".split(","))
        task = Task(self.module, self.layout, function, body, symbol.address, self.seconds, Budget(self.budget))
        code = Code(isa.extended(decoders), self.image, start, symbol.size)
        result = decide(task, code, self._constants, self.witnesses.get(start), Result(name, "proved", calls=calls))
        is_open = result.status == "undecided" and self.refutes
        return (is_open and refuted(task, code, self._constants, result)) or result
