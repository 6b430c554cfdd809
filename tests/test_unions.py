"""The allocator's tree of unions agrees with a plain walk."""

import functools
import operator
import random

from backsaw.regalloc.unions import Unions


def test_unions_follow_changes():
    chance = random.Random(1)
    for size in (1, 16, 17, 33, 256, 4097, 9000):
        masks = [0] * size
        unions = Unions(masks)
        for _ in range(200):
            start = chance.randrange(size)
            end = min(start + chance.choice([1, 3, 40]), size)
            masks[start:end] = [chance.choice([0, 1 << chance.randrange(200)])] * (end - start)
            unions.forget(start, end)
            start, end = sorted(chance.randint(0, size) for _ in range(2))
            assert unions.between(start, end) == functools.reduce(operator.or_, masks[start:end], 0)
