"""The 16-bit Thumb instructions: all of Thumb-1, and the short forms of Thumb-2."""

from functools import partial

from backsaw.ir.types import I16, I32
from backsaw.mir.code import Instr, Value
from backsaw.mir.emitter import Emitter
from backsaw.mir.encoding import TableForm, branch_target
from backsaw.mir.ops import BRANCHES, CALLS, CHEAP, EFFECTS, LOADS, RETURNS, STOPS, STORES, Field, Op
from backsaw.mir.relocations import RELATIVE, Relocation
from backsaw.targets.arm.features import Core
from backsaw.targets.arm.fields import (
    LOW,
    SHIFTS,
    low_register,
    register,
    register_list,
    unsigned,
)
from backsaw.targets.arm.isa import Isa, pseudo
from backsaw.targets.arm.registers import IP, LR, PC, SP

rd, rn, rm, upper = low_register("rd", 0), low_register("rn", 3), low_register("rm", 6), low_register("rd", 8)
same = Field("same", type=I32, registers=LOW, tied=0)
any_rd, any_rm = Field("rd", [(0, 3, 0), (3, 1, 7)], type=I32), register("rm", 3)
sp = Field("rn", type=I32, registers=1 << SP.number)
imm3, imm8, amount = unsigned(3, 6), unsigned(8, 0), unsigned(5, 6, low=1)
words7, words8 = unsigned(7, 0, 2), unsigned(8, 0, 2)
zero = Field("imm", low=0, high=0)


def far_label(name: str, number: int) -> Field:
    """Of `bl` and `b.w`, whose bits 22 and 23 are stored inverted when the distance is positive."""
    place = [(1, 11, 0), (12, 10, 16), (22, 1, 11), (23, 1, 13), (24, 1, 26)]
    label = branch_target(place, Relocation(name, number, "", RELATIVE, bias=4))
    label.encode = lambda distance: distance if distance < 0 else distance ^ 3 << 22
    return label


def _op(syntax: str, defs: list[Field], args: list[Field], bits: int, flags: int = 0, commutative: bool = False) -> Op:
    return Op(syntax, defs, args, bits, flags, size=2, commutative=commutative)


def _with_small_immediate(syntax: str, subtracts: int) -> Op:
    """Where both registers are the same, assemblers choose the encoding that has room for eight bits."""

    def encode(instr: Instr) -> int:
        to, source, number = instr.result.number, instr.args[0].number, instr.args[1].number
        if to == source:
            return 0x3000 | subtracts << 11 | to << 8 | number
        return 0x1C00 | subtracts << 9 | number << 6 | source << 3 | to

    to, source = (Field(name, type=I32, registers=LOW) for name in ("rd", "rn"))
    return Op(syntax, [to], [source, Field("imm", low=0, high=imm3.high)], size=2, encode=encode)


