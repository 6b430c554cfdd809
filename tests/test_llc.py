"""`backsaw llc` as a command: flags, files, workers, and what happens when things go wrong."""

import os
import pty
import resource
import signal
import subprocess
import time
from pathlib import Path

import pytest

from tests.harness.build import BACKSAW

HEADER = 'target triple = "riscv64-linux-gnu"\n'
MULTIPLY = HEADER + "define i64 @f(i64 %a, i64 %b) {\n  %c = mul i64 %a, %b\n  ret i64 %c\n}\n"


def llc(*arguments, text=None, **options):
    data = text.encode() if isinstance(text, str) else text
    return subprocess.run([*BACKSAW, *map(str, arguments)], input=data or b"", capture_output=True, **options)


def output_of(*arguments, text=None):
    done = llc(*arguments, text=text)
    assert (done.returncode, done.stderr) == (0, b"")
    return done.stdout


def many_functions(count, length=20):
    body = "".join(f"  %v{i + 1} = call i32 @g(i32 %v{i}, ptr @data{{0}})\n" for i in range(length))
    function = f"define i32 @f{{0}}(i32 %v0) {{{{\n{body}  ret i32 %v{length}\n}}}}\n"
    variable = "@data{0} = global {{ ptr, i32 }} {{ ptr @f{0}, i32 {0} }}\n"
    return HEADER + "declare i32 @g(i32, ptr)\n" + "".join((function + variable).format(n) for n in range(count))


def test_spellings_of_a_flag_agree():
    wanted = output_of("-mattr=+m,+c", "-O1", text=MULTIPLY)
    assert b"mul" in wanted and b"__muldi3" not in wanted
    assert output_of("--mattr", "+m", "-mattr=+c", "-O=1", "-o", "-", "-", text=MULTIPLY) == wanted


def test_flags_are_added_to_a_functions_features():
    module = MULTIPLY.replace(") {", ') "target-features"="+m" {')
    assert b"__muldi3" not in output_of(text=module)
    assert b"__muldi3" in output_of("-mattr=-m,-zmmul", text=module)


@pytest.mark.parametrize("flag", ["-mtriple=riscv32-linux-gnu", "-march=riscv32"])
def test_a_flag_beats_the_modules_target_and_layout(flag):
    module = HEADER + 'target datalayout = "e-p:64:64"\n@p = global ptr @p\n'
    assert b".4byte\tp" in output_of(flag, text=module)


@pytest.mark.parametrize(("flags", "name"), [([], "é x.s"), (["-filetype=obj"], "é x.o")])
def test_output_is_named_after_input(tmp_path, flags, name):
    (tmp_path / "é x.ll").write_text(MULTIPLY)
    output_of(tmp_path / "é x.ll", *flags)
    assert sorted(path.name for path in tmp_path.iterdir()) == sorted(["é x.ll", name])


def test_files_as_people_save_them():
    saved = "\ufeff" + MULTIPLY.replace("  ", "").replace(" = ", "\t=\t").replace("\n", "\r\n")
    assert output_of(text=saved) == output_of(text=MULTIPLY)


def test_bitcode():
    bitcode = subprocess.run(["llvm-as-22"], input=MULTIPLY.encode(), capture_output=True, check=True).stdout
    assert b"\tmul\t" in output_of(text=bitcode)
    done = llc(text=bitcode[:200])
    assert done.returncode == 1 and done.stderr.startswith(b"<stdin>: error: cannot read this bitcode")


@pytest.mark.parametrize("filetype", ["asm", "obj"])
def test_any_number_of_workers_gives_the_same_bytes(filetype):
    module = many_functions(50)
    assert output_of("-j1", "-filetype", filetype, text=module) == output_of("-j3", "-filetype", filetype, text=module)


def test_workers_report_the_first_error():
    module = many_functions(50).replace("ret i32 %v20", "ret i32 %lost")
    errors = [llc(jobs, text=module).stderr for jobs in ("-j1", "-j3")]
    assert errors[0] == errors[1] and errors[0].startswith(b"<stdin>:24:")


