"""Assembly text for an instruction that the assembler does not know: its encoding, with its syntax as a comment."""

from __future__ import annotations

from collections.abc import Callable

from backsaw.emit.elf_output import place
from backsaw.emit.text import show_operand
from backsaw.errors import Unsupported
from backsaw.mir.code import CONSTANT, PHYSICAL, Instr


def show_encoded(spell: Callable[[int, int], str]) -> Callable[[Instr], str]:
    """An `Op.show`. `spell` gives the directive for an encoding and its size."""

    def show(instr: Instr) -> str:
        op = instr.op
        bits = op.bits if op.encode is None else op.encode(instr)
        syntax = op.syntax
        for fields, values in [(op.defs, instr.defs), (op.args, instr.args)]:
            for field, value in zip(fields, values, strict=False):
                if value.kind != CONSTANT and value.kind != PHYSICAL:
                    raise Unsupported(f"assembly cannot put an address in `{op.name}`; use -filetype=obj")
                bits |= place(field, value.number) if field.place else 0
                syntax = syntax.replace("{" + field.name + "}", (field.show or show_operand)(value))
        return f"{spell(bits, op.size)}\t/* {syntax} */"

    return show
