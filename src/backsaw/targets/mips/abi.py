"""o32 and n64. Both lay the arguments out as a struct, whose first words travel in registers.

The front end has already cut small structs into words, which it marks `inreg`.
"""

from backsaw.frame.table_pointer import has_local_binding, is_private
from backsaw.ir.types import F32, F64, F128, I32, INTEGER, VECTOR, Type
from backsaw.legalize.calls import insert_bare_call
from backsaw.legalize.legalizer import Legalizer
from backsaw.machine.hooks import Abi
from backsaw.mir import generic as G
from backsaw.mir.calls import Assignment, Call, Handler, Parameter, Piece, Placement, Route, Signature
from backsaw.mir.code import Register, Symbol, Value
from backsaw.mir.function import Function
from backsaw.mir.places import Places
from backsaw.targets.mips import got
from backsaw.targets.mips.instructions import INTEGERS, JALR, jumps_of
from backsaw.targets.mips.pseudos import LOCAL_ADDRESS
from backsaw.targets.mips.registers import A0, A1, AT, DOUBLES, GP, SINGLES, STATIC_CHAIN, T9, V0, V1, R
from backsaw.targets.mips.variant import Variant


def _float_register(type: Type, number: int) -> Register:
    return (SINGLES if type is F32 else DOUBLES)[number]


def _shifts(variant: Variant, parameter: Parameter, type: Type, carrier: Type, is_result: bool = False) -> list[int]:
    """Where each piece of a leaf begins, in the order of memory."""
    shifts = list(range(0, type.bits, carrier.bits))
    if variant.big_endian and type.kind != VECTOR:
        shifts.reverse()
        is_part = parameter.inreg and (variant.is_64 or not is_result)
        if is_part and type.kind == INTEGER and not parameter.extension:  # as a load would leave it
            return [shift - -type.bits % carrier.bits for shift in shifts]
    return shifts


def _place_result(variant: Variant, result: Parameter) -> Placement | None:
    integers, floats = [V0, V1, A0, A1], [0, 2]
    is_soft = variant.floats == "soft"
    if variant.is_64 and result.leaves == [F128]:
        integers, floats = [V0, A0], [0, 1] if result.type is not F128 else floats
    placement = Placement([])
    for leaf, type in enumerate(result.leaves):
        is_float = not is_soft and (type in (F32, F64) or (type is F128 and variant.is_64))
        carrier = (F64 if type is F128 else type) if is_float else variant.word
        for shift in _shifts(variant, result, type, carrier, True):
            if not (floats if is_float else integers):
                return None
            register = _float_register(carrier, floats.pop(0)) if is_float else integers.pop(0)
            piece = Piece(carrier, register, leaf=leaf, shift=shift, extension=result.extension)
            if variant.is_64 and type is I32 and not result.extension and not result.inreg:
                piece.extension = "signext"  # callers that LLVM compiled count on it
            is_long = variant.is_64 and not is_float and not 0 < type.bits <= 32 and result.leaves != [F128]
            if is_long and piece.register in (A0, A1):  # where LLVM's n64 returns only 32-bit values
                return None
            placement.pieces.append(piece)
    return placement


