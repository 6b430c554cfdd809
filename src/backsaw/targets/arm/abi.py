"""The AAPCS, with and without VFP registers. The front end has turned most structs into arrays of integers."""

from backsaw.errors import Unsupported
from backsaw.ir.types import F32, F64, FLOAT, I8, I16, I32, I64, VECTOR, Type
from backsaw.legalize.calls import insert_bare_call
from backsaw.legalize.legalizer import Legalizer
from backsaw.machine.hooks import Abi
from backsaw.machine.target import Target
from backsaw.mir import generic as G
from backsaw.mir.calls import Assignment, Call, Convention, Handler, Parameter, Piece, Placement, Route, Signature
from backsaw.mir.code import Instr, RegisterSet, Symbol, Value
from backsaw.mir.function import Function
from backsaw.mir.places import Places
from backsaw.stdlib import partial
from backsaw.targets.arm import pseudos
from backsaw.targets.arm.instructions import Wide
from backsaw.targets.arm.isa import Isa
from backsaw.targets.arm.registers import ARGUMENTS, IP, LR, QUAD, D, Q, S

BASE_CONVENTION = "arm_aapcscc"  # which the __aeabi_ routines follow on every core
THREAD_CONVENTION = "read_tp"  # of __aeabi_read_tp
ENTRY, NONSECURE = "cmse_nonsecure_entry", "cmse_nonsecure_call"  # attributes, which end a convention's name
_WITHOUT_VFP = (BASE_CONVENTION, "preserve_mostcc", "preserve_allcc")  # LLVM's save no more than C here


def _is_vfp_type(type: Type) -> bool:
    return type.bits <= 64 if type.kind == FLOAT else type.kind == VECTOR and _padded_bits(type) in (64, 128)


def _padded_bits(type: Type) -> int:
    return type.bits // 3 * 4 if type.kind == VECTOR and type.count == 3 else type.bits


def _start(places: Places, words: int, is_doubleword: bool) -> None:
    """An argument is split between registers and the stack only while the stack is empty."""
    if is_doubleword:
        places.align_pair()
    if places.stack and words > len(places.integers):
        places.integers.clear()
        places.align_stack(8 if is_doubleword else 4)