@pytest.mark.parametrize(
    ("flags", "module", "complaint"),
    [
        (["-unheard-of"], MULTIPLY, "backsaw: error: unknown flag '-unheard-of'"),
        (["-O7"], MULTIPLY, "backsaw: error: -O takes one of"),
        (["-mcpu"], MULTIPLY, "backsaw: error: -mcpu needs a value"),
        (["-mtriple=sparc-linux-gnu"], MULTIPLY, "in.ll: error: unknown target"),
        ([], MULTIPLY.replace("riscv64", "vax"), "in.ll:1:17: error: unknown target"),
        ([], MULTIPLY.removeprefix(HEADER), "give one with -mtriple"),
        ([], MULTIPLY[:-12], "in.ll:"),
        ([], MULTIPLY.replace(") {", ') "split-stack" {'), "in.ll:2:1: error: the attribute 'split-stack"),
        ([], MULTIPLY.replace("mul i64", "mul i32"), "in.ll:3:"),
        ([], HEADER + "@a = alias i8, ptr @b\n@b = alias i8, ptr @a\n", "in.ll:2:1: error: aliases form a cycle"),
        ([], HEADER + '@a = global i8 1, section ".bss"\n', "in.ll:2:1: error: section '.bss' can hold only zeros"),
    ],
)
def test_bad_input_leaves_old_output(tmp_path, flags, module, complaint):
    (tmp_path / "in.ll").write_text(module)
    (tmp_path / "in.s").write_text("old")
    done = llc("in.ll", *flags, cwd=tmp_path)
    assert done.returncode == 1 and complaint in done.stderr.decode() and done.stderr.count(b"\n") == 1
    assert (tmp_path / "in.s").read_text() == "old"


def test_an_unknown_cpu_is_a_warning():
    done = llc("-mcpu=abacus", text=MULTIPLY)
    assert done.returncode == 0 and b"warning: unknown CPU 'abacus'" in done.stderr


def test_the_medium_code_model_uses_no_absolute_address():
    module = HEADER + "@x = global i8 0\ndefine ptr @f() {\n  ret ptr @x\n}\n"
    flag = '!llvm.module.flags = !{!0}\n!0 = !{i32 1, !"Code Model", i32 3}\n'
    assert b"%hi(x)" in output_of(text=module)
    assert b"%pcrel_hi(x)" in output_of("-code-model=medium", text=module) == output_of(text=module + flag)


def test_missing_input():
    assert llc("absent.ll").stderr == b"absent.ll: error: No such file or directory\n"


def test_no_room_leaves_old_output(tmp_path):
    (tmp_path / "out.s").write_text("old")
    done = llc(
        "-o",
        tmp_path / "out.s",
        text=MULTIPLY,
        env={**os.environ, "PYTHONDONTWRITEBYTECODE": "1"},
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (50, 50)),
    )
    assert done.returncode == 1 and b"out.s: error: cannot write" in done.stderr
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("out.s", "old")]


@pytest.fixture
def long_compile(tmp_path):
    """Starts a compile that will outlast the test, and gives it with its two workers."""
    (tmp_path / "in.ll").write_text(many_functions(400, 1000))
    (tmp_path / "in.s").write_text("old")
    started = []

    def start(stderr=subprocess.PIPE):
        process = subprocess.Popen([*BACKSAW, "-j2", "in.ll"], cwd=tmp_path, stderr=stderr)
        started.append(process)
        children = Path(f"/proc/{process.pid}/task/{process.pid}/children")
        while len(workers := children.read_text().split()) < 2:
            assert process.poll() is None
            time.sleep(0.01)
        return process, [int(worker) for worker in workers]

    yield start
    for process in started:
        process.terminate()
        process.communicate()


@pytest.mark.parametrize(("victim", "number"), [("parent", "SIGINT"), ("parent", "SIGTERM"), ("worker", "SIGKILL")])
def test_a_signal_leaves_nothing_behind(tmp_path, long_compile, victim, number):
    if signal.getsignal(signal.Signals[number]) == signal.SIG_IGN:
        pytest.skip("the tests run with this signal ignored")
    process, workers = long_compile()
    os.kill(process.pid if victim == "parent" else workers[0], signal.Signals[number])
    complaint = process.communicate(timeout=60)[1]
    if victim == "parent":
        assert (process.returncode, complaint) == (-signal.Signals[number], b"")
    else:
        assert (process.returncode, complaint) == (1, b"backsaw: error: a worker process was killed by SIGKILL\n")
    assert not any(Path(f"/proc/{worker}").exists() for worker in workers)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in.ll", "in.s"]
    assert (tmp_path / "in.s").read_text() == "old"


def test_a_terminal_shows_progress(long_compile):
    terminal, line = pty.openpty()
    long_compile(stderr=line)
    os.close(line)
    assert b"compiling in.ll: " in os.read(terminal, 100)
    os.close(terminal)
