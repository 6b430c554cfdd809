"""Machine IR as text, at any stage. Generic operations are in lower case and a target's own in capitals."""

from __future__ import annotations

import re
from typing import Final

from backsaw.ir.types import VOID
from backsaw.mir.calls import Call
from backsaw.mir.code import (
    CONSTANT,
    VIRTUAL,
    Access,
    Block,
    Instr,
    Label,
    Register,
    Slot,
    StackAddress,
    Symbol,
    Value,
)
from backsaw.mir.function import Function, JumpTable
from backsaw.mir.ops import Op

AREAS: Final = ["local", "spill", "incoming", "outgoing", "dynamic"]
ORDERINGS: Final = ["", "monotonic", "acquire", "release", "acq_rel", "seq_cst"]


def print_function(function: Function) -> str:
    lines = [f"function @{quoted(function.source.name)} {{"]
    lines += [f"  {slot_name(slot)}: size {slot.size}, align {slot.align}" for slot in function.frame.slots]
    for block in function.blocks:
        lines.append(print_heading(block))
        for instr in block.instrs:
            text = "  " + print_instr(instr)
            lines.append(f"{text:<63} ; {instr.rule}" if instr.rule else text)
        if block.successors:
            lines.append("  -> " + block_names(block.successors))
    return "\n".join(lines) + "\n}\n"


def print_heading(block: Block) -> str:
    return f"{block.name}:" + (f" <- {block_names(block.predecessors)}" if block.predecessors else "")


def block_names(blocks: list[Block]) -> str:
    return ", ".join([block.name for block in blocks])


def print_instr(instr: Instr) -> str:
    text = print_operation(instr, op_name(instr.op))
    detail = _print_detail(instr.detail)
    return f"{text} {{{detail}}}" if detail else text


def print_operation(instr: Instr, name: str) -> str:
    """All of an instruction but its `detail`."""
    text = name
    if instr.defs:
        text = ", ".join([print_result(value) for value in instr.defs]) + " = " + name
    if instr.args:
        text += " " + ", ".join([print_value(value.resolved()) for value in instr.args])
    return text if instr.access is None else f"{text} [{_print_access(instr.access)}]"


def op_name(op: Op) -> str:
    return op.name if op.generic else op.name.split()[0].upper() if op.name.strip() else "PSEUDO"


def print_result(value: Value) -> str:
    return f"%{value.number}:{value.type.name}" if value.kind == VIRTUAL else print_value(value)


def print_value(value: Value) -> str:
    if value.kind == VIRTUAL:
        return f"%{value.number}"
    if value.kind == CONSTANT:
        return str(value.number) if value.type is VOID else f"{value.number}:{value.type.name}"
    if isinstance(value, Register):
        return "$" + value.name.lstrip("$")
    if isinstance(value, Label):
        return value.block.name
    offset = f"{value.number:+d}" if value.number else ""
    if isinstance(value, StackAddress):
        return slot_name(value.slot) + offset
    if isinstance(value, Symbol):
        text = "@" + quoted(value.name) + offset + (f"-@{quoted(value.anchor)}" if value.anchor else "")
        return f"{text}!{quoted(value.modifier)}" if value.modifier else text
    return f"undef:{value.type.name}"


def slot_name(slot: Slot) -> str:
    return f"#{AREAS[slot.area]}.{slot.number}"


def quoted(name: str) -> str:
    if re.fullmatch(r"[A-Za-z0-9_.$]+", name):
        return name
    return '"' + "".join([c if " " <= c <= "~" and c not in '"\\' else f"\\{ord(c):02X}" for c in name]) + '"'


def _print_access(access: Access) -> str:
    words = [
        f"size {access.size} align {access.align}",
        "volatile" if access.volatile else "",
        "invariant" if access.invariant else "",
        ORDERINGS[access.ordering],
    ]
    return " ".join([word for word in words if word])


def _print_detail(detail: object) -> str:
    if detail is None:
        return ""
    if isinstance(detail, Call):
        words = ["tail" if detail.tail else "", f"lands {detail.landing.block.name}" if detail.landing else ""]
        return " ".join([word for word in words if word])
    if isinstance(detail, JumpTable):
        return f"{detail.symbol.name} {detail.entries}"
    text = str(detail)
    return type(detail).__name__ if " object at 0x" in text else text
