"""The AAPCS, with and without VFP registers. The front end has turned most structs into arrays of integers."""

from typing import NamedTuple

from backsaw.ir.types import F32, F64, FLOAT, I32, VECTOR, Type
from backsaw.legalize.legalizer import Legalizer
from backsaw.machine.hooks import Abi
from backsaw.machine.target import Target
from backsaw.mir import generic as G
from backsaw.mir.calls import Assignment, Call, Convention, Parameter, Piece, Placement, Signature
from backsaw.mir.code import Instr, RegisterSet, Symbol, Value
from backsaw.mir.function import Function, round_up
from backsaw.targets.arm import pseudos
from backsaw.targets.arm.features import Core
from backsaw.targets.arm.instructions import Wide
from backsaw.targets.arm.isa import Isa
from backsaw.targets.arm.registers import ARGUMENTS, IP, LR, D, S

BASE_CONVENTION = "arm_aapcscc"  # which the __aeabi_ routines follow on every core
THREAD_CONVENTION = "read_tp"  # of __aeabi_read_tp
_WITHOUT_VFP = (BASE_CONVENTION, "preserve_mostcc", "preserve_allcc")  # LLVM's save no more than C here


class Used(NamedTuple):
    registers: int
    stack: int


def _is_vfp_type(type: Type) -> bool:
    return type.bits <= 64 if type.kind == FLOAT else type.kind == VECTOR and _padded_bits(type) in (64, 128)


def _padded_bits(type: Type) -> int:
    return type.bits // 3 * 4 if type.kind == VECTOR and type.count == 3 else type.bits


