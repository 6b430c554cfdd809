"""Turns bitcode into IR text, with llvmlite or else llvm-dis."""

from __future__ import annotations

import subprocess
import sys
from importlib.util import find_spec

from backsaw.errors import CompileError
from backsaw.tools import INSTALL_ALL, find_versioned

# In a process of its own, because LLVM aborts on some damaged files.
_READER = """
import sys, llvmlite.binding as llvm
try:
    sys.stdout.buffer.write(str(llvm.parse_bitcode(sys.stdin.buffer.read())).encode())
except RuntimeError as error:
    sys.exit(str(error))
"""


def disassemble(bitcode: bytes, file: str) -> bytes:
    if find_spec("llvmlite"):
        command = [sys.executable, "-P", "-c", _READER]
    elif program := find_versioned("llvm-dis"):
        command = [program, "-o", "-"]
    else:
        raise CompileError(f"reading bitcode needs llvmlite ({INSTALL_ALL}) or llvm-dis", file)
    done = subprocess.run(command, input=bitcode, capture_output=True)
    if done.returncode:
        lines = done.stderr.decode(errors="replace").strip().splitlines() or ["the reader crashed"]
        raise CompileError(f"cannot read this bitcode: {lines[-1]}", file)
    return done.stdout
