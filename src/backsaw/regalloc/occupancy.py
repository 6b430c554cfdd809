"""Which registers are taken at each position.

The positions are cut into buckets, each of which knows the units taken anywhere in it and throughout it. So a long
segment costs one step for each bucket, and only at its two ends are other segments looked at. In a long function
buckets form groups, and those larger groups. A segment that passes through many whole groups is entered in them alone,
so its cost grows with the logarithm of its length.
"""

from __future__ import annotations

from typing import Final, final

from backsaw.machine.orders import Choice, Order
from backsaw.machine.target import Bank
from backsaw.mir.ops import CALLS
from backsaw.regalloc.intervals import NO_SEGMENTS, STRIDE, Interval, Segment, meets
from backsaw.regalloc.liveness import Liveness

SHIFT: Final = 5  # a bucket has 32 positions, and a group 32 buckets or groups
WIDTH: Final = 1 << SHIFT
LONG: Final = 1024  # positions


@final
class Bucket:
    def __init__(self) -> None:
        self.group: Bucket | None = None
        self.anywhere = 0  # leaving out what passes through a group around it
        self.throughout = 0
        self.ending: list[Segment] = NO_SEGMENTS  # those whose first or last position is here
        self.passing: list[Segment] = NO_SEGMENTS

    def _note(self, mask: int) -> None:
        self.anywhere |= mask
        group = self.group
        if group is not None and group.anywhere & mask != mask:
            group._note(mask)

    def add_ending(self, segment: Segment) -> None:
        self._note(segment.mask)
        if self.ending is NO_SEGMENTS:
            self.ending = []
        self.ending.append(segment)

    def add_passing(self, segment: Segment) -> None:
        self._note(segment.mask)
        self.throughout |= segment.mask
        if self.passing is NO_SEGMENTS:
            self.passing = []
        self.passing.append(segment)

    def busy_between(self, start: int, end: int, known: int) -> int:
        busy = known | self.throughout | self.busy_above()
        if self.anywhere | busy != busy:
            for segment in self.ending:
                if segment.start < end and start < segment.end:
                    busy |= segment.mask
        return busy

    def busy_above(self) -> int:
        busy, group = 0, self.group
        while group is not None:
            busy |= group.throughout
            group = group.group
        return busy


