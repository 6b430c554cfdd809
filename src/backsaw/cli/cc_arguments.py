"""Sorts a C compiler's command line into what the front end, Backsaw and the linker each need."""

from __future__ import annotations

import os

from backsaw.cli.cc_flags import FLAG, ROWS
from backsaw.errors import CompileError
from backsaw.machine.options import Options
from backsaw.regexes import regex
from backsaw.requests.table import REFUSED, WARNED, Table
from backsaw.stdlib import Any, Iterator, NamedTuple

_LANGUAGES = {
    **dict.fromkeys([".cc", ".cp", ".cpp", ".cxx", ".c++", ".C", ".CC", ".CPP", ".CXX"], "c++"),
    **dict.fromkeys([".ll", ".bc"], "ir"),
    **dict.fromkeys([".hh", ".hpp", ".hxx", ".H"], "c++-header"),
    ".c": "c",
    ".h": "c-header",
    ".i": "cpp-output",
    ".ii": "c++-cpp-output",
    ".s": "assembler",
    ".S": "assembler-with-cpp",
    ".sx": "assembler-with-cpp",
}
_STOPS = ["-fsyntax-only", "-S", "-c"]  # the earliest wins
_TAKES_VALUE = regex(
    r"-([oxDUILlTuezABFG]|M[FTQJ]|X(linker|clang|preprocessor|assembler)|mllvm|meabi|mthread-model|rpath|resource-dir"
    r"|i(nclude(-pch)?|macros|system(-after)?|quote|dirafter|sysroot|prefix|withprefix(before)?|vfsoverlay)"
    r"|-(param|include|config)|-?serialize-diagnostics|T(text|data|bss))"
)
# These take a value too, and are read as if it followed an equals sign.
_JOINS_VALUE = regex(r"-?-(target|specs)|--(plugin|budget|sysroot|prefix|entry|output)")
_FOR_LINKER = regex(
    r"-([lLTz].*|u(?!ndef$|nwindlib).*|e(?!mit-).*|-entry=.*|Wl,.*|Xlinker|static.*|shared.*|(no-)?pie|rdynamic"
    r"|no(stdlib|startfiles|defaultlibs|libc|stdlib\+\+)|[srnN]|fuse-ld=.*|-?specs=.*|-(oslib|crt0|picolibc-\w+)=.*)"
)
_FOR_BOTH = regex(r"-(pthread|-sysroot=.*|v|mabi=.*|mno-relax|pg?|B.*)")
_FRONT_END_ONLY = regex(r"-(E|M|MM|emit-llvm|-?dump(machine|version)|-?print-.*|-version|###)")
# With link-time optimisation, the linker's own code generator would do Backsaw's work.
_IGNORED = regex(r"-(flto.*|fno-lto|ffat-lto-objects|pipe|-?save-temps.*)")
# What a link without sources may be given and need not hear of.
_FOR_COMPILING = regex(r"-([OgIDUWwfmiQXG]|std|pedantic|ansi|nostd(lib)?inc|-param|-?coverage|no(profile|-canon)).*")
_SWITCHES = {
    "function-sections": "function_sections",
    "data-sections": "data_sections",
    "stack-size-section": "stack_size_section",
    "stack-usage": "stack_usage",
}
# Our objects say this anyway.
_NEEDLESS_FOR_ASSEMBLER = {"--noexecstack"}
_FLAGS = Table(ROWS)


class Source(NamedTuple):
    path: str
    language: str

    @property
    def stem(self) -> str:
        return os.path.splitext(os.path.basename(self.path))[0]


class Command:
    def __init__(self) -> None:
        self.target = ""
        self.stop = "link"  # or "-c", "-S", "-fsyntax-only", or "front end"
        self.output = ""
        self.front_end: list[str] = []
        self.dependencies: list[str] = []  # -MD and the flags that go with it
        self.link: list[str | Source] = []  # in their order, which matters
        self.assembler: list[str] = []  # -Wa and its kin, as they were given
        self.warnings: list[str] = []
        self.options = Options(level=0)
        self.proves = False
        self.budget = 0.0  # CPU seconds for the proof of one function, if they are given

    @property
    def link_words(self) -> list[str]:
        return [item for item in self.link if isinstance(item, str)]

    @property
    def sources(self) -> list[Source]:
        return [item for item in self.link if isinstance(item, Source)]


def _words(arguments: list[str]) -> Iterator[str]:
    for word in arguments:
        if word.startswith("@") and os.path.isfile(word[1:]):
            import shlex

            with open(word[1:], encoding="utf-8-sig", errors="surrogateescape") as file:
                yield from shlex.split(file.read())
        else:
            yield word


