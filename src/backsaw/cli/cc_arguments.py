"""Sorts a C compiler's command line into what the front end, Backsaw and the linker each need."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from backsaw.errors import CompileError
from backsaw.target.options import Options

_LANGUAGES = {
    **dict.fromkeys([".cc", ".cpp", ".cxx", ".c++", ".C"], "c++"),
    **dict.fromkeys([".ll", ".bc"], "ir"),
    ".c": "c",
    ".i": "cpp-output",
    ".ii": "c++-cpp-output",
    ".s": "assembler",
    ".S": "assembler-with-cpp",
}
_STOPS = ["-fsyntax-only", "-S", "-c"]  # the earliest wins
_TAKES_VALUE = re.compile(
    r"-([oxDUILlTuez]|M[FTQ]|i(nclude|macros|system|quote|dirafter|sysroot)|X(linker|clang|preprocessor|assembler)"
    r"|-?target|-plugin|-sysroot|-param|mllvm)"
)
_FOR_LINKER = re.compile(
    r"-([lLT].*|[uez]|Wl,.*|Xlinker|static.*|shared.*|(no-)?pie|rdynamic|no(stdlib|startfiles|defaultlibs)|[sr]"
    r"|fuse-ld=.*)"
)
_FOR_BOTH = re.compile(r"-(pthread|-sysroot(=.*)?|v|mabi=.*)")
_FRONT_END_ONLY = re.compile(r"-(E|M|MM|emit-llvm|dumpmachine|dumpversion|-?print-.*|###)")
# With link-time optimisation, the linker's own code generator would do Backsaw's work.
_IGNORED = re.compile(r"-(flto.*|fno-lto|ffat-lto-objects|pipe)")


class Source(NamedTuple):
    path: str
    language: str


@dataclass
class Command:
    target: str = ""
    stop: str = "link"  # or "-c", "-S", "-fsyntax-only", or "front end"
    output: str = ""
    front_end: list[str] = field(default_factory=list)
    dependencies: list[str] = field(default_factory=list)  # -MD and the flags that go with it
    link: list[str | Source] = field(default_factory=list)  # in their order, which matters
    options: Options = field(default_factory=lambda: Options(level=0))

    @property
    def sources(self) -> list[Source]:
        return [item for item in self.link if isinstance(item, Source)]


def _words(arguments: list[str]) -> Iterator[str]:
    for word in arguments:
        if word.startswith("@") and Path(word[1:]).is_file():
            yield from shlex.split(Path(word[1:]).read_text("utf-8-sig", "surrogateescape"))
        else:
            yield word


def _option(options: Options, word: str) -> Options:
    if word.startswith("-O"):
        return options._replace(level={"0": 0, "": 1, "1": 1, "g": 1, "3": 3, "fast": 3}.get(word[2:], 2))
    if found := re.fullmatch(r"-f(no-)?(function|data)-sections", word):
        if found[2] == "function":
            return options._replace(function_sections=not found[1])
        return options._replace(data_sections=not found[1])
    return options._replace(exception_model="sjlj") if word == "-fsjlj-exceptions" else options


def parse_command(arguments: list[str]) -> Command:
    command = Command()
    language = "none"
    stops: set[str] = set()
    words = _words(arguments)
    for word in words:
        flag = [word]
        if _TAKES_VALUE.fullmatch(word):
            value = next(words, None)
            if value is None:
                raise CompileError(f"{word} needs a value")
            flag.append(value)
        if word == "-" or not word.startswith("-"):
            kind = _LANGUAGES.get(Path(word).suffix, "c" if word == "-" else "") if language == "none" else language
            command.link.append(Source(word, kind) if kind else word)
        elif re.fullmatch(r"--?target(=.*)?", word):
            command.target = flag[1] if flag[1:] else word.partition("=")[2]
        elif re.fullmatch(r"--plugin(=.*)?", word):
            plugin = flag[1] if flag[1:] else word.partition("=")[2]
            command.options = command.options._replace(plugins=(*command.options.plugins, plugin))
        elif word.startswith("-o"):
            command.output = "".join(flag)[2:]
        elif word.startswith("-x"):
            language = "".join(flag)[2:]
        elif word in _STOPS:
            stops.add(word)
        elif re.fullmatch(r"-M(M?D|[PG]|[FTQ].*)", word):
            command.dependencies += flag
        elif _FOR_LINKER.fullmatch(word):
            command.link += flag
        elif not _IGNORED.fullmatch(word):
            command.front_end += flag
            command.link += flag if _FOR_BOTH.fullmatch(word) else []
            command.options = _option(command.options, word)
    command.stop = next((stop for stop in _STOPS if stop in stops), "link")
    if any(_FRONT_END_ONLY.fullmatch(word) for word in command.front_end):
        command.front_end += sorted(stops) + command.dependencies
        command.stop = "front end"
    return command
