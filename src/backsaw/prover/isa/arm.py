"""Little-endian ARM: A32, Thumb-2 and Thumb-1, with ARMv8's acquiring loads and releasing stores.

Conditions are applied here, to instructions that SLEIGH sees as unconditional. It keeps the state of IT blocks by
address, which would make decoding depend on what was decoded before.
"""

from __future__ import annotations

from copy import copy

from backsaw.prover import mappings
from backsaw.prover.events import FULL, Instruction, Role
from backsaw.prover.habits import Habits
from backsaw.prover.image import THREAD_POINTER, Image, Relocation
from backsaw.prover.isa import arm_floats
from backsaw.prover.isa.arm_common import ALWAYS, CONDITION_NAMES, FLAGS, barrier, condition_holds
from backsaw.prover.isa.arm_corrections import REGISTERS, is_thumb_logical, register_at, saturating, thumb_logical
from backsaw.prover.isa.model import Action, Convention, Driver, Isa, Limits, fence, field_of, trap, words
from backsaw.prover.results import Undecided
from backsaw.prover.state import Fault, Place, State
from backsaw.prover.terms import FALSE, TRUE, Term, concat, constant, join, signed, split, variable

_SUFFIXES = {1: "b", 2: "h", 4: "", 8: "d"}

_ABS32, _REL32, _BASE_PREL, _GOT_BREL, _V4BX, _GOT_PREL = 2, 3, 25, 26, 40, 96
_TLS_IE32, _TLS_LE32, _TARGET1 = 107, 108, 38
_A32_BRANCHES, _THUMB_BRANCHES = (1, 27, 28, 29), (10, 30, 51)
_READ_TP = "__aeabi_read_tp"
_VFP_ARGUMENTS = 28  # a build attribute
_MOVES = range(43, 51)  # movw and movt in turn: absolute then relative, A32 then Thumb


