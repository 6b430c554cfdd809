"""Frames: signals, unwinding, inline assembly, hardening and alignment. The programs are in samples/frames/."""

import re
import subprocess
import time

import pytest

import backsaw
from tests.harness.build import ROOT
from tests.harness.machines import MACHINES

SAMPLES = ROOT / "tests/samples/frames"
ONE_OF_EACH = ["riscv64", "mips", "mips64el", "powerpc", "powerpc64le", "arm", "thumb", "thumb1", "x86_64", "aarch64"]
TRIPLES = {name: MACHINES[name].triple for name in ONE_OF_EACH}


def on(condition=lambda machine: True, usual=ONE_OF_EACH):
    return pytest.mark.cases(
        choose=lambda machine, sweep: [""] if condition(machine) and (sweep or machine.name in usual) else []
    )


def has_glibc(machine):
    return machine.libc == "glibc"


def with_attributes(build, name, attributes, cflags=""):
    """Clang accepts some flags only for some targets, so the attributes are added to its IR."""
    text = build.front_end(SAMPLES / name, cflags).read_text()
    return build.write("edited.ll", re.sub(r"(?m)^(attributes #\d+ = \{)", rf"\1 {attributes}", text))


def module(body, attributes="", flags=None):
    listed = [f'!{{i32 1, !"{name}", {value}}}' for name, value in (flags or {}).items()]
    text = f"declare void @use(ptr)\ndefine void @f(i32 %n) {attributes} {{\n{body}\nret void\n}}\n"
    if listed:
        text += f"!llvm.module.flags = !{{{', '.join(f'!{at}' for at in range(len(listed)))}}}\n"
    return text + "".join(f"!{at} = {flag}\n" for at, flag in enumerate(listed))


ESCAPING = "%a = alloca [64 x i8]\ncall void @use(ptr %a)"


@on(has_glibc, ["riscv64", "mips", "powerpc", "thumb"])
def test_nothing_is_read_below_the_stack_pointer(build):
    build.level = 2
    build.run(build.link(build.compile(SAMPLES / "signals.c")), qemu_flags=["-singlestep"])


def test_an_early_exit_still_needs_no_frame():
    body = "%a = alloca i32\n%z = icmp eq i32 %n, 0\nbr i1 %z, label %rare, label %out\n"
    body += "rare:\ncall void @use(ptr %a)\nbr label %out\nout:\n"

    def first_instruction(ending):
        text = backsaw.compile("@p = global ptr null\n" + module(body + ending), triple=TRIPLES["riscv64"])
        return re.search(r"^\t(addi\tsp|b\w+)", text, re.MULTILINE)[1]

    assert first_instruction("").startswith("b")
    assert first_instruction("%p = load ptr, ptr @p\nstore i32 1, ptr %p") == "addi\tsp"


@on(lambda machine: has_glibc(machine) and machine.isa != "arm" and (machine.isa != "x86" or machine.native))
def test_unwinding_from_any_instruction(build):
    """QEMU's signal frames for x86 stop the unwinder, even in GCC's code."""
    source = with_attributes(build, "unwinding.c", '"probe-stack"="inline-asm"', "-fasynchronous-unwind-tables")
    build.run(
        build.link(build.compile(source), flags="-static"), qemu_flags=["-singlestep"] * (not build.machine.native)
    )


STEPPING = """
break each
continue
up
set $back = $pc
down
while $pc != $back
  select-frame function main
  printf "main sees %p %p %lx %lx\\n", $pc, $sp, {0}, {1}
  select-frame 0
  stepi
end
"""


