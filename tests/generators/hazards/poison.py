"""Statements that make undef and poison, and keep them from the result."""

from tests.generators.hazards.statements import Statements
from tests.generators.hazards.writer import PREDICATES


class Poison(Statements):
    def doubtful(self, type):
        """A value that is, or may be, undef or poison."""
        rng, bits = self.rng, int(type[1:])
        kind = rng.choice(["literal", "literal", "overflow", "shift", "unset", "path", "derived", "conversion"])
        if kind == "overflow":
            name, flag = rng.choice(["add", "sub", "mul"]), rng.choice(["nsw", "nuw"])
            return self.binary(name, self.value(type), self.value(type), flag)
        if kind == "shift":
            return self.binary(rng.choice(["shl", "lshr", "ashr"]), self.value(type), self.value(type))
        if kind == "unset":
            return self.load(type, self.slot(16, 8, is_alive=True), 8)
        if kind == "path":
            variable = self.program.operand(type)
            with self.when(self.condition()):
                self.assign(variable, self.value(type))
            return variable
        if kind == "derived":
            source = self.cast(self.doubtful(self.any_type()), type)
            return self.binary(rng.choice(["add", "xor", "and", "or"]), source, self.random_literal(type))
        if kind == "conversion" and bits <= 64:
            huge = self.pure("double", f"fmul {self.real():t}, -1.0e30", lambda x: x)
            return self.pure(type, f"fpto{rng.choice('su')}i {huge:t} to {type}", lambda x: None if x else 0)
        return self.nothing(type)

    def frozen(self, type):
        def pick(run, x):
            return run.choices.getrandbits(int(type[1:])) if x is None else x

        if self.chance(0.8):
            value = self.step(type, f"freeze {self.doubtful(type):t}", pick)
            return lambda: value
        shape = f"<{self.rng.choice([2, 3, 4])} x {type}>"
        vector = self.step(shape, f"insertelement {shape} poison, {self.value(type):t}, i32 0", lambda run, x: None)
        vector = self.step(shape, f"freeze {vector:t}", pick)
        return lambda: self.pure(type, f"extractelement {vector:t}, i32 1", int)

    def freeze(self):
        """Whatever a frozen value is, a copy in memory must agree with it later."""
        rng, type = self.rng, self.any_type()
        bits, frozen = int(type[1:]), self.frozen(type)
        held = f"i{next(size for size in (32, 64, 128) if size >= bits)}"
        self.cells_taken += 1
        cell, extension = self.address("scratch", 16 * self.cells_taken), rng.choice(["zext", "sext"])
        self.store(self.cast(frozen(), held, extension), cell, 8, "volatile")
        self.body()
        stored = self.load(held, cell, 8, "volatile")
        copy, other, predicate = self.cast(stored, type), self.random_literal(type), rng.choice(PREDICATES)
        view = rng.choice(
            [
                lambda x: x,
                lambda x: self.compare(predicate, x, other),
                lambda x: self.binary("lshr", x, bits // 2),
                lambda x: self.binary("ashr", x, bits // 2),
                lambda x: self.binary("add", x, other),
            ]
        )
        self.absorb(self.binary("xor", view(frozen()), view(copy)))
        if held != type:
            self.absorb(self.compare("ne", self.cast(copy, held, extension), stored))

    def unused_poison(self):
        """Poison that a select, or a logical `and` or `or`, keeps from the result."""
        type = self.any_type()
        a, amount = self.value(type), self.value(type)
        is_safe = self.compare("ult", amount, a.bits) if a.bits > 1 else self.compare("eq", amount, 0)
        shifted = self.binary(self.rng.choice(["shl", "lshr", "ashr"]), a, amount)
        if self.chance(0.5):
            self.absorb(self.select(is_safe, shifted, self.random_literal(type)))
            return
        test = self.compare(self.rng.choice(PREDICATES), shifted, self.value(type))
        if self.chance(0.5):
            both = self.select(is_safe, test, self.literal("i1", 0))
        else:
            both = self.select(self.binary("xor", is_safe, 1), self.literal("i1", 1), test)
        with self.when(both):
            self.body(1)

    def unset_on_a_path(self):
        condition, type = self.variable(self.condition()), self.any_type()
        variable = self.variable(self.nothing(type))
        with self.when(condition):
            self.assign(variable, self.value(type))
        derived = self.binary("add", variable, self.value(type))
        self.body()
        if self.chance(0.5):
            self.absorb(self.select(condition, derived, self.value(type)))
            return
        with self.when(condition):
            self.absorb(derived)
