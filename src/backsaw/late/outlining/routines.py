"""Plans the outlining of several functions together; the pass then carries out each function's share.

    f: mv a0, s0; li a1, 8; call g              f: jal outlined.0.0         outlined.0.0: mv a0, s0
    h: mv a0, s0; li a1, 8; call g    become    h: jal outlined.0.0                       li a1, 8; tail g

A routine has no frame and calls nothing, so it is never on the stack when an exception passes or a return address is
taken. Functions share routines only if the linker treats their code alike: a routine for those in a named section or
a comdat lies there too.

Needs: expanded code in its short forms, before "relax" and without islands.
Spoils: the scratch fields of blocks.
"""

from __future__ import annotations

from typing import Final, final

from backsaw.frame.hidden_rules import with_rules
from backsaw.ir.module import FUNCTION, Global
from backsaw.late.outlining.repeats import Choice, choose_repeats
from backsaw.late.outlining.rules import CALLING, LEAVING, Outlining, Way
from backsaw.late.outlining.text import Place, Text, is_frame_rule
from backsaw.machine.target import Target
from backsaw.mir.code import EPILOGUE, Block, Instr, Register, Symbol, Value
from backsaw.mir.directives import FRAME_RULE, Directive
from backsaw.mir.emitter import Emitter
from backsaw.mir.function import Function
from backsaw.mir.locations import Locations, Step
from backsaw.mir.ops import STORES
from backsaw.mir.origins import whole_function

# These keep registers that no convention lists, or must leave none behind.
_LEFT_ALONE: Final = "nooutline naked zero-call-used-regs cmse_nonsecure_entry".split()  # noqa: SIM905
_ANYWHERE: Final = "anywhere"  # as the section of a pool: each function has its own, so each routine does too


@final
class Cut:
    """The instructions from `start` up to `end` give way to the `routine`."""

    def __init__(self, start: int, end: int, way: Way, routine: Symbol) -> None:
        self.start = start
        self.end = end
        self.way = way
        self.routine = routine


@final
class Share:
    """What the pass is to do to one function."""

    def __init__(self) -> None:
        self.cuts: dict[Block, list[Cut]] = {}


def plan_outlining(functions: list[Function], numbering: int) -> list[Function]:
    """Gives the routines. The functions will lie together, and no function's number is as high as `numbering`."""
    pools: dict[tuple[Target, str, str], list[Function]] = {}
    extent = 0
    for function in functions:
        extent += function.target.assembly.size_of(function) + function.source.align
        if _may_outline(function):
            pools.setdefault((function.target, _section_of(function), function.source.comdat), []).append(function)
    routines: list[Function] = []
    for (target, section, _), members in pools.items():
        rules: Outlining | None = target.assembly.outlining(target)
        if rules is None:
            continue
        is_near = section != _ANYWHERE and 2 * extent < rules.reach  # literals, tables and long jumps are yet to come
        text = Text(rules, rules.near if is_near else rules.far)
        for function in members:
            if rules.suits is None or rules.suits(function):
                text.add(function)
        for choice in choose_repeats(text):
            name = f"outlined.{functions[0].number}.{len(routines)}"
            number = functions[0].number + numbering * (len(routines) + 1)
            routine = _make_routine(text, choice, name, number, "" if section == _ANYWHERE else section)
            routines.append(routine)
            for start in choice.starts:
                first, last = text.places[start], text.places[start + choice.length - 1]
                cuts = first.function.record(Share).cuts.setdefault(first.block, [])
                cuts.append(Cut(first.start, last.end, choice.way, routine.symbol))
    return routines


def _may_outline(function: Function) -> bool:
    source = function.source
    if source.name in function.unit.retained or source.associated >= 0 or source.excluded:
        return False
    if function.handler is not None or "interrupt" in source.attributes:
        return False
    if function.frame.has_builtin_setjmp or function.target.options.exception_model == "sjlj":
        return False
    return all([source.attributes.get(name, "none") == "none" for name in _LEFT_ALONE])


def _section_of(function: Function) -> str:
    """Empty for the usual one."""
    source = function.source
    named = source.section or source.attributes.get("implicit-section-name", "")
    if named or source.comdat:
        return named or f".text.{function.symbol.name}"
    return _ANYWHERE if function.target.options.function_sections else ""