class Arm(Isa):
    architectures = "(arm|thumb)(v[0-9].*)?(?<!eb)"
    triple = "armv7-linux-gnueabi"
    language = "ARM:LE:32:v8"
    stack_pointer = "sp"
    link_register = "lr"
    instruction_alignment = 1
    limits = Limits(span=128)
    call_relocations = frozenset(_A32_BRANCHES + _THUMB_BRANCHES)
    habits = Habits(fuses=False)
    tested = words("""
        adc adcs add adds addw adr and ands asr asrs b bcc bcs beq bfc bfi bge bgt bhi bic bics ble bls blt bmi bne bpl
        bvc bvs bx cbnz cbz clrex clz cmn cmp cpy dmb dsb eor eors isb it lda ldab ldaex ldaexb ldaexd ldaexh ldah ldm
        ldmdb ldmia ldmib ldr ldrb ldrd ldrex ldrexb ldrexd ldrexh ldrh ldrsb ldrsh lsl lsls lsr lsrs mcr mla mls mov
        movs movt movw mul muls mvn mvns nop orn orns orr orrs pkhbt pkhtb pop push qadd qadd16 qadd8 qsub qsub16 qsub8
        rbit rev rev16 revsh ror rors rrx rrxs rsb rsbs rsc rscs sbc sbcs sbfx sdiv smlal smull ssat stl stlb stlex
        stlexb stlexd stlexh stlh stm stmdb stmia stmib str strb strd strex strexb strexd strexh strh sub subs subw
        sxtab sxtah sxtb sxth tbb teq tst ubfx udiv umaal umlal umull uqadd16 uqadd8 uqsub16 uqsub8 usat uxtab uxtah
        uxtb uxth
    """)
    tested |= arm_floats.MNEMONICS | words("bl blx mrc pld smlabb smmla smmul smulbb tbh")

    def __init__(self, image: Image) -> None:
        super().__init__(image)
        self.refusal = "big-endian ARM" if self.byteorder == "big" else ""
        self.numbered = REGISTERS
        self.flags = dict.fromkeys((*FLAGS, "TB"), 1)
        self.floats = arm_floats.REGISTERS
        self.stale_registers = {f"tmp{flag}": flag for flag in FLAGS} | {"shift_carry": "CY"}
        arguments = self.numbered[:4]
        self.convention = Convention(
            "aapcs",
            arguments,
            arguments,
            self.numbered[4:12],
            stack_alignment=8,
            float_bits=64 * (_attributes(image.attributes.get(".ARM.attributes", b"")).get(_VFP_ARGUMENTS) == 1),
            saved_floats={f"d{number}": 64 for number in range(8, 16)},
        )
        self.driver = Driver(
            "qemu-arm",
            base=12,
            callee=14,
            set_base=lambda value: [0xE300C000 | _a32_immediate(value), 0xE340C000 | _a32_immediate(value >> 16)],
            load=lambda register, offset: [0xE59C0000 | register << 12 | offset],
            store=lambda register, offset: [0xE58C0000 | register << 12 | offset],
            call=[0xE12FFF3E],
            system_call=0xEF000000,
            system_registers=("r7", "r0", "r1", "r2"),
            write=4,
            exit=1,
        )

    lacking_order = staticmethod(mappings.trailing_fence)

    def for_function(self, address: int) -> tuple[Isa, int]:
        if not address & 1:
            return self, address
        thumb = copy(self)
        thumb.is_thumb, thumb.language = True, "ARM:LE:32:v8T"
        return thumb, address - 1

    def entry_registers(self, image: Image, address: int) -> dict[Place, Term]:
        mode: dict[Place, Term] = {"TB": constant(self.is_thumb, 8), "lr": variable("lr", 32) ^ self.is_thumb}
        return super().entry_registers(image, address) | mode

    def destination(self, state: State, target: Term) -> Term:
        return target | (state["TB"] ^ self.is_thumb).zext(32)

    def callee(self, state: State, target: Term) -> Term:
        return concat(target.extract(1, 31), state["TB"].bit(0))

    def link_value(self, address: int) -> int:
        return address | self.is_thumb

    def after_call(self, state: State, instruction: Instruction, callee: Term) -> None:
        self.after_table_jump(state)

    def after_table_jump(self, state: State) -> None:
        state.values["TB"] = constant(self.is_thumb, 8)

    def likely_callee(self, image: Image, instruction: Instruction) -> int | None:
        found = self._direct_branch(image, instruction.address) if instruction.size == 4 else None
        return found[1] if found else None

    def shift_bits(self, bits: int) -> int:
        return 8

    def _direct_branch(self, image: Image, address: int) -> tuple[str, int, int] | None:
        """The name, the function pointer and the condition of one that links, or that the linker completes.

        The linker changes the instruction set to suit the symbol, through a veneer if it must."""
        found = _branch_of(image.read(address, 4), self.is_thumb)
        if found is None or (found[0] == "b" and address not in image.callees):
            return None
        name, offset, condition = found
        pc = address + (4 if self.is_thumb else 8)
        own = (pc & -4 if name == "blx" else pc) + offset | (self.is_thumb ^ (name == "blx"))
        return name, image.callees.get(address, own), condition

    def _direct(self, image: Image, address: int, name: str, pointer: int) -> Instruction:
        """The routine that reads the thread pointer keeps most registers, so it is taken for an instruction."""
        if name == "b" or image.calls.get(address) != _READ_TP or image.holds(pointer):
            return self._jump(address, 4, name, pointer)

        def run(state: State) -> None:
            for place in ("r12", "lr", *FLAGS):
                state[place] = state.unpredictable(self.flags.get(place, 32), place).zext(state.peek(place).bits)
            state["r0"] = constant(THREAD_POINTER, 32)

        return Instruction(address, 4, name, f"{name} {_READ_TP}", run)

    def _jump(self, address: int, size: int, name: str, to: int | str) -> Instruction:
        """To a function pointer, or through a register."""
        links = name.startswith("bl")

        def run(state: State) -> None:
            pointer = state[to] if isinstance(to, str) else constant(to, 32)
            state.jumps.append((TRUE, concat(pointer.extract(1, 31), FALSE)))
            state["TB"] = pointer.bit(0).zext(8)
            if links:
                state["lr"] = constant(self.link_value(address + size), 32)

        text = f"{name} {to if isinstance(to, str) else hex(to)}"
        return Instruction(address, size, name, text, run, branches=True, falls_through=links, is_call=links)

    def decode_any(self, image: Image, address: int) -> list[Instruction]:
        if not self.is_thumb:
            word = image.fetch(address, 4)
            condition = word >> 28
            if direct := self._direct_branch(image, address):
                return [_conditional(self._direct(image, address, *direct[:2]), condition)]
            if word & 0xFFF000F0 == 0xE7F000F0:
                return [trap(address, "udf")]
            unconditional = word & 0xFFFFFFF | max(condition, ALWAYS) << 28
            if added := self.decode_added(image, address):  # its declaration accounts for the top bits
                return [added]
            added = self.decode_added(image, address, unconditional.to_bytes(4, "little"))
            return [_conditional(added or self._a32(unconditional, address), condition)]
        word = image.fetch(address, 2)
        if word >> 8 != 0xBF or not word & 15:
            return [self._thumb(image, address)]
        block, conditions = [Instruction(address, 2, "it", "it", lambda state: None)], word & 0xFF
        while conditions & 15:
            instruction = self._thumb(image, block[-1].next)
            if instruction.size == 2 and instruction.is_added:
                instruction.action = _without_flags(instruction.action)
            elif instruction.size == 2 and instruction.mnemonic not in ("cmp", "cmn", "tst"):
                instruction.action = _keeping_flags(instruction.action)
                instruction.text = instruction.text.replace("s ", " ", 1)
            block.append(_conditional(instruction, conditions >> 4))
            conditions = conditions & 0xE0 | conditions << 1 & 0x1F
        return block

    def _a32(self, word: int, address: int) -> Instruction:
        if common := self._coprocessor(word, address, address + 8):
            return common
        if word & ~0x2F == 0xE12FFF10 and word & 15 != 15:
            return self._jump(address, 4, "blx" if word & 0x20 else "bx", REGISTERS[word & 15])
        if word & 0xFF30F000 == 0xF510F000:
            return _preload(address)
        if word >> 8 == 0xF57FF0:
            return barrier(address, field_of(word, 4, 4), word & 15, clear=1)
        if word & 0xFFFF0FFF == 0xEE070FBA:
            return fence(address, "mcr p15,0,c7,c10,5", FULL)
        if word & 0xFF800CF0 == 0xE1800C90 and field_of(word, 8, 2) != 1:
            is_load, size = bool(word >> 20 & 1), (4, 8, 1, 2)[field_of(word, 21, 2)]
            data, status = field_of(word, 12 if is_load else 0, 4), field_of(word, 12, 4)
            if size == 8 and data & 1:
                raise Undecided("a doubleword exclusive access starts at an odd register")
            access = _Ordered(is_load, size, is_exclusive=bool(word & 0x200), is_ordered=not word & 0x100)
            return access.instruction(address, field_of(word, 16, 4), 0, [data, data + 1], status)
        return self._lifted(word.to_bytes(4, "little"), address)

    def _coprocessor(self, word: int, address: int, pc: int) -> Instruction | None:
        if word & ~0xF000 != 0xEE1D0F70:
            return arm_floats.decode(word, address, pc) if arm_floats.is_vfp(word) else None
        result = register_at(word, 12)

        def run(state: State) -> None:
            state[result] = constant(THREAD_POINTER, 32)

        return Instruction(address, 4, "mrc", f"mrc p15,0,{result},c13,c0,3", run)

    def _thumb(self, image: Image, address: int) -> Instruction:
        if added := self.decode_added(image, address):
            return added
        first = image.fetch(address, 2)
        if first >> 8 == 0xDE:
            return trap(address, "udf", 2)
        if first & 0xFF07 == 0x4700 and field_of(first, 3, 4) != 15:
            return self._jump(address, 2, "blx" if first & 0x80 else "bx", register_at(first, 3))
        if first < 0xE800:
            return self._lifted(first.to_bytes(2, "little"), address)
        second = image.fetch(address + 2, 2)
        if direct := self._direct_branch(image, address):
            return _conditional(self._direct(image, address, *direct[:2]), direct[2])
        if common := self._coprocessor(first << 16 | second, address, address + 4 & -4):
            return common
        if first & 0xFFD0 == 0xF890 and second >> 12 == 15:
            return _preload(address)
        is_load, base, data = bool(first & 0x10), first & 15, [second >> 12, field_of(second, 8, 4)]
        if first == 0xF3BF and second >> 8 == 0x8F:
            return barrier(address, field_of(second, 4, 4), second & 15, clear=2)
        if first & 0xFFE0 == 0xE840:
            return _Ordered(is_load, 4, True, False).instruction(address, base, 4 * (second & 0xFF), data, data[1])
        if first & 0xFFE0 == 0xE8C0 and second & 0xC0:
            access = _Ordered(is_load, 1 << field_of(second, 4, 2), bool(second & 0x40), bool(second & 0x80))
            return access.instruction(address, base, 0, data, second & 15)
        return self._lifted((first | second << 16).to_bytes(4, "little"), address)

    def _lifted(self, code: bytes, address: int) -> Instruction:
        instruction = self.lift(code, address).instruction(address, len(code))
        instruction.mnemonic = instruction.mnemonic.removesuffix(".w")
        word = int.from_bytes(code, "little")
        if instruction.mnemonic.startswith(("q", "uq", "ssat", "usat")):
            instruction.action = saturating(instruction.mnemonic, word, self.is_thumb)
        elif self.is_thumb and is_thumb_logical(word):
            instruction.action = thumb_logical(word)
        return instruction

    def addend(self, image: Image, relocation: Relocation, index: int) -> int:
        if relocation.kind not in self.call_relocations:
            return signed(image.read(relocation.place, 4), 32) if relocation.kind in (_ABS32, _TARGET1) else 0
        is_thumb = relocation.kind in _THUMB_BRANCHES
        found = _branch_of(image.read(relocation.place, 4), is_thumb)
        if not found or found[1] != (-4 if is_thumb else -8) or not relocation.symbol.name:
            raise Undecided("a branch that the linker completes does not go to a symbol")
        return 0

    def relocate(self, image: Image, relocation: Relocation, index: int) -> bool:
        kind, place, value = relocation.kind, relocation.place, relocation.symbol.address
        if kind in self.call_relocations:
            return True
        if kind in (_TLS_IE32, _TLS_LE32):
            kind, value = _GOT_PREL if kind == _TLS_IE32 else _ABS32, value - THREAD_POINTER
        if kind in _MOVES:
            _relocate_move(image, place, value, kind - _MOVES.start)
            return True
        if relocation.symbol.name == "_GLOBAL_OFFSET_TABLE_":
            value = image.table_pointer
        if kind in (_GOT_BREL, _GOT_PREL):
            value = image.table_entry(value)
        origins = {
            _ABS32: 0,
            _TARGET1: 0,
            _REL32: place,
            _BASE_PREL: place,
            _GOT_PREL: place,
            _GOT_BREL: image.table_pointer,
        }
        if kind in origins:
            image.patch(place, 4, image.read(place, 4) + value - origins[kind])
        return kind in origins or kind == _V4BX


