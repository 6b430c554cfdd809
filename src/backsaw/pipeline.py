"""The passes, in order."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Final, final

from backsaw.errors import Unsupported
from backsaw.frame.callers import keep_inspected_frame
from backsaw.frame.protector import protect_stack
from backsaw.frame.registers import choose_frame_registers
from backsaw.frame.sharing import share_locals
from backsaw.frame.slots import build_frame, drop_arguments
from backsaw.frame.unwind import restate_frame_rules
from backsaw.ir.module import Global
from backsaw.late.copies import tidy_copies
from backsaw.late.expand import expand_pseudos
from backsaw.late.jumps import remove_jumps
from backsaw.late.layout import lay_out
from backsaw.late.relax import relax_branches
from backsaw.legalize.legalizer import legalize
from backsaw.machine.target import Target
from backsaw.mir.flow import add_preheaders, analyze
from backsaw.mir.function import Function
from backsaw.mir.unit import Unit
from backsaw.mir.uses import count_uses
from backsaw.optimize.combine import combine
from backsaw.optimize.conditions import lower_conditions
from backsaw.optimize.strength import reduce_strength
from backsaw.regalloc.allocator import allocate_registers
from backsaw.requests.judge import parse_and_judge
from backsaw.select.selector import select_instructions
from backsaw.translate.function import translate
from backsaw.tune.motion import hoist, sink
from backsaw.tune.numbering import number_values

# What holds after a pass.
GENERIC: Final = 0
LEGAL: Final = 1
SELECTED: Final = 2
ALLOCATED: Final = 3
LAID_OUT: Final = 4


@final
class Pass:
    def __init__(self, name: str, run: Callable[[Function], None], stage: int, optimizes: bool = False) -> None:
        self.name = name
        self.run = run
        self.stage = stage
        self.optimizes = optimizes  # so -O0 skips it


def _translate(function: Function) -> None:
    body = parse_and_judge(function.unit.module, function.target.requests, function.source)
    if function.level:
        share_locals(function, body)
    translate(function, body)
    if "naked" in function.source.attributes:
        drop_arguments(function)
    else:
        keep_inspected_frame(function)
        protect_stack(function)


def _find_loops(function: Function) -> None:
    loops = analyze(function)
    if function.level and add_preheaders(function, loops):
        analyze(function)


def _allocate(function: Function) -> None:
    choose_frame_registers(function)
    if function.target.options.verify:
        from backsaw.check.allocation import check_allocation, record

        snapshot = record(function)
        allocate_registers(function)
        check_allocation(function, snapshot)
    else:
        allocate_registers(function)


def _lay_out(function: Function) -> None:
    mode = function.source.attributes.get("zero-call-used-regs", "skip")
    if mode != "skip" and "naked" not in function.source.attributes:
        from backsaw.frame.zeroing import zero_registers

        zero_registers(function, mode)
    lay_out(function)
    restate_frame_rules(function)


PASSES: Final = [
    Pass("translate", _translate, GENERIC),
    Pass("legalize", legalize, LEGAL),
    Pass("combine", combine, LEGAL, optimizes=True),
    Pass("conditions", lower_conditions, LEGAL),
    Pass("loops", _find_loops, LEGAL),
    Pass("strength", reduce_strength, LEGAL, optimizes=True),
    Pass("select", select_instructions, SELECTED),
    Pass("hoist", hoist, SELECTED, optimizes=True),
    Pass("number", number_values, SELECTED, optimizes=True),
    Pass("prune", count_uses, SELECTED, optimizes=True),
    Pass("sink", sink, SELECTED, optimizes=True),
    Pass("allocate", _allocate, ALLOCATED),
    Pass("copies", tidy_copies, ALLOCATED, optimizes=True),
    Pass("jumps", remove_jumps, ALLOCATED, optimizes=True),
    Pass("frame", build_frame, ALLOCATED),
    Pass("layout", _lay_out, LAID_OUT),
    Pass("expand", expand_pseudos, LAID_OUT),
    Pass("relax", relax_branches, LAID_OUT),
]
PASS_NAMES: Final = [step.name for step in PASSES]


def run_passes(function: Function, passes: list[Pass], observe: Callable[[str, int], None] | None = None) -> None:
    """After each pass, a target's or a plug-in's too, `observe` gets its name and the stage."""
    try:
        for step in passes:
            if function.level or not step.optimizes:
                step.run(function)
                _inspect(function, step.name, step.stage, observe)
            for added in function.target.passes.get(step.name) or []:
                added(function)
                _inspect(function, getattr(added, "__name__", step.name), step.stage, observe)
    except Unsupported as error:
        raise function.unit.module.error_at(function.source.position, str(error)) from None


def run_pipeline(function: Function) -> None:
    run_passes(function, PASSES)


def compile_function(unit: Unit, source: Global, target: Target, number: int) -> Function:
    function = Function(unit, source, target, number)
    run_pipeline(function)
    return function


def _inspect(function: Function, name: str, stage: int, observe: Callable[[str, int], None] | None) -> None:
    options = function.target.options
    if observe is not None:
        observe(name, stage)
    elif options.print_after_all:
        from backsaw.mir.printer import print_function

        sys.stderr.write(f"; after {name}\n{print_function(function)}\n")
    if options.verify:
        from backsaw.check.function import check_function

        check_function(function, stage)
