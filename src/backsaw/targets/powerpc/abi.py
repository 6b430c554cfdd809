"""The 32-bit System V and the 64-bit ELFv2 calling conventions."""

from collections.abc import Iterator
from typing import NamedTuple

from backsaw.errors import Unsupported
from backsaw.ir.types import ARRAY, DOUBLE_DOUBLE, F32, F64, F128, I32, I64, INTEGER, VECTOR, Type, integer
from backsaw.legalize.legalizer import Legalizer
from backsaw.machine.hooks import Abi
from backsaw.mir import generic as G
from backsaw.mir.calls import Assignment, Call, Parameter, Piece, Placement, Signature
from backsaw.mir.code import Instr, Register, Symbol, Value
from backsaw.mir.function import Function, round_up
from backsaw.targets.powerpc import instructions as P
from backsaw.targets.powerpc import pseudos, varargs
from backsaw.targets.powerpc.addresses import GOT2_MIDDLE, is_resolved_late
from backsaw.targets.powerpc.registers import ARGUMENTS, FLOAT_ARGUMENTS, R11, R12, VECTOR_ARGUMENTS

FLOATS_PASSED = 6  # the condition register bit that tells a variadic callee so
LINKAGE_32, LINKAGE_64 = 8, 32
TOC_SLOT = 24
REGISTER_AREA = 64  # the part of the parameter save area that r3 to r10 stand for


def _is_vector(type: Type) -> bool:
    return type is F128 or (type.kind == VECTOR and type.bits == 128)


def _is_direct(function: Function, callee: Value) -> bool:
    return isinstance(callee, Symbol) and "longcall" not in function.target.features


def _next(registers: list[Register]) -> Register | None:
    return registers.pop(0) if registers else None


class _PowerPcAbi(Abi):
    exception_registers = (ARGUMENTS[0], ARGUMENTS[1])

    def __init__(self, big_endian: bool, has_vectors: bool, has_floats: bool = True, has_vsx: bool = True) -> None:
        self.big_endian = big_endian
        self.has_vectors = has_vectors
        self.has_floats = has_floats
        self.lane_widths = (8, 16, 32, 64) if has_vsx else (8, 16, 32)

    def members(self, parameter: Parameter) -> Iterator[tuple[int, Type, int]]:
        """The leaf, type and first bit of each thing that is placed as an argument of its own.

        No ABI has vectors without a vector unit. Like LLVM, we then pass the lanes, except where `va_arg` reads them.
        """
        for leaf, type in enumerate(parameter.leaves):
            if type.kind == VECTOR and parameter.named and not self.vector_shifts(type):
                yield from ((leaf, type.element, lane * type.element.bits) for lane in range(type.count))
            else:
                yield leaf, type, 0

    def vector_shifts(self, type: Type) -> list[int]:
        """Where each vector register's part begins, if the value goes in those. A short one fills the first bytes."""
        is_vector = _is_vector(type)
        if type.kind == VECTOR and type.count > 1:
            is_regular = type.count & (type.count - 1) == 0 or 64 < type.bits < 128
            is_vector = is_regular and type.element.bits in self.lane_widths
        starts = range(0, type.bits, 128) if is_vector and self.has_vectors else range(0)
        return [type.bits - 128 - start if self.big_endian else start for start in starts]

    def float_parts(self, type: Type) -> list[tuple[Type, int]]:
        """The type and the first bit of what goes in each float register."""
        if not self.has_floats:
            return []
        return [(F64, 0), (F64, 64)] if type is DOUBLE_DOUBLE else [(type, 0)] if type is F32 or type is F64 else []

    def shifts(self, type: Type, step: int) -> list[int]:
        """Where each word of a value begins, in the order of memory."""
        if type is DOUBLE_DOUBLE:
            return [half + shift for half in (0, 64) for shift in self.shifts(F64, step)]
        shifts = list(range(0, type.bits, step))
        return shifts[::-1] if self.big_endian else shifts

    def result(self, result: Parameter, word: Type) -> Placement | None:
        integers, floats, vectors = ARGUMENTS.copy(), FLOAT_ARGUMENTS[:8], VECTOR_ARGUMENTS[:8]
        pieces: list[Piece] = []
        for leaf, type, start in self.members(result):
            if shifts := self.vector_shifts(type):
                pieces += [Piece(F128, _next(vectors), leaf=leaf, shift=at, extension="memory") for at in shifts]
            elif parts := self.float_parts(type):
                pieces += [Piece(part, _next(floats), leaf=leaf, shift=start + at) for part, at in parts]
            else:
                for at in self.shifts(type, word.bits):
                    pieces.append(Piece(word, _next(integers), leaf=leaf, shift=start + at, extension=result.extension))
        return Placement(pieces) if all(piece.register for piece in pieces) else None

    def leave(self, b: Legalizer) -> Instr:
        return b.make(P.BLR, [], [])


