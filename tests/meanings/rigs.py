"""For each ISA: the assembly around one instruction, which gives it its state and shows what it leaves."""

from collections.abc import Callable
from typing import NamedTuple

from backsaw.mir.ops import EFFECTS
from backsaw.targets.x86.instructions import TABLE_ENTRY


class Rig(NamedTuple):
    """`operands` are (Backsaw's name, the prover's) for registers that may be given to fields, and so is `mark`."""

    machines: dict[str, str]  # the prover's name of each target, and flags for `backsaw llc`
    operands: list[tuple[str, str]]
    mark: str  # 1 afterwards unless a branch was taken
    set_mark: str
    leave: str
    after_branch: str = ""  # for a delay slot
    # Each State or fixed register, by name: the register that carries it in and out, its lowest bit there, its width.
    states: dict[str, tuple[str, int, int]] = {}  # noqa: RUF012
    enter: str = ""
    derived: Callable = lambda target: []  # instructions that are made on demand
    only_wide: str = "$"  # matches those that the 32-bit machines lack
    exempt: str = ""  # matches the syntax of those without a meaning: fences, exclusives, lists, readers of pc
    is_exempt: Callable = lambda op: False  # likewise, where the syntax does not tell
    samples: int = 6  # of each instruction


def _conditional(target):
    isa = target.assembly.isa
    ops = [isa.mov, isa.mov_immediate, isa.movw, isa.alu("add", "reg"), isa.alu("rsb", "imm")]
    return [isa.when(op, condition) for op in ops for condition in range(14)]


RISCV_FEATURES = "-mattr=+m,+a,+c,+zba,+zbb,+zbs"
RIGS = {
    "riscv": Rig(
        {"riscv64-b": RISCV_FEATURES, "riscv32-b": RISCV_FEATURES},
        [(f"a{n}", f"a{n}") for n in range(5)],
        "a5",
        "li a5, 1",
        "ret",
        only_wide="ld|sd",
        exempt="auipc|jr|unimp|ebreak|fence",
    ),
    # The same targets have Zabha and Zacas, whose instructions are atomic and so have no meaning.
    "zicond": Rig(
        {"riscv64-zacas": "-mattr=+zicond", "riscv32-zacas": "-mattr=+zicond"},
        [(f"a{n}", f"a{n}") for n in range(5)],
        "a5",
        "li a5, 1",
        "ret",
        exempt="(?!czero)",
    ),
    "zcb": Rig(
        {"riscv64-zacas": f"{RISCV_FEATURES},+zcb", "riscv32-zacas": f"{RISCV_FEATURES},+zcb"},
        [(f"a{n}", f"a{n}") for n in range(5)],
        "a5",
        "li a5, 1",
        "ret",
        exempt=r"(?!c\.)|c\.zext\.w",  # which has an operand that the rig cannot give
    ),
    "mips": Rig(
        {"mips": "-mcpu=mips32r2", "mips64el": "-mcpu=mips64r2", "mips32r6": "", "mips64r6": ""},
        [(f"${n}", name) for n, name in enumerate(["v0", "v1", "a0", "a1", "a2"], 2)],
        "a3",
        "li $7, 1",
        ".ifndef COMPACT; mfhi $16; mflo $17; .endif; jr $ra; nop",
        "nop",
        {"hi": ("s0", 0, 64), "lo": ("s1", 0, 64)},
        ".ifndef COMPACT; mthi $16; mtlo $17; .endif",
        exempt="j|ll|sc|sync|break|rdhwr|bc1|mov[ft] ",
    ),
    "powerpc": Rig(
        {"powerpc": "", "powerpc64le": "-mcpu=pwr9"},
        [(f"r{n}", f"r{n}") for n in range(3, 8)],
        "r8",
        "li 8, 1",
        "mfcr 9; mfxer 10; mfctr 14; blr",
        states={name: ("r9", 31 - at, 1) for at, name in enumerate(["lt", "gt", "eq", "so"])}
        | {"ca": ("r10", 29, 1), "ctr": ("r14", 0, 64)},
        enter="mtcr 9; mtxer 10; mtctr 14",
        only_wide=r"mod|cnttz|popcnt|isel|mfocrf|extsw|lwa|(l|st|cmpl?|s[lr]a?|cntlz|mul[lh]|div|rotl|rl|clrl)d",
        exempt=r"b\w*lr|bctr|bcl|l\warx|st\wcx|lmw|stmw|(lw)?sync|trap|mtcrf|m[ft]lr",
    ),
    "arm": Rig(
        {"armv8": "", "thumbv8": ""},
        [(f"r{n}", f"r{n}") for n in range(6)],
        "r6",
        "mov r6, #1",
        "mrs r7, apsr; bx lr",
        states={name: ("r7", 31 - at, 1) for at, name in enumerate("nzcv")},
        derived=_conditional,
        enter="msr apsr_nzcvq, r7",
        exempt=r"(?s:.*)\b(pc|sp|list)\b|ldr.*label|(ldr|str)ex|lda|stl|vpush|vpop|clrex|dmb|mrc|mcr|bx|.inst|bkpt",
    ),
    "aarch64": Rig(
        {"aarch64": ""},
        [(f"x{n}", f"x{n}") for n in range(6)],
        "x6",
        "mov x6, #1",
        "mrs x7, nzcv; ret",
        states={name: ("x7", 31 - at, 1) for at, name in enumerate("nzcv")},
        enter="msr nzcv, x7",
        exempt=r"adrp|br|ret|mrs|[di]sb|dmb|hint|prfm|crc32",
        samples=2,
    ),
    "x86": Rig(
        {"x86_64": "-mcpu=x86-64-v3"},
        [(name, name) for name in ("rax", "rcx", "rdx", "rsi", "rdi", "r8")],
        "r9",
        "movl $1, %r9d",
        "pushfq; popq %r10; retq",
        states={name: ("r10", at, 1) for name, at in {"cf": 0, "pf": 2, "zf": 6, "sf": 7, "of": 11}.items()},
        enter="pushq %r10; popfq",
        exempt=r"f|jmpq|ret|push|pop[q ]|lock|xchg|mfence|notrack",
        is_exempt=lambda op: op.form.segment or op is TABLE_ENTRY or op.flags & EFFECTS,
        samples=3,
    ),
}
