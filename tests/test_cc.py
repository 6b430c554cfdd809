"""`backsaw cc`, `run` and `targets`, as a Makefile or a person would call them."""

import os
import subprocess
import sys
import tomllib

import pytest

from backsaw.targets.platforms import PLATFORMS, platform_for
from tests.harness.build import ROOT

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


def programs(folder):
    """An environment in which the package's commands run the source under test."""
    (folder / "commands").mkdir()
    for name, entry in tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["scripts"].items():
        module, function = entry.split(":")
        (folder / "commands" / name).write_text(f"#!{sys.executable}\nfrom {module} import {function}\n{function}()\n")
        (folder / "commands" / name).chmod(0o755)
    return {**os.environ, "PATH": f"{folder}/commands:{os.environ['PATH']}"}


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


def test_this_machine_is_the_default_and_needs_no_emulator(tmp_path):
    (tmp_path / "x.c").write_text("#include <stdio.h>\nint main(int n, char **words) { puts(words[1]); return 3; }")
    backsaw(tmp_path, "cc", "-O2", "x.c")
    assert subprocess.run([tmp_path / "a.out", "here"], capture_output=True).stdout == b"here\n"
    assert backsaw(tmp_path, "run", "x.c", "--", "here", status=3).stdout == "here\n"
    assert backsaw(tmp_path, "targets").stdout.count("run needs no emulator") == 1


def test_it_says_what_it_is_as_clang_does(tmp_path):
    version = backsaw(tmp_path, "cc", TARGET, "-dumpversion").stdout.strip()
    said = backsaw(tmp_path, "cc", TARGET, "--version")
    assert said.stdout.startswith(f"backsaw clang version {version} ") and not said.stderr
    assert "Target: riscv64-unknown-linux-gnu\n" in said.stdout
    assert backsaw(tmp_path, "cc", TARGET, "-v").stderr == said.stdout


def test_a_links_name_gives_the_target(tmp_path):
    environment = programs(tmp_path)
    (tmp_path / "mips-linux-gnu-backsaw-c++").symlink_to("commands/backsaw-c++")
    (tmp_path / "x.c").write_text("__mips __cplusplus")
    said = subprocess.check_output(["./mips-linux-gnu-backsaw-c++", "-E", "-P", "x.c"], cwd=tmp_path, env=environment)
    assert b"_" not in said


@pytest.mark.parametrize(
    ("flags", "status"),
    [
        ("-Werror -fno-common -c -x c /dev/null -o /dev/null", 0),
        ("-Werror -c -x assembler /dev/null -o x.o", 0),
        ("-fno-such-flag -c -x c /dev/null -o x.o", 1),
        ("-Werror=unknown-warning-option -Wno-such-warning -c -x c /dev/null -o x.o", 1),
        ("-Wl,--version", 0),
        ("-Wl,--version -fno-such-flag", 1),
    ],
)
def test_probes(tmp_path, flags, status):
    assert bool(backsaw(tmp_path, "cc", TARGET, *flags.split(), status=status).stderr.count("such-")) == bool(status)


def test_kbuilds_way_to_ask_for_dependencies(tmp_path):
    (tmp_path / "x.c").write_text("int x;")
    backsaw(tmp_path, "cc", TARGET, "-Wp,-MMD,.y.d", "-c", "x.c", "-o", "y.o")
    assert (tmp_path / ".y.d").read_text().split() == ["y.o:", "x.c"]


def test_a_precompiled_header(tmp_path):
    (tmp_path / "x.h").write_text("enum { STATUS = 5 };")
    (tmp_path / "x.c").write_text("int main(void) { return STATUS; }")
    backsaw(tmp_path, "cc", "-x", "c-header", "-c", "x.h", "-o", "x.pch")
    backsaw(tmp_path, "run", "-include-pch", "x.pch", "x.c", status=5)


