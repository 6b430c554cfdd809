"""Room for a tracer or a live patch: nops before and after a function's entry, and a list of where they start."""

from __future__ import annotations

from typing import Final

from backsaw.emit.output import Output, Section
from backsaw.errors import Unsupported
from backsaw.mir.exceptions import begin_name
from backsaw.mir.function import Function

_MOST_NOPS: Final = 65535


def _count(function: Function, part: str) -> int:
    text = function.source.attributes.get(f"patchable-function-{part}", "0")
    if not text.isdecimal() or len(text) > 5 or int(text) > _MOST_NOPS:
        raise Unsupported(f"patchable-function-{part} takes a number up to {_MOST_NOPS}, not {text!a}")
    return int(text)


def _start_name(function: Function) -> str:
    return f".Lpatch{function.number}"


def write_prefix(out: Output, function: Function) -> None:
    if count := _count(function, "prefix"):
        out.label(_start_name(function))
        out.nops(count)


def write_entry(out: Output, function: Function) -> None:
    if not _count(function, "prefix"):
        out.label(_start_name(function))
    out.nops(_count(function, "entry"))


def write_record(out: Output, function: Function, code: Section) -> None:
    """It follows the function's section, so the linker drops the two together."""
    if _count(function, "prefix") or _count(function, "entry"):
        name = function.source.attributes.get("patchable-function-entry-section", "__patchable_function_entries")
        word = function.word.bits // 8
        out.switch(Section(name, "aw", group=code.group, link=begin_name(function), apart=code.name))
        out.align(word)
        out.reference(_start_name(function), word)
