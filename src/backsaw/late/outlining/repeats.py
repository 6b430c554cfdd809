"""Chooses which repeats of a `Text` to outline.

Places that start with the same word form a group, which splits by the next word, and so on while two places agree.
The group that saves the most is taken first; one that has lost places to others is weighed again when its turn comes.
No repeat is longer than `LONGEST`, so the time is linear in the length of the text.
"""

from __future__ import annotations

from heapq import heapify, heappop, heappush
from typing import Final, final

from backsaw.late.outlining.rules import CALLING, LEAVING, PLAIN, Way
from backsaw.late.outlining.text import GAP, Text, Word

LONGEST: Final = 64  # words
LITERAL_PADDING: Final = 2


@final
class Repeat:
    """The same `length` words stand at each of the `starts`."""

    def __init__(self, starts: list[int], last: Word, shorter: Repeat | None) -> None:
        self.starts = starts
        self.last = last
        self.length: int = 1
        self.size: int = last.size
        self.data_size: int = last.data_size
        self.touched: int = last.touched
        self.may_return: bool = not last.moves_frame  # to a caller whose frame rules stay true all the while
        if shorter is not None:
            self.length += shorter.length
            self.size += shorter.size
            self.data_size += shorter.data_size
            self.touched |= shorter.touched
            self.may_return = self.may_return and shorter.may_return and shorter.last.phase == last.phase


@final
class Choice:
    def __init__(self, starts: list[int], length: int, way: Way, saving: int) -> None:
        self.starts = starts
        self.length = length
        self.way = way
        self.saving = saving  # in bytes


def choose_repeats(text: Text) -> list[Choice]:
    taken = bytearray(len(text.string))
    repeats = _find_repeats(text)
    queue: list[tuple[int, int]] = []
    for number, repeat in enumerate(repeats):
        if (choice := _best_choice(text, repeat, taken)) is not None:
            queue.append((-choice.saving, number))
    heapify(queue)
    chosen: list[Choice] = []
    while queue:
        hoped, number = heappop(queue)
        choice = _best_choice(text, repeats[number], taken)
        if choice is None:
            continue
        if choice.saving >= -hoped:
            chosen.append(choice)
            for start in choice.starts:
                taken[start : start + choice.length] = b"\1" * choice.length
        heappush(queue, (-choice.saving, number))  # if it was chosen, another way may serve the remaining places
    return chosen


def _find_repeats(text: Text) -> list[Repeat]:
    """Without those that are only ever the start of one longer repeat, which is then the better."""
    links = 0
    for way in text.ways:
        links |= way.untouched
    found: list[Repeat] = []
    pending = _extensions(text, list(range(len(text.string))), None)
    while pending:
        repeat = pending.pop()
        is_open = repeat.last.ending == PLAIN and repeat.length < LONGEST
        longer = _extensions(text, repeat.starts, repeat) if is_open else []
        pending += longer
        if len(longer) == 1 and len(longer[0].starts) == len(repeat.starts):
            only = longer[0]
            if only.may_return and only.last.ending == PLAIN and not (only.touched ^ repeat.touched) & links:
                continue
        if repeat.may_return or repeat.last.ending == LEAVING:
            found.append(repeat)
    return found


def _extensions(text: Text, starts: list[int], shorter: Repeat | None) -> list[Repeat]:
    length = 0 if shorter is None else shorter.length
    groups: dict[int, list[int]] = {}
    for start in starts:
        number = text.string[start + length]
        if number != GAP:
            groups.setdefault(number, []).append(start)
    return [Repeat(group, text.words[number], shorter) for number, group in groups.items() if len(group) > 1]


def _best_choice(text: Text, repeat: Repeat, taken: bytearray) -> Choice | None:
    rules, length, ending = text.rules, repeat.length, repeat.last.ending
    best: Choice | None = None
    for way in text.ways:
        entering = rules.size_of(way.enter)
        if way.ending != ending or way.untouched & repeat.touched or repeat.size + repeat.data_size <= entering:
            continue
        saving = -repeat.size - (repeat.data_size + LITERAL_PADDING if repeat.data_size else 0)
        if ending != CALLING and way.leave is not None:
            saving -= rules.size_of(way.leave)
        starts: list[int] = []
        free = 0
        for start in repeat.starts:
            gain = text.sums[start + length] - text.sums[start] - entering
            is_possible = gain > 0 and start >= free and not text.places[start].live & way.dead
            if is_possible and taken.find(1, start, start + length) < 0:
                starts.append(start)
                saving += gain
                free = start + length
        if saving > (0 if best is None else best.saving):
            best = Choice(starts, length, way, saving)
    return best
