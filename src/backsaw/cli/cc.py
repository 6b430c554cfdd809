"""usage: backsaw cc [--target=TARGET] [FLAG...] FILE...

Compiles C, C++, LLVM IR and assembly, and links them. `backsaw c++` also links the C++ library.
TARGET is a triple or a name from `backsaw targets`; by default, this machine. Flags are a C compiler's:

  -c, -S, -E         stop at an object, assembly, or preprocessed source
  -o FILE            where to write
  -O0 ... -O3, -Os   how hard to optimise; -O0 by default
  -g                 add line tables
  --plugin FILE|NAME load a plug-in
  --witness          add a section that helps `backsaw verify`; the code is the same
  --prove            prove each object against its IR; fail if a function is refuted, and report the share proved
  --budget=SECONDS   the CPU time that --prove gives one function; 10 by default
  -I -D -U -MD -std= -W... -f... -m...       go to the front end
  -l -L -T -static -shared --specs= -Wl,...  go to the linker

A triple without a system, such as thumbv7m-none-eabi or riscv32-unknown-elf, builds firmware.
"""

from __future__ import annotations

import gc
import os
import sys
from importlib import import_module

from backsaw import __version__, targets
from backsaw.cli.cc_arguments import Command, Source, parse_command
from backsaw.cli.files import Progress, allocate_for_passes, jobs_for, write_result
from backsaw.cli.processes import TemporaryFolder, ToolFailed, output_of, run_tool
from backsaw.cli.toolchain import Toolchain, find_toolchain, missing_toolchain, quietly
from backsaw.errors import CompileError, CompileWarning, Unsupported
from backsaw.ir.module import FUNCTION, Module
from backsaw.machine.options import Options
from backsaw.regexes import regex
from backsaw.requests.triple import is_bare_metal
from backsaw.stdlib import TYPE_CHECKING
from backsaw.targets.platforms import Platform, host_platform, platform_for

if TYPE_CHECKING:
    from pathlib import Path
    from re import Pattern


# Without a vector unit, Backsaw splits vectors into scalars, so making them is no gain.
_SCALAR = ["-fno-vectorize", "-fno-slp-vectorize"]
_WITH_VECTORS = ("aarch64", "arm64", "x86_64", "amd64", "powerpc64le", "ppc64le")
_WITHOUT_ABI_FLAGS = ("x86_64", "aarch64")  # their objects say nothing of the CPU
_WITH_RVV = r"-march=rv(32|64)(?!.*zvf)[a-uw-y]+v.*"  # unless it has vectors of halves, which are refused
_AS_IR = " (as LLVM IR)"
_SURELY_KNOWN = regex(r"-(O[0-3sz]?|g[0-3]?|[IDUW].*|pthread|f(PIC|PIE|pic|pie)|std=.*|v|w)|[^-].*")


def _may_have_vectors(triple: str) -> bool:
    """On ARM clang makes them only for NEON, and for MVE, which no core that runs Linux has."""
    return triple.startswith(_WITH_VECTORS) or (triple.startswith(("arm", "thumb")) and "linux" in triple)


def _last(flags: list[str], pattern: Pattern[str]) -> str:
    return next((flag for flag in reversed(flags) if pattern.fullmatch(flag)), "")


def _past_the_driver(flags: list[str]) -> list[str]:
    """clang's driver drops or refuses these wherever LLVM lacks them, though its front end would mark the IR."""
    patterns = [regex("-f(no-)?stack-clash-protection"), regex("-fzero-call-used-regs=.*")]
    chosen = [flag for pattern in patterns if (flag := _last(flags, pattern)) and not flag.startswith("-fno-")]
    kept = [
        flag
        for before, flag in zip(["", *flags], flags, strict=False)
        if before == "-Xclang" or not any(pattern.fullmatch(flag) for pattern in patterns)
    ]
    return kept + [word for flag in chosen for word in ("-Xclang", flag)]


def _default_platform() -> Platform:
    try:
        return host_platform()
    except Unsupported as error:
        raise CompileError(f"{error}, so say which target with --target=; `backsaw targets` lists them") from None


def _toolchain_for(command: Command) -> Toolchain:
    platform = platform_for(command.target) if command.target else _default_platform()
    if is_bare_metal(platform.triple):
        from backsaw.cli.bare_metal import BareMetal

        return BareMetal(platform, command.front_end, command.link_words)
    toolchain = find_toolchain(platform)
    if toolchain is None:
        raise CompileError(f"no C front end and library for {platform.name}: {missing_toolchain(platform)}")
    return toolchain


