"""Instructions executed and bytes of code for each of a few small programs, against a budget for each machine.

After a gain, or a loss that is worth it, write the new figures with `--update-budget`.
"""

import json
from collections import Counter

import pytest
from elftools.elf.elffile import ELFFile

from tests.harness.build import ROOT, Build
from tests.harness.machines import MACHINES

BUDGET = ROOT / "tests/budget"
SLACK = 1.01
UNCLAIMED_GAIN = 0.95  # a budget so loose would hide a later loss


def functions(path):
    with open(path, "rb") as file:
        symbols = ELFFile(file).get_section_by_name(".symtab").iter_symbols()
        return {s.name: (s["st_value"] & ~1, s["st_size"]) for s in symbols if s["st_info"]["type"] == "STT_FUNC"}


def measure(build):
    obj = build.compile(BUDGET / "kernels.c", "-fno-vectorize -fno-slp-vectorize -fno-unroll-loops")
    program, report = build.link(obj, flags="-static"), build.folder / "counts"
    plugin = build.cached("plug-in", ["cc", "-shared", "-fPIC", "-O2"], ROOT / "src/backsaw/cli/count.c", ".so")
    build.run(program, qemu_flags=["-plugin", f"{plugin},out={report}"])
    runs = Counter()
    for line in report.read_text().splitlines():
        address, count = map(int, line.split())
        runs[address] += count
    placed = functions(program)
    return {
        name: {"executed": sum(runs[placed[name][0] + at] for at in range(placed[name][1])), "bytes": size}
        for name, (_, size) in sorted(functions(obj).items())
        if size and name != "main"
    }


@pytest.mark.parametrize("name", [name for name, machine in MACHINES.items() if machine.main])
def test_code_stays_within_its_budget(name, tmp_path, pytestconfig):
    measured, file = measure(Build(MACHINES[name], 2, tmp_path, "obj")), BUDGET / f"{name}.json"
    if pytestconfig.getoption("update_budget"):
        lines = [f" {json.dumps(function)}: {json.dumps(figures)}" for function, figures in measured.items()]
        file.write_text("{\n" + ",\n".join(lines) + "\n}\n")
    budget = json.loads(file.read_text())
    assert measured.keys() == budget.keys()
    assert [
        f"{function}: {figure} {what}, not {budget[function][what]}"
        for function, figures in measured.items()
        for what, figure in figures.items()
        if not UNCLAIMED_GAIN <= figure / budget[function][what] <= SLACK
    ] == []
