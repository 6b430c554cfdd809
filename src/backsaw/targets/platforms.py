"""The platforms that `backsaw cc` and `backsaw run` know, and what other tools call each."""

from __future__ import annotations

import os
import sys

from backsaw.errors import Unsupported
from backsaw.regexes import regex
from backsaw.stdlib import NamedTuple
from backsaw.tools import find_program


class Platform(NamedTuple):
    name: str
    triple: str
    matches: str  # the triples that it serves, as a pattern
    gnu: str  # the prefix of its cross GCC and binutils; empty if they use an ABI that Backsaw does not
    zig: str  # zig's flags for it
    qemu: str
    clang: str = ""  # front-end flags
    zig_runtime: str = ""  # if zig lacks some atomic routines here: the platform whose libraries to link, with ours

    def for_zig_runtime(self) -> Platform:
        """Those libraries are A32 code for the same core, if it has A32."""
        if not self.zig_runtime:
            return self
        usual = platform_for(self.zig_runtime)
        return usual if regex(r"\w+v[\d.]+e?m").match(self.triple) else _with_triple(usual, self.triple)


def _mips(name: str, architecture: str, matches: str, zig: str, cpu: str) -> Platform:
    gnu, musl = ("gnuabi64", "muslabi64") if "64" in zig else ("gnu", "musleabihf")
    triple = f"{architecture}-linux-{gnu}"
    return Platform(name, triple, f"({matches})(-.*)?", triple, f"{zig}-linux-{musl} -mcpu={cpu}", f"qemu-{zig}")


_HOSTS = ("x86_64", "aarch64")
_HARD_FLOAT = r"(?!eb).*hf(t64)?[.\d]*"
# The first that matches a triple serves it.
# fmt: off
PLATFORMS = [
    Platform("riscv64", "riscv64-linux-gnu", r"riscv64(-.*)?", "riscv64-linux-gnu", "riscv64-linux-musl",
             "qemu-riscv64"),
    Platform("riscv32", "riscv32-linux-gnu", r"riscv32(-.*)?", "riscv32-linux-gnu", "riscv32-linux-musl",
             "qemu-riscv32"),
    _mips("mips", "mips", "mips|mipseb", "mips", "mips32r2"),
    _mips("mipsel", "mipsel", "mipsel", "mipsel", "mips32r2"),
    _mips("mips64", "mips64", "mips64", "mips64", "mips64r2"),
    _mips("mips64el", "mips64el", "mips64el", "mips64el", "mips64r2"),
    _mips("mips32r6", "mipsisa32r6el", "mipsisa32r6el|mipsr6el", "mipsel", "mips32r6"),
    _mips("mips32r6eb", "mipsisa32r6", "mipsisa32r6|mipsr6", "mips", "mips32r6"),
    _mips("mips64r6", "mipsisa64r6el", "mipsisa64r6el|mips64r6el", "mips64el", "mips64r6"),
    _mips("mips64r6eb", "mipsisa64r6", "mipsisa64r6|mips64r6", "mips64", "mips64r6"),
    Platform("powerpc", "powerpc-linux-gnu", r"(powerpc|ppc)(32)?(-.*)?", "powerpc-linux-gnu",
             "powerpc-linux-musleabihf", "qemu-ppc", "-msecure-plt"),
    Platform("powerpc64", "powerpc64-linux-musl", r"(powerpc|ppc)64(-.*)?", "", "powerpc64-linux-musl", "qemu-ppc64"),
    Platform("powerpc64le", "powerpc64le-linux-gnu", r"(powerpc|ppc)64le(-.*)?", "powerpc64le-linux-gnu",
             "powerpc64le-linux-musl", "qemu-ppc64le"),
    Platform("aarch64", "aarch64-linux-gnu", r"(aarch64|arm64)(-.*)?", "aarch64-linux-gnu", "aarch64-linux-musl",
             "qemu-aarch64"),
    Platform("arm", "armv7-linux-gnueabihf", f"arm{_HARD_FLOAT}", "arm-linux-gnueabihf", "arm-linux-musleabihf",
             "qemu-arm", zig_runtime="arm"),
    Platform("thumb", "thumbv7-linux-gnueabihf", f"thumb{_HARD_FLOAT}", "arm-linux-gnueabihf",
             "thumb-linux-musleabihf", "qemu-arm", "-mthumb", zig_runtime="arm"),
    Platform("armel", "armv6-linux-gnueabi", r"arm(?!eb).*", "arm-linux-gnueabi",
             "arm-linux-musleabi -mcpu=arm1176jz_s", "qemu-arm", zig_runtime="armel"),
    Platform("thumb1", "thumbv6-linux-gnueabi", r"thumb(?!eb).*", "arm-linux-gnueabi",
             "thumb-linux-musleabi -mcpu=arm1176jz_s", "qemu-arm", "-mthumb", zig_runtime="armel"),
    Platform("x86_64", "x86_64-linux-gnu", r"(x86_64|amd64)(-.*)?", "x86_64-linux-gnu", "x86_64-linux-musl",
             "qemu-x86_64"),
]
# fmt: on
_PATTERNS = [regex(platform.matches) for platform in PLATFORMS]


def _with_triple(platform: Platform, triple: str) -> Platform:
    """zig is told an ARM core's version as a feature."""
    version = regex(r"(?:arm|thumb)(v\d[.\w]*)").match(triple)
    if version is None or triple == platform.triple:
        return platform._replace(triple=triple)
    name = regex(r"(l|hl)$").sub("", version[1]).replace(".", "_")
    name = {"v5": "v5t", "v5e": "v5te", "v7": "v7a", "v8": "v8a", "v9": "v9a", "v8m_base": "v8m"}.get(name, name)
    system = platform.zig.split()[0]
    if not system.endswith("hf"):
        return platform._replace(triple=triple, zig=f"{system} -mcpu=generic+{name}")
    unit = "vfp4d16sp" if "m" in name else "vfp2" if name < "v7" else "vfp3d16"
    return platform._replace(triple=triple, zig=system if name == "v7a" else f"{system} -mcpu=generic+{name}+{unit}")


def platform_for(target: str) -> Platform:
    """For a platform's name or a triple."""
    for platform in PLATFORMS:
        if target == platform.name:
            return platform
    for platform, pattern in zip(PLATFORMS, _PATTERNS, strict=True):
        if pattern.fullmatch(target):
            return _with_triple(platform, target) if "-" in target else platform
    raise Unsupported(f"unknown target {target!a}; `backsaw targets` lists the known ones")


def bare_metal_gnu(triple: str) -> str:
    """The prefix of the bare-metal GCC and binutils. One serves all of ARM's cores, and one all of RISC-V's."""
    if triple.startswith("riscv"):
        return "riscv64-unknown-elf"
    return "arm-none-eabi" if regex(r"arm(?!64)|thumb").match(triple) else triple


def is_host(platform: Platform) -> bool:
    """Whether its programs run here without an emulator."""
    return sys.platform == "linux" and sys.maxsize > 1 << 32 and platform.name == os.uname().machine in _HOSTS


def host_platform() -> Platform:
    for platform in PLATFORMS:
        if is_host(platform):
            return platform
    raise Unsupported(f"this machine is not 64-bit Linux on {' or '.join(_HOSTS)}")


def find_gnu(platform: Platform, tool: str) -> str | None:
    """One of GCC's programs or of binutils. This machine's own need no prefix."""
    return find_program(f"{platform.gnu}-{tool}") or (find_program(tool) if is_host(platform) else None)
