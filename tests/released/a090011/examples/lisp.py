"""A small Lisp of 64-bit integers, compiled through the library: python lisp.py TRIPLE PROGRAM OBJECT

(define (square n) (* n n))
(define (main) (if (< 1 2) (print (square 12)) 1))
"""

import itertools
import re
import sys
from pathlib import Path

import backsaw

ARITHMETIC = {"+": "add", "-": "sub", "*": "mul", "/": "sdiv", "%": "srem"}
COMPARISONS = {"=": "eq", "<": "slt", ">": "sgt"}
RUNTIME = r"""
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
    def __init__(self, name, parameters, body):
        self.numbers, self.block = itertools.count(), "entry"
        arguments = ", ".join(f'i64 %"{parameter}"' for parameter in parameters)
        self.lines = [f'define internal i64 @"lisp.{name}"({arguments}) {{', "entry:"]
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
        if head in ARITHMETIC:
            return self.assign(f"{ARITHMETIC[head]} i64 {', '.join(values)}")
        if head in COMPARISONS:
            truth = self.assign(f"icmp {COMPARISONS[head]} i64 {', '.join(values)}")
            return self.assign(f"zext i1 {truth} to i64")
        return self.assign(f'call i64 @"lisp.{head}"({", ".join("i64 " + value for value in values)})')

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
    functions = [Function(name, parameters, body) for _, (name, *parameters), *body in parse(text)]
    return RUNTIME + "\n".join(line for function in functions for line in function.lines)


if __name__ == "__main__":
    triple, program, output = sys.argv[1:]
    ir = to_ir(Path(program).read_text("utf-8-sig"))
    Path(output).write_bytes(backsaw.compile(ir, triple=triple, pic=True, filetype="obj"))
