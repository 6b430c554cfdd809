"""Builds and runs generated functions, finds which of them fail, and shrinks those."""

from itertools import chain
from pathlib import Path

from tests.generators.hazards import partners
from tests.generators.hazards.program import Step, Undefined
from tests.harness.build import StepFailed

PARTNERS = Path(__file__).with_name("partners.c")


def link(build, programs):
    build.commands.clear()
    flags = "-O1 -DHAS_LONGJMP" if build.machine.supports("libc") else "-O1"
    # Below -O3 the module passes for optimised, so that the later passes meet its hazards as they are written.
    module = build.write("hazards.ll", partners.module(programs, is_marked=build.level < 3))
    return build.link(build.compile(module), build.compile_with_gcc(PARTNERS, flags))


def failures(build, programs):
    """Yields each function that does not build or runs wrongly, with the harness's report."""
    try:
        executable = link(build, programs)
    except StepFailed as failure:
        together, middle = str(failure), len(programs) // 2
        alone = chain(failures(build, programs[:middle]), failures(build, programs[middle:]))
    else:
        if not (together := _complaint(build, executable)):
            return
        reports = (_complaint(build, executable, number) for number in range(len(programs)))
        alone = [found for found in zip(programs, reports, strict=True) if found[1]] if programs[1:] else []
    if len(programs) == 1:
        yield programs[0], together
        return
    alone = iter(alone)
    yield next(alone, (programs[0], f"only with the functions after it: {together}"))
    yield from alone


def _complaint(build, executable, *arguments):
    try:
        build.run(executable, *arguments, seconds=10)
    except StepFailed as failure:
        return str(failure)
    finally:
        build.commands.pop()
    return ""


def reduce(build, program, report):
    """Deletes steps and edges while the function stays defined and the same stage fails."""

    def stage(report):
        return report.split(": ")[1]

    def still_fails(edits):
        before = {block: block.steps for block in edits}
        for block, steps in edits.items():
            block.steps = steps
        try:
            partners.results(program)
            found = list(failures(build, [program]))
        except Undefined:
            found = []
        if found and stage(found[0][1]) == stage(report):
            return True
        for block, steps in before.items():
            block.steps = steps
        return False

    while _cut_edges(program, still_fails) | _cut_steps(program, still_fails):
        pass


def _cut_edges(program, still_fails):
    changed = False
    for block in program.reachable():
        targets = dict.fromkeys(block.steps[-1].targets)
        for target in targets if len(targets) > 1 and block in program.reachable() else []:
            if still_fails({block: [*block.steps[:-1], Step(None, f"br {target}", lambda run: 0, [target])]}):
                changed = True
                break
    return changed


def _cut_steps(program, still_fails):
    """Last first, in ever shorter runs, so that users go before what they use."""
    changed = False
    for length in (32, 8, 2, 1):
        steps = [(block, step) for block in program.reachable() for step in block.steps[:-1]]
        for end in range(len(steps), 0, -length):
            run = steps[max(end - length, 0) : end]
            cut = {step for _, step in run}
            changed |= still_fails({block: [one for one in block.steps if one not in cut] for block, _ in run})
    return changed
