"""Little-endian AArch64 with LSE, LSE2, RCpc, branch target identification and signed return addresses.

SLEIGH gives vector instructions the mnemonics of integer ones, so it sees only the integer groups of encodings.
"""

from __future__ import annotations

import re
from copy import copy

from backsaw.prover import mappings
from backsaw.prover.events import Instruction
from backsaw.prover.image import CODE, THREAD_POINTER, Image, Relocation
from backsaw.prover.isa import aarch64_corrections as corrections
from backsaw.prover.isa import aarch64_floats
from backsaw.prover.isa.aarch64_memory import UPDATE_NAMES, place_of, special_access
from backsaw.prover.isa.arm_common import CONDITION_NAMES, FLAGS, barrier
from backsaw.prover.isa.model import (
    Action,
    Convention,
    Driver,
    Isa,
    Limits,
    call,
    field_of,
    require_reach,
    trap,
    unsupported,
    words,
)
from backsaw.prover.state import Fault, Place, State
from backsaw.prover.terms import FALSE, TRUE, Term, choose, concat, constant, intern, signed

_NOP, _BTI, _PACIASP, _AUTIASP, _RETAA = 0xD503201F, 0xD503241F, 0xD503233F, 0xD50323BF, 0xD65F0BFF
_KEY_B, _BTI_CALLS, _BTI_JUMPS = 0x40, 0x40, 0x80
_CALL_PADS = {_BTI | _BTI_CALLS, _BTI | _BTI_CALLS | _BTI_JUMPS, _PACIASP, _PACIASP | _KEY_B}
_JUMP_PADS = {_BTI | _BTI_JUMPS, _BTI | _BTI_CALLS | _BTI_JUMPS}
_FEATURE_1_AND = b"\0\0\0\xc0\4\0\0\0"  # a property's type and size; bit 0 of its value turns BTI on

_DATA = {257: (8, False), 258: (4, False), 260: (8, True), 261: (4, True)}  # the size, and whether it is relative
_MOVES = range(263, 270)  # each 16 bits of an address, checked and then unchecked
_LOW_BITS = {277: 0, 278: 0, 284: 1, 285: 2, 286: 3, 299: 4, 312: 3}  # how far each is scaled
_LITERALS, _ADR, _PAGES, _GOTPAGE_LO15 = (273, 309), 274, (275, 276, 311), 313
_THROUGH_TABLE = (309, 311, 312, 313)
_BRANCHES = {279: (5, 14), 280: (5, 19), 282: (0, 26), 283: (0, 26)}  # the lowest bit of the field, and its width
# What each relocation of a thread-local variable does with its offset from the thread pointer.
_TPREL_HI12 = 549
_THREAD_LOCAL = {541: 311, 542: 312, 543: 309, 544: 267, 545: 265, 546: 266, 547: 263, 548: 264, 551: 277}
_THREAD_LOCAL |= {_TPREL_HI12: _TPREL_HI12, 553: 278, 555: 284, 557: 285, 559: 286, 571: 299}


