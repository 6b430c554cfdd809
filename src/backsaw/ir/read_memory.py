"""Reads the instructions that touch memory, from after the opcode."""

from __future__ import annotations

from typing import Final

from backsaw.ir import code
from backsaw.ir.code import ACQ_REL, ACQUIRE, MONOTONIC, RELEASE, SEQ_CST, Instruction
from backsaw.ir.lexer import ParseError
from backsaw.ir.operations import scalar
from backsaw.ir.read_types import read_sized_type, skip_address_space, struct_type
from backsaw.ir.reader import Reader
from backsaw.ir.scope import Scope
from backsaw.ir.types import FLOAT, I1, INTEGER, PTR, Type

_ORDERINGS: Final = {
    "unordered": MONOTONIC,
    "monotonic": MONOTONIC,
    "acquire": ACQUIRE,
    "release": RELEASE,
    "acq_rel": ACQ_REL,
    "seq_cst": SEQ_CST,
}
_INTEGER_UPDATES: Final = {
    *["add", "sub", "and", "nand", "or", "xor", "max", "min", "umax", "umin"],
    *["uinc_wrap", "udec_wrap", "usub_cond", "usub_sat"],
}
_FLOAT_UPDATES: Final = {"fadd", "fsub", "fmax", "fmin", "fmaximum", "fminimum"}


def read_alloca(scope: Scope, position: int) -> Instruction:
    reader = scope.reader
    if reader.peek() == "inalloca" or reader.peek() == "swifterror":
        raise reader.error(f"{reader.peek()} is not supported")
    instruction = Instruction("alloca", [], position)
    instruction.type = PTR
    instruction.source_type = read_sized_type(reader)
    while reader.peek() == "," and not reader.tokens[reader.at + 1].startswith("!"):
        reader.at += 1
        if reader.accept("align"):
            instruction.align = reader.alignment()
        elif reader.peek() == "addrspace":
            skip_address_space(reader)
        else:
            count = scope.typed_operand()
            if count.type.kind != INTEGER or instruction.operands:
                raise ParseError(position, "alloca takes one count, which is an integer")
            instruction.operands.append(count)
    return instruction


def read_load(scope: Scope, position: int) -> Instruction:
    reader = scope.reader
    atomic = reader.accept("atomic")
    flags = _read_volatile(reader)
    type = read_sized_type(reader)
    reader.expect(",")
    instruction = Instruction("load", [scope.pointer()], position)
    instruction.type = type
    instruction.flags = flags
    if atomic:
        _read_atomicity(reader, instruction, ("release", "acq_rel"))
        _check_atomic_type(type, True, instruction)
    _read_alignment(reader, instruction, atomic)
    return instruction


def read_store(scope: Scope, position: int) -> Instruction:
    reader = scope.reader
    atomic = reader.accept("atomic")
    flags = _read_volatile(reader)
    value = scope.operand(read_sized_type(reader))
    reader.expect(",")
    instruction = Instruction("store", [value, scope.pointer()], position)
    instruction.flags = flags
    if atomic:
        _read_atomicity(reader, instruction, ("acquire", "acq_rel"))
        _check_atomic_type(value.type, True, instruction)
    _read_alignment(reader, instruction, atomic)
    return instruction


def read_fence(scope: Scope, position: int) -> Instruction:
    instruction = Instruction("fence", [], position)
    _read_atomicity(scope.reader, instruction, ("unordered", "monotonic"))
    return instruction


def read_cmpxchg(scope: Scope, position: int) -> Instruction:
    reader = scope.reader
    flags = code.WEAK if reader.accept("weak") else 0
    flags |= _read_volatile(reader)
    pointer = scope.pointer()
    expected = scope.next_operand()
    reader.expect(",")
    type = expected.type
    instruction = Instruction("cmpxchg", [pointer, expected, scope.operand_of_type(type)], position)
    instruction.flags = flags
    _check_atomic_type(type, type.kind == INTEGER or type is PTR, instruction)
    instruction.type = struct_type(reader, [type, I1])
    _read_atomicity(reader, instruction, ("unordered",))
    instruction.failure_ordering = _read_ordering(reader, ("unordered", "release", "acq_rel"))
    _read_alignment(reader, instruction, False)
    return instruction


def read_atomicrmw(scope: Scope, position: int) -> Instruction:
    reader = scope.reader
    flags = _read_volatile(reader)
    update = reader.peek()
    if update != "xchg" and update not in _INTEGER_UPDATES and update not in _FLOAT_UPDATES:
        raise reader.expected("an operation of atomicrmw")
    reader.at += 1
    instruction = Instruction("atomicrmw", [scope.pointer(), scope.next_operand()], position)
    type = instruction.type = instruction.operands[1].type
    instruction.flags = flags
    instruction.variant = update
    if update in _FLOAT_UPDATES:
        _check_atomic_type(type, scalar(type).kind == FLOAT, instruction)
    else:
        _check_atomic_type(type, type.kind == INTEGER or (update == "xchg" and scalar(type) is type), instruction)
    _read_atomicity(reader, instruction, ("unordered",))
    _read_alignment(reader, instruction, False)
    return instruction


def _read_volatile(reader: Reader) -> int:
    return code.VOLATILE if reader.accept("volatile") else 0


def _read_alignment(reader: Reader, instruction: Instruction, required: bool) -> None:
    if reader.peek() == "," and reader.tokens[reader.at + 1] == "align":
        reader.at += 2
        instruction.align = reader.alignment()
    elif required:
        raise ParseError(instruction.position, f"an atomic {instruction.opcode} needs an alignment")


def _read_atomicity(reader: Reader, instruction: Instruction, barred: tuple[str, ...]) -> None:
    if reader.accept("syncscope"):
        reader.expect("(")
        if reader.string() == "singlethread":
            instruction.flags |= code.SINGLE_THREAD
        reader.expect(")")
    instruction.ordering = _read_ordering(reader, barred)


def _read_ordering(reader: Reader, barred: tuple[str, ...]) -> int:
    word = reader.peek()
    if word not in _ORDERINGS:
        raise reader.expected("an atomic ordering")
    if word in barred:
        raise reader.error(f"the ordering here cannot be {word}")
    return _ORDERINGS[reader.take()]


def _check_atomic_type(type: Type, suitable: bool, instruction: Instruction) -> None:
    whole = scalar(type) is PTR or (type.bits >= 8 and type.bits & (type.bits - 1) == 0)
    if not suitable or not whole:
        raise ParseError(instruction.position, f"this atomic operation cannot work on {type.name}")
