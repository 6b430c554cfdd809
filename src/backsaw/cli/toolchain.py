"""The front end, C library and linker around Backsaw: clang and a cross GCC if both are installed, or else zig."""

from __future__ import annotations

import os

from backsaw.cli.processes import run_with_progress
from backsaw.errors import CompileError
from backsaw.requests.triple import parse_triple
from backsaw.stdlib import TYPE_CHECKING
from backsaw.targets.platforms import Platform, find_gnu
from backsaw.tools import INSTALL_ALL, find_program, find_versioned, find_zig

if TYPE_CHECKING:
    from pathlib import Path

# What zig would do otherwise than a C compiler. The user's own flags come later, and win.
_ZIG_AS_CC = ["-g0", "-fno-sanitize=undefined", "-fno-stack-protector", "-fomit-frame-pointer", "-UNDEBUG"]


def quietly(flags: list[str]) -> list[str]:
    """clang warns of a flag that it ignores, which should hold for the user's flags alone."""
    return ["--start-no-unused-arguments", *flags, "--end-no-unused-arguments"]


class Toolchain:
    """For a program under an operating system."""

    is_pic_by_default = True  # such code links either way

    def __init__(self, platform: Platform, clang: str = "", gcc: str = "", zig: str = "") -> None:
        self.platform = platform
        self.clang = clang
        self.gcc = gcc
        self.zig = zig
        self.uses_zig_cc = bool(zig) and parse_triple(platform.triple).system == "linux"

    def _zig(self, cxx: bool) -> list[str]:
        return [self.zig, "c++" if cxx else "cc", "-target", *self.platform.zig.split()]

    def for_runtime(self) -> Toolchain:
        return Toolchain(self.platform.for_zig_runtime(), self.clang, self.gcc, self.zig)

    def front_end(self, cxx: bool) -> list[str]:
        if self.uses_zig_cc:
            return [*self._zig(cxx), *_ZIG_AS_CC, *self.platform.clang.split()]
        mode = ["--driver-mode=g++"] if cxx else []
        program = [self.clang] if self.clang else [self.zig, "clang"]
        folders = [os.path.join(os.path.dirname(__file__), "include")]
        folders += [] if self.clang else [os.path.join(os.path.dirname(self.zig), "lib/include")]
        headers = quietly([word for folder in folders for word in ("-isystem", folder)])
        return [*program, *mode, *headers, f"--target={self.platform.triple}", *self.platform.clang.split()]

    def library_flags_for(self, cxx: bool) -> list[str]:
        """What the front end needs to use the C or C++ library, if it cannot find that itself."""
        return []

    def missing_library(self, cxx: bool) -> str:
        """What to install, if the C or C++ library is not there."""
        return ""

    def answer(self, flags: list[str], folder: Path) -> bool:
        """Prints the answer to a -print-* flag if the front end would get it wrong."""
        return False

    def link(self, cxx: bool, words: list[str], folder: Path) -> None:
        if self.uses_zig_cc:
            command = [*self.for_runtime()._zig(cxx), "-O2", *words]  # each level would build the C library anew
            run_with_progress(command, "linking; zig builds the C library on a target's first link", is_slow=True)
            return
        if not self.gcc:
            raise CompileError(f"linking needs {self.platform.triple}-gcc; compile with -c, and link apart")
        program = self.gcc.removesuffix("gcc") + "g++" if cxx else self.gcc
        if not os.path.exists(program):
            raise CompileError(f"linking C++ needs {os.path.basename(program)}")
        run_with_progress([program, *words], "linking")


def find_toolchain(platform: Platform) -> Toolchain | None:
    """A triple that names musl always gets zig. Another system than Linux needs a GCC of its own to link."""
    is_linux = parse_triple(platform.triple).system == "linux"
    if is_linux:
        gcc = find_gnu(platform, "gcc") if platform.gnu and "musl" not in platform.triple else None
    else:
        gcc = find_program(f"{platform.triple}-gcc")
    if (gcc or not is_linux) and (clang := find_versioned("clang")):
        return Toolchain(platform, clang, gcc or "")
    zig = find_zig()
    return Toolchain(platform, gcc="" if is_linux else gcc or "", zig=zig) if zig else None


def missing_toolchain(platform: Platform) -> str:
    if platform.gnu and "musl" not in platform.triple:
        return f"{INSTALL_ALL}, or install clang and {platform.gnu}-gcc"
    return INSTALL_ALL


def find_emulator(platform: Platform) -> str | None:
    return find_program(platform.qemu) or find_program(f"{platform.qemu}-static")
