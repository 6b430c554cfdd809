"""Random C functions that are all locals: structs, unions, copies, short loops, early exits and small helpers.

Each is free of undefined behaviour, and gives a number that depends on all its variables.
"""

import random
import re

PRELUDE = """
typedef unsigned char u8; typedef unsigned short u16; typedef unsigned u32; typedef unsigned long long u64;
typedef struct { u8 a; u16 b; u32 c; } Small;
typedef struct { Small s; u64 w; u32 v[3]; } Large;
typedef union { u64 w; u32 h[2]; u16 q[4]; u8 b[8]; } Bytes;
typedef struct { u32 low : 3; int middle : 9; u32 high : 20; } Fields;
static const u16 table[4] = {0x1234, 7, 0xfedc, 0};
static u32 shared[16], total;
static u32 rotate(u32 x) { return x << 5 | x >> 27; }
static int is_odd(u32 x) { if (x & 1) return 1; return 0; }
static void bump(u32 *p, u32 by) { *p += by; }
static u32 apply(u32 (*f)(u32), u32 x) { return f(x); }
static Small swapped(Small s) { Small t = {s.b, s.a, s.c + 1}; return t; }
static u32 spoil(Large l, u32 k) { l.v[k % 3] += l.s.c; return l.v[0] ^ l.v[2]; }
static u32 pick(int k, u32 x) {
  switch (k) { case 0: return x; case 1: return ~x; case 2: x++; case 3: return x * 3; case 4: return 9; case 6: x--; }
  return x >> 1;
}
static u32 scratch(u32 x) { u32 a[4] = {x, 1, 2, 3}; a[x & 3] += 5; return a[x >> 2 & 3]; }
static u32 down(u32 n);
static u32 up(u32 n) { return n ? down(n - 1) * 3 : 1; }
static u32 down(u32 n) { return n ? up(n - 1) + 2 : 5; }
__attribute__((noinline)) static void touch(u32 *p) { *p ^= total++; }
"""
LOCALS = """u32 a = x, b = y, c = 7, own[16] = {0}, *p = x & 1 ? shared + 1 : own + 2, *q = &c; u8 d = y; u64 w = x;
signed char e = x; _Bool f = 0; Small s = {1, 2, x}, t = {0}; Large l = {0}, m = {s}; Bytes u = {y}; Fields k = {0};"""
PLACES = re.findall(
    r"\S+",
    """a b c d e f w *q *p total shared[1] own[2] s.a s.b s.c t.b t.c l.s.c l.w l.v[1] m.v[1] m.s.a
    u.w u.h[0] u.h[1] u.q[0] u.q[3] u.b[0] u.b[5] k.low k.middle k.high""",
)
COPIES = ["t = s", "s = swapped(t)", "l = m", "m.s = t", "m = l", "__builtin_memset(&t, a, sizeof t)"]
COPIES += ["__builtin_memmove(u.b + 1, u.b, 6)", "__builtin_memcpy(&w, l.v, 8)", "__builtin_memcpy(shared, &u, 8)"]
COPIES += ["bump(&a, b)", "bump(p, 3)", "touch(&own[2])", "{ u32 z = a; touch(&z); b += z; }"]
RESULT = "a b c d e f w (w>>32) s.a s.b s.c t.a t.c l.s.b l.w l.v[1] m.v[1] u.h[0] u.h[1] k.middle k.high total"