def _words(places: Places, types: list[Type], first: int, extension: str) -> list[Piece]:
    pieces: list[Piece] = []
    _start(places, sum((type.bits + 31) // 32 for type in types), False)
    for leaf, type in enumerate(types, first):
        _start(places, 1, type.bits > 32)
        pieces += [places.take_word(leaf, shift, extension) for shift in range(0, type.bits, 32)]
    return pieces


class ArmAbi(Abi):
    arguments, static_chain = ARGUMENTS, IP
    exception_registers = (ARGUMENTS[0], ARGUMENTS[1])
    can_pop = True

    def __init__(self, isa: Isa, has_long_calls: bool) -> None:
        self.isa = isa
        self.returning = isa.ret
        self.has_long_calls = has_long_calls

    def convention(self, target: Target, name: str) -> Convention:
        name, _, attribute = name.partition(" ")
        convention, core = super().convention(target, name), self.isa.core
        if attribute:
            if not core.is_v8_m:
                raise Unsupported(f"{attribute} (-mcmse) needs ARMv8-M, but the code is for {core.architecture}")
            convention.clobbers = RegisterSet(convention.clobbers.registers)  # not C's own, so there are no tail calls
        if core.vfp and (name == "arm_aapcs_vfpcc" or (core.hard_float and name not in _WITHOUT_VFP)):
            convention.floats = S[:16]
        if name == THREAD_CONVENTION:
            convention.clobbers = RegisterSet([IP, LR])
        return convention

    def handler(self, function: Function) -> Handler:
        from backsaw.targets.arm.interrupts import handler_for

        return handler_for(function)

    def assign(self, signature: Signature) -> Assignment | None:
        place = partial(self._place, bool(signature.convention.floats) and not signature.variadic)
        returning = Places(I32, signature.convention)
        result = place(returning, signature.result)
        assignment = None if returning.stack else Places(I32, signature.convention).assign(signature, result, place)
        if " " in signature.convention_name:
            from backsaw.targets.arm.trustzone import restrict

            restrict(signature, assignment, signature.convention_name.endswith(ENTRY))
        return assignment

    def _place(self, uses_vfp: bool, places: Places, parameter: Parameter) -> Placement:
        leaves = parameter.leaves
        if parameter.byval:
            _start(places, (parameter.size + 3) // 4, parameter.align > 4)
            return places.take_object(parameter)
        if not uses_vfp or not any(map(_is_vfp_type, leaves)):
            return Placement(_words(places, leaves, 0, parameter.extension))
        if len(leaves) <= 4 and all(leaf.bits == leaves[0].bits and _is_vfp_type(leaf) for leaf in leaves):
            return Placement(self._floats(places, leaves, 0, parameter.stack_align))
        pieces: list[Piece] = []
        for leaf, type in enumerate(leaves):
            if _is_vfp_type(type):
                pieces += self._floats(places, [type], leaf, 0)
            else:
                pieces += _words(places, [type], leaf, parameter.extension)
        return Placement(pieces)

    def _floats(self, places: Places, types: list[Type], first: int, stack_align: int) -> list[Piece]:
        """In consecutive registers, or all on the stack. A single register may fill the gap before a double."""
        each = max(_padded_bits(types[0]) // 32, 1)
        runs = [S[at : at + each * len(types)] for at in range(0, 16, each)]
        run = next((run for run in runs if all(one in places.floats for one in run)), [])
        places.floats = [one for one in places.floats if run and one not in run]
        if not run:
            places.align_stack(8 if each > 1 or stack_align > 4 else 4)
        pieces: list[Piece] = []
        for leaf, type in enumerate(types):
            is_whole = self.isa.core.has_vectors and type.bits == 128 and type.element in (I8, I16, I32, I64, F32)
            carrier = QUAD if is_whole else F64 if each > 1 and self.isa.core.has_doubles else F32
            step = carrier.bits // 32
            free = [{1: S, 2: D, 4: Q}[step][one.number // step] for one in run[leaf * each :: step]]
            pieces += [places.take(carrier, free, first + leaf, shift) for shift in range(0, 32 * each, carrier.bits)]
        return [piece for piece in pieces if piece.shift < types[0].bits]

    def call(self, b: Legalizer, callee: Value, call: Call, assignment: Assignment, tail: bool) -> Route:
        isa = self.isa
        is_direct = isinstance(callee, Symbol) and not self.has_long_calls
        if call.signature.convention_name.endswith(NONSECURE):
            from backsaw.targets.arm.trustzone import nonsecure_call

            return Route(nonsecure_call(isa), [callee])
        if not tail:
            return Route(isa.bl if is_direct else isa.blx, [callee])
        if isinstance(callee, Symbol) and callee.source and callee.source.linkage == "extern_weak":
            is_direct = False  # if it stays undefined, the branch would become a no-op
        if isinstance(isa, Wide) or (is_direct and isa.core.is_baseline):
            return Route(isa.tail if is_direct else isa.tail_register, [callee])
        return Route(isa.tail_register, [IP]).after(G.COPY, [IP], [callee])

    def leave(self, b: Legalizer) -> Instr:
        if not b.function.signature.convention_name.endswith(ENTRY):
            return b.make(self.returning, [], [])
        from backsaw.targets.arm.trustzone import entry_return

        return b.make(entry_return(self.isa), [], [])

    def profile(self, b: Legalizer, routine: Symbol) -> None:
        if routine.name != "__gnu_mcount_nc":
            super().profile(b, routine)
            return
        caller = b.build(G.RETURN_ADDRESS, I32, [b.constant(I32, 0)])
        insert_bare_call(b, b.make(pseudos.counting_call(self.isa, self.has_long_calls), [], [caller, routine]))

    def allows_tail_call(self, function: Function, callee: Value) -> bool:
        """Thumb-1 cannot pop lr, and only ARMv8-M's baseline has a jump that reaches another function."""
        return not self.isa.core.is_thumb1 or (self.isa.core.is_baseline and not function.frame.has_calls)
