"""A function as blocks of steps that assign variables. It prints as SSA, and it runs in Python.

A step is a line of IR with its meaning. Operands format as markers, so an f-string gives both the text and the order
of the meaning's arguments. None stands for undef and poison; a run that would depend on one raises `Undefined`.
"""

import random
import re
from dataclasses import dataclass, field

MARKER = re.compile(r"«(\d+)»")
MOST_STEPS = 6000


class Undefined(Exception):
    """The function has undefined behaviour, or runs too long."""


class LongJump(Exception):
    pass


@dataclass(eq=False)
class Operand:
    number: int
    type: str
    literal: str = ""  # empty for a variable
    value: object = None

    def __format__(self, spec):
        return f"{self.type} «{self.number}»" if spec == "t" else f"«{self.number}»"

    @property
    def bits(self):
        return int(self.type[1:])


@dataclass(eq=False)
class Step:
    """Text that is one bare operand is a copy. The meaning of a block's last step gives the index of a target."""

    result: Operand | None
    text: str
    meaning: object  # takes the Run, then the operands
    targets: list["Block"] = field(default_factory=list)

    def __post_init__(self):
        self.operands = [int(number) for number in MARKER.findall(self.text)]


@dataclass(eq=False)
class Block:
    name: str
    steps: list[Step] = field(default_factory=list)

    def __format__(self, spec):
        return f"label %{self.name}"


def defined(value):
    if value is None:
        raise Undefined
    return value


class Memory:
    """One object. A pointer is (object, offset)."""

    def __init__(self, size, is_alive=True):
        self.size, self.is_alive, self.bytes = size, is_alive, {}

    def places(self, offset, size):
        if not self.is_alive or not 0 <= offset <= self.size - size:
            raise Undefined
        return range(offset, offset + size)


class Run:
    """One call. `choices` seeds what `freeze` picks."""

    def __init__(self, program, choices):
        self.program, self.choices = program, random.Random(choices)
        self.globals, self.dynamic, self.jump_buffers = {}, [], {}
        self.values, self.block, self.at = {}, program.blocks[0], 0

    def locate(self, pointer):
        where, offset = defined(pointer)
        return self.globals[where] if isinstance(where, str) else where, offset

    def read(self, pointer, size):
        memory, offset = self.locate(pointer)
        return [memory.bytes.get(place) for place in memory.places(offset, size)]

    def write(self, pointer, data):
        memory, offset = self.locate(pointer)
        memory.bytes.update(zip(memory.places(offset, len(data)), data, strict=True))

    def load(self, pointer, size):
        data = self.read(pointer, size)
        return None if None in data else int.from_bytes(bytes(data), self.program.byteorder)

    def store(self, pointer, size, value):
        self.write(pointer, [None] * size if value is None else value.to_bytes(size, self.program.byteorder))

    def allocate(self, size):
        self.dynamic.append(Memory(defined(size)))
        return self.dynamic[-1], 0

    def release(self, count):
        while len(self.dynamic) > defined(count):
            self.dynamic.pop().is_alive = False

    def set_jump(self, buffer):
        self.jump_buffers[buffer] = (self.values.copy(), self.block, self.at, len(self.dynamic))
        return 0

    def call(self, arguments):
        operands = self.program.operands
        self.values = {one.number: one.value for one in operands if one.literal}
        self.values |= {one.number: value for one, value in zip(self.program.parameters, arguments, strict=False)}
        for _ in range(MOST_STEPS):
            step = self.block.steps[self.at]
            self.at += 1
            try:
                value = step.meaning(self, *map(self.values.get, step.operands))
            except LongJump as jump:
                buffer, value = jump.args
                values, self.block, self.at, count = defined(self.jump_buffers.get(buffer))
                self.values, step = values.copy(), self.block.steps[self.at - 1]
                self.release(count)
            if step.result is not None:
                self.values[step.result.number] = value
            if step.targets:
                self.block, self.at = step.targets[value], 0
            elif self.at == len(self.block.steps):
                return defined(value)
        raise Undefined


class Program:
    def __init__(self, name, word, byteorder):
        self.name, self.word, self.byteorder = name, word, byteorder
        self.operands, self.parameters, self.blocks, self.attributes = [], [], [Block("entry")], ""
        self.convention = ""

    def operand(self, type, literal="", value=None):
        self.operands.append(Operand(len(self.operands), type, literal, value))
        return self.operands[-1]

    def reachable(self):
        found = {self.blocks[0]: None}
        pending = [self.blocks[0]]
        while pending:
            for target in pending.pop().steps[-1].targets:
                if target not in found:
                    found[target] = None
                    pending.append(target)
        return [block for block in self.blocks if block in found]

    def text(self):
        parameters = ", ".join(f"{one.type} %a{one.number}" for one in self.parameters)
        kind = f"internal {self.convention} " if self.convention else ""
        header = f"define {kind}{self.word} @{self.name}({parameters}) {self.attributes} {{"
        return "\n".join([header, *Renaming(self).lines(), "}", ""])


class Renaming:
    """Gives each assignment a name of its own, with a phi wherever two of them meet."""

    def __init__(self, program):
        self.operands, self.blocks = program.operands, program.reachable()
        self.sources = {block: [] for block in self.blocks}
        self.leaving = {block: {} for block in self.blocks}
        self.leaving[self.blocks[0]] = {one.number: f"%a{one.number}" for one in program.parameters}
        self.phis, self.unfilled, self.same = {}, [], {}
        self.bodies = {block: self.rename(block) for block in self.blocks}
        while self.unfilled:
            name = self.unfilled.pop()
            block, number, incoming = self.phis[name]
            incoming += [self.name_in(source, number) for source in self.sources[block]]
        while self.drop_needless_phis():
            pass

    def name_in(self, block, number):
        if self.operands[number].literal:
            return self.operands[number].literal
        if number not in self.leaving[block]:
            name = self.leaving[block][number] = f"%v{number}.{block.name}"
            self.phis[name] = (block, number, [])
            self.unfilled.append(name)
        return self.leaving[block][number]

    def rename(self, block):
        body = []
        for at, step in enumerate(block.steps):
            names = [self.name_in(block, number) for number in step.operands]
            if MARKER.fullmatch(step.text):
                self.leaving[block][step.result.number] = names[0]
                continue
            start = ""
            if step.result is not None:
                name = self.leaving[block][step.result.number] = f"%v{step.result.number}.{block.name}.{at}"
                start = f"{name} = "
            body.append((start + step.text, names))
            for target in step.targets:
                self.sources[target].append(block)
        return body

    def resolved(self, name):
        while name in self.same:
            name = self.same[name]
        return name

    def drop_needless_phis(self):
        count = len(self.phis)
        for name, (_, number, incoming) in list(self.phis.items()):
            others = set(map(self.resolved, incoming)) - {name}
            if len(others) < 2:
                self.same[name] = others.pop() if others else ["undef", "poison"][number % 2]
                del self.phis[name]
        return len(self.phis) < count

    def lines(self):
        heads = {block: [] for block in self.blocks}
        for name, (block, number, incoming) in self.phis.items():
            pairs = zip(incoming, self.sources[block], strict=True)
            choices = ", ".join(f"[{self.resolved(value)}, %{source.name}]" for value, source in pairs)
            heads[block].append(f"  {name} = phi {self.operands[number].type} {choices}")
        for block in self.blocks:
            yield f"{block.name}:"
            yield from heads[block]
            for text, names in self.bodies[block]:
                yield "  " + MARKER.sub(lambda _, names=iter(names): self.resolved(next(names)), text)  # noqa: B008