class AArch64(Isa):
    architectures = "aarch64|arm64"
    triple = "aarch64-linux-gnu"
    language = "AARCH64:LE:64:v8A"
    stack_pointer = "sp"
    link_register = "x30"
    limits = Limits(span=128, forbidden=words("br isb prfm prfum"))
    call_relocations = frozenset(_BRANCHES)
    heeds_features = True
    tested = words("""
        adc adcs add adds adr adrp and ands asr autiasp autibsp b bfm bfxil bic bics br bti casp cbnz cbz ccmn ccmp cinc
        cinv clrex cls clz cmn cmp cneg csel cset csetm csinc csinv csneg dmb dsb eon eor extr isb ldapursb ldapursh
        ldapursw ldaxp ldp ldpsw ldrsb ldrsh ldrsw ldursb ldursh ldursw ldxp lsl lsr madd mneg mov movk msub
        mul mvn neg negs ngc ngcs nop orn orr paciasp pacibsp prfm prfum rbit ret retaa retab rev rev16 rev32
        ror sbc sbcs sbfiz sbfx sdiv smaddl smnegl smsubl smulh smull stlxp stp stxp sub subs sxtb sxth sxtw tbnz
        tbz tst ubfiz ubfx udiv umaddl umnegl umsubl umulh umull uxtb uxth
    """)
    tested |= aarch64_floats.MNEMONICS | words("bl blr mrs")
    tested |= {f"b.{name}" for name in CONDITION_NAMES}
    tested |= {
        name + size
        for name in (*UPDATE_NAMES, *words("cas ldapr ldapur ldar ldaxr ldr ldur ldxr stlr stlur stlxr str stur stxr"))
        for size in ("", "b", "h")
    }

    def __init__(self, image: Image) -> None:
        super().__init__(image)
        self.refusal = "big-endian AArch64" if self.byteorder == "big" else "ILP32" if self.bits == 32 else ""
        self.numbered = [*(f"x{number}" for number in range(31)), "sp"]
        self.flags = dict.fromkeys(FLAGS, 1)
        self.floats = {f"v{number}": 128 for number in range(32)}
        arguments = self.numbered[:8]
        self.convention = Convention(
            "aapcs64",
            arguments,
            arguments,
            self.numbered[19:30],
            extends_to=32,
            truth_bits=8,
            float_bits=128,
            saved_floats={f"v{number}": 64 for number in range(8, 16)},
        )
        self.driver = Driver(
            "qemu-aarch64",
            base=17,
            callee=30,
            set_base=lambda value: [0xD2800011 | (value & 0xFFFF) << 5, 0xF2A00011 | value >> 16 << 5],
            load=lambda register, offset: [0xF9400220 | _slot(register, offset)] + [0x910003DF] * (register == 31),
            store=lambda register, offset: [0x910003FE] * (register == 31) + [0xF9000220 | _slot(register, offset)],
            call=[0xD63F03C0],
            system_call=0xD4000001,
            system_registers=("x8", "x0", "x1", "x2"),
            write=64,
            exit=93,
        )
        value = image.properties.partition(_FEATURE_1_AND)[2]
        self._is_guarded = bool(value and value[0] & 1)
        self._exported = {each.address for each in image.functions.values() if not each.is_local}
        self._entry = 0
        self._has_lse2 = False

    lacking_order = staticmethod(mappings.ordered_accesses)

    def for_function(self, address: int) -> tuple[Isa, int]:
        twin = copy(self)
        twin._entry = address
        return twin, address

    def with_features(self, features: list[str]) -> Isa:
        twin = copy(self)
        for feature in features:
            if re.fullmatch(r"[+-]lse2|\+v(8\.[4-9]|9(\.\d)?)a", feature):
                twin._has_lse2 = feature[0] == "+"
        return twin

    def entry_registers(self, image: Image, address: int) -> dict[Place, Term]:
        return super().entry_registers(image, address) | {"zero": constant(0, 64)}

    def bad_landing(self, image: Image, jump: Instruction, address: int) -> str:
        if not self._is_guarded or jump.mnemonic != "br":
            return ""
        is_like_call = field_of(image.read(jump.address, 4), 5, 5) in (16, 17)
        pads = _JUMP_PADS | _CALL_PADS if is_like_call else _JUMP_PADS
        return "" if image.read(address, 4) in pads else "the object turns BTI on, and a jump has no landing pad"

    def call_duties(self, state: State, instruction: Instruction, callee: Term) -> list[tuple[Term, str]]:
        through = field_of(state.setting.image.read(instruction.address, 4), 5, 5)
        if self._is_guarded and instruction.mnemonic == "br" and through not in (16, 17):
            return [(FALSE, "the object turns BTI on, and a tail call goes through neither x16 nor x17")]
        return []

    def likely_callee(self, image: Image, instruction: Instruction) -> int | None:
        word = image.read(instruction.address, 4)
        return instruction.address + 4 * signed(word, 26) if instruction.mnemonic == "bl" else None

    def decode_any(self, image: Image, address: int) -> list[Instruction]:
        word = image.fetch(address, 4)
        instruction = self.decode_added(image, address) or self._standard(word, address)
        if self._is_guarded and address == self._entry and address in self._exported and word not in _CALL_PADS:
            instruction.action = _faulting("the object turns BTI on, and the function has no landing pad")
        return [instruction]

    def _standard(self, word: int, address: int) -> Instruction:
        if word & 0x0E000000 == 0x08000000:
            return self._access(word, address)
        if word & 0x0E000000 == 0x0C000000:
            instruction = aarch64_floats.access(word, address)
            if word >> 29 & 1 and field_of(word, 5, 5) == 31:
                instruction.action = _on_aligned_stack(instruction.action)
            return instruction
        if word & 0x0E000000 == 0x0E000000:
            return aarch64_floats.decode(word, address)
        if system := _system(word, address):
            return system
        if word & 0xFFFFF01F == 0xD503301F:
            return barrier(address, field_of(word, 5, 3), field_of(word, 8, 4), clear=2)
        if word & 0xFFFFF01F == _NOP or word & ~0x400 == _RETAA:
            return self._hint(word, address)
        if word & 0x3FE00410 == 0x3A400000:
            return corrections.conditional_compare(word, address)
        if word & 0x18000000 != 0x10000000 and word & 0x0E000000 != 0x0A000000:
            raise unsupported(word)
        if corrections.is_reserved_mask(word):
            raise unsupported(word)
        instruction = self._lifted(word, address)
        if word & 0x1FE0FC00 == 0x1A000000:
            instruction.action = corrections.with_carry(word)
        elif word & 0x7FE0F800 == 0x1AC00800:
            instruction.action = corrections.division(word)
        return instruction

    def _lifted(self, word: int, address: int) -> Instruction:
        return self.lift(word.to_bytes(4, "little"), address).instruction(address, 4)

    def _access(self, word: int, address: int) -> Instruction:
        if word & 0x3B000000 == 0x18000000:
            return self._lifted(word, address)  # a literal, which has no base
        instruction = special_access(word, address, self._has_lse2) or self._lifted(word, address)
        base = field_of(word, 5, 5)
        if re.fullmatch("ldu?rs[bh]", instruction.mnemonic) and word >> 22 & 1:
            instruction.action = corrections.signed_load_of_word(word, instruction.action)
        if instruction.mnemonic.startswith("prf"):
            instruction.action = _nothing
        elif base == 31:
            instruction.action = _on_aligned_stack(instruction.action)
        elif word & 0x3B200400 == 0x38000400 and base == word & 31:
            instruction.action = _faulting("an access writes back to the register that holds its data")
        return instruction

    def _hint(self, word: int, address: int) -> Instruction:
        key = "ab"[bool(word & (0x400 if word & ~0x400 == _RETAA else _KEY_B))]

        def signed_address(value: Term, state: State) -> Term:
            return intern("apply", 64, (concat(value, state["sp"]),), name=f"signature {key}")

        def sign(state: State) -> None:
            state["x30"] = signed_address(state["x30"], state)

        def authenticated(state: State) -> Term:
            """Any function may be the signature, so a proof holds too where these hints do nothing."""
            value = state["x30"]
            original = value.operands[0].extract(64, 64) if value.op == "apply" else self.return_address
            is_genuine = value.eq(signed_address(original, state))
            return original if is_genuine is TRUE else choose(is_genuine, original, state.unpredictable(64, "pointer"))

        def authenticate(state: State) -> None:
            state["x30"] = authenticated(state)

        def leave(state: State) -> None:
            state.jumps.append((TRUE, authenticated(state)))

        if word & ~0x400 == _RETAA:
            return Instruction(address, 4, f"reta{key}", f"reta{key}", leave, branches=True, falls_through=False)
        if word & ~_KEY_B == _PACIASP:
            return Instruction(address, 4, f"paci{key}sp", f"paci{key}sp", sign)
        if word & ~_KEY_B == _AUTIASP:
            return Instruction(address, 4, f"auti{key}sp", f"auti{key}sp", authenticate)
        if word & ~(_BTI_CALLS | _BTI_JUMPS) == _BTI:
            return Instruction(address, 4, "bti", ("bti", "bti c", "bti j", "bti jc")[field_of(word, 6, 2)], _nothing)
        if word != _NOP:
            raise unsupported(word)
        return Instruction(address, 4, "nop", "nop", _nothing)

    def relocate(self, image: Image, relocation: Relocation, index: int) -> bool:
        kind, place = relocation.kind, relocation.place
        value = relocation.symbol.address + (relocation.addend or 0)
        if kind in _THREAD_LOCAL:
            kind, value = _THREAD_LOCAL[kind], value - THREAD_POINTER
        if relocation.symbol.name == "_GLOBAL_OFFSET_TABLE_":
            value = CODE
        elif kind in _THROUGH_TABLE:
            value = image.table_entry(value)
        if kind in _DATA:
            size, is_relative = _DATA[kind]
            image.patch(place, size, value - place * is_relative)
        elif kind in _BRANCHES:
            low, bits = _BRANCHES[kind]
            require_reach(value - place == signed(value - place, bits + 2) and value % 4 == 0)
            image.patch(place, 4, value - place >> 2 << low, (1 << bits) - 1 << low)
        elif kind == _TPREL_HI12:
            require_reach(value >> 24 == 0)
            image.patch(place, 4, value >> 12 << 10, 0xFFF << 10)
        elif kind in _MOVES:
            group, is_unchecked = divmod(kind - _MOVES.start, 2)
            require_reach(bool(is_unchecked) or value >> 16 * group < 0x10000)
            image.patch(place, 4, value >> 16 * group << 5, 0xFFFF << 5)
        elif kind in _LOW_BITS or kind == _GOTPAGE_LO15:
            offset, scale = (value - CODE, 3) if kind == _GOTPAGE_LO15 else (value & 0xFFF, _LOW_BITS[kind])
            require_reach(offset % (1 << scale) == 0)
            image.patch(place, 4, offset >> scale << 10, 0xFFF << 10)
        elif kind in _PAGES or kind == _ADR:
            distance = value - place if kind == _ADR else (value >> 12) - (place >> 12)
            require_reach(distance == signed(distance, 21))
            image.patch(place, 4, (distance & 3) << 29 | field_of(distance, 2, 19) << 5, 0x60FFFFE0)
        elif kind in _LITERALS:
            require_reach(value - place == signed(value - place, 21) and value % 4 == 0)
            image.patch(place, 4, value - place << 3, 0x7FFFF << 5)
        else:
            return False
        return True


