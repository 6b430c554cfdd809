"""What the prover needs to know about an instruction set and its ABI."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection
from copy import copy
from dataclasses import dataclass, field

from backsaw.prover.events import Decoder, Instruction, Order
from backsaw.prover.habits import USUAL
from backsaw.prover.image import Image, Relocation
from backsaw.prover.mappings import Sequence
from backsaw.prover.pcode import Program, lifter
from backsaw.prover.results import Undecided
from backsaw.prover.state import Fault, Place, State
from backsaw.prover.terms import TRUE, Term, constant, variable

Action = Callable[[State], None]
_LONGEST = 16  # bytes in an added instruction


@dataclass(frozen=True)
class Convention:
    name: str
    arguments: list[str]
    results: list[str]
    saved: list[str]
    stack_alignment: int = 16
    stack_arguments: int = 0  # the offset of the first
    callee_area: range = range(0)  # the offsets in the caller's frame that are the callee's to write
    red_zone: int = 0
    wide_results: int = 1 << 30  # the result registers after so many take only fields of up to 32 bits
    extends_words: bool = False  # a result of 32 bits is sign-extended unless it is marked otherwise
    most_words: int = 1 << 30  # a wider argument goes by reference
    extends_to: int = 0  # bits, if signext and zeroext fill less than a word
    truth_bits: int = 1  # an unmarked i1 result is extended with zeros to so many
    float_bits: int = 0  # of the widest float that goes in a floating-point register
    saved_floats: dict[str, int] = field(default_factory=dict)  # how many low bits of each a callee keeps


@dataclass(frozen=True)
class Limits:
    """On the code between a load-linked and its store-conditional, which may never access memory."""

    instructions: int = 1 << 30
    span: int = 1 << 30  # in bytes
    forbidden: frozenset[str] = field(default_factory=frozenset)
    forbids_added: bool = False
    cover_retry: bool = False  # they hold for the way back too, and the way there goes only forwards

    def objection(self, window: tuple[Instruction, ...]) -> str:
        """To the way from a load-linked to its store-conditional."""
        addresses = [instruction.address for instruction in window]
        if len(addresses) > self.instructions or max(addresses) - min(addresses) >= self.span:
            return "too much code lies"
        return "a backward branch is taken" if self.cover_retry and addresses != sorted(addresses) else ""

    def forbids(self, instruction: Instruction) -> bool:
        return self.forbids_added if instruction.is_added else instruction.mnemonic in self.forbidden


@dataclass(frozen=True)
class Driver:
    """The few instructions from which `replay` builds a program. `base` is a scratch register."""

    emulator: str
    base: int
    callee: int  # the register that `call` jumps through
    set_base: Callable[[int], list[int]]
    load: Callable[[int, int], list[int]]  # of a register, from an offset from `base`
    store: Callable[[int, int], list[int]]
    call: list[int]
    system_call: int
    system_registers: tuple[str, str, str, str]  # the call's number, then its arguments
    write: int
    exit: int


class Isa(ABC):
    architectures: str  # a pattern for the first part of a triple
    triple: str  # for IR that names none
    language: str  # SLEIGH's name for it
    numbered: list[str]  # the general registers
    flags: dict[str, int]  # other state, held in bytes, and how many bits of each count
    floats: dict[str, int]  # the floating-point or vector registers, and their bits
    stack_pointer: str
    link_register: str
    convention: Convention
    limits = Limits()
    driver: Driver
    tested: frozenset[str]  # the mnemonics that the tests compare with QEMU; no other is accepted
    call_relocations: frozenset[int]
    stale_registers: dict[str, str]  # temporaries of SLEIGH's that it may read unset, and what they stand for
    special: tuple[str, ...] = ()  # word-sized registers that have no number
    instruction_alignment = 4
    refusal = ""
    is_thumb = False
    habits = USUAL
    heeds_features = False
    decoders: tuple[Decoder, ...] = ()
    stack_shift = 0  # bytes, for a second look at code that must realign its stack

    def __init__(self, image: Image) -> None:
        self.bits = image.bits
        self.byteorder = image.byteorder
        self.flags = {}
        self.floats = {}
        self.stale_registers = {}

    @property
    def stack_top(self) -> int:
        """The stack pointer on entry, aligned no better than the ABI promises."""
        return (0x12ACEB700 + 5 * self.convention.stack_alignment + self.stack_shift) % (1 << self.bits)

    @property
    def return_address(self) -> Term:
        return variable(self.link_register, self.bits) & -self.instruction_alignment

    def destination(self, state: State, target: Term) -> Term:
        """Where a jump goes. The address is odd if it changes the instruction set."""
        return target

    def bad_landing(self, image: Image, jump: Instruction, address: int) -> str:
        """Why the jump may not go to that place in its own function, if it may not."""
        return ""

    def after_table_jump(self, state: State) -> None:
        """Sets what is known once `destination` has proved to lie in the function."""
        return

    def callee(self, state: State, target: Term) -> Term:
        """The function pointer that the jump just made amounts to."""
        return target

    def jump_through(self, pointer: Term) -> Term:
        """What `callee` gives after a correct jump through `pointer`."""
        return pointer

    def link_value(self, address: int) -> int:
        """What the link register holds for a return to `address`."""
        return address

    def call_duties(self, state: State, instruction: Instruction, callee: Term) -> list[tuple[Term, str]]:
        """What must hold once a call or a tail call has run, each with the complaint if it does not."""
        return []

    def after_call(self, state: State, instruction: Instruction, callee: Term) -> None:
        """Sets what is known on return from a call, besides the stack pointer and the saved registers."""
        return

    def likely_callee(self, image: Image, instruction: Instruction) -> int | None:
        """A guess at the symbol that a call goes to."""
        return image.callees.get(instruction.address)

    def shift_bits(self, bits: int) -> int:
        """How many low bits of its count a shift of that width reads."""
        return 5 if bits <= 32 else 6

    def in_float_register(self, value: Term) -> Term:
        """The low bits of a floating-point register that holds this float."""
        return value

    def entry_registers(self, image: Image, address: int) -> dict[Place, Term]:
        registers: dict[Place, Term] = {name: variable(name, self.bits) for name in (*self.numbered, *self.special)}
        registers |= {name: variable(name, bits).zext(8) for name, bits in self.flags.items()}
        registers |= {name: variable(name, bits) for name, bits in self.floats.items()}
        registers[self.stack_pointer] = constant(self.stack_top, self.bits)
        registers[self.link_register] = self.return_address
        if "zero" in registers:
            registers["zero"] = constant(0, self.bits)
        return registers

    def for_function(self, address: int) -> tuple[Isa, int]:
        """The model for the function whose symbol has this value, and the address of its first instruction."""
        return self, address

    def with_features(self, features: list[str]) -> Isa:
        """The model for a CPU with these of LLVM's features, each with its sign."""
        return self

    def extended(self, decoders: list[Decoder]) -> Isa:
        twin = copy(self)
        twin.decoders = tuple(decoders)
        return twin

    def decode_added(self, image: Image, address: int, start: bytes = b"") -> Instruction | None:
        """`start` stands for the first bytes at `address`."""
        for decoder in self.decoders:
            if instruction := decoder(start + image.bytes_at(address + len(start), _LONGEST), address):
                image.fetch(address, instruction.size)  # its fields must be linked
                return instruction
        return None

    def lift(self, code: bytes, address: int) -> Program:
        return lifter(self.language, (*self.numbered, *self.special, *self.flags)).lift(code, address)

    def decode(self, image: Image, address: int) -> list[Instruction]:
        """The instruction at `address`, and any that it makes conditional."""
        decoded = self.decode_any(image, address)
        for instruction in (*decoded, *(each.slot for each in decoded if each.slot)):
            if instruction.mnemonic not in self.tested and not (instruction.is_added or instruction.traps):
                raise Undecided(f"the instruction `{instruction.text}` is not supported")
        return decoded

    def link(self, image: Image, only_called: Collection[str] = ()) -> None:
        """`only_called` are the functions that no other object names, and whose address the IR never takes."""
        for index, relocation in enumerate(image.relocations):
            try:
                target = relocation.symbol.address + self.addend(image, relocation, index)
                image.targets.add(target)
                if relocation.kind in self.call_relocations and not self.is_local_jump(image, relocation):
                    image.calls[relocation.place] = relocation.symbol.name or "a local function"
                    image.callees[relocation.place] = target
                if not self.relocate(image, relocation, index):
                    raise Undecided(f"relocations of type {relocation.kind} are not supported")
            except Undecided as error:
                image.unresolved |= dict.fromkeys(range(relocation.place, relocation.place + 4), str(error))

    def addend(self, image: Image, relocation: Relocation, index: int) -> int:
        """From the symbol to what is meant."""
        return relocation.addend or 0

    def is_local_jump(self, image: Image, relocation: Relocation) -> bool:
        return False

    @abstractmethod
    def decode_any(self, image: Image, address: int) -> list[Instruction]: ...

    @abstractmethod
    def relocate(self, image: Image, relocation: Relocation, index: int) -> bool:
        """False if the kind is unknown."""

    @abstractmethod
    def lacking_order(self, sequence: Sequence) -> str: ...


