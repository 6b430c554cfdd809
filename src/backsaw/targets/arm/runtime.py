"""Where the run-time ABI differs from libgcc by more than a name: soft comparisons, and the thread pointer."""

from backsaw.ir.types import F32, F64, I32
from backsaw.legalize.legalizer import Legalizer
from backsaw.legalize.rules import Rules
from backsaw.mir import generic as G
from backsaw.mir.code import Instr, Value
from backsaw.mir.ops import Op
from backsaw.stdlib import cache
from backsaw.targets.arm.abi import BASE_CONVENTION, THREAD_CONVENTION
from backsaw.targets.arm.instructions import Wide
from backsaw.targets.arm.isa import Isa

_COMPARISONS = {G.FOEQ: "eq", G.FOLT: "lt", G.FOLE: "le", G.FOGT: "gt", G.FOGE: "ge", G.FUNO: "un"}
# Which of the coprocessor's thread registers each feature chooses. Older releases of LLVM say "hard".
_THREAD_REGISTERS = {"read-tp-tpidrurw": 2, "read-tp-tpidruro": 3, "read-tp-hard": 3, "read-tp-tpidrprw": 4}


def declare(rules: Rules, isa: Isa) -> None:
    rules.rename("__aeabi_read_tp", "__aeabi_read_tp", convention=THREAD_CONVENTION)
    for type in [] if isa.core.has_doubles else [F64] if isa.core.vfp else [F32, F64]:
        rules.of(*_COMPARISONS).custom_for(type, _compare)
        for stem in _COMPARISONS.values():
            name = f"__aeabi_{'f' if type is F32 else 'd'}cmp{stem}"
            rules.rename(name, name, convention=BASE_CONVENTION)


def _compare(b: Legalizer, instr: Instr) -> Value:
    letter = "f" if instr.args[0].type is F32 else "d"
    return b.known_boolean(b.libcall(f"__aeabi_{letter}cmp{_COMPARISONS[instr.op]}", I32, instr.args))


def thread_pointer(isa: Isa, b: Legalizer) -> Value:
    """From the register that -mtp names, or else from the runtime."""
    chosen = [number for name, number in _THREAD_REGISTERS.items() if name in b.target.features]
    if not chosen or not isinstance(isa, Wide) or isa.core.is_microcontroller:
        return b.libcall("__aeabi_read_tp", I32, [])
    return b.machine(_read_thread_register(isa, chosen[0]))


@cache
def _read_thread_register(isa: Wide, number: int) -> Op:
    usual = isa.read_thread_pointer
    if number == 3:
        return usual
    return isa.declare(Op(f"{usual.syntax[:-1]}{number}", usual.defs, [], usual.bits & ~0xE0 | number << 5))
