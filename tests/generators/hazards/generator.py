"""Draws a function. Each has only a few kinds of statement, so that those meet often and leaf functions occur."""

import random
from contextlib import contextmanager, suppress

from tests.generators.hazards import partners
from tests.generators.hazards.assembly import dialect_of, draw_clobbers
from tests.generators.hazards.program import Memory, Step, Undefined, defined
from tests.generators.hazards.writer import PREDICATES, Writer
from tests.generators.values import wrap

WIDTHS = [1, 3, 7, 8, 8, 16, 16, 17, 24, 31, 32, 32, 32, 32, 33, 48, 63, 64, 64, 64, 65, 128]
PLAIN = ["arithmetic", "arithmetic", "access", "choice"]
HAZARDS = """freeze unused_poison unset_on_a_path counted_loop counted_loop pointer_loop tangle local local
    dynamic_local cold_escape assembly assembly_jump interrupt early_return set_jump call_out late_call""".split()  # noqa: SIM905
ATTRIBUTES = ["", "", "", "nounwind", "nounwind", "uwtable", "optsize", "minsize optsize", '"frame-pointer"="all"']
HARDENING = ['"probe-stack"="inline-asm"', '"probe-stack"="inline-asm" "stack-probe-size"="256"', "alignstack(32)"]
HARDENING += ['"zero-call-used-regs"="used"', '"zero-call-used-regs"="all"', '"stackrealign"', "sspstrong"]


def generate(machine, seed):
    rng = random.Random(seed)
    while True:
        with suppress(Undefined):
            program = Generator(rng, machine, f"seed{seed}").write()
            partners.results(program)
            return program