class Narrow:
    """Declares them in an instruction set. Nearly all arithmetic sets the flags."""

    def __init__(self, isa: Isa) -> None:
        self.isa = isa
        self._arithmetic()
        self._memory()
        self._control()

    def _setting(self, op: Op) -> Op:
        self.isa.flags.recording[op] = op
        return self.isa.declare(op, sets_flags=True)

    def _two(self, name: str, code: int, commutative: bool = False, reads: int = 32) -> Op:
        args = [same, rn.but(reads=reads)]
        return self._setting(_op(f"{name}s {{rd}}, {{rn}}", [rd], args, 0x4000 | code << 6, 0, commutative))

    def _arithmetic(self) -> None:
        declare, compare, setting = self.isa.declare, self.isa.declare_compare, self._setting
        self.binary = {name: self._two(name, code, True) for name, code in [("and", 0), ("eor", 1), ("orr", 12)]}
        self.binary |= {"adc": self._two("adc", 5, True), "sbc": self._two("sbc", 6), "bic": self._two("bic", 14)}
        self.binary |= {name: self._two(name, code, reads=8) for name, code in zip(SHIFTS, [2, 3, 4, 7], strict=True)}
        self.binary["mul"] = setting(_op("muls {rd}, {rn}, {rd}", [rd], [same, rn], 0x4340, 0, True))
        self.isa.flags.readers |= {self.binary["adc"], self.binary["sbc"]}
        self.small: dict[str, Op] = {}
        self.in_place: dict[str, Op] = {}
        for code, name in enumerate(["add", "sub"]):
            syntax = f"{name}s {{rd}}, {{rn}}, "
            self.binary[name] = setting(_op(syntax + "{rm}", [rd], [rn, rm], 0x1800 | code << 9))
            self.small[name] = setting(_with_small_immediate(syntax + "#{imm}", code))
            self.in_place[name] = setting(_op(f"{name}s {{rd}}, #{{imm}}", [upper], [same, imm8], 0x3000 | code << 11))
        self.shifts = {
            name: setting(_op(f"{name}s {{rd}}, {{rn}}, #{{imm}}", [rd], [rn, amount], code << 11))
            for code, name in enumerate(SHIFTS[:3])
        }
        self.negate = setting(_op("rsbs {rd}, {rn}, #0", [rd], [rn, zero], 0x4240))
        self.mvn = setting(_op("mvns {rd}, {rn}", [rd], [rn], 0x43C0))
        self.movs = setting(_op("movs {rd}, {rn}", [rd], [rn], 0))
        self.mov_immediate = setting(_op("movs {rd}, #{imm}", [upper], [imm8], 0x2000, CHEAP))
        self.mov = declare(_op("mov {rd}, {rm}", [any_rd], [any_rm], 0x4600))
        any_same = Field("same", type=I32, tied=0)
        self.add_any = declare(_op("add {rd}, {rm}", [any_rd], [any_same, any_rm], 0x4400, 0, True))
        self.add_pc = declare(_op("add {rd}, pc", [any_rd], [any_same], 0x4478))
        self.stack_address = declare(_op("add {rd}, sp, #{imm}", [upper], [sp, words8], 0xA800, CHEAP))
        self.raise_stack = declare(_op("add sp, #{imm}", [sp], [sp, words7], 0xB000))
        self.lower_stack = declare(_op("sub sp, #{imm}", [sp], [sp, words7], 0xB080))
        self.compares = {
            name: compare(_op(f"{name} {{rd}}, {{rn}}", [], [rd, rn], bits))
            for name, bits in [("tst", 0x4200), ("cmp", 0x4280), ("cmn", 0x42C0)]
        }
        self.cmp_immediate = compare(_op("cmp {rd}, #{imm}", [], [upper, imm8], 0x2800))
        unary = [("sxth", 0xB200, 16), ("sxtb", 0xB240, 8), ("uxth", 0xB280, 16), ("uxtb", 0xB2C0, 8)]
        self.unary = {
            name: declare(_op(f"{name} {{rd}}, {{rn}}", [rd], [rn.but(reads=reads)], bits))
            for name, bits, reads in [*unary, ("rev", 0xBA00, 32), ("rev16", 0xBA40, 32)]
        }

    def _access(self, name: str, value: Field, address: list[Field], bits: int) -> Op:
        syntax = f"{name} {{rd}}, [{{rn}}, {'{rm}' if address[1] is rm else '#{imm}'}]"
        if name.startswith("ldr"):
            return self.isa.declare(_op(syntax, [value], address, bits, LOADS))
        return self.isa.declare(
            _op(syntax, [], [value.but(reads={"b": 8, "h": 16, "r": 32}[name[-1]]), *address], bits, STORES)
        )

    def _memory(self) -> None:
        names = ["str", "strh", "strb", "ldrsb", "ldr", "ldrh", "ldrb", "ldrsh"]
        self.indexed = {name: self._access(name, rd, [rn, rm], 0x5000 | code << 9) for code, name in enumerate(names)}
        self.offset = {
            verb + size: self._access(verb + size, rd, [rn, unsigned(5, 6, shift)], bits | load << 11)
            for size, shift, bits in [("", 2, 0x6000), ("b", 0, 0x7000), ("h", 1, 0x8000)]
            for load, verb in enumerate(["str", "ldr"])
        }
        self.stack = {
            name: self._access(name, upper, [sp, words8], bits) for name, bits in [("str", 0x9000), ("ldr", 0x9800)]
        }
        self.load_literal = _op("ldr {rd}, {label}", [upper], [words8], 0x4800)
        self.literal = self.isa.declare_literal(self.load_literal)

        def stack_op(name: str, extra: int, bits: int, flags: int) -> Op:
            registers = register_list([(0, 8, 0), (extra, 1, 8)], LOW | 1 << extra)
            return self.isa.declare(_op(f"{name} {{list}}", [], [registers], bits, flags))

        listed = [upper.but("rn", tied=0), register_list([(0, 8, 0)], LOW, 2)]
        stepped = [Field("stepped", type=I32, registers=LOW)]
        self.load_and_step = self.isa.declare(_op("ldm {rn}!, {list}", stepped, listed, 0xC800, LOADS))
        self.store_and_step = self.isa.declare(_op("stm {rn}!, {list}", stepped, listed, 0xC000, STORES))
        self.push = stack_op("push", LR.number, 0xB400, STORES | EFFECTS)
        self.pop = stack_op("pop", PC.number, 0xBC00, LOADS | EFFECTS)
        self.pop_and_return = stack_op("pop", PC.number, 0xBC00, LOADS | RETURNS | STOPS)

    def _control(self) -> None:
        isa, declare = self.isa, partial(self.isa.declare_control, size=2)
        self.jump = declare("b {label}", [branch_target([(1, 11, 0)])], 0xE000, BRANCHES | STOPS)
        self.branches = isa.declare_branches("", branch_target([(1, 8, 0)]), 0xD000, 8, size=2)
        isa.mov, isa.add_pc = self.mov, self.add_pc
        isa.bl = isa.declare_control("bl {label}", [far_label("THM_CALL", 10)], 0xF000D000, CALLS)
        if isa.core.version >= 5:
            isa.blx = declare("blx {rm}", [any_rm], 0x4780, CALLS)
        else:  # only `bl` makes a return address that says Thumb
            callee = low_register("rm", 35)
            isa.blx = isa.declare_control("b .+4\nbx {rm}\nbl .-2", [callee], 0xE000_4700_F7FFFFFD, CALLS, 8)
            isa.return_through = declare("bx {rm}", [any_rm], 0x4700, RETURNS | STOPS)
        isa.bx = declare("bx {rm}", [any_rm], 0x4700, EFFECTS | STOPS)
        isa.jump_register = declare("mov pc, {rm}", [any_rm], 0x4687, BRANCHES | STOPS)
        unsaved = any_rm.but(registers=0xF | 1 << IP.number)
        isa.tail_register = declare("bx {rm}", [unsaved], 0x4700, CALLS | RETURNS | STOPS)
        isa.ret = isa.declare(_op("bx lr", [], [], 0x4770, RETURNS | STOPS))
        isa.udf = declare(".inst.n 0xdefe", [], 0xDEFE, EFFECTS)
        isa.bkpt = declare("bkpt #0", [], 0xBE00, EFFECTS) if isa.core.version >= 5 else isa.udf


