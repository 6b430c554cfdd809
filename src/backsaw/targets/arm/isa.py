"""What A32, Thumb-2 and Thumb-1 have in common, so that frames, conditions and addresses are written once."""

from abc import ABC, abstractmethod

from backsaw.ir.types import I32
from backsaw.late.flags import Flags
from backsaw.late.islands import Islands, Literal
from backsaw.late.predication import Predication
from backsaw.late.shorten import Shortening
from backsaw.mir.code import Instr, Value
from backsaw.mir.emitter import Emitter
from backsaw.mir.encoding import TableForm
from backsaw.mir.function import Function
from backsaw.mir.ops import BRANCHES, CALLS, CHEAP, EFFECTS, LOADS, STOPS, STORES, Field, Op
from backsaw.mir.relocations import INTERNAL, RELATIVE, Relocation
from backsaw.select.addresses import Addressing
from backsaw.stdlib import Callable, Sequence, TypeVar
from backsaw.targets.arm.features import Core
from backsaw.targets.arm.fields import CONDITIONS, EQ, GE, HS, LO, LT, MI, NE, PL, VC, VS, anything, register

T = TypeVar("T")

# What a test against zero becomes when an arithmetic instruction has set the flags, and V may be set.
AFTER_ARITHMETIC = {EQ: EQ, NE: NE, MI: MI, PL: PL, LT: MI, GE: PL}
# And what a test becomes that undoes the instruction to see if it overflowed.
AFTER_UNDONE = {VS: VS, VC: VC, LO: HS, HS: LO}


def pseudo(
    name: str,
    defs: Sequence[Field],
    args: Sequence[Field],
    expand: Callable[[Emitter, Instr], None],
    flags: int = 0,
    size: int = 8,
) -> Op:
    operands = ", ".join([f"{{{field.name}}}" for field in [*defs, *args]])
    return Op(f"{name} {operands}", defs, args, flags=flags, size=size, expand=expand)


class Saturation:
    """A function that sets the Q flag on purpose, or reads it, gets no other instruction that may set it."""

    is_watched = False


def may_set_q(function: Function) -> bool:
    may_have_inlined = function.is_naive and function.level == 3 and function.unit.summary.has_intrinsics_of("arm")
    return not may_have_inlined and not function.record(Saturation).is_watched


