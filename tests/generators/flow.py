"""Random functions with tangled control flow and many live values, and what each must return."""

TYPES = {"i8": 8, "i16": 16, "i32": 32, "i64": 64}
ARITHMETIC = {
    "add": lambda a, b: a + b,
    "sub": lambda a, b: a - b,
    "mul": lambda a, b: a * b,
    "xor": lambda a, b: a ^ b,
    "or": lambda a, b: a | b,
}
TESTS = {"eq": lambda a, b: a == b, "ult": lambda a, b: a < b, "uge": lambda a, b: a >= b}
HELPERS = """
@cell = internal global i32 0
define internal i32 @scramble(i32 %x) noinline {
  %y = mul i32 %x, 69069
  store volatile i32 %y, ptr @cell
  ret i32 %y
}
"""


class Tangle:
    """Every variable has a phi in every block. A double holds a small whole number, so it is exact."""

    def __init__(self, rng, name):
        self.rng, self.name, self.count = rng, name, 0
        self.types = [rng.choice([*TYPES, "i32", "i32", "double"]) for _ in range(rng.choice([3, 8, 20, 45]))]
        self.types[0] = "i32"
        self.first = [self.number(type) for type in self.types]
        size = rng.randint(2, 9)
        self.blocks = [self.block(index, size) for index in range(size)]

    def number(self, type):
        return self.rng.choice([0, 1, 255, self.rng.getrandbits(TYPES.get(type, 8))]) % (1 << TYPES.get(type, 8))

    def emit(self, text):
        self.count += 1
        self.lines.append(f"%t{self.count} = {text}")
        return f"%t{self.count}"

    def like(self, index):
        return self.rng.choice([other for other, type in enumerate(self.types) if type == self.types[index]])

    def integer(self):
        return self.rng.choice([index for index, type in enumerate(self.types) if type != "double"])

    def test(self):
        a, name = self.integer(), self.rng.choice(list(TESTS))
        b = self.like(a)
        condition = self.emit(f"icmp {name} {self.types[a]} {self.names[a]}, {self.names[b]}")
        return condition, lambda v: TESTS[name](v[a], v[b])

    def statement(self):
        """Gives the variable that it sets, and a function of all the variables for its new value."""
        rng, names = self.rng, self.names
        to = rng.randrange(len(names))
        type, a, b, kind = self.types[to], self.like(to), self.like(to), rng.random()
        if kind < 0.2:
            names[to] = names[a]
            return to, lambda v: v[a]
        if kind < 0.3:
            number = self.number(type)
            names[to] = literal(type, number)
            return to, lambda v: number
        if kind < 0.45:
            condition, holds = self.test()
            names[to] = self.emit(f"select i1 {condition}, {type} {names[a]}, {type} {names[b]}")
            return to, lambda v: v[a] if holds(v) else v[b]
        if type == "double":
            difference = self.emit(f"fsub double {names[a]}, {names[b]}")
            names[to] = self.emit(f"call double @llvm.fabs.f64(double {difference})")
            return to, lambda v: abs(v[a] - v[b])
        if type == "i32" and kind < 0.6:
            names[to] = self.emit(f"call i32 @scramble(i32 {names[a]})")
            return to, lambda v: v[a] * 69069 % (1 << 32)
        name = rng.choice(list(ARITHMETIC))
        names[to] = self.emit(f"{name} {type} {names[a]}, {names[b]}")
        return to, lambda v: ARITHMETIC[name](v[a], v[b]) % (1 << TYPES[type])

    def block(self, index, size):
        rng = self.rng
        self.lines, self.names = [], [f"%b{index}v{variable}" for variable in range(len(self.types))]
        statements = [self.statement() for _ in range(rng.choice([0, 2, 6, 25]))]
        targets = list(dict.fromkeys([(index + 1) % size, *rng.choices(range(size), k=rng.choice([0, 1, 1, 6]))]))
        if len(targets) == 2:
            (first, one), (second, other), both = self.test(), self.test(), rng.random() < 0.5
            condition = self.emit(f"{'and' if both else 'or'} i1 {first}, {second}")
            self.lines.append(f"br i1 {condition}, label %b{targets[0]}, label %b{targets[1]}")

            def choose(v):
                return targets[0 if (all if both else any)([one(v), other(v)]) else 1]
        else:
            key = self.emit(f"and i32 {self.names[0]}, 7")
            cases = " ".join(f"i32 {number}, label %b{target}" for number, target in enumerate(targets[1:], 1))
            self.lines.append(f"switch i32 {key}, label %b{targets[0]} [{cases}]")

            def choose(v):
                return targets[v[0] & 7 if v[0] & 7 < len(targets) else 0]

        return self.lines, self.names, targets, statements, choose

    def result(self, fuel):
        values, at = list(self.first), 0
        for _ in range(fuel):
            *_, statements, choose = self.blocks[at]
            for to, compute in statements:
                values[to] = compute(values)
            at = choose(values)
        return sum(value * (2 * index + 1) for index, value in enumerate(values)) % (1 << 64)

    def text(self):
        lines = [f"define internal i64 @{self.name}(i32 %fuel) noinline {{", "entry:", "br label %b0"]
        for index, (body, *_) in enumerate(self.blocks):
            sources = [(names, other) for other, (_, names, targets, *_) in enumerate(self.blocks) if index in targets]
            lines.append(f"b{index}:")
            for variable, type in enumerate(self.types):
                incoming = [f"[{names[variable]}, %work{other}]" for names, other in sources]
                incoming += [f"[{literal(type, self.first[variable])}, %entry]"] * (index == 0)
                lines.append(f"%b{index}v{variable} = phi {type} {', '.join(incoming)}")
            incoming = [f"[%less{other}, %work{other}]" for _, other in sources] + ["[%fuel, %entry]"] * (index == 0)
            lines += [f"%fuel{index} = phi i32 {', '.join(incoming)}", f"%less{index} = add i32 %fuel{index}, -1"]
            lines += [
                f"%out{index} = icmp eq i32 %fuel{index}, 0",
                f"br i1 %out{index}, label %end, label %work{index}",
            ]
            lines += [f"work{index}:", *body]
        lines.append("end:")
        for variable, type in enumerate(self.types):
            incoming = [f"[%b{index}v{variable}, %b{index}]" for index in range(len(self.blocks))]
            lines.append(f"%v{variable} = phi {type} {', '.join(incoming)}")
        self.lines, total = lines, "0"
        for variable, type in enumerate(self.types):
            cast = {"double": "fptoui", "i64": "bitcast"}.get(type, "zext")
            wide = self.emit(f"{cast} {type} %v{variable} to i64")
            total = self.emit(f"add i64 {total}, {self.emit(f'mul i64 {wide}, {2 * variable + 1}')}")
        return "\n".join([*lines, f"ret i64 {total}", "}"])


def literal(type, number):
    return f"{number}.0" if type == "double" else str(number)
