"""Backsaw: a compiler back end from LLVM IR to x86-64, AArch64, RISC-V, MIPS, PowerPC and ARM."""

from backsaw import compiled  # noqa: F401
from backsaw.errors import CompileError, CompileWarning
from backsaw.stdlib import TYPE_CHECKING

__version__ = "0.1.0"
__all__ = ["CompileError", "CompileWarning", "audit", "compile", "jit", "verify"]

if TYPE_CHECKING:
    from backsaw.library import audit, compile, jit, verify
else:

    def __getattr__(name: str) -> object:
        """The functions load on first use, so that the command line starts without them."""
        if name not in __all__:
            raise AttributeError(f"module 'backsaw' has no attribute {name!r}")
        from backsaw import library

        return getattr(library, name)
