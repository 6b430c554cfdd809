"""What the legalizer must handle, with its meaning in Python. No row reaches poison or undefined behaviour.

Each entry of OPERATIONS takes a `Function` and an integer type, which may be a vector, and gives the value to check.
"""

import math
import operator
from functools import partial, reduce

from tests.generators.function import ROWS, Value
from tests.generators.values import Type, from_float, join, limits, saturate, signed, split, to_float, wrap

ARITHMETIC = {"add": operator.add, "sub": operator.sub, "mul": operator.mul}
BITWISE = {"and": operator.and_, "or": operator.or_, "xor": operator.xor}
ORDER = {"lt": operator.lt, "le": operator.le, "gt": operator.gt, "ge": operator.ge}
EQUALITY = {"eq": operator.eq, "ne": operator.ne}
OPERATIONS = {}


def operation(*names):
    def register(build):
        OPERATIONS.update({name: partial(build, name) for name in names})
        return build

    return register


def reader(name, bits):
    """How an operation whose name begins with s (or not) reads a lane."""
    return (lambda x: signed(x, bits)) if name[0] == "s" else (lambda x: x)


def intrinsic(name, result, *arguments, overloads=None):
    suffixes = "".join(f".{type.suffix}" for type in overloads or [arguments[0].type])
    return f"call {result} @llvm.{name}{suffixes}({', '.join(map(str, arguments))})"


def lanes_of(*values):
    return zip(*([x for row in value.rows for x in row] for value in values), strict=True)


def source(f, type):
    """An operand that is sometimes a computed value, so that one operation's artefacts meet the next one's."""
    if f.rng.random() < 0.75:
        return f.operand(type, constant=0.08)
    return OPERATIONS[f.rng.choice(["add", "sub", "xor", "and", "shl", "lshr", "ashr", "resize"])](f, type)


def near(f, value):
    """An operand that often equals `value`, or differs from it in one bit."""
    if f.rng.random() < 0.4:
        return f.operand(value.type, constant=0.6)
    type, rng = value.type, f.rng
    rows = [[rng.choice([x, x ^ 1 << rng.randrange(type.bits), f.draw(type)]) for x in row] for row in value.rows]
    return f.load(type, rows)


def amount(f, type):
    choices = [n for n in (0, 1, 8, 31, 32, 33, 63, 64, 65, 128, type.bits - 1) if n < type.bits]
    return f.operand(type, lambda: f.rng.choice([f.rng.choice(choices), f.rng.randrange(type.bits)]), constant=0.4)


def other_width(f, type):
    return f.rng.choice([1, 8, 16, 32, 64, f.rng.randint(1, 70), f.rng.randint(1, min(4096, 2 * type.bits))])


def float_type(f, type):
    return Type(f.rng.choice([32, 64]), type.lanes, is_float=True)


# Integers


@operation(*ARITHMETIC, *BITWISE)
def binary(name, f, type):
    a, b, meaning = source(f, type), f.operand(type), (ARITHMETIC | BITWISE)[name]
    flags = ""
    for flag, read in [("nuw", reader("u", type.bits)), ("nsw", reader("s", type.bits))] * (name in ARITHMETIC):
        low, high = limits(type.bits, flag == "nsw")
        if all(low <= meaning(read(x), read(y)) <= high for x, y in lanes_of(a, b)):
            flags += f" {flag}"
    return f.compute(f"{name}{flags} {a}, {b.name}", type, meaning, a, b)


@operation("add nsw", "sub nsw", "add nuw", "mul nsw")
def without_wrapping(name, f, type):
    half = (type.bits - 1) // 2 if name == "mul nsw" else max(type.bits - 2, 0)
    signs = [1] if name == "add nuw" else [1, -1]
    a, b = (f.operand(type, lambda: wrap(f.rng.choice(signs) * f.rng.getrandbits(half), type.bits)) for _ in "ab")
    return f.compute(f"{name} {a}, {b.name}", type, ARITHMETIC[name[:3]], a, b)


@operation("shl", "lshr", "ashr")
def shift(name, f, type):
    a, b, read = source(f, type), amount(f, type), reader("s" if name == "ashr" else "u", type.bits)
    return f.compute(f"{name} {a}, {b.name}", type, lambda x, n: x << n if name == "shl" else read(x) >> n, a, b)


