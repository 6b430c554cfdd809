"""The q registers as a bank: how they are copied, spilled, loaded and stored."""

from functools import partial

from backsaw.ir.types import integer
from backsaw.machine.target import Bank, Target
from backsaw.mir import generic as G
from backsaw.mir.builder import Builder
from backsaw.mir.code import Instr, Value
from backsaw.mir.emitter import Emitter
from backsaw.mir.ops import LOADS, STORES, Op
from backsaw.select.constants import pool_access
from backsaw.select.matcher import Match
from backsaw.select.patterns import Patterns, constant, stack_address, w, x, y, z
from backsaw.targets.arm.fields import with_sign
from backsaw.targets.arm.isa import Isa, pseudo
from backsaw.targets.arm.neon.fields import HIGH, LIST, LOW, OLD, WHOLE, access, declare, quad
from backsaw.targets.arm.registers import QUAD, Q
from backsaw.targets.arm.vfp import offset, rn, rt
from backsaw.vectors import add_unit, add_unit_pass


def _transfer(isa: Isa, size: int, loads: bool) -> Op:
    """Of the first bytes of a register."""
    if size >= 8:  # as bytes, which need no alignment
        spelling, field, bits = "1.8 {{vd}}", quad("vd", LIST if size == 16 else LOW), 0xA00 if size == 16 else 0x700
    else:
        spelling, field = f"1.{8 * size} {{{{vd}}[{'' if loads else 0}]}}", quad("vd", LOW)
        bits = 0x800C00 | size >> 1 << 6 if loads else 0x800000 | size >> 1 << 10
    plain, stepping = (access(isa, spelling, [field], bits, loads, step) for step in (0, size))
    isa.addressing.declare(plain, after=stepping)
    isa.addressing.reach_stack(plain, None)
    return plain


def _on_stack(isa: Isa, whole: Op, loads: bool) -> tuple[Op, Op]:
    """With an offset, for an address that is a multiple of four: the first half, and both."""

    def half(part: int) -> Op:
        name, bits, flags = ("vldr", 0xED100B00, LOADS) if loads else ("vstr", 0xED000B00, STORES)
        defs, args = ([quad("vd", part)], [OLD] * part) if loads else ([], [quad("vd", part)])
        return declare(isa, f"{name} {{vd}}, [{{rn}}, #{{imm}}]", defs, [*args, rn, offset], bits, flags)

    low, high = half(LOW), half(HIGH)

    def expand(e: Emitter, instr: Instr) -> None:
        register, base, at = instr.defs + instr.args
        e.emit(low if at.number else whole, register, base, at, access=instr.access)
        if at.number:
            e.emit(high, *[register] * (1 + loads), base, at.number + 8, access=instr.access)

    address = [rn, with_sign("imm", [], offset.high - 8, 0, 4)]
    if loads:
        return low, pseudo("vldr.128", [quad("vd")], address, expand, LOADS)
    return low, pseudo("vstr.128", [], [quad("vd"), *address], expand, STORES)


def _words(isa: Isa, p: Patterns) -> None:
    """For vectors that travel in core registers."""
    low = declare(isa, "vmov {vm}, {rt}, {rn}", [quad("vm", LOW)], [rt, rn], 0xEC400B10)
    high = declare(isa, low.syntax, [quad("vm", HIGH)], [OLD, rt, rn], low.bits)
    p.select(G.MERGE(x, y, z, w).of(QUAD), high(low(x, y), z, w))
    halves = [declare(isa, "vmov {rt}, {rn}, {vm}", [rt, rn], [quad("vm", part)], 0xEC500B10) for part in (LOW, HIGH)]

    def split(b: Builder, match: Match) -> None:
        for part, op in enumerate(halves):
            b.insert(b.make(op, match.instr.defs[2 * part :][:2], [match[x]]))

    p.select(G.UNMERGE(x.of(QUAD)), split)


def _constant(isa: Isa, b: Builder, match: Match) -> Value:
    from backsaw.targets.arm.neon.instructions import instructions

    value = match[constant]
    high, low = divmod(value.unsigned, 1 << 64)
    op = instructions(isa).move_for(low) if high == low else None
    return b.machine(op) if op else b.build(G.LOAD, QUAD, [b.function.pooled(value)], pool_access(value))


def _is_aligned(match: Match) -> bool:
    return match.access is not None and match.access.align >= 4


def add_vectors(target: Target, isa: Isa) -> None:
    p, rules = target.patterns, target.rules
    loads, stores = ({size: _transfer(isa, size, is_load) for size in (1, 2, 4, 8, 16)} for is_load in (True, False))
    for size in loads:
        p.transfers(size, loads[size], stores[size], QUAD)
        rules.of(G.LOAD, G.STORE).legal_for(QUAD, source=integer(8 * size), align=1)
    reloads, spills = _on_stack(isa, loads[16], True), _on_stack(isa, stores[16], False)
    for size, load, store in zip((8, 16), reloads, spills, strict=True):
        p.select(G.LOAD(stack_address).of(QUAD).sized(size), load(stack_address, 0), _is_aligned)
        p.select(G.STORE(y.of(QUAD), stack_address).sized(size), store(y, stack_address, 0), _is_aligned)
        target.transfers |= {load: size, store: size}
    move = declare(isa, "vmov {vd}, {vm}", [quad("vd")], [quad("vm", WHOLE, "vn")], 0xF2200150)
    bank = target.bank_of[QUAD] = Bank([QUAD], Q[8:] + Q[:8], move, reloads[1], spills[1])
    target.banks.append(bank)
    isa.addressing.unindexed.add(QUAD)
    rules.of(G.MERGE, G.UNMERGE).legal_for(QUAD)
    _words(isa, p)
    p.select(constant.of(QUAD), partial(_constant, isa))
    add_unit(target, "backsaw.targets.arm.neon.unit")
    add_unit_pass(target, "vectors", "name-halves")
    add_unit_pass(target, "index", "prescribe")
