"""The 32-bit System V and the 64-bit ELFv2 calling conventions."""

from backsaw.errors import Unsupported
from backsaw.ir.types import ARRAY, DOUBLE_DOUBLE, F32, F64, F128, I32, I64, INTEGER, VECTOR, Type, integer
from backsaw.legalize.legalizer import Legalizer
from backsaw.machine.hooks import Abi
from backsaw.mir import generic as G
from backsaw.mir.calls import Assignment, Call, Parameter, Piece, Placement, Route, Signature
from backsaw.mir.code import Instr, Register, Symbol, Value, immediate
from backsaw.mir.function import Function, round_up
from backsaw.mir.places import Places
from backsaw.stdlib import Iterator
from backsaw.targets.powerpc import instructions as P
from backsaw.targets.powerpc import pseudos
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


class _PowerPcAbi(Abi):
    arguments, static_chain, returning = ARGUMENTS, R11, P.BLR
    exception_registers = (ARGUMENTS[0], ARGUMENTS[1])
    float_count: int

    def __init__(self, big_endian: bool, has_vectors: bool, has_floats: bool = True, has_vsx: bool = True) -> None:
        self.big_endian = big_endian
        self.has_vectors = has_vectors
        self.has_floats = has_floats
        self.float_arguments = FLOAT_ARGUMENTS[: self.float_count] if has_floats else []
        self.vector_arguments = VECTOR_ARGUMENTS if has_vectors else []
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

    def result(self, signature: Signature, word: Type) -> Placement | None:
        places, result = Places(word, signature.convention, most=8), signature.result
        pieces: list[Piece] = []
        for leaf, type, start in self.members(result):
            if shifts := self.vector_shifts(type):
                pieces += [places.take(F128, places.vectors, leaf, at, "memory") for at in shifts]
            elif parts := self.float_parts(type):
                pieces += [places.take(part, places.floats, leaf, start + at) for part, at in parts]
            else:
                pieces += [places.take_word(leaf, start + at, result.extension) for at in self.shifts(type, word.bits)]
        return None if places.stack else Placement(pieces)


class SystemV(_PowerPcAbi):
    reserved_stack, va_list_size, float_count = LINKAGE_32, 12, 8

    def assign(self, signature: Signature) -> Assignment | None:
        result, places = self.result(signature, I32), Places(I32, signature.convention, LINKAGE_32)
        return None if result is None else places.assign(signature, result, self._place)

    def _place(self, places: Places, parameter: Parameter) -> Placement:
        placement, integers = Placement([], [0] if parameter.byval else []), places.integers
        for leaf, type, start in self.members(parameter):
            free, parts, extension = places.floats, self.float_parts(type), parameter.extension
            whole = parameter.leaves[leaf]
            leads_lanes = whole is not type and whole.count > 1 and start == 0  # LLVM aligns it like a pair
            if shifts := self.vector_shifts(type):
                free, extension = places.vectors if parameter.named else [], "memory"
                parts = [(F128, at) for at in shifts]
            elif not parts:
                free, parts = integers, [(I32, at) for at in self.shifts(type, 32)]
                if (len(parts) > 1 or leads_lanes) and len(integers) % 2 and type is not DOUBLE_DOUBLE:
                    integers.pop(0)
            is_split = type.kind in (INTEGER, VECTOR) and bool(free)  # none of C's is, but LLVM splits these
            if len(free) < (2 if leads_lanes and type is F64 else len(parts)) and not is_split:
                free.clear()  # no value comes back for what another leaves
                places.align_stack(8 if type.bits > 32 or (leads_lanes and free is integers) else 4)
            for part, at in parts:
                places.align_stack(16 if part is F128 and not free else 4)
                placement.pieces.append(places.take(part, free, leaf, start + at, extension))
        return placement

    def call(self, b: Legalizer, callee: Value, call: Call, assignment: Assignment, tail: bool) -> Route:
        needs_stub = self._needs_stub(b.function, callee)
        if not isinstance(callee, Symbol) or not _is_direct(b.function, callee) or (tail and needs_stub):
            route = Route(P.TAIL_CTR if tail else P.BCTRL, []).after(P.MTCTR, [], [callee])
        else:
            entry = callee.but("{}@plt", GOT2_MIDDLE) if needs_stub else callee
            route = Route(P.TAIL if tail else P.BL, [entry], uses_table=needs_stub)
        if call.signature.variadic and self.has_floats:
            passes_floats = len(assignment.free_floats) < self.float_count
            route.after(P.CREQV if passes_floats else P.CRXOR, [], [immediate(FLOATS_PASSED)] * 3)
        return route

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


