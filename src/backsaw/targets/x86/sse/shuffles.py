"""Permutations. Most instructions permute each 128 bits alone, and alike."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from backsaw.ir.types import Type
from backsaw.mir import generic as G
from backsaw.mir.code import Value, immediate
from backsaw.targets.x86.sse.instructions import Encoding
from backsaw.targets.x86.sse.patterns import UNPACKS
from backsaw.vectors import permutes
from backsaw.vectors.permutes import permute
from backsaw.vectors.registers import Registers
from backsaw.vectors.unit import NO_LANE, Permutation, Pick


def _in_halves(i: Encoding, name: str, picks: Sequence[int], size: int, *immediates: int) -> Permutation:
    """`picks` count through 128 bits of each source."""
    count, halves = 16 // size, i.bits // 128
    spread = [
        NO_LANE if pick == NO_LANE else (pick // count * halves + half) * count + pick % count
        for half in range(halves)
        for pick in picks
    ]
    return Permutation(i(name), spread, size, immediates)


def _fields(numbers: Sequence[int], bits: int) -> int:
    return sum(number % (1 << bits) << at * bits for at, number in enumerate(numbers))


def candidates(i: Encoding, features: frozenset[str], wanted: Sequence[int]) -> Iterator[Permutation]:
    """Each with the immediate that could give these bytes."""
    whole = i.bits // 8

    def lanes(size: int, period: int = 16) -> list[int]:
        """For each place within the period, a lane that is wanted there; by default, its own."""
        given = {at % period // size: byte // size for at, byte in enumerate(wanted) if byte >= 0}
        return [given.get(at, at) for at in range(period // size)]

    words, halfwords = [lane % 4 for lane in lanes(4)], [lane % 4 for lane in lanes(2)]
    yield _in_halves(i, "pshufd", words, 4, _fields(words, 2))
    yield _in_halves(i, "pshuflw", [*halfwords[:4], 4, 5, 6, 7], 2, _fields(halfwords[:4], 2))
    yield _in_halves(i, "pshufhw", [0, 1, 2, 3, *(4 + lane for lane in halfwords[4:])], 2, _fields(halfwords[4:], 2))
    for width, suffix in reversed(UNPACKS.items()):
        count = 128 // width
        for letter, start in [("l", 0), ("h", count // 2)]:
            yield _in_halves(
                i, f"punpck{letter}{suffix}", [start + at // 2 + at % 2 * count for at in range(count)], width // 8
            )
    if "avx2" in features:
        chosen = [lane * 4 // whole for lane in lanes(4, whole)]
        picks = [at + which * whole // 4 for at, which in enumerate(chosen)]
        yield Permutation(i("pblendd"), picks, 4, [_fields(chosen, 1)])
    if "sse4.1" in features:
        chosen = [lane * 2 // whole for lane in lanes(2)]
        yield _in_halves(i, "pblendw", [at + 8 * which for at, which in enumerate(chosen)], 2, _fields(chosen, 1))
    elif whole == 16:
        yield Permutation(i("movss"), [4, 1, 2, 3], 4)
    yield _in_halves(i, "shufps", [lane + at // 2 * 4 for at, lane in enumerate(words)], 4, _fields(words, 2))
    start = next(((byte - at) % 16 for at, byte in enumerate(wanted) if byte >= 0), 0)
    yield _in_halves(i, "psrldq", [*range(start, 16), *[NO_LANE] * start], 1, start)
    yield _in_halves(i, "pslldq", [*[NO_LANE] * (16 - start), *range(start)], 1, 16 - start)
    if "ssse3" in features:
        yield _in_halves(i, "palignr", [at ^ 16 for at in range(start, start + 16)], 1, start)
    if whole > 16:
        quarters = [lane % 4 for lane in lanes(8, whole)]
        yield Permutation(i("inserti128"), [0, 2], 16, [1])
        yield Permutation(i("permq"), quarters, 8, [_fields(quarters, 2)])
        low, high = (lane % 2 for lane in lanes(16, whole))
        yield Permutation(i("perm2i128"), [low, 2 + high], 16, [low | 2 + high << 4])


def shuffle(
    r: Registers, i: Encoding, features: frozenset[str], type: Type, lanes: list[Pick], sources: list[Value]
) -> Value | None:
    """In several instructions. None leaves it to lookups and insertions."""
    width, count = type.element.bits, 128 // type.element.bits
    wanted = {at: pick for at, pick in enumerate(lanes) if pick}
    if len(sources) > 2 and not any(lane for _, lane in wanted.values()):
        return permutes.by_halves(r, type, lanes)
    if any(at // count != lane // count for at, (_, lane) in wanted.items()):
        if width < 32 or len(sources) > 1:
            return _across_halves(r, type, lanes)
        step = width // 32
        indices = [pick and pick[1] * step + at for pick in lanes for at in range(step)]
        return r.emit(i("permd"), type, [r.constants(r.integers(32), indices), sources[0]])
    if len(sources) == 2 and (width >= 32 or all(at == lane for at, (_, lane) in wanted.items())):
        return permutes.by_blending(r, type, lanes, sources)
    if "ssse3" in features:
        return None
    for first, second in [(sources[0], sources[-1]), (sources[-1], sources[0])] if len(sources) < 3 else []:
        places = {at: lane + count * (source is second is not first) for at, (source, lane) in wanted.items()}
        if len(starts := {place - at for at, place in places.items()}) == 1 and 0 < (start := min(starts)) < count:
            bytes = start * width // 8
            low, high = (
                r.emit(i(name), type, [source, immediate(amount)])
                for name, source, amount in [("psrldq", first, bytes), ("pslldq", second, 16 - bytes)]
            )
            return r.do(G.OR, low, high)
        if width < 32 and (parts := {place - 2 * at for at, place in places.items()}) in ({0}, {1}):
            pair = [r.do(G.LSHR, r.view(one, r.integers(2 * width)), width * min(parts)) for one in (first, second)]
            return r.narrow(pair, type.element)[0]
    if width == 16 and sum(lane != at or source is not sources[0] for at, (source, lane) in wanted.items()) < 4:
        return None
    return permutes.by_halves(r, type, lanes)


def _across_halves(r: Registers, type: Type, lanes: list[Pick]) -> Value:
    """First brings each half of a source to the side on which it is wanted."""
    count = type.count // 2
    needed = [
        sorted(
            dict.fromkeys((pick[0], pick[1] // count) for pick in side if pick),
            key=lambda half: (half[0].number, half[1]),
        )
        for side in (lanes[:count], lanes[count:])
    ]
    moved = [
        permute(
            r,
            type,
            [
                (side[n][0], side[n][1] * count + at) if n < len(side) else None
                for side in needed
                for at in range(count)
            ],
        )
        for n in range(max(map(len, needed)))
    ]
    return permute(
        r,
        type,
        [
            pick
            and (moved[needed[at // count].index((pick[0], pick[1] // count))], at // count * count + pick[1] % count)
            for at, pick in enumerate(lanes)
        ],
    )
