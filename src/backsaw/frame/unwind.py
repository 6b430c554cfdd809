"""Call frame information follows the order of the code, not its flow, so it is restated where the two part."""

from __future__ import annotations

from backsaw.mir import generic as G
from backsaw.mir.code import EPILOGUE, PROLOGUE, Block, Instr
from backsaw.mir.directives import FRAME_RULE, Directive, def_cfa, remember_state, restore_state
from backsaw.mir.function import Function


def restate_frame_rules(function: Function) -> None:
    prologue = [instr for block in function.blocks for instr in _rules(block.instrs) if instr.role == PROLOGUE]
    if not prologue:
        return
    unframed = [def_cfa(function.target.stack_pointer, 0)]
    for instr in prologue:
        rule = instr.detail
        if isinstance(rule, Directive) and (rule.name == "offset" or rule.name == "register"):
            unframed.append(Directive(FRAME_RULE, "restore", rule.numbers[:1]))
    state = "unframed"
    left: Block | None = None  # the block of the latest epilogue
    for block in function.blocks:
        own = _rules(block.instrs)
        if block.framed and state == "epilogue":
            assert left is not None
            first = next(instr for instr in _rules(left.instrs) if instr.role == EPILOGUE)
            left.instrs.insert(left.instrs.index(first), _marker(remember_state()))
            block.instrs.insert(0, _marker(restore_state()))
            state = "prologue"
        elif block.framed and state == "unframed":
            block.instrs[0:0] = [instr.clone() for instr in prologue]
            state = "prologue"
        elif not block.framed and state != "unframed":
            block.instrs[0:0] = [_marker(rule) for rule in unframed]
            state = "unframed"
        if own and (block.framed or own[0].role == PROLOGUE):
            state, left = "prologue" if own[-1].role == PROLOGUE else "epilogue", block


def _rules(instrs: list[Instr]) -> list[Instr]:
    return [instr for instr in instrs if instr.op is G.DIRECTIVE and _is_rule(instr.detail)]


def _is_rule(detail: object) -> bool:
    return isinstance(detail, Directive) and detail.kind == FRAME_RULE


def _marker(rule: Directive) -> Instr:
    marker = Instr(G.DIRECTIVE, [], [], None)
    marker.detail = rule
    return marker
