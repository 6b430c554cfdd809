"""Chooses each definition's section, and declares its symbol."""

from __future__ import annotations

from typing import Final

from backsaw.emit.output import TEXT, Output, Section
from backsaw.ir.module import FUNCTION, VARIABLE, Global, Module
from backsaw.ir.parser import parse_initializer
from backsaw.mir.unit import Unit

# The flags and type that a name implies, alone or followed by a dot.
_KNOWN: Final = [
    (".text", "ax", "progbits"),
    (".rodata", "a", "progbits"),
    (".srodata", "a", "progbits"),
    (".gcc_except_table", "a", "progbits"),
    (".data", "aw", "progbits"),
    (".sdata", "aw", "progbits"),
    (".bss", "aw", "nobits"),
    (".sbss", "aw", "nobits"),
    (".tdata", "awT", "progbits"),
    (".tbss", "awT", "nobits"),
    (".init_array", "aw", "init_array"),
    (".fini_array", "aw", "fini_array"),
    (".preinit_array", "aw", "preinit_array"),
    (".note", "a", "note"),
]
_WEAK: Final = {"weak", "weak_odr", "linkonce", "linkonce_odr", "extern_weak"}


def section_named(name: str, group: str = "", flags: str = "aw") -> Section:
    """`flags` are for a name that implies none."""
    if name.startswith(".rodata.cst") and name[11:].isdigit():
        return Section(name, "aM", entry_size=int(name[11:]), group=group)
    for prefix, known_flags, type in _KNOWN:
        if name == prefix or name.startswith(prefix + "."):
            return Section(name, known_flags, type, group=group)
    return Section(name, flags, group=group)


def group_of(unit: Unit, source: Global) -> str:
    if not source.comdat or unit.module.comdats[source.comdat] == "nodeduplicate":
        return ""
    return unit.symbol(source.comdat).name


def section_for(unit: Unit, source: Global, prefix: str) -> Section:
    """The section for `source` or for data that belongs to it, which the linker keeps or drops with it."""
    options = unit.target.options
    group = group_of(unit, source)
    is_apart = options.function_sections if source.kind == FUNCTION else options.data_sections
    if group or is_apart or source.name in unit.retained:
        return _retain(unit, source, section_named(f"{prefix}.{unit.symbol(source.name).name}", group))
    return TEXT if prefix == ".text" else section_named(prefix)


def chosen_section(unit: Unit, source: Global) -> Section:
    """The section that `source` names. Its flags suit everything that the module puts there."""
    if not unit.section_flags:
        for other in unit.module.globals.values():
            if other.section and other.defined:
                needed = unit.section_flags.get(other.section, "") + _needed_flags(unit, other)
                unit.section_flags[other.section] = "".join([flag for flag in "awxT" if flag in needed])
    section = section_named(source.section, group_of(unit, source), unit.section_flags[source.section])
    return _retain(unit, source, section)


def _retain(unit: Unit, source: Global, section: Section) -> Section:
    if source.name in unit.retained:
        section.flags += "R"
    return section


def find_retained(module: Module) -> set[str]:
    """The globals that the linker must keep although nothing refers to them."""
    used = module.globals.get("llvm.used")
    if used is None or not used.defined or used.kind != VARIABLE:
        return set()
    return {element.name for element in parse_initializer(module, used).elements}


def _needed_flags(unit: Unit, source: Global) -> str:
    if source.kind == FUNCTION:
        return "ax"
    if source.thread_local:
        return "awT"
    may_hold_address = unit.module.text.find("@", source.start + 1, source.end) >= 0
    return "a" if source.constant and not (unit.target.pic and may_hold_address) else "aw"


def code_section(unit: Unit, source: Global) -> Section:
    return chosen_section(unit, source) if source.section else section_for(unit, source, ".text")


def declare(out: Output, source: Global, name: str) -> None:
    """The binding and visibility of a symbol."""
    if source.linkage == "private" or source.linkage == "internal":
        return
    if source.linkage in _WEAK:
        out.declare(name, "weak")
    elif source.defined and source.linkage != "common":
        out.declare(name, "globl")
    if source.visibility != "default":
        out.declare(name, source.visibility)
