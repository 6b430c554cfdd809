"""The scheduler fills stalls, stops at what must not be crossed, and follows the core that is named."""

import random
import re
import subprocess
import sys

import pytest

import backsaw
from backsaw.cli.llc import parse_arguments
from backsaw.driver.compile import compile_module
from backsaw.driver.configure import build_target
from backsaw.ir.parser import parse_module
from backsaw.machine.cores import Core
from backsaw.targets import load
from tests.harness.build import ROOT
from tests.test_optimisations import ARM, MIPS, POWERPC, RISCV, THUMB

AARCH64 = "aarch64-linux-gnu"
UNSCHEDULED = {RISCV: "generic-ooo", THUMB: "cortex-a15", AARCH64: "cortex-a76"}
TRIPLES = [RISCV, MIPS, POWERPC, ARM, THUMB, AARCH64]
GLOBALS = """
@a = dso_local global [8 x i32] zeroinitializer
@b = dso_local global [8 x i32] zeroinitializer
@same = dso_local alias [8 x i32], ptr @a
@table = dso_local constant [8 x i32] zeroinitializer
declare void @g()
"""


def module(body, attributes=""):
    parameters = "ptr %p, ptr %q, i32 %i, i32 %j, ptr noalias %only"
    return f"define i32 @f({parameters}) nounwind {attributes} {{\n{body}\n}}{GLOBALS}"


def mnemonics(triple, body, *flags, attributes=""):
    options = parse_arguments([f"-mtriple={triple}", "-verify-machineinstrs", *flags]).options
    text = compile_module(parse_module(module(body, attributes), "test.ll"), options, 1)
    return re.findall(r"^\t([a-z][\w.]*)", text.decode(), re.MULTILINE)


def accesses(triple, body, *flags, attributes=""):
    """A letter for each load of a halfword, each store of a byte and each XOR, in their order."""
    kinds = {"L": r"lhu?|lhzx?|ldrh", "S": r"sb|stbx?|strb", "x": r"xori?|eors?"}
    names = [name.removesuffix(".w") for name in mnemonics(triple, body, *flags, attributes=attributes)]
    return "".join(letter for name in names for letter, pattern in kinds.items() if re.fullmatch(pattern, name))


def two_loads(between="", first="", second=""):
    return f"""
      %x = load {first} i16, ptr %p
      %wide = zext i16 %x to i32
      %mixed = xor i32 %wide, %i
      {between}
      %y = load {second} i16, ptr %q
      %other = zext i16 %y to i32
      %sum = sub i32 %mixed, %other
      %all = add i32 %sum, %j
      ret i32 %all"""


@pytest.mark.parametrize("triple", TRIPLES)
def test_a_load_fills_the_wait_for_another(triple):
    assert accesses(triple, two_loads()) == "LLx"
    assert accesses(triple, two_loads(), "-O0") == "LxL"


@pytest.mark.parametrize("triple", [RISCV, AARCH64])
@pytest.mark.parametrize(
    "body",
    [
        two_loads("call void @g()"),
        two_loads("fence seq_cst"),
        two_loads('call void asm sideeffect "", ""()'),
        two_loads('%r = call i32 asm sideeffect "", "=r,0,~{memory}"(i32 %mixed)'),
        two_loads('%r = call i32 asm sideeffect "", "=r,0,*m"(i32 %mixed, ptr elementtype(i16) %q)'),
        two_loads('%r = call i32 asm sideeffect "nop", "=r,0"(i32 %mixed)'),
        two_loads("%room = alloca i8, i32 %j\nstore i32 0, ptr %room"),
        two_loads(second="volatile"),
        two_loads("%seen = load atomic i32, ptr @a monotonic, align 4"),
    ],
    ids=[
        "call",
        "fence",
        "assembly",
        "clobber",
        "memory operand",
        "instruction",
        "stack pointer",
        "volatile",
        "atomic",
    ],
)
def test_nothing_crosses(triple, body):
    assert accesses(triple, body) == "LxL"