class Isa(ABC):
    """The instructions of one core in one instruction set, and what the late passes must know of each."""

    rd: Field  # any register that arithmetic can use
    mov: Op
    mov_immediate: Op
    cmp: Op
    cmp_immediate: Op
    tst: Op
    lsls: Op
    shift_by_register: dict[str, Op]  # they read eight bits of the amount, so 32 and more shift everything out
    ldr: Op
    str_: Op
    stack_address: Op
    add_pc: Op  # rd = pc + rd
    load_literal: Op
    literal: Op  # the same, with the constant in place of a label
    jump: Op
    branches: list[Op]  # by condition
    table_jump: Op
    table_forms: list[TableForm]
    bl: Op
    blx: Op
    bx: Op
    jump_register: Op
    tail: Op  # not in Thumb-1
    tail_register: Op
    ret: Op
    return_through: Op  # a register, in ARMv4T's Thumb
    push: Op
    pop: Op
    pop_and_return: Op
    load_and_step: Op  # several registers, leaving the base past them
    store_and_step: Op
    udf: Op
    bkpt: Op

    def __init__(self, core: Core) -> None:
        self.core = core
        self.pc_offset = 4 if core.thumb else 8  # how far past an instruction the pc reads
        self.declared: list[Op] = []
        self.flags = Flags()
        self.addressing = Addressing()
        self.islands = Islands()
        self.shortening = Shortening(self.flags)
        self.predication = Predication(self._like_branch, 0.75 if core.thumb else 0.0)
        self.condition_of: dict[Op, int] = {}  # of each instruction that needs an IT in Thumb
        self.stack_forms: dict[Op, list[Op]] = {}  # accesses that differ only in the bases they take
        self.build_literal: Callable[[Emitter, Value, Value], None] | None = None  # where code holds no data
        self._conditional: dict[tuple[Op, int], Op] = {}

    def pick(self, a32: T, thumb: T) -> T:
        return thumb if self.core.thumb else a32

    @abstractmethod
    def add_constant(self, e: Emitter, to: Value, base: Value, number: int) -> None:
        """Uses no other register. It may change the flags."""

    @abstractmethod
    def align_down(self, e: Emitter, register: Value, align: int) -> None: ...

    def declare(self, op: Op, *, sets_flags: bool = False, conditional: bool = True) -> Op:
        self.declared.append(op)
        if sets_flags:
            self.flags.writers.add(op)
        elif not op.flags & CALLS:
            self.flags.keepers.add(op)
            if conditional:
                self.predication.allowed.add(op)
        return op

    def declare_compare(self, op: Op) -> Op:
        self.flags.compares.add(op)
        return self.declare(op, sets_flags=True)

    def declare_control(self, syntax: str, args: list[Field], bits: int, flags: int, size: int = 4) -> Op:
        """One without results, which never takes a condition."""
        return self.declare(Op(syntax, [], args, bits, flags, size=size), conditional=False)

    def declare_branches(self, suffix: str, label: Field, bits: int, position: int, size: int = 4) -> list[Op]:
        """One for each condition, whose code goes at `position`."""
        branches = [
            self.declare_control(f"b{name}{suffix} {{label}}", [label], bits | code << position, BRANCHES, size)
            for code, name in enumerate(CONDITIONS)
        ]
        for condition, op in enumerate(branches):
            op.inverse = branches[condition ^ 1]
            self.flags.readers.add(op)
            self.predication.branches.add(op)
        self.flags.after_recording |= {branches[old]: branches[new] for old, new in AFTER_ARITHMETIC.items()}
        self.flags.after_undoing |= {branches[old]: branches[new] for old, new in AFTER_UNDONE.items()}
        return branches

    def declare_literal(self, load: Op) -> Op:
        """Gives the pseudo-instruction that loads any constant or symbol from an island."""
        relocation = Relocation("literal", INTERNAL, "", RELATIVE, bias=self.pc_offset, align=4)
        load.args[0] = load.args[0].but("label")
        load.args[0].relocations[""] = relocation

        def expand(e: Emitter, instr: Instr) -> None:
            if self.build_literal is None:
                e.emit(load, instr.result, e.function.symbol).detail = Literal(instr.args[0])
            else:
                self.build_literal(e, instr.result, instr.args[0])

        self.declare(load)
        made = pseudo(f"{load.name}=", load.defs, [anything], expand)
        made.usual_size = load.size  # its literal may be there anyway
        made.means = anything if load.defs[0].type is I32 else None
        return made

    def declare_halves(self, rd: Field) -> None:
        sixteen = [*self.pick([(0, 12, 0)], [(0, 8, 0), (8, 3, 12), (11, 1, 26)]), (12, 4, 16)]
        mode, number = self.pick(("", 43), ("THM_", 47))
        lower = Relocation(f"{mode}MOVW_ABS_NC", number, ":lower16:{}", origin=0)
        upper = Relocation(f"{mode}MOVT_ABS", number + 1, ":upper16:{}", shift=16, stored_like=lower, origin=0)
        low, high = (Field("imm", sixteen, low=0, high=0xFFFF, relocations=[half]) for half in (lower, upper))
        same = Field("same", type=I32, tied=0)
        self.movw = self.declare(Op("movw {rd}, #{imm}", [rd], [low], self.pick(0xE3000000, 0xF2400000), CHEAP))
        self.movt = self.declare(Op("movt {rd}, #{imm}", [rd], [same, high], self.pick(0xE3400000, 0xF2C00000)))

    def declare_exclusives(self) -> None:
        """Up to a word, by size."""

        def declare(syntax: str, defs: list[Field], args: list[Field], a32: int, thumb: int) -> Op:
            op = Op(syntax, defs, args, self.pick(a32, thumb), LOADS | STORES | EFFECTS)
            return self.declare(op, conditional=False)

        rn, loaded, stored = register("rn", 16), register("rd", 12), register("rt", self.pick(0, 12))
        self.ldrex: dict[int, Op] = {}
        self.strex: dict[int, Op] = {}
        for size, suffix, a32, load, store in [
            (1, "b", 0xE1C00F90, 0xE8D00F4F, 0xE8C00F40),
            (2, "h", 0xE1E00F90, 0xE8D00F5F, 0xE8C00F50),
            (4, "", 0xE1800F90, 0xE8500F00, 0xE8400000),
        ]:
            status = register("rd", self.pick(12, 8 if size == 4 else 0)).but(early=True)
            self.ldrex[size] = declare(f"ldrex{suffix} {{rd}}, [{{rn}}]", [loaded], [rn], a32 | 0x10000F, load)
            self.strex[size] = declare(f"strex{suffix} {{rd}}, {{rt}}, [{{rn}}]", [status], [stored, rn], a32, store)
        self.clrex = declare("clrex", [], [], 0xF57FF01F, 0xF3BF8F2F)

    def when(self, op: Op, condition: int) -> Op:
        """The form of `op` that runs only if the condition holds. In an IT block a 16-bit one sets no flags."""
        known = self._conditional.get((op, condition))
        if known is not None:
            return known
        name, space, operands = op.syntax.partition(" ")
        stem, dot, suffix = name.partition(".")
        is_quieted = op.size == 2 and op in self.flags.writers and op not in self.flags.compares
        syntax = (stem[:-1] if is_quieted else stem) + CONDITIONS[condition] + dot + suffix + space + operands
        bits = op.bits if self.core.thumb else op.bits & 0x0FFFFFFF | condition << 28
        made = Op(syntax, op.defs, op.args, bits, op.flags & ~STOPS, size=op.size, commutative=op.swapped is op)
        made.encode = op.encode
        self._conditional[op, condition] = made
        self.condition_of[made] = condition
        self.flags.readers.add(made)
        if is_quieted or op in self.flags.keepers:
            self.flags.keepers.add(made)
        if op in self.shortening.forms:
            self.shortening.add(made, *[self.when(form, condition) for form in self.shortening.forms[op]])
        if condition in AFTER_ARITHMETIC:
            self.flags.after_recording[made] = self.when(op, AFTER_ARITHMETIC[condition])
        if condition in AFTER_UNDONE:
            self.flags.after_undoing[made] = self.when(op, AFTER_UNDONE[condition])
        return made

    def _like_branch(self, op: Op, branch: Op) -> Op:
        return self.when(op, self.branches.index(branch))
