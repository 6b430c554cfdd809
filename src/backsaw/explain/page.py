"""Puts the page together: one file, with its style, its scripts and its data inside."""

from __future__ import annotations

import base64
import json
import zlib
from collections.abc import Callable, Collection
from importlib.resources import files
from string import Template

from backsaw import __version__
from backsaw.driver.compilation import Compilation
from backsaw.errors import CompileError
from backsaw.explain.names import demangle
from backsaw.explain.record import record_functions
from backsaw.explain.rows import Json, readable
from backsaw.ir.module import Module
from backsaw.machine.options import Options
from backsaw.plugins.loader import blaming

SCRIPTS = ("elements", "unpack", "relatives", "address", "search", "columns", "story", "graph", "ranges", "page")


def explain(module: Module, options: Options, names: Collection[str], progress: Callable[[float], None]) -> str:
    """The page for the functions of these `names`, or else for all."""
    compilation = Compilation(module, options)
    tasks = {readable(task.source.name): number for number, task in enumerate(compilation.functions)}
    titles = demangle(module, list(tasks))
    chosen = list(dict.fromkeys(each for name in names for each in _named(module, name, titles))) or list(tasks)
    if not chosen:
        raise CompileError("the module defines no function", module.file)
    packed: dict[int, str] = {}
    with blaming(compilation.options):
        for number, record in record_functions(compilation, [tasks[name] for name in chosen]):
            packed[number] = _compressed(record)
            progress(len(packed) / len(chosen))
    functions = [{"name": name, "title": titles[name], "packed": packed[tasks[name]]} for name in chosen]
    facts = " ".join([compilation.options.triple, f"-O{options.level}", *options.plugins])
    data = {"file": module.file, "facts": facts, "version": __version__, "functions": functions}
    embedded = _json(data).replace("<", "\\u003c")  # so that no name can end the script element
    return Template(_asset("frame.html")).substitute(
        title="backsaw explain",
        style=_asset("frame.css") + _asset("page.css"),
        body=Template(_asset("page.html")).substitute(data=embedded),
        script="\n".join(_asset(f"{name}.js") for name in SCRIPTS),
    )


def _named(module: Module, wanted: str, titles: dict[str, str]) -> list[str]:
    """A demangled name may leave out the parameters, and then stands for all its overloads."""
    found = [name for name, title in titles.items() if wanted in (name, title) or title.startswith(f"{wanted}(")]
    if not found:
        raise CompileError(f"the module defines no function named {wanted!r}", module.file)
    return found


def _json(data: Json) -> str:
    return json.dumps(data, separators=(",", ":"))


def _compressed(record: Json) -> str:
    return base64.b64encode(zlib.compress(_json(record).encode())).decode()


def _asset(name: str) -> str:
    return files("backsaw.explain").joinpath("assets", name).read_text("utf-8")
