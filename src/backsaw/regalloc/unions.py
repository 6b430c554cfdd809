"""The union of the masks over a long stretch of positions, in logarithmic time."""

from __future__ import annotations

from typing import Final, final

SHIFT: Final = 4
WIDTH: Final = 1 << SHIFT
UNKNOWN: Final = -1


@final
class Unions:
    """A tree over `masks`, whose nodes are worked out when they are asked for."""

    def __init__(self, masks: list[int]) -> None:
        self.levels = [masks]
        while len(self.levels[-1]) > WIDTH:
            self.levels.append([UNKNOWN] * ((len(self.levels[-1]) >> SHIFT) + 1))

    def forget(self, start: int, end: int) -> None:
        """The masks of these positions have changed."""
        last = end - 1
        for level in range(1, len(self.levels)):
            nodes = self.levels[level]
            start, last = start >> SHIFT, last >> SHIFT
            for index in range(start, last + 1):
                nodes[index] = UNKNOWN

    def between(self, start: int, end: int) -> int:
        union = level = 0
        while end - start > 2 * WIDTH:
            first, last = (start + WIDTH - 1) >> SHIFT, end >> SHIFT
            union |= self._of(level, start, first << SHIFT) | self._of(level, last << SHIFT, end)
            start, end, level = first, last, level + 1
        return union | self._of(level, start, end)

    def _of(self, level: int, start: int, end: int) -> int:
        nodes = self.levels[level]
        union = 0
        for index in range(start, end):
            if nodes[index] == UNKNOWN:
                nodes[index] = self._of(level - 1, index << SHIFT, (index + 1) << SHIFT)
            union |= nodes[index]
        return union
