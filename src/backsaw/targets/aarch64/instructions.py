"""The integer instructions, each for W and for X registers, and those of control."""

from backsaw.ir.types import I32, I64, Type
from backsaw.late.flags import Flags
from backsaw.mir.ops import BRANCHES, CALLS, CHEAP, EFFECTS, RETURNS, STOPS, Field, Op, opposites
from backsaw.mir.relocations import Relocation
from backsaw.stdlib import Callable, Sequence
from backsaw.targets.aarch64 import fields as F
from backsaw.targets.aarch64.fields import CONDITIONS, WITH_STACK, bit_field, general, halfword_code, logical_code
from backsaw.targets.aarch64.registers import ARGUMENTS, TEMPORARIES

DECLARED: list[Op] = []
FLAGS = Flags()

SHIFTS = ["lsl", "lsr", "asr", "ror"]
EXTENSIONS = {"uxtb": 0, "uxth": 1, "uxtw": 2, "sxtb": 4, "sxth": 5, "sxtw": 6}
SUMS = {"add": 0, "sub": 0x40000000}
LOGIC = {"and": 0, "bic": 0x200000, "orr": 0x20000000, "orn": 0x20200000, "eor": 0x40000000, "eon": 0x40200000}
_SETS_FLAGS = {"add": 0x20000000, "sub": 0x20000000, "and": 0x60000000, "bic": 0x60000000}
_COMPARES = {"sub": "cmp", "add": "cmn", "and": "tst"}  # the forms that set the flags, and have no result
_NO_RESULT, _NO_FIRST, _NO_ADDEND = (31 << F.POSITIONS[name] for name in ("rd", "rn", "ra"))

# What a test against zero becomes when an arithmetic instruction has set the flags, and V may be set.
_AFTER_ARITHMETIC = {F.EQ: F.EQ, F.NE: F.NE, F.MI: F.MI, F.PL: F.PL, F.LT: F.MI, F.GE: F.PL}
# And what a test becomes that undoes the instruction to see if it overflowed.
_AFTER_UNDONE = {F.VS: F.VS, F.VC: F.VC, F.LO: F.HS, F.HS: F.LO}

small = Field("imm", [(0, 5, 16)], low=0, high=31)


def declare(syntax: str, defs: Sequence[Field], args: Sequence[Field], bits: int, flags: int = 0) -> Op:
    """One that leaves the condition flags alone, unless it calls."""
    op = Op(syntax, defs, args, bits, flags)
    DECLARED.append(op)
    if not flags & CALLS:
        FLAGS.keepers.add(op)
    return op


def setting(syntax: str, defs: Sequence[Field], args: Sequence[Field], bits: int, flags: int = 0) -> Op:
    op = Op(syntax, defs, args, bits, flags)
    DECLARED.append(op)
    FLAGS.writers.add(op)
    return op


def plain(name: str, result: Field, sources: Sequence[Field], bits: int, flags: int = 0) -> Op:
    """Its operands are written in order."""
    operands = [f"{'' if one.is_register else '#'}{{{one.name}}}" for one in [result, *sources] if one.tied < 0]
    return declare(f"{name} {', '.join(operands)}", [result], sources, bits, flags)


def by_condition(make: Callable[[str, int], Op]) -> list[Op]:
    """`make` gets the name and the number of each condition."""
    ops = [make(name, number) for number, name in enumerate(CONDITIONS)]
    FLAGS.readers.update(ops)
    FLAGS.after_recording |= {ops[old]: ops[new] for old, new in _AFTER_ARITHMETIC.items()}
    FLAGS.after_undoing |= {ops[old]: ops[new] for old, new in _AFTER_UNDONE.items()}
    return ops


def choice(name: str, fields: list[Field], bits: int) -> list[Op]:
    return by_condition(
        lambda cc, number: declare(f"{name} {{rd}}, {{rn}}, {{rm}}, {cc}", fields[:1], fields[1:], bits | number << 12)
    )


def _branches(name: str, operands: str, args: list[Field], bits: int) -> tuple[Op, Op]:
    """If zero, and if not."""
    on_zero = declare(f"{name}z {operands}, {{label}}", [], args, bits, BRANCHES)
    on_other = declare(f"{name}nz {operands}, {{label}}", [], args, bits | 1 << 24, BRANCHES)
    opposites(on_zero, on_other)
    return on_zero, on_other


