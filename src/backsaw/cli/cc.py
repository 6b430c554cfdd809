"""usage: backsaw cc --target=TARGET [FLAG...] FILE...

Compiles C, C++, LLVM IR and assembly, and links them. `backsaw c++` also links the C++ library.
TARGET is a triple or a name from `backsaw targets`. Flags are a C compiler's:

  -c, -S, -E         stop at an object, assembly, or preprocessed source
  -o FILE            where to write
  -O0 ... -O3, -Os   how hard to optimise; -O0 by default
  -g                 add line tables
  --plugin FILE|NAME load a plug-in
  -I -D -U -MD -std= -W... -f... -m...       go to the front end
  -l -L -static -shared -Wl,...              go to the linker
"""

from __future__ import annotations

import gc
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from backsaw import __version__
from backsaw.cli.cc_arguments import Command, Source, parse_command
from backsaw.cli.files import Progress, default_jobs, read_module, write_result
from backsaw.cli.toolchain import Toolchain, find_toolchain, missing_toolchain
from backsaw.errors import CompileError
from backsaw.ir.module import Module
from backsaw.target.options import Options
from backsaw.targets.platforms import platform_for

# Backsaw splits vectors into scalars, so making them is no gain. Position-independent code links either way.
_DEFAULTS = ["-fno-vectorize", "-fno-slp-vectorize", "-fPIE", "-Wno-unused-command-line-argument"]


class ToolFailed(Exception):
    """It has said why."""


def _run(command: list[str]) -> None:
    if subprocess.run(command).returncode:
        raise ToolFailed


