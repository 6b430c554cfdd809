"""-mcmse: the two ways from secure code to non-secure code, on which nothing secret may stay in a register.

An entry function returns, and a call leaves, with each register that carries no value overwritten by the address at
which the other side goes on. The caller keeps its own registers on the secure stack, since it trusts no callee:

    push {r4-r11}; r4 = callee & ~1; sub sp, #136; vlstm sp
    r1 = r2 = ... = r12 = r4; msr apsr_nzcvq, r4; blxns r4
    vlldm sp; add sp, #136; pop {r4-r11}

`vlstm` would hide floating-point arguments too, and `vlldm` overwrite a result. With either, d8-d15 and the FPSCR are
saved and cleared one by one.
"""

from functools import cache

from backsaw.errors import Unsupported
from backsaw.ir.types import I32
from backsaw.mir.calls import Assignment, Signature
from backsaw.mir.code import Block, Instr, Register
from backsaw.mir.emitter import Emitter
from backsaw.mir.function import signed
from backsaw.mir.ops import CALLS, EFFECTS, LOADS, RETURNS, STOPS, STORES, Op
from backsaw.mir.physical import units_of
from backsaw.targets.arm import fields as F
from backsaw.targets.arm.frame import HIGH_SAVED, LOW_SAVED, ArmFrames
from backsaw.targets.arm.instructions import Wide
from backsaw.targets.arm.isa import Isa, pseudo
from backsaw.targets.arm.registers import ARGUMENTS, IP, LR, SAVED, SP, D, R, S
from backsaw.targets.arm.system import READ_CONTROL, WRITE_CONTROL, stack_doubles

_rm = F.register("rm", 3)
BXNS = Op("bxns {rm}", [], [_rm], 0x4704, RETURNS | STOPS, size=2)
BLXNS = Op("blxns {rm}", [], [_rm], 0x4784, CALLS, size=2)
VLSTM = Op("vlstm {rn}", [], [F.register("rn", 16)], 0xEC200A00, STORES | EFFECTS)
VLLDM = Op("vlldm {rn}", [], [F.register("rn", 16)], 0xEC300A00, LOADS | EFFECTS)
READ_MODE = Op("mrs {rd}, control", [F.register("rd", 8)], [], 0xF3EF8014, EFFECTS)
WRITE_FLAGS = Op("msr apsr_nzcvq, {rn}", [], [F.register("rn", 16)], 0xF3808800, EFFECTS)
WRITE_ALL_FLAGS = Op("msr apsr_nzcvqg, {rn}", [], WRITE_FLAGS.args, 0xF3808C00, EFFECTS)
WRITE_PREDICATE = Op("vmsr p0, {rt}", [], WRITE_CONTROL.args, 0xEEED0A10, EFFECTS)
TOUCH_FLOATS = Op(".inst.w 0xeeb00a40", bits=0xEEB00A40, flags=EFFECTS)  # vmov.f32 s0, s0, with or without an FPU
SECURE_FLOATS_ACTIVE = 8  # in CONTROL
LAZY_FRAME = 136  # bytes that `vlstm` may write
FLOAT_FLAGS = [signed(0xF8000000, 32), 0x9F]  # of the FPSCR


def restrict(signature: Signature, assignment: Assignment | None, is_entry: bool) -> None:
    """The two sides have a stack each, and the secure one takes no extension of a narrow value on trust."""
    subject = "a secure entry function" if is_entry else "a call of a non-secure function"
    if assignment is None or any(parameter.sret for parameter in signature.parameters):
        raise Unsupported(f"{subject} cannot return its result through memory")
    if assignment.stack_size or any(parameter.nest for parameter in signature.parameters):
        raise Unsupported(f"{subject} can have no more arguments than fit in registers")
    if is_entry and signature.variadic:
        raise Unsupported(f"{subject} cannot be variadic")
    arguments = [piece for placement in assignment.parameters for piece in placement.pieces]
    received, sent = (arguments, assignment.result.pieces) if is_entry else (assignment.result.pieces, arguments)
    for piece in received:
        piece.is_trusted = False
    for piece in sent:
        piece.extension = piece.extension or "zeroext"


@cache
def entry_return(isa: Isa) -> Op:
    return pseudo("return.nonsecure", [], [], _return, RETURNS | STOPS, size=80)


@cache
def nonsecure_call(isa: Isa) -> Op:
    return pseudo("call.nonsecure", [], [isa.rd.but("callee")], _call, CALLS, size=160)