@on(has_glibc, ["powerpc", "powerpc64le", "arm", "thumb1"])
def test_a_debugger_finds_the_caller_from_any_instruction(build):
    source = with_attributes(build, "unwinding.c", '"probe-stack"="inline-asm"', "-g -fomit-frame-pointer")
    program, socket = build.link(build.compile(source), flags="-static"), build.folder / "gdb"
    by_isa = {"riscv": "$fp $s1", "mips": "$s8 $s0", "powerpc": "$r31 $r29", "arm": "$r4 $r7", "x86": "$rbp $rbx"}
    by_isa["aarch64"] = "$x29 $x19"
    kept = by_isa[build.machine.isa].split()
    script = build.write("steps.gdb", f"target remote {socket}\n{STEPPING.format(*kept)}")
    with subprocess.Popen([*build.machine.qemu.split(), "-g", socket, program]) as emulator:
        try:
            while not socket.exists():
                assert emulator.poll() is None
                time.sleep(0.01)
            transcript = build.step("debug", ["gdb-multiarch", "-nx", "-batch", "-x", script, program])
        finally:
            emulator.kill()
    views = re.findall(r"^main sees (.*)$", transcript, re.MULTILINE)
    assert len(views) > 100 and len(set(views)) == 1, transcript[-2000:]


@on(has_glibc, ["powerpc", "powerpc64le"])
def test_longjmp_over_an_alloca(build):
    build.run(build.link(build.compile(SAMPLES / "longjmp-over-alloca.c")))


@on()
def test_assembly_takes_the_frames_registers(build):
    protector = "-fstack-protector-all" if build.machine.supports("shared-libc") else ""
    build.run(build.link(build.compile(SAMPLES / "assembly.c", protector)))


@on(lambda machine: machine.isa == "powerpc")
def test_assembly_clobbers_the_whole_condition_register(build):
    build.run(build.link(build.compile(SAMPLES / "whole-cr.ll")))


@pytest.mark.parametrize(
    ("template", "text"), [("a $| b", "a | b"), ("a$(b$|c $9$|d$)e $| f", "abe | f"), ("$$1 $)", "$1 }")]
)
def test_dialects_in_a_template(template, text):
    ir = module(f'call void asm sideeffect "{template}", ""()')
    assert f"\t{text}\n" in backsaw.compile(ir, triple=TRIPLES["powerpc"])


@on(has_glibc)
def test_probes_hit_the_guard_page(build):
    build.run(build.link(build.compile(with_attributes(build, "probes.c", '"probe-stack"="inline-asm"'))))


@pytest.mark.parametrize("name", ONE_OF_EACH)
def test_probes_follow_the_probe_size(name):
    def compiled(attributes):
        return backsaw.compile(module(ESCAPING.replace("64", "1000"), attributes), triple=TRIPLES[name])

    probing = '"probe-stack"="inline-asm"'
    assert compiled("") == compiled(probing) != compiled(f'{probing} "stack-probe-size"="512"')


@on()
def test_zeroing_fixed_registers_and_return_addresses(build):
    flags = {"riscv": "-ffixed-x18", "arm": "-ffixed-r9", "aarch64": "-ffixed-x20"}.get(build.machine.isa, "")
    build.run(build.link(build.compile(SAMPLES / "requests.c", flags)))


@on(lambda machine: machine.supports("shared-libc"), ["riscv64", "mips", "powerpc", "thumb1"])
def test_large_arrays_lie_next_to_the_guard(build):
    build.run(build.link(build.compile(SAMPLES / "protected-layout.c", "-fstack-protector-strong")))


@pytest.mark.parametrize(
    ("body", "weakest"),
    [
        ("%a = alloca [8 x i8]", "ssp"),
        ("%a = alloca {i32, {[9 x i8]}}", "ssp"),
        ("%a = alloca i8, i32 %n", "ssp"),
        ("%a = alloca i32, i32 2", "ssp"),
        ("%a = alloca [7 x i8]", "sspstrong"),
        ("%a = alloca [100 x i32]", "sspstrong"),
        ("%a = alloca i64\ncall void @use(ptr %a)", "sspstrong"),
        ("%a = alloca i32\nstore volatile i64 0, ptr %a", "sspstrong"),
        ("%a = alloca i64\nstore volatile i64 0, ptr %a", "sspreq"),
        ("", "sspreq"),
    ],
)
def test_which_functions_get_a_protector(body, weakest):
    levels = ["", "ssp", "sspstrong", "sspreq"]
    found = ["__stack_chk_fail" in backsaw.compile(module(body, level), triple=TRIPLES["arm"]) for level in levels]
    assert found == [at >= levels.index(weakest) for at in range(4)]