def _read(ir: str, name: str) -> Module:
    from backsaw.ir.files import module_from

    with open(ir, "rb") as file:
        return module_from(file.read(), name)


def _hides_processor(module: Module, is_from_front_end: bool) -> bool:
    """Whether the output depends on a CPU and features that no function names, so that the front end must be asked."""
    functions = [item for item in module.globals.values() if item.defined and item.kind == FUNCTION]
    if functions or module.assembly or not is_from_front_end:
        return not any("target-features" in function.attributes for function in functions)
    return not module.triple.startswith(_WITHOUT_ABI_FLAGS)


class Build:
    def __init__(self, command: Command, cxx: bool, folder: str | Path) -> None:
        self.toolchain = _toolchain_for(command)
        self.command = command
        self.cxx = cxx
        self.temporary = str(folder)
        self.has_garbage = False

    @property
    def folder(self) -> Path:
        """Of temporary files. A plain compile does without pathlib, which is slow to import."""
        from pathlib import Path

        return Path(self.temporary)

    def run(self) -> int:
        command = self.command
        try:
            self._warn([(CompileWarning(message), "") for message in command.warnings])
            if command.proves and command.stop in ("-S", "-c", "link") and command.sources:
                from backsaw.cli.cc_proofs import check_request

                check_request(command, self.toolchain.platform.triple)
            if "--version" in command.front_end or (command.link == ["-v"] and command.stop != "front end"):
                self._identify()
            elif command.stop == "front end":
                self._only_front_end()
            elif command.stop == "link":
                self._link()
            elif not command.sources:
                raise CompileError("no source files")
            elif command.stop == "-fsyntax-only":
                for source in command.sources:
                    self._run_front_end(source, ["-S", "-emit-llvm", "-o", f"{self.temporary}/unused.ll"])
            elif command.output and len(command.sources) > 1:
                raise CompileError(f"-o cannot name the output of several files with {command.stop}")
            else:
                suffix = ".s" if command.stop == "-S" else ".o"
                for source in command.sources:
                    output = command.output or source.stem + suffix
                    self._compile(source, output, os.path.splitext(output)[0])
        except ToolFailed:
            return 1
        return 0

    def _identify(self) -> None:
        """Build systems look for the word clang, and take the first version that they see for the front end's."""
        machine = [word for word in self.command.front_end if regex(r"-m(cpu=|arch=|thumb|float-abi=)").match(word)]
        first, _, rest = output_of([*self.toolchain.front_end(False), *machine, "--version"]).partition("\n")
        version = first.partition("version ")[2].partition(" ")[0]
        stream = sys.stdout if "--version" in self.command.front_end else sys.stderr
        print(f"backsaw clang version {version} (backsaw {__version__})\n{rest}", end="", file=stream)

    def _is_cxx(self, sources: list[Source]) -> bool:
        return self.cxx or any(source.language.startswith("c++") for source in sources)

    def _front_end(self, sources: list[Source]) -> list[str]:
        toolchain, cxx = self.toolchain, self._is_cxx(sources)
        has_rvv = regex(_WITH_RVV).fullmatch(_last(self.command.front_end, regex("-march=.*")))
        defaults = _SCALAR * (not has_rvv and not _may_have_vectors(toolchain.platform.triple))
        defaults += ["-fPIE"] * toolchain.is_pic_by_default
        defaults += toolchain.library_flags_for(cxx) if sources else []
        defaults = [*defaults, "-Wno-unused-command-line-argument"] if toolchain.uses_zig_cc else quietly(defaults)
        if "-pg" in self.command.front_end and "gnueabi" in toolchain.platform.triple:
            defaults += ["-meabi", "gnu"]  # glibc has only the newer of ARM's two profiling routines
        return [*toolchain.front_end(cxx), *defaults, *_past_the_driver(self.command.front_end)]

    def _warn(self, warnings: list[tuple[CompileWarning, str]]) -> None:
        """Each comes with its name in the -W flags, if it has one."""
        flags = self.command.front_end
        failed = False
        for warning, name in warnings:
            if "-w" in flags or _last(flags, regex(f"-W{name}(=.*)?|-Wno-{name}")).startswith("-Wno-"):
                continue
            rule = _last(flags, regex(f"-W(no-)?error={name}")) or _last(flags, regex("-W(no-)?error"))
            is_error = rule.startswith("-Werror") and name != "assembler"  # which has --fatal-warnings
            print(CompileError(*warning.args) if is_error else warning, file=sys.stderr)
            failed = failed or is_error
        if failed:
            raise ToolFailed

    def _input(self, source: Source) -> list[str]:
        is_promoted = self.cxx and source.language in ("c", "c-header")
        return ["-x", "c++" + source.language[1:] if is_promoted else source.language, source.path]

    def _only_front_end(self) -> None:
        command = self.command
        if self.toolchain.answer(command.front_end, self.folder):
            return
        inputs = [word for source in command.sources for word in self._input(source)]
        output = ["-o", command.output] if command.output else []
        run_tool([*self._front_end(command.sources), *inputs, *output])

    def _link(self) -> None:
        from backsaw.cli.runtimes import profile_runtime

        command, toolchain = self.command, self.toolchain
        if not command.link:
            raise CompileError("no input files")
        if not command.sources and not all(_SURELY_KNOWN.fullmatch(word) for word in command.front_end):
            # Only the front end knows which flags exist.
            run_tool([*self._front_end([]), "-w", "-E", "-x", "c", os.devnull, "-o", os.devnull])
        words: list[str] = []
        for number, item in enumerate(command.link):
            if isinstance(item, Source):
                words.append(f"{self.temporary}/{number}-{item.stem}.o")
                self._compile(item, words[-1], f"{command.output or 'a'}-{item.stem}")
            elif item != "-latomic" or not toolchain.zig:  # zig's runtime has those routines
                words.append(item)
        if not {"-nostdlib", "-nodefaultlibs", "-r"} & set(words):
            words += profile_runtime(toolchain, command.front_end) + self._threads_and_atomics()
        is_pie_by_default = toolchain.is_pic_by_default and not toolchain.zig
        if is_pie_by_default and not {"-pie", "-shared", "-static-pie", "-r"} & set(words) and not self._is_pic():
            words.append("-no-pie")
        toolchain.link(self._is_cxx(command.sources), [*words, "-o", command.output or "a.out"], self.folder)

    def _threads_and_atomics(self) -> list[str]:
        if is_bare_metal(self.toolchain.platform.triple):
            return []
        if not self.toolchain.uses_zig_cc:
            return ["-pthread", "-Wl,--push-state,--as-needed", "-latomic", "-Wl,--pop-state"]
        if not self.toolchain.platform.zig_runtime:
            return []
        source = os.path.join(os.path.dirname(__file__), "atomic.c")
        ir, obj = f"{self.temporary}/atomic.ll", f"{self.temporary}/atomic.o"
        front_end = self.toolchain.for_runtime().front_end(False)
        run_tool([*front_end, *_SCALAR, "-w", "-O2", "-fPIC", "-S", "-emit-llvm", source, "-o", ir])
        self.generate(_read(ir, ir), Options(filetype="obj"), obj)
        return [obj]

    def _is_pic(self) -> bool:
        flag = _last(self.command.front_end, regex("-f(no-)?(pic|pie|PIC|PIE)"))
        return not flag.startswith("-fno-") if flag else self.toolchain.is_pic_by_default

    def _dependency_flags(self, source: Source) -> list[str]:
        """Makes -MD name the user's files, not the temporary IR."""
        command = self.command
        if not {"-MD", "-MMD"} & set(command.dependencies):
            return []
        output = command.output or source.stem + ".o"
        given = {word[:3] for word in command.dependencies}
        flags = command.dependencies + ([] if "-MF" in given else ["-MF", os.path.splitext(output)[0] + ".d"])
        return flags if given & {"-MT", "-MQ"} else [*flags, "-MQ", output]

    def _run_front_end(self, source: Source, flags: list[str], is_compiled: bool = False) -> None:
        front_end = [*self._front_end([source]), *self._input(source)]
        dependencies = self._dependency_flags(source)
        is_apart = bool(dependencies) and self.toolchain.uses_zig_cc  # which writes no IR when it is asked for both
        try:
            meanwhile = self._load_back_end if is_compiled else None
            run_tool([*front_end, *([] if is_apart else dependencies), *flags], meanwhile)
        except ToolFailed:
            self._name_missing_library(source, front_end)
            raise
        if is_apart:
            run_tool([*front_end, "-w", *({"-MD": "-M", "-MMD": "-MM"}.get(word, word) for word in dependencies)])

    def _load_back_end(self) -> None:
        """While the front end runs, this takes no time."""
        import_module("backsaw.driver.compile")
        try:
            targets.load(self.toolchain.platform.triple)
        except Unsupported:  # the compile will say so
            return

    def _name_missing_library(self, source: Source, front_end: list[str]) -> None:
        if missing := self.toolchain.missing_library(self._is_cxx([source])):
            import subprocess

            done = subprocess.run([*front_end, "-M"], stdin=subprocess.DEVNULL, capture_output=True)
            if b"file not found" in done.stderr:
                print(f"backsaw: note: {missing}", file=sys.stderr)

    def _compile(self, source: Source, output: str, stem: str) -> None:
        """Files made besides `output` are named after `stem`."""
        command = self.command
        options = command.options._replace(filetype="asm" if command.stop == "-S" else "obj")
        if source.language.startswith("assembler"):
            if command.proves:
                print(f"{source.path}: not proved, since assembly has no IR", file=sys.stderr)
            flags = ["-E" if command.stop == "-S" else "-c", *command.assembler, "-o", output]
            self._run_front_end(source, flags + ["-Qunused-arguments"] * (len(command.sources) > 1))  # they are for C
            return
        if source.language == "ir":
            from backsaw.ir.files import read_module

            module = read_module(source.path)
            options = options._replace(relocation_model="pic" if self._is_pic() else "static")
        else:
            ir = f"{self.temporary}/module.ll"
            self._run_front_end(source, [*self._coverage_flags(stem), "-S", "-emit-llvm", "-o", ir], True)
            module = _read(ir, source.path + _AS_IR)
        if _hides_processor(module, is_from_front_end=source.language != "ir"):
            options = self._front_end_choices(options)
        self.generate(module, options, output)
        if options.stack_usage:
            lines = [
                f"{where}\t{size}\t{'dynamic' if grows else 'static'}\n" for where, size, grows in module.report.frames
            ]
            write_result(f"{stem}.su", "".join(lines).encode("latin-1"))

    def _coverage_flags(self, stem: str) -> list[str]:
        """Makes gcov's files lie beside the user's, not the temporary IR."""
        flags = self.command.front_end
        stem = os.path.abspath(stem)
        directory = _last(flags, regex("-fprofile-dir=.*")).partition("=")[2]
        data = os.path.join(directory, os.path.relpath(stem)) if directory else stem
        files = [f"-coverage-notes-file={stem}.gcno"] if _last(flags, regex("--?coverage|-ftest-coverage")) else []
        files += [f"-coverage-data-file={data}.gcda"] if _last(flags, regex("--?coverage|-fprofile-arcs")) else []
        return [word for flag in files for word in ("-Xclang", flag)]

    def _front_end_choices(self, options: Options) -> Options:
        """The CPU and features that the front end would give a function, for a module that has none to show them."""
        probe = f"{self.temporary}/probe.c"
        write_result(probe, b"void probe(void) {}\n")
        flags = [word for word in self.command.front_end if regex(r"-m(?!llvm)").match(word)]
        run_tool([*self.toolchain.front_end(False), *flags, "-w", "-S", "-emit-llvm", probe, "-o", f"{probe}.ll"])
        module = _read(f"{probe}.ll", probe)
        attributes = module.globals["probe"].attributes
        return options._replace(
            triple=module.triple,
            cpu=attributes.get("target-cpu", ""),
            float_abi="soft" if attributes.get("use-soft-float") == "true" else "",
            features=attributes.get("target-features", ""),
            abi=str(module.flags.get("target-abi", "")),
        )

    def generate(self, module: Module, options: Options, output: str) -> None:
        from backsaw.driver.compile import compile_module

        was_collecting = gc.isenabled()
        gc.disable()
        if self.has_garbage:  # the last file's, which the process does not stay to free
            gc.collect()
        self.has_garbage = True
        allocate_for_passes(module)
        with Progress(f"compiling {module.file}") as progress:
            result = compile_module(module, options, jobs_for(module), progress.fraction)
        if was_collecting:
            gc.enable()
        self._warn([(module.warning_at(position, message), name) for position, message, name in module.report.warnings])
        if self.command.proves and options.witness:  # the user's code, and not the runtime's
            from backsaw.cli.cc_proofs import prove

            prove(module, result, options, self.command.budget, module.file.removesuffix(_AS_IR))
        write_result(output, result)


def main(arguments: list[str], cxx: bool = False) -> int:
    if "--help" in arguments or "-h" in arguments:
        print(__doc__, end="")
        return 0
    command = parse_command(arguments)
    with TemporaryFolder() as folder:
        return Build(command, cxx, folder).run()
