"""ARM machines, in A32, Thumb-2 and Thumb-1."""

from dataclasses import replace

from tests.harness.machine import Machine

ARM = Machine(
    "arm",
    triple="armv7-linux-gnueabihf",
    clang="-marm -mfpu=vfpv3-d16",
    llc="-mattr=+vfp3d16,-neon,-d32",
    toolchain="arm-linux-gnueabihf",
    gcc="",
    qemu="qemu-arm",
    bits=32,
    byteorder="little",
    lacks=frozenset({"fp128"}),
)
THUMB = replace(ARM, name="thumb", triple="thumbv7-linux-gnueabihf", clang="-mthumb -mfpu=vfpv3-d16")
THUMB1 = replace(
    ARM,
    name="thumb1",
    triple="thumbv6-linux-gnueabi",
    clang="-mthumb -mfloat-abi=soft",
    llc="-float-abi=soft",
    toolchain="arm-linux-gnueabi",
    gcc="-march=armv6",
    qemu="qemu-arm -cpu arm1176",
    lacks=frozenset({"fp128", "tail-calls"}),
)

MACHINES = [
    replace(ARM, main=True),
    replace(THUMB, main=True),
    replace(THUMB1, main=True),
    replace(ARM, name="arm-static", pic=False),
    replace(ARM, name="arm-neon", clang="-marm -mfpu=neon", llc="-mattr=+neon", gcc="-mfpu=neon"),
    replace(THUMB, name="thumb-neon", clang="-mthumb -mfpu=neon", llc="-mattr=+neon", gcc="-mfpu=neon"),
    replace(THUMB1, name="armv6", triple="armv6-linux-gnueabi", clang="-marm -mfloat-abi=soft"),
    # QEMU's user mode has no M profile, and the linker will not mix it with the A-profile C library.
    replace(
        THUMB1,
        name="thumbv6m",
        triple="thumbv6m-linux-gnueabi",
        gcc="-march=armv7-a",
        qemu="qemu-arm",
        objcopy="-R .ARM.attributes",
    ),
]