class Build:
    def __init__(self, command: Command, cxx: bool, folder: Path) -> None:
        if not command.target:
            raise CompileError("say which target with --target=; `backsaw targets` lists them")
        platform = platform_for(command.target)
        toolchain = find_toolchain(platform)
        if toolchain is None:
            raise CompileError(f"no C front end and library for {platform.name}: {missing_toolchain(platform)}")
        self.toolchain: Toolchain = toolchain
        self.command = command
        self.cxx = cxx
        self.folder = folder

    def run(self) -> int:
        command = self.command
        try:
            if command.stop == "front end":
                self._only_front_end()
            elif command.stop == "link":
                return self._link()
            elif not command.sources:
                raise CompileError("no source files")
            elif command.stop == "-fsyntax-only":
                for source in command.sources:
                    self._run_front_end(source, ["-S", "-emit-llvm", "-o", str(self.folder / "unused.ll")])
            elif command.output and len(command.sources) > 1:
                raise CompileError(f"-o cannot name the output of several files with {command.stop}")
            else:
                suffix = ".s" if command.stop == "-S" else ".o"
                for source in command.sources:
                    self._compile(source, command.output or Path(source.path).stem + suffix)
        except ToolFailed:
            return 1
        return 0

    def _front_end(self, languages: list[str]) -> list[str]:
        cxx = self.cxx or any(language.startswith("c++") for language in languages)
        return [*self.toolchain.front_end(cxx), *_DEFAULTS, *self.command.front_end]

    def _input(self, source: Source) -> list[str]:
        return ["-x", "c++" if self.cxx and source.language == "c" else source.language, source.path]

    def _only_front_end(self) -> None:
        command = self.command
        inputs = [word for source in command.sources for word in self._input(source)]
        headers = [word for word in command.link if isinstance(word, str) and re.search(r"\.(h|hh|hpp)$", word)]
        output = ["-o", command.output] if command.output else []
        _run([*self._front_end([source.language for source in command.sources]), *headers, *inputs, *output])

    def _link(self) -> int:
        command = self.command
        if not command.link:
            raise CompileError("no input files")
        words: list[str] = []
        for number, item in enumerate(command.link):
            if isinstance(item, Source):
                words.append(str(self.folder / f"{number}-{Path(item.path).stem}.o"))
                self._compile(item, words[-1])
            elif item != "-latomic" or not self.toolchain.zig:  # zig's runtime has those routines
                words.append(item)
        if not {"-nostdlib", "-nodefaultlibs", "-r"} & set(words):
            words += self._threads_and_atomics()
        if not self.toolchain.zig and not {"-pie", "-shared", "-static-pie", "-r"} & set(words) and not self._is_pic():
            words.append("-no-pie")
        cxx = self.cxx or any(source.language.startswith("c++") for source in command.sources)
        return 1 if self.toolchain.link(cxx, [*words, "-o", command.output or "a.out"]) else 0

    def _threads_and_atomics(self) -> list[str]:
        if not self.toolchain.zig:
            return ["-pthread", "-Wl,--push-state,--as-needed", "-latomic", "-Wl,--pop-state"]
        if not self.toolchain.platform.zig_runtime:
            return []
        source, ir, obj = Path(__file__).with_name("atomic.c"), self.folder / "atomic.ll", self.folder / "atomic.o"
        front_end = self.toolchain.for_runtime().front_end(False)
        _run([*front_end, *_DEFAULTS, "-O2", "-fPIC", "-S", "-emit-llvm", str(source), "-o", str(ir)])
        self._generate(read_module(str(ir)), Options(filetype="obj"), str(obj))
        return [str(obj)]

    def _is_pic(self) -> bool:
        flags = [word for word in self.command.front_end if re.fullmatch(r"-f(no-)?(pic|pie|PIC|PIE)", word)]
        return not flags or not flags[-1].startswith("-fno-")

    def _dependency_flags(self, source: Source) -> list[str]:
        """Makes -MD name the user's files, not the temporary IR."""
        command = self.command
        if not {"-MD", "-MMD"} & set(command.dependencies):
            return []
        output = command.output or Path(source.path).stem + ".o"
        given = {word[:3] for word in command.dependencies}
        flags = command.dependencies + ([] if "-MF" in given else ["-MF", str(Path(output).with_suffix(".d"))])
        return flags if given & {"-MT", "-MQ"} else [*flags, "-MQ", output]

    def _run_front_end(self, source: Source, flags: list[str]) -> None:
        front_end = [*self._front_end([source.language]), *self._input(source)]
        dependencies = self._dependency_flags(source)
        if dependencies and self.toolchain.zig:  # which writes no IR when it is asked for both
            _run([*front_end, *flags])
            _run([*front_end, "-w", *({"-MD": "-M", "-MMD": "-MM"}.get(word, word) for word in dependencies)])
        else:
            _run([*front_end, *dependencies, *flags])

    def _compile(self, source: Source, output: str) -> None:
        command = self.command
        options = command.options._replace(filetype="asm" if command.stop == "-S" else "obj")
        if source.language.startswith("assembler"):
            self._run_front_end(source, ["-E" if command.stop == "-S" else "-c", "-o", output])
            return
        if source.language == "ir":
            module = read_module(source.path)
            options = options._replace(relocation_model="pic" if self._is_pic() else "static")
        else:
            ir = self.folder / "module.ll"
            self._run_front_end(source, ["-S", "-emit-llvm", "-o", str(ir)])
            module = read_module(str(ir))
            module.file = f"{source.path} (as LLVM IR)"
        if not any(item.defined and "target-features" in item.attributes for item in module.globals.values()):
            options = self._front_end_choices(options)
        self._generate(module, options, output)

    def _front_end_choices(self, options: Options) -> Options:
        """The CPU and features that the front end would give a function, for a module that has none to show them."""
        probe = self.folder / "probe.c"
        probe.write_text("void probe(void) {}\n")
        flags = [word for word in self.command.front_end if re.match(r"-m(?!llvm)", word)]
        _run([*self.toolchain.front_end(False), *flags, "-w", "-S", "-emit-llvm", str(probe), "-o", f"{probe}.ll"])
        module = read_module(f"{probe}.ll")
        attributes = module.globals["probe"].attributes
        return options._replace(
            triple=module.triple,
            cpu=attributes.get("target-cpu", ""),
            features=attributes.get("target-features", ""),
            abi=str(module.flags.get("target-abi", "")),
        )

    def _generate(self, module: Module, options: Options, output: str) -> None:
        from backsaw.driver import compile_module

        gc.disable()
        with Progress(f"compiling {module.file}") as progress:
            write_result(output, compile_module(module, options, default_jobs(), progress.fraction))
        gc.enable()


def main(arguments: list[str], cxx: bool = False) -> int:
    if "--help" in arguments or "-h" in arguments:
        print(__doc__, end="")
        return 0
    command = parse_command(arguments)
    if "--version" in command.front_end or command.link == ["-v"]:
        print(f"backsaw {__version__}, with clang as its front end")
        return 0
    for word in command.front_end:
        if word == "-fstack-clash-protection":
            print(f"backsaw: warning: {word} has no effect", file=sys.stderr)
    with tempfile.TemporaryDirectory(prefix="backsaw-") as folder:
        return Build(command, cxx, Path(folder)).run()
