"""The intrinsics behind __builtin_setjmp and __builtin_longjmp. Only what the buffer holds survives a jump."""

from backsaw.ir.types import I64
from backsaw.mir import generic as G
from backsaw.mir.builder import Builder
from backsaw.mir.calls import Call
from backsaw.mir.code import Block, Instr, Register, RegisterSet, Symbol
from backsaw.mir.emitter import Emitter
from backsaw.mir.function import Function
from backsaw.mir.ops import CALLS, EFFECTS, UNIQUE, Op
from backsaw.targets.powerpc import instructions as P
from backsaw.targets.powerpc.registers import BASE_POINTER, FRAME_POINTER, GOT_POINTER, LR, R12, SAVED, SP, TOC, F, R, V


def _layout(e: Emitter) -> list[tuple[Register, int]]:
    """The offset of each register in the buffer. r12 carries the address to resume at."""
    size = e.function.word.bits // 8
    held = [FRAME_POINTER, R12, SP, TOC if size == 8 else GOT_POINTER, BASE_POINTER]
    return [(register, index * size) for index, register in enumerate(held)]


def _expand_setjmp(e: Emitter, instr: Instr) -> None:
    resumed, done = e.new_block(), e.new_block()
    resumed.pinned = True
    e.emit(P.READ_PC)
    here = e.label("pc").name
    e.emit(P.MFLR, R12)
    e.emit(P.ADDI, R12, R12, Symbol(resumed.name, e.function.word, True).but("", 0, here))
    for register, offset in _layout(e):
        e.emit((P.STD if e.function.word is I64 else P.STW).offset, register, instr.args[0], offset)
    e.emit(P.LI, instr.result, 0)
    e.emit(P.B, done)
    e.start(resumed)
    e.emit(P.LI, instr.result, 1)
    e.start(done)


def _expand_longjmp(e: Emitter, instr: Instr) -> None:
    for register, offset in _layout(e):
        e.emit((P.LD if e.function.word is I64 else P.LWZ).offset, register, instr.args[0], offset)
    e.emit(P.JUMP_REGISTER, R12)
    e.start(e.new_block())


_buffer = P.base.but("buffer", registers=1 << 3)
_everything = RegisterSet([LR, *R[3:13], *SAVED, *F, *V])
SETJMP = Op(
    "setjmp {rt}, {buffer}", [P.rt], [_buffer], 0, CALLS | UNIQUE, size=48, clobbers=_everything, expand=_expand_setjmp
)
LONGJMP = Op("longjmp {buffer}", [], [_buffer], 0, EFFECTS, size=28, expand=_expand_longjmp)
INTRINSICS = {"eh.sjlj.setjmp": SETJMP, "eh.sjlj.longjmp": LONGJMP}


def mend_chain(function: Function) -> None:
    """After setjmp, sets the stack pointer to itself, which rewrites the words there that a later alloca overwrote.

    Needs: generic code that is not yet legalized. Spoils: nothing.
    """
    if not function.frame.is_dynamic:
        return
    waiting: set[Block] = set()  # where an invoke of setjmp returns to
    for block in function.blocks:
        b = Builder(function, block)
        instrs, block.instrs = block.instrs, []
        is_stale = block in waiting
        for instr in instrs:
            if is_stale:
                b.origin = instr.origin
                b.effect(G.STACK_RESTORE, [b.build(G.STACK_SAVE, b.word, [])])
            block.instrs.append(instr)
            call = instr.detail if isinstance(instr.detail, Call) else None
            is_stale = instr.op is SETJMP or (call is not None and call.returns_twice and not call.tail)
            if is_stale and call is not None and call.landing is not None:
                waiting.add(block.successors[0])
                is_stale = False
