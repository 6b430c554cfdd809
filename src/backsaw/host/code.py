"""Loads a module into this process, and offers what it defines."""

from __future__ import annotations

import ctypes
import mmap
from collections.abc import Callable, Iterator, Mapping
from functools import cache, partial
from importlib import import_module
from typing import TYPE_CHECKING, Any

from backsaw.driver.load import compile_image, image_options
from backsaw.errors import CompileError, Unsupported
from backsaw.host import process
from backsaw.host.collector import collector_paused
from backsaw.host.functions import Compiled, direct_function
from backsaw.host.memory import Memory
from backsaw.host.pointers import address_of
from backsaw.ir.module import FUNCTION, Global, Module
from backsaw.ir.parser import parse_module
from backsaw.ir.types import FUNCTION as FUNCTION_TYPE
from backsaw.mir.unit import assembly_name
from backsaw.targets import package_for
from backsaw.targets.platforms import host_platform, platform_for

if TYPE_CHECKING:
    from backsaw.emit.image import Image, Linking

_AtExit = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p)


@cache
def _host() -> tuple[str, str, Linking, bytes]:
    triple = host_platform().triple
    facts = import_module(f"backsaw.targets.{package_for(triple)}.host")
    return triple, ",".join(facts.features()), facts.LINKING, facts.RETURN


def _shown(name: str) -> str:
    """The parser keeps a name as bytes, one in each character."""
    return name if name.isascii() else name.encode("latin-1").decode("utf-8", "surrogateescape")


def _triple_for(module: Module, host: str) -> str:
    """IR from a C front end has its target's ABI built in, so it cannot simply move."""
    if not module.triple or module.triple.startswith("unknown-") or module.triple == host:
        return host
    try:
        if platform_for(module.triple).name == platform_for(host).name:
            return module.triple
    except Unsupported:
        pass
    raise module.error_at(module.triple_position, f"the module is for {module.triple}, and this machine is {host}")


class Code(Mapping[str, Callable[..., Any]]):
    """The functions of a loaded module, by name. It stays loaded while this or any of them is alive."""

    __eq__ = object.__eq__
    __hash__ = object.__hash__

    def __init__(self, module: Module, level: int, plugins: tuple[str, ...], symbols: Mapping[str, object]) -> None:
        try:
            host, features, linking, leaving = _host()
            options = image_options(_triple_for(module, host), features, level, plugins)
            with collector_paused():
                image, self._layout = compile_image(module, options, linking, mmap.PAGESIZE)
            self._memory = Memory(image)
            self._resolve(module, image, symbols)
            self._memory.load(image, leaving)
        except Unsupported as error:
            raise CompileError(str(error), module.file) from None
        self._triple = options.triple
        self._data_layout = module.data_layout
        self._addresses: dict[str, int] = {}
        self._sources: dict[str, Global] = {}
        self._thread_locals: set[str] = set()
        self._functions: dict[str, Any] = {}
        for source in module.globals.values():
            offset = image.offset_of(assembly_name(source))
            if offset >= 0 and source.defined and source.linkage not in ("private", "internal"):
                name = _shown(source.name.removeprefix("\x01"))
                self._addresses[name] = self._memory.base + offset
                if source.thread_local:
                    self._thread_locals.add(name)
                elif source.type.kind == FUNCTION_TYPE:
                    function = source if source.kind == FUNCTION or source.aliasee is None else source.aliasee[0]
                    if function.kind == FUNCTION:
                        self._sources[name] = function

    def _resolve(self, module: Module, image: Image, symbols: Mapping[str, object]) -> None:
        missing: list[str] = []
        for name in image.imports:
            address = self._given(name, symbols) if _shown(name) in symbols else self._found(name)
            if address is None:
                missing.append(name)
            else:
                image.imports[name] = address
        if not missing:
            return
        declared = {assembly_name(source): source for source in module.globals.values()}
        missing = [name for name in missing if name not in declared or declared[name].linkage != "extern_weak"]
        if missing:
            position = declared[missing[0]].position if missing[0] in declared else -1
            names = ", ".join(repr(_shown(name)) for name in missing)
            verb = "is" if len(missing) == 1 else "are"
            raise module.error_at(position, f"{names} {verb} defined neither in `symbols` nor in this process")

    def _given(self, name: str, symbols: Mapping[str, object]) -> int:
        value = symbols[_shown(name)]
        if isinstance(value, Compiled):
            self._memory.need(value.memory)
        try:
            return address_of(value, self._memory.kept)
        except TypeError as error:
            advice = "; wrap it with ctypes.CFUNCTYPE" if callable(value) else ""
            raise CompileError(f"symbols[{_shown(name)!r}]: {error}{advice}") from None

    def _found(self, name: str) -> int | None:
        """Two names are a linker's to give, since they tie handlers to the module that is to be unloaded."""
        base = self._memory.base
        if name == "__dso_handle":
            return base
        if name == "atexit":
            return address_of(_AtExit(lambda handler: process.at_unload(handler, None, base)), self._memory.kept)
        return process.find(name.encode("latin-1"))

    def address(self, name: str) -> int:
        """Of a function or a variable. The number alone does not keep the code loaded."""
        if name not in self._addresses:
            raise KeyError(f"the module exports nothing named {name!r}")
        address = self._addresses[name]
        return int(process.thread_local_address(address)) if name in self._thread_locals else address

    def __getitem__(self, name: str) -> Callable[..., Any]:
        function = self._functions.get(name)
        if function is None:
            address = self.address(name)
            if name not in self._sources:
                raise KeyError(f"{name!r} is a variable; use address({name!r})")
            function = direct_function(self._sources[name], address) or self._adapted(self._sources[name], address)
            function.__name__, function.memory = name, self._memory
            self._functions[name] = function
        return function  # type: ignore[return-value]

    def _adapted(self, source: Global, address: int) -> Compiled:
        from backsaw.host.adapters import ADAPTER, AdaptedFunction

        # The CPU and its features say which registers carry a vector.
        processor = {key: value for key, value in source.attributes.items() if key in ("target-cpu", "target-features")}
        load = partial(_load_function, ADAPTER, self._triple, self._data_layout, processor)
        return AdaptedFunction(source, address, self._layout, load)

    def __contains__(self, name: object) -> bool:
        return name in self._sources

    def __iter__(self) -> Iterator[str]:
        return iter(self._sources)

    def __len__(self) -> int:
        return len(self._sources)

    def __repr__(self) -> str:
        return f"<compiled code of {len(self)} function{'s' * (len(self) != 1)} at {self._memory.base:#x}>"


def _load_function(name: str, triple: str, layout: str, attributes: dict[str, str], ir: str) -> Callable[..., Any]:
    module = parse_module(ir, f"<{name}>")
    module.triple, module.data_layout, module.globals[name].attributes = triple, layout, attributes
    return Code(module, 2, (), {})[name]
