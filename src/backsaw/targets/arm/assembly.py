"""Jumps, and the directives and attributes that say which core the code is for."""

from backsaw.emit.output import Output
from backsaw.emit.sections import declare
from backsaw.errors import Unsupported
from backsaw.late.outlining.rules import Outlining
from backsaw.machine.hooks import Assembly, InlineAssembly, ObjectFormat
from backsaw.machine.sizes import RegisterCosts
from backsaw.machine.target import Target
from backsaw.mir.code import Block
from backsaw.mir.emitter import Emitter
from backsaw.mir.function import Function
from backsaw.mir.ops import CALLS, RETURNS, Op
from backsaw.mir.unit import Unit
from backsaw.requests.triple import is_bare_metal
from backsaw.targets.arm.abi import ENTRY
from backsaw.targets.arm.attributes import describe_file, select_core
from backsaw.targets.arm.fields import LOW
from backsaw.targets.arm.isa import Isa
from backsaw.targets.arm.registers import LR, D, R, S
from backsaw.targets.arm.unwind import write_unwinding


def _secure_name(function: Function) -> str:
    """The linker gives a function with this second name a gateway, which then takes the first."""
    return f"__acle_se_{function.symbol.name}" if ENTRY in function.source.attributes else ""


def _is_indexed(function: Function) -> bool:
    """As with GCC, firmware in C has no unwind index, for which its linker script may have no place."""
    return function.unit.summary.any_unwinds() or not is_bare_metal(function.target.options.triple)


_HALVES = {one: (D[one.number // 2], one.number % 2 * 32) for one in S}


class ArmAssembly(Assembly):
    type_sigil = "%"
    uses_cfi = False

    def __init__(self, isa: Isa) -> None:
        self.isa = isa
        self.core = isa.core
        self.register_halves = _HALVES
        self.jump = isa.jump
        self.table_forms = isa.table_forms
        self.branch_bias = isa.pc_offset
        self.function_align = 2 if isa.core.thumb else 4
        self.instructions = isa.declared

    def spell(self, bits: int, size: int) -> str:
        return f".inst{('.n' if size == 2 else '.w') if self.core.thumb else ''}\t{bits:#x}"

    def spell_branch(self, op: Op, bits: int, label: str) -> str:
        raise Unsupported(f"assembly cannot put a label in `{op.name}`, as .inst takes none; use -filetype=obj")

    def object_format(self) -> ObjectFormat:
        from backsaw.targets.arm.object_format import ArmObjectFormat

        return ArmObjectFormat(self.core.thumb)

    def inline_assembly(self) -> InlineAssembly:
        from backsaw.targets.arm.inline_assembly import ArmInlineAssembly

        return ArmInlineAssembly(self.isa)

    def shorten(self, function: Function) -> None:
        self.isa.shortening.apply(function)

    def register_costs(self, function: Function) -> RegisterCosts:
        costs = RegisterCosts(self.isa.shortening.forms, 0.1)
        if not any(instr.op.flags & (CALLS | RETURNS) == CALLS for one in function.blocks for instr in one.instrs):
            costs.groups.append((-1, 2.0))  # the push itself
        if self.core.thumb:
            costs.groups.append((sum(register.mask for register in R[8:12]), 4.0))  # a wide push and pop
            costs.short_registers = LOW
        return costs

    def outlining(self, target: Target) -> Outlining:
        from backsaw.targets.arm.outlining import outlining

        return outlining(self.isa)

    def far_jump(self, e: Emitter, to: Block) -> None:
        from backsaw.targets.arm.thumb1 import Thumb1

        if isinstance(self.isa, Thumb1) and (self.core.is_baseline or LR in e.function.frame.saved):
            e.emit(self.isa.far_jump, to)
        else:
            super().far_jump(e, to)

    def begin_file(self, out: Output, unit: Unit) -> None:
        out.text(".syntax\tunified")
        out.text(".cfi_sections\t.debug_frame")
        if self.code_flags:  # even the assembler's own empty section must have them, or the linker drops them
            own = f'.pushsection\t.text,"{self.code_flags | 6:#x}",%progbits'
            for line in [".ifdef\t.gasversion.", own, ".popsection", ".endif"]:
                out.text(line)
        describe_file(out, self.core, unit)

    def _select(self, out: Output, target: Target) -> None:
        assert isinstance(target.assembly, ArmAssembly)
        select_core(out, target.assembly.core, target.features)

    def begin_function(self, out: Output, function: Function) -> None:
        if function.target is not function.unit.target:
            if self.code_flags != function.unit.target.assembly.code_flags:
                raise Unsupported("either all the functions of a module are execute-only, or none")
            self._select(out, function.target)
        if entry := _secure_name(function):
            declare(out, function.source, entry)
            out.set_type(entry, "function")
            out.text(".thumb_func")
            out.set_bits(entry, value=1)
            out.label(entry)
        if self.core.thumb:
            out.text(".thumb_func")
            out.set_bits(function.symbol.name, value=1)
        else:
            out.text(".arm")

    def enter_function(self, out: Output, function: Function) -> None:
        if function.target.options.exception_model != "sjlj" and _is_indexed(function):
            out.text(".fnstart")

    def end_function(self, out: Output, function: Function) -> None:
        if entry := _secure_name(function):
            out.set_size(entry)
        if function.target.options.exception_model == "sjlj":
            from backsaw.emit.exceptions import write_sjlj_table

            write_sjlj_table(out, function)
        elif _is_indexed(function):
            write_unwinding(out, function)
        if function.target is not function.unit.target:
            self._select(out, function.unit.target)
