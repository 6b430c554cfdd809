"""Simplifies legal machine IR with what only the whole function shows: facts about phis, and use counts."""

from __future__ import annotations

from backsaw.ir.types import INTEGER
from backsaw.mir import facts, fold
from backsaw.mir import generic as G
from backsaw.mir.builder import Builder
from backsaw.mir.code import Instr, Value
from backsaw.mir.flow import phis_of
from backsaw.mir.function import Function
from backsaw.mir.uses import count_uses, resolve_args
from backsaw.optimize import peepholes


def combine(function: Function) -> None:
    count_uses(function)
    _infer_phis([phi for block in function.blocks for phi in phis_of(block) if phi.result.type.kind == INTEGER])
    b = Builder(function, function.blocks[0])
    b.rule = "combine"
    for block in function.blocks:
        instrs, block.instrs = block.instrs, []
        b.block = block
        for instr in instrs:
            resolve_args(instr)
            b.origin = instr.origin
            op = instr.op
            if op is G.LOAD or op is G.STORE or op is G.ZEXTLOAD or op is G.SEXTLOAD:
                peepholes.improve_address(b, instr)
            better = _simplify(b, instr) if instr.op.generic and len(instr.defs) == 1 else None
            if better is None:
                block.instrs.append(instr)
            else:
                instr.result.replacement = better
                better.uses += instr.result.uses
    count_uses(function)


def _simplify(b: Builder, instr: Instr) -> Value | None:
    result = instr.result
    if instr.op is G.PHI:
        sources = [arg for arg in instr.args if arg is not result]
        if all(source is sources[0] for source in sources):
            return sources[0]
        if result.type.kind == INTEGER:
            _narrow(result, max([arg.unsigned_bits for arg in sources]), max([arg.signed_bits for arg in sources]))
        return None
    if instr.op is G.COPY or not instr.is_pure:
        return None
    unsigned, signed = result.unsigned_bits, result.signed_bits
    facts.infer(instr)
    _narrow(result, unsigned, signed)
    return fold.simplify(b, instr.op, result.type, instr.args) or peepholes.improve(b, instr)


def _narrow(value: Value, unsigned: int, signed: int) -> None:
    facts.assume(value, min(unsigned, value.unsigned_bits), min(signed, value.signed_bits))


def _infer_phis(phis: list[Instr]) -> None:
    """Phis that feed one another start out narrow, and widen until they cover all their sources."""
    limits = [(phi.result.unsigned_bits, phi.result.signed_bits) for phi in phis]
    for phi in phis:
        facts.assume(phi.result, 0, 1)
    changed = True
    rounds = 0
    while changed:
        changed = False
        rounds += 1
        for index, phi in enumerate(phis):
            result = phi.result
            unsigned, signed = limits[index]
            if rounds < 8:
                unsigned = min(unsigned, max([arg.unsigned_bits for arg in phi.args]))
                signed = min(signed, max([arg.signed_bits for arg in phi.args]))
            if unsigned != result.unsigned_bits or signed != result.signed_bits:
                result.unsigned_bits, result.signed_bits = unsigned, signed
                changed = True
