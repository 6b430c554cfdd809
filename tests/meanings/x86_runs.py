"""Runs functions of an x86-64 object under QEMU, as the prover's `emulate` does for the ISAs that it knows."""

import struct
import subprocess

from backsaw.prover.replay import Outcome
from tests.prover.tools import run


def emulate_x86(obj, calls, heap, memory, folder):
    """A call is a function's name and its registers, which are the same ones in each."""
    names, lines = list(calls[0][1]), [".globl _start", "_start:"]
    for number, (function, registers) in enumerate(calls):
        lines += [f"movabsq ${registers[name]}, %{name}" for name in names] + [f"callq {function}"]
        lines += [f"movq %{name}, results+{8 * (number * len(names) + at)}" for at, name in enumerate(names)]
    size = 8 * len(names) * len(calls)
    lines += ["movl $1, %eax", "movl $1, %edi", "movl $memory, %esi", f"movl ${len(memory) + size}, %edx", "syscall"]
    lines += ["movl $60, %eax", "xorl %edi, %edi", "syscall"]
    lines += ['.section .heap,"aw"', f'memory: .incbin "{folder}/memory"', f"results: .zero {size}"]
    (folder / "memory").write_bytes(memory)
    (folder / "code.o").write_bytes(obj)
    (folder / "driver.o").write_bytes(run(["llvm-mc-22", "-triple=x86_64", "-filetype=obj"], "\n".join(lines)))
    link = ["ld.lld-22", f"--section-start=.heap={heap:#x}", "driver.o", "code.o", "-o", "program"]
    subprocess.run(link, cwd=folder, check=True)
    output = subprocess.run(
        ["qemu-x86_64", "-cpu", "max", "program"], cwd=folder, capture_output=True, check=True
    ).stdout
    rows = struct.iter_unpack(f"<{len(names)}Q", output[len(memory) :])
    return Outcome([dict(zip(names, row, strict=True)) for row in rows], {heap: output[: len(memory)]})
