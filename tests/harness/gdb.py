"""Runs gdb on a program under QEMU, the two joined by a socket in the test's own folder."""

import subprocess
import time

GDB = ["gdb-multiarch", "-nx", "-batch"]


def debug(build, program, *commands, natively=False):
    """What gdb prints. The program must be static.

    Through QEMU, gdb misreads a float in an XMM register. So a native machine may be asked to do without it.
    """
    if natively and build.machine.native:
        return _run(build, program, ["starti", *commands])
    socket = build.folder / "gdb"
    socket.unlink(missing_ok=True)
    with subprocess.Popen([*build.machine.qemu.split(), "-g", socket, program], stdout=subprocess.DEVNULL) as emulator:
        try:
            while not socket.exists():
                assert emulator.poll() is None
                time.sleep(0.01)
            return _run(build, program, [f"target remote {socket}", *commands])
        finally:
            emulator.kill()


def _run(build, program, commands):
    return build.step("debug", [*GDB, *(word for each in commands for word in ("-ex", each)), program], seconds=300)
