"""Lends the frame pointer, or a pointer to the table of addresses, to inline assembly that names or clobbers it.

saved = r7; r7 = number; asm "svc #0"; answer = r0; r7 = saved
"""

from __future__ import annotations

from backsaw.errors import Unsupported
from backsaw.ir import values as ir
from backsaw.mir import generic as G
from backsaw.mir.code import UNDEFINED, VIRTUAL, Block, Instr, Register
from backsaw.mir.emitter import Emitter
from backsaw.mir.function import Function
from backsaw.mir.ops import EFFECTS, Field, Op
from backsaw.mir.physical import units_read, units_written


def names_registers(instr: Instr) -> bool:
    """Whether it comes from inline assembly or a register variable, so that the program chose its registers."""
    origin = instr.origin
    if origin is None or origin.call is None:
        return False
    callee = origin.operands[0]
    return callee.kind == ir.INLINE_ASM or (callee.name.startswith("llvm.") and "_register." in callee.name)


def _expand_move(e: Emitter, instr: Instr) -> None:
    e.emit(e.function.target.move_between(instr.result, instr.args[0]), instr.result, instr.args[0])


def reading(function: Function) -> Op:
    """A copy that stays where it is, even of a register that the target takes for constant."""
    return Op("read {to}", [Field("to", type=function.word)], [], 0, EFFECTS, expand=_expand_move)


def writing(function: Function) -> Op:
    """A copy that stays, though nothing in the function reads the register again."""
    return Op("write {from}", [], [Field("from", type=function.word)], 0, EFFECTS, expand=_expand_move)


def lend_to_assembly(function: Function) -> None:
    frames = function.target.frames
    held: list[Register] = list(frames.table_pointers(function))
    if function.frame.needs_frame_pointer:
        held.append(frames.frame_pointer)
    for register in held:
        if not register.mask & function.frame.named:
            continue
        for block in function.blocks:
            instrs, block.instrs = block.instrs, []
            start = 0
            while start < len(instrs):
                end = start + 1
                while end < len(instrs) and instrs[end].origin is instrs[start].origin:
                    end += 1
                run = instrs[start:end]
                block.instrs += _lend(function, block, run, register) if names_registers(run[0]) else run
                start = end


def _lend(function: Function, block: Block, run: list[Instr], register: Register) -> list[Instr]:
    """`run` is what one statement became."""
    statements = [instr for instr in run if instr.op.name == "asm"]
    if not statements:
        return run
    statement = statements[0]
    at = run.index(statement)
    before, after = run[:at], run[at + 1 :]
    inputs = [one for one in before if register in one.defs and one.args[0].resolved().kind != UNDEFINED]
    if not inputs and not units_written(statement) & register.mask:
        return run
    if register is function.target.frames.frame_pointer:
        function.frame.lends_frame_pointer = True
    elif inputs and any([arg.kind == VIRTUAL for arg in statement.args]):  # these may be recomputed from the table
        raise Unsupported(f"inline assembly with an operand in {register.name} must name all its other registers too")
    saved = function.new_value(function.word)
    save = saved.definition = Instr(reading(function), [saved], [register], statement.origin)
    restore = Instr(G.COPY, [register], [saved], statement.origin)
    save.block = restore.block = block
    outputs = 0
    while outputs < len(after) and after[outputs].op is G.COPY and units_read(after[outputs]):
        outputs += 1
    before = [instr for instr in before if register not in instr.defs]
    return before + [save] + inputs + [statement] + after[:outputs] + [restore] + after[outputs:]
