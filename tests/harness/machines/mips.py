"""MIPS machines. GNU as polices the release, since Debian's C libraries need release 2."""

from dataclasses import replace

from tests.harness.machine import Machine


def core(name, triple, cpu, qemu, *, flags="", llc="", **rest):
    bits = 64 if "64" in cpu else 32
    return Machine(
        name,
        triple=triple,
        clang=f"-march={cpu} {flags}",
        llc=f"-mcpu={cpu} {llc}",
        toolchain=triple,
        gcc=f"-march={cpu} {flags} -Wa,-mno-fix-loongson3-llsc",  # which would add a `sync` to each `ll`
        qemu=qemu,
        bits=bits,
        byteorder="little" if "el-" in triple else "big",
        lacks=frozenset({"fp128"} if bits == 32 else ()),
        **rest,
    )


FPXX = "-mattr=+fpxx,+nooddspreg"
MIPS = core("mips", "mips-linux-gnu", "mips32r2", "qemu-mips", llc=FPXX)

MACHINES = [
    replace(MIPS, main=True),
    core("mipsel", "mipsel-linux-gnu", "mips32r2", "qemu-mipsel", llc=FPXX, main=True),
    # QEMU 7.2's default core ignores writes to the floating-point control register.
    core("mips64el", "mips64el-linux-gnuabi64", "mips64r2", "qemu-mips64el -cpu MIPS64R2-generic", main=True),
    core("mips32r6", "mipsisa32r6el-linux-gnu", "mips32r6", "qemu-mipsel", main=True),
    replace(MIPS, name="mips-static", pic=False),
    core("mips-r1", "mips-linux-gnu", "mips32", "qemu-mips", llc=FPXX),
    core("mips-fp32", "mips-linux-gnu", "mips32r2", "qemu-mips", flags="-mfp32"),
    core("mips-fp64", "mipsel-linux-gnu", "mips32r2", "qemu-mipsel", flags="-mfp64 -modd-spreg", llc="-mattr=+fp64"),
    core(
        "mips-soft",
        "mipsel-linux-gnu",
        "mips32r2",
        "qemu-mipsel",
        flags="-msoft-float",
        llc="-mattr=+soft-float -float-abi=soft",
        libc="bare",
        runtime=("mips.S", "soft-float.c"),
        link="-Wl,--no-warn-mismatch",  # libgcc's integer routines and soft-float.c are marked as hard float
    ),
    core("mips64", "mips64-linux-gnuabi64", "mips64r2", "qemu-mips64"),
    core("mips64r6", "mipsisa64r6el-linux-gnuabi64", "mips64r6", "qemu-mips64el"),
]
