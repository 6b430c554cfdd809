"""Moves arguments and results to where the ABI's `Assignment` puts them."""

from __future__ import annotations

from typing import TYPE_CHECKING, Final

from backsaw.errors import Unsupported
from backsaw.ir.code import Instruction
from backsaw.ir.types import F80, VECTOR, VOID, Type
from backsaw.legalize import tail_calls, varargs
from backsaw.legalize.pieces import cut, empty, fill, join, whole_pieces
from backsaw.legalize.rules import Rewrite
from backsaw.mir import generic as G
from backsaw.mir.builder import Builder
from backsaw.mir.calls import Assignment, Call, Convention, Handler, Parameter, Piece, Placement, Signature
from backsaw.mir.code import Access, Instr, RegisterSet, StackAddress, Symbol, Value
from backsaw.mir.function import round_up
from backsaw.mir.ops import Op
from backsaw.mir.origins import parameter_origin

if TYPE_CHECKING:
    from backsaw.legalize.legalizer import Legalizer

MOST_CACHED: Final = 4096  # assignments; the cache lives as long as the target


def assignment_of(b: Builder, signature: Signature) -> Assignment:
    """Also sets the signature's convention."""
    convention, assignment = b.target.convention(signature.convention_name), signature.assignment
    if assignment is not None and signature.convention is convention:
        return assignment
    signature.convention = convention
    key = signature.key()
    known = b.target.assignments
    assignment = known.get(key)
    if assignment is None:
        if len(known) >= MOST_CACHED:
            known.clear()
        assignment = known[key] = _assign(b, signature)
    signature.assignment = assignment
    return assignment


def _assign(b: Builder, signature: Signature) -> Assignment:
    abi, convention, parameters = b.target.abi, signature.convention, signature.parameters
    assignment = abi.assign(signature)
    if assignment is None:
        parameters = [_hidden_pointer(b)] + parameters
        spelled = Signature(parameters, Parameter(VOID, []), signature.variadic, signature.convention_name)
        spelled.convention = convention
        assignment = abi.assign(spelled)
        assert assignment is not None
        assignment.hidden_result = True
    assignment.stack_size = max(assignment.stack_size, abi.reserved_stack, convention.least_stack)
    if convention.pops and not signature.variadic:
        assignment.popped = round_up(assignment.stack_size - abi.reserved_stack, b.target.stack_align)
    for parameter, placement in zip(parameters, assignment.parameters, strict=True):
        assignment.has_copies = assignment.has_copies or parameter.byval or bool(placement.indirect)
    if not assignment.hidden_result:
        assignment.whole_results = whole_pieces([signature.result], [assignment.result])
        if not assignment.has_copies:
            assignment.whole_arguments = whole_pieces(parameters, assignment.parameters)
    assignment.result_registers = [piece.register for piece in assignment.result.pieces if piece.register is not None]
    return assignment


def _hidden_pointer(b: Builder) -> Parameter:
    pointer = Parameter(b.word, [b.word])
    pointer.sret = True
    return pointer


def _parameters(b: Legalizer, signature: Signature, assignment: Assignment) -> list[Parameter]:
    return [_hidden_pointer(b)] + signature.parameters if assignment.hidden_result else signature.parameters


def _pieces_of(parameter: Parameter, placement: Placement, leaf: int) -> list[Piece]:
    if len(parameter.leaves) == 1:
        return placement.pieces
    return [piece for piece in placement.pieces if piece.leaf == leaf]


def _stack_access(b: Legalizer, piece: Piece) -> Access:
    size = piece.type.bits // 8
    return Access(size, b.target.stack_align).part(piece.offset, size)


def _copy_access(b: Legalizer, type: Type) -> Access:
    layout = b.function.unit.layout
    return Access(layout.store_size(type), min(layout.align_of(type), b.target.stack_align))


def _result_accesses(b: Legalizer, result: Parameter) -> list[tuple[int, Access]]:
    """The offset of each leaf behind the hidden pointer, and how to reach it."""
    unit = b.function.unit
    whole = _copy_access(b, result.type)
    return [(at, whole.part(at, unit.layout.store_size(leaf))) for leaf, at in unit.leaves(result.type)]


def _read_registers(b: Legalizer, pieces: list[Piece], carried: dict[Piece, Value]) -> None:
    for piece in pieces:
        if piece.register is not None:
            carried[piece] = b.read(piece.register, piece.type)


def _write_registers(b: Legalizer, pieces: list[Piece], values: list[Value], user: Instr) -> None:
    for index in range(len(pieces)):
        register = pieces[index].register
        if register is not None:
            copy = b.make(G.COPY, [register], [values[index]])
            if (
                values[index].type is F80 or values[index].type.kind == VECTOR
            ):  # no bank holds it, so the target's rule for the copy must
                b.insert(copy)
            else:
                b.append(copy)
            user.args.append(register)


