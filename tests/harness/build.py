"""The steps from source to a running program, each recorded so that a failure can be repeated in a shell."""

import hashlib
import os
import shlex
import signal
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
RUNTIME = ROOT / "tests/harness/runtime"
PROGRAMS = ROOT / "tests/programs"
CACHE = ROOT / ".test_cache"
PICOLIBC = Path("/usr/lib/picolibc/riscv64-unknown-elf")
BACKSAW = [sys.executable, "-m", "backsaw", "llc"]
UNDER_TEST = shlex.split(os.environ.get("BACKSAW_LLC", "")) or [*BACKSAW, "-verify-machineinstrs"]


class StepFailed(Exception):
    """The message says which step failed, what it printed, and how to repeat it."""


class Build:
    """Makes and runs programs for one machine at one optimisation level, keeping its files in `folder`."""

    def __init__(self, machine, level, folder, filetype="asm", compiler=UNDER_TEST):
        self.machine, self.level, self.folder = machine, level, folder
        self.filetype, self.compiler = filetype, compiler
        self.commands = []
        self.warnings = ""  # what the compiler under test printed

    def write(self, name, content):
        path = self.folder / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def front_end(self, source, flags=""):
        """The IR of a C or C++ file; an .ll file is its own IR."""
        if source.suffix == ".ll":
            return source
        machine = self.machine
        options = f"--target={machine.triple} {machine.clang} -O{self.level} -w -ffp-contract=off -nostdlibinc"
        model = "-fPIE" if machine.pic else "-fno-pic"
        command = ["clang-22", *options.split(), model, *flags.split(), "-I", RUNTIME, "-S", "-emit-llvm"]
        return self.cached("front end", command, source, ".ll")

    def compile_flags(self, flags=""):
        machine = self.machine
        options = f"-O{self.level} -mtriple={machine.triple} {machine.llc} {flags} -filetype={self.filetype}"
        model = f"-relocation-model={'pic' if machine.pic else 'static'}"
        return [*self.compiler, *options.split(), model]

    def compile_command(self, ir, output, flags=""):
        return [*self.compile_flags(flags), ir, "-o", output]

    def compile(self, source, cflags="", llc_flags=""):
        """An object file from the compiler under test. Its assembly goes through GNU as."""
        ir, obj = self.front_end(source, cflags), self.folder / f"{source.stem}.o"
        if self.filetype == "asm":
            assembly = obj.with_suffix(".s")
            self.step("compile", self.compile_command(ir, assembly, llc_flags), seconds=600)
            self.step("assemble", [*self.gcc(), "-c", assembly, "-o", obj])
        else:
            self.step("compile", self.compile_command(ir, obj, llc_flags), seconds=600)
        if self.machine.objcopy:
            self.step("edit", [f"{self.machine.toolchain}-objcopy", *self.machine.objcopy.split(), obj])
        return obj

    def compile_with_gcc(self, source, flags="-O1"):
        options = f"{flags} -w -ffreestanding -fno-stack-protector -ffp-contract=off -c"
        return self.cached("GCC", [*self.gcc(), *options.split(), "-I", RUNTIME], source, ".o")

    def link(self, *objects, flags="", cxx=False):
        """Position-independent code becomes a real PIE where there is a loader, so a text relocation is an error."""
        machine, program = self.machine, self.folder / "program"
        sources = ["check.c", *machine.runtime]
        if machine.libc == "glibc":
            # RISC-V's ld mistakes a local-exec access for a text relocation, and refuses real ones anyway.
            pie = "-pie" if machine.isa == "riscv" else "-pie -Wl,-z,text"
            model = pie if machine.pic and "-static" not in flags.split() else "-no-pie -static"
            libraries = f"{model} -lm -latomic -pthread".split()
        elif machine.libc == "picolibc":
            sources += ["start.c", "atomic.c"]
            multilib = self.step("find the C library", [*self.gcc(), "-print-multi-directory"]).strip()
            libc = PICOLIBC / "lib" / multilib / "libc.a"
            libraries = ["-nostdlib", "-static", libc, "-lgcc", libc]  # each needs the other
        else:
            sources += ["start.c", "atomic.c", "memory.c"]
            libraries = ["-nostdlib", "-no-pie", "-static", *([] if "int128.c" in sources else ["-lgcc"])]
        runtime = [self.compile_runtime(RUNTIME / name) for name in sources]
        options = f"{machine.link} {flags} -fno-use-linker-plugin".split()
        self.step("link", [*self.gcc("g++" if cxx else "gcc"), *objects, *runtime, *options, *libraries, "-o", program])
        return program

    def compile_runtime(self, source):
        hard_float = "-mhard-float -Wa,-mhard-float" if source.name == "soft-float.c" else ""
        return self.compile_with_gcc(source, f"-O1 {hard_float}")

    def run(self, program, *arguments, qemu_flags=(), seconds=60):
        """The program's standard output. Any exit status but 0 is a failure."""
        machine = self.machine
        if machine.native and not qemu_flags:
            return self.step("run", [program, *arguments], seconds=seconds)
        sysroot = ["-L", f"/usr/{machine.toolchain}"] if machine.libc == "glibc" else []
        return self.step("run", [*machine.qemu.split(), *sysroot, *qemu_flags, program, *arguments], seconds=seconds)

    def gcc(self, driver="gcc"):
        machine = self.machine
        return [f"{machine.toolchain}-{driver}", *machine.gcc.split(), "-fPIE" if machine.pic else "-fno-pic"]

    def cached(self, name, command, source, suffix):
        """Runs `command source -o OUTPUT` once for all tests, workers and runs."""
        inputs = [*map(str, command), source.read_text(), (RUNTIME / "check.h").read_text()]
        output = CACHE / f"{source.stem}-{hashlib.sha256(repr(inputs).encode()).hexdigest()[:16]}{suffix}"
        if not output.exists():
            CACHE.mkdir(exist_ok=True)
            partial = output.with_suffix(f".{os.getpid()}{suffix}")
            self.step(name, [*command, source, "-o", partial], seconds=600)
            partial.rename(output)
            self.commands.pop()
        return output

    def step(self, name, command, seconds=120):
        __tracebackhide__ = True
        command = [str(word) for word in command]
        self.commands.append(shlex.join(command))
        try:
            done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=seconds)
        except subprocess.TimeoutExpired as late:
            raise self.failure(f"{name}: no end in {seconds} s", late.stdout, late.stderr) from None
        if done.returncode:
            status = done.returncode
            cause = f"exit status {status}" if status > 0 else signal.Signals(-status).name
            raise self.failure(f"{name}: {cause}", done.stdout, done.stderr)
        if name == "compile":
            self.warnings += done.stderr.decode(errors="replace")
        return done.stdout.decode(errors="replace")

    def failure(self, summary, stdout, stderr):
        printed, complaints = ((text or b"").decode(errors="replace").splitlines() for text in (stdout, stderr))
        if len(complaints) > 40:
            complaints[20:-20] = ["..."]
        lines = [f"{self.machine} -O{self.level}: {summary}", *complaints]
        lines += [f"last output: {line}" for line in printed[-1:]]
        return StepFailed("\n".join([*lines, "to repeat:", *(f"  {command}" for command in self.commands)]))
