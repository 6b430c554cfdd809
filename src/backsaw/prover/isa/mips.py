"""MIPS32 and MIPS64, releases 1 to 6, under the o32 and n64 ABIs."""

from collections.abc import Callable, Collection
from copy import copy
from dataclasses import replace

from backsaw.prover import mappings, terms
from backsaw.prover.events import ACQUIRING, FULL, NO_ORDER, RELEASING, Instruction
from backsaw.prover.habits import Habits
from backsaw.prover.image import THREAD_POINTER, Image, Relocation
from backsaw.prover.isa import mips_floats
from backsaw.prover.isa.model import (
    Action,
    Convention,
    Driver,
    Isa,
    Limits,
    call,
    fence,
    field_of,
    high_half,
    require_reach,
    trap,
    unsupported,
    words,
)
from backsaw.prover.results import Undecided
from backsaw.prover.state import Fault, Place, State
from backsaw.prover.terms import Term, all_of, choose, concat, constant, signed

_NAMES = "zero at v0 v1 a0 a1 a2 a3 t0 t1 t2 t3 t4 t5 t6 t7 s0 s1 s2 s3 s4 s5 s6 s7 t8 t9 k0 k1 gp sp s8 ra"
_SYNCS = {0: FULL, 4: frozenset({"ww"}), 16: FULL, 17: ACQUIRING, 18: RELEASING, 19: frozenset({"rr"})}

# The exclusive accesses: by opcode before release 6, and by function under SPECIAL3 from it.
_EXCLUSIVES = {0x30: "ll", 0x34: "lld", 0x38: "sc", 0x3C: "scd"}
_EXCLUSIVES_R6 = {0x36: "ll", 0x37: "lld", 0x26: "sc", 0x27: "scd"}

# What SLEIGH gets wrong or leaves opaque: rd from rs and rt. A result narrower than a register is sign-extended.
_CORRECTIONS: dict[str, Callable[[Term, Term], Term]] = {
    "dsllv": lambda s, t: t << (s & 63),
    "dsrlv": lambda s, t: t >> (s & 63),
    "dsrav": lambda s, t: t.ashr(s & 63),
    "drotrv": lambda s, t: terms.rotate_right(t, s),
    "clz": lambda s, _: terms.leading_zeros(s.zext(32)),
    "clo": lambda s, _: terms.leading_zeros(~s.zext(32)),
    "bitswap": lambda _, t: terms.reverse(terms.reverse(t.zext(32), 1), 8),
    "dbitswap": lambda _, t: terms.reverse(terms.reverse(t, 1), 8),
}
# On MIPS64 these sign-extend their result, which is unpredictable unless these fields name sign-extended words.
_RS, _RT, _RD = 21, 16, 11
_WORD_OPERANDS = {
    **dict.fromkeys(words("addu subu mul muh mulu muhu mult multu div divu mod modu ins lsa"), (_RS, _RT)),
    **dict.fromkeys(words("madd maddu msub msubu"), (_RS, _RT)),
    **dict.fromkeys(words("addiu clz clo ext"), (_RS,)),
    **dict.fromkeys(words("sra srav srl srlv rotr rotrv seb seh wsbh"), (_RT,)),
}

_WORD, _JUMP, _HI16, _LO16, _GPREL16, _GOT16, _GPREL32, _DOUBLEWORD = 2, 4, 5, 6, 7, 9, 12, 18
_GOT_DISP, _GOT_PAGE, _GOT_OFST, _SUB, _HIGHER, _HIGHEST, _PC32 = 19, 20, 21, 24, 28, 29, 248
_CALL16, _JALR, _GOT_HI16, _GOT_LO16, _CALL_HI16, _CALL_LO16, _GOTTPREL = 11, 37, 22, 23, 30, 31, 46
_THREAD_LOCAL = {_GOTTPREL: _GOT_DISP, 49: _HI16, 50: _LO16}  # what each does with the offset from the thread pointer
_UNALIGNED = {0x22: "lwl", 0x26: "lwr", 0x2A: "swl", 0x2E: "swr", 0x1A: "ldl", 0x1B: "ldr", 0x2C: "sdl", 0x2D: "sdr"}
_SOFT_FLOAT, _SINGLE_FLOAT = 3, 2
_FLOAT_MODES: dict[int, mips_floats.Mode] = {5: "either", 6: "wide", 7: "either"}  # by the ABI flags; else "paired"
_NEARBY = 64  # instructions in which a callee's address is sought
_BRANCH_BITS = {10: 16, 60: 21, 61: 26}  # for each relocation of a branch