def _fill_all(b: Legalizer, pieces: list[Piece], values: list[Value]) -> list[Value]:
    return [fill(b, pieces[index], values[index]) for index in range(len(pieces))]


# The callee's side


def _arguments(b: Legalizer, instr: Instr) -> list[Value]:
    function = b.function
    assignment = function.assignment = assignment_of(b, function.signature)
    if function.signature.variadic:
        varargs.save_unnamed(b, assignment)
    _adopt_convention(b, assignment)
    carried: dict[Piece, Value] = {}
    origins: list[Instruction | None] = [instr.origin] if assignment.hidden_result else []
    origins.extend([parameter_origin(function.source, index) for index in range(len(function.signature.parameters))])
    on_stack: list[tuple[Piece, Instruction | None]] = []
    for index, placement in enumerate(assignment.parameters):
        b.origin = origins[index]
        _read_registers(b, placement.pieces, carried)
        for piece in placement.pieces:
            if piece.register is None:
                on_stack.append((piece, b.origin))
    stays_intact = bool(on_stack) and not _certain_jumps(b)
    for piece, origin in on_stack:
        b.origin = origin
        access = _stack_access(b, piece)
        access.invariant = stays_intact
        carried[piece] = b.load(piece.type, function.frame.incoming.address(b.word, piece.offset), access)
    values: list[Value] = []
    for index, parameter in enumerate(_parameters(b, function.signature, assignment)):
        placement, b.origin = assignment.parameters[index], origins[index]
        if parameter.byval and not placement.indirect:
            values.append(_receive_object(b, parameter, placement, carried))
            continue
        for leaf, type in enumerate(parameter.leaves):
            pieces = _pieces_of(parameter, placement, leaf)
            if leaf in placement.indirect:
                address = b.argument_addresses[index, leaf] = carried[pieces[0]]
                values.append(address if parameter.byval else b.load(type, address, _copy_access(b, type)))
            else:
                values.append(join(b, type, pieces, carried))
        if parameter.sret:
            b.result_address = values[-1]
    return values[1:] if assignment.hidden_result else values


def _adopt_convention(b: Legalizer, own: Assignment) -> None:
    function, frame = b.function, b.function.frame
    convention = function.signature.convention
    saved = convention.saved
    if "interrupt" in function.source.attributes:
        handler: Handler | None = b.target.abi.handler(function)
        if handler is not None:
            function.handler, function.frames, saved = handler, handler.frames, handler.saved
    if saved is not b.target.callee_saved:
        results = RegisterSet([piece.register for piece in own.result.pieces if piece.register is not None])
        function.callee_saved = RegisterSet([one for one in saved.registers if not results.overlaps(one)])
    frame.popped = own.popped
    if convention.pops:  # arguments that grow reach below those that came
        for call in _certain_jumps(b):
            frame.reserved_top = max(frame.reserved_top, assignment_of(b, call.signature).popped - own.popped)


def _certain_jumps(b: Legalizer) -> list[Call]:
    """The tail calls that may overwrite our arguments."""
    calls: list[Call] = []
    for instrs in b.input:
        for instr in instrs[-2:]:
            if isinstance(instr.detail, Call) and instr.detail.must_tail:
                calls.append(instr.detail)
    return calls


def _receive_object(b: Legalizer, parameter: Parameter, placement: Placement, carried: dict[Piece, Value]) -> Value:
    frame = b.function.frame
    frame.reserved_top = max(frame.reserved_top, -placement.home)
    home: Value = frame.incoming.address(b.word, placement.home)
    for piece in placement.pieces:
        b.store_aligned(carried[piece], b.add(home, piece.shift))
    align = Access(0, b.target.stack_align).part(placement.home, 0).align
    return home if align >= parameter.align else _copy_of(b, parameter, home, align)


def _copy_of(b: Legalizer, parameter: Parameter, source: Value, align: int) -> Value:
    copy = b.temporary(max(parameter.size, 1), max(parameter.align, 1))
    b.effect(G.MEMCPY, [copy, source, b.constant(b.word, parameter.size)], Access(parameter.size, max(align, 1)))
    return copy


def _return(b: Legalizer, instr: Instr) -> None:
    result = b.function.signature.result
    assignment = assignment_of(b, b.function.signature) if b.function.assignment is None else b.function.assignment
    pieces = assignment.whole_results
    if pieces is not None and len(pieces) == len(instr.args):
        values = _fill_all(b, pieces, instr.args)
    else:
        carried = _give_back(b, result, assignment, instr.args)
        pieces, values = list(carried), list(carried.values())
    handler = b.function.handler
    leaving: Instr = b.target.abi.leave(b) if handler is None else b.make(handler.returning, [], [])
    _write_registers(b, pieces, values, leaving)
    if b.result_address is not None and not assignment.result.pieces and b.target.abi.result_address is not None:
        _write_registers(b, [Piece(b.word, b.target.abi.result_address)], [b.result_address], leaving)
    b.insert(leaving)


