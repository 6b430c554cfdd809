"""Backsaw's own code, proved. `--sweep` takes the whole matrix and every width."""

import random
from collections import Counter

import pytest

from backsaw import verify
from backsaw.prover import matrix
from backsaw.prover.audit import audit
from tests.prover import arithmetic
from tests.prover.test_values import VARIOUS
from tests.prover.tools import BACKSAW, WITH_EXCLUSIVES, backsaw_object


def is_left_to_the_runtime(target, cell):
    return "aarch64" not in target and cell.width > (64 if "64" in target or target in ("arm", "thumb") else 32)


@pytest.mark.parametrize("level", [0, 2])
@pytest.mark.parametrize("target", WITH_EXCLUSIVES)
def test_atomics(target, level, sweep):
    if sweep:
        outcomes = [(each.cell, each.result) for each in audit([*BACKSAW, "llc", f"-O{level}"], target)]
    else:
        rng = random.Random(f"{target}{level}")
        widths = matrix.WIDTHS if "aarch64" in target else matrix.WIDTHS[:-1]
        cells = [rng.choice(matrix.cells(operation, widths)) for operation in matrix.OPERATIONS]
        cells = [*rng.sample(cells, 8), matrix.Cell("xchg", 64, "acquire", "ones")]  # one value in both of a pair
        ir = "".join(cell.ir() for cell in cells)
        by_name = {cell.name: cell for cell in cells}
        outcomes = [(by_name[each.function], each) for each in verify(ir, backsaw_object(target, ir, level))]
    assert not [str(cell) for cell, result in outcomes if result is None]
    wrong = [
        r for cell, r in outcomes if r.status != "proved" and not (r.calls and is_left_to_the_runtime(target, cell))
    ]
    assert not wrong, "\n".join(map(str, wrong[:5]))
    print(target, f"-O{level}", Counter("runtime" if result.calls else result.status for _, result in outcomes))


@pytest.mark.parametrize("target", matrix.TARGETS)
def test_conventions(target):
    results = verify(VARIOUS, backsaw_object(target, VARIOUS, 2))
    assert {result.status for result in results} == {"proved"}, "\n".join(map(str, results))


@pytest.mark.parametrize("target", ["riscv32", "mips64el", "powerpc", "thumb", "aarch64"])
def test_legalized_arithmetic(target, sweep):
    functions = [text for bits in arithmetic.WIDTHS for text in arithmetic.functions(bits).values()]
    if target == "aarch64":  # it counts bits in a vector register
        functions = [text for text in functions if "ctpop" not in text]
    if not sweep:
        functions = random.Random(target).sample([text for text in functions if "ctpop" not in text], 6)
    ir = "".join(functions)
    wrong = [result for result in verify(ir, backsaw_object(target, ir, 2)) if result.status != "proved"]
    assert not wrong, "\n".join(map(str, wrong[:20]))