class _Ordered:
    """A load or store that is exclusive, or acquires or releases, or both."""

    def __init__(self, is_load: bool, size: int, is_exclusive: bool, is_ordered: bool) -> None:
        self.is_load = is_load
        self.size = size
        self.is_exclusive = is_exclusive
        self.is_ordered = is_ordered

    def instruction(self, address: int, base: int, offset: int, data: list[int], status: int) -> Instruction:
        data = data[: 1 + (self.size == 8)]
        has_status = self.is_exclusive and not self.is_load
        name = ("str", "stl", "ldr", "lda")[2 * self.is_load + self.is_ordered] + "ex" * self.is_exclusive
        name += _SUFFIXES[self.size]
        operands = [status] * has_status + data
        if max(*operands, base) == 15:
            raise Undecided(f"{name} names the program counter")
        names = [REGISTERS[number] for number in (*operands, base)]
        registers = names[has_status:-1]

        def load(state: State) -> None:
            read = state.load_linked if self.is_exclusive else state.load
            value = read(state[names[-1]] + offset, self.size, self.is_ordered)
            for register, part in zip(registers, split(value.zext(32 * len(data)), 32), strict=True):
                state[register] = part

        def store(state: State) -> None:
            pointer, value = state[names[-1]] + offset, join(state[name] for name in registers).zext(8 * self.size)
            if not has_status:
                state.store(pointer, value, self.is_ordered)
            elif names[0] in names[1:]:
                raise Fault("atomicity", "a store-exclusive's status register is also an operand", state.instruction)
            else:
                state[names[0]] = constant(not state.store_conditional(pointer, value, release=self.is_ordered), 32)

        role: Role = "plain" if not self.is_exclusive else "load-linked" if self.is_load else "store-conditional"
        text = f"{name} {','.join(names[:-1])},[{names[-1]}{f',#{offset}' if offset else ''}]"
        return Instruction(address, 4, name, text, load if self.is_load else store, role)


