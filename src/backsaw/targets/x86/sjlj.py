"""The intrinsics behind __builtin_setjmp and __builtin_longjmp. Only what the buffer holds survives a jump."""

from backsaw.errors import Unsupported
from backsaw.mir.code import Instr, RegisterSet, Symbol
from backsaw.mir.emitter import Emitter
from backsaw.mir.ops import CALLS, EFFECTS, UNIQUE, Op
from backsaw.targets.x86 import instructions as X
from backsaw.targets.x86.fields import LONG, QUAD
from backsaw.targets.x86.protection import SHADOW_STACK, protections
from backsaw.targets.x86.registers import RAX, RBP, RBX, RDI, RSP, SAVED, TEMPORARIES, XMM

_LAYOUT = {RBP: 0, RAX: 8, RSP: 16, RBX: 24}  # rax carries the address to resume at


def _refuse_shadow_stack(e: Emitter) -> None:
    if protections(e.function.unit) & SHADOW_STACK:
        raise Unsupported("__builtin_setjmp and __builtin_longjmp do not unwind a shadow stack (-fcf-protection)")


def _expand_setjmp(e: Emitter, instr: Instr) -> None:
    _refuse_shadow_stack(e)
    resumed, done = e.new_block(), e.new_block()
    resumed.pinned = True
    e.emit(X.ADDRESS, RAX, Symbol(resumed.name, e.function.word, True))
    for register, offset in _LAYOUT.items():
        e.emit(X.SPILL, register, RDI, offset)
    e.emit(X.SET_LONG, RAX, 0)
    e.emit(X.JMP, done)
    e.start(resumed)
    e.emit(X.SET_LONG, RAX, 1)
    e.start(done)


def _expand_longjmp(e: Emitter, instr: Instr) -> None:
    _refuse_shadow_stack(e)
    for register, offset in _LAYOUT.items():
        e.emit(X.RELOAD, register, RDI, offset)
    e.emit(X.JMP_REGISTER, RAX)
    e.start(e.new_block())


_buffer, _result = QUAD.register("buffer", RDI), LONG.register("result", RAX)
_everything = RegisterSet([*TEMPORARIES, *SAVED, *XMM])
SETJMP = Op(
    "setjmp {result}, {buffer}", [_result], [_buffer], 0, CALLS | UNIQUE, clobbers=_everything, expand=_expand_setjmp
)
LONGJMP = Op("longjmp {buffer}", [], [_buffer], 0, EFFECTS, expand=_expand_longjmp)
INTRINSICS = {"eh.sjlj.setjmp": SETJMP, "eh.sjlj.longjmp": LONGJMP}
