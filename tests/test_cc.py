"""`backsaw cc`, `run` and `targets`, as a Makefile or a person would call them."""

import os
import subprocess
import sys

import pytest

from backsaw.targets.platforms import PLATFORMS, platform_for

TARGETS = ["riscv64", "mips", "powerpc64le", "arm"]
TARGET = "--target=riscv64-linux-gnu"
THREADED = r"""
#include <math.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
static _Atomic short counter;
static _Atomic struct wide { long long words[3]; } shared;
static void *count(void *unused) {
    for (int i = 0; i < 5000; i++) counter++;
    struct wide old = shared, new;
    do new = (struct wide){{1, 2, old.words[2] + 1}};
    while (!atomic_compare_exchange_strong(&shared, &old, new));
    return unused;
}
int main(int argc, char **argv) {
    pthread_t threads[3];
    for (int i = 0; i < 3; i++) pthread_create(&threads[i], 0, count, 0);
    for (int i = 0; i < 3; i++) pthread_join(threads[i], 0);
    struct wide seen = atomic_exchange(&shared, (struct wide){0});
    printf("%d %lld %s %.2f\n", counter, seen.words[2], argv[1], cos(argc));
    return 7;
}
"""


def backsaw(folder, *arguments, status=0, **options):
    command = [sys.executable, "-m", "backsaw", *arguments]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, **options)
    assert done.returncode == status, done.stderr
    return done


def emulate(folder, program):
    command = ["qemu-riscv64", "-L", "/usr/riscv64-linux-gnu", "-E", "LD_LIBRARY_PATH=.", program]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True).stdout


@pytest.mark.parametrize("target", TARGETS)
def test_run_needs_no_flags_for_threads_and_atomics(tmp_path, target):
    (tmp_path / "a b.c").write_text(THREADED)
    done = backsaw(
        tmp_path, "run", f"--target={target}", "-O2", "-Wno-atomic-alignment", "a b.c", "--", "-word", status=7
    )
    assert (done.stdout, done.stderr) == ("15000 3 -word -0.42\n", "")


@pytest.mark.parametrize("target", [*TARGETS, "thumb1"])
def test_zig_alone_is_enough(tmp_path, target, sweep):
    if not sweep:
        pytest.skip("zig builds its C library for a minute")
    (tmp_path / "x.c").write_text(THREADED)
    (tmp_path / "bin").mkdir()
    emulator = platform_for(target).qemu
    (tmp_path / "bin" / emulator).symlink_to(f"/usr/bin/{emulator}")
    bare = {**os.environ, "PATH": str(tmp_path / "bin")}
    done = backsaw(tmp_path, "run", f"--target={target}", "-O2", "x.c", "--", "word", status=7, env=bare)
    assert done.stdout == "15000 3 word -0.42\n"


def test_a_makefile_builds_with_only_cc_set(tmp_path):
    (tmp_path / "include").mkdir()
    (tmp_path / "include/table.h").write_text("extern const int table[];\nint twice(int);\n")
    (tmp_path / "table.c").write_text("const int table[] = {SIZE, 5};\n")
    (tmp_path / "twice.c").write_text("int twice(int x) { return 2 * x; }\n")
    (tmp_path / "word.S").write_text(".data\n.balign 4\n.globl word\nword: .4byte SIZE\n")
    (tmp_path / "main.c").write_text(
        '#include <stdio.h>\n#include "table.h"\nextern int word;\n'
        'int main(void) { printf("%d %d\\n", twice(table[0]), word); }\n'
    )
    (tmp_path / "Makefile").write_text(
        "CFLAGS = -O2 -Wall -Werror -fPIC -flto -MMD -I include\nCPPFLAGS = -DSIZE=21\n"
        "main: main.o table.o word.o libtwice.so\n\t$(CC) main.o table.o word.o -L. -l twice -o $@\n"
        "libtwice.so: twice.o\n\t$(CC) -shared $< -o $@\n"
    )
    subprocess.run(["make", "-s", f"CC={sys.executable} -m backsaw cc {TARGET}"], cwd=tmp_path, check=True)
    assert emulate(tmp_path, "./main") == "42 21\n"
    assert (tmp_path / "main.d").read_text().split() == ["main.o:", "main.c", "include/table.h"]


def test_cxx_with_exceptions(tmp_path):
    (tmp_path / "x.cpp").write_text(
        'extern "C" int puts(const char *);\nint main() { try { throw "caught"; } catch (const char *s) { puts(s); } }'
    )
    backsaw(tmp_path, "cc", TARGET, "x.cpp")
    assert emulate(tmp_path, "./a.out") == "caught\n"


@pytest.mark.parametrize("target", [TARGET, "--target=riscv32-linux-musl"])
def test_dependencies_and_syntax_checks(tmp_path, target):
    (tmp_path / "x.h").write_text("#include <stdio.h>\n")
    (tmp_path / "x.c").write_text('#include "x.h"\nint x = EOF;\n')
    backsaw(tmp_path, "cc", target, "-fsyntax-only", "x.c")
    backsaw(tmp_path, "cc", target, "-Werror", "-MMD", "-MF", "deps", "-c", "x.c", "-o", "y.o")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["deps", "x.c", "x.h", "y.o"]
    assert (tmp_path / "deps").read_text().split() == ["y.o:", "x.c", "x.h"]


def test_stopping_early(tmp_path):
    assert "int x = 3;" in backsaw(tmp_path, "cc", TARGET, "-E", "-DN=3", "-", input="int x = N;").stdout
    assert "f:" in backsaw(tmp_path, "cc", TARGET, "-S", "-x", "c", "-", "-o", "-", input="void f(void) {}").stdout


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["x.c"], "say which target"),
        (["--target=vax", "x.c"], "unknown target 'vax'"),
        ([TARGET], "no input files"),
        ([TARGET, "-c", "x.c", "x.c", "-o", "x.o"], "several files"),
        ([TARGET, "-c", "x.c"], "x.c:1:9: error: "),
    ],
)
def test_errors(tmp_path, arguments, complaint):
    (tmp_path / "x.c").write_text("int x = ;")
    (tmp_path / "x.o").write_text("old")
    errors = backsaw(tmp_path, "cc", *arguments, status=1).stderr
    assert complaint in errors and "Traceback" not in errors
    assert (tmp_path / "x.o").read_text() == "old"


def test_targets_says_what_is_missing(tmp_path):
    listing = backsaw(tmp_path, "targets").stdout
    assert all(platform.triple in listing for platform in PLATFORMS)
    assert "riscv64-linux-gnu-gcc; run uses qemu-riscv64" in listing and " sifive-u74" in listing
    assert "run is missing qemu-riscv64" in backsaw(tmp_path, "targets", env={**os.environ, "PATH": "/absent"}).stdout
