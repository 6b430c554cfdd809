"""`backsaw check`: what it proves, and above all what it must not."""

import json
import subprocess
import sys

import pytest

from tests.harness.build import ROOT
from tests.prover.tools import BACKSAW

HEAD = """
from backsaw.ir.types import I32, I64
from backsaw.mir import generic as G
from backsaw.mir.means import low
from backsaw.mir.ops import LOADS, STORES, Field, Op
from backsaw.select.patterns import Computed, constant, symbol, x, y
from backsaw.targets.riscv import instructions as R
from backsaw.targets.riscv.custom import custom, rd, rs1, rs2
small = Field("small", low=1, high=31)
ADD = custom("plus", 0, means=G.ADD(rs1, rs2))
LOW_BYTE = Op("first {rd}, {rs1}", [rd], [rs1.but(reads=8)], custom.bits(1), means=G.AND(rs1, 0x1FF))
WIDE_LOAD = custom("wide", 2, sources=1, flags=LOADS, means=G.AND(G.LOAD(rs1), 0xFF))
NAMELESS = custom("nameless", 3)
def twice(e, instr):
    e.emit(R.ADD, instr.result, instr.args[0], instr.args[0])
    e.emit(R.ADD, instr.result, instr.result, instr.args[1])
LATE, EARLY = (Op("twice", [rd.but(early=early)], [rs1, rs2], expand=twice, size=8) for early in (False, True))
def aligned(size):
    return lambda m: m[symbol].number == 0 and m[symbol].source is not None and m[symbol].source.align >= size
def extend(target):
    target.add_instructions(ADD, LOW_BYTE, WIDE_LOAD, NAMELESS)
    select = target.patterns.select
"""
CASES = {
    "select(G.ADD(x, y).of(I64), ADD(x, y))": "proved",
    "select(G.ADD(x, y).of(I32).low_bits(32), ADD(x, y))": "proved",
    "select(G.ADD(x, y).of(I32).low_bits(33), ADD(x, y))": "refuted",  # an i32 is sign-extended if a user can tell
    "select(G.AND(x, 0x1FF), LOW_BYTE(x))": "refuted",  # it reads more than it says
    "select(G.ZEXTLOAD(x).sized(1).of(I64), WIDE_LOAD(x))": "refuted",  # the right value, from too many bytes
    "select(G.ADD(G.SHL(x, 1), y).of(I64), EARLY(x, y))": "proved",
    "select(G.ADD(G.SHL(x, 1), y).of(I64), LATE(x, y))": "refuted",  # if the result shares y's register
    "select(G.SUB(x, y), NAMELESS(x, y))": "without a meaning",
    "select(G.ZEXT(x.where(lambda v: v.unsigned_bits < 32)), x)": "proved",
    "select(G.ZEXT(x.where(lambda v: v.unsigned_bits <= 32)), x)": "refuted",
    "select(G.XOR(x, constant), R.XORI(x, 1), lambda m: m[constant].number == 1)": "proved",
    "select(G.XOR(x, constant), x, lambda m: m[constant].number * 3 == 0x123456789AB)": "refuted",  # no sample hits it
    "select(G.OR(x, constant), x, lambda m: m.function.prefers_size and m[constant].number == 7)": "refuted",
    "select(G.OR(x, small), R.ORI(x, Computed(lambda m: list(range(32))[m[small].number])))": "proved",
    "select(G.OR(x, small), R.ORI(x, Computed(lambda m: list(range(31))[m[small].number])))": "refuted",
    "select(G.AND(x, constant), x, lambda m: str(m[constant].number) == '-1')": "sampled",
    "select(G.MUL(x, y).of(I64), ADD(x, y), lambda m: m[y].kind == 3)": "refuted",  # only for a symbol
    "select(G.SMULH(x, y).of(I64), ADD(x, y), lambda m: m.function.level == 0)": "without a meaning",
    "select(G.FNEG(x), x)": "without a meaning",
    "select(G.CTPOP(x), x)": "unused",
    "select(G.SUB(x, y).of(I64), x, lambda m: m[y].defined_by(G.MUL) is not None)": "without a meaning",
    "select(G.XOR(symbol, 15), R.ADDI(symbol, 15), aligned(16))": "proved",
    "select(G.XOR(symbol, 15), R.ADDI(symbol, 15), aligned(8))": "refuted",
}


