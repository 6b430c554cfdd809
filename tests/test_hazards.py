"""A sample of the random functions in generators/hazards, and checks that a fault in them would show."""

import pytest

from tests.generators.hazards import partners
from tests.generators.hazards.generator import generate
from tests.generators.hazards.program import Undefined
from tests.generators.hazards.runner import failures, reduce
from tests.generators.hazards.writer import Writer
from tests.harness.build import UNDER_TEST, Build
from tests.harness.machines import MACHINES


@pytest.mark.both_levels
@pytest.mark.cases(choose=lambda machine, sweep: range(8) if sweep else [0] * machine.main)
def test_random_functions(build, case, sweep):
    first = 1000 * list(MACHINES).index(build.machine.name) + 500 * bool(build.level) + 25 * case
    programs = [generate(build.machine, seed) for seed in range(first, first + (25 if sweep else 10))]
    found = list(failures(build, programs))
    assert not found, "\n".join(f"{program.name}: {report}" for program, report in found)


def test_the_functions_hold_every_hazard():
    text = "".join(generate(MACHINES["riscv64"], seed).text() for seed in range(100))
    words = ["freeze", "poison", "undef", "i17", "alloca i8", "align 256", "lifetime.end", "stackrestore", "~{x8}"]
    assert [word for word in [*words, "callbr", "musttail", "@setjmp", "switch"] if word not in text] == []
    assert generate(MACHINES["riscv64"], 7).text() in text


@pytest.mark.parametrize("instruction", ["ret", "freeze"])
def test_a_function_without_one_right_result_is_rejected(instruction):
    writer = Writer(None, MACHINES["riscv64"], "f")
    value = writer.binary("add", writer.literal("i64", -1), 1, "nuw")
    if instruction == "freeze":
        value = writer.step("i64", f"freeze {value:t}", lambda run, x: run.choices.getrandbits(64))
    writer.end(f"ret {value:t}", lambda run, x: x)
    with pytest.raises(Undefined):
        partners.results(writer.program)


PLANTED = """from backsaw.mir import generic as G
from backsaw.select.patterns import x, y
from backsaw.targets.riscv.instructions import OR
def extend(target):
    target.patterns.select(G.XOR(x, y), OR(x, y))
"""


def test_a_planted_fault_is_found_and_reduced(tmp_path, sweep):
    (plugin := tmp_path / "planted.py").write_text(PLANTED)
    build = Build(MACHINES["riscv64"], 2, tmp_path, compiler=[*UNDER_TEST, f"--plugin={plugin}"])
    found = list(failures(build, [generate(build.machine, seed) for seed in range(4)]))
    assert len(found) > 1 and all("wanted" in report for _, report in found)
    if sweep:
        program, report = found[0]
        before = program.text()
        reduce(build, program, report)
        assert "xor" in program.text() and program.text().count(" = ") < before.count(" = ") / 2
