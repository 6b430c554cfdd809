"""ARM's part of exceptions by setjmp and longjmp, and the intrinsics behind __builtin_setjmp and __builtin_longjmp."""

from backsaw.ir.types import I32
from backsaw.mir import generic as G
from backsaw.mir.code import Instr, RegisterSet, Symbol
from backsaw.mir.emitter import Emitter
from backsaw.mir.function import Function, JumpTable
from backsaw.mir.ops import CALLS, EFFECTS, UNIQUE, Op
from backsaw.mir.origins import whole_function
from backsaw.targets.arm import fields as F
from backsaw.targets.arm.frame import ArmFrames
from backsaw.targets.arm.isa import pseudo
from backsaw.targets.arm.pseudos import relative_address
from backsaw.targets.arm.registers import SP, R

SETJMP, LONGJMP = "eh.sjlj.setjmp", "eh.sjlj.longjmp"
FRAME_POINTER, RESUME_ADDRESS, STACK_POINTER = 0, 4, 8  # in a jump buffer


class Sjlj:
    def __init__(self, frames: ArmFrames, everything: RegisterSet) -> None:
        self.frames = frames
        self.isa = frames.isa
        r0 = self.isa.rd.but(registers=1)
        self.setjmp = pseudo("setjmp", [r0], [r0.but("buffer")], self._setjmp, CALLS | UNIQUE, 32)
        self.setjmp.clobbers = everything
        self.longjmp = pseudo("longjmp", [], [r0], self._longjmp, EFFECTS, 24)

    def intrinsics(self) -> dict[str, Op]:
        return {SETJMP: self.setjmp, LONGJMP: self.longjmp}

    def register_context(self, function: Function) -> None:
        from backsaw.frame import sjlj

        sjlj.register_context(function, int(self.isa.core.thumb))

    def _setjmp(self, e: Emitter, instr: Instr) -> None:
        isa = self.isa
        resumed, done = e.new_block(), e.new_block()
        resumed.pinned = True
        address = isa.literal if isa.core.execute_only else relative_address(isa)
        e.emit(address, R[1], Symbol(resumed.name, I32, True).but(offset=int(isa.core.thumb)))
        e.emit(isa.str_, R[1], R[0], RESUME_ADDRESS)
        e.emit(isa.mov_immediate, R[0], 0)
        e.emit(isa.jump, done)
        e.start(resumed)
        self.frames.recompute_base_pointer(e)
        e.emit(isa.mov_immediate, R[0], 1)
        e.start(done)

    def _longjmp(self, e: Emitter, instr: Instr) -> None:
        """The other end may be in either instruction set, so both frame pointers are set."""
        isa = self.isa
        for register, offset in [(R[7], FRAME_POINTER), (R[1], RESUME_ADDRESS), (R[0], STACK_POINTER)]:
            e.emit(isa.ldr, register, R[0], offset)
        e.emit(isa.mov, R[11], R[7])
        e.emit(isa.mov, SP, R[0])
        e.emit(isa.bx, R[1])
        e.start(e.new_block())

    def add_dispatch(self, function: Function) -> None:
        """The pass that adds the block to which the runtime jumps, and from which a table leads to each pad.

        A pad finds the exception and its selector where a table-driven unwinder leaves them.
        Needs: laid-out blocks. Spoils: nothing.
        """
        from backsaw.frame import sjlj

        context = sjlj.context_of(function)
        if context is None:
            return
        isa = self.isa
        e, trap = Emitter(function, function.blocks[-1]), function.new_block()
        e.origin = whole_function(function.source)
        e.start(function.new_block()).pinned = True
        e.emit(G.LABEL, context.dispatch)
        self.frames.recompute_base_pointer(e)
        isa.add_constant(e, R[3], function.base_pointer if function.frame.is_dynamic else SP, context.slot.offset)
        for register, offset in [(R[0], sjlj.EXCEPTION), (R[1], sjlj.SELECTOR), (R[2], sjlj.CALL_SITE)]:
            e.emit(isa.ldr, register, R[3], offset)
        e.emit(isa.literal, R[3], function.constant(I32, len(context.landings)))
        e.emit(isa.cmp, R[2], R[3])
        e.emit(isa.branches[F.HS], trap)
        e.start(e.new_block())
        present = set(function.blocks)
        table = JumpTable(function.new_label("JTI"), [])
        table.inline = True
        table.targets = [landing.block if landing.block in present else trap for landing in context.landings]
        function.jump_tables.append(table)
        e.emit(isa.table_jump, *[R[3]] * len(isa.table_jump.defs), R[2]).detail = table
        e.start(trap)
        e.emit(isa.udf)
        function.blocks += e.blocks
