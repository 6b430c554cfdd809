"""Every integer atomic operation as a function of its own, in IR and in C."""

from collections.abc import Iterator
from dataclasses import dataclass

from backsaw.prover.operations import UPDATES

# Each name stands for a triple, and for what llc needs besides to use the core's atomic instructions.
TARGETS = {
    "riscv64": ("riscv64-linux-gnu", "-mattr=+m,+a,+f,+d,+c"),
    "riscv32": ("riscv32-linux-gnu", "-mattr=+m,+a,+f,+d,+c"),
    "riscv64-zacas": ("riscv64-linux-gnu", "-mattr=+m,+a,+f,+d,+c,+zicond,+zabha,+zacas"),
    "riscv32-zacas": ("riscv32-linux-gnu", "-mattr=+m,+a,+f,+d,+c,+zicond,+zabha,+zacas"),
    "mips": ("mips-linux-gnu", "-mcpu=mips32r2"),
    "mipsel": ("mipsel-linux-gnu", "-mcpu=mips32r2"),
    "mips64el": ("mips64el-linux-gnuabi64", "-mcpu=mips64r2"),
    "mips32r6": ("mipsisa32r6el-linux-gnu", "-mcpu=mips32r6"),
    "powerpc": ("powerpc-linux-gnu", ""),
    "powerpc64le": ("powerpc64le-linux-gnu", "-mcpu=pwr8"),
    "arm": ("armv7-linux-gnueabihf", ""),
    "thumb": ("thumbv7-linux-gnueabihf", ""),
    "thumb1": ("thumbv6-linux-gnueabi", ""),
    "aarch64": ("aarch64-linux-gnu", ""),
    "aarch64-lse": ("aarch64-linux-gnu", "-mattr=+lse"),
    "aarch64-lse2": ("aarch64-linux-gnu", "-mattr=+lse,+lse2,+rcpc,+rcpc-immo"),
}
AARCH64 = ("aarch64", "arm64")
# What a C compiler needs, where the triple cannot say it.
C_ARCHITECTURES = {f"riscv{bits}-zacas": f"rv{bits}gc_zicond_zabha_zacas" for bits in (32, 64)}
C_ARCHITECTURES |= {"aarch64-lse": "armv8-a+lse", "aarch64-lse2": "armv8.4-a"}

# A compare-exchange returns the old value, or with "-flag" whether it succeeded.
EXCHANGES = ("cmpxchg", "cmpxchg-flag", "cmpxchg-weak", "cmpxchg-weak-flag")
OPERATIONS = (*UPDATES, *EXCHANGES, "load", "store", "fence")
WIDTHS = (8, 16, 32, 64, 128)
_ORDERINGS = ("monotonic", "acquire", "release", "acq_rel", "seq_cst")
_LOADS = ("monotonic", "acquire", "seq_cst")
_FAILURES = {"release": "monotonic", "acq_rel": "acquire"}
_EXTENSIONS = ("signext", "zeroext")
# A "dirty" operand has no attribute, so its upper bits are arbitrary. With "unused" the result is dropped.
_ARGUMENTS = ("dirty", *_EXTENSIONS)
_CONSTANTS = ("zero", "ones", "negative")
_NOT_IN_C = ("uinc_wrap", "udec_wrap", "usub_cond", "usub_sat")