def _option(options: Options, flag: list[str]) -> Options:
    word = flag[-1] if flag[0] == "-Xclang" else "".join(flag)
    if word.startswith("-O"):
        return options._replace(level={"0": 0, "": 1, "1": 1, "g": 1, "3": 3, "fast": 3}.get(word[2:], 2))
    if word.startswith("-I"):
        return options._replace(include_paths=(*options.include_paths, word[2:]))
    name, is_on = word.removeprefix("-f").removeprefix("no-"), not word.startswith("-fno-")
    if name in _SWITCHES:
        choice: dict[str, Any] = {_SWITCHES[name]: is_on}
        return options._replace(**choice)
    if word.startswith("-mtune="):
        return options._replace(tune=word.removeprefix("-mtune="))
    if word in ("-mglobal-merge", "-mno-global-merge"):
        return options._replace(merges_variables=word == "-mglobal-merge")
    if name == "zero-initialized-in-bss":
        return options._replace(zeros_in_data=not is_on)
    if name in ("sjlj-exceptions", "dwarf-exceptions"):
        return options._replace(exception_model=name.removesuffix("-exceptions"))
    return options


def _seconds(text: str) -> float:
    if not text.replace(".", "", 1).isdecimal() or not float(text):
        raise CompileError(f"--budget takes a positive number of seconds, not {text!r}")
    return float(text)


def _for_assembler(command: Command, flag: list[str]) -> None:
    command.assembler += flag
    words = flag[0].split(",")[1:] if flag[0].startswith("-Wa,") else flag[-1:]
    needed = [word for word in words if word not in _NEEDLESS_FOR_ASSEMBLER]
    command.options = command.options._replace(assembler_flags=(*command.options.assembler_flags, *needed))


def _judge(command: Command, flags: list[list[str]]) -> None:
    """A later -fno-x takes back an -fx, and the other way round."""
    only_links = command.stop == "link" and not command.sources
    words = [flag[-1] if flag[0] == "-Xclang" else flag[0] for flag in flags]
    for word in {regex("(?<=^-[fmg])no-").sub("", word).partition("=")[0]: word for word in words}.values():
        row = _FLAGS.find(FLAG, word)
        if row is not None and row.verdict == REFUSED:
            raise CompileError(row.complaint(word))
        if row is not None and row.verdict == WARNED:
            command.warnings.append(row.complaint(word))
        elif row is None and only_links and not _FOR_COMPILING.fullmatch(word) and not _FOR_BOTH.fullmatch(word):
            command.warnings.append(f"{word} has no effect on linking; -Wl, hands a flag to the linker")


def parse_command(arguments: list[str]) -> Command:
    command = Command()
    language = "none"
    stops: set[str] = set()
    others: list[list[str]] = []
    words = _words(arguments)
    for word in words:
        flag = [word]
        if _TAKES_VALUE.fullmatch(word) or _JOINS_VALUE.fullmatch(word):
            value = next(words, None)
            if value is None:
                raise CompileError(f"{word} needs a value")
            flag = [f"{word}={value}"] if _JOINS_VALUE.fullmatch(word) else [word, value]
            word = flag[0]
        if word == "-" or not word.startswith("-"):
            suffix = os.path.splitext(word)[1]
            kind = _LANGUAGES.get(suffix, "c" if word == "-" else "") if language == "none" else language
            command.link.append(Source(word, kind) if kind else word)
        elif regex(r"--?target=").match(word):
            command.target = word.partition("=")[2]
        elif word.startswith("--plugin="):
            command.options = command.options._replace(plugins=(*command.options.plugins, word.partition("=")[2]))
        elif word.startswith("--budget="):
            command.budget = _seconds(word.partition("=")[2])
        elif word in ("--witness", "--prove"):
            command.proves = command.proves or word == "--prove"
            command.options = command.options._replace(witness=True)
        elif word.startswith("--output="):
            command.output = word.partition("=")[2]
        elif word.startswith("-o"):
            command.output = "".join(flag)[2:]
        elif word.startswith("-x"):
            language = "".join(flag)[2:]
        elif word in _STOPS:
            stops.add(word)
        elif regex(r"-M(M?D|[PG]|[FTQ].*)").fullmatch(word):
            command.dependencies += flag
        elif found := regex(r"-Wp,(-MM?D),([^,]+)").fullmatch(word):
            command.dependencies += [found[1], "-MF", found[2]]
        elif word == "-rpath":
            command.link += ["-Xlinker", word, "-Xlinker", flag[1]]
        elif _FOR_LINKER.fullmatch(word):
            command.link += flag
        elif regex(r"-(Wa,.*|Xassembler|mimplicit-it=.*)").fullmatch(word):
            _for_assembler(command, flag)
        else:
            others.append(flag)
            command.front_end += [] if _IGNORED.fullmatch(word) else flag
            command.link += flag if _FOR_BOTH.fullmatch(word) else []
            command.options = _option(command.options, flag)
    if command.budget and not command.proves:
        command.warnings.append("--budget has no effect without --prove")
    command.stop = next((stop for stop in _STOPS if stop in stops), "link")
    headers = [source for source in command.sources if source.language.endswith("-header")]
    has_more = len(headers) < len(command.sources) or any(map(os.path.isfile, command.link_words))
    if (headers and not has_more) or any(_FRONT_END_ONLY.fullmatch(word) for word in command.front_end):
        command.front_end += sorted(stops) + command.dependencies
        command.stop = "front end"
    elif command.stop != "-fsyntax-only":
        _judge(command, others)
        command.link = [item for item in command.link if item not in headers]  # a Makefile's $^ brings them along
        if command.stop != "link":
            command.warnings += [f"{header.path} is not precompiled beside other files" for header in headers]
    return command