@final
class File:
    """Banks that overlap one another. A segment that is released stays in its buckets, with an empty mask."""

    def __init__(self, units: int, shift: int, size: int) -> None:
        self.units = units
        self.shift = shift
        self.unsaved = 0  # the first use of these costs a save
        self.buckets = [Bucket() for _ in range((size >> SHIFT) + 1)]
        self.levels = [self.buckets]
        while len(self.levels[-1]) > 4 * WIDTH:
            groups = [Bucket() for _ in range((len(self.levels[-1]) >> SHIFT) + 1)]
            for index, member in enumerate(self.levels[-1]):
                member.group = groups[index >> SHIFT]
            self.levels.append(groups)
        self._searches = 0
        self._blockers: list[Segment] = []  # those that refused the last long interval

    def mask_of(self, units: int) -> int:
        return (units & self.units) >> self.shift

    def busy_between(self, start: int, end: int, enough: int) -> int:
        """It may stop looking once all of `enough` is busy."""
        first, last = start >> SHIFT, (end - 1) >> SHIFT
        busy = self.buckets[first].busy_between(start, end, 0)
        if first == last:
            return busy
        if first + 1 < last:
            busy |= self._busy_in(0, first + 1, last, enough & ~busy)
        return self.buckets[last].busy_between(start, end, busy)

    def _is_grouped(self, level: int, start: int, end: int) -> bool:
        """Whether the middle of this stretch is better dealt with on the next level."""
        return end - start > 2 * WIDTH and level + 1 < len(self.levels)

    def _busy_in(self, level: int, start: int, end: int, enough: int) -> int:
        if self._is_grouped(level, start, end):
            first, last = (start + WIDTH - 1) >> SHIFT, end >> SHIFT
            busy = self._busy_in(level + 1, first, last, enough)
            busy |= self._busy_in(level, start, first << SHIFT, enough & ~busy)
            return busy | self._busy_in(level, last << SHIFT, end, enough & ~busy)
        buckets, busy = self.levels[level], 0
        for index in range(start, end):
            busy |= buckets[index].anywhere
            if index == start or not index & (WIDTH - 1):
                busy |= buckets[index].busy_above()
            if busy & enough == enough:
                break
        return busy

    def busy_during(self, segments: list[Segment], enough: int) -> int:
        busy = 0
        for segment in segments:
            busy |= self.busy_between(segment.start, segment.end, enough & ~busy)
            if busy & enough == enough:
                break
        return busy

    def hold(self, segment: Segment, mask: int) -> None:
        segment.mask = mask
        first, last = segment.start >> SHIFT, (segment.end - 1) >> SHIFT
        self.buckets[first].add_ending(segment)
        if first < last:
            self._pass_through(0, first + 1, last, segment, 0)
            self.buckets[last].add_ending(segment)

    def drop(self, segment: Segment) -> None:
        mask, segment.mask = segment.mask, 0
        first, last = segment.start >> SHIFT, (segment.end - 1) >> SHIFT
        self._pass_through(0, first + 1, last, segment, mask)
        for level in range(len(self.levels)):
            self._recount(level, first)
            self._recount(level, last)
            first, last = first >> SHIFT, last >> SHIFT

    def _pass_through(self, level: int, start: int, end: int, segment: Segment, dropped: int) -> None:
        """Enters the segment in these buckets, or else clears the units `dropped` there."""
        if self._is_grouped(level, start, end):
            first, last = (start + WIDTH - 1) >> SHIFT, end >> SHIFT
            self._pass_through(level, start, first << SHIFT, segment, dropped)
            self._pass_through(level, last << SHIFT, end, segment, dropped)
            self._pass_through(level + 1, first, last, segment, dropped)
            return
        buckets = self.levels[level]
        for index in range(start, end):
            if dropped:
                buckets[index].anywhere &= ~dropped
                buckets[index].throughout &= ~dropped
            else:
                buckets[index].add_passing(segment)
        if dropped and start < end and level + 1 < len(self.levels):
            for index in range(start >> SHIFT, ((end - 1) >> SHIFT) + 1):
                self._recount(level + 1, index)

    def _recount(self, level: int, index: int) -> None:
        bucket = self.levels[level][index]
        bucket.anywhere = bucket.throughout
        for segment in bucket.ending:
            bucket.anywhere |= segment.mask
        if level:
            members = self.levels[level - 1]
            for at in range(index << SHIFT, min((index + 1) << SHIFT, len(members))):
                bucket.anywhere |= members[at].anywhere

    def take(self, interval: Interval, choice: Choice) -> None:
        interval.register = choice.register
        self.unsaved &= ~choice.mask
        for segment in interval.segments:
            segment.interval = interval
            self.hold(segment, choice.mask)

    def release(self, interval: Interval) -> None:
        interval.register = None
        for segment in interval.segments:
            self.drop(segment)

    def find_evictable(self, interval: Interval, among: int, density: float, weaker: list[Segment]) -> int:
        """Gives those of the units `among` that only intervals sparser than `density` hold during this one.

        `weaker` gets one segment of each of those.
        """
        if interval.length > LONG and self._is_blocked_again(interval, among, density):
            return 0
        self._searches += 1
        blockers: list[Segment] = []
        for segment in interval.segments:
            first = segment.start >> SHIFT
            around: Bucket | None = self.buckets[first]
            while around is not None:
                among = self._search(around.passing, segment, among, density, weaker, blockers)
                around = around.group
            for index in range(first, ((segment.end - 1) >> SHIFT) + 1):
                bucket = self.buckets[index]
                if bucket.anywhere & among & ~bucket.throughout:
                    among = self._search(bucket.ending, segment, among, density, weaker, blockers)
                if not among:
                    if interval.length > LONG:
                        self._blockers = blockers
                    return 0
        return among

    def _search(
        self,
        others: list[Segment],
        segment: Segment,
        among: int,
        density: float,
        weaker: list[Segment],
        blockers: list[Segment],
    ) -> int:
        for other in others:
            if other.mask & among and other.start < segment.end and segment.start < other.end:
                holder = other.interval
                if holder is None or holder.density >= density:
                    among &= ~other.mask
                    blockers.append(other)
                elif holder.seen != self._searches:
                    holder.seen = self._searches
                    weaker.append(other)
        return among

    def _is_blocked_again(self, interval: Interval, among: int, density: float) -> bool:
        """Where thousands of long intervals overlap, the same few refuse them all, and need not be searched for."""
        for other in self._blockers:
            holder = other.interval
            if (holder is None or holder.density >= density) and meets(interval.segments, other.start, other.end):
                among &= ~other.mask
        return among == 0


@final
class Pool:
    """What a function may allocate from one bank."""

    def __init__(self, bank: Bank, order: Order, file: File) -> None:
        self.bank = bank
        self.order = order
        self.file = file


@final
class Occupancy:
    def __init__(self, live: Liveness) -> None:
        self.live = live
        self._pools: list[Pool] = []

    def pool(self, bank: Bank) -> Pool:
        for pool in self._pools:
            if pool.bank is bank:
                return pool
        function = self.live.function
        order = function.target.order_of(bank, function.frame.reserved)
        self._pools.append(Pool(bank, order, self._file(order)))
        return self._pools[-1]

    def _file(self, order: Order) -> File:
        for pool in self._pools:
            if pool.order.units == order.units:
                return pool.file
        live = self.live
        file = File(order.units, order.shift, live.size)
        file.unsaved = file.mask_of(live.function.callee_saved.mask)
        for register, segments in live.fixed.items():
            if mask := file.mask_of(register.mask & ~live.function.frame.reserved):
                for segment in segments:
                    file.hold(segment if segment.mask == 0 else Segment(segment.start, segment.end), mask)
        last, mask = None, 0
        for instr in live.clobbering:
            clobbers, position = instr.clobbers, instr.position
            if clobbers is not None and clobbers is not last:
                last, mask = clobbers, file.mask_of(clobbers.mask)
            if mask and instr.op.flags & CALLS:
                file.hold(Segment(position + 1, position + 2), mask)
            elif mask:
                file.hold(Segment(position, position + STRIDE), mask)
        return file
