"""Chooses each definition's section, and declares its symbol."""

from __future__ import annotations

from typing import Final

from backsaw.emit.output import TEXT, Output, Section
from backsaw.errors import Unsupported
from backsaw.ir.module import FUNCTION, VARIABLE, Global, Module
from backsaw.ir.parser import parse_associated, parse_initializer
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
_PRAGMAS: Final = {
    ".bss": "bss-section",
    ".data": "data-section",
    ".rodata": "rodata-section",
    ".data.rel.ro": "relro-section",
}
_WEAK: Final = {"weak", "weak_odr", "linkonce", "linkonce_odr", "extern_weak"}


def section_named(name: str, group: str = "", flags: str = "aw") -> Section:
    """`flags` are for a name that implies none."""
    kind, _, size = name.partition(".cst")
    if (kind == ".rodata" or kind == ".srodata") and size.isdigit():
        return Section(name, "aM", entry_size=int(size), group=group)
    for prefix, known_flags, type in _KNOWN:
        if name.startswith(prefix) and (len(name) == len(prefix) or name[len(prefix)] == "."):
            return Section(name, known_flags, type, group=group)
    return Section(name, flags, group=group)


def group_of(unit: Unit, source: Global) -> str:
    return unit.symbol(source.comdat).name if source.comdat else ""


def plain_groups(unit: Unit) -> set[str]:
    """Those whose members the linker keeps or drops together, without choosing among copies."""
    return {unit.symbol(name).name for name, kind in unit.module.comdats.items() if kind == "nodeduplicate"}


def section_for(unit: Unit, source: Global, prefix: str) -> Section:
    """The section for `source` or for data that belongs to it, which the linker keeps or drops with it."""
    options = unit.target.options
    is_apart = options.function_sections if source.kind == FUNCTION else options.data_sections
    if is_apart or source.comdat or source.name in unit.retained or source.associated >= 0 or source.excluded:
        return _adjust(unit, source, section_named(f"{prefix}.{unit.symbol(source.name).name}"))
    return TEXT if prefix == ".text" else section_named(prefix)


def chosen_section(unit: Unit, source: Global, name: str) -> Section:
    """A section that the program names. Its flags suit the name, and everything that the module puts there."""
    if not unit.section_flags:
        unit.section_flags = _flags_by_section(unit)
    section = section_named(name, flags="")
    needed = unit.section_flags.get(name, "") + _needed_flags(unit, source)
    if section.type == "nobits" and "x" in needed:
        raise Unsupported(f"section {name!a} can hold only zeros")
    if "M" in section.flags:  # nothing says that the linker may merge what the program put there
        section = Section(name, "a")
    section.flags = "".join([flag for flag in "awxT" if flag in needed or flag in section.flags])
    if ("T" in section.flags) != bool(source.thread_local):
        raise Unsupported(f"section {name!a} cannot hold both thread-local variables and anything else")
    return _adjust(unit, source, section)


def pragma_section(unit: Unit, source: Global, prefix: str) -> Section | None:
    """Where `#pragma clang section` puts a variable that would otherwise go to the section `prefix`."""
    name = source.attributes.get(_PRAGMAS.get(prefix, ""))
    if not name:
        return None
    like = section_named(prefix)
    return _adjust(unit, source, Section(name, like.flags, like.type))


def _flags_by_section(unit: Unit) -> dict[str, str]:
    flags: dict[str, str] = {}
    for source in unit.module.globals.values():
        if source.section and source.defined:
            needed = flags.get(source.section, "") + _needed_flags(unit, source)
            flags[source.section] = "".join([flag for flag in "awxT" if flag in needed])
    return flags


def _adjust(unit: Unit, source: Global, section: Section) -> Section:
    """Adds what tells the linker when to keep `source`."""
    section.group = group_of(unit, source)
    if source.excluded:
        section.flags = "e"
    if source.name in unit.retained:
        section.flags += "R"
    leader = parse_associated(unit.module, source) if source.associated >= 0 else None
    if leader is not None and leader.defined and leader.linkage not in ("available_externally", "common"):
        section.link = section.apart = unit.symbol(leader.name).name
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
    may_hold_address = unit.summary.refers_to_globals(source)
    return "a" if source.constant and not (unit.target.pic and may_hold_address) else "aw"


def code_section(unit: Unit, source: Global) -> Section:
    name = source.section or source.attributes.get("implicit-section-name", "")
    return chosen_section(unit, source, name) if name else section_for(unit, source, ".text")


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