@pytest.mark.parametrize(("size", "is_protected"), [(64, True), (65, False)])
def test_protector_buffer_size(size, is_protected):
    ir = module(ESCAPING, f'ssp "stack-protector-buffer-size"="{size}"')
    assert ("__stack_chk_fail" in backsaw.compile(ir, triple=TRIPLES["mips"])) == is_protected


def guard(kind, **parts):
    named = {f"stack-protector-guard-{name}": value for name, value in parts.items()}
    flags = named | ({"stack-protector-guard": kind} if kind else {})
    return {name: f"i32 {value}" if isinstance(value, int) else f'!"{value}"' for name, value in flags.items()}


@pytest.mark.parametrize(
    ("triple", "flags", "expected"),
    [
        ("riscv64-linux-gnu", guard("tls", reg="tp", offset=1096), r"ld\t\w+, 1096\(tp\)"),
        ("powerpc64le-linux-gnu", guard("tls", reg="r13", offset=1096), r"mr\t(%r\d+), %r13[^:]*1096\(\1\)"),
        ("powerpc-linux-gnu", guard("tls", reg="r2", offset=-8), r"mr\t(%r\d+), %r2\n[^:]*-8\(\1\)"),
        ("armv7-linux-gnueabihf", guard("tls", offset=1096), r"mrc\tp15, 0, (\w+), c13, c0, 3[^:]*\[\1, #1096\]"),
        ("powerpc-linux-gnu", guard(""), r"mr\t(%r\d+), %r2\n[^:]*-28680\(\1\)"),
        ("thumbv6-linux-gnueabi", guard("tls", offset=8), r"bl\t__aeabi_read_tp\n\tldr\t\w+, \[r0, #8\]"),
        ("powerpc-linux-gnu", guard("global"), "__stack_chk_guard"),
        ("powerpc-none-eabi", guard(""), "__stack_chk_guard"),
        ("mips-linux-gnu", guard("", symbol="canary"), "canary"),
    ],
)
def test_where_the_guard_lies(triple, flags, expected):
    features = "+read-tp-tpidruro" if triple.startswith("armv7") else ""
    text = backsaw.compile(module(ESCAPING, "sspreq", flags), triple=triple, features=features)
    assert re.search(expected, text) and ("__stack_chk_guard" in text) == (expected == "__stack_chk_guard")


ALIGNMENT = """
define i32 @misalignment(i32 %mask) noinline {{
  %cfa = call ptr @llvm.eh.dwarf.cfa(i32 0)
  %low = ptrtoint ptr %cfa to i32
  %off = and i32 %low, %mask
  ret i32 %off
}}
define i32 @forced() noinline alignstack(128) {{
  %off = call i32 @misalignment(i32 127)
  ret i32 %off
}}
define i32 @unforced() noinline "no-realign-stack" {{
  %local = alloca [3 x i8], align 256
  %low = ptrtoint ptr %local to i32
  %off = and i32 %low, 255
  ret i32 %off
}}
define i32 @kept(i32 %size) noinline {{
  %fixed = alloca i32
  store volatile i32 0, ptr %fixed
  %varying = alloca i8, i32 %size
  store volatile i8 0, ptr %varying
  %off = call i32 @misalignment(i32 63)
  %forced = call i32 @forced()
  %unforced = call i32 @unforced()
  %two = or i32 %off, %forced
  %all = or i32 %two, %unforced
  ret i32 %all
}}
define i32 @main() "stackrealign" {{
  {calls}
  %bad = icmp ne i32 %sum7, 0
  %code = zext i1 %bad to i32
  ret i32 %code
}}
declare ptr @llvm.eh.dwarf.cfa(i32)
!llvm.module.flags = !{{!0}}
!0 = !{{i32 1, !"override-stack-alignment", i32 64}}
"""