@pytest.mark.parametrize("triple", [POWERPC, ARM, THUMB, AARCH64])
def test_a_load_passes_assembly_that_only_disguises_a_value(triple):
    body = two_loads('%hidden = call i32 asm sideeffect "", "=r,0"(i32 %mixed)').replace(
        "sub i32 %mixed", "sub i32 %hidden"
    )
    assert accesses(triple, body) == "LLx"


def store_then_load(stored, loaded):
    return f"""
      %local = alloca [8 x i32]
      %escaped = load ptr, ptr %q
      %product = mul i32 %i, %j
      %square = mul i32 %product, %product
      %byte = trunc i32 %square to i8
      %to = getelementptr i8, ptr {stored}
      store i8 %byte, ptr %to
      %from = getelementptr i8, ptr {loaded}
      %y = load i16, ptr %from
      %wide = zext i16 %y to i32
      %mixed = xor i32 %wide, %i
      ret i32 %mixed"""


@pytest.mark.parametrize("triple", [RISCV, ARM, AARCH64])
@pytest.mark.parametrize(
    ("stored", "loaded", "passes"),
    [
        ("%p, i32 3", "%p, i32 4", True),
        ("%p, i32 5", "%p, i32 4", False),
        ("%p, i32 0", "%q, i32 4", False),
        ("@a, i32 %i", "@b, i32 %j", True),
        ("@a, i32 %i", "@a, i32 %j", False),
        ("@a, i32 %i", "@same, i32 %j", False),
        ("@a, i32 %i", "%p, i32 %j", False),
        ("%p, i32 %i", "@table, i32 %j", True),
        ("%local, i32 %i", "%p, i32 %j", True),
        ("%only, i32 %i", "%p, i32 %j", True),
        ("@a, i32 %i", "%only, i32 %j", True),
        ("%only, i32 %i", "%only, i32 %j", False),
        ("%only, i32 %i", "%escaped, i32 %j", False),
        ("%local, i32 %i", "%local, i32 %j", False),
    ],
)
def test_a_load_passes_only_a_store_to_other_bytes(triple, stored, loaded, passes):
    assert accesses(triple, store_then_load(stored, loaded)).replace("x", "") == ("LS" if passes else "SL")


@pytest.mark.parametrize(
    ("start", "stepped", "order"), [("@a", "%walker", "LS"), ("@b", "%walker", "SL"), ("@a", "%p", "SL")]
)
def test_a_stepping_pointer_stays_in_its_variable(start, stepped, order):
    work = store_then_load("%walker, i32 0", "@b, i32 %k").replace("%local = alloca [8 x i32]", "")
    body = f"""entry:
      br label %loop
    loop:
      %walker = phi ptr [{start}, %entry], [%next, %loop]
      %k = phi i32 [%j, %entry], [%mixed, %loop]
      {work.replace("mul i32 %i, %j", "mul i32 %i, %k").removesuffix("ret i32 %mixed")}
      %next = getelementptr i8, ptr {stepped}, i32 1
      %done = icmp eq i32 %mixed, 0
      br i1 %done, label %exit, label %loop
    exit:
      ret i32 %k"""
    assert accesses(AARCH64, body).replace("x", "") == order


@pytest.mark.parametrize(
    ("flags", "attributes", "order"),
    [
        (["-mcpu=cortex-a76"], "", "LxL"),
        (["-mtune=cortex-a76"], "", "LxL"),
        (["-mcpu=cortex-a76", "-mtune=cortex-a55"], "", "LLx"),
        (["-mcpu=cortex-a55"], '"target-cpu"="cortex-a76"', "LxL"),
        (["-mtune=cortex-a76"], '"target-cpu"="cortex-a76" "tune-cpu"="cortex-a55"', "LLx"),
        (["-mtune=unheard-of"], "", "LLx"),
        ([], "minsize", "LxL"),
    ],
)
def test_the_named_core_decides(flags, attributes, order):
    assert accesses(AARCH64, two_loads(), *flags, attributes=attributes) == order


