"""What the debug records of a random program's IR say at each call of `mark`, found by running it without a debugger.

Each record becomes code that prints its operands, and this file works the variables out from what was printed. It
shares nothing with Backsaw, and llc builds it.
"""

import operator
import re
import struct
from dataclasses import dataclass

from tests.generators.variables import PAIR, PARTNER, RECORD
from tests.harness.build import Build

ROOM = 24  # bytes of the largest variable
PRINTER = f"""#include "check.h"
{PARTNER.replace("void mark(void) {", "static void show(void); void mark(void) { show();")}
unsigned char operand[64] __attribute__((aligned(64))), *homes[9999];
static void row(int number, unsigned char *bytes) {{
  char text[2 * {ROOM} + 6], *at = text;
  for (int unit = 1000; unit; unit /= 10) *at++ = '0' + number / unit % 10;
  *at++ = ' ';
  for (int i = 0; i < 2 * {ROOM}; i++) *at++ = "0123456789abcdef"[bytes[i / 2] >> (i % 2 ? 0 : 4) & 15];
  *at++ = '\\n', write(1, text, at - text);
}}
void note(int number) {{ row(number, operand); }}
void note_home(int number, unsigned char *address) {{ homes[number] = address; }}
static void show(void) {{
  for (int number = 0; number < 9999; number++) if (homes[number]) row(number, homes[number]);
  print(1, "mark\\n");
}}
"""
DECLARATIONS = ["@operand = external global [64 x i8]", "declare void @note(i32)", "declare void @note_home(i32, ptr)"]
MADE = re.compile(r"^  (%[\w.]+) = ")
CODES = {"float": "f", "double": "d", "int8_t": "b", "int16_t": "h", "int32_t": "i", "int64_t": "q"}
CODES |= {f"u{name}": code.upper() for name, code in CODES.items() if "int" in name}
ARITHMETIC = {"plus": operator.add, "minus": operator.sub, "mul": operator.mul, "and": operator.and_}
ARITHMETIC |= {"or": operator.or_, "xor": operator.xor, "shl": operator.lshift, "shr": operator.rshift}
COMPARISONS = {name: getattr(operator, name) for name in ["eq", "ne", "lt", "le", "gt", "ge"]}


def split(text):
    """At the commas that no bracket encloses."""
    parts, depth = [""], 0
    for letter in text:
        depth += (letter in "(<[") - (letter in ")>]")
        if letter == "," and not depth:
            parts.append("")
        else:
            parts[-1] += letter
    return [part.strip() for part in parts if part]


def inside(text):
    return split(text[text.index("(") + 1 : text.rindex(")")])


def operands_of(text):
    return inside(text) if text.startswith("!DIArgList") else [text]


def signed(number, bits):
    return (number + (1 << bits - 1)) % (1 << bits) - (1 << bits - 1)


def evaluate(words, operands):
    """Operands are numbers with their bits, and a constant takes the bits of what it meets."""
    stack, words = [] if "LLVM_arg" in words else operands[:1], words.copy()
    while words:
        word = words.pop(0)
        if word == "LLVM_arg":
            stack.append(operands[int(words.pop(0))])
        elif word in ("constu", "consts", "lit0", "plus_uconst", "not"):
            stack.append((0 if word == "lit0" else -1 if word == "not" else int(words.pop(0)), 0))
            words[:0] = {"plus_uconst": ["plus"], "not": ["xor"]}.get(word, [])
        elif word == "LLVM_convert":
            source, sign, _, goal, _, *words = words
            number = stack.pop()[0] % (1 << int(source))
            number = signed(number, int(source)) if sign == "DW_ATE_signed" else number
            stack.append((number % (1 << int(goal)), int(goal)))
        elif word != "stack_value":
            (right, more), (left, bits) = stack.pop(), stack.pop()
            bits = max(bits, more) or 64
            if word in COMPARISONS:
                stack.append((int(COMPARISONS[word](left % (1 << bits), right % (1 << bits))), 1))
            else:
                result = signed(left, bits) >> right if word == "shra" else ARITHMETIC[word](left, right)
                stack.append((result % (1 << bits), bits))
    return stack[-1][0]


