"""Random nests of counted loops over arrays, in C, and what each must return."""

SIZE = 2048


class Nest:
    """Indices are sums of counters, arguments and constants, so that strength reduction has every case to meet."""

    def __init__(self, rng, name):
        self.name = name
        self.arguments = {"n": rng.randint(0, 9), "m": rng.randint(1, 6), "k": rng.randint(0, 12)}
        self.counter = rng.choice(["int", "long", "size_t"])
        self.step, self.down = rng.choice([1, 1, 2, 3]), rng.random() < 0.3
        self.statements = [self.statement(rng) for _ in range(rng.randint(1, 4))]
        self.stop = rng.choice([None, None, rng.randrange(7)])
        self.uses_counter = rng.random() < 0.3

    def index(self, rng):
        terms = [rng.choice(["i", "i", "2 * i", "3 * i", "i * k", "40 - i"]), str(rng.choice([0, 0, 1, 5, 700]))]
        return " + ".join(terms + rng.sample(["j", "j * k", "k", "8 * j"], rng.randint(0, 2)))

    def statement(self, rng):
        arrays = [rng.choice(["bytes", "halves", "words"]) for _ in range(2)]
        return arrays[0], self.index(rng), arrays[1], self.index(rng), rng.choice([0, 0, 1])

    def text(self):
        bounds = f"i = n * {self.step}; i != 0; i -= " if self.down else f"i = 0; i != n * {self.step}; i += "
        body = [
            f"if (!(sum & {mask})) {to}[{at}] += sum += {source}[{where}];"
            for to, at, source, where, mask in self.statements
        ]
        body += [f"if (sum % 7 == {self.stop}) break;"] * (self.stop is not None)
        return f"""
NOINLINE uint32_t {self.name}(uint8_t *bytes, uint16_t *halves, {self.counter} n, long m, long k) {{
    uint32_t sum = 0;
    for (long j = 0; j < m; j++) {{
        {self.counter} i;
        for ({bounds}{self.step}) {{ {" ".join(body)} }}
        sum += {"i" if self.uses_counter else "1"};
    }}
    return sum;
}}"""

    def result(self, memory):
        total, end = 0, self.arguments["n"] * self.step
        for j in range(self.arguments["m"]):
            for i in range(end, 0, -self.step) if self.down else range(0, end, self.step):
                names = {**self.arguments, "i": i, "j": j}
                for to, at, source, where, mask in self.statements:
                    if not total & mask:
                        total = (total + memory[source][eval(where, names)]) % (1 << 32)
                        bits = {"bytes": 8, "halves": 16, "words": 32}[to]
                        memory[to][eval(at, names)] = (memory[to][eval(at, names)] + total) % (1 << bits)
                if total % 7 == self.stop:
                    break
            else:
                i = 0 if self.down else end
            total = (total + (i if self.uses_counter else 1)) % (1 << 32)
        return total