def test_cc_tunes_where_clang_does_not(tmp_path):
    (tmp_path / "f.c").write_text("int f(short *p, short *q, int i) { return (*p ^ i) - *q; }")

    def order(*flags):
        command = [sys.executable, "-m", "backsaw", "cc", f"--target={ARM}", "-O2", *flags, "-S", "f.c", "-o", "-"]
        return re.findall(r"^\t(ldr|eor)", subprocess.check_output(command, cwd=tmp_path, text=True), re.MULTILINE)

    assert order() == ["ldr", "ldr", "eor"]
    assert order("-mtune=cortex-a15") == ["ldr", "eor", "ldr"]


@pytest.mark.parametrize("triple", TRIPLES)
def test_each_table_is_for_a_known_cpu(triple):
    cores, known = build_target(parse_arguments([f"-mtriple={triple}"]).options).cores, load(triple).CPUS
    assert [name for name in cores.named if name not in known] == []
    assert [start for start, _ in cores.families if not any(name.startswith(start) for name in known)] == []


@pytest.mark.parametrize("triple", [RISCV, THUMB, AARCH64])
def test_no_spill_is_added(triple):
    """All the loads could start at once, if there were registers for them."""
    steps = [
        f"""%at{n} = getelementptr i16, ptr %p, i32 {3 * n}
        %x{n} = load i16, ptr %at{n}
        %wide{n} = zext i16 %x{n} to i32
        %product{n} = mul i32 %wide{n}, %j
        %sum{n + 1} = xor i32 %product{n}, %sum{n}"""
        for n in range(40)
    ]
    body = "%sum0 = add i32 %i, 1\n" + "\n".join(steps) + "\nret i32 %sum40"
    assert "LL" in accesses(triple, body)
    assert len(mnemonics(triple, body)) == len(mnemonics(triple, body, "-mtune=" + UNSCHEDULED[triple]))


@pytest.mark.parametrize("triple", [ARM, THUMB])
def test_a_counter_still_sets_the_flags(triple):
    body = """entry:
      br label %loop
    loop:
      %left = phi i32 [%i, %entry], [%fewer, %loop]
      %sum = phi i32 [1, %entry], [%next, %loop]
      %x = load i32, ptr %p
      %product = mul i32 %x, %sum
      %is_small = icmp ult i32 %product, %j
      %next = select i1 %is_small, i32 %product, i32 %left
      %fewer = add i32 %left, -1
      %done = icmp eq i32 %fewer, 0
      br i1 %done, label %exit, label %loop
    exit:
      ret i32 %next"""
    names = mnemonics(triple, body)
    assert "subs" in names and names.count("cmp") == 1


def test_thumb_loses_no_short_form_and_no_it_block():
    body = """
      %x = load i32, ptr %p
      %y = load i32, ptr %q
      %is_less = icmp slt i32 %x, %i
      %either = select i1 %is_less, i32 1, i32 7
      %shifted = lshr i32 %j, 3
      %masked = and i32 %shifted, %y
      %mixed = xor i32 %either, %masked
      ret i32 %mixed"""
    assert sorted(mnemonics(THUMB, body)) == sorted(mnemonics(THUMB, body, "-mtune=cortex-a15"))


@pytest.mark.parametrize(("factor", "products"), [(33, 0), (31, 0), (35, 1)])
def test_powerpc_shifts_where_each_round_waits_for_a_product(factor, products):
    def hashing(source):
        return f"""entry:
          br label %loop
        loop:
          %hash = phi i32 [%i, %entry], [%next, %loop]
          %x = load volatile i32, ptr %p
          %product = mul i32 {source}, {factor}
          %next = add i32 %product, {"%x" if source == "%hash" else "%hash"}
          %done = icmp eq i32 %x, 0
          br i1 %done, label %exit, label %loop
        exit:
          ret i32 %next"""

    assert mnemonics(POWERPC, hashing("%hash")).count("mulli") == products
    assert mnemonics(POWERPC, hashing("%x")).count("mulli") == 1


