"""Control flow, register pressure and loops, in random functions whose results Python computes."""

import random

import pytest

from tests.generators.flow import HELPERS, Tangle
from tests.generators.loops import SIZE, Nest
from tests.harness.build import Build
from tests.harness.machines import MACHINES


def seeds(machine, sweep):
    return range(20) if sweep else [list(MACHINES).index(machine.name)] * machine.main


@pytest.mark.both_levels
@pytest.mark.cases(choose=seeds)
def test_tangled_control_flow(build, case):
    rng = random.Random(2 * case + bool(build.level))
    tangles = [Tangle(rng, f"tangle{number}") for number in range(4)]
    main = ["declare void @expect(i32, i64, i64)", "declare i32 @failures()", "define i32 @main() {"]
    for number, tangle in enumerate(tangles):
        for fuel in (0, 3, 50):
            main.append(f"%r{number}.{fuel} = call i64 @{tangle.name}(i32 {fuel})")
            main.append(f"call void @expect(i32 {number}, i64 %r{number}.{fuel}, i64 {tangle.result(fuel)})")
    main += ["%failed = call i32 @failures()", "ret i32 %failed", "}"]
    source = build.write("tangles.ll", "\n".join([HELPERS, *(tangle.text() for tangle in tangles), *main]))
    build.run(build.link(build.compile(source)))


@pytest.mark.cases(choose=seeds)
def test_counted_loops(build, case):
    build = Build(build.machine, 2, build.folder, build.filetype)
    rng = random.Random(case)
    nests = [Nest(rng, f"nest{number}") for number in range(12)]
    memory = {name: [index * 37 % 251 for index in range(SIZE)] for name in ["bytes", "halves", "words"]}
    calls = [
        f"expect({number}, {nest.name}(bytes, halves, {', '.join(map(str, nest.arguments.values()))}), "
        f"{nest.result(memory)}u);"
        for number, nest in enumerate(nests)
    ]
    source = f"""#include "check.h"
uint32_t words[{SIZE}];
{"".join(nest.text() for nest in nests)}
int main(void) {{
    uint8_t bytes[{SIZE}];
    uint16_t halves[{SIZE}];
    for (int i = 0; i < {SIZE}; i++) bytes[i] = halves[i] = words[i] = i * 37 % 251;
    {" ".join(calls)}
    return failures();
}}"""
    build.run(build.link(build.compile(build.write("loops.c", source), "-fno-vectorize -fno-slp-vectorize")))
