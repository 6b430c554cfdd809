"""RISC-V: RV32 and RV64 with M, A, F, D, C, Zba, Zbb, Zbs, Zcb, Zicond, Zabha and Zacas."""

from collections.abc import Callable
from dataclasses import replace

from backsaw.prover import mappings, terms
from backsaw.prover.events import ACQUIRING, RELEASING, Instruction, Role
from backsaw.prover.habits import Habits
from backsaw.prover.image import THREAD_POINTER, Image, Relocation
from backsaw.prover.isa import riscv_floats
from backsaw.prover.isa.model import (
    Convention,
    Driver,
    Isa,
    Limits,
    call,
    fence,
    field_of,
    require_reach,
    trap,
    unsupported,
    words,
)
from backsaw.prover.results import Undecided
from backsaw.prover.state import Place, State
from backsaw.prover.terms import Term, choose, constant, signed

_NAMES = "zero ra sp gp tp t0 t1 t2 s0 s1 a0 a1 a2 a3 a4 a5 a6 a7 s2 s3 s4 s5 s6 s7 s8 s9 s10 s11 t3 t4 t5 t6"

Binary = Callable[[Term, Term], Term]
_AMOS: dict[int, tuple[str, Binary]] = {
    0b00000: ("amoadd", Term.__add__),
    0b00001: ("amoswap", lambda _, b: b),
    0b00100: ("amoxor", Term.__xor__),
    0b01000: ("amoor", Term.__or__),
    0b01100: ("amoand", Term.__and__),
    0b10000: ("amomin", lambda a, b: choose(a.slt(b), a, b)),
    0b10100: ("amomax", lambda a, b: choose(a.slt(b), b, a)),
    0b11000: ("amominu", lambda a, b: choose(a.ult(b), a, b)),
    0b11100: ("amomaxu", lambda a, b: choose(a.ult(b), b, a)),
}
_LR, _SC, _AMOCAS = 0b00010, 0b00011, 0b00101
_WIDTHS = {1: "b", 2: "h", 4: "w", 8: "d", 16: "q"}
_ORDERINGS = ("", ".rl", ".aq", ".aqrl")


def _single_bit(index: Term) -> Term:
    return constant(1, index.bits) << (index & index.bits - 1)


def _unsigned_word(x: Term) -> Term:
    return x.zext(32).zext(x.bits)


def _scaled(shift: int, is_word: bool) -> Binary:
    return lambda a, b: ((_unsigned_word(a) if is_word else a) << shift) + b