@operation("udiv", "urem", "sdiv", "srem")
def divide(name, f, type):
    read, ones = reader(name, type.bits), wrap(-1, type.bits)
    b = f.operand(type, lambda: f.draw(type) or 1, constant=0.4)
    overflows = (1 << (type.bits - 1), ones) if name[0] == "s" else None
    a = f.load(type, [[0 if ((x := f.draw(type)), y) == overflows else x for y in row] for row in b.rows])

    def meaning(x, y):
        x, y = read(x), read(y)
        quotient = abs(x) // abs(y) * (1 if (x < 0) == (y < 0) else -1)
        return quotient if name[1:] == "div" else x - quotient * y

    return f.compute(f"{name} {a}, {b.name}", type, meaning, a, b)


@operation("icmp equality", "icmp signed", "icmp unsigned")
def compare(name, f, type):
    sign = {"icmp equality": "", "icmp signed": "s", "icmp unsigned": "u"}[name]
    predicate, meaning = f.rng.choice(list((ORDER if sign else EQUALITY).items()))
    read, a = reader(sign or "u", type.bits), source(f, type)
    b = near(f, a)
    instruction = f"icmp {sign}{predicate} {a}, {b.name}"
    return f.compute(instruction, type.of_integers(1), lambda x, y: meaning(read(x), read(y)), a, b)


def condition(f, type):
    if f.rng.random() < 0.4:
        return f.operand(type.of_integers(1), constant=0)
    return compare(f.rng.choice(["icmp equality", "icmp signed", "icmp unsigned"]), f, type)


@operation("resize")
def resize(_, f, type):
    a = source(f, type.of_integers(other_width(f, type)))
    if a.type.bits > type.bits:
        return f.compute(f"trunc {a} to {type}", type, lambda x: x, a)
    return a if a.type == type else f.extend(a, type.bits, f.rng.random() < 0.5)


@operation(*(f"{sign}{name}.with.overflow" for sign in "su" for name in ARITHMETIC))
def with_overflow(name, f, type):
    a, b, read, flag = source(f, type), f.operand(type), reader(name, type.bits), type.of_integers(1)
    pair = f"{{ {type}, {flag} }}"
    both = f"{pair} {f.emit(intrinsic(name, pair, a, b))}"
    low, high = limits(type.bits, name[0] == "s")

    def exact(x, y):
        return ARITHMETIC[name[1:4]](read(x), read(y))

    f.observe(f.compute(f"extractvalue {both}, 0", type, exact, a, b))
    return f.compute(f"extractvalue {both}, 1", flag, lambda x, y: not low <= exact(x, y) <= high, a, b)


@operation(*(f"{sign}{name}.sat" for sign in "su" for name in ("add", "sub", "shl")))
def saturating(name, f, type):
    a, read = source(f, type), reader(name, type.bits)
    b = amount(f, type) if "shl" in name else f.operand(type)

    def meaning(x, y):
        exact = read(x) << y if "shl" in name else ARITHMETIC[name[1:4]](read(x), read(y))
        return saturate(exact, type.bits, name[0] == "s")

    return f.compute(intrinsic(name, type, a, b), type, meaning, a, b)


@operation("smin", "smax", "umin", "umax")
def extreme(name, f, type):
    a, pick = source(f, type), partial(min if "min" in name else max, key=reader(name, type.bits))
    b = near(f, a)
    return f.compute(intrinsic(name, type, a, b), type, pick, a, b)


@operation("scmp", "ucmp")
def three_way(name, f, type):
    a, read, result = source(f, type), reader(name, type.bits), type.of_integers(f.rng.choice([2, 8, 32, 65]))
    b = near(f, a)
    call = intrinsic(name, result, a, b, overloads=[result, type])
    return f.compute(call, result, lambda x, y: (read(x) > read(y)) - (read(x) < read(y)), a, b)