def _give_back(b: Legalizer, result: Parameter, assignment: Assignment, values: list[Value]) -> dict[Piece, Value]:
    carried: dict[Piece, Value] = {}
    if assignment.hidden_result:
        assert b.result_address is not None
        for value, (at, access) in zip(values, _result_accesses(b, result), strict=True):
            b.store(value, b.add(b.result_address, at), access)
    else:
        for leaf, value in enumerate(values):
            cut(b, value, _pieces_of(result, assignment.result, leaf), carried)
    return carried


# The caller's side


def _call(b: Legalizer, instr: Instr) -> list[Value]:
    call, callee = instr.detail, instr.args[0]
    assert isinstance(call, Call)
    if call.profiles:
        assert isinstance(callee, Symbol)
        b.target.abi.profile(b, callee)
        return []
    return emit_call(b, callee, instr.args[1:], call)


def emit_call(b: Legalizer, callee: Value, args: list[Value], call: Call) -> list[Value]:
    signature = call.signature
    frame = b.function.frame
    assignment = assignment_of(b, signature)
    obstacle = tail_calls.obstacle(b, callee, call, assignment) if call.tail else "it is not in tail position"
    tail = not obstacle
    if call.must_tail and obstacle:
        kind = "tailcc" if signature.convention_name == "tailcc" else "musttail"
        raise Unsupported(f"this {kind} call cannot be made a tail call on this target: {obstacle}")
    clobbers = _clobbers(b, callee, call, signature.convention)
    if isinstance(callee, Symbol) and not callee.local and b.function.unit.binds_eagerly(callee):
        callee = b.build(G.COPY, b.word, [callee])
    if assignment.hidden_result:
        room = _copy_access(b, signature.result.type)
        args = [b.result_address if tail and b.result_address else b.temporary(room.size, room.align)] + args
    area = frame.incoming.address(b.word, frame.popped - assignment.popped) if tail else frame.outgoing.address(b.word)
    if area.number:
        frame.tail_popped[call] = area.number
    pieces = assignment.whole_arguments
    if pieces is not None:
        values = _fill_all(b, pieces, args)
    else:
        carried = _pass(b, _parameters(b, signature, assignment), assignment, args, area, tail)
        pieces, values = list(carried), list(carried.values())
    for index, piece in enumerate(pieces):
        if piece.register is None:
            b.store(values[index], area.slot.address(b.word, area.number + piece.offset), _stack_access(b, piece))
    calling = _reach(b, callee, call, assignment, tail)
    _write_registers(b, pieces, values, calling)
    calling.detail = call
    if tail:
        b.insert(calling)
        b.has_left = True
        return [b.function.undefined(leaf) for leaf in signature.result.leaves]
    frame.has_calls = True
    frame.returns_twice |= call.returns_twice
    frame.outgoing.size = max(frame.outgoing.size, assignment.stack_size)
    calling.clobbers = calling.clobbers or clobbers
    calling.defs.extend(assignment.result_registers)
    b.insert(calling)
    block = b.block
    if call.landing is not None:
        b.block = block.successors[0]
    results = _results(b, signature.result, assignment, args)
    b.block = block
    return results


def _reach(b: Legalizer, callee: Value, call: Call, assignment: Assignment, tail: bool) -> Instr:
    """Builds what leads to the call, and gives its instruction. The target is asked about a symbol only once."""
    routes = b.function.unit.routes
    route = routes.get(callee) if isinstance(callee, Symbol) else None
    if route is None or route.assignment is not assignment or route.is_tail != tail:
        answer = b.target.abi.call(b, callee, call, assignment, tail)
        if isinstance(answer, Instr):
            return answer
        route = answer
        route.assignment, route.is_tail = assignment, tail
        if isinstance(callee, Symbol):
            routes[callee] = route
    if route.uses_table:
        b.function.frame.uses_table = True
    for step in route.steps:
        b.insert(b.make(step.op, step.defs.copy(), step.args.copy()))
    return b.make(route.op, [], route.operands.copy())


def insert_bare_call(b: Legalizer, calling: Instr) -> None:
    """One whose operands the target has placed itself. It clobbers what C's calls do."""
    frame = b.function.frame
    frame.has_calls = True
    frame.outgoing.size = max(frame.outgoing.size, b.target.abi.reserved_stack)
    calling.clobbers = b.target.call_clobbers
    b.insert(calling)