class MipsAbi(Abi):
    static_chain, result_address = STATIC_CHAIN, V0
    exception_registers = (A0, A1)
    can_pop = True

    def __init__(self, variant: Variant) -> None:
        self.variant = variant
        self.jumps = jumps_of(variant.release)
        self.returning = self.jumps.back
        self.reserved_stack = 0 if variant.is_64 else 16
        self.arguments = R[4:12] if variant.is_64 else R[4:8]
        if variant.floats != "soft":
            self.float_arguments = DOUBLES[12:20] if variant.is_64 else DOUBLES[12:15:2]

    def handler(self, function: Function) -> Handler:
        from backsaw.targets.mips.handlers import handler

        return handler(function, self.variant)

    def assign(self, signature: Signature) -> Assignment | None:
        result = _place_result(self.variant, signature.result)
        start = -64 if self.variant.is_64 else 0  # n64 leaves the registers no room on the stack
        places = Places(self.variant.word, signature.convention, start, has_homes=True)
        if signature.variadic and not self.variant.is_64:
            places.floats.clear()
        return None if result is None else places.assign(signature, result, self._place)

    def _place(self, places: Places, parameter: Parameter) -> Placement:
        if not parameter.byval:
            leaves = range(len(parameter.leaves))
            return Placement([piece for leaf in leaves for piece in self._place_leaf(places, parameter, leaf)])
        if parameter.align > places.word_size:
            places.align_pair()
        if not self.variant.is_64:
            places.floats.clear()
        return places.take_object(parameter)

    def _place_leaf(self, places: Places, parameter: Parameter, leaf: int) -> list[Piece]:
        variant, type = self.variant, parameter.leaves[leaf]
        is_bit_precise = variant.is_64 and type.kind == INTEGER and type.bits != 128  # which clang does not align
        if type.bits > variant.word.bits and not is_bit_precise:
            places.align_pair()
        is_float = variant.floats != "soft" and parameter.named and type in (F32, F64, F128)
        if not variant.is_64:  # only leading floats go in their own registers
            if is_float and type is not F128 and (places.floats or not places.integers):
                pieces = [places.take(type, places.floats, leaf)]
                pieces[0].register = pieces[0].register and _float_register(type, pieces[0].register.number)
                return pieces
            places.floats.clear()
            is_float = False
        carrier = (F64 if type is F128 else type) if is_float else I32 if type is F32 else variant.word
        shifts = _shifts(variant, parameter, type, carrier)
        pieces = [places.take(carrier, places.integers, leaf, shift, parameter.extension) for shift in shifts]
        for piece in pieces:
            if is_float and piece.register is not None:
                piece.register = _float_register(carrier, piece.register.number + 8)  # $f12 stands for $4
        return pieces

    def allows_tail_call(self, function: Function, callee: Value) -> bool:
        assert function.assignment is not None
        if function.assignment.hidden_result or any(parameter.sret for parameter in function.signature.parameters):
            return False
        if not self.variant.uses_got:
            return True
        from_private, to_private = is_private(function, function.symbol), is_private(function, callee)
        # Under n64 an epilogue restores the caller's $gp. Under o32 an unknown callee may destroy it.
        return from_private or not to_private if self.variant.is_64 else to_private or not from_private

    def call(self, b: Legalizer, callee: Value, call: Call, assignment: Assignment, tail: bool) -> Route:
        jumps, variant = self.jumps, self.variant
        direct, indirect = (jumps.tail, jumps.tail_to) if tail else (jumps.call, jumps.call_to)
        is_near = isinstance(callee, Symbol) and not self._is_far(callee)
        if is_near and not variant.uses_got:
            return Route(direct, [callee])
        if not isinstance(callee, Symbol) or not variant.uses_got:
            return Route(indirect, [T9]).after(G.COPY, [T9], [callee])
        to_private = is_private(b.function, callee)
        if to_private and is_near and variant.release == 6:
            return Route(direct, [callee, GP])
        if to_private and not tail and variant.release < 6:
            return Route(JALR, [callee, GP])
        is_local = has_local_binding(callee)
        is_lazy = not is_local and not (tail and variant.is_64)  # the dynamic linker's stub needs $gp
        if is_local and ("xgot" in variant.features or not variant.is_64):
            load = LOCAL_ADDRESS[b.word.bits]
        elif "xgot" in variant.features:
            load = (got.FAR_CALLEE if is_lazy else got.FAR_ADDRESS)[b.word.bits]
        else:
            load, callee = INTEGERS[b.word.bits].got_entry, callee.but("%call16({})" if is_lazy else "%got_disp({})")
        return Route(indirect, [T9, GP] if is_lazy or to_private else [T9]).after(load, [T9], [GP, callee])

    def _is_far(self, callee: Symbol) -> bool:
        attributes = callee.source.attributes if callee.source else {}
        return "long-call" in attributes or ("long-calls" in self.variant.features and "short-call" not in attributes)

    def profile(self, b: Legalizer, routine: Symbol) -> None:
        """The return address goes in $1, which a lazy stub would not keep."""
        caller = b.build(G.RETURN_ADDRESS, b.word, [b.constant(b.word, 0)])
        b.write(T9, routine)
        b.write(AT, caller)
        insert_bare_call(b, b.make(self.jumps.call_to if self.variant.is_64 else got.COUNTING_CALL, [], [T9, AT]))