class Generator(Writer):
    def __init__(self, rng, machine, name):
        super().__init__(rng, machine, name)
        self.dialect = dialect_of(machine)
        self.kinds = PLAIN + 2 * rng.sample(HAZARDS, rng.randint(2, 6))
        self.kept = [rng.choice(self.dialect.saved)] if "dynamic_local" in self.kinds else []
        self.may_call = rng.random() < 0.6
        self.budget, self.depth, self.cells_taken = rng.choice([4, 7, 12]), 0, 0
        self.regions = [(self.address("cells", 8 * rng.randrange(24)), 64, 8)]  # pointer, size, alignment; all set
        self.jump_buffers, self.pool, self.reals = [], [], []

    def write(self):
        rng, program = self.rng, self.program
        hardening = rng.choices(HARDENING[: None if self.machine.libc == "glibc" else -1], k=rng.choice([0, 0, 1]))
        program.attributes = " ".join([rng.choice(ATTRIBUTES), *hardening])
        program.parameters = [program.operand(type) for type in partners.signature(self.word, rng.random() < 0.25)]
        self.pool = [self.variable(one) for one in program.parameters[:3] + program.parameters[8:]]
        for at in range(rng.choice([0, 0, 1, 2, 2, 4, 10, 26])):
            type = self.any_type() if at < 4 else self.word
            source = self.load(self.word, self.address("cells", 8 * at), 8, "volatile") if at else self.pool[0]
            self.pool.append(self.variable(self.cast(source, type)))
        for _ in range(rng.choice([0, 0, 0, 0, 1, 3, 12])):
            self.reals.append(self.variable(self.real()))
        while self.budget > 0:
            self.statement()
        self.finish(self.pool + [self.whole(real) for real in self.reals])
        return program

    # Parts of statements

    def chance(self, probability):
        return self.rng.random() < probability

    def any_type(self):
        return f"i{self.rng.choice(WIDTHS)}"

    def value(self, type):
        return self.cast(self.rng.choice(self.pool), type)

    def small(self, type, mask):
        return self.binary("and", self.value(type), mask)

    def real(self):
        """A small whole number, so that all arithmetic on it is exact."""
        return self.pure("double", f"uitofp {self.value('i8'):t} to double", float)

    def whole(self, real):
        return self.pure("i32", f"fptosi {real:t} to i32", int)

    def condition(self):
        a = self.rng.choice(self.pool)
        if self.chance(0.5):
            return self.cast(self.binary("lshr", a, self.rng.randrange(min(a.bits, 8))), "i1")
        b = self.value(a.type) if self.chance(0.6) else self.random_literal(a.type)
        return self.compare(self.rng.choice(PREDICATES), a, b)

    def folded(self, value):
        """A word that depends on all of its bits."""
        while value.bits > self.machine.bits:
            half = f"i{max(value.bits - self.machine.bits, self.machine.bits)}"
            high = self.cast(self.binary("lshr", value, self.machine.bits), half)
            value = self.binary("add", high, self.cast(self.cast(value, self.word), half))
        return self.cast(value, self.word)

    def absorb(self, value):
        into = self.rng.choice(self.pool[:3])
        self.assign(into, self.binary(self.rng.choice(["add", "sub", "xor"]), into, self.folded(value)))

    def finish(self, values):
        total = values[0]
        for at, value in enumerate(values[1:]):
            total = self.binary(["add", "xor", "sub"][at % 3], total, self.folded(value))
        if self.chance(0.35):
            total = self.blend(total, is_tail=True)
        self.end(f"ret {total:t}", lambda run, x: x)

    def blend(self, first, is_tail):
        rng, own = self.rng, self.program.parameters
        types = partners.signature(self.word, len(own) > 3 if self.chance(0.7) else self.chance(0.5))
        arguments = [first]
        for type in types[1:]:  # the function's own parameters, in another order, overwrite each other on the stack
            alike = [one for one in own + self.pool if one.type == type]
            arguments.append(rng.choice(alike) if alike else self.random_literal(type))
        name, marker = rng.choice(["blend", "near_blend"]), "tail" if is_tail else ""
        if is_tail and len(types) == len(own) and self.machine.supports("tail-calls") and self.chance(0.3):
            name, marker = "near_blend", "musttail"
        return self.call(self.word, f"{name}{len(types)}", partners.blend, *arguments, marker=marker)

    def statement(self):
        self.budget -= 1
        getattr(self, self.rng.choice(self.kinds if self.budget >= 0 and self.depth < 4 else PLAIN[:3]))()

    def body(self, most=3):
        self.depth += 1
        for _ in range(self.rng.randint(1, most) if self.budget > 0 else 1):
            self.statement()
        self.depth -= 1

    @contextmanager
    def calls(self, allowed):
        before, self.may_call = self.may_call, allowed
        yield
        self.may_call = before

    # Ordinary statements

    def arithmetic(self):
        rng = self.rng
        if self.reals and self.chance(0.3):
            real, other = rng.choice(self.reals), rng.choice([*self.reals, self.real()])
            apart = self.pure("double", f"fsub {real:t}, {other}", lambda x, y: x - y)
            self.assign(real, self.pure("double", f"call double @llvm.fabs.f64({apart:t})", abs))
            return
        to = rng.choice(self.pool)
        name = rng.choice(["add", "add", "sub", "xor", "mul", "or", "shl", "lshr", "ashr", "select", "swap"])
        other = self.value(to.type) if self.chance(0.7) else self.random_literal(to.type)
        if name == "swap":
            other, old = rng.choice([one for one in self.pool if one.type == to.type]), self.variable(to)
            self.assign(to, other)
            self.assign(other, old)
        elif name == "select":
            self.assign(to, self.select(self.condition(), other, to))
        elif name in ("shl", "lshr", "ashr"):
            amount = self.binary("and", other, (1 << to.bits.bit_length() - 1) - 1)
            self.assign(to, self.binary("xor", self.binary(name, to, amount), other))
        else:
            self.assign(to, self.binary(name, to, other))

    def place(self, size):
        pointer, room, align = self.rng.choice(self.regions[-3:])
        if self.chance(0.6):
            return self.offset(pointer, size * self.rng.randrange(room // size)), min(align, size)
        return self.offset(pointer, self.small(self.word, room // size - 1), size), min(align, size)

    def touch(self, pointer, size, align):
        volatile = "volatile" if self.chance(0.2) else ""
        if self.chance(0.55):
            self.absorb(self.load(f"i{8 * size}", pointer, align, volatile))
        else:
            self.store(self.value(f"i{8 * size}"), pointer, align, volatile)

    def access(self):
        size = self.rng.choice([1, 2, 4, 4, 8])
        pointer, align = self.place(size)
        self.touch(pointer, size, align)

    def choice(self):
        if self.chance(0.5):
            with self.when(self.condition()):
                self.body()
            return
        arms, after = [self.new_block(), self.new_block()], self.new_block()
        self.branch(self.condition(), *arms)
        for self.block in arms:
            self.body(2)
            self.jump(after)
        self.block = after

    def call_out(self):
        if not self.may_call:
            self.arithmetic()
        elif self.jump_buffers and self.chance(0.5):
            self.leap()
        elif self.chance(0.4):
            self.absorb(self.blend(self.value(self.word), is_tail=False))
        else:
            self.absorb(self.call(self.word, "stir", partners.stir, self.value(self.word)))

    def late_call(self):
        """No call in the IR, but one on some targets."""
        kind = self.rng.choice(["thread", "divide", "remainder", "copy"])
        if kind == "thread":
            self.absorb(self.step("i32", "load volatile i32, ptr @outside_thread_local", lambda run: 200))
        elif kind == "remainder" and self.machine.libc == "glibc":
            self.absorb(self.whole(self.pure("double", f"frem {self.real():t}, 7.0", lambda x: x % 7)))
        elif kind == "copy":
            (to, _, _), (source, _, _) = self.rng.choice(self.regions), self.rng.choice(self.regions)
            size = self.small(self.word, 7) if self.chance(0.5) else self.literal(self.word, 8)
            text = f"call void @llvm.memmove.p0.p0.{self.word}({to:t}, {source:t}, {size:t}, i1 false)"
            self.step(None, text, lambda run, p, q, count: run.write(p, run.read(q, defined(count))))
        else:
            type = self.rng.choice(["i16", "i32", "i48", "i64"])
            divisor = self.binary("or", self.value(type), 1)
            self.absorb(self.binary(self.rng.choice(["udiv", "urem"]), self.value(type), divisor))

    def early_return(self):
        leaving, onward = self.new_block(), self.new_block()
        rare = self.compare("eq", self.small(self.word, 3), self.rng.randrange(4))
        self.branch(rare, leaving, onward, self.rng.choice(["", ", !prof !0", ", !prof !1"]))
        self.block = leaving
        self.finish(self.pool[:3])
        self.block = onward

    # Undef and poison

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

    # Loops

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
                self.branch(self.condition(), *rng.sample(blocks, 2))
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

    # The stack

    def slot(self, size, align, is_alive):
        pointer = self.program.operand("ptr")
        step = Step(pointer, f"alloca [{size} x i8], align {align}", lambda run: (Memory(size, is_alive), 0))
        self.program.blocks[0].steps.insert(0, step)
        return pointer

    def mark_lifetime(self, which, pointer):
        def mark(run, p):
            memory = defined(p)[0]
            memory.is_alive, memory.bytes = which == "start", {}

        self.step(None, f"call void @llvm.lifetime.{which}.p0({pointer:t})", mark)

    def alignment(self):
        return self.rng.choice([1, 4, 8, 8, 8, 16, 32, 64, 256] if self.chance(0.5) else [8])

    def fill(self, pointer, size, align):
        if self.may_call and self.chance(0.7):
            self.call("void", "fill", partners.fill, pointer, size, self.value(self.word))
            return
        for at in range(0, size, 8):
            self.store(self.value("i64"), self.offset(pointer, at), min(align, 8), self.rng.choice(["", "volatile"]))

    def use_local(self, pointer, size, align):
        """Fills it, runs other statements, which may use it, and reads it back."""
        if self.may_call and align > 1 and self.chance(0.4):
            self.absorb(self.call(self.word, "misalignment", lambda run, p, mask: 0, pointer, align))
        self.fill(pointer, size, align)
        is_escaped = self.may_call and self.chance(0.3)
        pointer = self.call("ptr", "launder", lambda run, p: p, pointer) if is_escaped else pointer
        self.regions.append((pointer, size, align))
        self.body()
        self.regions.pop()
        if self.may_call and self.chance(0.6):
            self.absorb(self.call(self.word, "digest", partners.digest, pointer, size))
        else:
            self.absorb(self.load("i64", self.offset(pointer, size - 8), min(align, 8)))

    def local(self):
        size, align, is_marked = self.rng.choice([8, 16, 32]), self.alignment(), self.chance(0.7)
        unused = self.rng.choice([0, 0, 0, 0, 0, 256, 4096, 70144])
        pointer = self.slot(size + unused, align, is_alive=not is_marked)
        if is_marked:
            self.mark_lifetime("start", pointer)
        self.use_local(self.offset(pointer, unused) if unused and self.chance(0.5) else pointer, size, align)
        if is_marked and self.chance(0.9):
            self.mark_lifetime("end", pointer)

    def dynamic_local(self):
        size, align = self.rng.choice([8, 16]), self.alignment()
        saved = None
        if self.chance(0.6):
            saved = self.step("ptr", "call ptr @llvm.stacksave.p0()", lambda run: len(run.dynamic))
        if self.chance(0.2):
            self.enter(self.new_block())
            count = self.literal(self.word, size)
        else:
            count = self.binary("add", self.small(self.rng.choice([self.word, "i32", "i16"]), 63), size)
        pointer = self.step("ptr", f"alloca i8, {count:t}, align {align}", lambda run, count: run.allocate(count))
        if self.may_call and self.chance(0.5):
            self.call("void", "fill", partners.fill, pointer, self.cast(count, self.word), 0)
        self.use_local(pointer, size, align)
        if saved is not None:
            last = self.load("i32", pointer, 1)  # used only after the memory is gone
            self.step(None, f"call void @llvm.stackrestore.p0({saved:t})", lambda run, count: run.release(count))
            with self.when(self.condition()):
                self.interrupt()
                self.absorb(last)

    def cold_escape(self):
        """Only a rare path needs the frame, but a pointer into it lives on."""
        is_marked, align = self.chance(0.5), self.rng.choice([8, 8, 8, 32])
        local, pointer = self.slot(16, align, is_alive=not is_marked), self.variable(self.regions[0][0])
        cell = self.address("scratch", partners.SCRATCH - 16 * (self.depth + 1)) if self.chance(0.3) else None
        if cell is not None:
            self.keep_pointer(pointer, cell)
        with self.when(self.condition(), is_cold=self.chance(0.7)), self.calls(self.chance(0.7)):
            if is_marked:
                self.mark_lifetime("start", local)
            self.fill(local, 16, align)
            escaped = self.call("ptr", "launder", lambda run, p: p, local) if self.may_call else local
            if cell is None:
                self.assign(pointer, escaped)
            else:
                self.keep_pointer(escaped, cell)
        self.interrupt()
        if cell is not None:
            pointer = self.step("ptr", f"load volatile ptr, {cell:t}", lambda run, p: run.read(p, 1)[0])
        self.regions.append((pointer, 16, 8))
        self.body(2)
        self.regions.pop()
        self.absorb(self.load("i64", self.offset(pointer, self.rng.choice([0, 8])), 8, "volatile"))
        if is_marked:
            self.mark_lifetime("end", local)

    def keep_pointer(self, pointer, cell):
        self.step(None, f"store volatile {pointer:t}, {cell:t}", lambda run, p, to: run.write(to, [p]))

    def set_jump(self):
        if not self.machine.supports("libc") or len(self.jump_buffers) == partners.JUMP_BUFFERS:
            return
        buffer = self.address("jump_buffers", partners.JUMP_BUFFER * len(self.jump_buffers))
        code = self.step("i32", f"call i32 @setjmp({buffer:t}) returns_twice", lambda run, p: run.set_jump(p))
        first, second, after = self.new_block(), self.new_block(), self.new_block()
        self.branch(self.compare("eq", code, 0), first, second)
        self.block = first
        self.jump_buffers.append(buffer)
        with self.calls(True):
            self.body()
            self.leap()
        self.jump_buffers.pop()
        self.jump(after)
        self.block = second
        self.absorb(code)
        self.body(2)
        self.enter(after)

    def leap(self):
        self.call("void", "leap", partners.leap, self.rng.choice(self.jump_buffers), self.small(self.word, 3))

    # Inline assembly

    def inline(self, type, lines, constraints, arguments, meaning, effects="sideeffect"):
        template = "\\0A".join(lines).replace(";", "\\0A")
        text = f'call {type or "void"} asm {effects} "{template}", "{",".join(constraints)}"({", ".join(arguments)})'
        return self.step(type, text, meaning)

    def interrupt(self):
        self.inline(None, [self.dialect.interrupt], ["~{memory}"] * self.chance(0.5), [], lambda run: None)

    def assembly(self):
        dialect, word, size = self.dialect, self.word, self.machine.bits // 8
        ruins, clobbers = draw_clobbers(self.rng, self.machine, dialect, self.kept)
        kind, r = self.rng.choice(["bare", "tied", "early", "load", "store"]), dialect.register
        if kind == "bare":
            self.inline(None, ruins, clobbers, [], lambda run: None)
        elif kind in ("tied", "early"):
            lines = [*[dialect.move] * (kind == "early"), *ruins, dialect.add]
            constraints = [f"={r}", "0", r] if kind == "tied" else [f"=&{r}", r, r]
            arguments = [f"{self.value(word):t}", f"{self.value(word):t}"]

            def add(run, x, y):
                return wrap(defined(x) + defined(y), 8 * size)

            self.absorb(
                self.inline(word, lines, constraints + clobbers, arguments, add, "sideeffect" * self.chance(0.5))
            )
        else:
            pointer, align = self.place(size)
            memory = f"ptr elementtype({word}) {pointer if align == size else self.regions[0][0]}"
            if kind == "load":
                lines, constraints = [*ruins, dialect.load], [f"={r}", "*m", *clobbers]
                self.absorb(self.inline(word, lines, constraints, [memory], lambda run, p: run.load(p, size)))
            else:
                lines, arguments = [*ruins, dialect.store], [memory, f"{self.value(word):t}"]
                self.inline(None, lines, ["=*m", r, *clobbers], arguments, lambda run, p, x: run.store(p, size, x))

    def assembly_jump(self):
        if not self.dialect.branch:
            return
        ruins, clobbers = draw_clobbers(self.rng, self.machine, self.dialect, self.kept)
        template = "\\0A".join([*ruins, self.dialect.branch]).replace(";", "\\0A")
        constraints, flag = ",".join(["r", "!i", *clobbers]), self.small(self.word, 1)
        onward, taken = self.new_block(), self.new_block()
        text = f'callbr void asm sideeffect "{template}", "{constraints}"({flag:t}) to {onward} [{taken}]'
        self.end(text, lambda run, x: defined(x), onward, taken)
        self.block = onward
        self.body(2)
        self.enter(taken)