def test_a_header_among_objects_does_not_become_the_program(tmp_path):
    (tmp_path / "x.h").write_text("")
    (tmp_path / "x.c").write_text("int main(void) { return 5; }")
    assert "x.h is not precompiled" in backsaw(tmp_path, "cc", "-c", "x.c", "x.h").stderr
    backsaw(tmp_path, "run", "x.o", "x.h", status=5)


def test_stopping_early(tmp_path):
    assert "int x = 3;" in backsaw(tmp_path, "cc", TARGET, "-E", "-DN=3", "-", input="int x = N;").stdout
    assert "f:" in backsaw(tmp_path, "cc", TARGET, "-S", "-x", "c", "-", "-o", "-", input="void f(void) {}").stdout


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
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


def test_an_error_in_the_front_ends_output_names_the_source(tmp_path):
    (tmp_path / "x.c").write_text("void f(__rvv_int32m1_t v) {}")
    errors = backsaw(tmp_path, "cc", TARGET, "-march=rv64gc_zve32x", "-c", "x.c", status=1).stderr
    assert errors.startswith("x.c (as LLVM IR):") and "scalable vectors" in errors


def test_targets_says_what_is_missing(tmp_path):
    listing = backsaw(tmp_path, "targets").stdout
    assert all(platform.triple in listing for platform in PLATFORMS)
    assert "riscv64-linux-gnu-gcc; run uses qemu-riscv64" in listing and " sifive-u74" in listing
    assert "run is missing qemu-riscv64" in backsaw(tmp_path, "targets", env={**os.environ, "PATH": "/absent"}).stdout


FRAMES = "void use(char *);\nvoid big(void) { char b[4000]; use(b); }\nvoid grows(int n) { char b[n]; use(b); }\n"
FORBIDDEN = """
void never(void) __attribute__((error("buffer too small")));
void seldom(void) __attribute__((warning("slow path")));
void f(int x) { if (__builtin_constant_p(x) || sizeof x > SIZE) never(); if (x) seldom(); }
"""


@pytest.mark.parametrize("target", TARGETS)
def test_stack_usage(tmp_path, target):
    (tmp_path / "x.c").write_text(FRAMES)
    backsaw(tmp_path, "cc", f"--target={target}", "-O2", "-g", "-fstack-usage", "-c", "x.c", "-o", "y.o")
    big, grows = (line.split("\t") for line in (tmp_path / "y.su").read_text().splitlines())
    assert (big[0], big[2], grows[0], grows[2]) == ("x.c:2:big", "static", "x.c:3:grows", "dynamic")
    assert 4000 < int(big[1]) < 4200


@pytest.mark.parametrize(
    ("flags", "status", "said"),
    [
        ("-Wframe-larger-than=5000", 0, ""),
        ("-Wframe-larger-than=1000", 0, "warning: the frame of 'big' takes 40"),
        ("-Wframe-larger-than=1000 -w", 0, ""),
        ("-Wframe-larger-than=1000 -Werror", 1, "error: the frame of 'big'"),
        ("-Wframe-larger-than=1000 -Werror -Wno-error=frame-larger-than", 0, "warning: the frame"),
        ("-falign-loops=16", 0, "warning: -falign-loops=16 has no effect"),
        ("-fprofile-dir=x", 0, "warning: argument unused"),
        ("-femulated-tls", 1, "error: -femulated-tls is not supported"),
        ("-femulated-tls -fno-emulated-tls", 0, ""),
        ("-fxray-instrument", 1, "(-fxray-instrument) is not supported"),
    ],
)
def test_what_is_said_of_flags(tmp_path, flags, status, said):
    (tmp_path / "x.c").write_text(FRAMES)
    errors = backsaw(tmp_path, "cc", TARGET, "-O2", *flags.split(), "-c", "x.c", status=status).stderr
    assert said in errors if said else not errors
    assert (tmp_path / "x.o").exists() == (status == 0)


