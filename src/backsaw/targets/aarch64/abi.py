"""The AAPCS64. The front end has turned each struct into an array of words or of floats, or passes a copy's address."""

from backsaw.ir.types import ARRAY, F32, F64, F128, FLOAT, I1, I64, VECTOR, VOID, Type
from backsaw.legalize.legalizer import Legalizer
from backsaw.machine.hooks import Abi
from backsaw.machine.target import Target
from backsaw.mir import generic as G
from backsaw.mir.calls import Assignment, Call, Convention, Parameter, Piece, Placement, Route, Signature
from backsaw.mir.code import Register, RegisterSet, Symbol, Value
from backsaw.mir.places import Places
from backsaw.targets.aarch64.instructions import BL, BLR, GUARDED_TAIL_BR, RET, TAIL, TAIL_BR
from backsaw.targets.aarch64.protection import enforces_targets
from backsaw.targets.aarch64.registers import ARGUMENTS, FLOAT_SAVED, RESULT_ADDRESS, STATIC_CHAIN, D, Q, X


def is_float(type: Type) -> bool:
    """Whether it travels in vector registers. A vector of four bytes is an integer, as it is to GCC."""
    return type.kind == FLOAT or (type.kind == VECTOR and type.bits > 32)


class Aarch64Abi(Abi):
    arguments, static_chain, returning = ARGUMENTS, STATIC_CHAIN, RET
    exception_registers = (ARGUMENTS[0], ARGUMENTS[1])
    va_list_size, unnamed_float_type = 32, F128
    can_pop = True

    def __init__(self, has_floats: bool) -> None:
        if has_floats:
            self.float_arguments, self.vector_arguments = D[:8], Q[:8]

    def convention(self, target: Target, name: str) -> Convention:
        convention = super().convention(target, name)
        if name in ("preserve_mostcc", "preserve_allcc"):
            whole = Q[8:] if name == "preserve_allcc" and self.float_arguments else []
            usual = [one for one in convention.saved.registers if not (whole and one in FLOAT_SAVED)]
            saved = convention.saved = RegisterSet(usual + X[9:16] + whole)
            more = RegisterSet(saved.registers[len(usual) :])
            convention.foreign_clobbers = convention.clobbers
            convention.clobbers = RegisterSet([one for one in convention.clobbers.registers if not more.overlaps(one)])
        return convention

    def assign(self, signature: Signature) -> Assignment | None:
        returning = Places(I64, signature.convention)
        result = self._place(returning, signature.result)
        return None if returning.stack else Places(I64, signature.convention).assign(signature, result, self._place)

    def _place(self, places: Places, parameter: Parameter) -> Placement:
        leaves = list(enumerate(parameter.leaves))
        if parameter.sret:
            return Placement([Piece(I64, RESULT_ADDRESS)])
        if parameter.byval:
            places.align_stack(16 if max(parameter.align, parameter.stack_align) > 8 else 8)
            home = places.stack
            places.skip(parameter.size + -parameter.size % 8)
            return Placement([], home=home)
        is_block = parameter.type.kind == ARRAY and len(set(parameter.leaves)) == 1
        blocks = [leaves] if is_block else [[leaf] for leaf in leaves]
        return Placement([piece for block in blocks for piece in self._block(places, parameter, block)])

    def _block(self, places: Places, parameter: Parameter, leaves: list[tuple[int, Type]]) -> list[Piece]:
        """Leaves of one type go in consecutive registers, or else side by side on the stack."""
        type = leaves[0][1]
        in_vectors = is_float(type) and bool(self.float_arguments)
        carrier = I64 if not in_vectors else F128 if type.bits > 64 else F64 if type.bits > 32 else F32
        parts = [(leaf, shift) for leaf, _ in leaves for shift in range(0, type.bits, carrier.bits)]
        is_aligned = type.bits > 64 or parameter.stack_align > 8
        free = places.floats if in_vectors else places.integers
        if type.bits > 64 and not in_vectors and len(free) % 2:
            free.pop(0)
        if len(parts) > len(free):
            free.clear()
            places.align_stack(16 if is_aligned else 8)
            carrier = type if type.kind == FLOAT and type.bits < 32 else carrier
        registers: list[Register] = [Q[one.number] for one in free] if carrier is F128 else free.copy()
        del free[: len(parts)]
        # A bool is a byte. No other bits above a value are promised, whatever the IR says.
        extension = parameter.extension or ("zeroext" if type is I1 else "")
        pieces = [places.take(carrier, registers, leaf, shift, extension) for leaf, shift in parts]
        for piece in pieces:
            piece.is_trusted = False
        places.align_stack(8)
        return pieces

    def call(self, b: Legalizer, callee: Value, call: Call, assignment: Assignment, tail: bool) -> Route:
        if not isinstance(callee, Symbol):
            return Route(BLR if not tail else GUARDED_TAIL_BR if enforces_targets(b.function) else TAIL_BR, [callee])
        alias = b.function.unit.local_alias(callee.source) if callee.source else ""
        return Route(TAIL if tail else BL, [Symbol(alias, I64, True) if alias else callee])

    def profile(self, b: Legalizer, routine: Symbol) -> None:
        b.libcall(routine.name, VOID, [b.build(G.RETURN_ADDRESS, I64, [b.constant(I64, 0)])])
