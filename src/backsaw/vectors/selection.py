"""Selects the unit's instructions, from users to sources, and then gives each register the type of a carrier.

A view needs no instruction where its user is one of the unit's, which take any carrier. Other users get a copy.
"""

from __future__ import annotations

from backsaw.errors import Unsupported
from backsaw.mir import generic as G
from backsaw.mir.code import CONSTANT, UNDEFINED, VIRTUAL, Instr, Value, immediate
from backsaw.mir.uses import count_uses, release_sources
from backsaw.select.tables import COMPUTED, HOLE, LITERAL, Node, table_for
from backsaw.vectors import operations as V
from backsaw.vectors.registers import Registers


def select_vectors(r: Registers) -> None:
    function = r.function
    count_uses(function)
    for block in reversed(function.blocks):
        made: list[Instr] = []
        r.b.block = block
        for instr in reversed(block.instrs):
            if instr not in r.pending:
                made.append(instr)
                continue
            block.instrs, r.b.origin = [], instr.origin
            if not instr.defs or instr.result.uses:
                _select(r, instr)
            release_sources(instr)
            made += reversed(block.instrs)
        block.instrs = made[::-1]
    _give_carriers(r)
    _resolve_views(r)


def _select(r: Registers, instr: Instr) -> None:
    if instr.op is V.VIEW or not instr.op.generic:
        _emit(r, instr.clone(), instr.args)
        return
    result = instr.result
    matcher = r.match.first(table_for(r.unit.patterns, instr.op), instr, instr)
    if matcher is None or matcher.result is None:
        raise Unsupported(f"the vector unit has no tree of instructions for `{instr.op.name}` on {result.type}")
    outer, r.b.rule = r.b.rule, matcher.name
    _build(r, matcher.result, result)
    r.b.rule = outer


def _build(r: Registers, node: Node, result: Value | None = None) -> Value:
    if node.kind == HOLE:
        return r.match.bound[node.slot]
    if node.kind == LITERAL:
        return node.value
    if node.kind == COMPUTED:
        assert node.compute is not None
        computed = node.compute(r.match)
        return immediate(computed) if isinstance(computed, int) else computed
    args = [_build(r, child) for child in node.children]
    if result is None:
        held = node.op.defs[0].type
        result = r.fresh(r.integers(r.unit.widths[0]) if held in r.unit.carriers.values() else held)
    _emit(r, r.b.make(node.op, [result], args), args)
    return result


def _emit(r: Registers, instr: Instr, args: list[Value]) -> None:
    fields = instr.op.args
    instr.args = [
        _in_register(r, arg) if index >= len(fields) or fields[index].is_register else immediate(arg.number)
        for index, arg in enumerate(args)
    ]
    for arg in instr.args:
        arg.uses += arg.kind == VIRTUAL
    for result in instr.defs:
        result.definition = instr
    r.b.append(instr)


def _in_register(r: Registers, value: Value) -> Value:
    type, unit = value.type, r.unit
    if value.kind == UNDEFINED and type.count:
        value = r.constant(type, 0)
    if value.kind != CONSTANT or not (type.count or type is unit.carrier):
        return value
    whole = r.image([value.number] * type.count, type.element.bits) if type.count else value.number
    return unit.constant(r.b, r.function.constant(unit.carrier, whole))


def _root(value: Value) -> Value:
    value = value.resolved()
    while (view := value.defined_by(V.VIEW)) is not None:
        value = view.args[0].resolved()
    return value


def _tied_source(r: Registers, instr: Instr) -> int | None:
    if not instr.op.has_ties or not r.unit.owns(instr.op):
        return None
    return next(index for index, field in enumerate(instr.op.args) if field.tied >= 0)


def _give_carriers(r: Registers) -> None:
    """What only a tied field reads takes the carrier of the result, so that the two can share a register."""
    for block in reversed(r.function.blocks):
        for instr in reversed(block.instrs):
            if instr.op is V.VIEW or r.unit.owns(instr.op):
                instr.args = [_root(arg) for arg in instr.args]
    count_uses(r.function)
    for block in reversed(r.function.blocks):
        for instr in reversed(block.instrs):
            tied = _tied_source(r, instr)
            if tied is not None and r.unit.moves_tied_bytes(instr.op):
                r.carriers[instr.result] = r.unit.carrier  # which its source then has too
            elif tied is not None and instr.args[tied].uses == 1 and (carrier := r.carriers.get(instr.result)):
                r.settle(instr.args[tied], carrier.bits)
    for value, carrier in r.carriers.items():
        value.type = carrier or r.unit.carrier


def _resolve_views(r: Registers) -> None:
    function, bank_of = r.function, r.function.target.bank_of
    for block in function.blocks:
        instrs, block.instrs = block.instrs, []
        r.b.block = block
        for instr in instrs:
            r.b.origin, tied = instr.origin, _tied_source(r, instr)
            if tied is not None and bank_of[instr.args[tied].type] is not bank_of[instr.result.type]:
                copy = r.b.make(V.VIEW, [function.new_value(instr.result.type)], [instr.args[tied].resolved()])
                instr.args[tied] = copy.result
                _resolve_view(r, copy)
            if instr.op is V.VIEW:
                _resolve_view(r, instr)
            else:
                block.instrs.append(instr)
    count_uses(function)


def _resolve_view(r: Registers, view: Instr) -> None:
    function, source, result = r.function, view.args[0].resolved(), view.result
    made = source.definition
    if source.kind == CONSTANT:
        spare = source.type.bits - result.type.bits if function.target.big_endian else 0
        source = function.constant(result.type, source.number >> max(spare, 0) << max(-spare, 0))
    elif source.uses == 1 and made is not None and r.unit.owns(made.op) and not made.op.has_ties:
        source.type = result.type
    if source.type is result.type:
        result.replacement = source
        source.uses += result.uses
    else:
        view.op, view.args = G.COPY, [source]
        r.b.append(view)