@operation("abs", "ctpop", "ctlz", "cttz", "bitreverse", "bswap")
def unary(name, f, type):
    bits = -(-type.bits // 16) * 16 if name == "bswap" else type.bits
    a = source(f, type.of_integers(bits))
    meaning = {
        "abs": lambda x: abs(signed(x, bits)),
        "ctpop": int.bit_count,
        "ctlz": lambda x: bits - x.bit_length(),
        "cttz": lambda x: (x & -x).bit_length() - 1 if x else bits,
        "bitreverse": lambda x: int(f"{x:0{bits}b}"[::-1], 2),
        "bswap": lambda x: int.from_bytes(x.to_bytes(bits // 8, "little"), "big"),
    }[name]
    poisonous = 1 << (bits - 1) if name == "abs" else 0
    flag = [f"i1 {int((poisonous,) not in lanes_of(a))}"] * (name in ("abs", "ctlz", "cttz"))
    return f.compute(intrinsic(name, a.type, a, *flag), a.type, meaning, a)


@operation("fshl", "fshr")
def funnel(name, f, type):
    a, bits = source(f, type), type.bits
    b, c = a if f.rng.random() < 0.4 else f.operand(type), f.operand(type, constant=0.4)

    def meaning(x, y, n):
        return (x << bits | y) >> (bits - n % bits if name == "fshl" else n % bits)

    return f.compute(intrinsic(name, type, a, b, c), type, meaning, a, b, c)


# Data movement


def choice(name, test, a, b):
    return Value(name, a.type, [x if taken else y for (taken,), x, y in zip(test.rows, a.rows, b.rows, strict=True)])


@operation("select")
def select(_, f, type):
    test = condition(f, type if f.rng.random() < 0.6 else type.lane)
    type = type if f.rng.random() < 0.8 else float_type(f, type)
    a, b = f.operand(type), f.operand(type)
    if test.type.lanes:
        return f.compute(f"select {test}, {a}, {b}", type, lambda taken, x, y: x if taken else y, test, a, b)
    return choice(f.emit(f"select {test}, {a}, {b}"), test, a, b)


@operation("phi")
def phi(_, f, type):
    test, b, head = condition(f, type.lane), f.operand(type), f.block
    side, end = f.fresh("side"), f.fresh("end")
    f.lines.append(f"br {test}, label %{side}, label %{end}")
    f.start(side)
    a = source(f, type)
    f.lines.append(f"br label %{end}")
    f.start(end)
    return choice(f.emit(f"phi {type} [ {a.name}, %{side} ], [ {b.name}, %{head} ]"), test, a, b)


@operation("loop")
def loop(_, f, type):
    """Runs `a, b = b, a + b`, whose phis read each other."""
    a, b, head = source(f, type), f.operand(type), f.block
    trips = f.operand(Type(8), lambda: f.rng.randint(1, 5))
    body, end = f.fresh("loop"), f.fresh("end")
    f.lines.append(f"br label %{body}")
    f.start(body)
    f.lines += [
        f"%b = phi {type} [ {b.name}, %{head} ], [ %sum, %{body} ]",
        f"%a = phi {type} [ {a.name}, %{head} ], [ %b, %{body} ]",
        f"%left = phi i8 [ {trips.name}, %{head} ], [ %fewer, %{body} ]",
        f"%sum = add {type} %a, %b",
        "%fewer = sub i8 %left, 1",
        "%more = icmp ne i8 %fewer, 0",
        f"br i1 %more, label %{body}, label %{end}",
    ]
    f.start(end)

    def meaning(x, y, count):
        return meaning(y, x + y, count - 1) if count > 1 else x

    counts = Value("", type, [row * type.count for row in trips.rows])
    return f.compute(f"freeze {type} %a", type, meaning, a, b, counts)


@operation("call", "call returning a pair")
def call(name, f, type):
    others = [type, type, type.lane, Type(32), Type(64), Type(other_width(f, type)), float_type(f, type)]
    arguments = [f.operand(f.rng.choice(others)) for _ in range(f.rng.randrange(6))]
    arguments.insert(f.rng.randint(0, len(arguments)), source(f, type))
    parameters = ", ".join(f"{argument.type} %a{i}" for i, argument in enumerate(arguments))
    i, j = (f.rng.randrange(len(arguments)) for _ in "ij")
    a, b = arguments[i], arguments[j]
    result, body = a.type, f"ret {a.type} %a{i}"
    if name != "call":
        result = f"{{ {a.type}, {b.type} }}"
        body = f"%x = insertvalue {result} undef, {a.type} %a{i}, 0\n  %y = insertvalue {result} %x, {b.type} %a{j}, 1"
        body += f"\n  ret {result} %y"
    f.helpers += f"define {result} @{f.name}({parameters}) noinline {{\n  {body}\n}}\n"
    returned = f.emit(f"call {result} @{f.name}({', '.join(map(str, arguments))})")
    if name == "call":
        return Value(returned, a.type, a.rows)
    f.observe(Value(f.emit(f"extractvalue {result} {returned}, 0"), a.type, a.rows))
    return Value(f.emit(f"extractvalue {result} {returned}, 1"), b.type, b.rows)


@operation("store and load")
def round_trip(_, f, type):
    """The padding bits of the last byte are unspecified, so the slot is cleared afterwards."""
    a, size = source(f, type), -(-type.bits * type.count // 8)
    pointer, align = f.reserve([f.rng.randbytes(size)] * ROWS, [bytes(size)] * ROWS)
    f.lines.append(f"store volatile {a}, ptr {pointer}, {align}")
    loaded = f.emit(f"load volatile {type}, ptr {pointer}, {align}")
    f.lines.append(f"call void @llvm.memset.p0.i32(ptr {align} {pointer}, i8 0, i32 {size}, i1 false)")
    return Value(loaded, type, a.rows)


@operation("bitcast")
def bitcast(_, f, type):
    if f.rng.random() < 0.2:
        type = float_type(f, type)
    a, total, order = f.operand(type, constant=0.1), type.bits * type.count, f.machine.byteorder
    lanes = f.rng.choice([n for n in range(33) if n != type.lanes and total % (n or 1) == 0])
    result = Type(total // (lanes or 1), lanes)
    rows = [split(join(row, type.bits, order), result.bits, result.count, order) for row in a.rows]
    return Value(f.emit(f"bitcast {a} to {result}"), result, rows)


# Floats


@operation("sitofp", "uitofp")
def integer_to_float(name, f, type):
    a, result, read = source(f, type), float_type(f, type), reader(name, type.bits)
    return f.compute(f"{name} {a} to {result}", result, lambda x: from_float(read(x), result.bits), a)


@operation("fptosi", "fptoui", "fptosi.sat", "fptoui.sat")
def float_to_integer(name, f, type):
    floats, saturates = float_type(f, type), name.endswith(".sat")
    read, (low, high) = reader(name[4], type.bits), limits(type.bits, name[4] == "s")

    def draw():
        x = to_float(from_float(read(f.draw(type)), floats.bits), floats.bits) + f.rng.choice([0, 0.5, -0.75])
        x = f.rng.choice([from_float(x, floats.bits)] * 3 + [f.draw(floats)])
        return x if saturates or low - 1 < to_float(x, floats.bits) < high + 1 else draw()

    a = f.operand(floats, draw, constant=0.05)
    instruction = intrinsic(name, type, a, overloads=[type, floats]) if saturates else f"{name} {a} to {type}"
    return f.compute(instruction, type, lambda x: max(low, min(high, to_float(x, floats.bits))), a)


@operation("fadd", "fsub", "fmul", "fdiv", "copysign")
def float_binary(name, f, type):
    type = float_type(f, type)
    exact = {**ARITHMETIC, "div": operator.truediv, "opysign": math.copysign}[name[1:]]

    def finite():
        return x if 0 < abs(to_float(x := f.draw(type), type.bits)) < math.inf else finite()

    def meaning(x, y):
        return from_float(exact(to_float(x, type.bits), to_float(y, type.bits)), type.bits)

    a, b = f.operand(type, constant=0.1), f.operand(type, finite)
    return f.compute(
        intrinsic(name, type, a, b) if name == "copysign" else f"{name} {a}, {b.name}", type, meaning, a, b
    )


@operation("fneg", "fabs", "change precision")
def float_unary(name, f, type):
    type = float_type(f, type)
    a, sign = f.operand(type, constant=0.05), 1 << (type.bits - 1)
    if name == "fneg":
        return f.compute(f"fneg {a}", type, lambda x: x ^ sign, a)
    if name == "fabs":
        return f.compute(intrinsic(name, type, a), type, lambda x: x & ~sign, a)
    result = Type(96 - type.bits, type.lanes, is_float=True)
    instruction = f"{'fpext' if type.bits == 32 else 'fptrunc'} {a} to {result}"
    return f.compute(instruction, result, lambda x: from_float(to_float(x, type.bits), result.bits), a)


@operation("fcmp")
def float_compare(_, f, type):
    type = float_type(f, type)
    pool = [f.draw(type), f.draw(type), f.draw(type), from_float(math.nan, type.bits)]
    a, b = (f.operand(type, lambda: f.rng.choice(pool), constant=0.15) for _ in "ab")
    relations = {**ORDER, **EQUALITY}
    predicate = f.rng.choice(["ord", "uno", *(kind + name for kind in "ou" for name in relations)])

    def meaning(x, y):
        x, y = to_float(x, type.bits), to_float(y, type.bits)
        if math.isnan(x) or math.isnan(y):
            return predicate[0] == "u"
        return relations[predicate[1:]](x, y) if predicate[1:] in relations else predicate == "ord"

    return f.compute(f"fcmp {predicate} {a}, {b.name}", type.of_integers(1), meaning, a, b)


# Vectors


def vector(f, type):
    return type if type.lanes else Type(min(type.bits, 130), f.rng.randint(1, 9))


def any_vector(f, type):
    type = vector(f, type)
    return f.operand(float_type(f, type), constant=0.1) if f.rng.random() < 0.2 else source(f, type)


def index(f, type):
    return f.operand(Type(f.rng.choice([8, 32, 64])), lambda: f.rng.randrange(type.lanes), constant=0.3)


@operation("extractelement")
def extract(_, f, type):
    a = any_vector(f, type)
    at = index(f, a.type)
    rows = [[row[i]] for row, (i,) in zip(a.rows, at.rows, strict=True)]
    return Value(f.emit(f"extractelement {a}, {at}"), a.type.lane, rows)


@operation("insertelement")
def insert(_, f, type):
    a = any_vector(f, type)
    lane, at = f.operand(a.type.lane), index(f, a.type)
    rows = [row[:i] + new + row[i + 1 :] for row, new, (i,) in zip(a.rows, lane.rows, at.rows, strict=True)]
    return Value(f.emit(f"insertelement {a}, {lane}, {at}"), a.type, rows)


@operation("shufflevector")
def shuffle(_, f, type):
    a = any_vector(f, type)
    b = f.operand(a.type) if f.rng.random() < 0.7 else Value("poison", a.type, [[]] * ROWS)
    picks = [f.rng.randrange(len(a.rows[0] + b.rows[0])) for _ in range(f.rng.randint(1, a.type.lanes + 3))]
    mask, result = Type(32, len(picks)), Type(a.type.bits, len(picks), a.type.is_float)
    rows = [[(x + y)[i] for i in picks] for x, y in zip(a.rows, b.rows, strict=True)]
    return Value(f.emit(f"shufflevector {a}, {b}, {mask} {mask.literal(picks)}"), result, rows)


@operation(*(f"vector.reduce.{name}" for name in ("add", "mul", *BITWISE, "smin", "smax", "umin", "umax")))
def reduction(name, f, type):
    a, kind = source(f, vector(f, type)), name.rpartition(".")[2]
    step = (ARITHMETIC | BITWISE).get(kind) or partial(min if "min" in kind else max, key=reader(kind, a.type.bits))
    rows = [[wrap(reduce(step, row), a.type.bits)] for row in a.rows]
    return Value(f.emit(intrinsic(name, a.type.lane, a)), a.type.lane, rows)


@operation("masked.load", "masked.store")
def masked(name, f, type):
    type = Type(f.rng.choice([8, 16, 32, 64]), vector(f, type).lanes)
    a, mask = source(f, type), f.operand(type.of_integers(1))
    memory = [[f.draw(type) for _ in row] for row in a.rows]
    chosen, rest = (memory, a.rows) if name == "masked.load" else (a.rows, memory)
    rows = zip(mask.rows, chosen, rest, strict=True)
    merged = [[x if on else y for on, x, y in zip(*row, strict=True)] for row in rows]
    pointer, align = f.reserve(f.encode(type, memory), f.encode(type, memory if name == "masked.load" else merged))
    callee, address = f"@llvm.{name}.{type.suffix}.p0", f"ptr {align} {pointer}"
    if name == "masked.load":
        return Value(f.emit(f"call {type} {callee}({address}, {mask}, {a})"), type, merged)
    f.lines.append(f"call void {callee}({a}, {address}, {mask})")
    return a
