"""AVX2's registers of 256 bits, as a bank of their own: how they are copied, spilled, loaded and stored."""

from __future__ import annotations

from functools import partial

from backsaw.machine.target import Bank, Target
from backsaw.mir import generic as G
from backsaw.mir.ops import LOADS, STORES, Field
from backsaw.select.patterns import constant, memory, y
from backsaw.targets.x86.fields import MEMORY, PLAIN, declare
from backsaw.targets.x86.floats import pooled
from backsaw.targets.x86.registers import WIDE, YMM

_reg, _rm = (Field(name, type=WIDE, show=lambda register: f"ymm{register.number}") for name in ("reg", "rm"))
_MOVE = declare("vmovaps %{rm}, %{reg}", [_reg], [_rm], "V L 0F 28")
_RELOAD, WIDE_LOAD = (declare("vmovups {memory}, %{reg}", [_reg], at, "V L 0F 10", LOADS) for at in (PLAIN, MEMORY))
_SPILL, _STORE = (declare("vmovups %{reg}, {memory}", [], [_reg, *at], "V L 0F 11", STORES) for at in (PLAIN, MEMORY))


def add_wide_registers(target: Target) -> None:
    bank = target.bank_of[WIDE] = Bank([WIDE], YMM, _MOVE, _RELOAD, _SPILL)
    target.banks.append(bank)
    target.transfers |= {_RELOAD: bank.size, _SPILL: bank.size}
    target.rules.of(G.LOAD, G.STORE).legal_for(WIDE, align=1)
    target.patterns.select(constant.of(WIDE), partial(pooled, WIDE_LOAD))
    target.patterns.select(G.LOAD(memory).of(WIDE), WIDE_LOAD(memory))
    target.patterns.select(G.STORE(y.of(WIDE), memory), _STORE(y, memory))
