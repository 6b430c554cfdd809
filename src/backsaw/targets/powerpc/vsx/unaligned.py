"""Accesses that AltiVec alone has no instruction for. Its own ignore the last bits of their address."""

from backsaw.ir.types import F128, integer
from backsaw.legalize.legalizer import Legalizer
from backsaw.legalize.rules import Rewrite
from backsaw.mir import generic as G
from backsaw.mir.code import Instr, Value
from backsaw.mir.ops import Op
from backsaw.targets.powerpc.vsx.instructions import vsx
from backsaw.targets.powerpc.vsx.transfers import access
from backsaw.targets.powerpc.vsx.words import vector_slot


def _load(b: Legalizer, instr: Instr) -> Value:
    """From the aligned blocks that hold its first byte and its last, so it reaches no other page."""
    address, memory = instr.args[0], instr.memory
    if not memory.is_plain:
        bits = b.load(integer(8 * memory.size), address, memory)
        b.store_aligned(bits, vector_slot(b))
        return b.load_aligned(F128, vector_slot(b))
    first = last = b.machine(access("lvx", 1), address, access=memory)
    if memory.align < memory.size:
        last = b.machine(access("lvx", 2), address, memory.size - 1, access=memory)
    if b.target.big_endian:
        return b.machine(vsx("vperm"), first, last, b.machine(access("lvsl", 1), address))
    return b.machine(vsx("vperm"), last, first, b.machine(access("lvsr", 1), address))


def _store(b: Legalizer, instr: Instr) -> None:
    """Word by word, since another thread may own the bytes around it."""
    (value, address), memory = instr.args, instr.memory
    if memory.align < 4:
        b.store_aligned(value, vector_slot(b))
        b.store(b.load_aligned(integer(8 * memory.size), vector_slot(b)), address, memory)
        return
    control = b.machine(access("lvsr" if b.target.big_endian else "lvsl", 1), address)
    rotated = b.machine(vsx("vperm"), value, value, control)
    for at in range(0, memory.size, 4):
        place: list[Value | int] = [address, at] if at else [address]
        b.machine(access("stvewx", len(place)), rotated, *place, access=memory.part(at, 4))


REWRITES: dict[Op, Rewrite] = {G.LOAD: _load, G.STORE: _store}