class SystemV(_PowerPcAbi):
    reserved_stack = LINKAGE_32
    va_list_size = 12

    def assign(self, signature: Signature) -> Assignment | None:
        result = self.result(signature.result, I32)
        if result is None:
            return None
        integers, floats, vectors = ARGUMENTS.copy(), FLOAT_ARGUMENTS[:8], VECTOR_ARGUMENTS.copy()
        stack = LINKAGE_32
        placements: list[Placement] = []
        for parameter in signature.parameters:
            placement = Placement([], [0] if parameter.byval else [])
            placements.append(placement)
            for leaf, type, start in self.members(parameter):
                registers, parts, extension = floats, self.float_parts(type), parameter.extension
                whole = parameter.leaves[leaf]
                leads_lanes = whole is not type and whole.count > 1 and start == 0  # LLVM aligns it like a pair
                if shifts := self.vector_shifts(type):
                    registers, extension = vectors if parameter.named else [], "memory"
                    parts = [(F128, at) for at in shifts]
                elif not parts:
                    registers = [R11] if parameter.nest else integers
                    parts = [(I32, at) for at in self.shifts(type, 32)]
                    if (len(parts) > 1 or leads_lanes) and len(integers) % 2 and type is not DOUBLE_DOUBLE:
                        integers.pop(0)
                is_split = type.kind in (INTEGER, VECTOR) and bool(registers)  # none of C's is, but LLVM splits these
                wanted = 2 if leads_lanes and type is F64 else len(parts)
                if len(registers) < wanted and not is_split:  # no value comes back for what another leaves
                    registers.clear()
                    stack = round_up(stack, 8 if type.bits > 32 or (leads_lanes and registers is integers) else 4)
                for part, at in parts:
                    stack = round_up(stack, 16) if part is F128 and not registers else stack
                    piece = Piece(part, _next(registers), stack, leaf=leaf, shift=start + at, extension=extension)
                    placement.pieces.append(piece)
                    stack += 0 if piece.register else part.bits // 8
        return Assignment(placements, result, stack, varargs.Used(8 - len(integers), 8 - len(floats), stack))

    def enter(self, b: Legalizer, assignment: Assignment) -> None:
        if b.function.signature.variadic:
            varargs.save_registers(b, assignment)

    def call(self, b: Legalizer, callee: Value, call: Call, assignment: Assignment, tail: bool) -> Instr:
        if call.signature.variadic and self.has_floats:
            assert isinstance(assignment.state, varargs.Used)
            b.machine(P.CREQV if assignment.state.floats else P.CRXOR, *[FLOATS_PASSED] * 3)
        if not _is_direct(b.function, callee) or (tail and self._needs_stub(b.function, callee)):
            b.machine(P.MTCTR, callee)
            return b.make(P.TAIL_CTR if tail else P.BCTRL, [], [])
        if isinstance(callee, Symbol) and self._needs_stub(b.function, callee):
            b.function.frame.uses_table = True
            callee = callee.but("{}@plt", GOT2_MIDDLE)
        return b.make(P.TAIL if tail else P.BL, [], [callee])

    def profile(self, b: Legalizer, routine: Symbol) -> None:
        """`_mcount` expects to run before the frame is made, and looks where our return address would then be."""
        caller = b.build(G.RETURN_ADDRESS, I32, [b.constant(I32, 0)])
        b.store_aligned(caller, b.function.frame.outgoing.address(I32, LINKAGE_32 // 2))
        super().profile(b, routine)

    def _needs_stub(self, function: Function, callee: Value) -> bool:
        return function.target.pic and isinstance(callee, Symbol) and (not callee.local or is_resolved_late(callee))

    def allows_tail_call(self, function: Function, callee: Value) -> bool:
        """A stub reads r30, which the epilogue gives back."""
        return not self._needs_stub(function, callee)


class Homes(NamedTuple):
    end: int  # of the parameters, as an offset into the caller's frame


class _Doublewords:
    """Every ELFv2 parameter has a place in the parameter save area. Its first eight doublewords travel in registers."""

    def __init__(self, abi: _PowerPcAbi) -> None:
        self.abi = abi
        self.floats, self.vectors = FLOAT_ARGUMENTS.copy(), VECTOR_ARGUMENTS.copy()
        self.offset = LINKAGE_64

    def _register(self) -> Register | None:
        index = (self.offset - LINKAGE_64) // 8
        return ARGUMENTS[index] if index < 8 else None

    def _doubleword(self, leaf: int, shift: int, extension: str = "") -> Piece:
        piece = Piece(I64, self._register(), self.offset, leaf=leaf, shift=shift, extension=extension)
        self.offset += 8
        return piece

    def place(self, parameter: Parameter) -> Placement:
        if parameter.nest:
            return Placement([Piece(I64, R11)])
        if parameter.byval:
            return self._object(parameter)
        pieces: list[Piece] = []
        is_array = parameter.type.kind == ARRAY
        for leaf, type, start in self.abi.members(parameter):
            shifts = self.abi.vector_shifts(type)
            if shifts or _is_vector(type) or (is_array and type.bits == 128 and type is not DOUBLE_DOUBLE):
                self.offset = round_up(self.offset, 16)
            if shifts and (parameter.named or not self._register()):
                for at in shifts:
                    register = _next(self.vectors) if parameter.named else None
                    pieces.append(Piece(F128, register, self.offset, leaf=leaf, shift=at, extension="memory"))
                    self.offset += 16
            elif parameter.leaves[leaf] is F32 and is_array and self.abi.has_floats:
                pieces += self._packed_float(parameter, leaf)
            elif parts := self.abi.float_parts(type):
                pieces += [self._float(parameter, part, leaf, start + at) for part, at in parts]
            elif type.kind == VECTOR:
                whole = round_up(type.bits, 128) if shifts else type.bits
                below = whole - type.bits if self.abi.big_endian else 0
                pieces += [self._doubleword(leaf, at - below, "memory") for at in self.abi.shifts(integer(whole), 64)]
            else:
                pieces += [self._doubleword(leaf, start + at, parameter.extension) for at in self.abi.shifts(type, 64)]
        self.offset = round_up(self.offset, 8)
        return Placement(pieces)

    def _float(self, parameter: Parameter, type: Type, leaf: int, shift: int) -> Piece:
        register = _next(self.floats) if parameter.named else None
        if register is None and self._register():
            return self._doubleword(leaf, shift)
        self.offset += 8
        return Piece(
            type, register, self.offset - (type.bits // 8 if self.abi.big_endian else 8), leaf=leaf, shift=shift
        )

    def _packed_float(self, parameter: Parameter, leaf: int) -> list[Piece]:
        """Two share a doubleword, and if either lacks a float register, the general one holds both."""
        register = _next(self.floats) if parameter.named else None
        general, is_first = self._register(), self.offset % 8 == 0
        pieces = [Piece(F32, register, self.offset, leaf=leaf)] if register or not general else []
        if general and (not register or (is_first and not self.floats and leaf + 1 < len(parameter.leaves))):
            shift = -32 if is_first == self.abi.big_endian else 0
            pieces.append(Piece(I64, general, leaf=leaf, shift=shift, extension="shared"))
        self.offset += 4
        return pieces

    def _object(self, parameter: Parameter) -> Placement:
        home = self.offset = round_up(self.offset, 16 if parameter.align >= 16 else 8)
        pieces: list[Piece] = []
        while self._register() and self.offset < home + parameter.size:
            pieces.append(self._doubleword(0, self.offset - home))
        self.offset = round_up(home + parameter.size, 8)
        return Placement(pieces, home=home)


class ElfV2(_PowerPcAbi):
    reserved_stack = LINKAGE_64

    def assign(self, signature: Signature) -> Assignment | None:
        result = self.result(signature.result, I64)
        if result is None:
            return None
        places = _Doublewords(self)
        placements = [places.place(parameter) for parameter in signature.parameters]
        objects = [(p, placed) for p, placed in zip(signature.parameters, placements, strict=True) if p.byval]
        end = LINKAGE_64 + REGISTER_AREA
        in_memory = any(piece.register is None for placement in placements for piece in placement.pieces)
        if signature.variadic or in_memory or any(placed.home + p.size > end for p, placed in objects):
            return Assignment(placements, result, max(places.offset, end), Homes(places.offset))
        for _, placed in objects:  # the caller provides no save area, so these lie in the callee's frame
            placed.home -= end
        return Assignment(placements, result, LINKAGE_64, Homes(places.offset))

    def enter(self, b: Legalizer, assignment: Assignment) -> None:
        if b.function.signature.variadic:
            assert isinstance(assignment.state, Homes)
            start = assignment.state.end
            for index, value in enumerate([b.read(one, I64) for one in ARGUMENTS[(start - LINKAGE_64) // 8 :]]):
                b.store_aligned(value, b.function.frame.incoming.address(I64, start + 8 * index))

    def call(self, b: Legalizer, callee: Value, call: Call, assignment: Assignment, tail: bool) -> Instr:
        frame = b.function.frame
        frame.uses_table = True
        # A tailcc function may leave for code with another TOC, so its callers always restore theirs.
        may_wander = call.signature.convention == "tailcc"
        is_direct = _is_direct(b.function, callee) and (tail or not may_wander)
        if isinstance(callee, Symbol) and b.function.unit.defines(callee) and (is_direct or (tail and not may_wander)):
            return b.make(P.TAIL if tail else P.BL, [], [local_entry(callee)])
        if tail and may_wander:
            b.machine(P.MTCTR, callee)
            return b.make(pseudos.TAIL_TO_GLOBAL_ENTRY, [], [])
        if tail:
            raise Unsupported("in ELFv2, a musttail call must name a function that is local to this module")
        if is_direct:
            return b.make(P.BL_NOP, [], [callee])
        frame.table_home = frame.outgoing.address(I64, TOC_SLOT)
        b.write(R12, callee)
        b.machine(P.MTCTR, R12)
        return b.make(P.BCTRL_TOC, [], [R12])

    def allows_tail_call(self, function: Function, callee: Value) -> bool:
        """Nothing would restore r2 afterwards."""
        return isinstance(callee, Symbol) and _is_direct(function, callee) and function.unit.defines(callee)


def local_entry(function: Symbol) -> Symbol:
    """The linker finds a function's local entry point in the symbol table, which leaves out private ones."""
    return Symbol(f"{function.name}.local", I64, True) if function.name.startswith(".L") else function


def start_varargs(b: Legalizer, instr: Instr) -> None:
    assert b.function.assignment is not None
    homes = b.function.assignment.state
    assert isinstance(homes, Homes)
    b.store_aligned(b.function.frame.incoming.address(I64, homes.end), instr.args[0])
