"""Backsaw: a compiler back end from LLVM IR to RISC-V, MIPS, PowerPC and ARM."""

from backsaw.errors import CompileError

__all__ = ["CompileError"]
