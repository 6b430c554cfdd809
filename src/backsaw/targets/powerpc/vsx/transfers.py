"""Loads and stores of a vector register, or of its first 4 or 8 bytes, at any alignment. The target loads this."""

from backsaw.ir.types import F128, integer
from backsaw.legalize.rules import deferred
from backsaw.machine.target import Target
from backsaw.mir import generic as G
from backsaw.mir.code import STACK
from backsaw.mir.ops import Field, Op, Tree
from backsaw.select.matcher import Match
from backsaw.select.patterns import Computed, Patterns, at, stack_address, x, y, z
from backsaw.stdlib import Callable, cache
from backsaw.targets.powerpc import instructions as P
from backsaw.targets.powerpc.pseudos import LOAD_VECTOR, STORE_VECTOR
from backsaw.targets.powerpc.vsx import fields
from backsaw.targets.powerpc.vsx.fields import UPPER_BITS, declare, extended, vector

CODES = {"lvx": 103, "stvx": 231, "lvsl": 6, "lvsr": 38, "lvebx": 7, "lvehx": 39, "lvewx": 71}
CODES |= {"stvebx": 135, "stvehx": 167, "stvewx": 199, "lxvd2x": 844, "stxvd2x": 972, "lxvdsx": 332, "stxsdx": 716}
CODES |= {"lxsiwzx": 12, "stxsiwx": 140, "lxvwsx": 364, "lxvl": 269, "lxvll": 301, "stxvl": 397, "stxvll": 429}

_twice = Field("a", [(0, 5, 16), (0, 5, 11)], type=F128, show=extended("a").show)
SWAP = declare("xxswapd", 60 << 26 | 74 << 3 | UPPER_BITS["b"], [extended("t")], [_twice])
SPLAT_WORD = declare("vspltw", 4 << 26 | 652, [vector("t")], [vector("b"), Field("n", [(0, 2, 16)], low=0, high=3)])


@cache
def access(name: str, registers: int) -> Op:
    """Its address is the sum of one or two registers."""
    return fields.access(name, CODES[name], registers == 2)


def _is_aligned(match: Match) -> bool:
    return match.instr.memory.align >= 16


def _same(value: object) -> object:
    return value


def _pair(
    p: Patterns,
    size: int,
    names: str,
    loaded: Callable[[Tree], object] = _same,
    stored: object = z,
    when: Callable[[Match], bool] | None = None,
) -> None:
    load, store = names.split()
    for address, operands in [(x, [x]), (G.ADD(x, y).even_if_shared(), [x, y])]:
        p.select(G.LOAD(address).sized(size).of(F128), loaded(access(load, len(operands))(*operands)), when)
        p.select(G.STORE(z.of(F128), address).sized(size), access(store, len(operands))(stored, *operands), when)


def add_transfers(target: Target) -> None:
    p, features, is_little = target.patterns, target.features, not target.big_endian
    has_vsx = "vsx" in features and "strict-align" not in features
    sizes = () if not has_vsx else (4, 8, 16) if "power8-vector" in features else (8, 16)
    accesses, rotating = target.rules.of(G.LOAD, G.STORE), deferred(f"{__package__}.unaligned")
    for size in (4, 8, 16):
        if size in sizes:
            accesses.legal_for(F128, source=integer(8 * size), align=1)
            continue
        accesses.custom_for(F128, rotating, source=integer(8 * size), align=1)
        if size < 16:
            accesses.custom_for(F128, rotating, source=integer(8 * size))
    if 4 in sizes and "power9-vector" in features:
        _pair(p, 4, "lxvwsx stxsiwx", _same, SPLAT_WORD(z, 3 * is_little))
    elif 4 in sizes:
        _pair(p, 4, "lxsiwzx stxsiwx", lambda word: SPLAT_WORD(word, 1), SPLAT_WORD(z, 3 * is_little))
    ordered = SWAP(z) if is_little else z  # these put the first doubleword in the more significant half
    if has_vsx:
        _pair(p, 8, "lxvdsx stxsdx", _same, ordered)
    if P.has_vector_offsets(target.word, features):
        _with_offsets(p)
        return
    if has_vsx:
        _pair(p, 16, "lxvd2x stxvd2x", SWAP if is_little else _same, ordered)
    _pair(p, 16, "lvx stvx", when=_is_aligned)
    p.select(G.LOAD(stack_address).sized(16), LOAD_VECTOR(stack_address, 0), _is_aligned)
    p.select(G.STORE(z, stack_address).sized(16), STORE_VECTOR(z, stack_address, 0), _is_aligned)


_in_register = Computed(lambda match: match[x])


def _is_reachable(match: Match) -> bool:
    """A far place in the frame takes lvx or stvx, since GNU as may encode lxvx as POWER8's lxvd2x."""
    return match[x].kind != STACK or _is_aligned(match)


def _with_offsets(p: Patterns) -> None:
    """No symbol is an offset, as the TOC pointer may be aligned to only 8."""
    offset = P.LXV.args[-1]
    p.select(G.LOAD(x).sized(16), P.LXV(_in_register, 0))
    p.select(G.STORE(z, x).sized(16), P.STXV(z, _in_register, 0))
    p.select(G.LOAD(at(x, offset)).sized(16), P.LXV(x, offset), _is_reachable)
    p.select(G.STORE(z, at(x, offset)).sized(16), P.STXV(z, x, offset), _is_reachable)
