"""Origins for code that no single instruction of the IR asks for.

Every instruction has an origin or is frame code, and check.origins holds that. What a pass adds takes the origin of the
instruction that it serves; on an edge, that is the branch.
"""

from __future__ import annotations

from typing import Final

from backsaw.ir.code import Instruction
from backsaw.ir.module import Global
from backsaw.mir.code import EPILOGUE, PROLOGUE, Instr
from backsaw.mir.directives import FRAME_RULE, Directive

# Their opcodes.
WHOLE_FUNCTION: Final = "define"
PARAMETER: Final = "parameter"  # `indices` holds its place in the list
DERIVED: Final = "derived"


def whole_function(source: Global) -> Instruction:
    """For guards, landing marks and whatever else the function needs whichever instructions it holds."""
    return Instruction(WHOLE_FUNCTION, [], source.position)


def parameter_origin(source: Global, index: int) -> Instruction:
    origin = Instruction(PARAMETER, [], source.position)
    origin.indices = [index]
    return origin


def derived_from(origin: Instruction | None) -> Instruction | None:
    """The same line, for code that computes it in another way, to which flags such as `inbounds` do not apply."""
    if origin is None or not origin.flags:
        return origin
    made = Instruction(DERIVED, [], origin.position)
    made.debug_location = origin.debug_location
    return made


def is_frame_code(instr: Instr) -> bool:
    if instr.role == PROLOGUE or instr.role == EPILOGUE:
        return True
    if instr.origin is not None:
        return instr.origin.opcode == WHOLE_FUNCTION
    return isinstance(instr.detail, Directive) and instr.detail.kind == FRAME_RULE
