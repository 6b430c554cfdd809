"""Control-flow enforcement (CET), as -fcf-protection asks for it. A shadow stack needs nothing of the code."""

from __future__ import annotations

from backsaw.emit.output import Output
from backsaw.late.landings import mark_landings
from backsaw.mir.code import Instr
from backsaw.mir.function import Function, JumpTable
from backsaw.mir.ops import BRANCHES, EFFECTS, STOPS
from backsaw.mir.unit import Unit
from backsaw.targets.x86.fields import QUAD, declare
from backsaw.targets.x86.instructions import JMP_REGISTER

BRANCH_TRACKING, SHADOW_STACK = 1, 2
ENDBR = declare("endbr64", [], [], "F3 0F 1E FA", EFFECTS)
JMP_UNTRACKED = declare("notrack jmpq *%{rm}", [], [QUAD.rm], "3E FF /4", BRANCHES | STOPS)


def protections(unit: Unit) -> int:
    flags = unit.module.flags
    return (BRANCH_TRACKING if flags.get("cf-protection-branch") else 0) | (
        SHADOW_STACK if flags.get("cf-protection-return") else 0
    )


def mark_entry(out: Output, function: Function) -> None:
    """The mark comes even before the nops of a patchable entry."""
    if function.unit.module.flags.get("cf-protection-branch") and "nocf_check" not in function.source.attributes:
        out.instruction(Instr(ENDBR, [], [], None))


def track_branches(function: Function) -> None:
    """The pass. A jump through a table is exempt, since its index has been checked and the table is constant."""
    if not function.unit.module.flags.get("cf-protection-branch"):
        return
    mark_landings(function, None, ENDBR, False)
    for block in function.blocks:
        for instr in block.instrs[-1:]:
            if instr.op is JMP_REGISTER and isinstance(instr.detail, JumpTable):
                instr.op = JMP_UNTRACKED