def _make_routine(text: Text, choice: Choice, name: str, number: int, section: str) -> Function:
    way, places = choice.way, [text.places[start] for start in choice.starts]
    described = [start for start in choice.starts if text.places[start].function.source.debug_location >= 0]
    model = (described or choice.starts)[0]
    first, last = text.places[model], text.places[model + choice.length - 1]
    routine = _new_function(first.function, name, number, section)
    if any([_has_unwind_table(place.function) for place in places]):  # noqa: SIM102
        if way.ending != LEAVING or routine.target.assembly.uses_cfi:  # other tables know only a whole frame
            routine.source.attributes["uwtable"] = ""
    block = routine.new_block()
    routine.blocks.append(block)
    e = Emitter(routine, block)
    e.rule, e.origin = "outline", last.block.instrs[last.end - 1].origin or whole_function(first.function.source)
    if way.ending == LEAVING:
        for rule in _rules_before(first):
            e.directive(rule)
    elif way.link is not None and way.link is not text.rules.return_register:
        e.directive(Directive(FRAME_RULE, "return_column", [way.link.dwarf]))
    for instr in with_rules(first.function, first.block.instrs[first.start : last.end], None)[0]:
        if not is_frame_rule(instr):
            e.append(instr.clone())
        elif way.ending == LEAVING and isinstance(instr.detail, Directive) and instr.detail.name != "remember_state":
            e.directive(instr.detail)
    if way.ending == CALLING:
        call = block.instrs.pop()
        e.put(text.rules.jumps[call.op], [], call.args)
    elif way.leave is not None:
        e.emit(way.leave)
    return routine


def _has_unwind_table(function: Function) -> bool:
    return "uwtable" in function.source.attributes or "nounwind" not in function.source.attributes


def _new_function(model: Function, name: str, number: int, section: str) -> Function:
    while name in model.unit.module.globals:
        name += "_"
    source = Global(FUNCTION, name, model.source.type, model.source.position)
    source.defined, source.dso_local, source.linkage = True, True, "internal"
    source.section, source.comdat = section, model.source.comdat
    source.attributes = {"minsize": "", "nounwind": ""}
    routine = Function(model.unit, source, model.target, number)
    routine.symbol = Symbol(name, model.word, True, source)
    return routine


def _rules_before(place: Place) -> list[Directive]:
    """The frame rules that are in force there."""
    rules: list[Directive] = []
    remembered: list[int] = []
    for block in place.function.blocks:
        for instr in block.instrs[: place.start] if block is place.block else block.instrs:
            rule = instr.detail
            if not isinstance(rule, Directive) or rule.kind != FRAME_RULE:
                continue
            if rule.name == "remember_state":
                remembered.append(len(rules))
            elif rule.name == "restore_state":
                del rules[remembered.pop() :]
            else:
                rules.append(rule)
        if block is place.block:
            break
    return rules


def outline(function: Function) -> None:
    """The pass."""
    cuts = function.record(Share).cuts
    owed: list[Instr] = []  # the frame rules of an epilogue that has gone, which later rules build on
    for block in function.blocks:
        instrs, done = block.instrs, 0
        block.instrs, owed = owed, []
        for cut in sorted(cuts.get(block, []), key=_start_of):
            sequence = instrs[cut.start : cut.end]
            rules = [instr for instr in sequence if is_frame_rule(instr)]
            entering = _entering(cut, [instr for instr in sequence if not is_frame_rule(instr)])
            if function.locations is not None:
                _keep_locations(function.locations, sequence, entering)
            block.instrs += instrs[done : cut.start] + [entering]
            (owed if cut.way.ending == LEAVING else block.instrs).extend(rules)
            done = cut.end
        block.instrs += instrs[done:]


def _start_of(cut: Cut) -> int:
    return cut.start


def _entering(cut: Cut, sequence: list[Instr]) -> Instr:
    """It has the results of the whole sequence. In place of a call, it keeps that call's line and landing pad."""
    results: list[Value] = list(cut.way.overwritten)
    for instr in sequence:
        for result in instr.defs:
            if isinstance(result, Register) and result not in results:
                results.append(result)
    last = sequence[-1]
    made = Instr(cut.way.enter, results, [cut.routine], (last if cut.way.ending == CALLING else sequence[0]).origin)
    made.rule, made.role = "outline", EPILOGUE if last.role == EPILOGUE else sequence[0].role
    if cut.way.ending == CALLING:
        made.detail, made.clobbers = last.detail, last.clobbers
    return made


def _keep_locations(locations: Locations, sequence: list[Instr], entering: Instr) -> None:
    """One step can overwrite one spill slot. Without a step, `entering` is taken to overwrite them all."""
    for instr in sequence:
        locations.heirs[instr] = entering
    steps = [locations.steps[instr] for instr in sequence if instr in locations.steps]
    stored = [step.stored for step in steps if step.stored is not None]
    if len(stored) > 1 or any([instr.op.flags & STORES != 0 and instr not in locations.steps for instr in sequence]):
        return
    alone = Block("")
    alone.instrs = sequence
    ends = [holding for step in steps for holding in step.ends]
    locations.steps[entering] = Step(locations.leaving(alone), ends, stored[0] if stored else None)