def test_a_plugin_gives_latencies_and_cores(tmp_path):
    text = (ROOT / "docs/scheduling.md").read_text()
    plugin, ir = (re.search(rf"```{language}\n(.*?)```", text, re.DOTALL)[1] for language in ("python", "llvm"))

    def order(source):
        (tmp_path / "slow.py").write_text(source)
        code = backsaw.compile(ir, triple="riscv32", cpu="acme-1", plugins=[tmp_path / "slow.py"])
        return re.findall(r"^\t(mix|addi)", code, re.MULTILINE)

    assert order(plugin) == ["mix", "mix", "addi"]
    assert order(plugin.replace("(MIX, 4)", "(MIX, 1)")) == ["mix", "addi", "mix"]
    assert order(plugin.replace("width=1", "width=0")) == ["mix", "addi", "mix"]
    with pytest.raises(backsaw.CompileError, match=r"slow.py:\d+.*latency of mix"):
        order(plugin.replace("(MIX, 4)", "(MIX, 0)"))
    with pytest.raises(ValueError, match="at least 1"):
        Core(load=0)


def random_block(seed):
    """C for one long block of accesses that may overlap, and what it must leave in memory."""
    chance, lines = random.Random(seed), []
    arrays = {"a": list(range(16)), "b": list(range(100, 116)), "local": [7] * 16}
    arrays["p"], arrays["q"], values = arrays["a"], arrays["local"], [3, 5, 8, 13, 21, 34]
    for _ in range(90):
        name, (to, x, y) = chance.choice(list(arrays)), (chance.randrange(6) for _ in range(3))
        fixed = chance.randrange(16)
        index, at = chance.choice([(fixed, fixed), (f"v{y} % 16", values[y] % 16)])
        kind = chance.randrange(5)
        if kind < 2:
            lines.append(f"v{to} += {name}[{index}];")
            values[to] = (values[to] + arrays[name][at]) % 2**32
        elif kind < 4:
            lines.append(f"{name}[{index}] = v{x} * 77777 + v{to};")
            arrays[name][at] = (values[x] * 77777 + values[to]) % 2**32
        else:
            lines.append(f"v{to} = v{x} < v{y} ? v{to} >> 3 : v{x} - v{y};")
            values[to] = values[to] >> 3 if values[x] < values[y] else values[x] - values[y]
    total = (sum(values) + sum(sum(arrays[name]) for name in ("a", "b", "local"))) % 2**32
    return f"""
      __attribute__((noinline)) static unsigned block{seed}(void) {{
        unsigned local[16], *p = OPAQUE(&a[0]), *q = OPAQUE(&local[0]), total = 0;
        unsigned v0 = OPAQUE(3), v1 = OPAQUE(5), v2 = OPAQUE(8), v3 = OPAQUE(13), v4 = OPAQUE(21), v5 = OPAQUE(34);
        for (int i = 0; i < OPAQUE(16); i++) a[i] = i, b[i] = 100 + i, local[i] = 7;
        {" ".join(lines)}
        for (int i = 0; i < OPAQUE(16); i++) total += a[i] + b[i] + local[i];
        return total + v0 + v1 + v2 + v3 + v4 + v5 == {total}u;
      }}"""


def test_random_blocks_keep_their_meaning(build, pytestconfig):
    seeds = range(40 if pytestconfig.getoption("sweep") else 2)
    checks = "".join(f"CHECK(block{seed}());" for seed in seeds)
    source = f'#include "check.h"\nunsigned a[16], b[16];{"".join(map(random_block, seeds))}\n'
    source += f"int main(void) {{ {checks} return failures(); }}"
    build.run(build.link(build.compile(build.write("blocks.c", source))))
