"""Tells naive IR, which keeps its variables in memory, from IR that has been through an optimiser."""

from __future__ import annotations

from backsaw.frame.sharing import returns_twice
from backsaw.ir import values as ir
from backsaw.ir.code import NOT_ATOMIC, VOLATILE, Body, Instruction
from backsaw.mir.function import Function


def is_naive(function: Function, body: Body) -> bool:
    """Whether the passes of `optimize.naive` should run. Around a `setjmp`, locals stay in memory."""
    if not function.level or "naked" in function.source.attributes:
        return False
    if function.unit.summary.is_optimised() and not _has_plain_variable(body):
        return False
    accesses = 0
    for block in body.reachable:
        for instruction in block.instructions:
            opcode = instruction.opcode
            if opcode == "load" or opcode == "store" or opcode == "alloca":
                accesses += 1
            elif instruction.call is not None and returns_twice(function, instruction):
                return False
    return accesses > 1 or function.level == 3


def _has_plain_variable(body: Body) -> bool:
    """No optimiser leaves a scalar in memory that is only loaded and stored."""
    scalars: set[int] = set()
    for instruction in body.blocks[0].instructions:
        if instruction.opcode != "alloca":
            break
        if instruction.result is not None and not instruction.operands and not instruction.source_type.is_aggregate:
            scalars.add(instruction.result.number)
    for block in body.reachable:
        for instruction in block.instructions:
            if not scalars:
                return False
            for index, operand in enumerate(instruction.operands):
                if operand.kind == ir.LOCAL and operand.number in scalars and not _only_accesses(instruction, index):
                    scalars.remove(operand.number)
    return len(scalars) > 0


def _only_accesses(instruction: Instruction, index: int) -> bool:
    if instruction.opcode == "load" or (instruction.opcode == "store" and index == 1):
        return not instruction.flags & VOLATILE and instruction.ordering == NOT_ATOMIC
    return instruction.call is not None and instruction.operands[0].name.startswith("llvm.lifetime.")


def escaping_allocas(body: Body) -> set[Instruction]:
    """The others can only be reached as they were last allocated, so one slot serves each, even in a loop."""
    roots: dict[int, Instruction] = {}
    escaping: set[Instruction] = set()
    for block in body.reachable:
        for instruction in block.instructions:
            result = instruction.result
            if result is not None and instruction.opcode == "alloca":
                roots[result.number] = instruction
            elif result is not None and _is_derivation(instruction) and instruction.operands[0].number in roots:
                roots[result.number] = roots[instruction.operands[0].number]
    for block in body.reachable:
        for instruction in block.instructions:
            for index, operand in enumerate(instruction.operands):
                root = roots.get(operand.number) if operand.kind == ir.LOCAL else None
                if root is not None and not _is_derivation(instruction) and not _only_accesses(instruction, index):
                    escaping.add(root)
    return escaping


def _is_derivation(instruction: Instruction) -> bool:
    is_address = instruction.opcode == "getelementptr" or instruction.opcode == "bitcast"
    return is_address and instruction.operands[0].kind == ir.LOCAL
