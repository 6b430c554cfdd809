"""A small compile loads little, since loading is most of its time."""

import os
import pickle
import re
import subprocess
import sys

import pytest

from backsaw import compiled, regexes
from backsaw.cli.files import default_jobs, jobs_for
from backsaw.ir.parser import parse_module
from backsaw.machine.options import Options
from backsaw.stdlib import NamedTuple
from tests.harness.build import ROOT
from tests.test_cc import backsaw
from tests.test_llc import many_functions

RECORD = ROOT / "tests/budget/modules.txt"
TARGETS = ["riscv64", "mips", "powerpc64le", "arm", "aarch64", "x86_64"]
SOURCE = r"""
int printf(const char *, ...);
int total;
void add(const short *p, int n, double scale) {
    while (n--) total += *p++ / 3;
    printf("\"%d\" %f\n", total, scale * 0.1);
}
"""
LISTING = """
import sys
before = set(sys.modules)
from backsaw.cli.main import _run
assert _run(sys.argv[1:]) == 0
print(*set(sys.modules) - before)
"""
SLOW = {"argparse", "dataclasses", "pathlib", "shutil", "signal", "subprocess", "tempfile"}
if compiled.MODULES:
    SLOW |= {"bisect", "collections", "enum", "functools", "operator", "re", "struct", "types", "typing"}
needs_the_compiled_build = pytest.mark.skipif(not compiled.MODULES, reason="needs the compiled build")


def imported_by(folder, *arguments):
    return set(subprocess.check_output([sys.executable, "-c", LISTING, *arguments], cwd=folder, text=True).split())


def test_a_small_compile_imports_only_the_recorded_modules(tmp_path, request):
    (tmp_path / "x.c").write_text(SOURCE)
    ours = set()
    for target in TARGETS:
        loaded = imported_by(tmp_path, "cc", f"--target={target}", "-Os", "-Wall", "-MMD", "-c", "x.c")
        assert not loaded & SLOW, target
        ours |= {name for name in loaded if re.match(r"backsaw\.[a-z]", name)}
    if request.config.getoption("--update-budget"):
        RECORD.write_text("".join(f"{name}\n" for name in sorted(ours)))
    assert not ours - set(RECORD.read_text().split()), "import them where they are used, or give --update-budget"


def test_llc_loads_one_target_and_nothing_for_objects(tmp_path):
    (tmp_path / "x.ll").write_text(many_functions(50))
    loaded = imported_by(tmp_path, "llc", "x.ll")
    assert {name.split(".")[2] for name in loaded if name.startswith("backsaw.targets.")} == {"riscv"}
    assert not loaded & {*SLOW, "backsaw.emit.elf", "backsaw.cli.cc", "backsaw.library"}


@pytest.mark.parametrize(
    ("count", "length", "flags", "has_workers"),
    [
        (20, 20, "", False),
        (1, 10_000, "", False),
        (8, 1000, "", True),
        (8, 1000, "s -j1", True),
        (8, 1000, " -j2", False),
    ],
)
def test_workers_start_where_they_pay(monkeypatch, count, length, flags, has_workers):
    monkeypatch.setenv("MAKEFLAGS", flags)
    jobs = jobs_for(parse_module(many_functions(count, length), "x.ll"))
    assert min(jobs, 2) == min(1 + has_workers, default_jobs())


@pytest.mark.parametrize("source", ["int f(void) { return 1; }", "int only_data = 1;"])
def test_cc_runs_the_front_end_once_and_leaves_nothing(tmp_path, source):
    for folder in ("bin", "temporary"):
        (tmp_path / folder).mkdir()
    (tmp_path / "bin/clang-22").write_text('#!/bin/sh\necho ran\nPATH=${PATH#*:} exec clang-22 "$@"\n')
    (tmp_path / "bin/clang-22").chmod(0o755)
    (tmp_path / "x.c").write_text(source)
    environment = {**os.environ, "PATH": f"{tmp_path}/bin:{os.environ['PATH']}", "TMPDIR": f"{tmp_path}/temporary"}
    assert backsaw(tmp_path, "cc", "--target=aarch64", "-c", "x.c", env=environment).stdout == "ran\n"
    assert not list((tmp_path / "temporary").iterdir())
    backsaw(tmp_path, "cc", "--target=aarch64", "-c", "x.c", env={**os.environ, "TMPDIR": "/absent"})


def test_the_version_says_which_build_it_is(tmp_path):
    is_compiled = not sys.modules["backsaw.ir.parser"].__file__.endswith(".py")
    assert ("compiled with mypyc" if is_compiled else "plain Python") in backsaw(tmp_path, "--version").stdout


@needs_the_compiled_build
def test_the_stored_expressions_are_those_that_re_makes():
    assert len(compiled.REGEXES) > 50
    for _, pattern in compiled.REGEXES:
        ours, theirs = regexes.regex(pattern), re.compile(pattern)
        assert ours is not theirs and ours == theirs and ours.groups == theirs.groups  # equality compares the programs


def test_the_stand_in_for_named_tuples():
    class Span(NamedTuple):
        """Its text."""

        start: int
        end: int = 10

        @property
        def length(self):
            return self.end - self.start

    assert (Span(4), Span(4)._replace(end=5).length, Span.__doc__) == ((4, 10), 1, "Its text.")
    assert repr(Span(end=2, start=1)) == "Span(start=1, end=2)"
    for values, named in [((), {}), ((1, 2, 3), {}), ((1,), {"start": 2}), ((1,), {"stop": 2})]:
        with pytest.raises(TypeError, match="Span takes start, end"):
            Span(*values, **named)
    assert pickle.loads(pickle.dumps(Options("mips", level=0))) == Options(triple="mips")._replace(level=0)
