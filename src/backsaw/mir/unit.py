"""What every function of a module shares: its summary, data layout and symbols."""

from __future__ import annotations

from typing import TYPE_CHECKING, Final, final

from backsaw.ir.layout import DataLayout
from backsaw.ir.metadata import Metadata
from backsaw.ir.module import FUNCTION, Global, Module
from backsaw.ir.summary import Summary
from backsaw.ir.types import ARRAY, POINTER, STRUCT, VECTOR, VOID, Type, shaped_like
from backsaw.ir.values import Value
from backsaw.mir.calls import Route, Signature
from backsaw.mir.code import Symbol

if TYPE_CHECKING:
    from backsaw.machine.target import Target
    from backsaw.mir.function import Function
    from backsaw.mir.groups import Group

_DEFINITIVE: Final = ("external", "internal", "private", "linkonce_odr", "weak_odr", "available_externally")


def assembly_name(source: Global) -> str:
    if source.name.startswith("\x01"):
        return source.name[1:]
    name = f"__unnamed_{source.name}" if source.name.isdigit() else source.name
    return f".L{name}" if source.linkage == "private" else name


@final
class Unit:
    def __init__(self, module: Module, target: Target) -> None:
        self.module = module
        self.target = target  # for the module's data; a function may have other features
        self.summary = Summary(module)
        self.word = target.word
        self.layout = DataLayout(module.data_layout or target.data_layout)
        self.is_shared = target.pic and "PIE Level" not in module.flags  # it may become part of a shared object
        limit = module.flags.get("SmallDataLimit")
        self.small_data_limit = limit if isinstance(limit, int) and target.has_small_data else 0  # bytes
        self.is_encoded = False  # by Backsaw, and not by an assembler
        self.retained: set[str] = set()  # the names in llvm.used
        self.section_flags: dict[str, str] = {}  # emit.sections' cache
        self.signatures: dict[Type, dict[int, Signature]] = {}  # translate.calls' cache
        self.routes: dict[Symbol, Route] = {}  # legalize.calls' cache
        self.inlinable: dict[Global, Function | None] = {}  # optimize.naive.callees' cache
        self.initializers: dict[Global, Value] = {}  # optimize.naive.constants' cache
        self.groups: dict[Global, Group] | None = None  # mir.groups' cache
        self._metadata: Metadata | None = None
        self._members: dict[str, int] | None = None  # how many each comdat has
        self._symbols: dict[str, Symbol] = {}
        self._leaves: dict[Type, list[tuple[Type, int]]] = {}

    def metadata(self) -> Metadata:
        if self._metadata is None:
            self._metadata = Metadata(self.module)
        return self._metadata

    def symbol(self, name: str) -> Symbol:
        """The address of a global, or of a routine in the runtime."""
        symbol = self._symbols.get(name)
        if symbol is None:
            source = self.module.globals.get(name)
            if source is None:
                symbol = Symbol(name, self.word, False)
            else:
                local = source.dso_local and source.linkage != "extern_weak" and not self._is_exported(source)
                symbol = Symbol(assembly_name(source), self.word, local, source)
            self._symbols[name] = symbol
        return symbol

    def _is_exported(self, source: Global) -> bool:
        """Whatever the IR says of such a symbol, linkers take it for one that another module may replace."""
        return self.is_shared and source.visibility == "default" and source.linkage not in ("internal", "private")

    def local_alias(self, source: Global) -> str:
        """The label, if any, by which calls reach a function that is exported and yet bound within the module."""
        is_bound = source.dso_local and source.defined and source.linkage == "external" and not source.comdat
        return f".Llocal{source.start}" if is_bound and source.kind == FUNCTION and self._is_exported(source) else ""

    def defines(self, symbol: Symbol) -> bool:
        """Whether it is a function whose code is certain to be this module's."""
        source = symbol.source
        if source is None or not symbol.local or not source.defined or source.kind != FUNCTION:
            return False
        return source.linkage in ("external", "internal", "private")

    def is_definitive(self, source: Global) -> bool:
        """Whether any definition that replaces it must mean the same."""
        if not source.defined or source.linkage not in _DEFINITIVE:
            return False
        return source.dso_local or source.linkage != "external" or not self.module.flags.get("SemanticInterposition")

    def is_discardable(self, source: Global) -> bool:
        """Whether it is a function that only calls in this module need."""
        if source.kind != FUNCTION or source.linkage not in ("internal", "private", "linkonce_odr") or source.section:
            return False
        if self._members is None:
            self._members = {}
            for each in self.module.globals.values():
                self._members[each.comdat] = self._members.get(each.comdat, 0) + 1
        if source.comdat and self._members[source.comdat] > 1:
            return False
        return not self.summary.is_address_taken(source) and not self.summary.is_named_in_assembly(source)

    def binds_eagerly(self, callee: Symbol) -> bool:
        """Whether calls must take its address from the global offset table, and not go through a stub."""
        if not self.target.pic:
            return False
        source = callee.source
        return bool(self.module.flags.get("RtLibUseGOT")) if source is None else "nonlazybind" in source.attributes

    def block_address(self, function: str, block: str) -> Symbol:
        position = self.module.globals[function].start
        return Symbol(f".Laddress{position}_{block.encode('latin-1').hex()}", self.word, True)

    def thread_model(self, symbol: Symbol) -> str:
        """The cheapest way to reach a thread-local variable that the code's kind and the variable allow."""
        source = symbol.source
        assert source is not None
        models = ["generaldynamic", "localdynamic", "initialexec", "localexec"]
        is_here = source.defined and source.linkage != "available_externally"
        implied = (0 if self.is_shared else 2) + (symbol.local or (is_here and not self.is_shared))
        return models[max(implied, models.index(source.thread_local))]

    def align_of(self, variable: Global) -> int:
        return variable.align or self.layout.preferred_align(variable.type)

    def machine_type(self, type: Type) -> Type:
        """A scalar or vector type, with words for pointers."""
        if type.kind == POINTER:
            return self.word
        if type.kind == VECTOR and type.element.kind == POINTER:
            return shaped_like(type, self.word)
        return type

    def leaves(self, type: Type) -> list[tuple[Type, int]]:
        """The machine type and byte offset of each scalar and vector in `type`."""
        leaves = self._leaves.get(type)
        if leaves is not None:
            return leaves
        if type.kind == STRUCT:
            members = list(zip(type.fields, self.layout.offsets(type), strict=True))
        elif type.kind == ARRAY:
            members = [(type.element, index * self.layout.size_of(type.element)) for index in range(type.count)]
        else:
            return self._leaves.setdefault(type, [] if type is VOID else [(self.machine_type(type), 0)])
        leaves = [(leaf, start + offset) for member, start in members for leaf, offset in self.leaves(member)]
        return self._leaves.setdefault(type, leaves)
