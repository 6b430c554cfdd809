"""Far jumps, the forms of release 6's branches, and the directives that describe the code."""

from backsaw.emit.output import TEXT, Output, Section
from backsaw.late.delay_slots import DelaySlots
from backsaw.machine.hooks import Assembly, InlineAssembly, ObjectFormat
from backsaw.mir.code import Block, Instr, Symbol
from backsaw.mir.emitter import Emitter
from backsaw.mir.function import Function
from backsaw.mir.ops import BRANCHES, EFFECTS, UNIQUE, Op
from backsaw.mir.unit import Unit
from backsaw.stdlib import Sequence
from backsaw.targets.mips import instructions as M
from backsaw.targets.mips.distances import PROFILE_RECORDS, WIDE_DISTANCE
from backsaw.targets.mips.registers import AT, RA, SP, ZERO
from backsaw.targets.mips.variant import Variant

_READ_PC = Op("bal .+8\nnop", [], [], 0x04110001_00000000, EFFECTS | UNIQUE, size=8)
_AGAINST_ZERO = {M.BEQ: M.BEQZC, M.BNE: M.BNEZC, M.BLEZ: M.BLEZC, M.BGTZ: M.BGTZC, M.BLTZ: M.BLTZC, M.BGEZ: M.BGEZC}
_HOLDS_FOR_EQUALS = {M.BLTC: False, M.BLTUC: False, M.BGEC: True, M.BGEUC: True}


def _choose_form(branch: Instr, transfer_follows: bool) -> None:
    """A compact branch cannot name a register twice. Before a transfer it needs a nop, which a delay slot may save."""
    op = branch.op
    registers = [register for register in branch.args[:-1] if register is not ZERO]
    is_repeated = len(registers) == 2 and registers[0] is registers[1]
    if op in _HOLDS_FOR_EQUALS:
        if is_repeated:
            branch.op = M.BEQ if _HOLDS_FOR_EQUALS[op] else M.BNE
    elif op in _AGAINST_ZERO and registers and not is_repeated and not transfer_follows:
        branch.op = _AGAINST_ZERO[op] if len(registers) == 1 else M.BEQC if op is M.BEQ else M.BNEC
        branch.args[:-1] = registers


class MipsAssembly(Assembly):
    branch_bias = 4
    delay_slot = 4
    pointer_encoding = 0  # GNU as takes no relative one here; GNU ld converts it

    def __init__(self, variant: Variant) -> None:
        self.variant = variant
        self.hides_doubles = not variant.is_64 and variant.floats in ("xx", "64")
        self.jump = M.jumps_of(variant.release).jump
        self.slots = DelaySlots(M.DELAYED, M.NOP, RA, _choose_form if variant.release == 6 else None)
        traits = {"64": variant.is_64, "r2": variant.release > 1, "fpu": variant.floats != "soft"}
        traits |= {"r6": variant.release == 6, "pre6": variant.release < 6, "absolute": not variant.uses_got}
        present = {name for name, holds in traits.items() if holds}
        options = ["push", f"arch={variant.architecture}", *variant.extensions, "noreorder", "nomacro", "noat"]
        self.options = "\n\t".join(f".set\t{option}" for option in options)
        self.instructions = [op for op, needs in M.DECLARED.items() if needs <= present]

    def add(self, ops: Sequence[Op]) -> None:
        """An added branch has a delay slot, or from release 6 on is compact."""
        super().add(ops)
        if self.variant.release < 6:
            self.slots.delayed |= {op for op in ops if op.flags & BRANCHES}

    def object_format(self) -> ObjectFormat:
        from backsaw.targets.mips.object_format import MipsObjectFormat

        return MipsObjectFormat(self.variant)

    def inline_assembly(self) -> InlineAssembly:
        from backsaw.targets.mips.inline_assembly import MipsInlineAssembly

        return MipsInlineAssembly(self.variant)

    def far_jump(self, e: Emitter, to: Block) -> None:
        """Adds the distance to the address that `bal` leaves, through a borrowed $at."""
        if self.variant.release == 6:
            super().far_jump(e, to)
        ops = M.INTEGERS[self.variant.word.bits]
        e.emit(ops.addi, SP, SP, -16)
        e.emit(ops.store, AT, SP, 0)
        e.emit(_READ_PC)
        target, here = Symbol(to.name, self.variant.word, True), e.label("far").name
        e.emit(M.LUI, AT, target.but("%hi({})", anchor=here))
        e.emit(ops.addi, AT, AT, target.but("%lo({})", anchor=here))
        e.emit(ops.add, RA, RA, AT)
        e.emit(ops.load, AT, SP, 0)
        e.emit(ops.addi, SP, SP, 16)
        e.emit(M.DELAYED_JUMPS.jump_to, RA)
        to.pinned = True
        e.block.successors, e.block.chances = [], []

    def distance_modifier(self, section: Section, size: int) -> str:
        return WIDE_DISTANCE if size == 8 and section.name == PROFILE_RECORDS else ""

    def begin_file(self, out: Output, unit: Unit) -> None:
        variant = self.variant
        if variant.is_64 and any(source.section == PROFILE_RECORDS for source in unit.module.globals.values()):
            out.switch(Section(PROFILE_RECORDS, "aw"))
            out.switch(TEXT)
        if not out.is_text:
            from backsaw.targets.mips.object_format import write_abi_flags

            write_abi_flags(out, variant)
            return
        out.text(".ifdef\t.gasversion.")  # LLVM's assembler takes this only as a flag
        out.text(f".module\tarch={variant.architecture}")
        out.text(".endif")
        if variant.floats == "soft":
            out.text(".module\tsoftfloat")
        else:
            out.text(f".module\tfp={variant.floats}")
            out.text(".module\toddspreg" if variant.uses_odd_floats else ".module\tnooddspreg")
        out.text(".nan\t2008" if variant.has_2008("nan2008") else ".nan\tlegacy")
        if variant.has_abicalls:
            out.text(".abicalls")
        if not variant.uses_got:
            out.text(".option\tpic0")

    def begin_function(self, out: Output, function: Function) -> None:
        out.text(self.options)

    def end_function(self, out: Output, function: Function) -> None:
        out.text(".set\tpop")
