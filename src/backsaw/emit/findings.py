"""What the input asks to be told of a finished function: the size of its frame, and calls that should not be left."""

from __future__ import annotations

from typing import TYPE_CHECKING

from backsaw.emit.output import Output, Section, uleb128
from backsaw.ir.module import Global, Module
from backsaw.ir.values import GLOBAL
from backsaw.mir.exceptions import begin_name
from backsaw.mir.function import Function
from backsaw.mir.ops import CALLS

if TYPE_CHECKING:
    from backsaw.emit.dwarf.info import DebugInfo


def _frame_size(function: Function) -> int:
    """With the most that realigning the stack can take."""
    frame = function.frame
    return frame.size + (frame.align - function.target.stack_align if frame.is_realigned else 0)


def report_frame(function: Function, debug: DebugInfo | None) -> None:
    module, source, size = function.unit.module, function.source, _frame_size(function)
    limit = source.attributes.get("warn-stack-size", "")
    if limit.isdecimal() and len(limit) < 20 and size > int(limit):
        message = f"the frame of {source.name!a} takes {size} bytes, more than {limit} (-Wframe-larger-than)"
        module.report.warn(source.position, message, "frame-larger-than")
    if function.target.options.stack_usage:
        place = "" if debug is None else debug.place_of(source)
        module.report.frames.append(
            (f"{place or module.source_filename}:{source.name}", size, function.frame.is_dynamic)
        )


def write_frame_size(out: Output, function: Function, code: Section) -> None:
    """An entry of .stack_sizes, which leaves out a frame that grows as it runs."""
    if not function.frame.is_dynamic:
        out.switch(Section(".stack_sizes", "", group=code.group, link=begin_name(function), apart=code.name))
        out.reference(begin_name(function), function.word.bits // 8)
        out.raw(uleb128(_frame_size(function)))


def forbids_calls(source: Global) -> bool:
    return "dontcall-error" in source.attributes or "dontcall-warn" in source.attributes


def report_forbidden_calls(function: Function) -> None:
    """Only calls that are still there count, since code such as Linux's BUILD_BUG_ON relies on their removal."""
    module = function.unit.module
    for block in function.blocks:
        for instr in block.instrs:
            origin = instr.origin
            if instr.op.flags & CALLS and origin is not None and origin.call is not None:
                callee = module.globals.get(origin.operands[0].name) if origin.operands[0].kind == GLOBAL else None
                if callee is not None and forbids_calls(callee):
                    _report_call(module, function.source, callee, origin.position)


def _report_call(module: Module, caller: Global, callee: Global, position: int) -> None:
    is_error = "dontcall-error" in callee.attributes
    text = (
        callee.attributes["dontcall-error" if is_error else "dontcall-warn"].encode("latin-1").decode(errors="replace")
    )
    attribute = "error" if is_error else "warning"
    message = f"{caller.name!a} calls {callee.name!a}, which has the attribute {attribute}: {text!r}"
    if is_error:
        raise module.error_at(position, message)
    module.report.warn(position, message, "attribute-warning")
