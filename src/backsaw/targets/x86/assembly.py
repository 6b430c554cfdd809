"""Jumps, and what surrounds the code."""

from __future__ import annotations

from backsaw.late.shorten import Shortening
from backsaw.machine.hooks import Assembly
from backsaw.mir.function import Function
from backsaw.mir.ops import Op
from backsaw.stdlib import TYPE_CHECKING
from backsaw.targets.x86 import instructions as X
from backsaw.targets.x86.protection import mark_entry, protections

if TYPE_CHECKING:
    from backsaw.emit.output import Output
    from backsaw.machine.hooks import InlineAssembly, ObjectFormat
    from backsaw.mir.unit import Unit

_FEATURE_PROPERTY = 0xC0000002


class X86Assembly(Assembly):
    jump = X.JMP
    function_align, branch_bias = 16, 2
    assembler_shortens = assembler_relaxes = True

    def __init__(self, instructions: list[Op]) -> None:
        self.instructions = instructions
        self.short_jumps = Shortening()
        for long, short in zip([X.JMP, *X.JUMPS], [X.SHORT_JMP, *X.SHORT_JUMPS], strict=True):
            self.short_jumps.add(long, short)

    def shorten(self, function: Function) -> None:
        self.short_jumps.apply(function)

    def object_format(self) -> ObjectFormat:
        from backsaw.targets.x86.object_format import X86ObjectFormat

        return X86ObjectFormat()

    def inline_assembly(self) -> InlineAssembly:
        from backsaw.targets.x86.inline_assembly import X86InlineAssembly

        return X86InlineAssembly()

    def enter_function(self, out: Output, function: Function) -> None:
        mark_entry(out, function)

    def end_file(self, out: Output, unit: Unit) -> None:
        if bits := protections(unit):
            from backsaw.emit.properties import write_property

            write_property(out, _FEATURE_PROPERTY, bits)
