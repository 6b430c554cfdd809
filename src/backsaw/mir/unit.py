"""What every function of a module shares: its summary, data layout and symbols."""

from __future__ import annotations

from typing import TYPE_CHECKING, final

from backsaw.ir.layout import DataLayout
from backsaw.ir.module import Global, Module
from backsaw.ir.types import ARRAY, POINTER, STRUCT, VECTOR, VOID, Type, vector
from backsaw.mir.code import Symbol

if TYPE_CHECKING:
    from backsaw.target.machine import Target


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
        self.word = target.word
        self.layout = DataLayout(module.data_layout or target.data_layout)
        self.retained: set[str] = set()  # the names in llvm.used
        self.section_flags: dict[str, str] = {}  # emit.sections' cache
        self._symbols: dict[str, Symbol] = {}
        self._leaves: dict[Type, list[tuple[Type, int]]] = {}

    def symbol(self, name: str) -> Symbol:
        """The address of a global, or of a routine in the runtime."""
        symbol = self._symbols.get(name)
        if symbol is None:
            source = self.module.globals.get(name)
            if source is None:
                symbol = Symbol(name, self.word, False)
            else:
                local = source.dso_local and source.linkage != "extern_weak"
                symbol = Symbol(assembly_name(source), self.word, local, source)
            self._symbols[name] = symbol
        return symbol

    def block_address(self, function: str, block: str) -> Symbol:
        position = self.module.globals[function].start
        return Symbol(f".Laddress{position}_{block.encode('latin-1').hex()}", self.word, True)

    def thread_model(self, symbol: Symbol) -> str:
        """The cheapest way to reach a thread-local variable that the code's kind and the variable allow."""
        assert symbol.source is not None
        models = ["generaldynamic", "localdynamic", "initialexec", "localexec"]
        is_shared = self.target.pic and "PIE Level" not in self.module.flags
        implied = (0 if is_shared else 2) + (symbol.local or (symbol.source.defined and not is_shared))
        return models[max(implied, models.index(symbol.source.thread_local))]

    def machine_type(self, type: Type) -> Type:
        """A scalar or vector type, with words for pointers."""
        if type.kind == POINTER:
            return self.word
        if type.kind == VECTOR and type.element.kind == POINTER:
            return vector(type.count, self.word)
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