class _Places:
    """Hands out registers and stack space in order. A single register may fill the gap before a double."""

    def __init__(self, core: Core, uses_vfp: bool) -> None:
        self.core = core
        self.uses_vfp = uses_vfp
        self.next = 0
        self.free_singles = 0xFFFF
        self.stack = 0

    def place(self, parameter: Parameter) -> Placement:
        leaves = parameter.leaves
        if parameter.nest:
            return Placement([Piece(I32, IP)])
        if parameter.byval:
            return self._object(parameter)
        is_homogeneous = 0 < len(leaves) <= 4 and all(leaf.bits == leaves[0].bits for leaf in leaves)
        if self.uses_vfp and is_homogeneous and all(map(_is_vfp_type, leaves)):
            return Placement(self._floats(leaves, 0, parameter.stack_align))
        if not self.uses_vfp or not any(map(_is_vfp_type, leaves)):
            return Placement(self._words(leaves, 0, parameter))
        pieces: list[Piece] = []
        for leaf, type in enumerate(leaves):
            pieces += self._floats([type], leaf, 0) if _is_vfp_type(type) else self._words([type], leaf, parameter)
        return Placement(pieces)

    def _start(self, words: int, is_doubleword: bool) -> None:
        """An argument is split between registers and the stack only while the stack is empty."""
        self.next += self.next & is_doubleword
        if self.stack and self.next + words > len(ARGUMENTS):
            self.next = len(ARGUMENTS)
        if self.next == len(ARGUMENTS) and is_doubleword:
            self.stack = round_up(self.stack, 8)

    def _words(self, types: list[Type], first: int, parameter: Parameter) -> list[Piece]:
        pieces: list[Piece] = []
        self._start(sum((type.bits + 31) // 32 for type in types), False)
        for leaf, type in enumerate(types, first):
            self._start(1, type.bits > 32)
            for shift in range(0, type.bits, 32):
                register = ARGUMENTS[self.next] if self.next < len(ARGUMENTS) else None
                pieces.append(Piece(I32, register, self.stack, leaf=leaf, shift=shift, extension=parameter.extension))
                self.next += register is not None
                self.stack += 0 if register else 4
        return pieces

    def _object(self, parameter: Parameter) -> Placement:
        words = (parameter.size + 3) // 4
        self._start(words, parameter.align > 4)
        registers = ARGUMENTS[self.next : self.next + words]
        home = 4 * (self.next - len(ARGUMENTS)) if registers else self.stack
        self.next += len(registers)
        self.stack += 4 * (words - len(registers))
        return Placement([Piece(I32, one, shift=4 * index) for index, one in enumerate(registers)], home=home)

    def _floats(self, types: list[Type], first: int, stack_align: int) -> list[Piece]:
        """In consecutive registers, or all on the stack."""
        each = max(_padded_bits(types[0]) // 32, 1)
        wanted = (1 << each * len(types)) - 1
        at = next((at for at in range(0, 16, each) if self.free_singles >> at & wanted == wanted), None)
        self.free_singles = 0 if at is None else self.free_singles & ~(wanted << at)
        if at is None:
            self.stack = round_up(self.stack, 8 if each > 1 or stack_align > 4 else 4)
        carrier = F64 if each > 1 and self.core.has_doubles else F32
        pieces = []
        for index in range(0, each * len(types), carrier.bits // 32):
            register = None if at is None else S[at + index] if carrier is F32 else D[(at + index) // 2]
            pieces.append(Piece(carrier, register, self.stack, leaf=first + index // each, shift=index % each * 32))
            self.stack += 0 if register else carrier.bits // 8
        return [piece for piece in pieces if piece.shift < types[0].bits]


class ArmAbi(Abi):
    exception_registers = (ARGUMENTS[0], ARGUMENTS[1])
    can_pop = True

    def __init__(self, isa: Isa, everything: RegisterSet, has_long_calls: bool) -> None:
        self.isa = isa
        self.everything = everything
        self.has_long_calls = has_long_calls

    def convention(self, target: Target, name: str) -> Convention:
        if name == THREAD_CONVENTION:
            return Convention(target.callee_saved, RegisterSet([IP, LR]))
        return super().convention(target, name)

    def assign(self, signature: Signature) -> Assignment | None:
        core, convention = self.isa.core, signature.convention
        wants_vfp = convention == "arm_aapcs_vfpcc" or (core.hard_float and convention not in _WITHOUT_VFP)
        uses_vfp = wants_vfp and core.vfp > 0 and not signature.variadic
        returning = _Places(core, uses_vfp)
        result = returning.place(signature.result)
        if returning.stack:
            return None
        places = _Places(core, uses_vfp)
        parameters = [places.place(parameter) for parameter in signature.parameters]
        return Assignment(parameters, result, places.stack, Used(places.next, places.stack))

    def enter(self, b: Legalizer, assignment: Assignment) -> None:
        if not b.function.signature.variadic:
            return
        assert isinstance(assignment.state, Used)
        values = [b.read(register, I32) for register in ARGUMENTS[assignment.state.registers :]]
        b.function.frame.reserved_top = 4 * len(values)
        for index, value in enumerate(values, -len(values)):
            b.store_aligned(value, b.function.frame.incoming.address(I32, 4 * index))

    def call(self, b: Legalizer, callee: Value, call: Call, assignment: Assignment, tail: bool) -> Instr:
        isa = self.isa
        is_direct = isinstance(callee, Symbol) and not self.has_long_calls
        if tail and isinstance(callee, Symbol) and callee.source and callee.source.linkage == "extern_weak":
            is_direct = False  # if it stays undefined, the branch would become a no-op
        if not tail:
            instr = b.make(isa.bl if is_direct else isa.blx, [], [callee])
            if call.landing is not None and b.target.options.exception_model == "sjlj":
                instr.clobbers = self.everything  # longjmp restores nothing, so what the pad needs must be in the frame
            return instr
        if isinstance(isa, Wide):
            return b.make(isa.tail if is_direct else isa.tail_register, [], [callee])
        b.write(IP, callee)
        return b.make(isa.tail_register, [], [IP])

    def leave(self, b: Legalizer) -> Instr:
        return b.make(self.isa.ret, [], [])

    def profile(self, b: Legalizer, routine: Symbol) -> None:
        if routine.name != "__gnu_mcount_nc":
            super().profile(b, routine)
            return
        caller = b.build(G.RETURN_ADDRESS, I32, [b.constant(I32, 0)])
        instr = b.make(pseudos.counting_call(self.isa, self.has_long_calls), [], [caller, routine])
        instr.clobbers = b.target.call_clobbers
        b.function.frame.has_calls = True
        b.insert(instr)

    def allows_tail_call(self, function: Function, callee: Value) -> bool:
        """Thumb-1 has no jump that reaches another function, and cannot pop lr."""
        return not self.isa.core.is_thumb1


def start_varargs(b: Legalizer, instr: Instr) -> None:
    assert b.function.assignment is not None
    used = b.function.assignment.state
    assert isinstance(used, Used)
    first = used.stack - 4 * (len(ARGUMENTS) - used.registers)
    b.store_aligned(b.function.frame.incoming.address(I32, first), instr.args[0])
