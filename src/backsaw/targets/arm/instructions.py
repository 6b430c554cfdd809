"""The 32-bit instructions. Each is declared once, with its A32 encoding first and its Thumb-2 encoding second."""

from backsaw.ir.types import I32
from backsaw.mir.code import Value
from backsaw.mir.emitter import Emitter
from backsaw.mir.encoding import TableForm, branch_target
from backsaw.mir.function import signed
from backsaw.mir.ops import BRANCHES, CALLS, CHEAP, EFFECTS, LOADS, RETURNS, STOPS, STORES, Field, Op
from backsaw.mir.relocations import RELATIVE, Relocation
from backsaw.stdlib import NamedTuple
from backsaw.targets.arm.features import Core
from backsaw.targets.arm.fields import (
    SHIFTS,
    chunks,
    modified_immediates,
    register,
    register_list,
    unsigned,
    with_sign,
)
from backsaw.targets.arm.isa import Isa
from backsaw.targets.arm.registers import IP, LR, SP

BINARY = {"and": (0, 0), "eor": (1, 4), "sub": (2, 13), "rsb": (3, 14), "add": (4, 8), "adc": (5, 10), "sbc": (6, 11)}
BINARY |= {"orr": (12, 2), "bic": (14, 1), "orn": (-1, 3)}
COMPARES = {"tst": (8, 0), "cmp": (10, 13), "cmn": (11, 8)}  # in Thumb, their result is pc
MOVES = {"mov": (13, 2), "mvn": (15, 3)}  # and here the first source
# The size as a shift, and the A32 encoding of each load and store.
ACCESSES = {"ldr": (2, 0x04100000), "str": (2, 0x04000000), "ldrb": (0, 0x04500000), "strb": (0, 0x04400000)}
ACCESSES |= {"ldrh": (1, 0x001000B0), "strh": (1, 0x000000B0), "ldrsb": (0, 0x001000D0), "ldrsh": (1, 0x001000F0)}
SETS_FLAGS = 1 << 20
ALWAYS = 0xE0000000


class Operand(NamedTuple):
    """One way to give the last source of a data-processing instruction."""

    syntax: str
    fields: list[Field]
    bits: int


def bit_field(mask: int) -> tuple[int, int]:
    """The lowest bit and the width of a mask; no width, if its ones are not all together."""
    mask &= 0xFFFFFFFF
    lowest = max((mask & -mask).bit_length() - 1, 0)
    ones = mask >> lowest
    return lowest, 0 if ones & (ones + 1) else ones.bit_length()


