"""What a release documented keeps working. tests/released/ holds its guides and examples, and they never change."""

import re

import pytest

from backsaw.cli.llc import parse_arguments
from tests.harness.build import ROOT
from tests.harness.machines import MACHINES
from tests.test_checkers import LOOP
from tests.test_guides import follow
from tests.test_machine_ir import run

RELEASED = ROOT / "tests/released/a090011"
PASSES = """translate legalize combine conditions loops strength select hoist number prune sink allocate copies jumps
    frame layout expand relax""".split()  # noqa: SIM905
FLAGS = """-mtriple=mips -march=mips -mcpu=mips32 -mattr=+a -target-abi=o32 -float-abi=soft -relocation-model=pic
    -exception-model=sjlj -filetype=null -frame-pointer=all -start-after=a -stop-after=a -run-pass=a -O3 -o=a -j2
    --plugin=a --scheduler=a -code-model=medium -thread-model=single -function-sections -data-sections
    -verify-machineinstrs -print-after-all -asm-verbose -addrsig -fast-isel -global-isel -disable-verify
    -opaque-pointers""".split()  # noqa: SIM905
IR = re.sub("target .*", "", LOOP)


@pytest.mark.parametrize("guide", ["add-an-instruction", "add-a-target", "python", "explain"])
def test_guide(guide, tmp_path):
    follow(RELEASED, guide, tmp_path)


@pytest.mark.parametrize("example", ["condops", "trace"])
def test_a_plug_in_changes_the_code(example):
    ir = "define i64 @f(i1 %c, i64 %a, i64 %b) {\n%r = select i1 %c, i64 %a, i64 %b\nret i64 %r\n}"
    assert run(ir, f"--plugin={RELEASED}/examples/{example}.py") != run(ir)


def test_flags():
    assert parse_arguments(FLAGS).options.level == 3


@pytest.mark.parametrize("machine", ["riscv64", "mips", "powerpc64le", "thumb"])
def test_the_passes_one_at_a_time_are_the_whole_pipeline(machine):
    text = IR
    for name in PASSES:
        text = run(text, f"-run-pass={name}", machine=MACHINES[machine])
    assert run(text, machine=MACHINES[machine]) == run(IR, machine=MACHINES[machine])


def test_a_pass_can_be_added_after_each(tmp_path, capsys):
    lines = [f"    target.add_pass({name!r}, lambda function: print({name!r}))\n" for name in PASSES]
    (tmp_path / "each.py").write_text("def extend(target):\n" + "".join(lines))
    assert run(IR, f"--plugin={tmp_path}/each.py") == run(IR)
    assert capsys.readouterr().out.split() == PASSES
