"""Writes steps into a `Program`: integer arithmetic, memory, calls and structured control flow."""

import operator
from contextlib import contextmanager

from tests.generators.hazards.program import Block, Program, Step, Undefined, defined
from tests.generators.values import random_integer, signed, wrap

RELATIONS = {"eq": operator.eq, "ne": operator.ne, "lt": operator.lt, "le": operator.le}
RELATIONS |= {"gt": operator.gt, "ge": operator.ge}
PREDICATES = ["eq", "ne", *(sign + name for sign in "us" for name in ["lt", "le", "gt", "ge"])]
ARITHMETIC = {"add": operator.add, "sub": operator.sub, "mul": operator.mul, "and": operator.and_, "or": operator.or_}
ARITHMETIC |= {"xor": operator.xor, "shl": operator.lshift, "lshr": operator.rshift, "ashr": operator.rshift}
ARITHMETIC |= {"udiv": operator.floordiv, "urem": operator.mod}


def arithmetic(name, flag, bits, a, b):
    if name in ("udiv", "urem") and not b:
        raise Undefined
    is_shift = name in ("shl", "lshr", "ashr")
    if a is None or b is None or (is_shift and b >= bits):
        return None
    is_signed = flag == "nsw" or name == "ashr"
    exact = ARITHMETIC[name](signed(a, bits) if is_signed else a, signed(b, bits) if is_signed and not is_shift else b)
    result = wrap(exact, bits)
    return None if flag and exact != (signed(result, bits) if is_signed else result) else result


class Writer:
    def __init__(self, rng, machine, name):
        self.rng, self.machine, self.word = rng, machine, f"i{machine.bits}"
        self.program = Program(name, self.word, machine.byteorder)
        self.block = self.program.blocks[0]

    def literal(self, type, number):
        number = wrap(number, int(type[1:]))
        return self.program.operand(type, str(signed(number, int(type[1:]))), number)

    def random_literal(self, type):
        return self.literal(type, random_integer(self.rng, int(type[1:])))

    def nothing(self, type):
        return self.program.operand(type, self.rng.choice(["undef", "poison"]))

    def address(self, name, offset):
        text = f"getelementptr (i8, ptr @{name}, i32 {offset})" if offset else f"@{name}"
        return self.program.operand("ptr", text, (name, offset))

    def step(self, type, text, meaning):
        result = self.program.operand(type) if type else None
        self.block.steps.append(Step(result, text, meaning))
        return result

    def pure(self, type, text, meaning):
        """Poison in, poison out."""
        return self.step(type, text, lambda run, *values: None if None in values else meaning(*values))

    def assign(self, variable, value):
        self.block.steps.append(Step(variable, f"{value}", lambda run, x: x))
        return variable

    def variable(self, value):
        return self.assign(self.program.operand(value.type), value)

    def binary(self, name, a, b, flag=""):
        b = self.literal(a.type, b) if isinstance(b, int) else b
        return self.step(a.type, f"{name} {flag} {a:t}, {b}", lambda run, x, y: arithmetic(name, flag, a.bits, x, y))

    def compare(self, predicate, a, b):
        b = self.literal(a.type, b) if isinstance(b, int) else b
        read = (lambda x: signed(x, a.bits)) if predicate[0] == "s" else int
        holds = RELATIONS[predicate[-2:]]
        return self.pure("i1", f"icmp {predicate} {a:t}, {b}", lambda x, y: int(holds(read(x), read(y))))

    def select(self, condition, a, b):
        text = f"select {condition:t}, {a:t}, {b:t}"
        return self.step(a.type, text, lambda run, c, x, y: None if c is None else x if c else y)

    def cast(self, value, type, extension=""):
        if value.type == type:
            return value
        bits = int(type[1:])
        name = "trunc" if bits < value.bits else extension or self.rng.choice(["zext", "sext"])
        text = f"{name} {value:t} to {type}"
        return self.pure(type, text, lambda x: wrap(signed(x, value.bits) if name == "sext" else x, bits))

    def offset(self, pointer, index, scale=1, flag=""):
        index = self.literal(self.word, index) if isinstance(index, int) else index
        text = f"getelementptr {flag} i{8 * scale}, {pointer:t}, {index:t}"
        return self.pure("ptr", text, lambda p, i: (p[0], p[1] + scale * signed(i, index.bits)))

    def load(self, type, pointer, align, volatile=""):
        text = f"load {volatile} {type}, {pointer:t}, align {align}"
        return self.step(type, text, lambda run, p: run.load(p, -(-int(type[1:]) // 8)))

    def store(self, value, pointer, align, volatile=""):
        text = f"store {volatile} {value:t}, {pointer:t}, align {align}"
        self.step(None, text, lambda run, x, p: run.store(p, value.bits // 8, x))

    def call(self, type, name, meaning, *arguments, call="call"):
        arguments = [self.literal(self.word, one) if isinstance(one, int) else one for one in arguments]

        def called(run, *values):
            result = meaning(run, *map(defined, values))
            return wrap(result, int(type[1:])) if type.startswith("i") else result

        text = f"{call} {type} @{name}({', '.join(f'{one:t}' for one in arguments)})"
        return self.step(None if type == "void" else type, text, called)

    def new_block(self):
        self.program.blocks.append(Block(f"b{len(self.program.blocks)}"))
        return self.program.blocks[-1]

    def end(self, text, meaning, *targets):
        self.block.steps.append(Step(None, text, meaning, list(targets)))

    def jump(self, target):
        self.end(f"br {target}", lambda run: 0, target)

    def enter(self, block):
        self.jump(block)
        self.block = block
        return block

    def branch(self, condition, yes, no, weights=""):
        self.end(f"br {condition:t}, {yes}, {no}{weights}", lambda run, c: 1 - defined(c), yes, no)

    def jump_by_address(self, condition, yes, no):
        addresses = ", ".join(f"ptr blockaddress(@{self.program.name}, %{block.name})" for block in (yes, no))
        chosen = f"%to.{self.block.name}"
        text = f"{chosen} = select {condition:t}, {addresses}\n  indirectbr ptr {chosen}, [{yes}, {no}]"
        self.end(text, lambda run, c: 1 - defined(c), yes, no)

    def leave_if(self, condition, target):
        onward = self.new_block()
        self.branch(condition, target, onward)
        self.block = onward

    @contextmanager
    def when(self, condition, is_cold=False):
        inside, after = self.new_block(), self.new_block()
        self.branch(condition, inside, after, ", !prof !0" if is_cold else self.rng.choice(["", "", ", !prof !1"]))
        self.block = inside
        yield
        self.enter(after)