def check(*arguments):
    return subprocess.run([*BACKSAW, "check", *map(str, arguments)], capture_output=True, text=True)


def plugin(folder, lines):
    path = folder / "extension.py"
    path.write_text(HEAD + "".join(f"    {line}\n" for line in lines))
    return ["--target=riscv64", "--plugin", path, "--only-plugins"]


def test_each_pattern_gets_its_verdict_at_its_line(tmp_path):
    """A pattern that a better one always beats is harmless, so those of a kind go in different files."""
    lines = list(CASES)
    for group in (lines[::2], lines[1::2]):
        done = check(*plugin(tmp_path, group), "--json")
        results = json.loads(done.stdout)["patterns"]
        assert {group[each["line"] - HEAD.count("\n") - 1]: each["status"] for each in results} == {
            line: CASES[line] for line in group
        }
        assert done.returncode == 1


@pytest.mark.parametrize(("verdict", "status"), [("proved", 0), ("sampled", 3), ("without a meaning", 3)])
def test_the_status_tells_a_proof_from_less(tmp_path, verdict, status):
    done = check(*plugin(tmp_path, [next(line for line in CASES if CASES[line] == verdict)]))
    assert (done.returncode, f"1 {verdict}" in done.stdout, done.stderr) == (status, True, "")


def test_a_refutation_shows_inputs_that_give_its_values(tmp_path):
    (result,) = json.loads(check(*plugin(tmp_path, ["select(G.SUB(x, y).of(I64), ADD(x, y))"]), "--json").stdout)[
        "patterns"
    ]
    a, b, mask = result["inputs"]["x"], result["inputs"]["y"], (1 << result["inputs"].get("bits read", 64)) - 1
    assert result["expected"] == a - b & (1 << 64) - 1
    assert result["actual"] & mask == a + b & mask != result["expected"] & mask


@pytest.mark.parametrize("arguments", [["--target=vax"], ["--target=riscv64", "--plugin=missing.py"]])
def test_bad_input_has_its_own_status(arguments):
    done = check(*arguments)
    assert (done.returncode, done.stdout, "Traceback" in done.stderr) == (2, "", False)


TARGETS = ["riscv64", "riscv32", "mips", "mips64el", "mips32r6", "powerpc", "powerpc64le", "arm", "thumb", "thumb1"]


@pytest.mark.parametrize("target", [*TARGETS, "aarch64", "x86_64"])
def test_the_built_in_patterns_are_right(target, sweep):
    if not sweep and target not in ("riscv64", "mips64el", "powerpc", "thumb1"):
        pytest.skip("only in the sweep")
    done = check("--target", target, "--json")
    counts = json.loads(done.stdout)["counts"]
    assert (done.returncode, counts["refuted"]) == (0, 0), check("--target", target).stdout
    assert counts["proved"] >= 0.9 * sum(counts.values())


@pytest.mark.parametrize("target", ["riscv64", "mips64el", "powerpc64le", "arm", "aarch64", "x86_64"])
def test_planted_faults_are_refuted_or_harmless(target, sweep):
    """Some are proved: a commutative swap, say, or a shift whose range takes in the whole width, which never occurs."""
    command = [sys.executable, "-m", "tests.meanings.planting", target, "1", "25" if sweep else "10"]
    results = json.loads(subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, check=True).stdout)
    assert sum(each["status"] == "refuted" for each in results) >= len(results) / 3 > 0
    assert [each for each in results if each["status"] not in ("refuted", "proved", "unused")] == []
