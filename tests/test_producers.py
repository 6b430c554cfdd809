"""IR from front ends other than the newest clang."""

import sys

import pytest
from llvmlite import ir

from backsaw.targets.platforms import platform_for
from tests.harness.build import PROGRAMS, RUNTIME

ZIG = """
const std = @import("std");

const Shape = union(enum) { circle: f32, box: struct { w: u24, h: u24 }, none };

fn area(shape: Shape) error{Empty}!u64 {
    return switch (shape) {
        .circle => |r| @intFromFloat(r * r * 3.0),
        .box => |b| @as(u48, b.w) * b.h,
        .none => error.Empty,
    };
}

export var seed: u32 = 7;

export fn main() c_int {
    var numbers: [40]u32 = undefined;
    for (&numbers, 0..) |*n, i| n.* = (seed *% @as(u32, @intCast(i))) % 41;
    std.mem.sort(u32, &numbers, {}, std.sort.desc(u32));
    const shapes = [_]Shape{ .{ .circle = @floatFromInt(seed) }, .{ .box = .{ .w = @intCast(seed), .h = 9 } }, .none };
    var total: u64 = 0;
    for (shapes) |shape| total += area(shape) catch 1000;
    var buffer: [80]u8 = undefined;
    const big = @as(u128, seed) << 100;
    const text = std.fmt.bufPrint(&buffer, "{d} {d} {x}", .{ numbers[0], total, big / 3 }) catch return 2;
    return if (std.mem.eql(u8, text, "40 1210 25555555555555555555555555")) 0 else 1;
}
"""


def one_of_each(machine, sweep):
    return [""] if machine.name in ("riscv64", "mips", "powerpc64le", "arm") else []


@pytest.mark.cases(choose=one_of_each)
def test_llvmlite(build):
    """Its builder writes typed pointers, quotes every name, and names no target."""
    module, word, real = ir.Module("made by llvmlite"), ir.IntType(32), ir.DoubleType()
    table = ir.GlobalVariable(module, ir.ArrayType(real, 4), "the table")
    table.initializer = ir.Constant(table.value_type, [1.5, 2.5, 4.0, 8.0])
    total = ir.Function(module, ir.FunctionType(real, [real.as_pointer(), word]), "total")
    entry, loop, done = (total.append_basic_block(name) for name in ("entry", "loop", "done"))
    b = ir.IRBuilder(entry)
    b.branch(loop)
    b.position_at_end(loop)
    index, partial = b.phi(word), b.phi(real)
    more, following = b.fadd(partial, b.load(b.gep(total.args[0], [index]))), b.add(index, word(1))
    for phi, first, later in ((index, word(0), following), (partial, real(0), more)):
        phi.add_incoming(first, entry)
        phi.add_incoming(later, loop)
    b.cbranch(b.icmp_signed("<", following, total.args[1]), loop, done)
    ir.IRBuilder(done).ret(more)
    b = ir.IRBuilder(ir.Function(module, ir.FunctionType(word, []), "main").append_basic_block())
    result = b.call(total, [b.gep(table, [word(0), word(0)]), word(4)])
    root = b.call(module.declare_intrinsic("llvm.sqrt", [real]), [result])
    b.ret(b.sub(b.fptosi(root, word), word(4)))
    build.run(build.link(build.compile(build.write("made.ll", str(module)))))
    assert build.warnings == ""


@pytest.mark.cases(choose=one_of_each)
def test_zig(build):
    source, text = build.write("shapes.zig", ZIG), build.folder / "shapes.ll"
    target = platform_for(build.machine.triple).zig.split()
    flags = ["-O", "ReleaseSmall", "-fstrip", "-fPIC", "-fno-emit-bin", f"-femit-llvm-ir={text}"]
    cache = ["--cache-dir", build.folder / "cache"]
    build.step("zig", [sys.executable, "-m", "ziglang", "build-obj", source, "-target", *target, *flags, *cache], 600)
    build.run(build.link(build.compile(text)))
    assert build.warnings == ""


@pytest.mark.cases(choose=lambda machine, sweep: ["globals.c", "calls.c"] * len(one_of_each(machine, sweep)))
def test_clang_14(build, case):
    machine, text = build.machine, build.folder / "old.ll"
    flags = f"--target={machine.triple} {machine.clang} -O{build.level} -g -w -fPIE -nostdlibinc -S -emit-llvm".split()
    build.step("clang 14", ["clang-14", *flags, "-I", RUNTIME, PROGRAMS / case, "-o", text])
    assert "i8*" in text.read_text()
    build.run(build.link(build.compile(text)))
    assert build.warnings == ""
