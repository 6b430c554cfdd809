"""Puts the page together: one file, with its style, its script and its data inside."""

from __future__ import annotations

import json
from collections.abc import Callable, Collection
from importlib.resources import files
from string import Template

from backsaw.driver.compilation import Compilation
from backsaw.errors import CompileError
from backsaw.explain.record import readable, record_function
from backsaw.ir.module import FUNCTION, Module
from backsaw.machine.options import Options
from backsaw.mir.function import Function
from backsaw.plugins.loader import blaming


def explain(module: Module, options: Options, names: Collection[str], progress: Callable[[float], None]) -> str:
    """The page for the functions of these `names`, or else for all."""
    compilation = Compilation(module, options)
    tasks = {
        readable(task.sources[0].name): (number, task)
        for number, task in enumerate(compilation.tasks)
        if task.sources[0].kind == FUNCTION
    }
    for name in names:
        if name not in tasks:
            raise CompileError(f"the module defines no function named {name!r}", module.file)
    if not tasks:
        raise CompileError("the module defines no function", module.file)
    functions = []
    for name in names or tasks:
        number, task = tasks[name]
        with blaming(compilation.options):
            functions.append(record_function(Function(compilation.unit, task.sources[0], task.target, number)))
        progress(len(functions) / len(names or tasks))
    facts = " ".join([compilation.options.triple, f"-O{options.level}", *options.plugins])
    data = json.dumps({"file": module.file, "facts": facts, "functions": functions}, separators=(",", ":"))
    return Template(_asset("page.html")).substitute(
        style=_asset("page.css"),
        script=_asset("drawings.js") + _asset("page.js"),
        data=data.replace("<", "\\u003c"),  # so that no name can end the script element
    )


def _asset(name: str) -> str:
    return files("backsaw.explain").joinpath(name).read_text("utf-8")
