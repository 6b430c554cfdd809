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
from backsaw.mir.directives import Directive
from backsaw.mir.function import Function, JumpTable
from backsaw.mir.ops import Op

AREAS: Final = ["local", "spill", "incoming", "outgoing", "dynamic"]
ORDERINGS: Final = ["", "monotonic", "acquire", "release", "acq_rel", "seq_cst"]


def print_function(function: Function) -> str:
    """For reading: each instruction has the rule that made it as a comment."""
    return _print(function, False)


def print_whole_function(function: Function) -> str:
    """For mir.parser: with what is known of each value's bits, and each instruction's line in the IR."""
    return _print(function, True)


def _print(function: Function, whole: bool) -> str:
    lines = [f"function @{quoted(function.source.name)} {{"] + ["  " + line for line in print_preamble(function)]
    present = set(function.blocks)  # once blocks are laid out, an edge may name one that has gone
    for block in function.blocks:
        predecessors = _names(block.predecessors, present)
        lines.append(f"{block.name}: <- {predecessors}" if predecessors else f"{block.name}:")
        for instr in block.instrs:
            lines.append("  " + (print_line(function, instr) if whole else _with_rule(print_instr(instr), instr)))
        if successors := _names(block.successors, present):
            lines.append("  -> " + successors)
    return "\n".join(lines) + "\n}\n"


def print_preamble(function: Function) -> list[str]:
    lines = [f"{slot_name(slot)}: size {slot.size}, align {slot.align}" for slot in function.frame.slots]
    for datum in function.data:
        lines.append(f"@{quoted(datum.name)}: " + ", ".join([print_value(item) for item in datum.items]))
    return lines


def _names(blocks: list[Block], present: set[Block]) -> str:
    return ", ".join([block.name for block in blocks if block in present])


def print_instr(instr: Instr, with_facts: bool = False) -> str:
    text = op_name(instr.op)
    if instr.defs:
        text = ", ".join([_print_result(value, with_facts) for value in instr.defs]) + " = " + text
    if instr.args:
        text += " " + ", ".join([print_value(value.resolved()) for value in instr.args])
    if instr.access is not None:
        text += f" [{print_access(instr.access)}]"
    detail = print_detail(instr.detail)
    return f"{text} {{{detail}}}" if detail else text


def print_line(function: Function, instr: Instr) -> str:
    line = origin_line(function, instr)
    return _with_rule(print_instr(instr, True) + (f" from {line}" if line else ""), instr)


def origin_line(function: Function, instr: Instr) -> int:
    return 0 if instr.origin is None else function.unit.module.line_of(instr.origin.position)


def _with_rule(text: str, instr: Instr) -> str:
    return f"{text.ljust(61)} ; {instr.rule}" if instr.rule else text


def op_name(op: Op) -> str:
    return op.name if op.generic else re.sub(r"[^\w.+-].*", "", op.name.upper(), flags=re.DOTALL) or "PSEUDO"


def _print_result(value: Value, with_facts: bool) -> str:
    if value.kind != VIRTUAL:
        return print_value(value)
    text = f"%{value.number}:{value.type.name}"
    if with_facts and value.unsigned_bits < value.type.bits:
        text += f"/u{value.unsigned_bits}"
    return text + f"/s{value.signed_bits}" if with_facts and value.signed_bits < value.type.bits else text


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


def print_access(access: Access) -> str:
    words = [
        f"size {access.size} align {access.align}",
        "volatile" if access.volatile else "",
        "invariant" if access.invariant else "",
        ORDERINGS[access.ordering],
    ]
    return " ".join([word for word in words if word])


def print_detail(detail: object) -> str:
    text = _describe(detail)
    return text if re.fullmatch(r"[ -z]*", text) and not text.startswith('"') else quoted(text)


def _describe(detail: object) -> str:
    if detail is None:
        return ""
    if isinstance(detail, Call):
        words = ["tail" if detail.tail else "", f"lands {detail.landing.block.name}" if detail.landing else ""]
        return " ".join([word for word in words if word])
    if isinstance(detail, Directive) and detail.items:
        return "data " + ", ".join([print_value(item) for item in detail.items])
    if isinstance(detail, JumpTable):
        return f"{detail.symbol.name} {detail.entries}"
    text = str(detail)
    return type(detail).__name__ if " object at 0x" in text else text
