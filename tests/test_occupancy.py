"""The allocator's buckets agree with a plain list of what is held where."""

import functools
import operator
import random

import pytest

from backsaw.ir.types import I32
from backsaw.machine.target import Bank
from backsaw.mir import generic as G
from backsaw.regalloc.intervals import Interval, Segment
from backsaw.regalloc.occupancy import File

UNITS = 70  # more than a small integer has bits
EVERY = (1 << UNITS) - 1
BANK = Bank([I32], [], G.COPY, G.LOAD, G.STORE)


def union(segments):
    return functools.reduce(operator.or_, [segment.mask for segment in segments], 0)


@pytest.mark.parametrize("size", [1, 32, 33, 700, 4200, 140_000])
def test_buckets_follow_changes(size):
    chance, file, held = random.Random(size), File(EVERY, 0, size), []
    for _ in range(400):
        start = chance.randrange(size)
        segment = Segment(start, min(start + chance.randint(1, chance.choice([3, 70, size])), size))
        others = [other for other in held if other.start < segment.end and segment.start < other.end]
        assert file.busy_between(segment.start, segment.end, EVERY) == union(others)

        interval, weaker = Interval(BANK, [segment]), []
        interval.length, interval.density = segment.end - segment.start, chance.random()
        among = chance.choice([EVERY, union(others)])
        free = among & ~union(other for other in others if other.interval.density >= interval.density)
        assert file.find_evictable(interval, among, interval.density, weaker) == free
        assert {other for other in weaker if other.mask & free} == {other for other in others if other.mask & free}

        mask = chance.choice([1, 3]) << chance.randrange(UNITS - 1)
        for other in others:
            if other.mask & mask:
                file.drop(other)
                held.remove(other)
        segment.interval = interval
        file.hold(segment, mask)
        held.append(segment)