def _clobbers(b: Legalizer, callee: Value, call: Call, convention: Convention) -> RegisterSet:
    usual = b.target.call_clobbers
    if call.landing is not None and b.target.abi.landing_clobbers is not None:
        return b.target.abi.landing_clobbers
    if convention.clobbers is usual:
        return usual
    foreign = convention.foreign_clobbers or convention.clobbers
    if call.landing is not None or call.returns_twice:  # unwinders and longjmp restore only what C saves
        return RegisterSet(usual.registers + foreign.registers)
    return convention.clobbers if isinstance(callee, Symbol) and b.function.unit.defines(callee) else foreign


def _pass(
    b: Legalizer, parameters: list[Parameter], assignment: Assignment, args: list[Value], area: StackAddress, tail: bool
) -> dict[Piece, Value]:
    """Makes every copy that the call needs, and gives what each piece carries."""
    carried: dict[Piece, Value] = {}
    objects: list[tuple[Parameter, Placement, Value]] = []
    forwarded: list[tuple[Parameter, Value, Value]] = []
    taken = 0
    for index, parameter in enumerate(parameters):
        placement = assignment.parameters[index]
        for leaf in range(len(parameter.leaves)):
            value = args[taken]
            taken += 1
            # A tail call's arguments replace our own, which other arguments may still have to be read from.
            if parameter.byval and (tail or placement.indirect):
                value = _copy_of(b, parameter, value, parameter.align)
            if leaf in placement.indirect:
                own = b.argument_addresses[index, leaf] if tail else None
                if not parameter.byval:
                    access = _copy_access(b, value.type)
                    own = own or b.temporary(access.size, access.align)
                if own is not None:
                    forwarded.append((parameter, own, value))
                carried[_pieces_of(parameter, placement, leaf)[0]] = own or value
            elif parameter.byval:
                objects.append((parameter, placement, value))
            else:
                cut(b, value, _pieces_of(parameter, placement, leaf), carried)
    for parameter, address, value in forwarded:
        if parameter.byval:
            b.effect(G.MEMCPY, [address, value, b.constant(b.word, parameter.size)], Access(0, max(parameter.align, 1)))
        else:
            b.store(value, address, _copy_access(b, value.type))
    for parameter, placement, source in objects:
        _copy_to_stack(b, parameter, placement, source, area)
    for parameter, placement, source in objects:
        for piece in placement.pieces:
            carried[piece] = _load_piece(b, parameter, piece, source)
    return carried


def _copy_to_stack(b: Legalizer, parameter: Parameter, placement: Placement, source: Value, area: StackAddress) -> None:
    start = sum([piece.type.bits // 8 for piece in placement.pieces])
    size = parameter.size - start
    if size > 0:
        access = Access(size, min(max(parameter.align, 1), b.target.stack_align)).part(start, size)
        destination = area.slot.address(b.word, area.number + placement.home + start)
        args = [destination, b.add(source, start), b.constant(b.word, size)]
        b.effect(G.COPY_BYVAL, args, access.part(placement.home + start, size))


def _load_piece(b: Legalizer, parameter: Parameter, piece: Piece, source: Value) -> Value:
    """The register holds the bytes as a load of its whole width would, but none beyond the object is read."""
    size = min(piece.type.bits // 8, parameter.size - piece.shift)
    if size <= 0:
        return b.function.undefined(piece.type)
    value = b.load(piece.type, b.add(source, piece.shift), Access(0, max(parameter.align, 1)).part(piece.shift, size))
    return b.shl(value, piece.type.bits - size * 8) if b.target.big_endian and size * 8 < piece.type.bits else value


def _results(b: Legalizer, result: Parameter, assignment: Assignment, args: list[Value]) -> list[Value]:
    if assignment.hidden_result:
        places = zip(result.leaves, _result_accesses(b, result), strict=True)
        return [b.load(leaf, b.add(args[0], at), access) for leaf, (at, access) in places]
    pieces = assignment.whole_results
    if pieces is not None and len(pieces) < 2:
        register = pieces[0].register if pieces else None
        return [] if register is None else [empty(b, pieces[0], b.read(register, pieces[0].type), result.leaves[0])]
    carried: dict[Piece, Value] = {}
    _read_registers(b, assignment.result.pieces, carried)
    return [
        join(b, type, _pieces_of(result, assignment.result, leaf), carried) for leaf, type in enumerate(result.leaves)
    ]


REWRITES: Final[dict[Op, Rewrite]] = {
    G.ARGUMENTS: _arguments,
    G.RETURN: _return,
    G.CALL: _call,
    G.VA_START: varargs.start,
}
