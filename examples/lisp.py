"""A small Lisp of 64-bit integers, compiled through the library.

python lisp.py                          a prompt, which compiles and runs what is typed
python lisp.py TRIPLE PROGRAM OBJECT    compiles a program

(define (square n) (* n n))
(define (main) (if (< 1 2) (print (square 12)) 1))
"""

import contextlib
import ctypes
import itertools
import re
import sys
from pathlib import Path

import backsaw

ARITHMETIC = {"+": "add", "-": "sub", "*": "mul"}
DIVISIONS = {"/": "sdiv", "%": "srem"}
COMPARISONS = {"=": "eq", "<": "slt", ">": "sgt"}
MAIN = r"""
@format = private constant [6 x i8] c"%lld\0A\00"
declare i32 @printf(ptr, ...)
define internal i64 @lisp.print(i64 %number) {
  call i32 (ptr, ...) @printf(ptr @format, i64 %number)
  ret i64 0
}
define i32 @main() {
  %result = call i64 @lisp.main()
  %status = trunc i64 %result to i32
  ret i32 %status
}
"""


def parse(text):
    lists = [[]]
    for token in re.findall(r'[()]|[^\s()"\\]+', text):
        if token == "(":
            lists.append([])
        else:
            finished = lists.pop() if token == ")" else token
            lists[-1].append(finished)
    return lists[0]


class Function:
    def __init__(self, name, parameters, body, linkage=""):
        self.numbers, self.block, self.calls = itertools.count(), "entry", set()
        arguments = ", ".join(f'i64 %"{parameter}"' for parameter in parameters)
        self.lines = [f'define {linkage} i64 @"lisp.{name}"({arguments}) {{', "entry:"]
        results = [self.evaluate(form) for form in body]
        self.lines += [f"ret i64 {results[-1]}", "}"]

    def assign(self, instruction):
        name = f"%.{next(self.numbers)}"
        self.lines.append(f"{name} = {instruction}")
        return name

    def start(self, block):
        self.block = block
        self.lines.append(f"{block}:")

    def evaluate(self, form):
        if isinstance(form, str):
            return form if re.fullmatch(r"-?\d+", form) else f'%"{form}"'
        head, *rest = form
        if head == "if":
            return self.choose(*rest)
        values = [self.evaluate(operand) for operand in rest]
        if head in DIVISIONS:
            return self.divide(head, *values)
        if head in ARITHMETIC:
            return self.assign(f"{ARITHMETIC[head]} i64 {', '.join(values)}")
        if head in COMPARISONS:
            truth = self.assign(f"icmp {COMPARISONS[head]} i64 {', '.join(values)}")
            return self.assign(f"zext i1 {truth} to i64")
        self.calls.add((head, len(values)))
        return self.assign(f'call i64 @"lisp.{head}"({", ".join("i64 " + value for value in values)})')

    def divide(self, operator, left, right):
        """Dividing by 0 gives 0. That, or the lowest number by -1, would trap and end the prompt."""
        is_safe = self.assign(f"icmp ugt i64 {self.assign(f'add i64 {right}, 1')}, 1")
        divisor = self.assign(f"select i1 {is_safe}, i64 {right}, i64 1")
        result = self.assign(f"{DIVISIONS[operator]} i64 {left}, {divisor}")
        otherwise = self.assign(f"mul i64 {left}, {right}") if operator == "/" else 0
        return self.assign(f"select i1 {is_safe}, i64 {result}, i64 {otherwise}")

    def choose(self, condition, *branches):
        yes, no, join = (f".{next(self.numbers)}" for _ in range(3))
        test = self.assign(f"icmp ne i64 {self.evaluate(condition)}, 0")
        self.lines.append(f"br i1 {test}, label %{yes}, label %{no}")
        sources = []
        for block, form in zip([yes, no], branches, strict=True):
            self.start(block)
            sources.append(f"[{self.evaluate(form)}, %{self.block}]")
            self.lines.append(f"br label %{join}")
        self.start(join)
        return self.assign(f"phi i64 {', '.join(sources)}")


def to_ir(text):
    functions = [Function(name, parameters, body, "internal") for _, (name, *parameters), *body in parse(text)]
    return MAIN + "\n".join(line for function in functions for line in function.lines)


class Prompt:
    """Each form is a module of its own, which finds the earlier definitions in `symbols`."""

    def __init__(self):
        self.symbols = {"lisp.print": ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_int64)(lambda n: print(n) or 0)}
        self.arities = {"print": 1}

    def compile(self, name, parameters, body):
        function = Function(name, parameters, body)
        arities = {**self.arities, name: len(parameters)}
        for callee, count in function.calls:
            if arities.get(callee, count) != count:
                raise ValueError(f"{callee} takes {arities[callee]}, not {count}")
            if callee != name:
                function.lines.append(f'declare i64 @"lisp.{callee}"({", ".join(["i64"] * count)})')
        return backsaw.jit("\n".join(function.lines), symbols=self.symbols)[f"lisp.{name}"]

    def run(self, form):
        match form:
            case ["define", [name, *parameters], *body]:
                self.symbols[f"lisp.{name}"] = self.compile(name, parameters, body)
                self.arities[name] = len(parameters)
            case _:
                print(self.compile("()", [], [form])())

    def interact(self):
        text = ""
        while True:
            text += input(("... " if text else "> ") if sys.stdin.isatty() else "") + "\n"
            if text.count("(") <= text.count(")"):
                try:
                    for form in parse(text):
                        self.run(form)
                except backsaw.CompileError as error:
                    print("error:", error.message)
                except (ValueError, TypeError, IndexError) as error:
                    print("error: a malformed form:", error)
                text = ""


if __name__ == "__main__" and len(sys.argv) == 1:
    with contextlib.suppress(EOFError, KeyboardInterrupt):
        Prompt().interact()
elif __name__ == "__main__":
    triple, program, output = sys.argv[1:]
    ir = to_ir(Path(program).read_text("utf-8-sig"))
    Path(output).write_bytes(backsaw.compile(ir, triple=triple, pic=True, filetype="obj"))
