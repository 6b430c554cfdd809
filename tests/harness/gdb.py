"""Runs gdb on a program under QEMU, the two joined by a socket in the test's own folder."""

import subprocess
import time

GDB = ["gdb-multiarch", "-nx", "-batch"]


def debug(build, program, *commands):
    """What gdb prints. The program must be static."""
    socket = build.folder / "gdb"
    socket.unlink(missing_ok=True)
    with subprocess.Popen([*build.machine.qemu.split(), "-g", socket, program], stdout=subprocess.DEVNULL) as emulator:
        try:
            while not socket.exists():
                assert emulator.poll() is None
                time.sleep(0.01)
            words = [word for command in [f"target remote {socket}", *commands] for word in ("-ex", command)]
            return build.step("debug", [*GDB, *words, program], seconds=300)
        finally:
            emulator.kill()