def _branch_of(word: int, is_thumb: bool) -> tuple[str, int, int] | None:
    """The name, the offset and the condition of a direct branch of 32 bits."""
    if not is_thumb:
        if field_of(word, 25, 3) != 5:
            return None
        if word >> 28 == 15:
            return "blx", 4 * signed(word, 24) + (word >> 23 & 2), ALWAYS
        return "bl" if word >> 24 & 1 else "b", 4 * signed(word, 24), word >> 28
    if word & 0x8000F800 != 0x8000F000:
        return None
    sign, first, second, low = word >> 10 & 1, word >> 29 & 1, word >> 27 & 1, field_of(word, 16, 11) << 1
    if word & 0x50000000:
        top = sign << 2 | (first ^ sign ^ 1) << 1 | second ^ sign ^ 1
        name = "b" if not word >> 30 & 1 else "bl" if word >> 28 & 1 else "blx"
        return None if name == "blx" and low & 2 else (name, signed(top << 22 | (word & 0x3FF) << 12 | low, 25), ALWAYS)
    offset, condition = signed(sign << 20 | second << 19 | first << 18 | (word & 63) << 12 | low, 21), word >> 6 & 15
    return ("b", offset, condition) if condition < ALWAYS else None


def _preload(address: int) -> Instruction:
    return Instruction(address, 4, "pld", "pld", lambda state: None)


