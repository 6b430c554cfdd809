"""Runs generated IR functions against results worked out in Python.

Each function takes a pointer to a buffer, reads its operands there and writes its results there. A row gives the
buffer before and after, so a stray store is caught like a wrong result. runtime/table.c walks the rows.
"""

import struct

from tests.harness.build import RUNTIME


class Table:
    def __init__(self):
        self.definitions, self.names, self.rows = [], [], []

    def add(self, title, body, rows, helpers=""):
        """`body` is IR that finds the buffer in %p; `rows` holds (note, bytes before, bytes after)."""
        index = len(self.names)
        self.names.append(f"ptr @case{index}")
        lines = "\n".join(line if line.endswith(":") else f"  {line}" for line in body)
        self.definitions.append(
            f"; {title}\n{helpers}define void @case{index}(ptr %p) {{\nentry:\n{lines}\n  ret void\n}}\n"
        )
        for note, before, after in rows:
            assert len(before) == len(after)
            text = f"@case{index}: {title}: {note}"[:600].encode()
            self.rows.append(struct.pack("<III", index, len(text), len(before)) + text + before + after)

    def check(self, build):
        __tracebackhide__ = True
        cases = f"@cases = constant [{len(self.names)} x ptr] [{', '.join(self.names)}]\n"
        module = build.write("cases.ll", "\n".join([*self.definitions, cases]))
        program = build.link(build.compile(module), build.compile_with_gcc(RUNTIME / "table.c"))
        output = build.run(program, build.write("rows", b"".join(self.rows)))
        assert output.splitlines()[-1] == f"{len(self.rows)} rows"
