"""Object files: GNU ld and lld link them, and their symbols and sections are those that the assembler would make."""

import io
import subprocess

import pytest
from elftools.elf.elffile import ELFFile

from tests.harness.build import BACKSAW, PROGRAMS
from tests.test_programs import directive

# A variant machine runs the first, a main one the first five, and a sweep all.
SAMPLE = ["globals.c", "thread-locals.c", "switches.c", "odd-names.ll", "inline-assembly.c"]
SAMPLE += ["computed-goto.c", "constructors.c", "landing-pads.cpp", "aliases.ll", "floats.c"]
SHARED = """
template <int N> __attribute__((noinline)) int pick(int x) {
    static int calls;
    try {
        switch (x) { case 0: throw N; case 1: return ++calls;
                     case 2: return pick<N>(1) * 9; case 4: return pick<N>(0) + 3; }
    } catch (int thrown) { return thrown; }
    return -1;
}
"""


def samples(machine, sweep):
    names = SAMPLE if sweep else SAMPLE[: 5 if machine.main else 1]
    return [name for name in names if all(map(machine.supports, directive(name, "needs").split()))]


def describe(path):
    """Each named symbol's traits, with those of its section."""
    file = ELFFile(io.BytesIO(path.read_bytes()))
    symbols = {}
    for symbol in file.get_section_by_name(".symtab").iter_symbols():
        home, info = symbol["st_shndx"], symbol["st_info"]
        if symbol.name and not symbol.name.startswith((".L", "$", "_GLOBAL_OFFSET")) and info.type != "STT_SECTION":
            if isinstance(home, int):
                section = file.get_section(home)
                home = (section.name, section["sh_type"], section["sh_flags"])
            size = symbol["st_size"] if info.type != "STT_FUNC" else symbol["st_value"] & 1
            symbols[symbol.name] = (info.bind, info.type, dict(symbol["st_other"]), size, home)
    return file["e_machine"], file["e_flags"], symbols


@pytest.mark.cases(choose=samples)
def test_an_object_runs_and_matches_the_assembled_text(build, case):
    build.filetype = "asm"
    assembled = describe(build.compile(PROGRAMS / case, directive(case, "cflags")))
    build.filetype = "obj"
    obj = build.compile(PROGRAMS / case, directive(case, "cflags"))
    assert describe(obj) == assembled
    build.run(build.link(obj, cxx=case.endswith(".cpp")))


@pytest.mark.cases(choose=lambda machine, sweep: ["switches.c"] if machine.name in ("x86_64", "aarch64") else [])
def test_a_profiler_finds_no_label_within_a_function(build, case):
    build.filetype = "obj"
    file = ELFFile(io.BytesIO(build.compile(PROGRAMS / case, "-fasynchronous-unwind-tables").read_bytes()))
    text, symbols = file.get_section_index(".text"), file.get_section_by_name(".symtab").iter_symbols()
    kinds = {symbol["st_info"].type for symbol in symbols if symbol["st_shndx"] == text and symbol.name[:1] != "$"}
    assert kinds == {"STT_FUNC", "STT_SECTION"}


@pytest.mark.cases(choose=lambda machine, sweep: ["bfd", "lld"] if machine.supports("c++") else [])
def test_linkers_merge_comdats_and_drop_unused_sections(build, case):
    build.filetype = "obj"
    first = SHARED + "int missing(); int unused() { return missing(); } int other(int x) { return pick<7>(x); }"
    second = SHARED + "int other(int); int main() { return other(1) + pick<7>(2) + other(4) != 1 + 18 + 10; }"
    objects = [
        build.compile(build.write(name, text), "-g", "-function-sections -data-sections")
        for name, text in (("first.cpp", first), ("second.cpp", second))
    ]
    (build.folder / "ld.lld").symlink_to("/usr/bin/ld.lld-22")
    # The start files of Debian's MIPS C libraries ask for an executable stack, which lld must be told to allow.
    build.run(build.link(*objects, flags=f"-B{build.folder} -fuse-ld={case} -Wl,--gc-sections,-z,execstack", cxx=True))


@pytest.mark.cases(choose=lambda machine, sweep: ["asm", "obj"] if machine.name == "riscv64" else [])
def test_the_linker_keeps_what_is_retained(build, case):
    build.filetype = case
    source = "__attribute__((retain, used)) int kept = 1; int dropped = 2; int main(void) { return 0; }"
    obj = build.compile(build.write("kept.c", source), llc_flags="-data-sections")
    assert {"kept", "dropped"} & set(describe(build.link(obj, flags="-Wl,--gc-sections"))[2]) == {"kept"}


def compile_object(text, *flags, **options):
    command = [*BACKSAW, "-mtriple=riscv64-linux-gnu", "-filetype=obj", *flags]
    return subprocess.run(command, input=text.encode(), capture_output=True, **options)


def test_more_sections_than_the_header_can_count(tmp_path):
    variables = "".join(f"@v{number} = global i32 {number}\n" for number in range(66000))
    (tmp_path / "many.o").write_bytes(compile_object(variables, "-data-sections").stdout)
    link = "riscv64-linux-gnu-ld --gc-sections -e v65999 many.o -o kept --oformat elf64-littleriscv"
    subprocess.run(link.split(), cwd=tmp_path, check=True)
    assert ELFFile.load_from_path(tmp_path / "kept").get_section_by_name(".data").data() == (65999).to_bytes(
        4, "little"
    )