# SLEIGH has a draft of bit manipulation, and no Zicond. Each row: a name, a mask, the bits under it, and the operation
# on rs1 and either rs2 or the shift amount. A result narrower than a register is sign-extended.
_R, _SHIFT, _UNARY = 0xFE00707F, 0xFC00707F, 0xFFF0707F
_BIT_MANIPULATION: list[tuple[str, int, int, Binary]] = [
    *((f"sh{n}add", _R, 0x20000033 | n << 13, _scaled(n, False)) for n in (1, 2, 3)),
    *((f"sh{n}add.uw", _R, 0x2000003B | n << 13, _scaled(n, True)) for n in (1, 2, 3)),
    ("add.uw", _R, 0x0800003B, _scaled(0, True)),
    ("slli.uw", _SHIFT, 0x0800101B, lambda a, b: _unsigned_word(a) << b),
    ("andn", _R, 0x40007033, lambda a, b: a & ~b),
    ("orn", _R, 0x40006033, lambda a, b: a | ~b),
    ("xnor", _R, 0x40004033, lambda a, b: ~(a ^ b)),
    ("min", _R, 0x0A004033, _AMOS[0b10000][1]),
    ("max", _R, 0x0A006033, _AMOS[0b10100][1]),
    ("minu", _R, 0x0A005033, _AMOS[0b11000][1]),
    ("maxu", _R, 0x0A007033, _AMOS[0b11100][1]),
    ("rol", _R, 0x60001033, lambda a, b: terms.rotate_right(a, -b)),
    ("ror", _R, 0x60005033, terms.rotate_right),
    ("rori", _SHIFT, 0x60005013, terms.rotate_right),
    ("rolw", _R, 0x6000103B, lambda a, b: terms.rotate_right(a.zext(32), -b)),
    ("rorw", _R, 0x6000503B, lambda a, b: terms.rotate_right(a.zext(32), b)),
    ("roriw", _R, 0x6000501B, lambda a, b: terms.rotate_right(a.zext(32), b)),
    ("clz", _UNARY, 0x60001013, lambda a, _: terms.leading_zeros(a)),
    ("ctz", _UNARY, 0x60101013, lambda a, _: terms.trailing_zeros(a)),
    ("cpop", _UNARY, 0x60201013, lambda a, _: terms.count_ones(a)),
    ("clzw", _UNARY, 0x6000101B, lambda a, _: terms.leading_zeros(a.zext(32))),
    ("ctzw", _UNARY, 0x6010101B, lambda a, _: terms.trailing_zeros(a.zext(32))),
    ("cpopw", _UNARY, 0x6020101B, lambda a, _: terms.count_ones(a.zext(32))),
    ("sext.b", _UNARY, 0x60401013, lambda a, _: a.zext(8)),
    ("sext.h", _UNARY, 0x60501013, lambda a, _: a.zext(16)),
    ("zext.h", _UNARY & ~8, 0x08004033, lambda a, _: a & 0xFFFF),
    ("rev8", _UNARY & ~(1 << 25), 0x69805013, lambda a, _: terms.reverse(a, 8)),
    ("orc.b", _UNARY, 0x28705013, lambda a, _: terms.join((~byte.eq(0)).sext(8) for byte in terms.split(a, 8))),
    ("czero.eqz", _R, 0x0E005033, lambda a, b: choose(b.eq(0), constant(0, a.bits), a)),
    ("czero.nez", _R, 0x0E007033, lambda a, b: choose(b.eq(0), a, constant(0, a.bits))),
]
_SINGLE_BIT: list[tuple[str, int, Binary]] = [
    ("bclr", 0x48001033, lambda a, b: a & ~_single_bit(b)),
    ("bext", 0x48005033, lambda a, b: a >> (b & b.bits - 1) & 1),
    ("binv", 0x68001033, lambda a, b: a ^ _single_bit(b)),
    ("bset", 0x28001033, lambda a, b: a | _single_bit(b)),
]
_BIT_MANIPULATION += [(name, _R, bits, operation) for name, bits, operation in _SINGLE_BIT]
_BIT_MANIPULATION += [(name + "i", _SHIFT, bits & ~0x20, operation) for name, bits, operation in _SINGLE_BIT]
_BEYOND_BASE = (
    words("mul mulh mulhu mulhsu div divu rem remu mulw divw divuw remw remuw jr c.jr jalr")
    | riscv_floats.MNEMONICS
    | {row[0] for row in _BIT_MANIPULATION}
)

# For each relocation of a branch: the instruction's size, and which bit of the offset goes to each, from the top.
_BRANCH_FIELDS = {
    16: (4, [12, *range(10, 4, -1), *[0] * 13, 4, 3, 2, 1, 11, *[0] * 7]),
    17: (4, [20, *range(10, 0, -1), 11, *range(19, 11, -1), *[0] * 12]),
    44: (2, [0, 0, 0, 8, 4, 3, 0, 0, 0, 7, 6, 2, 1, 5, 0, 0]),
    45: (2, [0, 0, 0, 11, 4, 9, 8, 10, 6, 7, 3, 2, 1, 5, 0, 0]),
}
_GOT_HI20, _PCREL_HI20, _PCREL_LO12_I, _PCREL_LO12_S, _HI20, _LO12_I, _LO12_S = 20, 23, 24, 25, 26, 27, 28
_WORD, _DOUBLEWORD, _ADD32, _SUB32, _ALIGN, _RELAX, _PCREL32 = 1, 2, 35, 39, 43, 51, 57
_CALLS, _TLS_GOT_HI20, _TPREL_HI20, _TPREL_LO12_I, _TPREL_LO12_S, _TPREL_ADD, _PLT32 = (18, 19), 21, 29, 30, 31, 32, 59
_UNIMP, _C_UNIMP = 0xC0001073, 0


