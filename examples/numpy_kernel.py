"""Compiles a formula over NumPy arrays to one loop, with no temporary arrays: python numpy_kernel.py"""

import ast
import itertools
import struct

import numpy

import backsaw

OPERATORS = {ast.Add: "fadd", ast.Sub: "fsub", ast.Mult: "fmul", ast.Div: "fdiv"}
FUNCTIONS = ["sqrt", "exp", "log", "sin", "cos", "fabs"]
LOOP = """
define void @kernel(i64 %.count, ptr %.out, {parameters}) {{
.entry:
  %.is_empty = icmp eq i64 %.count, 0
  br i1 %.is_empty, label %.done, label %.loop
.loop:
  %.i = phi i64 [0, %.entry], [%.next, %.loop]
  {body}
  %.place = getelementptr double, ptr %.out, i64 %.i
  store double {result}, ptr %.place
  %.next = add i64 %.i, 1
  %.is_last = icmp eq i64 %.next, %.count
  br i1 %.is_last, label %.done, label %.loop
.done:
  ret void
}}
"""


def kernel(formula, *names):
    numbers, body = itertools.count(), []

    def assign(instruction):
        body.append(f"{(name := f'%.{next(numbers)}')} = {instruction}")
        return name

    def evaluate(node):
        match node:
            case ast.Constant(number):
                return "0x" + struct.pack(">d", number).hex()
            case ast.Name(name):
                return assign(f"load double, ptr {assign(f'getelementptr double, ptr %{name}, i64 %.i')}")
            case ast.BinOp(left, operator, right) if type(operator) in OPERATORS:
                return assign(f"{OPERATORS[type(operator)]} double {evaluate(left)}, {evaluate(right)}")
            case ast.Call(ast.Name(name), [argument]) if name in FUNCTIONS:
                return assign(f"call double @llvm.{name}.f64(double {evaluate(argument)})")
        raise ValueError(f"cannot compile {ast.unparse(node)}")

    result = evaluate(ast.parse(formula, mode="eval").body)
    ir = LOOP.format(parameters=", ".join(f"ptr %{name}" for name in names), body="\n".join(body), result=result)
    loop = backsaw.jit(ir + "".join(f"declare double @llvm.{name}.f64(double)\n" for name in FUNCTIONS))["kernel"]

    def run(*arrays):
        """The loop sees only addresses, so the arrays must have its type and one shape."""
        arrays = [numpy.ascontiguousarray(array, numpy.float64) for array in numpy.broadcast_arrays(*arrays)]
        out = numpy.empty_like(arrays[0])
        loop(out.size, out, *arrays)
        return out

    return run


if __name__ == "__main__":
    x, y = numpy.random.default_rng(1).random((2, 1_000_000))
    distance = kernel("sqrt((x - 0.5) * (x - 0.5) + (y - 0.5) * (y - 0.5))", "x", "y")(x, y)
    print("agrees with NumPy:", numpy.allclose(distance, numpy.hypot(x - 0.5, y - 0.5)))
    print(f"pi is about {4 * numpy.mean(distance < 0.5):.2f}")
