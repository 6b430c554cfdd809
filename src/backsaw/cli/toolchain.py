"""The front end, C library and linker around Backsaw: clang and a cross GCC if both are installed, or else zig."""

from __future__ import annotations

import shutil
import subprocess
import time
from pathlib import Path
from typing import NamedTuple

from backsaw.cli.files import Progress
from backsaw.errors import CompileError
from backsaw.requests.triple import parse_triple
from backsaw.targets.platforms import Platform, find_gnu
from backsaw.tools import INSTALL_ALL, find_versioned, find_zig

# What zig would do otherwise than a C compiler. The user's own flags come later, and win.
_ZIG_AS_CC = ["-g0", "-fno-sanitize=undefined", "-fno-stack-protector", "-fomit-frame-pointer", "-UNDEBUG"]


class Toolchain(NamedTuple):
    platform: Platform
    clang: str = ""
    gcc: str = ""
    zig: str = ""

    @property
    def is_front_end_only(self) -> bool:
        """zig's libraries are for Linux, so another system without a cross GCC gets only clang."""
        return not self.gcc and parse_triple(self.platform.triple).system != "linux"

    @property
    def uses_zig_cc(self) -> bool:
        return bool(self.zig) and not self.is_front_end_only

    def _zig(self, cxx: bool) -> list[str]:
        return [self.zig, "c++" if cxx else "cc", "-target", *self.platform.zig.split()]

    def for_runtime(self) -> Toolchain:
        return self._replace(platform=self.platform.for_zig_runtime())

    def front_end(self, cxx: bool) -> list[str]:
        if self.uses_zig_cc:
            return [*self._zig(cxx), *_ZIG_AS_CC, *self.platform.clang.split()]
        mode = ["--driver-mode=g++"] if cxx else []
        headers = ["-isystem", str(Path(__file__).with_name("include"))]
        program = (
            [self.clang] if self.clang else [self.zig, "clang", "-isystem", f"{Path(self.zig).parent}/lib/include"]
        )
        return [*program, *mode, *headers, f"--target={self.platform.triple}", *self.platform.clang.split()]

    def linker(self, cxx: bool) -> list[str]:
        if self.zig:
            return [*self.for_runtime()._zig(cxx), "-O2"]  # each level would build the C library anew
        if not cxx:
            return [self.gcc]
        program = find_gnu(self.platform, "g++")
        if program is None:
            raise CompileError(f"linking C++ needs {self.platform.gnu}-g++")
        return [program]

    def link(self, cxx: bool, arguments: list[str]) -> int:
        title = "linking; zig builds the C library on a target's first link" if self.zig else "linking"
        with (
            Progress(title, always=bool(self.zig)) as progress,
            subprocess.Popen(self.linker(cxx) + arguments) as child,
        ):
            try:
                while True:
                    try:
                        return child.wait(timeout=1)
                    except subprocess.TimeoutExpired:
                        progress.show(f"{time.monotonic() - progress.started:.0f} s")
            finally:
                child.terminate()


def find_toolchain(platform: Platform) -> Toolchain | None:
    """A triple that names musl always gets zig."""
    gcc = find_gnu(platform, "gcc") if platform.gnu and "musl" not in platform.triple else None
    if (gcc or parse_triple(platform.triple).system != "linux") and (clang := find_versioned("clang")):
        return Toolchain(platform, clang, gcc or "")
    zig = find_zig()
    return Toolchain(platform, zig=zig) if zig else None


def missing_toolchain(platform: Platform) -> str:
    if platform.gnu and "musl" not in platform.triple:
        return f"{INSTALL_ALL}, or install clang and {platform.gnu}-gcc"
    return INSTALL_ALL


def find_emulator(platform: Platform) -> str | None:
    return shutil.which(platform.qemu) or shutil.which(f"{platform.qemu}-static")
