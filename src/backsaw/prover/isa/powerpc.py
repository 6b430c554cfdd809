"""PowerPC: the 32-bit System V ABI, and 64-bit ELFv2 in both byte orders."""

from collections.abc import Callable
from copy import copy
from dataclasses import replace

from backsaw.prover import mappings
from backsaw.prover.events import ACQUIRING, FULL, RELEASING, Instruction
from backsaw.prover.habits import Habits
from backsaw.prover.image import THREAD_POINTER, Image, Relocation
from backsaw.prover.isa import powerpc_floats
from backsaw.prover.isa.model import (
    Action,
    Convention,
    Driver,
    Isa,
    call,
    fence,
    field_of,
    high_half,
    require_reach,
    trap,
    words,
)
from backsaw.prover.results import Undecided
from backsaw.prover.state import Place, State
from backsaw.prover.terms import FALSE, Term, choose, constant, join, reverse, signed, split, variable

_FENCES = {
    0x7C0004AC: ("sync", FULL),
    0x7C2004AC: ("lwsync", ACQUIRING | RELEASING),
    0x7C0006AC: ("eieio", frozenset({"ww"})),
}
_ISYNC = 0x4C00012C
# SLEIGH leaves some of these opaque, and has the others wrong on a little-endian machine.
_REVERSED = {790: ("lhbrx", 2), 534: ("lwbrx", 4), 532: ("ldbrx", 8)}
_REVERSED |= {918: ("sthbrx", 2), 662: ("stwbrx", 4), 660: ("stdbrx", 8)}
_DIVISIONS = {491: ("sdiv", 32), 459: ("udiv", 32), 489: ("sdiv", 64), 457: ("udiv", 64)}
_UPPER_PRODUCTS = (75, 11)
_SPECIAL_MOVES = (339, 467)
_LINK_AND_COUNT = (0x100, 0x120)
# By extended opcode, with the size.
_LOADS = {52: ("lbarx", 1), 116: ("lharx", 2), 20: ("lwarx", 4), 84: ("ldarx", 8), 276: ("lqarx", 16)}
_STORES = {694: ("stbcx.", 1), 726: ("sthcx.", 2), 150: ("stwcx.", 4), 214: ("stdcx.", 8), 182: ("stqcx.", 16)}

# For each relocation: what it is relative to, and which part of the value it takes.
_RELOCATIONS = {
    1: ("", "word"),
    4: ("", "low"),
    6: ("", "high"),
    10: ("place", "branch"),
    14: ("got", "short"),
    15: ("got", "low"),
    17: ("got", "high"),
    18: ("place", "branch"),
    23: ("place", "branch"),
    26: ("place", "word"),
    38: ("", "doubleword"),
    44: ("place", "doubleword"),
    47: ("toc", "short"),
    48: ("toc", "low"),
    50: ("toc", "high"),
    57: ("", "aligned low"),
    59: ("got", "aligned low"),
    63: ("toc", "aligned short"),
    64: ("toc", "aligned low"),
    70: ("thread", "low"),
    72: ("thread", "high"),
    87: ("thread got", "aligned short"),
    88: ("thread got", "aligned low"),
    90: ("thread got", "high"),
    96: ("thread", "aligned low"),
    250: ("place", "low"),
    252: ("place", "high"),
}
_FIELDS = {"word": (4, -1), "doubleword": (8, -1), "low": (2, -1), "high": (2, -1), "aligned low": (2, -4)}
_FIELDS |= {"short": (2, -1), "aligned short": (2, -4), "branch": (4, 0x3FFFFFC)}
_PLTREL24, _TLS_HINT = 18, 67
_NOP, _TRAP, _BCTRL, _BLRL = 0x60000000, 0x7FE00008, 0x4E800421, 0x4E800021
_READS_PC = (0x48000005, 0x48000009)  # bl to the next instruction, or over one word
_TOC_SLOT = 24


