"""Counters that wrap, miss their bound or have odd widths, and cycles with several entries."""

from tests.generators.hazards.program import defined
from tests.generators.hazards.statements import WIDTHS, Statements
from tests.generators.hazards.writer import PREDICATES


class Loops(Statements):
    def counted_loop(self):
        rng = self.rng
        type = rng.choice([self.word, self.word, "i32", f"i{rng.choice(WIDTHS[1:])}"])
        bits, shape = int(type[1:]), rng.choice(["small", "small", "wrapping", "wrapping", "whole cycle", "missing"])
        shape = "wrapping" if shape == "small" and bits < 8 else shape
        rounds = self.literal(type, rng.randint(1, 6))
        rounds = self.binary("add", self.small(type, 3), 1) if self.chance(0.7) else rounds
        first = self.value(type) if self.chance(0.6) else self.random_literal(type)
        step = rng.choice([1, 1, 1, 2, 3, 4, 8, 1 << rng.randrange(bits - 2)]) * rng.choice([1, 1, -1])
        predicate, flag, needs_guard = "ne", "", shape == "missing"
        if shape == "small":
            step, flag = rng.choice([1, 1, 2, 3, 4, -1, -2]), rng.choice(["", "nsw"])
            first = self.small(type, 3) if self.chance(0.5) else self.literal(type, 0)
            first = self.binary("add", first, 16) if step < 0 else first
            predicate = rng.choice(["ne", "ne", *(["ult", "slt", "ule"] if step > 0 else ["sgt", "ugt", "sge"])])
        elif shape == "whole cycle":
            step = rng.choice([1, -1]) << bits - rng.randint(1, 3)
        elif self.chance(0.25):
            predicate, needs_guard = rng.choice(PREDICATES[1:]), True
        if shape == "whole cycle":
            bound = self.opaque(first)
        elif first.literal and rounds.literal:
            bound = self.literal(type, first.value + step * rounds.value + (shape == "missing"))
        else:
            bound = self.binary("add", first, self.binary("mul", rounds, step))
            bound = self.binary("xor", bound, 1) if shape == "missing" else bound
        bound = self.variable(bound)
        tested = type if self.chance(0.8) or bits <= 32 or abs(step) > 8 else rng.choice(["i32", "i16", "i8"])
        bound, counter = self.cast(bound, tested), self.variable(first)
        guard = self.variable(self.literal("i32", 1)) if needs_guard else None
        after, header = self.new_block(), self.enter(self.new_block())

        def test(onward=None):
            onward = onward or self.new_block()
            if predicate == "ne" and self.chance(0.5):
                self.branch(self.compare("eq", self.cast(counter, tested), bound), after, onward)
            else:
                self.branch(self.compare(predicate, self.cast(counter, tested), bound), onward, after)
            self.block = onward

        where = rng.choice(["top", "before step", "bottom", "bottom", "bottom", "inner cycle"])
        where = "bottom" if shape == "whole cycle" else where
        with self.calls(self.may_call and self.chance(0.3)):
            if where == "top":
                test()
            for _ in range(rng.randint(0, 2) if shape == "small" else 0):
                size = rng.choice([1, 2, 4])
                start = self.address("cells", 4 * rng.randrange(16))
                self.touch(self.offset(start, self.cast(counter, self.word), size, "inbounds"), size, size)
            if self.chance(0.5):
                self.absorb(self.binary("mul", counter, rng.choice([1, 3, 4, step])))
            self.body(2)
            if guard is not None:
                self.leave_if(self.compare("ugt", self.assign(guard, self.binary("shl", guard, 1)), 200), after)
            elif self.chance(0.15):
                self.leave_if(self.condition(), after)
            if where == "before step":
                test()
            elif where == "inner cycle":
                self.cycle_with_two_entries(test)
        self.assign(counter, self.binary("add", counter, step, flag))
        if where == "bottom":
            test(header)
        else:
            self.jump(header)
        self.block = after
        if self.chance(0.3):
            self.absorb(counter)

    def opaque(self, value):
        if value.bits % 8:
            return self.binary("sub", self.binary("add", value, other := self.value(value.type)), other)
        self.store(value, self.address("scratch", 0), 8, "volatile")
        return self.load(value.type, self.address("scratch", 0), 8, "volatile")

    def cycle_with_two_entries(self, test):
        entries, common, after = [self.new_block(), self.new_block()], self.new_block(), self.new_block()
        laps = self.variable(self.literal("i32", 1))
        self.branch(self.condition(), *entries)
        for self.block in entries:
            self.access()
            self.jump(common)
        self.block = common
        test()
        self.leave_if(self.compare("ugt", self.assign(laps, self.binary("shl", laps, 1)), 4), after)
        self.branch(self.condition(), *entries)
        self.block = after

    def pointer_loop(self):
        start, room, align = self.rng.choice(self.regions[-3:])
        size, flag = self.rng.choice([1, 2, 4, 8]), self.rng.choice(["", "inbounds"])
        count = self.binary("add", self.small(self.word, min(room // size, 8) - 1), 1)
        end, is_backwards = self.offset(start, count, size, flag), self.chance(0.3)
        start, end = (end, start) if is_backwards else (start, end)
        pointer, end = self.variable(start), self.variable(end)
        after, header = self.new_block(), self.enter(self.new_block())
        following = self.offset(pointer, -1 if is_backwards else 1, size, flag)
        self.touch(following if is_backwards else pointer, size, min(size, align))
        with self.calls(self.may_call and self.chance(0.3)):
            self.body(1)
        self.assign(pointer, following)
        self.branch(self.pure("i1", f"icmp eq {pointer:t}, {end}", lambda p, q: int(p == q)), after, header)
        self.block = after

    def tangle(self):
        """Blocks that jump among each other at random, so that most cycles have several entries."""
        rng = self.rng
        blocks, after = [self.new_block() for _ in range(rng.randint(2, 4))], self.new_block()
        fuel = self.variable(self.literal("i32", rng.randint(2, 7)))

        def scatter():
            if self.chance(0.6):
                (self.branch if self.chance(0.75) else self.jump_by_address)(self.condition(), *rng.sample(blocks, 2))
                return
            targets = rng.choices(blocks, k=rng.choice([3, 8]))
            cases = " ".join(f"i32 {number}, {target}" for number, target in enumerate(targets) if number)
            text = f"switch {self.small('i32', 7):t}, {targets[0]} [{cases}]"
            self.end(text, lambda run, x: x if defined(x) < len(targets) else 0, *targets)

        scatter()
        for self.block in blocks:
            self.body(2)
            self.leave_if(self.compare("eq", self.assign(fuel, self.binary("add", fuel, -1)), 0), after)
            scatter()
        self.block = after
