"""Right code is never refuted: random functions for AArch64, whose instructions fold several operations into one."""

import random

import pytest

from backsaw import verify
from tests.prover.tools import backsaw_object, interesting, llc

WIDTHS = [8, 16, 32, 32, 64, 64]
PREDICATES = ["eq", "ne", "ult", "ule", "ugt", "slt", "sge", "sgt"]


class Function:
    def __init__(self, rng):
        self.rng, self.lines = rng, []
        self.parameters = [(rng.choice(WIDTHS), rng.choice(["", "signext", "zeroext"])) for _ in range(3)]

    def emit(self, text):
        self.lines.append(f"%v{len(self.lines)} = {text}")
        return f"%v{len(self.lines) - 1}"

    def resized(self, value, old, new):
        cast = "trunc" if new < old else self.rng.choice(["sext", "zext"])
        return value if old == new else self.emit(f"{cast} i{old} {value} to i{new}")

    def number(self, bits):
        low, high = sorted(self.rng.sample(range(bits + 1), 2))
        mask = (1 << high) - (1 << low)
        return self.rng.choice([interesting(self.rng, 64), mask, ~mask, (1 << high) - 1]) % (1 << bits)

    def operand(self, bits, depth):
        return self.number(bits) if self.rng.random() < 0.4 else self.value(bits, depth)

    def condition(self, depth):
        if depth and self.rng.random() < 0.5:
            return self.emit(f"{self.rng.choice(['and', 'or'])} i1 {self.condition(depth - 1)}, {self.condition(0)}")
        bits = self.rng.choice(WIDTHS)
        return self.emit(f"icmp {self.rng.choice(PREDICATES)} i{bits} {self.value(bits, 1)}, {self.operand(bits, 0)}")

    def value(self, bits, depth):
        rng, type = self.rng, f"i{bits}"
        kind = rng.choice(["binary", "binary", "binary", "shift", "shift", "select", "flag", "cast"]) if depth else ""
        if kind == "binary":
            op = rng.choice(["add", "sub", "and", "and", "or", "xor"])
            return self.emit(f"{op} {type} {self.value(bits, depth - 1)}, {self.operand(bits, depth - 1)}")
        if kind == "shift":
            op = rng.choice(["shl", "lshr", "ashr"])
            return self.emit(f"{op} {type} {self.value(bits, depth - 1)}, {rng.randrange(bits)}")
        if kind == "select" and depth > 1:
            arms = ", ".join(f"{type} {self.operand(bits, 1)}" for _ in range(2))
            return self.emit(f"select i1 {self.condition(depth - 1)}, {arms}")
        if kind == "flag" and depth > 1:
            return self.resized(self.condition(depth - 1), 1, bits)
        other = rng.choice(WIDTHS)
        if kind == "cast":
            return self.resized(self.value(other, depth - 1), other, bits)
        if rng.random() < 0.15:
            index = rng.choice([f"i64 {rng.randrange(-40, 40)}", f"i{self.parameters[0][0]} %a0"])
            address = self.emit(f"getelementptr i{other}, ptr %p, {index}")
            return self.resized(self.emit(f"load i{other}, ptr {address}"), other, bits)
        number = rng.randrange(len(self.parameters))
        return self.resized(f"%a{number}", self.parameters[number][0], bits)

    def text(self, name):
        bits, extension = self.rng.choice(WIDTHS), self.rng.choice(["", "signext", "zeroext"])
        result = self.value(bits, 3)
        parameters = "".join(f", i{width} {attribute} %a{n}" for n, (width, attribute) in enumerate(self.parameters))
        body = "\n".join([*self.lines, f"ret i{bits} {result}"])
        return f"define {extension} i{bits} @{name}(ptr %p{parameters}) nounwind {{\n{body}\n}}\n"


@pytest.mark.parametrize("compiler", ["llc", "backsaw"])
def test_random_functions_are_proved(compiler, sweep):
    ir = "".join(Function(random.Random(seed)).text(f"f{seed}") for seed in range(1000 if sweep else 30))
    code = llc("aarch64", ir, "-mattr=-neon") if compiler == "llc" else backsaw_object("aarch64", ir, 2)
    wrong = [result for result in verify(ir, code) if result.status != "proved"]
    assert not wrong, "\n".join(map(str, wrong[:5]))
