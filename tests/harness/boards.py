"""Builds bare-metal programs with `backsaw cc`, and boots them under qemu-system."""

import shlex
import subprocess
import sys

_RISCV = "-M virt -bios none"
# Each Cortex-M board reads its vector table from address 0 and has RAM at 0x20000000, but for the Cortex-M33, which
# starts in the secure state with the table at 0x10000000 and RAM at 0x38000000. RISC-V starts at 0x80000000.
BOARDS = {
    "cortex-m0": "qemu-system-arm -M microbit",
    "cortex-m3": "qemu-system-arm -M mps2-an385",
    "cortex-m4": "qemu-system-arm -M mps2-an386",
    "cortex-m7": "qemu-system-arm -M mps2-an500",
    "cortex-m33": "qemu-system-arm -M mps2-an505",
    "arm926": "qemu-system-arm -M versatilepb -cpu arm926",
    "cortex-a15": "qemu-system-arm -M virt -cpu cortex-a15",
    "riscv32": f"qemu-system-riscv32 {_RISCV}",
    "riscv64": f"qemu-system-riscv64 {_RISCV}",
    "mips": "qemu-system-mips -M malta -vga none",
    "mipsel": "qemu-system-mipsel -M malta -vga none",
    "mips64el": "qemu-system-mips64el -M malta -vga none",
}
_HEADLESS = "-nic none -display none -monitor none -no-reboot -chardev stdio,id=out,mux=on -serial chardev:out"
_SEMIHOSTING = "-semihosting-config enable=on,target=native,chardev=out"


def cc(folder, *arguments):
    """Runs `backsaw cc` in `folder`, and returns what it said on standard error."""
    command = [sys.executable, "-m", "backsaw", "cc", *map(str, arguments)]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, f"cd {folder}; {shlex.join(command)}\n{done.stderr}"
    return done.stderr


def boot(board, program, *flags, status=0, timeout=20):
    """What the program prints, on the first UART or by semihosting, until it stops the emulator with `status`."""
    command = [*f"{BOARDS[board]} {_HEADLESS} {_SEMIHOSTING}".split(), *flags, "-kernel", str(program)]
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=timeout)
    output = done.stdout.decode(errors="replace").replace("\r\n", "\n")
    assert done.returncode == status, f"{shlex.join(command)}\n{output}{done.stderr.decode(errors='replace')}"
    return output
