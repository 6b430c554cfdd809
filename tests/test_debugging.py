"""With -g, gdb can break on a line, step, and show a backtrace."""

import re
import subprocess
import time

import pytest

SOURCE = """\
volatile int seen;
__attribute__((noinline)) static int inner(int x) {
    seen = x;
    seen = x + 1;
    return seen;
}
__attribute__((noinline)) int outer(int x) {
    volatile char room[5000];
    room[x] = 1;
    return inner(x) + room[x];
}
int main(void) {
    return outer(seen) - 2;
}
"""


@pytest.mark.cases(choose=lambda machine, sweep: ["asm", "obj"] if machine.main else [])
def test_break_step_and_backtrace(build, case):
    build.filetype = case
    program = build.link(build.compile(build.write("my file.c", SOURCE), "-g"), flags="-static")
    socket = build.folder / "gdb"
    with subprocess.Popen([*build.machine.qemu.split(), "-g", socket, program]) as emulator:
        try:
            while not socket.exists():
                assert emulator.poll() is None
                time.sleep(0.01)
            commands = [f"target remote {socket}", "break 'my file.c':3", "continue", "backtrace", "next", "continue"]
            words = [word for command in commands for word in ("-ex", command)]
            transcript = build.step("debug", ["gdb-multiarch", "-nx", "-batch", *words, program])
        finally:
            emulator.kill()
    frames = re.findall(r"^#\d .*?(\w+) \(.*\) at .*my file.c:(\d+)$", transcript, re.MULTILINE)
    assert frames == [("inner", "3"), ("outer", "10"), ("main", "13")], transcript
    assert "\n4\t" in transcript and "exited normally" in transcript, transcript
