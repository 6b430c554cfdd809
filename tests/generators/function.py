"""Builds one function for a `Table`, tracking the value of everything in it on each row of inputs."""

from dataclasses import dataclass

from tests.generators.values import Type, random_float, random_integer, signed, wrap

ROWS = 8


@dataclass
class Value:
    name: str
    type: Type
    rows: list[list[int]]  # the lanes on each row

    def __str__(self):
        return f"{self.type} {self.name}"


class Function:
    def __init__(self, rng, machine, name):
        self.rng, self.machine, self.name = rng, machine, name
        self.lines, self.helpers, self.block = [], "", "entry"
        self.operands = []  # for the failure message
        self.before, self.after = ([bytearray() for _ in range(ROWS)] for _ in range(2))

    def fresh(self, prefix="v"):
        self.lines.append("")  # so that the next name differs
        return f"{prefix}{len(self.lines)}"

    def emit(self, instruction):
        name = f"%v{len(self.lines)}"
        self.lines.append(f"{name} = {instruction}")
        return name

    def start(self, block):
        self.lines.append(f"{block}:")
        self.block = block

    def compute(self, instruction, type, meaning, *operands):
        """Emits a lane-wise instruction, whose result in each lane is `meaning` of the operands' lanes."""
        rows = zip(*(operand.rows for operand in operands), strict=True)
        results = [[wrap(int(meaning(*lanes)), type.bits) for lanes in zip(*row, strict=True)] for row in rows]
        return Value(self.emit(instruction), type, results)

    def reserve(self, before, after):
        """A slot of the buffer at a random alignment, behind guard bytes. Gives its pointer and `align N`."""
        alignment = self.rng.choice([1, 1, 2, 4, 8, 8, 16])
        guard = self.rng.randbytes((alignment - len(self.before[0]) - 1) % (2 * alignment) + 1)
        offset = len(self.before[0]) + len(guard)
        for row in range(ROWS):
            self.before[row] += guard + before[row]
            self.after[row] += guard + after[row]
        return self.emit(f"getelementptr i8, ptr %p, i32 {offset}"), f"align {alignment}"

    def encode(self, type, rows):
        return [b"".join(x.to_bytes(type.bits // 8, self.machine.byteorder) for x in row) for row in rows]

    def container(self, type):
        """A type with whole-byte lanes to keep `type` in, often wider than it need be."""
        if type.is_float or (type.bits % 8 == 0 and self.rng.random() < 0.6):
            return type
        unit = self.rng.choice([8, 32] if type.lanes else [8, 32, 64])
        return type.of_integers(-(-type.bits // unit) * unit)

    def draw(self, type):
        return (random_float if type.is_float else random_integer)(self.rng, type.bits)

    def operand(self, type, draw=None, constant=0.25):
        """A constant, or a loaded value with junk in the bits above it. `draw()` chooses a lane."""
        draw = draw or (lambda: self.draw(type))
        if self.rng.random() < constant:
            lanes = [draw()] * type.count if self.rng.random() < 0.4 else [draw() for _ in range(type.count)]
            self.operands.append(value := Value(type.literal(lanes), type, [lanes] * ROWS))
            return value
        return self.load(type, [[draw() for _ in range(type.count)] for _ in range(ROWS)])

    def load(self, type, rows):
        held = self.container(type)
        dirty = [[x | self.rng.getrandbits(held.bits - type.bits) << type.bits for x in row] for row in rows]
        pointer, align = self.reserve(*[self.encode(held, dirty)] * 2)
        name = self.emit(f"load {self.rng.choice(['', 'volatile '])}{held}, ptr {pointer}, {align}")
        if held != type:
            name = self.emit(f"trunc {held} {name} to {type}")
        self.operands.append(value := Value(name, type, rows))
        return value

    def extend(self, value, bits, is_signed):
        source, type = value.type.bits, value.type.of_integers(bits)
        instruction = f"{'sext' if is_signed else 'zext'} {value} to {type}"
        return self.compute(instruction, type, lambda x: signed(x, source) if is_signed else x, value)

    def observe(self, value):
        """Stores `value` where the table's driver compares it."""
        if (held := self.container(value.type)) != value.type:
            value = self.extend(value, held.bits, self.rng.random() < 0.5)
        wanted = self.encode(held, value.rows)
        pointer, align = self.reserve([bytes(byte ^ 0xA5 for byte in row) for row in wanted], wanted)
        self.lines.append(f"store {value}, ptr {pointer}, {align}")

    def add_to(self, table, title):
        notes = [
            "; ".join(" ".join(f"{x:#x}"[:70] for x in operand.rows[row]) for operand in self.operands)
            for row in range(ROWS)
        ]
        guard = self.rng.randbytes(16)
        rows = [(note, a + guard, b + guard) for note, a, b in zip(notes, self.before, self.after, strict=True)]
        table.add(title, [line for line in self.lines if line], rows, self.helpers)