def _system(word: int, address: int) -> Instruction | None:
    """Calls, traps, and the thread pointer."""
    if word >> 26 == 0x25:
        target = constant(address + 4 * signed(word, 26), 64)
        return call(address, 4, f"bl {target.number:#x}", "x30", address + 4, lambda _: target)
    if word & ~0x3E0 == 0xD63F0000:
        register = place_of(field_of(word, 5, 5))
        return call(address, 4, f"blr {register}", "x30", address + 4, lambda state: state[register])
    if word & 0xFFE0001F == 0xD4200000 or word < 0x10000:
        return trap(address, f"brk #{field_of(word, 5, 16)}" if word >> 16 else f"udf #{word}")
    if word & ~31 != 0xD53BD040:
        return None

    def run(state: State) -> None:
        state[place_of(word & 31)] = constant(THREAD_POINTER, 64)

    return Instruction(address, 4, "mrs", f"mrs {place_of(word & 31)},tpidr_el0", run)


def _slot(register: int, offset: int) -> int:
    """The fields of a replay's load or store. The stack pointer goes by way of x30."""
    return offset << 7 | min(register, 30)


def _nothing(state: State) -> None:
    pass


def _faulting(message: str) -> Action:
    def run(state: State) -> None:
        raise Fault("values", message, state.instruction)

    return run


def _on_aligned_stack(action: Action) -> Action:
    def run(state: State) -> None:
        if (pointer := state.peek("sp")).is_constant and pointer.number % 16:
            raise Fault("values", "an access goes through a misaligned stack pointer", state.instruction)
        action(state)

    return run
