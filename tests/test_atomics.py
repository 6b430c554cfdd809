"""The atomics matrix: operation x width x ordering x extension attribute, on every lane of a doubleword.

Operands arrive with junk above their width unless an attribute forbids it, and the neighbouring bytes are compared
too. programs/threads.c has the contending threads.
"""

import itertools
import random

import pytest

from tests.generators.values import signed, wrap
from tests.harness.table import Table

UPDATES = {
    "xchg": lambda old, x, bits: x,
    "add": lambda old, x, bits: old + x,
    "sub": lambda old, x, bits: old - x,
    "and": lambda old, x, bits: old & x,
    "or": lambda old, x, bits: old | x,
    "xor": lambda old, x, bits: old ^ x,
    "nand": lambda old, x, bits: ~(old & x),
    "min": lambda old, x, bits: min(signed(old, bits), signed(x, bits)),
    "max": lambda old, x, bits: max(signed(old, bits), signed(x, bits)),
    "umin": lambda old, x, bits: min(old, x),
    "umax": lambda old, x, bits: max(old, x),
}
EXTENDED_UPDATES = {
    "uinc_wrap": lambda old, x, bits: 0 if old >= x else old + 1,
    "udec_wrap": lambda old, x, bits: x if old == 0 or old > x else old - 1,
    "usub_cond": lambda old, x, bits: old - x if old >= x else old,
    "usub_sat": lambda old, x, bits: max(old - x, 0),
}
GROUPS = {"basic": [*UPDATES, "load", "store", "cmpxchg", "cmpxchg weak"], "extended": list(EXTENDED_UPDATES)}
ATTRIBUTES = ["", "signext", "zeroext"]
# The buffer: the doubleword under test between two others, then the operands and the results.
CELL, LANE, OPERAND, EXPECTED, OLD, SWAPPED = 8, 24, 32, 40, 48, 56


def orderings(operation):
    every = ["monotonic", "acquire", "release", "acq_rel", "seq_cst"]
    if operation.startswith("cmpxchg"):
        return [f"{success} {failure}" for success in every for failure in ("monotonic", "acquire", "seq_cst")]
    if operation in ("load", "store"):
        return ["unordered", "monotonic", "acquire" if operation == "load" else "release", "seq_cst"]
    return every


def atomic_body(operation, type, ordering, align):
    """Leaves the result in %old; a compare-exchange also stores its flag through %flag."""
    if operation == "load":
        return [f"%old = load atomic {type}, ptr %cell {ordering}, {align}"]
    if operation == "store":
        return [f"store atomic {type} %x, ptr %cell {ordering}, {align}", f"%old = add {type} %x, 0"]
    if not operation.startswith("cmpxchg"):
        return [f"%old = atomicrmw {operation} ptr %cell, {type} %x {ordering}, {align}"]
    # A weak one may fail although the values match, and is then tried again.
    retry = [
        f"%matched = icmp eq {type} %old, %expected",
        "%spurious = xor i1 %matched, %swapped",
        "br i1 %spurious, label %try, label %done",
    ]
    return [
        "br label %try",
        "try:",
        f"%pair = {operation} ptr %cell, {type} %expected, {type} %x {ordering}, {align}",
        f"%old = extractvalue {{ {type}, i1 }} %pair, 0",
        f"%swapped = extractvalue {{ {type}, i1 }} %pair, 1",
        *(retry if "weak" in operation else ["br label %done"]),
        "done:",
        "%word = zext i1 %swapped to i64",
        "store i64 %word, ptr %flag",
    ]


