"""o32 and n64. Both lay the arguments out as a struct, whose first words travel in registers.

The front end has already cut small structs into words, which it marks `inreg`.
"""

from typing import NamedTuple

from backsaw.errors import Unsupported
from backsaw.ir.types import F32, F64, F128, I32, INTEGER, VECTOR, Type
from backsaw.legalize.legalizer import Legalizer
from backsaw.machine.hooks import Abi
from backsaw.mir import generic as G
from backsaw.mir.calls import Assignment, Call, Parameter, Piece, Placement, Signature
from backsaw.mir.code import Instr, Register, Symbol, Value
from backsaw.mir.function import Function, round_up
from backsaw.targets.mips import got
from backsaw.targets.mips.instructions import INTEGERS, JALR, jumps_of
from backsaw.targets.mips.pseudos import LOCAL_ADDRESS
from backsaw.targets.mips.registers import A0, A1, AT, DOUBLES, GP, SINGLES, STATIC_CHAIN, T9, V0, V1, R
from backsaw.targets.mips.variant import Variant


class Used(NamedTuple):
    size: int  # of the named arguments, as a struct


def _float_register(type: Type, number: int) -> Register:
    return (SINGLES if type is F32 else DOUBLES)[number]


def _cut(variant: Variant, parameter: Parameter, leaf: int, carrier: Type, is_result: bool = False) -> list[Piece]:
    """The pieces of a leaf in the order of memory, with no place yet."""
    type = parameter.leaves[leaf]
    shifts = list(range(0, type.bits, carrier.bits))
    if variant.big_endian and type.kind != VECTOR:
        shifts.reverse()
        is_part = parameter.inreg and (variant.is_64 or not is_result)
        if is_part and type.kind == INTEGER and not parameter.extension:  # as a load would leave it
            shifts = [shift - -type.bits % carrier.bits for shift in shifts]
    return [Piece(carrier, leaf=leaf, shift=shift, extension=parameter.extension) for shift in shifts]


