"""Each short form is used up to the edge of its reach, and grows past it."""

import io
import re

import pytest
from elftools.elf.elffile import ELFFile

import backsaw
from backsaw.cli.llc import parse_arguments
from backsaw.driver.compile import compile_module
from backsaw.ir.parser import parse_module

THUMB, RISCV = "thumbv7-linux-gnueabihf", "riscv64-linux-gnu"


def stores(count):
    """Each takes two bytes."""
    return "store volatile i32 %x, ptr %p\n" * count


def skipping(count, test="eq i32 %x, 0"):
    return f"""define void @f(ptr %p, i32 signext %x) nounwind {{
      %c = icmp {test}
      br i1 %c, label %end, label %body, !prof !{{!"branch_weights", i32 1, i32 9}}
    body:
      {stores(count)}
      br label %end
    end:
      {stores(8)}
      ret void
    }}"""


def size_of(module, triple):
    """The encoder refuses a label that is out of reach."""
    file = ELFFile(io.BytesIO(backsaw.compile(module, triple=triple, filetype="obj")))
    return file.get_section_by_name(".symtab").get_symbol_by_name("f")[0]["st_size"]


@pytest.mark.parametrize(
    ("triple", "test", "most"),
    [
        (THUMB, "eq i32 %x, 0", 64),  # cbz, then cmp and beq
        (THUMB, "eq i32 %x, 0", 128),
        (THUMB, "slt i32 %x, 5", 128),
        (RISCV, "eq i32 %x, 0", 126),
    ],
)
def test_a_branch_grows_only_when_it_must(triple, test, most):
    sizes = [size_of(skipping(count, test), triple) for count in (most - 1, most, most + 1)]
    assert [size - sizes[0] for size in sizes] == [0, 2, 6]


def test_a_branch_that_is_turned_round_starts_short_again():
    assert size_of(skipping(2100), RISCV) - size_of(skipping(100), RISCV) == 2 * 2000 + 4


def test_a_compare_is_absorbed_only_if_nothing_else_reads_it():
    module = """define void @f(ptr %p, i32 %x) nounwind {
      %zero = icmp eq i32 %x, 0
      br i1 %zero, label %end, label %next
    next:
      %c = icmp slt i32 %x, BOUND
      br i1 %c, label %end, label %body
    body:
      STORES
      br label %end
    end:
      STORES
      ret void
    }""".replace("STORES", stores(8))
    shared, apart = (backsaw.compile(module.replace("BOUND", bound), triple=THUMB) for bound in ("0", "7"))
    assert "cbz" in apart
    assert "cbz" not in shared and shared.count("\tcmp\t") == 1


@pytest.mark.parametrize(("count", "jump"), [(40, "tbb"), (70, "tbh")])
def test_a_table_has_the_shortest_entries_that_reach(count, jump):
    cases = " ".join(f"i32 {n}, label %case{n}" for n in range(6))
    arms = "".join(f"case{n}:\n{stores(count)}store volatile i8 {n}, ptr %p\nret i32 {n}\n" for n in range(6))
    module = (
        f"define i32 @f(ptr %p, i32 %x) nounwind {{\nswitch i32 %x, label %no [{cases}]\n{arms}no:\nunreachable\n}}"
    )
    assert re.findall(r"\t(tb.)\t", backsaw.compile(module, triple=THUMB)) == [jump]
    assert size_of(module, THUMB) > 12 * count


@pytest.mark.parametrize(("count", "load"), [(400, "ldr"), (600, "ldr.w")])
def test_a_constant_is_loaded_by_the_shortest_form_that_reaches(count, load):
    module = f"""@v = dso_local global i32 0
    define void @f(ptr %p, i32 %x) nounwind {{
      store volatile ptr @v, ptr %p
      {stores(count)}
      ret void
    }}"""
    text = backsaw.compile(module, triple=THUMB, pic=True)
    assert re.findall(r"\t(ldr\S*)\tr\d, .LCPI", text) == [load]


@pytest.mark.parametrize("stop", ["expand", "shorten", "relax"])
@pytest.mark.parametrize("filetype", ["asm", "obj"])
def test_an_object_is_compressed_wherever_its_machine_ir_stopped(stop, filetype):
    def llc(text, *flags):
        return compile_module(parse_module(text, "f.ll"), parse_arguments([f"-mtriple={RISCV}", *flags]).options)

    stopped = llc(skipping(3), f"-stop-after={stop}", f"-filetype={filetype}").decode()
    assert llc(stopped, "-filetype=obj") == llc(skipping(3), "-filetype=obj")