def _frames(e: Emitter) -> ArmFrames:
    frames = e.function.target.frames
    assert isinstance(frames, ArmFrames)
    return frames


def _return(e: Emitter, instr: Instr) -> None:
    frames, kept = _frames(e), units_of(instr.args)
    if frames.vfp is not None:
        done = _skip_unless_floats_are_active(e)
        e.emit(READ_CONTROL, IP)
        _clear_floats(e, IP, LR, D[:8], kept)
        e.start(done)
    cleared = _clear_words(e, LR, [*ARGUMENTS, IP], kept)
    e.emit(BXNS, LR, *instr.args, *cleared)


def _call(e: Emitter, instr: Instr) -> None:
    frames = _frames(e)
    isa, callee, arguments = frames.isa, R[4], instr.args[1:]
    groups = [LOW_SAVED, HIGH_SAVED] if frames.is_thumb1 else [SAVED]
    passes_floats = any(value.type is not I32 for value in arguments + instr.defs)
    e.emit(isa.mov, IP, instr.args[0])
    for group in groups:
        frames.push(e, group)
    e.emit(isa.mov, callee, IP)
    isa.align_down(e, callee, 2)  # an even address is a non-secure one
    if passes_floats:
        e.emit(READ_CONTROL, R[5])
        frames.push(e, R[4:6])
        e.put(stack_doubles(range(8, 16), False), [SP], [])
        _clear_floats(e, R[5], callee, D[:16], units_of(arguments))
    elif not frames.is_thumb1:  # other secure code may use the FPU, even if this does not
        isa.add_constant(e, SP, SP, -LAZY_FRAME)
        e.emit(VLSTM, SP)
    cleared = _clear_words(e, callee, R[:13], units_of(arguments) | callee.mask)
    call = e.put(BLXNS, instr.defs, [callee, *arguments, *cleared])
    call.detail, call.clobbers = instr.detail, instr.clobbers
    if passes_floats:
        e.put(stack_doubles(range(8, 16), True), [SP, *D[8:16]], [])
        frames.pop(e, R[4:6])
        e.emit(WRITE_CONTROL, R[5])
    elif not frames.is_thumb1:
        done = _skip_unless_floats_are_active(e)
        e.emit(TOUCH_FLOATS)  # else an interrupted `vlldm` may leave secrets behind: CVE-2021-35465
        e.start(done)
        e.emit(VLLDM, SP)
        isa.add_constant(e, SP, SP, LAZY_FRAME)
    for group in reversed(groups):
        frames.pop(e, group)


def _skip_unless_floats_are_active(e: Emitter) -> Block:
    """Gives the block at which to go on. Until secure code has used the FPU, it holds no secret, and may be off."""
    isa, done = _frames(e).isa, e.new_block()
    assert isinstance(isa, Wide)
    e.emit(READ_MODE, IP)
    e.emit(isa.alu("tst", "imm"), IP, SECURE_FLOATS_ACTIVE)
    e.emit(isa.branches[F.EQ], done)
    e.start(e.new_block())
    return done


def _clear_floats(e: Emitter, status: Register, filler: Register, doubles: list[Register], kept: int) -> None:
    """`status` holds the FPSCR."""
    frames = _frames(e)
    assert frames.vfp is not None and isinstance(frames.isa, Wide)
    for double in doubles:
        if not double.mask & kept:
            e.emit(frames.vfp.to_double, double, filler, filler)
            continue
        for single in S[2 * double.number :][:2]:
            if not single.mask & kept:
                e.emit(frames.vfp.to_single, single, filler)
    if "mve" in e.function.target.features:  # which other secure code may have used
        e.emit(WRITE_PREDICATE, filler)
    for flags in FLOAT_FLAGS:
        e.emit(frames.isa.alu("bic", "imm"), status, status, flags)
    e.emit(WRITE_CONTROL, status)


def _clear_words(e: Emitter, filler: Register, registers: list[Register], kept: int) -> list[Register]:
    """And the flags. Gives the registers that it has overwritten."""
    isa, cleared = _frames(e).isa, [register for register in registers if not register.mask & kept]
    for register in cleared:
        e.emit(isa.mov, register, filler)
    e.emit(WRITE_ALL_FLAGS if isa.core.has_dsp else WRITE_FLAGS, filler)
    return cleared