@pytest.mark.parametrize("level", ["-O0", "-O2"])
@pytest.mark.parametrize("target", TARGETS)
def test_calls_that_must_not_be_left(tmp_path, target, level):
    (tmp_path / "x.c").write_text(FORBIDDEN)
    command = ["cc", f"--target={target}", level, "-c", "x.c"]
    errors = backsaw(tmp_path, *command, "-DSIZE=2", status=1).stderr
    assert "error: 'f' calls 'never', which has the attribute error: 'buffer too small'" in errors
    [warning] = backsaw(tmp_path, *command, "-DSIZE=8").stderr.splitlines()
    assert "warning: 'f' calls 'seldom', which has the attribute warning: 'slow path'" in warning


def test_incbin_looks_where_headers_are(tmp_path):
    (tmp_path / "a dir").mkdir()
    (tmp_path / "a dir/far.txt").write_text("far ")
    (tmp_path / "near.txt").write_text("near")
    (tmp_path / "x.c").write_text(
        r"""__asm__(".section .rodata\ntext: .incbin \"far.txt\"\n.incbin \"near.txt\"\n.byte END\n.text");
        extern const char text[]; int puts(const char *); int main(void) { puts(text); }"""
    )
    assert backsaw(tmp_path, "run", TARGET, "-I", "a dir", "-Wa,--defsym,END=0", "x.c").stdout == "far near\n"


def test_inline_assembly_for_extensions_that_gnu_as_lacks(tmp_path):
    (tmp_path / "x.c").write_text('void f(void) { __asm__("czero.eqz a0, a1, a2"); }')
    backsaw(tmp_path, "cc", TARGET, "-march=rv64gc_zicond", "-c", "x.c")
    assert (0x0EC5D533).to_bytes(4, "little") in (tmp_path / "x.o").read_bytes()


def test_coverage_files_lie_beside_the_object(tmp_path):
    (tmp_path / "x.c").write_text("int main(void) { return 0; }")
    (tmp_path / "out").mkdir()
    backsaw(tmp_path, "cc", TARGET, "--coverage", "-c", "x.c", "-o", "out/y.o")
    assert (tmp_path / "out/y.gcno").exists()
    assert f"{tmp_path}/out/y.gcda".encode() in (tmp_path / "out/y.o").read_bytes()


def test_a_profile_is_never_linked_without_its_runtime(tmp_path):
    (tmp_path / "x.c").write_text("int main(void) { return 0; }")
    flags = ["-fprofile-instr-generate", f"-resource-dir={tmp_path}"]
    assert "libclang_rt.profile" in backsaw(tmp_path, "cc", TARGET, *flags, "x.c", status=1).stderr


@pytest.mark.parametrize(
    ("target", "macros", "absent"),
    [
        ("armv6-linux-musleabihf", ["__ARM_ARCH 6", "__ARM_PCS_VFP 1"], "__ARM_NEON "),
        ("armv5te-linux-musleabi", ["__ARM_ARCH 5"], "__ARM_FP "),
        ("armv7-linux-musleabi", ["__ARM_ARCH 7"], "__ARM_PCS_VFP "),
        ("riscv32-unknown-elf", ["__riscv_float_abi_soft 1"], "__linux__"),
    ],
)
def test_zig_is_told_the_triples_own_core(tmp_path, target, macros, absent):
    arguments = ["cc", f"--target={target}", "-E", "-dM", "-"]
    defined = backsaw(tmp_path, *arguments, input="", env={**os.environ, "PATH": "/absent"}).stdout
    assert all(f"#define {macro}\n" in defined for macro in macros) and absent not in defined


@pytest.mark.parametrize(("closing", "status"), [("<&-", 1), ("x.ll -o - >&-", 1), ("x.ll <&- >&- 2>&-", 0)])
def test_closed_streams(tmp_path, closing, status):
    (tmp_path / "x.ll").write_text("@v = global i32 1")
    command = f"{sys.executable} -m backsaw llc -mtriple=riscv64 {closing}"
    done = subprocess.run(command, shell=True, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == status
    assert "Traceback" not in done.stderr and done.stderr.count("error:") == status
