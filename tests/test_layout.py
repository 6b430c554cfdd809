"""Sizes, alignments and offsets, by rule and beside LLVM's constant folder."""

import random
import re
import subprocess

import pytest

from backsaw import CompileError
from backsaw.ir.layout import DataLayout
from tests.harness.parsing import parse

RISCV64 = "e-m:e-p:64:64-i64:64-i128:128-n32:64-S128"
MIPS = "E-m:m-p:32:32-i8:8:32-i16:16:32-i64:64-n32-S64"
POWERPC64 = "e-m:e-Fn32-i64:64-i128:128-n32:64-S128-v256:256:256-v512:512:512"
ARM = "e-m:e-p:32:32-Fi8-i64:64-v128:64:128-a:0:32-n32-S64"
SCALARS = ["i1", "i8", "i16", "i24", "i32", "i33", "i64", "i65", "i128", "i200", "half", "float", "double", "ptr"]


def types(*names):
    module, _ = parse("".join(f"@g{i} = external global {name}\n" for i, name in enumerate(names)))
    return [symbol.type for symbol in module.globals.values()]


@pytest.mark.parametrize(
    ("description", "name", "stored", "size", "align", "preferred"),
    [
        ("", "i64", 8, 8, 4, 8),
        (RISCV64, "i24", 3, 4, 4, 4),
        (RISCV64, "i200", 25, 32, 16, 16),
        (RISCV64, "<9 x i1>", 2, 2, 2, 2),
        (RISCV64, "<3 x i32>", 12, 16, 16, 16),
        (RISCV64, "{}", 0, 0, 1, 8),
        (MIPS, "i8", 1, 1, 1, 4),
        (MIPS, "i128", 16, 16, 8, 8),
        (MIPS, "[3 x i24]", 12, 12, 4, 4),
        (MIPS, "<{ i8, double }>", 9, 9, 1, 8),
        (ARM, "<4 x ptr>", 16, 16, 8, 16),
        (ARM, "{ i16, i8 }", 4, 4, 2, 4),
    ],
)
def test_rule(description, name, stored, size, align, preferred):
    layout, (type,) = DataLayout(description), types(name)
    assert (layout.store_size(type), layout.size_of(type)) == (stored, size)
    assert (layout.align_of(type), layout.preferred_align(type)) == (align, preferred)


def test_byte_order_and_pointers():
    layouts = map(DataLayout, ["", MIPS, "E-p1:16:16"])
    assert [(layout.big_endian, layout.pointer_bits) for layout in layouts] == [(False, 64), (True, 32), (True, 64)]


@pytest.mark.parametrize("description", ["x", "e-", "i32", "i0:8", "i32:24", "i32:0", "i32:64:32", "p:0:8", "p:32"])
def test_malformed_description(description):
    with pytest.raises(CompileError, match="malformed"):
        DataLayout(description)


def random_type(rng, depth):
    match rng.randrange(5 if depth else 3):
        case 0 | 1:
            return rng.choice([*SCALARS, "fp128"])
        case 2:
            return f"<{rng.choice([1, 2, 3, 4, 8, 9])} x {rng.choice(SCALARS)}>"
        case 3:
            return f"[{rng.randrange(4)} x {random_type(rng, depth - 1)}]"
    return random_struct(rng, depth - 1, rng.randrange(4))


def random_struct(rng, depth, length):
    fields = ", ".join(random_type(rng, depth) for _ in range(length))
    return rng.choice(["{{ {} }}", "{{ {} }}", "<{{ {} }}>"]).format(fields)


@pytest.mark.parametrize("description", ["", RISCV64, MIPS, POWERPC64, ARM, "p:16:8-i32:16-f64:32-a:32"])
def test_random_structs_agree_with_llvm(description):
    rng, layout = random.Random(description), DataLayout(description)
    names, questions, answers = [random_struct(rng, 2, 3) for _ in range(200)], [], []
    for name, type in zip(names, types(*names), strict=True):
        questions += [(name, "i32 1"), (f"{{ i8, {name} }}", "i32 0, i32 1")]
        questions += [(name, f"i32 0, i32 {field}") for field in range(3)]
        answers += [layout.size_of(type), layout.align_of(type), *layout.offsets(type)]
    text = f'target datalayout = "{description}"\n' + "".join(
        f"define i32 @f{i}() {{ ret i32 ptrtoint (ptr getelementptr ({name}, ptr null, {indices}) to i32) }}\n"
        for i, (name, indices) in enumerate(questions)
    )
    folded = subprocess.check_output(["opt-22", "-S", "-passes=instcombine"], input=text, text=True)
    wanted = map(int, re.findall(r"ret i32 (\d+)", folded))
    assert list(zip(questions, answers, strict=True)) == list(zip(questions, wanted, strict=True))