class PowerPc(Isa):
    stack_pointer = "r1"
    link_register = "LR"
    special = ("LR", "CTR")
    call_relocations = frozenset({10, 18, 23, 116})
    tested = words("""
        add add. addc addc. adde adde. addi addic addic. addis addme addme. addze addze. and and. andc andc. andi.
        andis. b bctr beq beqlr bge bgelr bgt bgtlr bl ble blelr blr blt bltlr bne bnelr cmpb cmpd cmpdi cmpld cmpldi
        cmplw cmplwi cmpw cmpwi cntlzd cntlzd. cntlzw cntlzw. crand crandc creqv crnand crnor cror crorc crxor divd
        divdu divw divwu eieio eqv eqv. extsb extsb. extsh extsh. extsw extsw. iseleq iselgt isellt isync lbarx lbz lbzu
        lbzx ld ldarx ldbrx ldu ldx lha lharx lhau lhax lhbrx lhz lhzu lhzx li lis lmw lq lqarx lwa lwarx lwax lwbrx
        lwsync lwz lwzu lwzx mcrf mfcr mfocrf mfspr mtcrf mtocrf mtspr mulhd mulhdu mulhw mulhwu mulld mulld. mulli
        mullw mullw. nand nand. neg neg. nor nor. or or. orc orc. ori oris popcntd popcntw rldcl rldcr rldic rldic.
        rldicl rldicl. rldicr rldicr. rldimi rlwimi rlwimi. rlwinm rlwinm. rlwnm rlwnm. sld sld. slw slw. srad srad.
        sradi sradi. sraw sraw. srawi srawi. srd srd. srw srw. stb stbcx. stbu stbx std stdbrx stdcx. stdu stdx sth
        sthbrx sthcx. sthu sthx stmw stq stqcx. stw stwbrx stwcx. stwu stwx subf subf. subfc subfc. subfe subfe. subfic
        subfme subfme. subfze subfze. subi subic subic. subis sync xor xor. xori xoris
    """)
    tested |= powerpc_floats.MNEMONICS | words("""
        bctrl bdnz bdnzlr bdz bdzlr blrl bns bnslr bso bsolr dcbt dcbtst iselso lbzux ldux lhaux lhzux lwaux lwzux stbux
        stdux sthux stwux
    """)

    def __init__(self, image: Image) -> None:
        super().__init__(image)
        is_wide, is_little = self.bits == 64, self.byteorder == "little"
        self.architectures = f"(powerpc|ppc){'64' if is_wide else '(32)?'}{'le' * is_little}"
        self.triple = f"powerpc{'64' * is_wide}{'le' * is_little}-linux-musl"
        self.language = f"PowerPC:{'LE' if is_little else 'BE'}:{'64:A2ALT' if is_wide else '32:default'}"
        self.refusal = "the ELFv1 ABI" if is_wide and not is_little and image.flags & 3 != 2 else ""
        self.numbered = [f"r{n}" for n in range(32)]
        self.flags = {f"cr{n}": 4 for n in range(8)} | {"xer_so": 1, "xer_ov": 1, "xer_ca": 1}
        arguments, saved = self.numbered[3:11], ["r2", *self.numbered[13:], "cr2", "cr3", "cr4"]
        if is_wide:
            self.convention = Convention("elfv2", arguments, arguments[:4], saved, 16, 32, range(8, 24), red_zone=288)
        else:
            self.convention = Convention("system v", arguments, arguments, saved, 16, 8, range(4, 8))
        self.habits = Habits(widens_singles=True, unsigned_words="unsigned long" if is_wide else "biased")
        self.floats = {f"f{n}": 64 for n in range(32)}
        self.convention = replace(self.convention, float_bits=64, saved_floats={f"f{n}": 64 for n in range(14, 32)})
        # Where each function that sets up r2 has its local entry point; 0 if it leaves r2 alone.
        self._local_entries = {
            each.address: 1 << (each.other >> 5) & ~1
            for each in sorted(image.functions.values(), key=lambda each: each.other)
            if is_wide
        }
        self._table_bases: dict[int, int] = {}  # what r30 must hold at each call through the secure PLT
        self.driver = Driver(
            f"qemu-ppc{'64' * is_wide}{'le' * is_little}",
            base=11,
            callee=12,
            set_base=lambda value: [0x3D600000 | value >> 16, 0x616B0000 | value & 0xFFFF],
            load=lambda register, offset: [(0xE80B0000 if is_wide else 0x800B0000) | register << 21 | offset],
            store=lambda register, offset: [(0xF80B0000 if is_wide else 0x900B0000) | register << 21 | offset],
            call=[0x7D8903A6, 0x4E800421],
            system_call=0x44000002,
            system_registers=("r0", "r3", "r4", "r5"),
            write=4,
            exit=1,
        )

    lacking_order = staticmethod(mappings.either_fence)

    def entry_registers(self, image: Image, address: int) -> dict[Place, Term]:
        registers = super().entry_registers(image, address)
        registers["r13" if self.bits == 64 else "r2"] = constant(THREAD_POINTER, self.bits)
        if self._local_entries.get(address):  # so that the global and the local entry point do the same
            registers |= {"r12": constant(address, 64), "r2": constant(image.table_pointer, 64)}
        return registers

    def with_features(self, features: list[str]) -> Isa:
        if {"-hard-float", "+spe"}.isdisjoint(features):
            return self
        twin = copy(self)
        twin.convention = replace(self.convention, float_bits=0)
        return twin

    def jump_through(self, pointer: Term) -> Term:
        return pointer & -4

    def call_duties(self, state: State, instruction: Instruction, callee: Term) -> list[tuple[Term, str]]:
        image = state.setting.image
        if self.bits == 32:
            base = self._table_bases.get(instruction.address)
            return [(state["r30"].eq(base), "r30 may not point into .got2")] if base else []
        if instruction.mnemonic not in ("b", "bl"):
            is_call = constant(instruction.is_call, 1)
            return [
                (self.jump_through(state["r12"]).eq(callee), "r12 may not hold the callee"),
                (is_call, "r2 may change"),
            ]
        if self._local_entries.get(callee.number) == 0:
            return []
        duties = [(state["r2"].eq(image.table_pointer), "r2 may not hold the TOC pointer")]
        if self._local_entries.get(callee.number, 2) == 2:
            has_room = instruction.is_call and image.read(instruction.next, 4) == _NOP
            duties.append((constant(has_room, 1), "no nop follows, where the linker could restore r2"))
        return duties

    def after_call(self, state: State, instruction: Instruction, callee: Term) -> None:
        if self.bits == 64 and instruction.mnemonic not in ("b", "bl"):
            state.values["r2"] = state.unpredictable(64, "r2")
        elif self.bits == 64 and callee.number not in self._local_entries:  # the linker may go through a stub
            slot = state["r1"] + _TOC_SLOT
            state.store(slot, choose(state.unpredictable(1, "stub"), state["r2"], state.load(slot, 8)))

    def likely_callee(self, image: Image, instruction: Instruction) -> int | None:
        word = image.read(instruction.address, 4)
        return instruction.address + signed(word & -4, 26) if word >> 26 == 18 else None

    def shift_bits(self, bits: int) -> int:
        return super().shift_bits(bits) + 1

    def in_float_register(self, value: Term) -> Term:
        return powerpc_floats.widened(value)

    def _system(self, word: int, address: int, is_linked: bool) -> Instruction | None:
        """Calls, traps and prefetches."""
        if word in (_BCTRL, _BLRL):
            name, register = ("bctrl", "CTR") if word == _BCTRL else ("blrl", "LR")
            return call(address, 4, name, "LR", address + 4, lambda state: state[register] & -4)
        if word & 0xFC000003 == 0x48000001 and (is_linked or word not in _READS_PC):
            target = constant(address + signed(word & -4, 26), self.bits)
            return call(address, 4, f"bl {target.number:#x}", "LR", address + 4, lambda _: target)
        if hint := {0x7C00022C: "dcbt", 0x7C0001EC: "dcbtst"}.get(word & 0xFC0007FF):
            return Instruction(address, 4, hint, hint, lambda state: None)
        return trap(address, "trap") if word == _TRAP else None

    def _check_global_entry(self, image: Image, address: int, instruction: Instruction) -> None:
        """It must only set r2 from r12, which a caller at the local entry point does not give."""
        if size := self._local_entries.get(address):
            opcodes = [image.read(address + at, 4) >> 16 for at in (0, 4)]
            high, low = (signed(image.fetch(address + at, 4), 16) for at in (0, 4))
            if size != 8 or opcodes != [0x3C4C, 0x3842] or address + (high << 16) + low != image.table_pointer:
                raise Undecided("the global entry point is not the usual one")

            def run(state: State, action: Action = instruction.action) -> None:
                action(state)
                state["r12"] = variable("r12", 64)

            instruction.action = run

    def decode_any(self, image: Image, address: int) -> list[Instruction]:
        instruction = self._decode_one(image, address)
        self._check_global_entry(image, address, instruction)
        return [instruction]

    def _decode_one(self, image: Image, address: int) -> Instruction:
        if added := self.decode_added(image, address):
            return added
        word = image.fetch(address, 4)
        opcode, extended = word >> 26, field_of(word, 1, 10)
        if special := self._system(word, address, address in image.callees) or powerpc_floats.decode(
            word, address, self.bits
        ):
            return special
        if word in _FENCES:
            return fence(address, *_FENCES[word])
        if word == _ISYNC:
            return Instruction(address, 4, "isync", "isync", State.flush_pipeline, "fence")
        if opcode == 31 and (extended in _LOADS or (extended in _STORES and word & 1)):
            return self._exclusive(word, address, *(_LOADS.get(extended) or _STORES[extended]))
        if opcode == 31 and extended in _REVERSED:
            return self._reversed(word, address, *_REVERSED[extended])
        if opcode == 56 or (opcode == 62 and word & 3 == 2):
            return self._quadword(word, address)
        if opcode == 31 and extended in _SPECIAL_MOVES and field_of(word, 11, 10) not in _LINK_AND_COUNT:
            raise Undecided("of the special registers, only LR and CTR are supported")
        instruction = self.lift(word.to_bytes(4, self.byteorder), address).instruction(address, 4)
        if opcode == 31 and (extended in _DIVISIONS or extended in _UPPER_PRODUCTS):
            instruction.action = self._long_operation(word, extended)
        if instruction.mnemonic == "sradi.":
            instruction.action = _recording(instruction.action, f"r{field_of(word, 16, 5)}")
        return instruction

    def _long_operation(self, word: int, extended: int) -> Action:
        """One on words leaves the upper half of its result undefined, which SLEIGH does not say."""
        result, first, second = (f"r{field_of(word, low, 5)}" for low in (21, 16, 11))
        op, bits = _DIVISIONS.get(extended, ("", 32))
        extend = Term.sext if extended == _UPPER_PRODUCTS[0] else Term.zext

        def run(state: State) -> None:
            a, b = state[first].zext(bits), state[second].zext(bits)
            value = state.divide(op, a, b) if op else (extend(a, 64) * extend(b, 64)).extract(32, 32)
            state[result] = value if bits == self.bits else join([value, state.unpredictable(32, "upper half")])

        return run

    def _data_registers(self, word: int, size: int) -> list[str]:
        """From the least significant."""
        number = field_of(word, 21, 5)
        if (size > 4 and self.bits == 32) or (size == 16 and number & 1):
            raise Undecided(f"the instruction {word:#x} is not valid")
        return [f"r{number + 1}", f"r{number}"] if size == 16 else [f"r{number}"]

    def _set(self, state: State, registers: list[str], value: Term) -> None:
        for register, part in zip(registers, split(value.zext(self.bits * len(registers)), self.bits), strict=True):
            state[register] = part

    def _exclusive(self, word: int, address: int, name: str, size: int) -> Instruction:
        data, (operands, pointer) = self._data_registers(word, size), _indexed(word)
        text = f"{name} {data[-1]},{operands}"

        def load(state: State) -> None:
            self._set(state, data, state.load_linked(pointer(state), size))

        def store(state: State) -> None:
            value = join(state[register] for register in data).zext(8 * size)
            state["cr0"] = state["xer_so"] | 2 * state.store_conditional(pointer(state), value)

        if name.startswith("l"):
            return Instruction(address, 4, name, text, load, "load-linked")
        return Instruction(address, 4, name, text, store, "store-conditional")

    def _reversed(self, word: int, address: int, name: str, size: int) -> Instruction:
        (data,), (operands, pointer) = self._data_registers(word, size), _indexed(word)

        def run(state: State) -> None:
            if name.startswith("l"):
                state[data] = reverse(state.load(pointer(state), size), 8).zext(self.bits)
            else:
                state.store(pointer(state), reverse(state[data].zext(8 * size), 8))

        return Instruction(address, 4, name, f"{name} {data},{operands}", run)

    def _quadword(self, word: int, address: int) -> Instruction:
        """One indivisible access, where SLEIGH has two."""
        name, offset = ("lq", signed(word, 16) & -16) if word >> 26 == 56 else ("stq", signed(word, 16) & -4)
        data, base = self._data_registers(word, 16), field_of(word, 16, 5)

        def run(state: State) -> None:
            pointer = constant(offset, 64) + (state[f"r{base}"] if base else 0)
            if name == "lq":
                self._set(state, data, state.load(pointer, 16))
            else:
                state.store(pointer, join(state[register] for register in data))

        return Instruction(address, 4, name, f"{name} {data[-1]},{offset}(r{base})", run)

    def addend(self, image: Image, relocation: Relocation, index: int) -> int:
        return 0 if relocation.kind == _PLTREL24 else relocation.addend or 0

    def relocate(self, image: Image, relocation: Relocation, index: int) -> bool:
        if relocation.kind not in _RELOCATIONS:
            return relocation.kind == _TLS_HINT
        if relocation.kind == _PLTREL24 and relocation.addend:
            self._table_bases[relocation.place] = image.sections.get(".got2", 0) + relocation.addend
        origin, part = _RELOCATIONS[relocation.kind]
        is_table = relocation.symbol.name in (".TOC.", "_GLOBAL_OFFSET_TABLE_")
        value = (image.table_pointer if is_table else relocation.symbol.address) + self.addend(image, relocation, index)
        value -= THREAD_POINTER * origin.startswith("thread")
        if origin.endswith("got"):
            value = image.table_entry(value)
        value -= {"": 0, "thread": 0, "place": relocation.place}.get(origin, image.table_pointer)
        size, mask = _FIELDS[part]
        reach = 26 if part == "branch" else 16 if part.endswith("short") else 64
        require_reach(value == signed(value, reach) and not value & ~mask & 3)
        image.patch(relocation.place, size, high_half(value) if part == "high" else value, mask)
        return True


def _indexed(word: int) -> tuple[str, Callable[[State], Term]]:
    """An indexed address, as text and as a value."""
    base, index = field_of(word, 16, 5), f"r{field_of(word, 11, 5)}"
    return f"{f'r{base}' if base else 0},{index}", lambda state: state[index] + (state[f"r{base}"] if base else 0)


def _recording(action: Action, result: str) -> Action:
    """For an instruction whose p-code does not set cr0 from its result."""

    def run(state: State) -> None:
        action(state)
        value = state[result]
        state["cr0"] = state["xer_so"] | join([FALSE, value.eq(0), (~value).slt(-1), value.slt(0)]).zext(8)

    return run
