"""Machine IR as text: -stop-after, -start-after and -run-pass."""

import random
import re
import subprocess

import pytest

from backsaw.cli import targets
from backsaw.driver.compile import compile_module
from backsaw.errors import CompileError
from backsaw.ir.parser import decode, parse_module
from tests.harness.build import BACKSAW, PROGRAMS, Build
from tests.harness.machines import MACHINES
from tests.harness.passes import model_of, options_for, pass_names
from tests.test_checkers import LOOP
from tests.test_programs import directive, programs

RISCV = MACHINES["riscv64"]
MAIN = """
define i32 @main(i32 %count) {
  %sum = add i32 %count, 40
  ret i32 %sum
}
"""


def run(text, *flags, machine=RISCV):
    return compile_module(parse_module(text, "x.mir"), options_for(machine, *flags)).decode("latin-1")


def samples(machine, sweep):
    small = [name for name in programs(machine, True) if not re.match("long-branch|big-frame", name)]
    return small if sweep else random.Random(machine.name).sample(small, 1 if machine.main else 0)


@pytest.mark.cases(choose=samples)
def test_a_stopped_compilation_resumes_to_the_same_code(build, case, sweep):
    ir = decode(build.front_end(PROGRAMS / case, directive(case, "cflags")).read_bytes())
    level, machine = f"-O{build.level}", build.machine
    whole = run(ir, level, machine=machine)
    for name in random.Random(f"{machine}{case}{level}").sample(pass_names(ir, machine), 4 if sweep else 1):
        stopped = run(ir, level, f"-stop-after={name}", machine=machine)
        assert run(stopped, level, f"-start-after={name}", f"-stop-after={name}", machine=machine) == stopped, name
        assert run(stopped, level, machine=machine) == whole, name


@pytest.mark.parametrize("machine", MACHINES.values(), ids=str)
def test_one_pass_at_a_time_is_the_whole_pipeline(machine, capsys):
    assert (
        targets.main(["--passes", machine.triple, *machine.llc.split(), f"-relocation-model={model_of(machine)}"]) == 0
    )
    names = capsys.readouterr().out.split()
    assert len(set(names)) == len(names) >= 30
    text = ir = re.sub("target .*", "", LOOP)
    whole = run(ir, "-print-after-all", machine=machine)
    assert re.findall("^; after (.*)", capsys.readouterr().err, re.M) == names
    for name in names:
        text = run(text, f"-run-pass={name}", machine=machine)
        assert f"machine IR after {name}\n" in text
    assert run(text, machine=machine) == whole


def test_a_module_of_arm_and_thumb_functions_stops_at_a_pass_that_only_one_has():
    ir = "".join(
        f'define i32 @{name}(i32 %a) "target-features"="{mode}thumb-mode" {{\n%b = add i32 %a, 3\nret i32 %b\n}}\n'
        for name, mode in [("f", "-"), ("g", "+"), ("h", "-")]
    )
    arm = MACHINES["arm"]
    assert run(run(ir, "-stop-after=it-blocks", machine=arm), machine=arm) == run(ir, machine=arm)


def test_added_passes_get_distinct_names_and_can_follow_one_another(tmp_path, capsys):
    (tmp_path / "more.py").write_text(
        "def look(function): pass\n"
        "def extend(target):\n"
        "    target.add_pass('select', look)\n"
        "    target.add_pass('select', look)\n"
        "    target.add_pass('look', look, 'between')\n"
        "    target.add_pass('select', lambda function: None)\n"
    )
    assert targets.main(["--passes", "riscv64", "--plugin", str(tmp_path / "more.py")]) == 0
    assert "select look between look-2 lambda hoist" in " ".join(capsys.readouterr().out.split())


def test_edited_text_is_what_gets_compiled(tmp_path):
    build = Build(RISCV, 2, tmp_path)
    flags = [f"-mtriple={RISCV.triple}", "-verify-machineinstrs"]
    build.step("stop", [*BACKSAW, *flags, "-stop-after=translate", build.write("main.ll", MAIN)])
    text = (tmp_path / "main.mir").read_text()
    count = re.search(r"(%\d+):i32 = arguments", text)[1]
    branching = f"""
      %test:i64 = ugt {count}, 1:i32
      branch %test
      -> many, join
    many: <- .LBB0_0
      %scaled:i32 = mul {count}, 7:i32
      jump
      -> join
    join: <- .LBB0_0, many
      %result:i32 = phi 5:i32, %scaled
      return %result
    }}"""
    build.write(
        "main.mir", ("\ufeff" + text[: text.index("\n", text.index("= arguments"))] + branching).replace("\n", "\r\n")
    )
    build.step("resume", [*BACKSAW, *flags, "-start-after=translate", "-filetype=obj", tmp_path / "main.mir"])
    command = [*RISCV.qemu.split(), "-L", "/usr/riscv64-linux-gnu", build.link(tmp_path / "main.o")]
    assert [subprocess.run(command + words).returncode for words in ([], ["a", "b"])] == [5, 21]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("= add %", "= plus %", "unknown operation `plus`"),
        ("40:i32", "%nowhere", "unknown operand `%nowhere`"),
        ("40:i32", "40:i32 41", "expected an instruction"),
        (":i32 = add", " = add", "expected a result and its type"),
        ("40:i32", "40:i32 [size]", "expected an access"),
    ],
)
def test_a_mistake_is_reported_at_its_line(old, new, message):
    ir, mark, text = run(MAIN, "-stop-after=translate").partition("--- machine IR")
    edited = ir + mark + text.replace(old, new)
    with pytest.raises(CompileError, match=re.escape(message)) as caught:
        run(edited)
    assert new in edited.split("\n")[caught.value.line - 1]


def test_damaged_text_gives_an_error_or_code(sweep):
    rng = random.Random(3)
    for name in ["translate", "legalize", "select", "allocate", "relax"]:
        ir, mark, text = run(MAIN, f"-stop-after={name}").partition("--- machine IR")
        for _ in range(400 if sweep else 40):
            words = re.findall(r"\s+|[\w%$.]+|.", text)
            words[rng.randrange(len(words))] = rng.choice(["", *words])
            try:
                assert "main:" in run(ir + mark + "".join(words))
            except CompileError as error:
                assert error.line > 0


@pytest.mark.parametrize(
    ("stopped", "flag", "message"),
    [
        ("", "-stop-after=nothing", "-stop-after takes one of translate, promote"),
        ("", "-start-after=select", "make machine IR from it with -stop-after"),
        ("translate", "-run-pass=select", "has yet to pass legalize"),
        ("select", "-run-pass=combine", "already past"),
        ("select", "-stop-after=legalize", "legalize comes before select"),
    ],
)
def test_passes_out_of_order_are_refused(stopped, flag, message):
    with pytest.raises(CompileError, match=message):
        run(run(MAIN, f"-stop-after={stopped}") if stopped else MAIN, flag)
