"""Random C programs full of variables, each with a twin that prints what they all hold before every statement."""

import random
from dataclasses import dataclass

INTEGERS = [f"{sign}int{bits}_t" for bits in (8, 16, 32, 32, 64) for sign in ("", "u")]
RECORD = {"low": "int16_t", "wide": "uint64_t", "byte": "uint8_t", "word": "int32_t"}
PAIR = {"first": "uint32_t", "second": "int32_t"}
HEAD = f"""\
#include <stdint.h>
struct record {{ {" ".join(f"{type} {name};" for name, type in RECORD.items())} }};
struct pair {{ {" ".join(f"{type} {name};" for name, type in PAIR.items())} }};
void mark(void), finished(void), touch(uint32_t *);
extern volatile uint32_t noise;
"""
# Built by GCC, without debug information.
PARTNER = """\
volatile unsigned noise = 0x9e3779b9;
void mark(void) { noise = noise * 1664525 + 1013904223; }
void finished(void) {}
void touch(unsigned *place) { *place += noise; }
"""
TRACING = """\
int printf(const char *, ...);
#define SHOW(x) _Generic(x, float: printf(" " #x "=%a", (double)x), double: printf(" " #x "=%a", (double)x), \\
    uint64_t: printf(" " #x "=%llu", (unsigned long long)x), default: printf(" " #x "=%lld", (long long)x))
"""


@dataclass
class Leaf:
    text: str
    type: str
    is_counter: bool = False