class Wide(Isa):
    def __init__(self, core: Core) -> None:
        super().__init__(core)
        self.thumb = core.thumb
        self.w = ".w" if core.thumb else ""
        self.rd, self.rn, self.rm = register("rd", self.pick(12, 8)), register("rn", 16), register("rm", 0)
        self.rt = register("rd", 12)
        if core.thumb:
            self.rm = self.rm.but(registers=~(1 << SP.number))
        self._data_processing()
        self._bits_and_bytes()
        self._multiplies()
        self._memory()
        self.read_thread_pointer = self._op("mrc p15, 0, {rd}, c13, c0, 3", [self.rt], [], 0x0E1D0F70, 0xEE1D0F70)
        self._exclusives()
        if core.thumb:
            from backsaw.targets.arm.thumb2 import Thumb2

            self.thumb2 = Thumb2(self)
            self._respell_negative_offsets()
        else:
            self._a32_control()

    def _op(self, syntax: str, defs: list[Field], args: list[Field], a32: int, thumb: int, flags: int = 0) -> Op:
        return self.declare(Op(syntax, defs, args, thumb if self.thumb else ALWAYS | a32, flags))

    def _with_flags(self, name: str, operands: str, defs: list[Field], args: list[Field], bits: int) -> Op:
        """Declares the instruction, and the form that sets the flags."""
        is_constant = not any(field.is_register for field in args)
        w = "" if name in ("adc", "sbc", "orn") and not args[1].is_register else self.w  # LLVM's assembler takes none
        plain = self.declare(Op(f"{name}{w} {operands}", defs, args, bits, CHEAP if is_constant else 0))
        setting = Op(f"{name}s{w} {operands}", defs, args, bits | SETS_FLAGS)
        self.flags.recording[plain] = self.declare(setting, sets_flags=True)
        if name in ("adc", "sbc"):
            self.flags.readers |= {plain, setting}
            self.predication.allowed.remove(plain)
        return plain

    def _data_processing(self) -> None:
        codes = modified_immediates(self.thumb)
        self.twelve = self.pick([(0, 12, 0)], [(0, 8, 0), (8, 3, 12), (11, 1, 26)])
        self.imm = Field("imm", self.twelve, accepts=codes.__contains__, encode=codes.__getitem__)
        self.amount = Field("amount", self.pick([(0, 5, 7)], [(0, 2, 6), (2, 3, 12)]), low=1, high=31)
        shifted = self.pick(ALWAYS, 0xEA000000)
        self.operands = {"imm": Operand("#{imm}", [self.imm], self.pick(0xE2000000, 0xF0000000))}
        self.operands["reg"] = Operand("{rm}", [self.rm], shifted)
        by = register("rs", 8).but(reads=8)
        for code, shift in enumerate(SHIFTS):
            bits = shifted | code << self.pick(5, 4)
            self.operands[shift] = Operand(f"{{rm}}, {shift} #{{amount}}", [self.rm, self.amount], bits)
            if not self.thumb:
                self.operands[shift + " reg"] = Operand(f"{{rm}}, {shift} {{rs}}", [self.rm, by], bits | 0x10)
        self._alu: dict[tuple[str, str], Op] = {}
        self.shift_by_register = {
            shift: self._with_flags(shift, "{rd}, {rn}, {rm}", [self.rd], [self.rn, self.rm.but(reads=8)], bits)
            if self.thumb
            else self.alu("mov", shift + " reg")
            for shift, bits in zip(SHIFTS, range(0xFA00F000, 0xFA80F000, 1 << 21), strict=True)
        }
        self.mov, self.mov_immediate = self.alu("mov", "reg"), self.alu("mov", "imm")
        self.cmp, self.cmp_immediate, self.tst = self.alu("cmp", "reg"), self.alu("cmp", "imm"), self.alu("tst", "reg")
        self.lsls = self.flags.recording[self.alu("mov", "lsl")]
        self.flags.zero_tests.add(self.cmp_immediate)
        add = self.alu("add", "imm")
        self.stack_address = self.declare(Op(add.syntax, add.defs, add.args, add.bits, CHEAP))
        self.addressing.steps = {add: 1, self.alu("sub", "imm"): -1}
        self.same = Field("same", type=self.rd.type, tied=0)
        self.declare_halves(self.rd)

    def alu(self, name: str, form: str) -> Op:
        """`form` is one of the `operands`."""
        op = self._alu.get((name, form))
        if op is not None:
            return op
        operand = self.operands[form]
        bits = operand.bits | self.pick(*(BINARY.get(name) or COMPARES.get(name) or MOVES[name])) << 21
        if name in COMPARES:
            bits |= SETS_FLAGS | self.pick(0, 0xF00)
            op = self.declare_compare(
                Op(f"{name}{self.w} {{rn}}, {operand.syntax}", [], [self.rn, *operand.fields], bits)
            )
        elif name in MOVES:
            mnemonic, syntax = name, operand.syntax
            if name == "mov" and form[:3] in SHIFTS:
                mnemonic, syntax = form[:3], syntax.replace(form[:3] + " ", "")
            op = self._with_flags(mnemonic, "{rd}, " + syntax, [self.rd], operand.fields, bits | self.pick(0, 0xF0000))
        else:
            op = self._with_flags(name, "{rd}, {rn}, " + operand.syntax, [self.rd], [self.rn, *operand.fields], bits)
        self._alu[name, form] = op
        return op

    def _bits_and_bytes(self) -> None:
        rd, rn, rm, op = self.rd, self.rn, self.rm, self._op
        twice = self.pick(rm, Field("rm", [(0, 4, 0), (0, 4, 16)], type=rm.type))
        self.unary = {
            "clz": op("clz {rd}, {rm}", [rd], [twice], 0x016F0F10, 0xFAB0F080),
            "rbit": op("rbit {rd}, {rm}", [rd], [twice], 0x06FF0F30, 0xFA90F0A0),
            "rev": op(f"rev{self.w} {{rd}}, {{rm}}", [rd], [twice], 0x06BF0F30, 0xFA90F080),
            "rev16": op(f"rev16{self.w} {{rd}}, {{rm}}", [rd], [twice], 0x06BF0FB0, 0xFA90F090),
        }
        self.extend_and_add: dict[str, Op] = {}
        for name, a32, thumb in [("sxtb", 0xA, 4), ("sxth", 0xB, 0), ("uxtb", 0xE, 5), ("uxth", 0xF, 1)]:
            source = rm.but(reads=8 if name.endswith("b") else 16)
            a32, thumb = 0x06000070 | a32 << 20, 0xFA00F080 | thumb << 20
            self.unary[name] = op(f"{name}{self.w} {{rd}}, {{rm}}", [rd], [source], a32 | 0xF0000, thumb | 0xF0000)
            self.extend_and_add[name] = op(
                f"{name[:3]}a{name[3]} {{rd}}, {{rn}}, {{rm}}", [rd], [rn, source], a32, thumb
            )
        source = register("rn", self.pick(0, 16))
        lowest, width = list(self.amount.place), self.pick(16, 0)

        def field(encode_top: bool) -> Field:
            def encode(mask: int) -> int:
                start, count = bit_field(mask)
                return start | (start * encode_top + count - 1) << 5

            return Field(
                "mask",
                [*lowest, (5, 5, width)],
                accepts=lambda mask: bit_field(mask)[1] > 0,
                encode=encode,
                show=lambda mask: "#{}, #{}".format(*bit_field(mask.number)),
            )

        self.ubfx = op("ubfx {rd}, {rn}, {mask}", [rd], [source, field(False)], 0x07E00050, 0xF3C00000)
        self.sbfx = op("sbfx {rd}, {rn}, {mask}", [rd], [source, field(False)], 0x07A00050, 0xF3400000)
        self.bfi = op("bfi {rd}, {rn}, {mask}", [rd], [self.same, source, field(True)], 0x07C00010, 0xF3600000)
        self.bfc = op("bfc {rd}, {mask}", [rd], [self.same, field(True)], 0x07C0001F, 0xF36F0000)

    def _multiplies(self) -> None:
        op, early = self._op, self.core.version < 6
        rd = register("rd", self.pick(16, 8)).but(early=early)
        sources = [register("rn", self.pick(0, 16)), register("rm", self.pick(8, 0))]
        three = [*sources, register("ra", 12)]
        self.mul = op("mul {rd}, {rn}, {rm}", [rd], sources, 0x00000090, 0xFB00F000)
        self.mla = op("mla {rd}, {rn}, {rm}, {ra}", [rd], three, 0x00200090, 0xFB000000)
        self.mls = op("mls {rd}, {rn}, {rm}, {ra}", [rd], three, 0x00600090, 0xFB000010)
        self.smmul = op("smmul {rd}, {rn}, {rm}", [rd], sources, 0x0750F010, 0xFB50F000)
        self.smmla = op("smmla {rd}, {rn}, {rm}, {ra}", [rd], three, 0x07500010, 0xFB500000)
        self.sdiv = op("sdiv {rd}, {rn}, {rm}", [rd], sources, 0x0710F010, 0xFB90F0F0)
        self.udiv = op("udiv {rd}, {rn}, {rm}", [rd], sources, 0x0730F010, 0xFBB0F0F0)
        halves = [field.but(reads=16) for field in sources]
        self.smulbb = op("smulbb {rd}, {rn}, {rm}", [rd], halves, 0x01600080, 0xFB10F000)
        self.smlabb = op("smlabb {rd}, {rn}, {rm}, {ra}", [rd], [*halves, three[2]], 0x01000080, 0xFB100000)
        pair = [register("lo", 12).but(early=early), rd]
        sums = [*sources, self.same, Field("high", type=rd.type, tied=1)]
        operands = "{lo}, {rd}, {rn}, {rm}"
        self.umull = op(f"umull {operands}", pair, sources, 0x00800090, 0xFBA00000)
        self.smull = op(f"smull {operands}", pair, sources, 0x00C00090, 0xFB800000)
        self.umlal = op(f"umlal {operands}", pair, sums, 0x00A00090, 0xFBE00000)
        self.smlal = op(f"smlal {operands}", pair, sums, 0x00E00090, 0xFBC00000)

    def _memory(self) -> None:
        self.memory = {name: self._accesses(name, *codes) for name, codes in ACCESSES.items()}
        self.ldr, self.str_ = self.memory["ldr"], self.memory["str"]
        label = with_sign("label", [(0, 12, 0)], 4095, 23)
        self.load_literal = Op(f"ldr{self.w} {{rd}}, {{label}}", [self.rt], [label], self.pick(0xE51F0000, 0xF85F0000))
        self.literal = self.declare_literal(self.load_literal)
        op, w = self._op, self.w
        saved, restored = (register_list([(0, 16, 0)], allowed, 2) for allowed in (0x5FFF, 0x9FFF))
        self.push = op(f"push{w} {{list}}", [], [saved], 0x092D0000, 0xE92D0000, STORES | EFFECTS)
        self.pop = op(f"pop{w} {{list}}", [], [saved], 0x08BD0000, 0xE8BD0000, LOADS | EFFECTS)
        self.pop_and_return = op(f"pop{w} {{list}}", [], [restored], 0x08BD0000, 0xE8BD0000, LOADS | RETURNS | STOPS)
        stepped, listed = [Field("stepped", type=self.rn.type)], [self.rn.but(tied=0), saved]
        self.load_and_step = op(f"ldm{w} {{rn}}!, {{list}}", stepped, listed, 0x08B00000, 0xE8B00000, LOADS)
        self.store_and_step = op(f"stm{w} {{rn}}!, {{list}}", stepped, listed, 0x08A00000, 0xE8A00000, STORES)
        # By the place of the first word: at the base, above it, or so that the last is below it or at it.
        modes = {"": (0x08800000, 0xE8800000), "db": (0x09000000, 0xE9000000)}
        modes |= {} if self.thumb else {"ib": (0x09800000, 0), "da": (0x08000000, 0)}
        self.multiple = {
            verb + mode: op(
                f"{verb}{mode or w} {{rn}}, {{list}}", [], [self.rn, saved], a32 | load, thumb | load, flags
            )
            for mode, (a32, thumb) in modes.items()
            for verb, load, flags in [("ldm", 1 << 20, LOADS), ("stm", 0, STORES)]
        }
        if self.thumb:
            self.pair, offset = [self.rt, register("second", 8)], with_sign("imm", [(2, 8, 0)], 1020, 23, 4)
        else:
            self.pair = [self.rt.but(registers=0x555), Field("second", type=self.rt.type, registers=0xAAA)]
            offset = with_sign("imm", [(0, 4, 0), (4, 4, 8)], 255, 23)
        operands = "{rd}, {second}, [{rn}, #{imm}]"
        self.ldrd = op(f"ldrd {operands}", self.pair, [self.rn, offset], 0x014000D0, 0xE9500000, LOADS)
        self.strd = op(f"strd {operands}", [], [*self.pair, self.rn, offset], 0x014000F0, 0xE9400000, STORES)

    def _accesses(self, name: str, size: int, a32: int) -> Op:
        loads = name.startswith("ldr")
        thumb = 0xF8000000 | name.startswith("ldrs") << 24 | size << 21 | loads << 20
        defs, value = ([self.rt], []) if loads else ([], [self.rt.but(reads=8 << size)])

        def form(address: str, args: list[Field], a32_bits: int, thumb_bits: int, writes_back: bool = False) -> Op:
            results = [*defs, Field("stepped", type=self.rn.type)] if writes_back else defs
            base = self.rn.but(tied=len(defs)) if writes_back else self.rn
            syntax = f"{name}{'' if writes_back else self.w} {{rd}}, {address}"
            flags = LOADS if loads else STORES
            return self._op(syntax, results, [*value, base, *args], a32 | a32_bits, thumb | thumb_bits, flags)

        is_plain = a32 & 0x04000000 != 0  # the others have short offsets in A32, and no scaled index
        by_offset, by_index = (0, 0x03800000) if is_plain else (0x00400000, 0x01800000)
        if self.thumb:
            place = [(0, 12, 0), (12, 1, 23)]
            offset = Field("imm", place, low=-255, high=4095, encode=lambda n: n | 0x1000 if n >= 0 else 0xC00 | -n)
            step, amount = with_sign("imm", [(0, 8, 0)], 255, 9), unsigned(2, 4, name="amount", low=1)
        else:
            place, high = ([(0, 12, 0)], 4095) if is_plain else ([(0, 4, 0), (4, 4, 8)], 255)
            offset = step = with_sign("imm", place, high, 23)
            amount = self.amount
        plain = form("[{rn}, #{imm}]", [offset], by_offset | 0x01000000, 0)
        before = form("[{rn}, #{imm}]!", [step], by_offset | 0x01200000, 0xD00, True)
        after = form("[{rn}], #{imm}", [step], by_offset, 0x900, True)
        scaled = form("[{rn}, {rm}, lsl #{amount}]", [self.rm, amount], by_index, 0) if is_plain or self.thumb else None
        return self.addressing.declare(plain, form("[{rn}, {rm}]", [self.rm], by_index, 0), scaled, before, after)

    def _respell_negative_offsets(self) -> None:
        """LLVM's assembler takes no `.w` with one."""
        usual = self.ldr.args[-1]
        below = Field("imm", usual.place, low=usual.low, high=-1, encode=usual.encode)
        for op in self.memory.values():
            plain = Op(op.syntax.replace(".w", ""), op.defs, [*op.args[:-1], below], op.bits, op.flags)
            self.shortening.add(op, self.declare(plain))

    def _a32_control(self) -> None:
        def label(name: str, number: int) -> Field:
            return branch_target([(2, 24, 0)], Relocation(name, number, "", RELATIVE, bias=self.pc_offset))

        declare, rm, near = self.declare_control, self.rm, label("JUMP24", 29)
        self.add_pc = self._op("add {rd}, pc, {rm}", [self.rd], [rm], 0x008F0000, 0)
        self.load_relative = self._op("ldr {rd}, [pc, {rm}]", [self.rd], [rm], 0x079F0000, 0, LOADS)
        self.jump = declare("b {label}", [near], 0xEA000000, BRANCHES | STOPS)
        self.branches = self.declare_branches("", near, 0x0A000000, 28)
        self.bl = declare("bl {label}", [label("CALL", 28)], 0xEB000000, CALLS)
        self.tail = declare("b {label}", [near], 0xEA000000, CALLS | RETURNS | STOPS)
        self.predication.allowed.add(self.tail)
        if self.core.version >= 5:
            self.blx = declare("blx {rm}", [rm], 0xE12FFF30, CALLS)
        else:
            callee = rm.but(registers=~(1 << LR.number))
            self.blx = declare("mov lr, pc\nbx {rm}", [callee], 0xE1A0E00F_E12FFF10, CALLS, 8)
        self.bx = declare("bx {rm}", [rm], 0xE12FFF10, EFFECTS | STOPS)
        self.jump_register = declare("bx {rm}", [rm], 0xE12FFF10, BRANCHES | STOPS)
        self.tail_register = declare("bx {rm}", [rm.but(registers=0xF | 1 << IP.number)], 0xE12FFF10, self.tail.flags)
        self.ret = self._op("bx lr", [], [], 0x012FFF1E, 0, RETURNS | STOPS)
        self.udf = declare(".inst 0xe7ffdefe", [], 0xE7FFDEFE, EFFECTS)
        self.bkpt = declare("bkpt #0", [], 0xE1200070, EFFECTS) if self.core.version >= 5 else self.udf
        scratch, index = Field("rd", [(0, 4, 44), (0, 4, 0)], type=rm.type), register("rm", 32)
        syntax = "ldr {rd}, [pc, {rm}, lsl #2]\nadd pc, pc, {rd}"
        self.table_jump = Op(syntax, [scratch], [index], 0xE79F0100_E08FF000, BRANCHES | STOPS, size=8)
        self.declare(self.table_jump, conditional=False)
        self.table_forms = [TableForm(self.table_jump, self.jump, I32, -(1 << 31), 1 << 31, offset=-4)]

    def _exclusives(self) -> None:
        def declare(syntax: str, defs: list[Field], args: list[Field], a32: int, thumb: int) -> Op:
            return self.declare(
                Op(syntax, defs, args, self.pick(a32, thumb), LOADS | STORES | EFFECTS), conditional=False
            )

        self.declare_exclusives()
        rn, stored = self.rn, register("rt", self.pick(0, 12))
        status = register("rd", self.pick(12, 0)).but(early=True)
        pair = [stored.but(registers=self.pair[0].registers), self.pair[1]]
        self.ldrex[8] = declare("ldrexd {rd}, {second}, [{rn}]", self.pair, [rn], 0xE1B00F9F, 0xE8D0007F)
        self.strex[8] = declare("strexd {rd}, {rt}, {second}, [{rn}]", [status], [*pair, rn], 0xE1A00F90, 0xE8C00070)
        self.dmb = declare("dmb ish", [], [], 0xF57FF05B, 0xF3BF8F5B)
        self.old_barrier = declare("mcr p15, 0, {rd}, c7, c10, 5", [], [self.rt], 0xEE070FBA, 0xEE070FBA)

    def move_for(self, number: int) -> tuple[Op, int] | None:
        """The one instruction that makes a number, and its operand."""
        if self.imm.fits(number):
            return self.mov_immediate, number
        if self.imm.fits(~number):
            return self.alu("mvn", "imm"), ~number
        return (self.movw, number) if self.core.has_thumb2 and 0 <= number <= 0xFFFF else None

    def add_constant(self, e: Emitter, to: Value, base: Value, number: int) -> None:
        name, size = "add" if number >= 0 else "sub", abs(number)
        if self.thumb and size < 4096 and not self.imm.fits(size):
            e.emit(self.thumb2.plain_immediate[name], to, base, size)
            return
        for part in [size] if self.imm.fits(signed(size, 32)) else chunks(size):
            e.emit(self.alu(name, "imm"), to, base, signed(part, 32))
            base = to

    def align_down(self, e: Emitter, register: Value, align: int) -> None:
        for part in chunks(align - 1):
            e.emit(self.alu("bic", "imm"), register, register, part)
