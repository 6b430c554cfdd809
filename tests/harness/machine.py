"""What the harness needs to know about one configuration of a target."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Machine:
    name: str
    triple: str
    clang: str  # front-end flags
    llc: str  # flags for the compiler under test
    toolchain: str  # prefix of the GCC and binutils that assemble, link and build the other side of a call
    gcc: str  # flags for that GCC, which hands them on to its assembler and linker
    qemu: str
    bits: int
    byteorder: Literal["little", "big"]
    # Without glibc, runtime/start.c starts the program. A "bare" machine has no C library at all.
    libc: Literal["glibc", "picolibc", "bare"] = "glibc"
    runtime: tuple[str, ...] = ()  # further files of runtime/ to link
    link: str = ""  # further flags for linking
    objcopy: str = ""  # an edit that each object needs before the linker will take it
    pic: bool = True
    native: bool = False  # programs run without QEMU, unless a test needs its flags
    main: bool = False  # main machines run every test by default, the others a sample
    lacks: frozenset[str] = frozenset()  # needs that `supports` would otherwise grant

    def __str__(self):
        return self.name

    @property
    def isa(self):
        return next(
            (isa for isa in ("riscv", "mips", "powerpc", "aarch64", "x86") if self.triple.startswith(isa)), "arm"
        )

    def supports(self, need):
        """Whether a program that declares `needs: ...` can run here."""
        available = {
            "c++": self.libc == "glibc" and self.main,
            "shared-libc": self.libc == "glibc" and self.pic,
            "libc": self.libc != "bare",
            "fp128": True,
            "sjlj": self.isa == "arm",
            "builtin-setjmp": self.isa in ("arm", "x86") and "sjlj" not in self.lacks,
            "tail-calls": True,
            "threads": True,
        }
        return available[need] and need not in self.lacks
