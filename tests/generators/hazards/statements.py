"""Ordinary statements, and the parts from which the others are made."""

from contextlib import contextmanager

from tests.generators.hazards import partners
from tests.generators.hazards.program import defined
from tests.generators.hazards.writer import PREDICATES, Writer

WIDTHS = [1, 3, 7, 8, 8, 16, 16, 17, 24, 31, 32, 32, 32, 32, 33, 48, 63, 64, 64, 64, 65, 128]
PLAIN = ["arithmetic", "arithmetic", "access", "choice"]
CONVENTIONS = {"keeping_blend": "preserve_mostcc", "popping_blend": "tailcc"}


class Statements(Writer):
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
        name = rng.choice(["blend", "blend", "near_blend", "near_blend", *CONVENTIONS])
        if is_tail and self.program.convention == "tailcc" and self.chance(0.7):
            name = "popping_blend"
        if name == "popping_blend" and not self.kept and {"assembly", "assembly_jump"} & {*self.kinds}:
            name = "near_blend"  # the call needs a base pointer, and the assembly may leave no register for one
        call = f"{'tail ' * is_tail}call {CONVENTIONS.get(name, '')}"
        is_alike = len(types) == len(own) and not self.program.convention
        if is_tail and is_alike and self.machine.supports("tail-calls") and self.chance(0.3):
            name, call = "near_blend", "musttail call"
        return self.call(self.word, f"{name}{len(types)}", partners.blend, *arguments, call=call)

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

    def by_value(self):
        pointer, size, align = self.rng.choice(self.regions[-3:])
        if not self.may_call or align < 4 or size not in (8, 16, 64):
            self.access()
            return
        copy = f"ptr byval([{size} x i8]) align 4 {pointer}"
        text = f"call {self.word} @by_value{size}({self.value(self.word):t}, {copy})"
        self.absorb(self.step(self.word, text, lambda run, x, p: partners.digest(run, p, size)))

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