@dataclass(frozen=True)
class Cell:
    operation: str
    width: int
    ordering: str  # for a compare-exchange, on success and then on failure
    operand: str

    @property
    def name(self) -> str:
        typed = f"_i{self.width}_{self.operand}" if self.width else ""
        return f"{self.operation}_{self.ordering}{typed}".replace("-", "_").replace(" ", "_")

    def __str__(self) -> str:
        return (
            f"{self.operation} i{self.width} {self.ordering}, {self.operand}"
            if self.width
            else f"fence {self.ordering}"
        )

    @property
    def constant(self) -> int | None:
        return {"zero": 0, "ones": -1, "negative": 0x25 - (1 << self.width >> 1)}.get(self.operand)

    @property
    def parameters(self) -> list[str]:
        names = ["e", "v"] if self.operation in EXCHANGES else [] if self.operation in ("load", "fence") else ["v"]
        return names if self.constant is None else names[1:]

    @property
    def result(self) -> str:
        if self.operand == "unused" or self.operation in ("store", "fence"):
            return "nothing"
        return "flag" if self.operation.endswith("-flag") else "old"

    def ir(self, passed: str = "", returned: str = "") -> str:
        """Pointers are typed, which old compilers need and new ones accept. `passed` and `returned` are the type and
        attribute that C gives the operands and the result, where they differ from the cell's own."""
        if self.operation == "fence":
            return f"define void @{self.name}() nounwind {{\n  fence {self.ordering}\n  ret void\n}}\n"
        type = f"i{self.width}"
        own = f"{type} {self.operand}" if self.operand in _EXTENSIONS else type
        passed, returned = passed or own, returned or ("i1 zeroext" if self.result == "flag" else own)
        outer, is_wider = passed.split()[0], passed.split()[0] != type
        parameters = [f"{type}* %p", *(f"{passed} %{name}{'.wide' * is_wider}" for name in self.parameters)]
        lines = [f"%{name} = trunc {outer} %{name}.wide to {type}" for name in self.parameters if is_wider]
        first = "%e" if self.operation in EXCHANGES else "%v"
        operand = f"{type}* %p, {type} {first if self.constant is None else self.constant}"
        ending = f"{self.ordering}, align {self.width // 8}"
        if self.operation == "load":
            lines.append(f"%r = load atomic {type}, {type}* %p {ending}")
        elif self.operation == "store":
            lines.append(f"store atomic {operand.partition(', ')[2]}, {type}* %p {ending}")
        elif self.operation in EXCHANGES:
            lines.append(f"%x = cmpxchg {'weak ' * ('weak' in self.operation)}{operand}, {type} %v {ending}")
            lines.append(f"%r = extractvalue {{{type}, i1}} %x, {int(self.result == 'flag')}")
        else:
            lines.append(f"%r = atomicrmw {self.operation} {operand} {ending}")
        lines.append("ret void" if self.result == "nothing" else f"ret {returned.split()[0]} %r")
        result = "void" if self.result == "nothing" else " ".join(reversed(returned.split()))
        body = "".join(f"  {line}\n" for line in lines)
        return f"define {result} @{self.name}({', '.join(parameters)}) nounwind {{\n{body}}}\n"

    @property
    def is_in_c(self) -> bool:
        """C has one signedness for the comparison and the result, and nothing above an int to be dirty."""
        mismatch = (self.operation, self.operand) in [("min", "zeroext"), ("max", "zeroext")] or (
            self.operation in ("umin", "umax") and self.operand == "signext"
        )
        return self.operation not in _NOT_IN_C and not mismatch

    @property
    def _is_signed(self) -> bool:
        return self.operand == "signext" or self.operation in ("min", "max")

    def c(self) -> str:
        orderings = ", ".join(
            f"__ATOMIC_{each.replace('monotonic', 'relaxed').upper()}" for each in self.ordering.split()
        )
        if self.operation == "fence":
            return f"void {self.name}(void) {{ __atomic_thread_fence({orderings}); }}\n"
        base = {8: "char", 16: "short", 32: "int", 64: "long long", 128: "__int128"}[self.width]
        type = f"{'signed' if self._is_signed else 'unsigned'} {base}"
        passed = "int" if self.operand == "dirty" and self.width < 32 else type
        parameters = ", ".join([f"{type} *p", *(f"{passed} {name}" for name in self.parameters)])
        first = "e" if self.operation in EXCHANGES else "v"
        if self.constant is not None:
            first = f"({type})1 << {self.width - 1} | 0x25" if self.operand == "negative" else str(self.constant)
        before, after = "", "r"
        if self.operation in EXCHANGES:
            before, after = f"{type} old = {first}; ", "r" if self.result == "flag" else "old"
            call = f"__atomic_compare_exchange_n(p, &old, v, {int('weak' in self.operation)}, {orderings})"
        elif self.operation == "load":
            call = f"__atomic_load_n(p, {orderings})"
        else:
            builtin = {"xchg": "exchange_n", "store": "store_n"}.get(self.operation)
            call = f"__atomic_{builtin or 'fetch_' + self.operation.removeprefix('u')}(p, {first}, {orderings})"
        result = {"nothing": "void", "flag": "_Bool", "old": type}[self.result]
        body = f"{call};" if self.result == "nothing" else f"return {call};" if after == "r" else f"{call}; return old;"
        return f"{result} {self.name}({parameters}) {{ {before}{body} }}\n"

    def ir_for_c(self, triple: str) -> str:
        """What `c` means under the target's ABI."""

        def lowered(width: int, is_signed: bool) -> str:
            is_wide, is_powerpc = "64" in triple.partition("-")[0], triple.startswith("p")
            if width >= (64 if is_wide else 32) or triple.startswith(AARCH64):
                return f"i{width}"
            return f"i{width} {'signext' if is_signed or (width == 32 and not is_powerpc) else 'zeroext'}"

        own = lowered(self.width, self._is_signed)
        passed = lowered(32, True) if self.operand == "dirty" and self.width < 32 else own
        return self.ir(passed, lowered(1, False) if self.result == "flag" else own)


def _variants(operation: str) -> Iterator[tuple[str, str]]:
    orderings: tuple[str, ...]
    orderings = {"load": _LOADS, "store": ("monotonic", "release", "seq_cst")}.get(operation, _ORDERINGS)
    if operation in EXCHANGES:
        orderings = tuple(f"{each} {_FAILURES.get(each, each)}" for each in _ORDERINGS)
        pairs = (f"{success} {failure}" for success in _ORDERINGS for failure in _LOADS)
        yield from ((pair, "dirty") for pair in pairs if pair not in orderings)
    yield from ((ordering, operand) for ordering in orderings for operand in _ARGUMENTS)
    others: tuple[str, ...] = () if operation == "load" else _CONSTANTS
    others += () if operation == "store" or operation.endswith("-flag") else ("unused",)
    yield from ((ordering, operand) for ordering in (orderings[0], orderings[-1]) for operand in others)


def cells(operation: str, widths: tuple[int, ...]) -> list[Cell]:
    if operation == "fence":
        return [Cell("fence", 0, ordering, "") for ordering in _ORDERINGS[1:]]
    return [Cell(operation, width, *variant) for width in widths for variant in _variants(operation)]