class Width:
    """The instructions for one size of register. Those on W registers clear the upper half of their result."""

    def __init__(self, type: Type) -> None:
        self.type, self.bits = type, type.bits
        self.wide = (type is I64) << 31
        self.rd, self.rn, self.rm, self.ra = (general(name, type) for name in ("rd", "rn", "rm", "ra"))
        self.amount = Field("amount", [(0, 6, 10)], low=1, high=type.bits - 1)
        self.mask = self._number([(0, 13, 10)], lambda number: logical_code(number, type.bits))
        self._arithmetic()
        self._moves()
        self._bit_fields()
        self._others()
        self._conditions()

    def _number(self, place: list[tuple[int, int, int]], code: Callable[[int], int]) -> Field:
        return Field(
            "imm",
            place,
            low=-(1 << self.bits - 1),
            high=(1 << self.bits) - 1,
            accepts=lambda number: code(number) >= 0,
            encode=code,
            show=lambda value: str(n) if abs(n := value.number) < 10 else hex(F.unsigned(n, self.bits)),
        )

    def _alu(self, name: str, form: str, operand: str, args: list[Field], bits: int, reaches_stack: bool) -> None:
        """Also declares the form that sets the flags, and the one that does nothing else."""
        bits |= self.wide | (SUMS | LOGIC)[name]
        result = general("rd", self.type, WITH_STACK) if reaches_stack else self.rd
        args = [general("rn", self.type, WITH_STACK) if reaches_stack and name in SUMS else self.rn, *args]
        op = self.alu[name, form] = declare(f"{name} {{rd}}, {{rn}}, {operand}", [result], args, bits)
        if name not in _SETS_FLAGS:
            return
        bits |= _SETS_FLAGS[name]
        setters = [setting(f"{name}s {{rd}}, {{rn}}, {operand}", [self.rd], args, bits)]
        FLAGS.recording[op] = setters[0]
        if name in _COMPARES:
            setters.append(setting(f"{_COMPARES[name]} {{rn}}, {operand}", [], args, bits | _NO_RESULT))
            self.alu[_COMPARES[name], form] = setters[1]
            FLAGS.compares.add(setters[1])
        if self.type is I32:
            FLAGS.narrow.update(setters)

    def _arithmetic(self) -> None:
        self.alu: dict[tuple[str, str], Op] = {}  # by name, and by the form of the last source
        self.scale = Field("amount", [(0, 3, 10)], low=0, high=4)
        for name in [*SUMS, *LOGIC]:
            opcode = 0x0B000000 if name in SUMS else 0x0A000000
            self._alu(name, "reg", "{rm}", [self.rm], opcode, False)
            for code, shift in enumerate(SHIFTS[:3] if name in SUMS else SHIFTS):
                operand = f"{{rm}}, {shift} #{{amount}}"
                self._alu(name, shift, operand, [self.rm, self.amount], opcode | code << 22, False)
        for name in ("and", "orr", "eor"):
            self._alu(name, "imm", "#{imm}", [self.mask], 0x12000000, True)
        for name in SUMS:
            self._alu(name, "imm", "#{imm}", [F.addend], 0x11000000, True)
            for extension, code in EXTENSIONS.items():
                if 8 << code % 4 < self.bits:
                    args = [general("rm", I32).but(reads=8 << code % 4), self.scale]
                    self._alu(name, extension, f"{{rm}}, {extension} #{{amount}}", args, 0x0B200000 | code << 13, True)
        for name, undoing in [("add", "cmp"), ("sub", "cmn")]:
            FLAGS.undone |= {self.alu[undoing, form]: [self.alu[name, form]] for form in ("reg", "imm")}
        FLAGS.zero_tests.add(self.alu["cmp", "imm"])

    def _moves(self) -> None:
        bits, wide, rd = self.bits, self.wide, self.rd

        def inverted(number: int) -> int:
            return halfword_code(~number, bits) if halfword_code(number, bits) < 0 else -1

        def logical(number: int) -> int:
            return logical_code(number, bits) if max(halfword_code(number, bits), inverted(number)) < 0 else -1

        self.mov = plain("mov", rd, [self.rm], wide | 0x2A000000 | _NO_FIRST)
        # Assemblers choose the first of these that takes the number.
        self.movz, self.movn, self.mov_mask = (
            plain("mov", rd, [self._number(place, code)], wide | opcode, CHEAP)
            for place, code, opcode in [
                ([(0, 18, 5)], lambda number: halfword_code(number, bits), 0x52800000),
                ([(0, 18, 5)], inverted, 0x12800000),
                ([(0, 13, 10)], logical, 0x32000000 | _NO_FIRST),
            ]
        )
        half, place = Field("imm", [(0, 16, 5)], low=0, high=0xFFFF), [(4, 2, 21)]
        args = [Field("old", type=self.type, tied=0), half, Field("amount", place, low=0, high=bits - 16, step=16)]
        self.movk = declare("movk {rd}, #{imm}, lsl #{amount}", [rd], args, wide | 0x72800000)

    def _bit_fields(self) -> None:
        bits, rd, rn = self.bits, self.rd, self.rn
        signed, merging, unsigned = (self.wide | self.wide >> 9 | 0x13000000 | code << 29 for code in range(3))

        def amount(encode: Callable[[int], int]) -> Field:
            return Field("amount", [(0, 12, 10)], low=1, high=bits - 1, encode=encode)

        def field(encode: Callable[[int, int], int]) -> Field:
            """Written as its lowest bit and its width."""
            return Field(
                "mask",
                [(0, 12, 10)],
                low=-(1 << bits - 1),
                high=(1 << bits) - 1,
                accepts=lambda mask: F.is_bit_field(mask, bits),
                encode=lambda mask: encode(*bit_field(mask, bits)),
                show=lambda mask: "{}, #{}".format(*bit_field(mask.number, bits)),
            )

        right, left = amount(lambda n: n << 6 | bits - 1), amount(lambda n: bits - n << 6 | bits - 1 - n)
        extract = self.wide | self.wide >> 9 | 0x13800000
        twice = Field("rn", [(0, 5, 5), (0, 5, 16)], type=self.type, registers=rn.registers, show=rn.show)
        self.shift = {
            "lsl": plain("lsl", rd, [rn, left], unsigned),
            "lsr": plain("lsr", rd, [rn, right], unsigned),
            "asr": plain("asr", rd, [rn, right], signed),
            "ror": plain("ror", rd, [twice.but(reads=rn.reads), self.amount], extract),
        }
        self.extr = plain("extr", rd, [rn, self.rm, self.amount], extract)
        taken = field(lambda lowest, width: lowest << 6 | lowest + width - 1)
        put = field(lambda lowest, width: -lowest % bits << 6 | width - 1)
        old = Field("old", type=self.type, tied=0, reads=rn.reads)
        self.ubfx, self.sbfx = plain("ubfx", rd, [rn, taken], unsigned), plain("sbfx", rd, [rn, taken], signed)
        self.ubfiz, self.sbfiz = plain("ubfiz", rd, [rn, put], unsigned), plain("sbfiz", rd, [rn, put], signed)
        self.bfi = plain("bfi", rd, [old, rn, put], merging)
        self.extend = {
            size: plain(f"sxt{letter}", rd, [general("rn", I32).but(reads=size)], signed | size - 1 << 10)
            for size, letter in [(8, "b"), (16, "h"), (32, "w")]
            if size < bits
        }

    def _others(self) -> None:
        wide, rd, rn, rm = self.wide, self.rd, self.rn, self.rm
        by = rm.but(reads=self.bits.bit_length() - 1)
        self.shift_by = {name: plain(name, rd, [rn, by], wide | 0x1AC02000 | n << 10) for n, name in enumerate(SHIFTS)}
        self.udiv = plain("udiv", rd, [rn, rm], wide | 0x1AC00800)
        self.sdiv = plain("sdiv", rd, [rn, rm], wide | 0x1AC00C00)
        self.rbit, self.clz = plain("rbit", rd, [rn], wide | 0x5AC00000), plain("clz", rd, [rn], wide | 0x5AC01000)
        self.rev = plain("rev", rd, [rn], wide | wide >> 21 | 0x5AC00800)
        self.rev16 = plain("rev16", rd, [rn], wide | 0x5AC00400)
        self.multiplies = Multiplies("", rd, [rn, rm], wide | 0x1B000000)

    def _conditions(self) -> None:
        wide, three = self.wide, [self.rd, self.rn, self.rm]
        self.csel, self.csinc = choice("csel", three, wide | 0x1A800000), choice("csinc", three, wide | 0x1A800400)
        self.csinv, self.csneg = choice("csinv", three, wide | 0x5A800000), choice("csneg", three, wide | 0x5A800400)
        self.ccmp = {
            form: self._conditional_compares(name, second, wide | bits)
            for form, name, second, bits in [
                ("reg", "ccmp", self.rm, 0x7A400000),
                ("imm", "ccmp", small, 0x7A400800),
                ("negated", "ccmn", small, 0x3A400800),
            ]
        }
        self.on_zero = _branches("cb", "{rd}", [self.rd, F.near], wide | 0x34000000)
        self.bit = Field("bit", [(0, 5, 19), (5, 1, 31)], low=self.bits - 32, high=self.bits - 1)
        self.on_bit = _branches("tb", "{rd}, #{bit}", [self.rd, self.bit, F.nearest], 0x36000000)

    def _conditional_compares(self, name: str, second: Field, bits: int) -> list[Op]:
        """Each compares if its condition holds, and otherwise sets the flags to its last operand."""
        syntax = f"{name} {{rn}}, {'{rm}' if second.is_register else '#{imm}'}, #{{flags}}"
        args = [self.rn, second, Field("flags", [(0, 4, 0)], low=0, high=15)]
        return by_condition(lambda cc, number: setting(f"{syntax}, {cc}", [], args, bits | number << 12))