class Thumb1(Isa):
    def __init__(self, core: Core) -> None:
        super().__init__(core)
        self.narrow = n = Narrow(self)
        self.rd = rd
        self.mov_immediate, self.cmp_immediate = n.mov_immediate, n.cmp_immediate
        self.cmp, self.tst, self.lsls = n.compares["cmp"], n.compares["tst"], n.shifts["lsl"]
        self.ldr, self.str_, self.stack_address = n.offset["ldr"], n.offset["str"], n.stack_address
        self.load_literal, self.literal = n.load_literal, n.literal
        self.jump, self.branches = n.jump, n.branches
        self.push, self.pop, self.pop_and_return = n.push, n.pop, n.pop_and_return
        self.load_and_step, self.store_and_step = n.load_and_step, n.store_and_step
        self.shift_by_register = {name: n.binary[name] for name in SHIFTS}
        self.far_jump = Op("bl {label}", [], self.bl.args, self.bl.bits, BRANCHES | STOPS)
        self.flags.zero_tests.add(n.cmp_immediate)
        for name, op in n.stack.items():
            self.stack_forms[op] = self.stack_forms[n.offset[name]] = [op, n.offset[name]]
        if core.version < 6:
            self.mov = pseudo("mov", n.mov.defs, n.mov.args, self._move_before_v6, size=2)
        scratch = Field("rd", [(0, 3, at) for at in (48, 32, 16, 19, 3)], type=I32, registers=LOW)
        index = Field("rn", [(0, 3, 51)], type=I32, registers=LOW)
        syntax = "lsls {rd}, {rn}, #1\nadd {rd}, pc\nldrh {rd}, [{rd}, #2]\nadd pc, {rd}"
        self.table_jump = Op(syntax, [scratch], [index], 0x0040_4478_8840_4487, BRANCHES | STOPS, size=8)
        self.declare(self.table_jump, sets_flags=True)
        self.table_forms = [TableForm(self.table_jump, self.jump, I16, 2, 0xFFFF, offset=-2)]

    def _move_before_v6(self, e: Emitter, instr: Instr) -> None:
        are_low = max(instr.result.number, instr.args[0].number) < 8
        e.emit(self.narrow.movs if are_low else self.narrow.mov, instr.result, instr.args[0])

    def add_constant(self, e: Emitter, to: Value, base: Value, number: int) -> None:
        n = self.narrow
        name, size = "add" if number >= 0 else "sub", abs(number)
        if to is SP:
            for done in range(0, size, words7.high):
                e.emit(n.raise_stack if number > 0 else n.lower_stack, SP, SP, min(size - done, words7.high))
            return
        first = min(size & ~3, words8.high) if base is SP and number >= 0 else min(size, imm3.high)
        if size - first > imm8.high or (base is SP and number < 0):
            assert to is not base
            e.emit(self.literal, to, e.function.constant(I32, number))
            e.emit(n.add_any if base is SP else n.binary["add"], to, to, base)
            return
        e.emit(n.stack_address if base is SP else n.small[name], to, base, first)
        if size > first:
            e.emit(n.in_place[name], to, to, size - first)

    def align_down(self, e: Emitter, register: Value, align: int) -> None:
        for name in ("lsr", "lsl"):
            e.emit(self.narrow.shifts[name], register, register, align.bit_length() - 1)