def caller_body(callee, type, attribute):
    fields = {"lane": LANE, "x": OPERAND, "expected": EXPECTED, "old": OLD, "flag": SWAPPED}
    narrow = "bitcast" if type == "i64" else "trunc"
    widen = "bitcast" if type == "i64" else "sext" if attribute == "signext" else "zext"
    return [
        *(f"%{name}.at = getelementptr i8, ptr %p, i32 {offset}" for name, offset in fields.items()),
        *(f"%{name}.wide = load volatile i64, ptr %{name}.at" for name in ("lane", "x", "expected")),
        *(f"%{name} = {narrow} i64 %{name}.wide to {type}" for name in ("x", "expected")),
        "%cell = getelementptr i8, ptr %p, i64 %lane.wide",
        f"%old = call {attribute} {type} {callee}"
        f"(ptr %cell, {type} {attribute} %x, {type} {attribute} %expected, ptr %flag.at)",
        f"%old.wide = {widen} {type} %old to i64",
        "store i64 %old.wide, ptr %old.at",
    ]


def rows(rng, operation, bits, attribute, byteorder):
    size, top = bits // 8, 1 << (bits - 1)
    for at, _ in itertools.product(range(CELL, CELL + 8, size), range(3 * size + 3)):
        pool = [0, 1, top - 1, top, top + 1, 2 * top - 1, *(rng.getrandbits(bits) for _ in range(4))]
        old, x = rng.choice(pool), rng.choice(pool)
        expected = rng.choice([old, old, old ^ top, old ^ 1, rng.getrandbits(bits)])
        before = bytearray(rng.randbytes(64))
        before[at : at + size] = old.to_bytes(size, byteorder)
        before[LANE : LANE + 8] = at.to_bytes(8, byteorder)
        for field, value in [(OPERAND, x), (EXPECTED, expected)]:
            before[field : field + 8] = (value | rng.getrandbits(64 - bits) << bits).to_bytes(8, byteorder)
        after, result = before.copy(), x if operation == "store" else old
        if operation.startswith("cmpxchg"):
            new = x if old == expected else old
            after[SWAPPED : SWAPPED + 8] = int(old == expected).to_bytes(8, byteorder)
        elif operation in ("load", "store"):
            new = result
        else:
            new = (UPDATES | EXTENDED_UPDATES)[operation](old, x, bits)
        after[at : at + size] = wrap(new, bits).to_bytes(size, byteorder)
        result = signed(result, bits) if attribute == "signext" else result
        after[OLD : OLD + 8] = wrap(result, 64).to_bytes(8, byteorder)
        yield f"byte {at} holds {old:#x}, operand {x:#x}, expected {expected:#x}", before, after


def add_cell(table, rng, operation, bits, ordering, attribute, byteorder):
    type, callee = f"i{bits}", f"@atomic{len(table.names)}"
    parameters = f"ptr %cell, {type} {attribute} %x, {type} {attribute} %expected, ptr %flag"
    body = "\n  ".join([*atomic_body(operation, type, ordering, f"align {bits // 8}"), f"ret {type} %old"])
    table.add(
        f"{operation} {type} {ordering} {attribute}".strip(),
        caller_body(callee, type, attribute),
        rows(rng, operation, bits, attribute, byteorder),
        helpers=f"define {attribute} {type} {callee}({parameters}) noinline {{\n  {body}\n}}\n",
    )


@pytest.mark.both_levels
@pytest.mark.cases(choose=lambda machine, sweep: GROUPS)
def test_matrix(build, case, sweep):
    """Without --sweep, each cell takes one ordering, and an attribute is left out where it matters least."""
    machine, table = build.machine, Table()
    rng = random.Random(f"{machine}{build.level}")
    for operation, bits in itertools.product(GROUPS[case], (8, 16, 32, 64)):
        compares = operation in ("min", "max", "umin", "umax", "cmpxchg")
        attributes = ATTRIBUTES if sweep or compares else [rng.choice(["", *ATTRIBUTES])]
        for attribute in attributes if bits < machine.bits else [""]:
            for ordering in orderings(operation) if sweep else [rng.choice(orderings(operation))]:
                add_cell(table, rng, operation, bits, ordering, attribute, machine.byteorder)
    table.check(build)