def fence(address: int, text: str, order: Order, size: int = 4) -> Instruction:
    return Instruction(address, size, text.split()[0], text, lambda state: state.fence(order), "fence")


def trap(address: int, text: str, size: int = 4) -> Instruction:
    def run(state: State) -> None:
        raise Fault("values", "it traps", state.instruction)

    return Instruction(address, size, text.split()[0], text, run, falls_through=False, traps=True)


def call(address: int, size: int, text: str, link: str, value: int, target: Callable[[State], Term]) -> Instruction:
    """It puts `value` into the register `link`, once it has read its target."""

    def run(state: State) -> None:
        state.jumps.append((TRUE, target(state)))
        state[link] = constant(value, state.setting.isa.bits)

    return Instruction(address, size, text.split()[0], text, run, branches=True, is_call=True)


def unsupported(word: int) -> Undecided:
    return Undecided(f"the instruction {word:#010x} is not supported")


def require_reach(fits: bool) -> None:
    if not fits:
        raise Undecided("an address does not fit its relocation in the prover's layout")


def field_of(word: int, low: int, bits: int) -> int:
    return word >> low & (1 << bits) - 1


def high_half(value: int) -> int:
    """To go with a low half that is taken as signed."""
    return (value + 0x8000) >> 16 & 0xFFFF


def words(text: str) -> frozenset[str]:
    return frozenset(text.split())
