"""Compiles a module to an image that can be linked at any address, far from all that it refers to."""

from __future__ import annotations

from functools import lru_cache

from backsaw.driver.compilation import Compilation
from backsaw.emit.image import Image, Linking
from backsaw.errors import CompileError, Unsupported
from backsaw.ir.layout import DataLayout
from backsaw.ir.module import IFUNC, VARIABLE, Module
from backsaw.machine.options import Options


def _bind_within(module: Module) -> None:
    """Whatever the front end assumed, each definition is the one in use, and anything else may be far away."""
    module.flags["PIE Level"] = 2
    for source in module.globals.values():
        if source.kind == IFUNC:
            raise module.error_at(source.position, "code loaded in memory cannot define an ifunc")
        source.dso_local = source.defined and source.linkage != "available_externally"
        if source.thread_local and not (source.dso_local and source.kind == VARIABLE):
            raise module.error_at(source.position, "code loaded in memory can use only its own thread-local variables")
        if not source.dso_local:
            source.visibility = "default"


@lru_cache(maxsize=32)
def image_options(triple: str, features: str, level: int, plugins: tuple[str, ...]) -> Options:
    chosen = Options(triple=triple, features=features, level=level, plugins=plugins)
    return chosen._replace(relocation_model="pic", filetype="obj", emulated_tls=True)


def compile_image(module: Module, options: Options, linking: Linking, page_size: int) -> tuple[Image, DataLayout]:
    """`options` are from `image_options`."""
    _bind_within(module)
    compilation = Compilation(module, options)
    if not compilation.writes_elf:
        position = compilation.unit.summary.assembly_position()
        raise module.error_at(position, "inline assembly needs an assembler, and code loaded in memory has none")
    fragments = [compilation.run(number) for number in range(len(compilation.tasks))]
    try:
        return Image(compilation.gather(fragments), linking, page_size), compilation.unit.layout
    except Unsupported as error:
        raise CompileError(str(error), module.file) from None
