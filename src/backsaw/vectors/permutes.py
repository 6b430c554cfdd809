"""Makes one register from lanes of any others, by the first of these means that serves.

    one of the unit's fixed permutations, on the sources in either order or on one of them twice
    the unit's own recipe, for which `by_blending` and `by_halves` are here
    a source or such a permutation, with the few remaining lanes inserted
    a lookup in each source, by a table of bytes, if that takes fewer instructions

Shuffles are compared byte by byte, so one that moves pairs of lanes finds the instruction for lanes twice as wide.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from backsaw.ir.types import Type, integer
from backsaw.mir import generic as G
from backsaw.mir.code import CONSTANT, UNDEFINED, Value, immediate
from backsaw.vectors import operations as V
from backsaw.vectors.registers import Registers
from backsaw.vectors.unit import NO_LANE, Permutation, Pick, Unit

MOST_REMEMBERED = 4096


def permute(r: Registers, type: Type, picks: Sequence[Pick]) -> Value:
    """The sources have `type` too. Lanes beyond the picks may hold anything."""
    lanes = [None if pick is None or pick[0].kind == UNDEFINED else pick for pick in picks]
    lanes = [(pick[0], at) if pick and pick[0].kind == CONSTANT else pick for at, pick in enumerate(lanes)]
    given = [pick for pick in lanes if pick]
    if len(given) > 1 and len(set(given)) == 1 and (splat := _splat(r, type, given[0])):
        return splat
    lanes += [None] * (type.count - len(lanes))
    width = type.element.bits
    while width < r.unit.widths[-1] and (paired := _paired(lanes)) is not None:
        lanes, width = paired, 2 * width
    working = type if width == type.element.bits else r.integers(width)
    views = {source: r.view(source, working) for source in dict.fromkeys(source for source, _ in given)}
    return r.view(_permute(r, working, [pick and (views[pick[0]], pick[1]) for pick in lanes]), type)


def _paired(lanes: list[Pick]) -> list[Pick] | None:
    """The same picks on lanes of twice the width, if they keep those together."""
    paired: list[Pick] = []
    for first, second in zip(lanes[::2], lanes[1::2], strict=True):
        if (first and first[1] % 2) or (second and not second[1] % 2):
            return None
        if first and second and (first[0] is not second[0] or first[1] + 1 != second[1]):
            return None
        either = first or second
        paired.append(either and (either[0], either[1] // 2))
    return paired


def _splat(r: Registers, type: Type, pick: tuple[Value, int]) -> Value | None:
    return r.attempt(V.SPLAT_LANE, type, [pick[0], immediate(pick[1])])


def _permute(r: Registers, type: Type, lanes: list[Pick]) -> Value:
    wanted = {at: pick for at, pick in enumerate(lanes) if pick}
    sources = [source for source, _ in Counter(source for source, _ in wanted.values()).most_common()]
    if not sources:
        return r.undefined(type)
    in_place = Counter(source for at, (source, lane) in wanted.items() if lane == at).most_common(1)
    base, kept = in_place[0] if in_place else (r.undefined(type), 0)
    if kept == len(wanted):
        return base
    if len(sources) == 1:
        half = type.count // 2
        is_upper = all(lane == at + half for at, (_, lane) in wanted.items())
        if is_upper and (upper := r.attempt(V.UPPER, type, sources)):
            return upper
        if len(set(wanted.values())) == 1 and (splat := _splat(r, type, *set(wanted.values()))):
            return splat
    if len(sources) < 3 and (fixed := _fixed(r, type, lanes, sources)):
        return fixed
    if own := r.unit.shuffle(r, type, lanes, sources):
        return own
    # The cost of each way is its number of instructions. A table's own load counts for one in all.
    rest, fixed = {at: pick for at, pick in wanted.items() if pick != (base, at)}, None
    for pair in (sources[:2], sources[:1]):
        others = {at: pick for at, pick in wanted.items() if pick[0] not in pair}
        if len(others) < len(rest) and (fixed := _fixed(r, type, lanes, pair)):
            base, rest = fixed, others
            break
    if len(rest) + bool(fixed) > len(sources) + 1 and (found := _look_up(r, type, lanes, sources)):
        return found
    if not fixed and not kept:
        commonest = Counter(rest.values()).most_common(1)[0][0]
        if splat := _splat(r, type, commonest):
            base, rest = splat, {at: pick for at, pick in rest.items() if pick != commonest}
    for at, (source, lane) in rest.items():
        base = r.insert(base, r.extract(source, lane), at)
    return base


def bytes_of(type: Type, lanes: list[Pick], sources: list[Value]) -> tuple[int, ...]:
    """Counted through the sources; -1 for any byte that comes from none of them."""
    size = type.element.bits // 8
    return tuple(
        (sources.index(pick[0]) * type.count + pick[1]) * size + at if pick and pick[0] in sources else -1
        for pick in lanes
        for at in range(size)
    )


def _fixed(r: Registers, type: Type, lanes: list[Pick], sources: list[Value]) -> Value | None:
    """One instruction for the lanes that come from one or two sources."""
    size, known = r.unit.bits // 8, r.unit.known_permutations
    uniform = [source.equals(0) or source.equals(-1) for source in sources]
    wanted = tuple(
        -2 - byte // size if byte >= 0 and uniform[byte // size] else byte for byte in bytes_of(type, lanes, sources)
    )
    if wanted not in known:
        if len(known) >= MOST_REMEMBERED:
            known.clear()
        known[wanted] = _find(r.unit, wanted)
    if (found := known.get(wanted)) is None:
        return None
    way, first, second = found
    args = [sources[first]] if way.is_unary else [sources[first], sources[second]]
    return r.emit(way.op, type, args + [immediate(number) for number in way.immediates])


def _find(unit: Unit, wanted: tuple[int, ...]) -> tuple[Permutation, int, int] | None:
    """A permutation, and which source goes in each of its places. -2 and -3 want any byte of the one or the other."""
    size = unit.bits // 8
    given = [
        (at, *divmod(byte, size)) if byte >= 0 else (at, -2 - byte, -1) for at, byte in enumerate(wanted) if byte != -1
    ]
    orders = [(0, 1), (1, 0)] if any(which for _, which, _ in given) else [(0, 0)]
    for way in unit.permutations_for(wanted):
        for order in orders:
            if all(
                way.bytes[at] != NO_LANE
                and order[way.bytes[at] // size] == which
                and byte in (-1, way.bytes[at] % size)
                for at, which, byte in given
            ):
                return way, *order
    return None


def by_blending(r: Registers, type: Type, lanes: list[Pick], sources: list[Value]) -> Value:
    """Permutes each of two sources alone, and then chooses lane by lane."""
    parts = [permute(r, type, [pick if pick and pick[0] is source else None for pick in lanes]) for source in sources]
    placed: list[Pick] = [pick and (parts[pick[0] is sources[1]], at) for at, pick in enumerate(lanes)]
    if parts[0] is parts[1]:
        return parts[0]
    mask = [None if pick is None else -(pick[0] is sources[0]) for pick in lanes]
    return _fixed(r, type, placed, parts) or r.select(r.constants(r.integers(type.element.bits), mask), *parts)


def by_halves(r: Registers, type: Type, lanes: list[Pick]) -> Value:
    """Makes each half of the wanted lanes at the start of a register, and joins the two.

    The unit must have a permutation for each such join, and for bringing any one lane to the start.
    """
    half = 1 << max(at for at, pick in enumerate(lanes) if pick).bit_length() - 1
    parts = [permute(r, type, lanes[start : start + half]) for start in (0, half)]
    return permute(r, type, [(part, at) for part in parts for at in range(half)])


def _look_up(r: Registers, type: Type, lanes: list[Pick], sources: list[Value]) -> Value | None:
    bytes = r.type(integer(8))
    result: Value | None = None
    for source in sources:
        args = [r.view(source, bytes), r.constants(bytes, bytes_of(type, lanes, [source]))]
        more = result and r.attempt(V.LOOKUP_MORE, bytes, [*args, result])
        part = more or r.attempt(V.LOOKUP, bytes, args)
        if part is None:
            return None
        result = part if more or result is None else r.do(G.OR, result, part)
    return result and r.view(result, type)