class Multiplies:
    def __init__(self, kind: str, result: Field, factors: list[Field], bits: int) -> None:
        """`kind` is "s" or "u" for those that extend their factors."""
        long, total = "l" if kind else "", general("ra", result.type)
        self.mul = plain(f"{kind}mul{long}", result, factors, bits | _NO_ADDEND)
        self.madd = plain(f"{kind}madd{long}", result, [*factors, total], bits)
        self.msub = plain(f"{kind}msub{long}", result, [*factors, total], bits | 0x8000)


W, X = Width(I32), Width(I64)
WIDTHS = {I32: W, I64: X}
base, any_result = general("rn", I64, WITH_STACK), general("rd", I64, WITH_STACK)

SIGNED = Multiplies("s", X.rd, [W.rn, W.rm], 0x9B200000)
UNSIGNED = Multiplies("u", X.rd, [W.rn, W.rm], 0x9BA00000)
SMULH, UMULH = plain("smulh", X.rd, [X.rn, X.rm], 0x9B407C00), plain("umulh", X.rd, [X.rn, X.rm], 0x9BC07C00)
ADC, SBC = plain("adc", X.rd, [X.rn, X.rm], 0x9A000000), plain("sbc", X.rd, [X.rn, X.rm], 0xDA000000)
COMPARE_BORROWING = setting("sbcs xzr, {rn}, {rm}", [], [X.rn, X.rm], 0xFA00001F)
FLAGS.readers |= {ADC, SBC, COMPARE_BORROWING}
CSET = by_condition(lambda cc, number: declare(f"cset {{rd}}, {cc}", [W.rd], [], 0x1A9F07E0 | (number ^ 1) << 12))