class Mips(Isa):
    stack_pointer = "sp"
    link_register = "ra"
    special = ("hi", "lo")
    limits = Limits(span=2048)
    call_relocations = frozenset({_JUMP, _CALL16, _CALL_HI16, _CALL_LO16, 61})
    tested = words("""
        addiu addu align and andi aui b bc beq beqc beqzc bgec bgeuc bgez bgezc bgtz bgtzc bitswap blez blezc bltc bltuc
        bltz bltzc bne bnec bnezc clo clz daddiu daddu dbitswap dclo dclz ddiv ddivu dext dextm dextu dins dinsm dinsu
        div divu dlsa dmod dmodu dmuh dmuhu dmul dmult dmultu dmulu drotr drotr32 drotrv dsbh dshd dsll dsll32 dsllv
        dsra dsra32 dsrav dsrl dsrl32 dsrlv dsubu ext ins j jic jr lb lbu ld lh lhu li ll lld lsa lui lw lwu madd maddu
        mfhi mflo mod modu move movn movz msub msubu mthi mtlo muh muhu mul mult multu mulu nop nor or ori rotr rotrv sb
        sc scd sd seb seh seleqz selnez sh sll sllv slt slti sltiu sltu sra srav srl srlv subu sw sync teq wsbh xor xori
    """)
    tested |= mips_floats.MNEMONICS | words("bal balc jal jalr jialc pref rdhwr") | set(_UNALIGNED.values())

    def __init__(self, image: Image) -> None:
        super().__init__(image)
        is_wide, is_little = self.bits == 64, self.byteorder == "little"
        self.is_release_6 = image.flags >> 28 >= 9
        self.architectures = f"mips(isa)?{'64' if is_wide else '(32)?'}(r6)?{'el' if is_little else '(eb)?'}"
        name = f"mipsisa{self.bits}r6" if self.is_release_6 else f"mips{'64' * is_wide}"
        self.triple = f"{name}{'el' * is_little}-linux-gnu{'abi64' * is_wide}"
        self.language = f"MIPS:{'LE' if is_little else 'BE'}:{self.bits}:{'R6' if self.is_release_6 else 'default'}"
        self.refusal = "the n32 ABI" if image.flags & 0x20 else "compressed MIPS" if image.flags & 0x6000000 else ""
        self.numbered = _NAMES.split()
        results, saved = ["v0", "v1", "a0", "a1"], [f"s{n}" for n in range(9)]
        if is_wide:
            self.convention = Convention(
                "mips",
                self.numbered[4:12],
                results,
                [*saved, "gp"],
                wide_results=2,
                extends_words=True,
            )
        else:
            self.convention = Convention("mips", self.numbered[4:8], results, saved, 8, 16, range(16))
        self.habits = Habits(self.is_release_6, unsigned_words="long" if is_wide else "biased", extends_signs=True)
        self.floats = mips_floats.REGISTERS
        float_abi = (image.attributes.get(".MIPS.abiflags", b"")[7:8] or b"\1")[0]
        self._float_mode = "wide" if is_wide else _FLOAT_MODES.get(float_abi, "paired")
        self.convention = replace(
            self.convention,
            float_bits={_SOFT_FLOAT: 0, _SINGLE_FLOAT: 32}.get(float_abi, 64),
            saved_floats={f"f{number}": 64 for number in (range(24, 32) if is_wide else range(20, 32, 2))},
        )
        self._is_position_independent = bool(image.flags & 2)
        self._starts = {
            symbol.address for symbol in image.functions.values() if not symbol.name.startswith((".L", "$"))
        }
        self._lazy: set[int] = set()  # callees that may be bound at their first call
        self._sharing: set[int] = set()  # functions that get gp from their caller, and give it back
        self.driver = Driver(
            f"qemu-mips{'64' * is_wide}{'el' * is_little}",
            base=1,
            callee=25,
            set_base=lambda value: [0x3C010000 | value >> 16, 0x34210000 | value & 0xFFFF],
            load=lambda register, offset: [(0xDC200000 if is_wide else 0x8C200000) | register << 16 | offset],
            store=lambda register, offset: [(0xFC200000 if is_wide else 0xAC200000) | register << 16 | offset],
            call=[0x0320F809, 0],
            system_call=0xC,
            system_registers=("v0", "a0", "a1", "a2"),
            write=5001 if is_wide else 4004,
            exit=5058 if is_wide else 4001,
        )

    lacking_order = staticmethod(mappings.trailing_fence)

    def entry_registers(self, image: Image, address: int) -> dict[Place, Term]:
        name, value = ("gp", image.table_pointer) if address in self._sharing else ("t9", address)
        known: dict[Place, Term] = {name: constant(value, self.bits)} if self._is_position_independent else {}
        return super().entry_registers(image, address) | known

    def link(self, image: Image, only_called: Collection[str] = ()) -> None:
        super().link(image)
        called = {each.symbol for each in image.relocations if each.kind in (_CALL16, _CALL_LO16)}
        called -= {each.symbol for each in image.relocations if each.kind in (_GOT16, _GOT_DISP, _GOT_LO16)}
        self._lazy = {symbol.address for symbol in called if not image.holds(symbol.address)}
        # LLVM gives every call t9, and names it in a hint. Backsaw does neither for a function that is only called.
        if self._is_position_independent and all(each.kind & 0xFF != _JALR for each in image.relocations):
            setups = [each.place for each in image.relocations if _sets_up_gp(each)]
            for symbol in (image.functions[name] for name in only_called if name in image.functions):
                if not any(0 <= place - symbol.address < symbol.size for place in setups):
                    self._sharing.add(symbol.address)

    def for_function(self, address: int) -> tuple[Isa, int]:
        if address not in self._sharing or "gp" in self.convention.saved:
            return self, address
        twin = copy(self)
        twin.convention = replace(self.convention, saved=[*self.convention.saved, "gp"])
        return twin, address

    def jump_through(self, pointer: Term) -> Term:
        return pointer & -2

    def call_duties(self, state: State, instruction: Instruction, callee: Term) -> list[tuple[Term, str]]:
        duties, known = [], callee.number if callee.is_constant else None
        if known in self._sharing or known in self._lazy:
            duties.append((state["gp"].eq(state.setting.image.table_pointer), "gp may be wrong"))
        if self.bits == 32 and "gp" in self.convention.saved and not instruction.is_call:
            duties.append((constant(known in self._sharing, 1), "gp may change"))
        is_direct = instruction.mnemonic not in ("jalr", "jr", "jialc", "jic")
        if known not in self._sharing and (self._is_position_independent or not is_direct):
            duties.append((self.jump_through(state["t9"]).eq(self.jump_through(callee)), "t9 may not hold the callee"))
        return duties

    def after_call(self, state: State, instruction: Instruction, callee: Term) -> None:
        if self.bits == 32 and callee.is_constant and callee.number in self._sharing:
            state.values["gp"] = constant(state.setting.image.table_pointer, 32)
        elif self.bits == 32:
            state.values["gp"] = state.unpredictable(32, "gp")

    def likely_callee(self, image: Image, instruction: Instruction) -> int | None:
        word = image.read(instruction.address, 4)
        if instruction.mnemonic not in ("jalr", "jialc"):
            return _call_target(word, instruction.address)
        register, low = field_of(word, _RS if instruction.mnemonic == "jalr" else _RT, 5), 0
        for address in range(instruction.address - 4, instruction.address - 4 * _NEARBY, -4):
            word = image.read(address, 4)
            if word >> 26 in (0x09, 0x19) and field_of(word, _RT, 5) == register:  # addiu, daddiu
                register, low = field_of(word, _RS, 5), low + signed(word, 16)
            elif word >> 26 in (0x23, 0x37) and field_of(word, _RT, 5) == register:  # lw, ld
                entry = image.table_pointer + signed(word, 16)
                return image.read(entry, self.bits // 8) + low if image.holds(entry) else None
            elif word & 0xFC1FFFF7 == register << _RD | 0x25:  # move
                register = field_of(word, _RS, 5)
        return None

    def decode_any(self, image: Image, address: int) -> list[Instruction]:
        instruction, word = self._decode_one(image, address), image.read(address, 4)
        if not instruction.branches:
            return [instruction]
        is_compact = not instruction.is_delayed if instruction.is_added else _is_compact(word)
        if not (self.is_release_6 and is_compact):
            instruction.slot = self._decode_one(image, address + 4)
            if instruction.slot.branches or instruction.slot.role in ("load-linked", "store-conditional"):
                raise Undecided(f"`{instruction.slot.text}` stands in a delay slot")
            if self._is_filled_from_target(image, instruction):
                _retarget(instruction)
        elif instruction.falls_through and (slot := self._decode_one(image, address + 4)).branches:
            instruction.action = _forbidden_slot(slot)
        return [instruction]

    def _is_filled_from_target(self, image: Image, branch: Instruction) -> bool:
        if not branch.slot or branch.slot.role != "plain" or branch.is_added or branch.slot.is_added:
            return False
        if len(branch.targets) != 1 or branch.targets[0] in self._starts or not image.holds(branch.targets[0] - 4):
            return False
        word = image.read(branch.slot.address, 4)
        return bool(word) and image.read(branch.targets[0] - 4, 4) == word and branch.mnemonic not in ("bal", "balc")

    def _decode_one(self, image: Image, address: int) -> Instruction:
        if added := self.decode_added(image, address):
            return added
        word = image.fetch(address, 4)
        if word & ~0x7C0 == 0xF:
            kind = field_of(word, 6, 5)
            return fence(address, f"sync {kind}" if kind else "sync", _SYNCS.get(kind, NO_ORDER))
        if not self.is_release_6 and word >> 26 in _EXCLUSIVES:
            return self._exclusive(word, address, _EXCLUSIVES[word >> 26], signed(word, 16))
        if self.is_release_6 and word >> 26 == 0x1F and word & 0x7F in _EXCLUSIVES_R6:
            return self._exclusive(word, address, _EXCLUSIVES_R6[word & 0x7F], signed(word >> 7, 9))
        if mips_floats.is_floating(word):
            mode = (self.bits, self._float_mode, self.is_release_6)
            return mips_floats.FloatDecoder(word, address, self.numbered, *mode).instruction()
        if not self.is_release_6 and word >> 26 in _UNALIGNED:
            return self._unaligned(word, address)
        if system := self._call(word, address) or self._system(word, address):
            return system
        instruction = self.lift(word.to_bytes(4, self.byteorder), address).instruction(address, 4)
        source, target, result = (self.numbered[field_of(word, low, 5)] for low in (_RS, _RT, _RD))
        if correction := _CORRECTIONS.get(instruction.mnemonic):

            def run(state: State) -> None:
                state[result] = correction(state[source], state[target]).sext(self.bits)

            instruction.action = run
        elif instruction.mnemonic == "teq":
            instruction.predicate, instruction.action = lambda state: state[source].eq(state[target]), _trap
            instruction.traps = True
        if self.bits == 64 and (fields := _WORD_OPERANDS.get(instruction.mnemonic)):
            instruction.action = _on_words(instruction.action, [self.numbered[field_of(word, n, 5)] for n in fields])
        return instruction

    def _call(self, word: int, address: int) -> Instruction | None:
        if word & 0xFC1F07FF == 9 and field_of(word, _RD, 5):
            source, link = (self.numbered[field_of(word, low, 5)] for low in (_RS, _RD))
            if source == link:
                raise unsupported(word)
            return call(address, 4, f"jalr {link}, {source}", link, address + 8, lambda state: state[source])
        if self.is_release_6 and word >> 21 == 0x7C0:
            base, offset = self.numbered[field_of(word, _RT, 5)], signed(word, 16)
            return call(address, 4, f"jialc {base}, {offset}", "ra", address + 4, lambda state: state[base] + offset)
        name = {3: "jal", 0x3A: "balc" * self.is_release_6}.get(word >> 26, "bal" * (word >> 16 == 0x0411))
        if not name:
            return None
        target, following = _call_target(word, address), address + (4 if name == "balc" else 8)
        instruction = call(address, 4, f"{name} {target:#x}", "ra", following, lambda _: constant(target, self.bits))
        if target == following:  # it only reads the program counter
            instruction.is_call, instruction.falls_through, instruction.targets = False, False, (target,)
        return instruction

    def _system(self, word: int, address: int) -> Instruction | None:
        result = self.numbered[field_of(word, _RT, 5)]

        def read_thread_pointer(state: State) -> None:
            state[result] = constant(THREAD_POINTER, self.bits)

        if word & ~(31 << _RT) == 0x7C00E83B:
            return Instruction(address, 4, "rdhwr", f"rdhwr {result}, 29", read_thread_pointer)
        if word >> 26 == 0x33 and not self.is_release_6 and field_of(word, _RT, 5) < 8:
            return Instruction(address, 4, "pref", "pref", lambda state: None)
        return trap(address, "break") if word & 0xFC00003F == 0xD else None

    def _unaligned(self, word: int, address: int) -> Instruction:
        """It is taken to access the whole unaligned word, as it does together with its other half."""
        name, offset = _UNALIGNED[word >> 26], signed(word, 16)
        base, register = self.numbered[field_of(word, _RS, 5)], self.numbered[field_of(word, _RT, 5)]
        size, is_head = 8 if name[1] == "d" else 4, (name[2] == "l") == (self.byteorder == "big")
        if 8 * size > self.bits:
            raise unsupported(word)

        def run(state: State) -> None:
            start, held = state[base] + (offset if is_head else offset - size + 1), state[register]
            if name[0] == "s":
                state.store(start, state.blend(is_head, start, held.zext(8 * size), state.load(start, size)))
                return
            value = state.blend(is_head, start, state.load(start, size), held.zext(8 * size)).sext(self.bits)
            if name == "lwr" and self.bits == 64:
                is_word = held.eq(held.zext(32).sext(64))
                value = concat(choose(is_word, value.extract(32, 32), state.unpredictable(32, name)), value.zext(32))
            state[register] = value

        return Instruction(address, 4, name, f"{name} {register}, {offset}({base})", run)

    def _exclusive(self, word: int, address: int, name: str, offset: int) -> Instruction:
        base, register = self.numbered[field_of(word, _RS, 5)], self.numbered[field_of(word, _RT, 5)]
        size, text = 8 if name.endswith("d") else 4, f"{name} {register}, {offset}({base})"
        if 8 * size > self.bits:
            raise Undecided(f"`{text}` needs MIPS64")

        def load(state: State) -> None:
            state[register] = state.load_linked(state[base] + offset, size).sext(self.bits)

        def store(state: State) -> None:
            succeeded = state.store_conditional(state[base] + offset, state[register].zext(8 * size))
            state[register] = constant(succeeded, self.bits)

        if name.startswith("ll"):
            return Instruction(address, 4, name, text, load, "load-linked")
        return Instruction(address, 4, name, text, store, "store-conditional")

    def is_local_jump(self, image: Image, relocation: Relocation) -> bool:
        is_j_or_bc = (relocation.kind, image.read(relocation.place, 4) >> 26) in [(_JUMP, 2), (61, 0x32)]
        return is_j_or_bc and relocation.symbol.is_local

    def addend(self, image: Image, relocation: Relocation, index: int) -> int:
        return _addend(image, relocation, index) if relocation.addend is None else relocation.addend

    def relocate(self, image: Image, relocation: Relocation, index: int) -> bool:
        kind, place, symbol, pointer = relocation.kind, relocation.place, relocation.symbol, image.table_pointer
        value = symbol.address
        if symbol.name == "_gp_disp":
            value = pointer - place + 4 * (kind == _LO16)
        elif symbol.name == "__gnu_local_gp":
            value = pointer
        value += self.addend(image, relocation, index)
        if kind in _THREAD_LOCAL:
            kind, value = _THREAD_LOCAL[kind], value - THREAD_POINTER
        if kind & 0xFFFF == _GPREL16 | _SUB << 8:
            kind, value = kind >> 16, pointer - value
        page = value + 0x8000 & -0x10000
        if kind == _GOT_PAGE or (kind == _GOT16 and symbol.is_local):
            image.patch(place, 4, image.table_entry(page) - pointer, 0xFFFF)
        elif kind in (_GOT16, _GOT_DISP, _CALL16, _GOT_LO16, _CALL_LO16):
            image.patch(place, 4, image.table_entry(value) - pointer, 0xFFFF)
        elif kind in (_GOT_HI16, _CALL_HI16):
            image.patch(place, 4, high_half(image.table_entry(value) - pointer), 0xFFFF)
        elif kind in (_HI16, _LO16, _GOT_OFST, _HIGHER, _HIGHEST):
            half = high_half(value) if kind == _HI16 else 0 if kind in (_HIGHER, _HIGHEST) else value
            image.patch(place, 4, half, 0xFFFF)
        elif kind in _BRANCH_BITS:
            require_reach(value - place == signed(value - place, _BRANCH_BITS[kind] + 2))
            image.patch(place, 4, value - place >> 2, (1 << _BRANCH_BITS[kind]) - 1)
        elif kind == _PC32:
            image.patch(place, 4, value - place)
        elif kind == _JUMP:
            require_reach(value >> 28 == place >> 28)
            image.patch(place, 4, value >> 2, 0x3FFFFFF)
        elif kind in (_WORD, _DOUBLEWORD):
            image.patch(place, 4 if kind == _WORD else 8, value)
        elif kind & 0xFF == _GPREL32:
            image.patch(place, 8 if kind >> 8 == _DOUBLEWORD else 4, value - pointer)
        else:
            return kind == _JALR
        return True


def _retarget(branch: Instruction) -> None:
    """Its slot repeats the word before its target. So it is a branch without a slot to that word, where a block of the
    IR starts."""
    action, (target,) = branch.action, branch.targets

    def run(state: State) -> None:
        action(state)
        state.jumps = [(taken, to - 4) for taken, to in state.jumps]

    branch.action, branch.targets, branch.slot = run, (target - 4,), None
    branch.text = branch.text.replace(f"{target:#x}", f"{target - 4:#x} + 4")


def _sets_up_gp(relocation: Relocation) -> bool:
    return relocation.symbol.name == "_gp_disp" or relocation.kind & 0xFFFF == _GPREL16 | _SUB << 8


def _call_target(word: int, address: int) -> int:
    """Of jal, bal or balc."""
    if word >> 26 == 3:
        return address + 4 & -(1 << 28) | field_of(word, 0, 26) << 2
    return address + 4 + 4 * signed(word, 16 if word >> 26 == 1 else 26)


def _addend(image: Image, relocation: Relocation, index: int) -> int:
    word = image.read(relocation.place, 4)
    if relocation.kind == _HI16 or (relocation.kind == _GOT16 and relocation.symbol.is_local):
        for later in image.relocations[index + 1 : index + 100]:
            if later.kind == _LO16 and later.symbol is relocation.symbol:
                return (signed(word, 16) << 16) + signed(image.read(later.place, 4), 16)
        raise Undecided("a relocation of a high half has no low half")
    if relocation.kind in _BRANCH_BITS:
        return signed(word, _BRANCH_BITS[relocation.kind]) << 2
    if relocation.kind == _JUMP:
        return field_of(word, 0, 26) << 2
    return signed(word, 32 if relocation.kind in (_WORD, _GPREL32, _PC32) else 16)


def _is_compact(word: int) -> bool:
    opcode = word >> 26
    return (opcode >= 8 and opcode != 0x11) or (opcode in (6, 7) and field_of(word, _RT, 5) != 0)


def _trap(state: State) -> None:
    raise Fault("values", "it traps", state.instruction)


def _forbidden_slot(slot: Instruction) -> Action:
    def run(state: State) -> None:
        raise Fault("values", "a branch stands in the forbidden slot of another", state.instruction, slot)

    return run


def _on_words(action: Action, operands: list[str]) -> Action:
    def run(state: State) -> None:
        are_words = all_of(state[name].eq(state[name].zext(32).sext(64)) for name in operands)
        action(state)
        for place in sorted(state.written, key=str):
            state[place] = choose(are_words, state[place].zext(32).sext(64), state.unpredictable(64, str(place)))

    return run
