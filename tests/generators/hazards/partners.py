"""What partners.c does, and the module that joins generated functions to it."""

import random

from tests.generators.hazards.program import LongJump, Memory, Run, Undefined
from tests.generators.values import random_integer, wrap

CELLS, SCRATCH, JUMP_BUFFER, JUMP_BUFFERS = 256, 1024, 2048, 4
_rng = random.Random(1)
INPUTS = [[random_integer(_rng, 64) if row else _rng.getrandbits(64) for _ in range(11)] for row in range(4)]


def signature(word, is_wide):
    return ["i64" if at in (3, 5, 8) else word for at in range(11 if is_wide else 3)]


def fill(run, pointer, size, seed):
    run.write(pointer, [(seed + 37 * at) % 256 for at in range(size)])


def digest(run, pointer, size):
    total = 0
    for byte in run.read(pointer, size):
        if byte is None:
            raise Undefined
        total = wrap(total * 31 + byte, 32)
    return total


def stir(run, x):
    return x * 69069 + 1


def blend(run, first, *rest):
    rest = [x + (x >> 32) if at in (3, 5, 8) else x for at, x in enumerate(rest, 1)]
    return stir(run, first) + sum((2 * at + 1) * x for at, x in enumerate(rest, 1))


def leap(run, buffer, value):
    if value:
        raise LongJump(buffer, value)


def results(program):
    """For each row of inputs. They must not depend on what `freeze` picks."""
    found = []
    for row, inputs in enumerate(INPUTS):
        outcomes = set()
        for choices in range(3):
            run = Run(program, choices)
            run.globals = {"cells": Memory(CELLS), "scratch": Memory(SCRATCH)}
            fill(run, ("cells", 0), CELLS, row)
            arguments = [wrap(x, one.bits) for x, one in zip(inputs, program.parameters, strict=False)]
            before = run.choices.getstate()
            result = run.call(arguments) + (sum(arguments[:3]) if program.convention else 0)
            outcomes.add(wrap(result, int(program.word[1:])) ^ digest(run, ("cells", 0), CELLS))
            if run.choices.getstate() == before:
                break
        if len(outcomes) > 1:
            raise Undefined
        found += outcomes
    return found


def _forwarders(word, is_wide):
    """In the same module, so that every target can reach the first by a tail call."""
    types = signature(word, is_wide)
    parameters = ", ".join(f"{type} %a{at}" for at, type in enumerate(types))
    return f"""declare {word} @blend{len(types)}({", ".join(types)})
define internal {word} @near_blend{len(types)}({parameters}) noinline {{
  %r = call {word} @blend{len(types)}({parameters})
  ret {word} %r
}}
define internal preserve_mostcc {word} @keeping_blend{len(types)}({parameters}) noinline {{
  %r = call {word} @blend{len(types)}({parameters})
  ret {word} %r
}}
define internal tailcc {word} @popping_blend{len(types)}({parameters}) noinline {{
  %r = call {word} @blend{len(types)}({parameters})
  ret {word} %r
}}"""


def _with_caller(program):
    """C cannot call another convention. This caller does, and keeps values across the call."""
    if not program.convention:
        return program.text()
    word, parameters = program.word, ", ".join(f"{one.type} %a{at}" for at, one in enumerate(program.parameters))
    return f"""{program.text()}define {word} @{program.name}.caller({parameters}) {{
  %r = call {program.convention} {word} @{program.name}({parameters})
  %s = add {word} %r, %a0
  %t = add {word} %s, %a1
  %u = add {word} %t, %a2
  ret {word} %u
}}
"""


def _copier(word, size):
    return f"""define internal {word} @by_value{size}({word} %x, ptr byval([{size} x i8]) align 4 %p) noinline {{
  %r = call {word} @digest(ptr %p, {word} {size})
  call void @fill(ptr %p, {word} {size}, {word} %x)
  ret {word} %r
}}"""


def module(programs, is_marked=True):
    word = programs[0].word
    row_type = f"{{ptr, {word}, [4 x {word}]}}"
    subjects = [
        f"{row_type} {{ptr @{program.name}{'.caller' * bool(program.convention)}, "
        f"{word} {int(len(program.parameters) > 3)}, "
        f"[4 x {word}] [{', '.join(f'{word} {result}' for result in results(program))}]}}"
        for program in programs
    ]
    return f"""{"".join(map(_with_caller, programs))}
@subjects = constant [{len(subjects)} x {row_type}] [{", ".join(subjects)}]
@subject_count = constant {word} {len(subjects)}
@inputs = constant [44 x i64] [{", ".join(f"i64 {x}" for row in INPUTS for x in row)}]
@cells = external global [{CELLS} x i8], align 16
@scratch = external dso_local global [{SCRATCH} x i8], align 16
@jump_buffers = external global [{JUMP_BUFFER * JUMP_BUFFERS} x i8], align 16
@outside_thread_local = external thread_local global i32
declare void @fill(ptr, {word}, {word})
declare {word} @digest(ptr, {word})
declare ptr @launder(ptr){" local_unnamed_addr" * is_marked}
declare {word} @misalignment(ptr, {word})
declare {word} @stir({word})
declare void @leap(ptr, {word})
declare i32 @setjmp(ptr) returns_twice
{_forwarders(word, False)}
{_forwarders(word, True)}
{_copier(word, 8)}
{_copier(word, 16)}
{_copier(word, 64)}
!0 = !{{!"branch_weights", i32 1, i32 2000}}
!1 = !{{!"branch_weights", i32 2000, i32 1}}
"""