class _Places:
    """Hands out the words of the argument struct in order."""

    def __init__(self, variant: Variant, variadic: bool) -> None:
        self.variant = variant
        self.step = variant.word.bits // 8
        self.in_registers = 64 if variant.is_64 else 16  # bytes
        self.unreserved = self.in_registers if variant.is_64 else 0  # n64 leaves them no room on the stack
        self.size = 0
        self.leading_floats = [] if variadic else [12, 14]  # in o32, until any other argument comes

    def place(self, parameter: Parameter) -> Placement:
        if parameter.nest:
            return Placement([Piece(self.variant.word, STATIC_CHAIN)])
        if parameter.byval:
            return self._object(parameter)
        return Placement([piece for leaf in range(len(parameter.leaves)) for piece in self._leaf(parameter, leaf)])

    def _align(self, align: int) -> None:
        self.size = round_up(self.size, 2 * self.step if align > self.step else self.step)

    def _object(self, parameter: Parameter) -> Placement:
        self._align(parameter.align)
        self.leading_floats = []
        start, self.size = self.size, self.size + round_up(parameter.size, self.step)
        offsets = range(start, min(self.size, self.in_registers), self.step)
        pieces = [Piece(self.variant.word, R[4 + at // self.step], shift=at - start) for at in offsets]
        return Placement(pieces, home=start - self.unreserved)

    def _leaf(self, parameter: Parameter, leaf: int) -> list[Piece]:
        variant, type = self.variant, parameter.leaves[leaf]
        # Under n64 the front end pads before those integers that it wants aligned.
        self._align(0 if variant.is_64 and type.kind == INTEGER else (type.bits + 7) // 8)
        is_float = variant.floats != "soft" and parameter.named and type in (F32, F64, F128)
        stays_whole = self.leading_floats or self.size >= self.in_registers
        if not variant.is_64 and is_float and type is not F128 and stays_whole:
            register = _float_register(type, self.leading_floats.pop(0)) if self.leading_floats else None
            piece = Piece(type, register, self.size, leaf=leaf)
            self.size += type.bits // 8
            return [piece]
        self.leading_floats = []
        is_float = is_float and variant.is_64
        carrier = (F64 if type is F128 else type) if is_float else I32 if type is F32 else variant.word
        pieces = _cut(variant, parameter, leaf, carrier)
        for piece in pieces:
            index = self.size // self.step
            if self.size < self.in_registers:
                piece.register = _float_register(carrier, 12 + index) if is_float else R[4 + index]
            piece.offset = self.size - self.unreserved
            self.size += self.step
        return pieces


def _place_result(variant: Variant, result: Parameter) -> Placement | None:
    integers, floats = [V0, V1, A0, A1], [0, 2]
    is_soft = variant.floats == "soft"
    if variant.is_64 and result.leaves == [F128]:
        integers, floats = [V0, A0], [0, 1] if result.type is not F128 else floats
    placement = Placement([])
    for leaf, type in enumerate(result.leaves):
        is_float = not is_soft and (type in (F32, F64) or (type is F128 and variant.is_64))
        carrier = (F64 if type is F128 else type) if is_float else variant.word
        for piece in _cut(variant, result, leaf, carrier, True):
            if not (floats if is_float else integers):
                return None
            piece.register = _float_register(carrier, floats.pop(0)) if is_float else integers.pop(0)
            if variant.is_64 and type is I32 and not result.extension and not result.inreg:
                piece.extension = "signext"  # callers that LLVM compiled count on it
            is_long = variant.is_64 and not is_float and not 0 < type.bits <= 32 and result.leaves != [F128]
            if is_long and piece.register in (A0, A1):  # where LLVM's n64 returns only 32-bit values
                return None
            placement.pieces.append(piece)
    return placement


class MipsAbi(Abi):
    exception_registers = (A0, A1)
    can_pop = True

    def __init__(self, variant: Variant) -> None:
        self.variant = variant
        self.jumps = jumps_of(variant.release)
        self.reserved_stack = 0 if variant.is_64 else 16

    def assign(self, signature: Signature) -> Assignment | None:
        result = _place_result(self.variant, signature.result)
        if result is None:
            return None
        places = _Places(self.variant, signature.variadic)
        parameters = [places.place(parameter) for parameter in signature.parameters]
        stack_size = max(places.size, places.in_registers) - places.unreserved
        return Assignment(parameters, result, stack_size, Used(places.size))

    def enter(self, b: Legalizer, assignment: Assignment) -> None:
        if "interrupt" in b.function.source.attributes:
            raise Unsupported("interrupt handlers are not supported")
        if not b.function.signature.variadic:
            return
        assert isinstance(assignment.state, Used)
        layout = _Places(self.variant, True)
        offsets = range(assignment.state.size, layout.in_registers, layout.step)
        values = [b.read(R[4 + at // layout.step], b.word) for at in offsets]
        if self.variant.is_64:
            b.function.frame.reserved_top = len(offsets) * layout.step
        for at, value in zip(offsets, values, strict=True):
            b.store_aligned(value, b.function.frame.incoming.address(b.word, at - layout.unreserved))

    def allows_tail_call(self, function: Function, callee: Value) -> bool:
        assert function.assignment is not None
        if function.assignment.hidden_result or any(parameter.sret for parameter in function.signature.parameters):
            return False
        if not self.variant.uses_got:
            return True
        from_private, to_private = got.is_private(function, function.symbol), got.is_private(function, callee)
        # Under n64 an epilogue restores the caller's $gp. Under o32 an unknown callee may destroy it.
        return from_private or not to_private if self.variant.is_64 else to_private or not from_private

    def call(self, b: Legalizer, callee: Value, call: Call, assignment: Assignment, tail: bool) -> Instr:
        jumps, variant = self.jumps, self.variant
        direct, indirect = (jumps.tail, jumps.tail_to) if tail else (jumps.call, jumps.call_to)
        is_near = isinstance(callee, Symbol) and not self._is_far(callee)
        if is_near and not variant.uses_got:
            return b.make(direct, [], [callee])
        if not isinstance(callee, Symbol) or not variant.uses_got:
            b.write(T9, callee)
            return b.make(indirect, [], [T9])
        is_private = got.is_private(b.function, callee)
        if is_private and is_near and variant.release == 6:
            return b.make(direct, [], [callee, GP])
        if is_private and not tail and variant.release < 6:
            return b.make(JALR, [], [callee, GP])
        is_lazy = self._load_callee(b, callee, tail)
        return b.make(indirect, [], [T9, GP] if is_lazy or is_private else [T9])

    def _is_far(self, callee: Symbol) -> bool:
        attributes = callee.source.attributes if callee.source else {}
        return "long-call" in attributes or ("long-calls" in self.variant.features and "short-call" not in attributes)

    def _load_callee(self, b: Legalizer, callee: Symbol, tail: bool) -> bool:
        """Tells whether the entry may lead to the dynamic linker's stub, which needs $gp."""
        is_local, is_64 = got.has_local_binding(callee), self.variant.is_64
        is_large = "xgot" in self.variant.features
        if is_local and (is_large or not is_64):
            b.insert(b.make(LOCAL_ADDRESS, [T9], [GP, callee]))
            return False
        is_lazy = not is_local and not (tail and is_64)
        if is_large:
            b.insert(b.make(got.FAR_CALLEE if is_lazy else got.FAR_ADDRESS, [T9], [GP, callee]))
            return is_lazy
        entry = callee.but("%call16({})" if is_lazy else "%got_disp({})")
        b.insert(b.make(INTEGERS[b.word.bits].got_entry, [T9], [GP, entry]))
        return is_lazy

    def leave(self, b: Legalizer) -> Instr:
        assert b.function.assignment is not None
        if b.result_address is None or b.function.assignment.result.pieces:
            return b.make(self.jumps.back, [], [])
        b.write(V0, b.result_address)
        return b.make(self.jumps.back, [], [V0])

    def profile(self, b: Legalizer, routine: Symbol) -> None:
        """The return address goes in $1, which a lazy stub would not keep."""
        caller = b.build(G.RETURN_ADDRESS, b.word, [b.constant(b.word, 0)])
        b.write(T9, routine)
        b.write(AT, caller)
        instr = b.make(self.jumps.call_to if self.variant.is_64 else got.COUNTING_CALL, [], [T9, AT])
        instr.clobbers = b.target.call_clobbers
        frame = b.function.frame
        frame.has_calls = True
        frame.outgoing.size = max(frame.outgoing.size, self.reserved_stack)
        b.insert(instr)

    def integer_extension(self, type: Type, signed: bool) -> str:
        return "signext" if signed or type is I32 else "zeroext"


def start_varargs(b: Legalizer, instr: Instr) -> None:
    assert b.function.assignment is not None
    used = b.function.assignment.state
    assert isinstance(used, Used)
    first = used.size - (64 if b.word.bits == 64 else 0)
    b.store_aligned(b.function.frame.incoming.address(b.word, first), instr.args[0])
