"""Translates a function from LLVM IR to generic machine IR.

Needs: a function without blocks. Spoils: `Block.mark`, and the body, whose instructions it drops.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Final

from backsaw.errors import Unsupported
from backsaw.frame.sharing import share_locals
from backsaw.ir.code import Block as SourceBlock
from backsaw.ir.code import Body, Instruction
from backsaw.ir.types import I1, STRUCT, has_scalable
from backsaw.ir.values import Value as SourceValue
from backsaw.mir import generic as G
from backsaw.mir.code import CONSTANT, Block
from backsaw.mir.flow import order_blocks
from backsaw.mir.function import Function
from backsaw.mir.odds import first_chance, note_weights
from backsaw.requests.judge import parse_and_judge
from backsaw.translate import calls, freezing, inline_asm, memory, operations, switches
from backsaw.translate.translator import Translator
from backsaw.translate.variables import is_naive


def translate_source(function: Function) -> None:
    body = parse_and_judge(function.unit.module, function.target.requests, function.source)
    function.is_scalable = function.unit.module.has_scalable and _has_scalable(function, body)
    function.is_naive = not function.is_scalable and is_naive(function, body)
    if function.level:
        share_locals(function, body)
    translate(function, body)


def _holds_scalable(value: SourceValue) -> bool:
    """Even deep in a constant."""
    if has_scalable(value.type) or (value.source_type is not None and has_scalable(value.source_type)):
        return True
    return any([_holds_scalable(element) for element in value.elements])


def _has_scalable(function: Function, body: Body) -> bool:
    """Refuses them on a target that has none."""
    positions = [
        one.position
        for block in body.reachable
        for one in block.instructions
        if one.names_scalable() or any([_holds_scalable(operand) for operand in one.operands])
    ]
    if any([has_scalable(parameter.type) for parameter in body.parameters]):
        positions.append(function.source.position)
    if positions and function.target.scalable is None:
        raise function.unit.module.error_at(positions[0], "scalable vectors are supported only on RISC-V with +v")
    return len(positions) > 0


def translate(function: Function, body: Body) -> None:
    t = Translator(function, body)
    try:
        has_freeze = False
        waiting = body.reachable
        while waiting:
            # A block that only constant branches could reach is never translated: it may hold what cannot compile.
            unreached: list[SourceBlock] = []
            for source in waiting:
                if source.index == 0 or t.head(source).predecessors:
                    has_freeze = _translate_block(t, source) or has_freeze
                else:
                    unreached.append(source)
            waiting = unreached if len(unreached) < len(waiting) else []
        _feed_phis(t)
        if has_freeze and t.phis and not function.is_naive:
            freezing.drop_needless(function)
    except Unsupported as error:
        raise function.unit.module.error_at((t.origin or function.source).position, str(error)) from None
    _label_remaining_blocks(t)
    order_blocks(function)
    if function.source.debug_location >= 0:
        from backsaw.translate.bindings import bind_variables

        function.bindings = bind_variables(t)
    if function.locations is not None:
        results = [instruction.result for block in body.reachable for instruction in block.instructions]
        function.locations.locals = {one: t.pieces(one) for one in [*body.parameters, *results] if one is not None}
        function.locations.note_source(body, t.heads)
    for block in body.blocks:
        block.instructions.clear()  # a loop is a cycle of references, and the collector is paused


def _translate_block(t: Translator, source: SourceBlock) -> bool:
    """Tells whether it holds a freeze."""
    t.current, t.cursor = source, 0
    t.start(t.head(source))
    if source.index == 0:
        calls.arguments(t)
    has_freeze = False
    scalable = t.target.scalable if t.function.is_scalable else None
    while t.cursor < len(source.instructions):
        instruction = t.origin = source.instructions[t.cursor]
        t.cursor += 1
        opcode = instruction.opcode
        if scalable is not None and instruction.names_scalable() and scalable(t, instruction):
            continue
        if opcode == "load":  # the commonest are called directly, which is quicker when compiled
            memory.load(t, instruction)
        elif opcode == "store":
            memory.store(t, instruction)
        elif opcode == "br":
            _branch(t, instruction)
        elif (handler := _HANDLERS.get(opcode)) is None:
            t.define(instruction.result, operations.compute(t, instruction))
        else:
            handler(t, instruction)
            has_freeze = has_freeze or opcode == "freeze"
    return has_freeze


def _phi(t: Translator, instruction: Instruction) -> None:
    assert instruction.result is not None
    if instruction.type.is_aggregate:
        values = t.aggregates[instruction.result.number] = [t.phi(leaf) for leaf in t.leaf_types(instruction.type)]
    else:
        values = [t.phi(t.held_type(instruction.type))]
        t.define(instruction.result, t.known_boolean(values[0]) if instruction.type is I1 else values[0])
    if values:
        t.phis.append((instruction, values))


def _feed_phis(t: Translator) -> None:
    sources: list[SourceValue | None] = [None] * len(t.heads)  # of the phi at hand, by block
    for instruction, values in t.phis:
        t.origin = instruction
        first = values[0].definition
        assert first is not None and first.block is not None
        for at, block in enumerate(instruction.targets):
            sources[block.index] = instruction.operands[at]
        for predecessor in first.block.predecessors:
            t.block = predecessor
            last = predecessor.instrs.pop()  # a constant may need instructions
            if instruction.opcode == "landingpad":
                leaves = t.landings[predecessor]
            else:
                source = sources[predecessor.mark]
                assert source is not None
                leaves = t.leaves(source) if source.type.is_aggregate else [t.held(source)]
            predecessor.instrs.append(last)
            for index, value in enumerate(values):
                t.feed(value, leaves[index])


def _branch(t: Translator, instruction: Instruction) -> None:
    targets = instruction.targets
    if targets[0] is targets[-1]:
        t.jump(t.head(targets[0]))
        return
    condition = t.held(instruction.operands[0])
    if condition.kind == CONSTANT:
        t.jump(t.head(targets[0 if condition.number else 1]))
    else:
        t.branch(condition, t.head(targets[0]), t.head(targets[1]), first_chance(instruction.weights))


def _indirect_branch(t: Translator, instruction: Instruction) -> None:
    """An address leads to an entrance with one incoming edge; a later indirectbr finds the target by comparing."""
    address = t.value(instruction.operands[0])
    name = t.function.source.name
    taken = t.unit.module.address_taken.get(name, set())
    entrances: dict[Block, Block] = {}
    for target in dict.fromkeys(instruction.targets):
        if target.name not in taken:
            continue
        label = t.unit.block_address(name, target.name)
        if target in t.entrances:
            otherwise = t.function.new_block()
            t.branch(t.binary(G.EQ, address, label), t.head(target), otherwise)
            t.start(otherwise)
            continue
        entrance = t.entrances[target] = t.function.new_block()
        entrance.pinned = True
        entrance.instrs.append(t.make(G.LABEL, [], [label]))
        entrance.instrs[0].block = entrance
        entrances[entrance] = t.head(target)
    t.effect(G.JUMP_INDIRECT if entrances else G.UNREACHABLE, [address] if entrances else [])
    t.link(list(entrances))
    for entrance, head in entrances.items():
        t.start(entrance)
        t.jump(head)


def _label_remaining_blocks(t: Translator) -> None:
    """An address that nothing branches to still has to be somewhere in the function."""
    name = t.function.source.name
    taken = t.unit.module.address_taken.get(name, set())
    for source in t.body.blocks:
        if source.name in taken and source not in t.entrances:
            label = t.make(G.LABEL, [], [t.unit.block_address(name, source.name)])
            label.block = entry = t.function.blocks[0]
            entry.instrs.insert(1, label)


def _unreachable(t: Translator, instruction: Instruction) -> None:
    t.block.cold = True
    t.effect(G.UNREACHABLE, [])


def _select(t: Translator, instruction: Instruction) -> None:
    if instruction.weights:
        note_weights(t.function, instruction, t.held(instruction.operands[0]))
    if not instruction.type.is_aggregate:
        t.define(instruction.result, operations.compute(t, instruction))
        return
    condition = t.held(instruction.operands[0])
    pairs = zip(t.leaves(instruction.operands[1]), t.leaves(instruction.operands[2]), strict=True)
    t.define_leaves(instruction.result, [t.select(condition, a, b) for a, b in pairs])


def _member(t: Translator, instruction: Instruction) -> tuple[int, int]:
    """Which leaves of the first operand the indices name."""
    type = instruction.operands[0].type
    start = 0
    for index in instruction.indices:
        if type.kind == STRUCT:
            start += sum([len(t.unit.leaves(field)) for field in type.fields[:index]])
            type = type.fields[index]
        else:
            type = type.element
            start += index * len(t.unit.leaves(type))
    return start, start + len(t.unit.leaves(type))


def _extract(t: Translator, instruction: Instruction) -> None:
    start, end = _member(t, instruction)
    t.define_leaves(instruction.result, t.leaves(instruction.operands[0])[start:end])


def _insert(t: Translator, instruction: Instruction) -> None:
    start, end = _member(t, instruction)
    leaves = t.leaves(instruction.operands[0])
    t.define_leaves(instruction.result, leaves[:start] + t.leaves(instruction.operands[1]) + leaves[end:])


_HANDLERS: Final[dict[str, Callable[[Translator, Instruction], None]]] = {
    "phi": _phi,
    "switch": switches.switch,
    "indirectbr": _indirect_branch,
    "unreachable": _unreachable,
    "select": _select,
    "freeze": freezing.freeze,
    "extractvalue": _extract,
    "insertvalue": _insert,
    "alloca": memory.alloca,
    "fence": memory.fence,
    "atomicrmw": memory.read_modify_write,
    "cmpxchg": memory.compare_exchange,
    "va_arg": memory.variadic_argument,
    "call": calls.call,
    "callbr": inline_asm.translate_asm,
    "invoke": calls.invoke,
    "landingpad": calls.landing_pad,
    "resume": calls.resume,
    "ret": calls.leave,
}