def _attributes(section: bytes) -> dict[int, int]:
    """The numbers among the build attributes of the whole file."""
    rest, found = section.partition(b"aeabi\0\1")[2], {}
    rest = rest[4 : int.from_bytes(rest[:4], "little") - 1]
    while len(rest) > 1:
        if rest[0] in (4, 5, 32) or (rest[0] > 32 and rest[0] & 1):
            rest = rest[1 + (rest[0] == 32) :].partition(b"\0")[2]
        else:
            found[rest[0]], rest = rest[1], rest[2:]
    return found


def _conditional(instruction: Instruction, condition: int) -> Instruction:
    if condition < ALWAYS:
        name, space, operands = instruction.text.partition(" ")
        instruction.text = name.removesuffix(".w") + CONDITION_NAMES[condition] + space + operands
        instruction.predicate = lambda state: condition_holds(state, condition)
    return instruction


def _keeping_flags(action: Action) -> Action:
    def run(state: State) -> None:
        flags = [state.values[flag] for flag in FLAGS]
        action(state)
        state.values.update(zip(FLAGS, flags, strict=True))
        state.written.difference_update(FLAGS)

    return run


def _without_flags(action: Action) -> Action:
    def run(state: State) -> None:
        action(state)
        if not state.written.isdisjoint(FLAGS):
            raise Undecided(f"nothing says whether `{state.instruction.mnemonic}` sets the flags in an IT block")

    return run


def _a32_immediate(value: int) -> int:
    return field_of(value, 12, 4) << 16 | value & 0xFFF


def _relocate_move(image: Image, place: int, value: int, variant: int) -> None:
    # Each field: its lowest bit in the immediate and in the instruction, and its width.
    fields = [(0, 16, 8), (8, 28, 3), (11, 10, 1), (12, 0, 4)] if variant & 4 else [(0, 0, 12), (12, 16, 4)]
    word = image.read(place, 4)
    value += signed(sum(field_of(word, at, bits) << low for low, at, bits in fields), 16) - (
        place if variant & 2 else 0
    )
    for low, at, bits in fields:
        image.patch(place, 4, value >> 16 * (variant & 1) + low << at, (1 << bits) - 1 << at)