@on()
def test_stack_alignment(build):
    calls = "%sum0 = add i32 0, 0"
    for at in range(1, 8):
        calls += f"\n%off{at} = call i32 @kept(i32 {at * 24})\n%sum{at} = or i32 %sum{at - 1}, %off{at}"
    build.run(build.link(build.compile(build.write("aligned.ll", ALIGNMENT.format(calls=calls)))))


@on(usual=["riscv64", "thumb1"])
def test_wide_vectors_spill_at_any_depth(build):
    build.run(build.link(build.compile(SAMPLES / "wide-vector-spills.c")))


@on(lambda machine: machine.bits == 64 and has_glibc(machine))
def test_frame_over_two_gigabytes(build):
    build.run(build.link(build.compile(SAMPLES / "frame-over-2g.ll")), qemu_flags=["-s", "8192M"])


def busy(attributes, calls):
    """It wants every register."""
    loads = "".join(f"%v{at} = load volatile i32, ptr null\n" for at in range(40))
    stores = "".join(f"store volatile i32 %v{at}, ptr null\n" for at in range(40))
    return module(loads + ("call void @use(ptr null)\n" if calls else "") + stores, attributes)


@pytest.mark.parametrize(
    ("value", "in_leaf", "in_caller"),
    [
        ("none", "allocated", "allocated"),
        ("reserved", "unused", "unused"),
        ("non-leaf", "unused", "set"),
        ("non-leaf-no-reserve", "allocated", "set"),
        ("all", "set", "set"),
    ],
)
def test_frame_pointer_attribute(value, in_leaf, in_caller):
    def role(calls):
        text = backsaw.compile(busy(f'"frame-pointer"="{value}"', calls), triple=TRIPLES["riscv64"])
        return "set" if "addi\ts0, sp" in text else "allocated" if "lw\ts0" in text else "unused"

    assert (role(False), role(True)) == (in_leaf, in_caller)


def test_thumb_chains_frames_through_r11_on_request():
    ir = module(ESCAPING, '"frame-pointer"="all"')
    assert ".setfp\tr7" in backsaw.compile(ir, triple=TRIPLES["thumb"])
    chained = backsaw.compile(ir, triple=TRIPLES["thumb"], features="+aapcs-frame-chain")
    assert ".setfp\tr11" in chained and "r11, lr}" in chained


def test_no_red_zone():
    body = "%a = alloca i32\nstore volatile i32 0, ptr %a"
    texts = [backsaw.compile(module(body, one), triple=TRIPLES["powerpc64le"]) for one in ("", "noredzone")]
    assert ["stdu" in text for text in texts] == [False, True]


DYNAMIC = "%a = alloca i8, i32 %n\ncall void @use(ptr %a)\n"
EVERY_SAVED = ",".join(f"~{{s{number}}}" for number in range(12))


@pytest.mark.parametrize(
    ("name", "features", "ir", "complaint"),
    [
        ("riscv64", "+reserve-x10", module(ESCAPING), "a0 is reserved by -ffixed, but .* an argument"),
        ("riscv64", "+reserve-x8", module(DYNAMIC), "s0 is reserved by -ffixed, but .* the frame pointer"),
        ("riscv64", "+reserve-x1", module(""), "every call needs"),
        ("riscv64", "", module(f'{DYNAMIC}call void asm "", "{EVERY_SAVED}"()'), "needs s1 or another"),
        ("riscv64", "", module(ESCAPING, "naked"), "naked function"),
        ("riscv64", "", module("", '"zero-call-used-regs"="some"'), "zero-call-used-regs"),
        ("riscv64", "", module("", "sspreq", guard("tls", reg="a5")), "not a reserved register"),
        ("mips", "", module(ESCAPING.replace("64", "3000000000")), "half the address space"),
        ("thumb1", "+aapcs-frame-chain", module(""), "Thumb-1"),
        ("arm", "", module("", "sspreq", guard("sysreg")), "sysreg"),
    ],
    ids=lambda value: "" if "\n" in value else value,
)
def test_refusals(name, features, ir, complaint):
    with pytest.raises(backsaw.CompileError, match=complaint):
        backsaw.compile(ir, triple=TRIPLES[name], features=features)
