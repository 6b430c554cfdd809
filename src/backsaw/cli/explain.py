"""usage: backsaw explain [FLAG...] [FILE]

Writes a self-contained page that shows each function of an IR module after each pass.

  -o FILE                  where to write; by default FILE.html, or standard output for standard input
  --function NAME          show only this function, by its symbol or its demangled name; may be repeated

The flags that choose a target and a level, and --plugin, are those of `backsaw llc`.
"""

from __future__ import annotations

import os

from backsaw.cli import llc
from backsaw.cli.files import Progress, show_warnings, write_result
from backsaw.driver.compile import is_partial
from backsaw.errors import CompileError
from backsaw.explain.page import explain
from backsaw.ir.files import read_module


def main(arguments: list[str]) -> int:
    if {"-h", "-help", "--help"} & set(arguments):
        print(__doc__, end="")
        return 0
    names: list[str] = []
    others: list[str] = []
    words = iter(arguments)
    for word in words:
        flag, equals, value = word.partition("=")
        if flag not in ("-function", "--function"):
            others.append(word)
        elif name := value if equals else next(words, ""):
            names.append(name)
        else:
            raise CompileError("--function needs a value")
    source = llc.parse_arguments(others).input
    default = "-" if source == "-" else os.path.splitext(source)[0] + ".html"
    request = llc.parse_arguments(["-o", default, *others])
    options = request.options
    module = read_module(source)
    if is_partial(module, options) or request.scheduler:
        raise CompileError("explain runs every pass, from LLVM IR, in this process")
    with Progress(f"explaining {module.file}") as progress:
        page = explain(module, options, names, progress.fraction)
    show_warnings(module)
    write_result(request.output, page.encode())
    return 0