class RiscV(Isa):
    stack_pointer = "sp"
    link_register = "ra"
    instruction_alignment = 2
    limits = Limits(instructions=16, forbidden=_BEYOND_BASE, forbids_added=True, cover_retry=True)
    habits = Habits(rounds_through_integers=True, extends_signs=True)
    call_relocations = frozenset(_CALLS)
    tested = _BEYOND_BASE | words("""
        add addi addiw addw amocas.b amocas.d amocas.h amocas.q amocas.w and andi auipc beq bge bgeu blt bltu
        bne c.add c.addi c.addi16sp c.addi4spn c.addiw c.addw c.and c.andi c.beqz c.bnez c.j c.ld c.ldsp c.li c.lui c.lw
        c.lwsp c.mv c.nop c.or c.sd c.sdsp c.slli c.srai c.srli c.sub c.subw c.sw c.swsp c.xor fence fence.tso j lb lbu
        jal
        ld lh lhu li lr.d lr.w lui lw lwu mv neg negw nop not or ori ret sb sc.d sc.w sd sext.w sh sll slli slliw sllw
        slt slti sltiu sltu sra srai sraiw sraw srl srli srliw srlw sub subw sw xor xori
    """)
    tested |= {f"{name}.{width}" for name, _ in _AMOS.values() for width in "bhwd"}

    def __init__(self, image: Image) -> None:
        super().__init__(image)
        self.architectures = f"riscv{self.bits}.*"
        self.triple = f"riscv{self.bits}-linux-gnu"
        self.language = f"RISCV:LE:{self.bits}:RV{self.bits}GC"
        self.refusal = "RV32E" if image.flags & 8 else "big-endian RISC-V" if self.byteorder == "big" else ""
        self.numbered = _NAMES.split()
        saved = ["gp", "tp", *(f"s{n}" for n in range(12))]
        self.floats = dict.fromkeys(riscv_floats.REGISTERS, 64)
        float_bits = (0, 32, 64, 64)[image.flags >> 1 & 3]
        self.convention = Convention(
            "riscv",
            self.numbered[10:18],
            ["a0", "a1"],
            saved,
            most_words=2,
            float_bits=float_bits,
            saved_floats={f"fs{n}": float_bits for n in range(12) if float_bits},
        )
        self._distances: dict[int, int] = {}  # by the place of an auipc
        width = (3 if self.bits == 64 else 2) << 12
        self.driver = Driver(
            f"qemu-riscv{self.bits}",
            base=31,
            callee=1,
            set_base=lambda value: [value + 0x800 & -0x1000 | 0xFB7, (value & 0xFFF) << 20 | 0xF8F93],
            load=lambda register, offset: [offset << 20 | 0xF8003 | width | register << 7],
            store=lambda register, offset: [_store_offset(offset) | register << 20 | 0xF8023 | width],
            call=[0x000080E7],
            system_call=0x73,
            system_registers=("a7", "a0", "a1", "a2"),
            write=64,
            exit=93,
        )

    lacking_order = staticmethod(mappings.annotated)

    def entry_registers(self, image: Image, address: int) -> dict[Place, Term]:
        return super().entry_registers(image, address) | {"tp": constant(THREAD_POINTER, self.bits)}

    def jump_through(self, pointer: Term) -> Term:
        return pointer & -2

    def likely_callee(self, image: Image, instruction: Instruction) -> int | None:
        if instruction.mnemonic == "jal":
            return instruction.address + _jump_offset(image.read(instruction.address, instruction.size))
        return image.callees.get(instruction.address - 4)

    def in_float_register(self, value: Term) -> Term:
        return riscv_floats.boxed(value)

    def decode_any(self, image: Image, address: int) -> list[Instruction]:
        if added := self.decode_added(image, address):
            return [added]
        size = 4 if image.read(address, 1) & 3 == 3 else 2
        word = image.fetch(address, size)
        if word in (_UNIMP, _C_UNIMP):
            return [trap(address, "unimp", size)]
        if size == 2 and _is_reserved(word, self.bits):
            raise unsupported(word)
        if jump := self._call(word, address, size):
            return [jump]
        if size == 2 and (long := expand_zcb(word, self.bits) or riscv_floats.expand_compressed(word, self.bits)):
            return [replace(each, size=2) for each in self._decode_word(long, address, 4)]
        return self._decode_word(word, address, size)

    def _call(self, word: int, address: int, size: int) -> Instruction | None:
        link, base, _ = self._operands(word)
        if (word & 0x7F == 0x6F and link != "zero") or (word & 0xE003 == 0x2001 and self.bits == 32):
            target, link = constant(address + _jump_offset(word), self.bits), link if size == 4 else "ra"
            return call(address, size, f"jal {link},{target.number:#x}", link, address + size, lambda _: target)
        if word & 0xF07F == 0x9002 and link != "zero":
            link, base, word = "ra", link, 0
        elif word & 0x707F != 0x67 or link == "zero":
            return None
        offset = signed(word >> 20, 12)
        text = f"jalr {link},{offset}({base})"
        return call(address, size, text, link, address + size, lambda state: state[base] + offset & -2)

    def _decode_word(self, word: int, address: int, size: int) -> list[Instruction]:
        if word & 0x7F in riscv_floats.OPCODES:
            return [riscv_floats.decode(word, address, self.numbered, self.bits)]
        if word & 0x7FFF == 0x67 and word >> 20:
            return [self._jump_with_offset(word, address)]
        if word & 0x7F == 0x2F:
            return [self._compare_and_swap(word, address) if word >> 27 == _AMOCAS else self._atomic(word, address)]
        if word & 0x707F == 0x0F:
            return [_fence(word, address)]
        for name, mask, bits, operation in _BIT_MANIPULATION:
            if word & mask == bits:
                return [self._bit_manipulation(word, address, name, mask, operation)]
        return [self.lift(word.to_bytes(size, "little"), address).instruction(address, size)]

    def _jump_with_offset(self, word: int, address: int) -> Instruction:
        base, offset = self._operands(word)[1], signed(word >> 20, 12)

        def run(state: State) -> None:
            state.jumps.append((terms.TRUE, state[base] + offset & -2))

        return Instruction(address, 4, "jr", f"jr {offset}({base})", run, branches=True, falls_through=False)

    def _operands(self, word: int) -> list[str]:
        return [self.numbered[field_of(word, low, 5)] for low in (7, 15, 20)]

    def _bit_manipulation(self, word: int, address: int, name: str, mask: int, operation: Binary) -> Instruction:
        result, first, second = self._operands(word)
        amount = None if word & 0x20 else field_of(word, 20, 6)

        def run(state: State) -> None:
            other = state[second] if amount is None else constant(amount, self.bits)
            state[result] = operation(state[first], other).sext(self.bits)

        last = "" if mask & 1 << 20 else f",{second if amount is None else amount}"
        return Instruction(address, 4, name, f"{name} {result},{first}{last}", run)

    def _atomic(self, word: int, address: int) -> Instruction:
        result, base, source = self._operands(word)
        function, size = word >> 27, 1 << field_of(word, 12, 3)
        acquire, release = bool(word >> 26 & 1), bool(word >> 25 & 1)
        if 8 * size > self.bits or not (function in _AMOS or (function in (_LR, _SC) and size >= 4)):
            raise Undecided(f"the instruction {word:#x} is not supported")

        def run(state: State) -> None:
            pointer, operand = state[base], state[source].zext(8 * size)
            if function == _LR:
                value = state.load_linked(pointer, size, acquire, release)
            elif function == _SC:
                value = constant(not state.store_conditional(pointer, operand, acquire, release), self.bits)
            else:
                value = state.fresh_read(pointer, size)
                state.update(pointer, value, _AMOS[function][1](value, operand), acquire, release)
            state[result] = value.sext(self.bits)

        role: Role = "load-linked" if function == _LR else "store-conditional" if function == _SC else "plain"
        name = f"{'lr' if function == _LR else 'sc' if function == _SC else _AMOS[function][0]}.{_WIDTHS[size]}"
        operands = f"{result},({base})" if function == _LR else f"{result},{source},({base})"
        return Instruction(address, 4, name, f"{name}{_ORDERINGS[field_of(word, 25, 2)]} {operands}", run, role)

    def _compare_and_swap(self, word: int, address: int) -> Instruction:
        size, base = 1 << field_of(word, 12, 3), self._operands(word)[1]
        count, numbers = max(8 * size // self.bits, 1), [field_of(word, low, 5) for low in (7, 20)]
        if count > 2 or any(number % count for number in numbers):
            raise Undecided(f"the instruction {word:#x} is not valid")
        # A pair that starts at x0 reads as zero and discards what it is given, so it leaves x1 alone.
        results, sources = (self.numbered[first : first + count] if first else ["zero"] * count for first in numbers)

        def run(state: State) -> None:
            expected, new = (terms.join(state[name] for name in names).zext(8 * size) for names in (results, sources))
            old = state.compare_and_swap(state[base], expected, new, bool(word >> 26 & 1), bool(word >> 25 & 1))
            for name, part in zip(results, terms.split(old.sext(count * self.bits), self.bits), strict=True):
                state[name] = part

        name = f"amocas.{_WIDTHS[size]}"
        text = f"{name}{_ORDERINGS[field_of(word, 25, 2)]} {results[0]},{sources[0]},({base})"
        return Instruction(address, 4, name, text, run, "compare-and-swap")

    def relocate(self, image: Image, relocation: Relocation, index: int) -> bool:
        kind, place = relocation.kind, relocation.place
        value = relocation.symbol.address + (relocation.addend or 0)
        if kind in (_TLS_GOT_HI20, _TPREL_HI20, _TPREL_LO12_I, _TPREL_LO12_S):
            value -= THREAD_POINTER
            kind = _GOT_HI20 if kind == _TLS_GOT_HI20 else kind - _TPREL_HI20 + _HI20
        if kind in (_GOT_HI20, _PCREL_HI20):
            value = self._distances[place] = (image.table_entry(value) if kind == _GOT_HI20 else value) - place
        elif kind in (_PCREL_LO12_I, _PCREL_LO12_S):
            if relocation.symbol.address not in self._distances:
                return False
            value = self._distances[relocation.symbol.address]
        if kind in _BRANCH_FIELDS:
            size, sources = _BRANCH_FIELDS[kind]
            require_reach(value - place == signed(value - place, max(sources) + 1))
            for position, source in enumerate(reversed(sources)):
                if source:
                    image.patch(place, size, (value - place >> source) << position, 1 << position)
        elif kind in _CALLS:
            image.patch(place, 4, value - place + 0x800, 0xFFFFF000)
            image.patch(place + 4, 4, value - place << 20, 0xFFF00000)
        elif kind in (_GOT_HI20, _PCREL_HI20, _HI20):
            image.patch(place, 4, value + 0x800, 0xFFFFF000)
        elif kind in (_PCREL_LO12_I, _LO12_I):
            image.patch(place, 4, value << 20, 0xFFF00000)
        elif kind in (_PCREL_LO12_S, _LO12_S):
            image.patch(place, 4, _store_offset(value), 0xFE000F80)
        elif kind in (_WORD, _DOUBLEWORD):
            image.patch(place, 4 * kind, value)
        elif kind in (_PCREL32, _PLT32):
            image.patch(place, 4, value - place)
        elif kind in (_ADD32, _SUB32):
            image.patch(place, 4, image.read(place, 4) + (value if kind == _ADD32 else -value))
        else:
            return kind in (_ALIGN, _RELAX, _TPREL_ADD)
        return True


def _is_reserved(word: int, bits: int) -> bool:
    """SLEIGH reads c.jr through zero, and c.lwsp, c.ldsp and c.addiw into it, though a core traps on them."""
    return word == 0x8002 or word & 0xEF83 in ((0x4002, 0x6002, 0x2001) if bits == 64 else (0x4002,))


def expand_zcb(word: int, bits: int) -> int:
    """The 32-bit instruction that one of Zcb stands for; 0 for any other."""
    first, second, code = 8 + field_of(word, 7, 3), 8 + field_of(word, 2, 3), field_of(word, 10, 6)
    bit5, bit6 = field_of(word, 5, 1), field_of(word, 6, 1)
    if word & 3 == 0 and code in (0x20, 0x21):  # lbu; lhu and lh
        funct3, offset = (4, 2 * bit5 + bit6) if code == 0x20 else (1 if bit6 else 5, 2 * bit5)
        return offset << 20 | first << 15 | funct3 << 12 | second << 7 | 0x03
    if word & 3 == 0 and (code == 0x22 or (code == 0x23 and not bit6)):  # sb, sh
        return _store_offset(2 * bit5 + bit6) | second << 20 | first << 15 | (code & 1) << 12 | 0x23
    if word & 3 != 1 or code != 0x27 or not bit6:
        return 0
    # zext.b, sext.b, zext.h, sext.h, zext.w, not
    is_64 = bits == 64
    unary = [0x0FF07013, 0x60401013, 0x08004033 | 8 * is_64, 0x60501013, 0x0800003B * is_64, 0xFFF04013, 0, 0]
    long = unary[second - 8] if bit5 else 0x02000033 | second << 20
    return long and long | first << 15 | first << 7


def _jump_offset(word: int) -> int:
    sources = _BRANCH_FIELDS[17 if word & 3 == 3 else 45][1]
    offset = sum((word >> position & 1) << source for position, source in enumerate(reversed(sources)) if source)
    return signed(offset, max(sources) + 1)


def _store_offset(offset: int) -> int:
    return field_of(offset, 5, 7) << 25 | field_of(offset, 0, 5) << 7


def _fence(word: int, address: int) -> Instruction:
    if word >> 20 == 0x833:
        return fence(address, "fence.tso", ACQUIRING | RELEASING)
    before, after = ("".join(kind for n, kind in enumerate("iorw") if word >> low + 3 - n & 1) for low in (24, 20))
    return fence(address, f"fence {before},{after}", frozenset(a + b for a in before for b in after))
