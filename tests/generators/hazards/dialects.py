"""Snippets of inline assembly for each ISA."""

from dataclasses import dataclass


@dataclass
class Dialect:
    integers: dict[str, str]  # for each register that may be clobbered, an instruction that ruins it
    others: dict[str, str]
    spare: list[str]  # operands need registers, so four of these stay out of each statement's clobbers
    saved: list[str]  # a function with a dynamic alloca needs one of these for its base pointer
    move: str  # $0 = $1
    add: str  # $0 += $2
    load: str  # $0 = the word at $1
    store: str  # the word at $0 = $1
    branch: str  # to label 1 unless $0 is zero; empty where it may not reach
    interrupt: str  # overwrites the stack below the stack pointer and its red zone, as a signal would
    register: str = "r"


def _below_stack(store, size, red_zone=0):
    return ";".join(store.format(-red_zone - size * at) for at in [*range(1, 13), 16, 20, 24, 32, 48, 64])


def _riscv(machine):
    suffix = "d" if machine.bits == 64 else "w"
    floats = range(32) if machine.llc.endswith("d") else []
    count = 16 if "ilp32e" in machine.llc else 32
    return Dialect(
        {f"x{n}": f"li x{n}, -{n}" for n in [1, *range(5, count)]},
        {f"f{n}": f"fmv.w.x f{n}, sp" for n in floats},
        [f"x{n}" for n in range(10, count)],
        [f"x{n}" for n in [9, *range(18, min(count, 28))]],
        "mv $0, $1",
        "add $0, $0, $2",
        f"l{suffix} $0, $1",
        f"s{suffix} $1, $0",
        "beqz $0, 1f;j ${1:l};1:",
        _below_stack(f"s{suffix} sp, {{}}(sp)", machine.bits // 8),
    )


def _mips(machine):
    suffix, wide = ("d", "d") if machine.bits == 64 else ("w", "")
    others = {} if "soft" in machine.name else {f"$f{n}": f"mtc1 $$sp, $$f{n}" for n in range(0, 32, 2)}
    others |= {} if "r6" in machine.name else {"hi": "mthi $$sp", "lo": "mtlo $$sp"}
    return Dialect(
        {f"${n}": f"li $${n}, -{n}" for n in [*range(2, 26), 30, 31]},
        others,
        [f"${n}" for n in range(2, 16)],
        [f"${n}" for n in range(16, 24)],
        "move $0, $1",
        f"{wide}addu $0, $0, $2",
        f"l{suffix} $0, $1",
        f"s{suffix} $1, $0",
        "bnez $0, ${1:l}",
        _below_stack(f"s{suffix} $$sp, {{}}($$sp)", machine.bits // 8),
    )


def _powerpc(machine):
    load, store, compare = ("ld", "std", "cmpdi") if machine.bits == 64 else ("lwz", "stw", "cmpwi")
    others = {f"f{n}": f"fsub {n}, {n}, {n}" for n in range(32)}
    others |= {f"cr{n}": f"crnot {4 * n + 2}, {4 * n + 2};crnot {4 * n}, {4 * n}" for n in range(8)}
    return Dialect(
        {f"r{n}": f"li {n}, -{n}" for n in [0, *range(3, 13), *range(14, 32)]} | {"ctr": "mtctr 1", "lr": "mtlr 1"},
        others,
        [f"r{n}" for n in range(3, 11)],
        [f"r{n}" for n in range(14, 30)],
        "mr $0, $1",
        "add $0, $0, $2",
        f"{load}${{1:U}}${{1:X}} $0, $1",
        f"{store}${{0:U}}${{0:X}} $1, $0",
        f"{compare} $0, 0;bne ${{1:l}}",
        _below_stack(f"{store} 1, {{}}(1)", machine.bits // 8, 288 if machine.bits == 64 else 0),
    )


def _arm(machine):
    is_thumb1 = machine.triple.startswith("thumbv6")
    floats = range(16) if machine.triple.endswith("hf") else []
    return Dialect(
        {name: f"mov {name}, sp" for name in [*(f"r{n}" for n in range(13)), "lr"]},
        {f"d{n}": f"vmov.f64 d{n}, #1.0" for n in floats},
        [f"r{n}" for n in range(6)],
        ["r4", "r5", "r6"] if is_thumb1 else ["r4", "r5", "r6", "r8", "r9", "r10"],
        "movs $0, $1",
        "adds $0, $0, $2",
        "ldr $0, $1",
        "str $1, $0",
        "" if is_thumb1 else "cmp $0, #0;bne ${1:l}",
        ";".join(["push {r0-r7}"] * 6 + ["add sp, #192"]),
        "l" if is_thumb1 else "r",
    )


def _x86(machine):
    names = ["rax", "rcx", "rdx", "rsi", "rdi", "r8", "r9", "r10", "r11", "rbp", "rbx", "r12", "r13", "r14", "r15"]
    return Dialect(
        {name: f"movq %rsp, %{name}" for name in names},
        {f"xmm{n}": f"movq %rsp, %xmm{n}" for n in range(16)},
        names[:9],
        names[10:],
        "movq $1, $0",
        "addq $2, $0",
        "movq $1, $0",
        "movq $1, $0",
        "testq $0, $0;jne ${1:l}",
        _below_stack("movq %rsp, {}(%rsp)", 8, 128),
    )


def _aarch64(machine):
    return Dialect(
        {f"x{n}": f"mov x{n}, #-{n + 1}" for n in range(31)},
        {f"v{n}": f"movi v{n}.16b, #{n + 1}" for n in range(32)},
        [f"x{n}" for n in range(16)],
        [f"x{n}" for n in range(19, 29)],
        "mov $0, $1",
        "add $0, $0, $2",
        "ldr $0, $1",
        "str $1, $0",
        "cbnz $0, ${1:l}",
        _below_stack("stp x29, x30, [sp, #{}]", 8, 8).replace("-520", "-512"),
    )


def dialect_of(machine):
    dialects = {"riscv": _riscv, "mips": _mips, "powerpc": _powerpc, "arm": _arm, "aarch64": _aarch64, "x86": _x86}
    return dialects[machine.isa](machine)


def draw_clobbers(rng, machine, dialect, kept):
    """Instructions that ruin some registers, and the constraints that admit it."""
    spared = [*kept, *rng.sample([name for name in dialect.spare if name not in kept], 4)]
    ruins = {}
    for registers in (dialect.integers, dialect.others):
        names = [name for name in registers if name not in spared]
        count = min(rng.choice([0, 1, 3, 8, 99]), len(names))
        ruins |= {name: registers[name] for name in rng.sample(names, count)}
    flags = {"arm": ["cc"], "powerpc": ["cr0"], "mips": ["$1"]}.get(machine.isa, [])
    return list(ruins.values()), [f"~{{{name}}}" for name in dict.fromkeys([*ruins, *flags])]
