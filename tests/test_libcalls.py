"""The memory and math intrinsics, in line and through the runtime."""

import math
import random
import struct

import pytest

from tests.harness.table import Table

ROOM = 512
MATH = {
    "floor": math.floor,
    "ceil": math.ceil,
    "trunc": math.trunc,
    "roundeven": round,
    "rint": round,
    "round": lambda x: math.trunc(x + math.copysign(0.5, x)),
    "sqrt": math.sqrt,
}


def test_memory_intrinsics(build):
    rng, table = random.Random(build.machine.name), Table()
    for name in ["memcpy", "memmove", "memset", "memcpy.inline", "memset.inline"]:
        for size in [0, 1, 3, 7, 12, rng.randint(13, 40), rng.randint(41, 200)]:
            align = rng.choice([1, 2, 4, 8])
            source = 208 + align
            start = source + align * rng.choice([-1, 1, 3]) if name == "memmove" else align
            before = bytearray(rng.randbytes(ROOM))
            before[-4:] = size.to_bytes(4, build.machine.byteorder)
            after = before.copy()
            after[start : start + size] = before[:1] * size if "set" in name else before[source : source + size]
            second, suffix = ("i8 %byte", "") if "set" in name else (f"ptr align {align} %from", ".p0")
            for count in [size, "%size"]:
                body = [
                    f"%to = getelementptr i8, ptr %p, i32 {start}",
                    f"%from = getelementptr i8, ptr %p, i32 {source}",
                    f"%end = getelementptr i8, ptr %p, i32 {ROOM - 4}",
                    "%size = load i32, ptr %end",
                    "%byte = load i8, ptr %p",
                    f"call void @llvm.{name}.p0{suffix}.i32(ptr align {align} %to, {second}, i32 {count}, i1 false)",
                ]
                table.add(f"{name} of {count}", body, [(f"{size} bytes, align {align}", before, after)])
    table.check(build)


def math_cases(type, suffix, x):
    """Each gives %r from %x, as a double or an integer, with its value."""

    def call(name, result=type, rest="", overloads=f".{suffix}"):
        return f"%r = call {result} @llvm.{name}{overloads}({type} %x{rest})"

    for name, meaning in MATH.items():
        yield [call(name)], type, meaning(x)
    yield [f"%r = frem {type} %x, 2.0"], type, math.fmod(x, 2)
    yield [call("fma", rest=f", {type} %x, {type} 1.0")], type, x * x + 1
    yield [call("powi", rest=", i32 2", overloads=f".{suffix}.i32")], type, x * x
    yield [call("ldexp", rest=", i32 -3", overloads=f".{suffix}.i32")], type, x / 8
    yield [call("lround", "i32", overloads=f".i32.{suffix}")], "i32", MATH["round"](x)
    yield [call("llrint", "i64", overloads=f".i64.{suffix}")], "i64", round(x)
    for name, second, overloads, values in [("frexp", "i32", ".i32", math.frexp(x)), ("modf", type, "", math.modf(x))]:
        pair = f"{{ {type}, {second} }}"
        for index, result in enumerate([type, second]):
            both = call(name, pair, overloads=f".{suffix}{overloads}").replace("%r", "%both")
            yield [both, f"%r = extractvalue {pair} %both, {index}"], result, values[index]


@pytest.mark.cases(choose=lambda machine, sweep: [""] * (machine.supports("libc") and (machine.main or sweep)))
def test_math_intrinsics(build):
    table, x = Table(), 6.25
    order = "<" if build.machine.byteorder == "little" else ">"
    for type, suffix in [("half", "f16"), ("float", "f32"), ("double", "f64")]:
        for lines, result, wanted in math_cases(type, suffix, x):
            first = f"%x = {'bitcast' if type == 'double' else 'fptrunc'} double %given to {type}"
            back = "bitcast" if result == "double" else "sitofp" if result[0] == "i" else "fpext"
            body = ["%given = load double, ptr %p", first, *lines, f"%out = {back} {result} %r to double"]
            row = ("", struct.pack(f"{order}d", x), struct.pack(f"{order}d", wanted))
            table.add(lines[0], [*body, "store double %out, ptr %p"], [row])
    table.check(build)
