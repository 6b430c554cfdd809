"""`backsaw suggest`, and `backsaw run --simulate` on what it writes."""

import re
import subprocess

import pytest

from tests.prover.tools import BACKSAW

PROGRAM = r"""
#include <stdio.h>
static unsigned short table[64];
int main(int count, char **arguments) {
  unsigned long state = count > 1 ? *arguments[1] : 0;
  for (int c; (c = getchar()) != EOF;) state += c;
  for (unsigned i = 0; i < 200000; i++) {
    state = (state << 5 ^ state >> 3) + table[state & 63];
    table[i & 63] = state;
  }
  printf("%x\n", (unsigned)state);
  return 7;
}
"""


def backsaw(folder, *arguments):
    (folder / "mix é.c").write_text(PROGRAM)
    return subprocess.run([*BACKSAW, *arguments], cwd=folder, input="seed", capture_output=True, text=True)


def figure(text, label):
    return int(re.search(rf"([\d,]+) .*{label}", text)[1].replace(",", ""))


@pytest.mark.parametrize("target", ["riscv64", "mips", "powerpc64le", "thumb"])
def test_a_suggestion_is_proved_runs_right_and_saves_what_it_forecasts(target, tmp_path):
    build = [f"--target={target}", "-O2", "mix é.c"]
    suggested = backsaw(tmp_path, "suggest", *build, "-o", "fused.py", "--", "x")
    assert (suggested.returncode, suggested.stderr) == (0, "backsaw: warning: the program exited with 7\n")
    assert backsaw(tmp_path, "check", build[0], "--plugin=fused.py", "--only-plugins").returncode == 0
    plain = backsaw(tmp_path, "run", *build, "--", "x")
    simulated = backsaw(tmp_path, "run", "--simulate", "--plugin=fused.py", *build, "--", "x")
    assert (simulated.returncode, simulated.stdout, "warning" in simulated.stderr) == (7, plain.stdout, False)
    assert figure(suggested.stdout, "in all") == pytest.approx(figure(simulated.stderr, "saved"), rel=0.2)


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ("suggest --target=riscv64 -o old.py", "-O1 or more"),
        ("suggest --target=riscv64 -O2 --count=0 -o old.py", "a positive number"),
        ("suggest --target=riscv64 -O2 -s -o old.py", "symbols"),
        ("suggest --target=thumb1 -O2 -o old.py", "no room"),
        ("suggest --target=aarch64 -O2 -o old.py", "no room"),
        ("run --target=riscv64 --simulate", "--plugin"),
    ],
)
def test_what_cannot_be_done_is_refused(arguments, complaint, tmp_path):
    (tmp_path / "old.py").write_text("old")
    done = backsaw(tmp_path, *arguments.split(), "mix é.c")
    assert (done.returncode, complaint in done.stderr, "Traceback" in done.stderr) == (1, True, False), done.stderr
    assert (tmp_path / "old.py").read_text() == "old"
