"""Jumps, the directives that tell the assembler what the core has, and the marks of branch protection."""

from backsaw.emit.output import Output
from backsaw.late.outlining.rules import Outlining
from backsaw.machine.hooks import Assembly, InlineAssembly, ObjectFormat
from backsaw.machine.target import Target
from backsaw.mir.code import Instr
from backsaw.mir.function import Function
from backsaw.mir.unit import Unit
from backsaw.targets.aarch64.features import architecture
from backsaw.targets.aarch64.instructions import BTI_CALL, DECLARED, B
from backsaw.targets.aarch64.protection import enforces_targets, write_note


class Aarch64Assembly(Assembly):
    jump = B

    def __init__(self, features: frozenset[str]) -> None:
        self.features = features
        self.instructions = list(DECLARED)

    def spell(self, bits: int, size: int) -> str:
        return f".inst\t{bits:#010x}"

    def object_format(self) -> ObjectFormat:
        from backsaw.targets.aarch64.object_format import Aarch64ObjectFormat

        return Aarch64ObjectFormat()

    def inline_assembly(self) -> InlineAssembly:
        from backsaw.targets.aarch64.inline_assembly import Aarch64InlineAssembly

        return Aarch64InlineAssembly("fp-armv8" in self.features)

    def outlining(self, target: Target) -> Outlining:
        from backsaw.targets.aarch64.outlining import outlining

        return outlining()

    def begin_file(self, out: Output, unit: Unit) -> None:
        out.text(f".arch\t{architecture(self.features)}")

    def end_file(self, out: Output, unit: Unit) -> None:
        write_note(out, unit)

    def begin_function(self, out: Output, function: Function) -> None:
        if self.features != function.unit.target.features:
            out.text(f".arch\t{architecture(self.features)}")

    def enter_function(self, out: Output, function: Function) -> None:
        """The mark must come even before the nops of a patchable entry."""
        if enforces_targets(function):
            out.instruction(Instr(BTI_CALL, [], [], None))

    def end_function(self, out: Output, function: Function) -> None:
        if self.features != function.unit.target.features:
            out.text(f".arch\t{architecture(function.unit.target.features)}")
