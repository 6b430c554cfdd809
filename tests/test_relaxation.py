"""RISC-V objects let the linker shorten code, and all that describes the code follows."""

import io
import re

import pytest
from elftools.elf.elffile import ELFFile

import backsaw
from tests.harness.build import PROGRAMS, ROOT, Build
from tests.harness.machines import MACHINES
from tests.test_debugging import SOURCE

ALIGN, RELAX = 43, 51
LINKERS = ["bfd", "lld"]


def functions_of(path):
    symbols = ELFFile.load_from_path(path).get_section_by_name(".symtab").iter_symbols()
    return {one.name: one for one in symbols if one["st_info"]["type"] == "STT_FUNC" and one["st_size"]}


def link_relaxed(build, linker, source, flags):
    obj = build.compile(source, flags)
    (build.folder / "ld.lld").symlink_to("/usr/bin/ld.lld-22")
    options = f"-static -B{build.folder} -fuse-ld={linker} -Wl,--discard-locals"
    program = build.link(obj, flags=options, cxx=source.suffix == ".cpp")
    before, after = functions_of(obj), functions_of(program)
    assert after["main"]["st_size"] < before["main"]["st_size"]
    return program, {name: after[name] for name in before}


@pytest.fixture
def objects(tmp_path):
    return Build(MACHINES["riscv64-static"], 2, tmp_path, "obj")


@pytest.mark.parametrize(
    ("name", "linker"),
    [
        ("exceptions.cpp", "lld"),
        ("switches.c", "bfd"),
        ("computed-goto.c", "bfd"),
    ],
)
def test_exceptions_tables_and_alignment_follow(objects, name, linker):
    program, functions = link_relaxed(objects, linker, PROGRAMS / name, "-falign-functions=16")
    assert functions["main"]["st_value"] % 16 == 0
    objects.run(program)


@pytest.mark.parametrize("linker", LINKERS)
def test_unwinding_from_any_instruction(objects, linker):
    source = ROOT / "tests/samples/frames/unwinding.c"
    program, _ = link_relaxed(objects, linker, source, "-fasynchronous-unwind-tables")
    objects.run(program, qemu_flags=["-singlestep"])


@pytest.mark.parametrize("linker", LINKERS)
def test_rows_and_sizes_follow(objects, linker):
    source = SOURCE.replace("    return outer(seen) - 2;", "    outer(0);\n    seen = 0x123;\n    return 0;")
    program, functions = link_relaxed(objects, linker, objects.write("rows.c", source), "-g")
    listing = objects.step("list", ["riscv64-linux-gnu-objdump", "--disassemble=main", program])
    lines = re.findall(r"^ *(\w+):\t(\w+) *\t(.*)", listing, re.MULTILINE)
    call = next(index for index, line in enumerate(lines) if re.fullmatch(r"jal\s.*<outer>", line[2]))
    found = objects.step("look up", ["riscv64-linux-gnu-addr2line", "-se", program, lines[call][0], lines[call + 1][0]])
    assert found.split() == ["rows.c:13", "rows.c:14"]
    main = functions["main"]
    assert lines[-1][2] == "ret"
    assert int(lines[-1][0], 16) + len(lines[-1][1]) // 2 == main["st_value"] + main["st_size"]


def relocations(module, features, plugins=()):
    data = backsaw.compile(module, triple="riscv32-unknown-elf", features=features, filetype="obj", plugins=plugins)
    section = ELFFile(io.BytesIO(data)).get_section_by_name(".rela.text")
    return [one["r_info_type"] for one in section.iter_relocations()]


def loop(inside, attributes=""):
    return f"""declare void @g()
    define void @f(ptr %p) {attributes} {{
      call void @g()
      br label %again
    again:
      {inside}
      %more = load volatile i1, ptr %p
      br i1 %more, label %again, label %done
    done:
      ret void
    }}
    define void @aligned() align 8 {{
      ret void
    }}"""


def test_only_a_branch_across_what_may_shrink_is_left_to_the_linker():
    assert relocations(loop(""), "+c,+relax") == [19, RELAX, ALIGN]
    assert relocations(loop("call void @g()"), "+c,+relax") == [19, RELAX, 19, RELAX, 44, ALIGN]


def test_it_can_be_turned_off():
    assert relocations(loop("call void @g()"), "+c,+relax,-relax") == [19, 19]
    assert "norelax" in backsaw.compile(loop(""), triple="riscv32-unknown-elf", features="-relax")


def test_a_function_that_forbids_it_is_still_aligned_after_one_that_allows_it():
    assert relocations(loop("", '"target-features"="+relax"'), "+c") == [19, RELAX, ALIGN]


OWN_BRANCH = """
from backsaw.mir import generic as G
from backsaw.mir.encoding import branch_target
from backsaw.mir.ops import BRANCHES, Op
from backsaw.select.patterns import x
from backsaw.targets.riscv.instructions import rs1

SOME = Op("bsome {rs1}, {label}", [], [rs1, branch_target([(1, 12, 20)])], 0x200B, BRANCHES)


def extend(target):
    target.add_instructions(SOME)
    target.patterns.branch(G.NE(G.AND(x, 6), 0), SOME(x))
"""


def test_a_function_with_a_branch_that_no_relocation_fits_stays_as_it_is(tmp_path):
    (tmp_path / "some.py").write_text(OWN_BRANCH)
    test = "%n = load volatile i32, ptr %p\n%bit = and i32 %n, 6\n%more = icmp ne i32 %bit, 0"
    module = loop("call void @g()").replace("%more = load volatile i1, ptr %p", test)
    assert RELAX in relocations(module, "+c,+relax")
    assert relocations(module, "+c,+relax", plugins=[tmp_path / "some.py"]) == [19, 19]