class ElfV2(_PowerPcAbi):
    """Every parameter has a place in the parameter save area. Its first eight doublewords travel in registers."""

    reserved_stack, float_count = LINKAGE_64, 13

    def assign(self, signature: Signature) -> Assignment | None:
        result = self.result(signature, I64)
        if result is None:
            return None
        places = Places(I64, signature.convention, LINKAGE_64, has_homes=True)
        assignment, end = places.assign(signature, result, self._place), LINKAGE_64 + REGISTER_AREA
        placements = assignment.parameters
        objects = [(p, placed) for p, placed in zip(signature.parameters, placements, strict=True) if p.byval]
        in_memory = any(piece.register is None for placed in placements for piece in placed.pieces)
        if signature.variadic or in_memory or any(placed.home + p.size > end for p, placed in objects):
            assignment.stack_size = max(assignment.stack_size, end)
            return assignment
        assignment.stack_size = LINKAGE_64
        for _, placed in objects:  # the caller provides no save area, so these lie in the callee's frame
            placed.home -= end
        return assignment

    def _place(self, places: Places, parameter: Parameter) -> Placement:
        if parameter.byval:
            places.align_stack(16 if parameter.align >= 16 else 8)
            return places.take_object(parameter)
        pieces: list[Piece] = []
        is_array = parameter.type.kind == ARRAY
        floats, vectors = (places.floats, places.vectors) if parameter.named else ([], [])
        for leaf, type, start in self.members(parameter):
            shifts = self.vector_shifts(type)
            if shifts or _is_vector(type) or (is_array and type.bits == 128 and type is not DOUBLE_DOUBLE):
                places.align_pair()
            if shifts and (parameter.named or not places.integers):
                pieces += [places.take(F128, vectors, leaf, at, "memory") for at in shifts]
            elif parameter.leaves[leaf] is F32 and is_array and self.has_floats:
                pieces += self._packed_float(places, floats, leaf, leaf + 1 == len(parameter.leaves))
            elif parts := self.float_parts(type):
                pieces += [self._float(places, floats, part, leaf, start + at) for part, at in parts]
            elif type.kind == VECTOR:
                whole = round_up(type.bits, 128) if shifts else type.bits
                below = whole - type.bits if self.big_endian else 0
                pieces += [places.take_word(leaf, at - below, "memory") for at in self.shifts(integer(whole), 64)]
            else:
                pieces += [places.take_word(leaf, start + at, parameter.extension) for at in self.shifts(type, 64)]
        places.align_stack(8)
        return Placement(pieces)

    def _float(self, places: Places, free: list[Register], type: Type, leaf: int, shift: int) -> Piece:
        """A single takes the less significant half of its doubleword."""
        if not free and places.integers:
            return places.take_word(leaf, shift)
        places.skip(4 if type is F32 and self.big_endian else 0)
        piece = places.take(type, free, leaf, shift)
        places.align_stack(8)
        return piece

    def _packed_float(self, places: Places, free: list[Register], leaf: int, is_last: bool) -> list[Piece]:
        """Two share a doubleword, and if either lacks a float register, the general one holds both."""
        general, is_first = places.integers[:1], places.stack % 8 == 0
        own = places.take(F32, free, leaf)
        pieces = [own] if own.register or not general else []
        if general and (not own.register or (is_first and not free and not is_last)):
            shift = -32 if is_first == self.big_endian else 0
            pieces.append(Piece(I64, general[0], leaf=leaf, shift=shift, extension="shared"))
        return pieces

    def call(self, b: Legalizer, callee: Value, call: Call, assignment: Assignment, tail: bool) -> Route | Instr:
        # A tailcc function may leave for code with another TOC, so its callers always restore theirs.
        may_wander = call.signature.convention_name == "tailcc"
        is_direct = _is_direct(b.function, callee) and (tail or not may_wander)
        if isinstance(callee, Symbol) and b.function.unit.defines(callee) and (is_direct or (tail and not may_wander)):
            return Route(P.TAIL if tail else P.BL, [local_entry(callee)], uses_table=True)
        if tail and may_wander:
            return Route(pseudos.TAIL_TO_GLOBAL_ENTRY, [], uses_table=True).after(P.MTCTR, [], [callee])
        if tail:
            raise Unsupported("in ELFv2, a musttail call must name a function that is local to this module")
        if is_direct:
            return Route(P.BL_NOP, [callee], uses_table=True)
        frame = b.function.frame
        frame.uses_table, frame.table_home = True, frame.outgoing.address(I64, TOC_SLOT)
        b.write(R12, callee)
        b.machine(P.MTCTR, R12)
        return b.make(P.BCTRL_TOC, [], [R12])

    def allows_tail_call(self, function: Function, callee: Value) -> bool:
        """Nothing would restore r2 afterwards."""
        return isinstance(callee, Symbol) and _is_direct(function, callee) and function.unit.defines(callee)


def local_entry(function: Symbol) -> Symbol:
    """The linker finds a function's local entry point in the symbol table, which leaves out private ones."""
    return Symbol(f"{function.name}.local", I64, True) if function.name.startswith(".L") else function