class Writer:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.counters = []
        # Few enough that they meet, and that the others stay whole.
        self.places = self.random.sample(PLACES, 10)

    def place(self):
        if self.counters and self.random.random() < 0.4:
            array, counter = self.random.choice(["own", "shared"]), self.random.choice(self.counters)
            return f"{array}[{counter} + {self.random.randrange(3, 6)}]"
        return self.random.choice(self.places)

    def value(self, depth=2):
        choice = self.random.choice
        if not depth or self.random.random() < 0.2:
            constant = choice([0, 1, 2, 5, 255, 0x7FFFFFFF, 0x80000000, 0xFFFFFFFF, "table[2]"])
            return f"(u32){choice([self.place(), self.place(), constant, *self.counters[-1:]])}"
        x, y = self.value(depth - 1), self.value(depth - 1)
        forms = [f"({x} {op} {y})" for op in "+-*&|^"] + [f"({x} >> {choice([1, 8, 31])})", f"({x} / ({y} | 1))"]
        forms += [f"({self.test(0)} ? {x} : {y})", f"((int){x} < (int){y} ? {x} : {y})", f"(u32)({self.test(1)})"]
        forms += [f"apply(rotate, {x})", f"pick({choice([2, 4, 5, f'{y} & 7'])}, {x})", f"spoil(m, {x})"]
        return choice([*forms, f"scratch({x})", f"up({x} & 3)", f"(u32)((int){x} % 4)"])

    def test(self, depth=1):
        choice = self.random.choice
        if depth and self.random.random() < 0.5:
            return f"({self.test(depth - 1)} {choice(['&&', '||', '&& !'])} {self.test(depth - 1)})"
        sign, x, y = choice(["", "(int)"]), self.value(0), self.value(0)
        return choice([f"is_odd({x})", *(f"({sign}{x} {op} {sign}{y})" for op in ["<", "<=", "==", "!=", ">"])])

    def loop(self, depth):
        """Its counter stays within -3 and 10."""
        choice, name = self.random.choice, f"i{len(self.counters)}"
        type = choice(["int", "int", "u32", "long", "short"])
        low, high = (f"({type})({choice([number, f'{self.value(0)} & {number}'])})" for number in (choice([0, 3]), 7))
        step = choice([1, 1, 1, 2, 3])
        heads = [f"{name} = {low}; {name} {op} {high}; {name} += {step}" for op in ["<", "<", "<="]]
        heads += [f"{name} = {high}; {name} > {low}; {name}--", f"{name} = 0; {name} != {high}; {name}++"]
        heads += [f"{name} = {high}; {name} >= {low}; {name} -= {step}"] * (type != "u32")
        self.counters.append(name)
        body = self.statements(depth - 1)
        self.counters.pop()
        return f"{{ {type} {name}; for ({choice(heads)}) {{ {body} }} c += {name}; }}"

    def statement(self, depth):
        choice, roll = self.random.choice, self.random.random()
        if depth and roll < 0.25:
            return self.loop(depth)
        if depth and roll < 0.45:
            otherwise = choice(["", f"else {{ {self.statements(depth - 1)} }}"])
            return f"if ({self.test()}) {{ {self.statements(depth - 1)} }} {otherwise}"
        if roll < 0.55:
            return f"{choice(COPIES)};"
        if roll < 0.62:
            return f"if ({self.test()}) {choice(['break', 'continue'] if self.counters else ['goto end'])};"
        return f"{{ u32 v = {self.value()}; {self.place()} {choice(['=', '=', '+=', '^='])} v; }}"

    def statements(self, depth):
        return "\n".join(self.statement(depth) for _ in range(self.random.randint(1, 3)))


def function(name, seed):
    writer = Writer(seed)
    body = "\n".join(writer.statements(2) for _ in range(3))
    result = "".join(f"r = r * 31 + (u32){place}; " for place in RESULT.split())
    arrays = "for (int i = 0; i < 16; i++) r = r * 31 + own[i] + shared[i];"
    return f"u32 {name}(u32 x, u32 y) {{\n{LOCALS}\n{body}\nend:; u32 r = 0; {result}{arrays} return r;\n}}\n"


def functions(prefix, seeds):
    return PRELUDE + "".join(function(f"{prefix}{seed}", seed) for seed in seeds)


def comparison(seeds):
    """A program that holds the functions `ours` against its own copies."""
    rows = "{0, 0}, {1, 7}, {6, 3}, {0xffffffff, 0x80000000}, {0x7fffffff, 0x12345}"
    lines = ['#include "check.h"', functions("theirs", seeds), *(f"u32 ours{seed}(u32, u32);" for seed in seeds)]
    lines += ["int main(void) {", f"u32 rows[][2] = {{{rows}}};", "for (u32 (*r)[2] = rows; r < rows + 5; r++) {"]
    lines += [f"expect({seed}, ours{seed}(r[0][0], r[0][1]), theirs{seed}(r[0][0], r[0][1]));" for seed in seeds]
    return "\n".join([*lines, "}", "return failures();", "}"])
