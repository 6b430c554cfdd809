"""Where only debuggers read call frame information, it is kept out of the code, since -g must change no pass's mind.

`hide_rules` takes the directives out, and notes at each instruction outside the body which rules hold before it.
`show_rules` writes what changes from one instruction to the next, in whatever order they then stand.

Needs: for hiding, the `frame` pass and `Block.framed`; for showing, final code. Spoils: nothing.
"""

from __future__ import annotations

from typing import final

from backsaw.mir import generic as G
from backsaw.mir.bindings import Bindings, FrameState
from backsaw.mir.code import PROLOGUE, Instr
from backsaw.mir.directives import FRAME_RULE, Directive, together
from backsaw.mir.function import Function
from backsaw.mir.origins import WHOLE_FUNCTION, whole_function


@final
class _Hidden:
    def __init__(self) -> None:
        self.body: FrameState | None = None  # after the prologue


def _at_entry(function: Function) -> FrameState:
    return FrameState(function.target.stack_pointer.dwarf, function.target.frames.entry_size, {})


def _rule_in(instr: Instr) -> Directive | None:
    rule = instr.detail
    return rule if instr.op is G.DIRECTIVE and isinstance(rule, Directive) and rule.kind == FRAME_RULE else None


def _after(state: FrameState, directive: Directive) -> FrameState:
    state = FrameState(state.register, state.offset, state.saved.copy())
    for rule in [directive] if directive.rules is None else directive.rules:
        if rule.name == "def_cfa" or rule.name == "def_cfa_register":
            state.register = rule.numbers[0]
        if rule.name == "def_cfa" or rule.name == "def_cfa_offset":
            state.offset = rule.numbers[-1]
        elif rule.name == "restore":
            state.saved.pop(rule.numbers[0], None)
        elif rule.name != "def_cfa_register":
            state.saved[rule.numbers[0]] = rule
    return state


def hide_rules(function: Function, bindings: Bindings) -> None:
    entry = body = _at_entry(function)
    for instr in (function.frame.start or function.blocks[0]).instrs:
        rule = _rule_in(instr) if instr.role == PROLOGUE else None
        if rule is not None:
            body = _after(body, rule)
    if body is entry:
        return
    function.record(_Hidden).body = body
    for block in function.blocks:
        state = body if block.framed else entry
        kept: list[Instr] = []
        for instr in block.instrs:
            rule = _rule_in(instr)
            if rule is not None:
                state = _after(state, rule)
                continue
            kept.append(instr)
            if instr.origin is None or instr.origin.opcode == WHOLE_FUNCTION or not state.equals(body):
                instr.origin = instr.origin or whole_function(function.source)
                bindings.own_point(instr).frame = state
        block.instrs = kept


def show_rules(function: Function) -> None:
    state = _at_entry(function)
    for block in function.blocks:
        block.instrs, state = with_rules(function, block.instrs, state)


def with_rules(function: Function, instrs: list[Instr], state: FrameState | None) -> tuple[list[Instr], FrameState]:
    """Some of the function's code, with the directives that were hidden. By default, it starts with no frame."""
    body, bindings, state = function.record(_Hidden).body, function.bindings, state or _at_entry(function)
    if body is None or bindings is None:
        return instrs, state
    shown: list[Instr] = []
    for instr in instrs:
        point, origin = bindings.point_of(instr), instr.origin
        wanted = None if point is None else point.frame
        if wanted is None and origin is not None and origin.opcode != WHOLE_FUNCTION:
            wanted = body
        if wanted is not None and not instr.op.generic and not wanted.equals(state):
            shown.append(Instr(G.DIRECTIVE, [], [], None))
            shown[-1].detail, state = _change(state, wanted), wanted
        shown.append(instr)
    return shown, state


def _change(old: FrameState, new: FrameState) -> Directive:
    rules = [Directive(FRAME_RULE, "def_cfa", [new.register, new.offset])]
    rules += [Directive(FRAME_RULE, "restore", [number]) for number in old.saved if number not in new.saved]
    return together(rules + [rule for number, rule in new.saved.items() if old.saved.get(number) is not rule])