ADRP = declare("adrp {rd}, {page}", [X.rd], [F.page], 0x90000000)
ADD_LOW = declare("add {rd}, {rn}, {low}", [any_result], [base, F.low_part], 0x91000000)
ADD_HIGH = declare("add {rd}, {rn}, {high}, lsl #12", [any_result], [base, F.thread_high], 0x91400000)
STACK_ADDRESS = plain("add", any_result, [base, F.addend], 0x91000000, CHEAP)
READ_THREAD_POINTER = declare("mrs {rd}, tpidr_el0", [X.rd], [], 0xD53BD040)

# Only these forms can name the stack pointer.
STACK_MOVE = Op("mov {rd}, {rn}", [any_result], [base], 0x91000000)
ADD_TO_STACK = declare("add {rd}, {rn}, {rm}, uxtx", [any_result], [base, X.rm], 0x8B206000)
COMPARE_STACK = setting("cmp {rn}, {rm}, uxtx", [], [base, X.rm], 0xEB20601F)

B = declare("b {label}", [], [F.far], 0x14000000, BRANCHES | STOPS)
B_IF = by_condition(lambda cc, number: declare(f"b.{cc} {{label}}", [], [F.near], 0x54000000 | number, BRANCHES))
for _condition in range(0, len(B_IF), 2):
    opposites(*B_IF[_condition : _condition + 2])
BR = declare("br {rn}", [], [X.rn], 0xD61F0000, BRANCHES | STOPS)
BL = declare("bl {label}", [], [F.callee], 0x94000000, CALLS)
BLR = declare("blr {rn}", [], [X.rn], 0xD63F0000, CALLS)
RET = declare("ret", [], [], 0xD65F03C0, RETURNS | STOPS)
TAIL = declare("b {label}", [], [F.far], B.bits, CALLS | RETURNS | STOPS)
# Where branch targets are enforced, a jump may enter a function only through x16 or x17.
TAIL_BR, GUARDED_TAIL_BR = (
    declare(BR.syntax, [], [X.rn.but(registers=allowed)], BR.bits, TAIL.flags)
    for allowed in (sum(1 << register.number for register in ARGUMENTS + TEMPORARIES), 1 << 17)
)
_described = Field("symbol", relocations=[Relocation("TLSDESC_CALL", 569)])
CALL_DESCRIPTOR = declare(".tlsdesccall {symbol}\nblr {rn}", [], [X.rn, _described], BLR.bits, CALLS)
TRAP, DEBUG_TRAP = (declare(f"brk #{code:#x}", [], [], 0xD4200000 | code << 5, EFFECTS) for code in (1, 0xF000))
DMB, DMB_LOADS = declare("dmb ish", [], [], 0xD5033BBF, EFFECTS), declare("dmb ishld", [], [], 0xD50339BF, EFFECTS)


def _hint(name: str, number: int) -> Op:
    """Any assembler takes it so, and a core that lacks it does nothing."""
    return declare(f"hint #{number}\t// {name}", [], [], 0xD503201F | number << 5, EFFECTS)


XPACLRI, PACIASP, AUTIASP = _hint("xpaclri", 7), _hint("paciasp", 25), _hint("autiasp", 29)
BTI_CALL, BTI_JUMP = _hint("bti c", 34), _hint("bti j", 36)