def not_yet_made(lines):
    """For each line of a function, the values that some path to it has not defined. A record may name those too."""
    blocks, before = {"": []}, {}
    for line in lines:
        label = re.match(r"([\w.]+):", line)
        blocks.setdefault(label[1] if label else list(blocks)[-1], []).append(line)
    everything = {found[1] for line in lines if (found := MADE.match(line))}
    waiting = [("", everything)]
    while waiting:
        name, missing = waiting.pop()
        if name not in before or not missing <= before[name]:
            before[name] = missing | before.get(name, set())
            leaving = before[name] - {found[1] for line in blocks[name] if (found := MADE.match(line))}
            waiting += [(target, leaving) for target in re.findall(r"label %([\w.]+)", "".join(blocks[name]))]
    for name, block in blocks.items():
        missing = before.get(name, everything)
        for line in block:
            yield missing
            missing = missing - set(MADE.findall(line))


@dataclass
class Record:
    kind: str
    function: str
    key: tuple  # the variable's name, and where its function was inlined
    words: list
    fragment: tuple | None  # its offset and size, in bits
    assignment: str = ""
    home: int = -1  # the number under which its memory is printed


class Twin:
    def __init__(self, build, ir, types):
        """`types` has the C type of each variable."""
        self.types, self.order, self.word = types, build.machine.byteorder, build.machine.bits
        self.nodes = dict(re.findall(r"(?m)^(!\d+) = (.*)", ir))
        self.events, self.lines = [], []
        for part in re.split(r"(?m)^(?=define )", ir):
            self.add_function(part.splitlines())
        llc = Build(build.machine, 0, build.folder, "obj", ["llc-22"])
        text = "\n".join(self.lines + DECLARATIONS).replace("+relax", "-relax")  # for GNU ld 2.40
        printer = llc.compile_with_gcc(llc.write("printer.c", PRINTER))
        self.trace = llc.run(llc.link(llc.compile(llc.write("records.ll", text)), printer, flags="-static"))

    def field(self, node, name):
        found = re.search(rf'\b{name}: "?([!\w]+)', self.nodes[node])
        return found and found[1]

    def function_of(self, node):
        while "!DISubprogram" not in self.nodes[node]:
            node = self.field(node, "scope")
        return self.field(node, "name")

    def note(self, *event):
        self.lines.append(f"  call void @note(i32 {len(self.events)})")
        self.events.append(event)

    def add_function(self, lines):
        """An operand that is made after its record is printed where it is made."""
        missing, late, due = list(not_yet_made(lines)), {}, []
        for line, names in zip(lines, missing, strict=True):
            for operand in operands_of(inside(line)[0]) if "#dbg_" in line else []:
                if operand.split()[-1] in names:
                    late[operand.split()[-1]] = operand
        for line, names in zip(lines, missing, strict=True):
            while due and " = phi " not in line:
                self.print("late", due.pop())
            if "#dbg_" in line:
                self.add_record(line.strip()[5:].split("(")[0], inside(line), names)
            else:
                self.add_instruction(line)
                due += [late[name] for name in MADE.findall(line) if name in late]

    def print(self, kind, operand):
        self.lines.append(f"  store {operand}, ptr @operand")
        self.note(kind, operand, self.bits_of(operand))

    def add_instruction(self, line):
        location = re.search(r"\bcall .*@(?:mark|run|f\d)\(.*!dbg (!\d+)", line)
        if location:
            self.note("call", location[1])
        self.lines.append(re.sub(r",? !(dbg|DIAssignID) !\d+", "", line))
        assignment = re.search(r"!DIAssignID (!\d+)", line)
        if assignment:
            self.note("store", assignment[1])

    def add_record(self, kind, parts, missing):
        words = [word.removeprefix("DW_OP_") for word in inside(parts[2])]
        fragment = (int(words[-2]), int(words[-1])) if "LLVM_fragment" in words else None
        key = self.field(parts[1], "name"), self.field(parts[-1], "inlinedAt")
        record = Record(kind, self.function_of(parts[1]), key, words[:-3] if fragment else words, fragment)
        if kind == "assign" and parts[4].split()[-1] not in missing:
            record.assignment = parts[3]
            self.add_home(record, parts[4], [word.removeprefix("DW_OP_") for word in inside(parts[5])])
        if kind == "declare":
            self.add_home(record, parts[0], record.words)
        elif record.words[-1:] == ["deref"]:
            self.add_home(record, parts[0], record.words[:-1])
        elif not re.search(r"poison|undef|!\{", parts[0]):
            for operand in operands_of(parts[0]):
                if operand.split()[-1] in missing:
                    self.note("awaited", operand)
                else:
                    self.print("operand", operand)
        self.note("record", record)

    def add_home(self, record, address, words):
        if not re.search(r"poison|undef", address):
            record.home = len(self.events)
            offset = evaluate(words, [(0, 64)])
            self.lines.append(f"  %home{record.home} = getelementptr i8, {address}, i32 {offset}")
            self.lines.append(f"  call void @note_home(i32 {record.home}, ptr %home{record.home})")
            self.events.append(("memory",))

    def bits_of(self, operand):
        count, type = re.match(r"(?:<(\d+) x )?(\w+)", operand).groups()
        return int(count or 1) * ({"float": 32, "double": 64, "ptr": self.word}.get(type) or int(type[1:]))

    def stops(self):
        """For each call of `mark`, what the records say of the variables of the functions that are running."""
        history, stored, frames, memory, awaited, operands = {}, set(), {}, {}, {}, []
        for row in self.trace.splitlines():
            if row == "mark":
                keys = [key for key in history if frames.get(history[key][0][0].function, "none") == key[1]]
                yield dict(leaf for key in keys for leaf in self.leaves(key[0], history[key], stored, memory))
                continue
            number, data = int(row[:4]), bytes.fromhex(row[5:])
            kind, *about = self.events[number]
            if kind == "memory":
                memory[number] = data
            elif kind == "operand":
                operands.append(self.number_in(data, about[1]))
            elif kind == "awaited":
                operands.append(awaited.setdefault(about[0], []))
            elif kind == "late":
                awaited.pop(about[0], []).extend(self.number_in(data, about[1]))
            elif kind == "store":
                stored.add(about[0])
            elif kind == "record":
                history.setdefault(about[0].key, []).append((about[0], operands))
                operands = []
            else:
                location = about[0]
                while location:
                    frames[self.function_of(location)] = self.field(location, "inlinedAt")
                    location = self.field(location, "inlinedAt")

    def number_in(self, data, bits):
        return int.from_bytes(data[: (bits + 7) // 8], self.order) % (1 << bits), bits

    def leaves(self, name, history, stored, memory):
        fields = {"struct record": RECORD, "struct pair": PAIR}.get(self.types[name])
        fields = {f"{name}.{field}": type for field, type in fields.items()} if fields else {name: self.types[name]}
        layout, size = [], 0
        for leaf, type in fields.items():
            width = struct.calcsize(CODES[type])
            layout.append((leaf, CODES[type], size + -size % width, width))
            size = layout[-1][2] + width
        held = [None] * ROOM
        for record, operands in history:
            start, bits = record.fragment or (0, 8 * size)
            held[start // 8 : (start + bits + 7) // 8] = self.bytes_of(record, operands, start, bits, stored, memory)
        for leaf, code, at, width in layout:
            if None not in held[at : at + width]:
                yield leaf, struct.unpack("<>"[self.order == "big"] + code, bytes(held[at : at + width]))[0]

    def bytes_of(self, record, operands, start, bits, stored, memory):
        """An assignment is in memory only if its store has run."""
        size = (start % 8 + bits + 7) // 8
        if start % 8 or bits % 8:
            return [None] * size
        if record.home >= 0 and (record.kind != "assign" or record.assignment in stored):
            return memory[record.home][:size]
        if not operands or not all(operands):
            return [None] * size
        return (evaluate(record.words, operands) % (1 << bits)).to_bytes(size, self.order)
