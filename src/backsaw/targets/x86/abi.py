"""The System V calling convention. The front end has already classified structs, and split or marked them `byval`."""

from __future__ import annotations

from backsaw.errors import Unsupported
from backsaw.ir.types import F32, F64, F80, F128, I32, I64, INTEGER, VECTOR, Type
from backsaw.legalize.legalizer import Legalizer
from backsaw.machine.hooks import Abi
from backsaw.machine.target import Target
from backsaw.mir.calls import Assignment, Call, Convention, Parameter, Piece, Placement, Route, Signature
from backsaw.mir.code import Instr, Register, RegisterSet, Symbol, Value, immediate
from backsaw.mir.function import round_up
from backsaw.mir.places import Places
from backsaw.targets.x86 import instructions as X
from backsaw.targets.x86.registers import ARGUMENTS, HALF, R10, R11, RAX, RCX, RDX, ST, TEMPORARIES, UPPER, XMM


class X86Abi(Abi):
    arguments, float_arguments, static_chain = ARGUMENTS, XMM[:8], R10
    vector_arguments = float_arguments
    result_address, returning = RAX, X.RET
    exception_registers = (RAX, RDX)
    va_list_size, unnamed_float_type = 24, F128

    def __init__(self, features: frozenset[str]) -> None:
        self.features = features

    def convention(self, target: Target, name: str) -> Convention:
        convention = super().convention(target, name)
        if name in ("preserve_mostcc", "preserve_allcc"):
            floats = XMM if name == "preserve_allcc" else []
            convention.saved = RegisterSet([*convention.saved.registers, *TEMPORARIES[:-1], *floats])
            convention.clobbers = RegisterSet([R11] if floats else [R11, *XMM])
            convention.foreign_clobbers = RegisterSet([R10, R11, *XMM])  # as the loader's resolver leaves them
        return convention

    def assign(self, signature: Signature) -> Assignment | None:
        if "x87" not in self.features and F80 in signature.result.leaves:
            raise Unsupported("an x86_fp80 is returned on the x87's stack, which -mno-x87 forbids")
        result = self._result(signature)
        return None if result is None else Places(I64, signature.convention).assign(signature, result, self._argument)

    def _result(self, signature: Signature) -> Placement | None:
        """C needs two registers of each kind. LLVM has a few more for other values."""
        places, x87 = Places(I64, signature.convention), list(ST)
        places.integers, places.floats = [RAX, RDX, RCX], XMM[: 4 if F128 in _carriers(signature.result) else 2]
        pieces: list[Piece] = []
        for leaf, type in enumerate(signature.result.leaves):
            if type is F80:
                pieces.append(places.take(F80, x87, leaf))
            else:
                pieces += self._leaf(places, signature.result, leaf, type)
        for piece in pieces:  # GCC leaves a narrow result unextended
            piece.is_trusted = False
        return None if places.stack else Placement(pieces)

    def _argument(self, places: Places, parameter: Parameter) -> Placement:
        if parameter.byval:
            places.align_stack(max(parameter.align, 8))
            placement = Placement([], home=places.stack)
            places.skip(round_up(parameter.size, 8))
            return placement
        leaves = enumerate(parameter.leaves)
        return Placement([piece for leaf, type in leaves for piece in self._leaf(places, parameter, leaf, type)])

    def _leaf(self, places: Places, parameter: Parameter, leaf: int, type: Type) -> list[Piece]:
        carrier, extension = _carrier(type), parameter.extension if type.kind == INTEGER else ""
        free: list[Register] = places.integers if carrier.kind == INTEGER else places.floats
        if type is F80 or (type.kind == INTEGER and 64 < type.bits <= 128 and len(free) < 2):
            places.align_stack(16)
            free = []
        elif type.kind == VECTOR and type.bits > 128 and "avx" in self.features:
            return self._wide_vector(places, parameter, leaf, type)
        pieces: list[Piece] = []
        for shift in range(0, type.bits, carrier.bits):
            if carrier is F128 and not free:
                places.align_stack(16)
            pieces.append(places.take(carrier, free, leaf, shift, "memory" if type.kind == VECTOR else extension))
            places.align_stack(8)
        return pieces

    def _wide_vector(self, places: Places, parameter: Parameter, leaf: int, type: Type) -> list[Piece]:
        if type.bits > 256 and "avx512f" in self.features:
            raise Unsupported(f"passing {type} in an AVX-512 register is not supported")
        pieces: list[Piece] = []
        for shift in range(0, type.bits, 256):
            free = places.floats if parameter.named else []
            if not free:
                places.align_stack(32)
            lower = places.take(F128, free, leaf, shift, "memory")
            upper = [] if lower.register is None else [UPPER[lower.register.number]]
            pieces += [lower, places.take(HALF if upper else F128, upper, leaf, shift + 128, "memory")]
        return [piece for piece in pieces if piece.shift < type.bits]

    def call(self, b: Legalizer, callee: Value, call: Call, assignment: Assignment, tail: bool) -> Route | Instr:
        if isinstance(callee, Symbol):
            alias = b.function.unit.local_alias(callee.source) if callee.source else ""
            route = Route(X.TAIL if tail else X.CALL, [Symbol(alias, I64, True) if alias else callee])
        else:
            route = Route(X.TAIL_REGISTER if tail else X.CALL_REGISTER, [callee])
        if call.signature.variadic:  # al tells how many vector registers hold arguments
            count = len(call.signature.convention.floats) - len(assignment.free_floats)
            route.operands.append(RAX)
            route.after(X.SET_LONG if count else X.CLEAR, [RAX], [immediate(count)] if count else [])
        align = self._stack_alignment(call.signature, assignment) if assignment.stack_size else 0
        if align <= b.target.stack_align:
            return route
        b.function.frame.align = max(b.function.frame.align, align)  # each caller's, so the route cannot be shared
        for step in route.steps:
            b.insert(b.make(step.op, step.defs, step.args))
        return b.make(route.op, [], route.operands)

    def _stack_alignment(self, signature: Signature, assignment: Assignment) -> int:
        """What the arguments on the stack need."""
        has_ymm = "avx" in self.features and any(
            piece.register is None and piece.type is F128 and piece.shift
            for placement in assignment.parameters
            for piece in placement.pieces
        )
        return max([one.align for one in signature.parameters if one.byval] + [32 * has_ymm])


def _carrier(type: Type) -> Type:
    """The legal type in which a scalar or a vector travels, in as many pieces as it takes."""
    if type.kind == INTEGER or type is F80:
        return I32 if type.bits <= 32 else I64
    return F32 if type.bits <= 32 else F64 if type.bits <= 64 else F128


def _carriers(parameter: Parameter) -> list[Type]:
    return [_carrier(type) for type in parameter.leaves]