class Program:
    """No function is recursive, each statement has a line to itself, and no two variables have the same name."""

    def __init__(self, seed):
        self.chance = random.Random(seed)
        self.lines = [(line, line) for line in HEAD.splitlines()]  # plain and traced
        self.functions, self.names, self.name = [], 0, ""
        self.types = {}  # of the variables
        for index in range(5):
            self.function(f"f{index}", "inline __attribute__((always_inline))" if index % 2 else None)
        self.function("run", None)
        self.add("int main(void) {")
        self.name = "main"
        self.statement(f"noise = {self.call([], self.functions[-1])};", [])
        self.add("finished(); return 0; }")
        self.source = "\n".join(plain for plain, _ in self.lines) + "\n"
        self.traced = TRACING + "\n".join(traced for _, traced in self.lines) + "\n" + PARTNER

    def add(self, text):
        self.lines.append((text, text))

    def trace(self, leaves, kind=""):
        shown = "".join(f"SHOW({leaf.text}), " for leaf in leaves)
        return f'printf("{self.name} {len(self.lines) + 1}{kind}"), {shown}printf("\\n")'

    def statement(self, text, leaves, made=()):
        before, after = self.trace(leaves, "!" * (text == "mark();")), self.trace([*leaves, *made], "+")
        self.lines.append((text, f"{before}; {text}" + (f" {after};" if text.endswith(";") else "")))

    def fresh(self):
        self.names += 1
        return f"v{self.names}"

    def leaves(self, name, type):
        self.types[name] = type
        fields = {"struct record": RECORD, "struct pair": PAIR}.get(type)
        return [Leaf(f"{name}.{field}", own) for field, own in fields.items()] if fields else [Leaf(name, type)]

    def integer(self, leaves, wide, depth=2):
        """An unsigned expression, so that nothing overflows."""
        pick, type = self.chance.choice, "uint64_t" if wide else "uint32_t"
        usable = [leaf for leaf in leaves if leaf.type in INTEGERS]
        if depth == 0 or self.chance.random() < 0.2:
            kind = self.chance.random() if usable else self.chance.uniform(0.75, 1)
            return (
                f"({type}){pick(usable).text if kind < 0.75 else 'noise' if kind < 0.9 else pick([1, 7, 255, 70000])}"
            )
        a, b = self.integer(leaves, wide, depth - 1), self.integer(leaves, wide, depth - 1)
        forms = [f"{a} {op} {b}" for op in "+-^&|+*"] + [f"{a} {op} {pick([1, 3, 9])}" for op in (">>", "<<", "+")]
        return f"({type})({pick([*forms, f'{a} < {b}', f'{a} & 4 ? {b} : 5', f'(int8_t){a}', f'(uint16_t){a}'])})"

    def value(self, type, leaves):
        if type in INTEGERS:
            return self.integer(leaves, "64" in type)
        if type in ("float", "double"):
            floats = [leaf.text for leaf in leaves if leaf.type == type] or ["3"]
            return self.chance.choice(
                [f"(int16_t){self.integer(leaves, False, 1)} + {self.chance.choice(floats)}", "2.5"]
            )
        return f"({type}){{{', '.join(self.value(leaf.type, leaves) for leaf in self.leaves('', type))}}}"

    def type(self):
        return self.chance.choice([*INTEGERS, "float", "double", "struct record", "struct pair"])

    def call(self, leaves, function):
        return f"{function[0]}({', '.join(self.value(type, leaves) for type in function[1])})"

    def function(self, name, inline):
        self.name = name
        parameters = [(self.type(), self.fresh()) for _ in range(self.chance.choice([1, 2, 4, 10]))]
        spelled = ", ".join(f"{type} {own}" for type, own in parameters)
        self.add(f"{f'static {inline}' if inline else '__attribute__((noinline))'} uint32_t {name}({spelled}) {{")
        self.calls = 0
        leaves = self.block([leaf for type, own in parameters for leaf in self.leaves(own, type)], 2)
        for function in self.functions[-2:] if name == "run" else []:
            self.statement(f"noise = {self.call(leaves, function)};", leaves)
        self.statement("mark();", leaves)
        total = " + ".join(f"(uint32_t)(int64_t){leaf.text}" for leaf in leaves if self.chance.random() < 0.7)
        self.statement(f"return {total or 0};", leaves)
        self.add("}")
        self.functions.append((name, [type for type, _ in parameters]))

    def block(self, leaves, depth):
        leaves = leaves.copy()
        for _ in range(self.chance.randint(2, 3 + 3 * depth)):
            kind, leaf = self.chance.randrange(10 if depth else 8), self.chance.choice(leaves)
            if kind < 2:
                type, name = self.type(), self.fresh()
                self.statement(f"{type} {name} = {self.value(type, leaves)};", leaves, self.leaves(name, type))
                leaves += self.leaves(name, type)
            elif kind < 5 and not leaf.is_counter:
                self.statement(f"{leaf.text} = {self.value(leaf.type, leaves)};", leaves)
            elif kind == 5 and self.functions and self.calls < 2:
                name, self.calls = self.fresh(), self.calls + 1
                made = self.leaves(name, "uint32_t")
                self.statement(
                    f"uint32_t {name} = {self.call(leaves, self.chance.choice(self.functions))};", leaves, made
                )
                leaves += made
            elif kind == 6 and leaf.type == "uint32_t" and not leaf.is_counter:
                self.statement(f"touch(&{leaf.text});", leaves)
            elif kind == 8:
                self.statement(f"if ({self.integer(leaves, False, 1)} & 16) {{", leaves)
                self.block(leaves, depth - 1)
                self.add("} else {")
                self.block(leaves, depth - 1)
                self.add("}")
            elif kind == 9:
                self.loop(leaves, depth)
            else:
                self.statement("mark();", leaves)
        return leaves

    def loop(self, leaves, depth):
        name = self.fresh()
        self.types[name] = "uint32_t"
        inside = [*leaves, Leaf(name, "uint32_t", True)]
        start, test, step = (
            f"uint32_t {name} = 0",
            f"{name} < {self.chance.choice(['2', '(noise >> 30)'])}",
            f"{name}++",
        )
        trace = self.trace(inside)
        self.lines.append(
            (f"for ({start}; {test}; {step}) {{", f"for ({start}; {trace}, {test}; {trace}, {step}) {{"),
        )
        self.block(inside, depth - 1)
        self.add("}")


def read_trace(text):
    """Each record is a function, a line, whether it is about to call `mark` ("!") or done ("+"), and its variables."""
    for row in text.splitlines():
        function, line, *pairs = row.split()
        values = dict(pair.split("=") for pair in pairs)
        numbers = {name: float.fromhex(shown) if "x" in shown else int(shown) for name, shown in values.items()}
        yield function, int(line.rstrip("!+")), line.lstrip("0123456789"), numbers
