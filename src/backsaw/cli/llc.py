"""usage: backsaw llc [FLAG...] [FILE]

Compiles LLVM IR, as text or bitcode, to assembly or an object. Flags take one dash or two.

  -o FILE                  where to write; by default FILE.s or FILE.o, or standard output for standard input
  -filetype=asm|obj|null   what to write
  -O0 -O1 -O2 -O3          how hard to optimise; -O2 by default
  -mtriple=TRIPLE          the target; by default the module's
  -march=NAME              replaces the triple's architecture
  -mcpu=NAME               the CPU, for functions that name none
  -mtune=NAME              the core to schedule for, likewise; by default the CPU
  -mattr=+A,-B             features, added to each function's own
  -target-abi=NAME         such as lp64d or n64
  -float-abi=soft|hard
  -relocation-model=static|pic
  -code-model=tiny|small|medium
  -exception-model=dwarf|arm|sjlj
  -frame-pointer=all|non-leaf|none
  -function-sections, -data-sections
                           a section for each function or variable
  -nozero-initialized-in-bss
                           put variables that start as zero in .data
  -enable-global-merge=false
                           do not group variables behind one base
  -stack-size-section      list each function's frame size in .stack_sizes
  --witness                add a section that helps `backsaw verify` with loops and locals; the code is the same
  -I DIRECTORY             where inline assembly's .include and .incbin look
  -j N                     how many processes; by default as many as pay. The output is the same for any N
  --scheduler ADDRESS      compile on the Dask cluster there, with the same output
  --plugin FILE|NAME       load a plug-in, from a file or an installed package; may be repeated
  -verify-machineinstrs    check the machine IR after each pass
  -print-after-all         print it after each pass
  -start-after=PASS, -stop-after=PASS, -run-pass=PASS
                           run part of the pipeline
"""

from __future__ import annotations

import os

from backsaw.cli.files import Progress, allocate_for_passes, jobs_for, show_warnings, version_line, write_result
from backsaw.errors import CompileError
from backsaw.ir.files import read_module
from backsaw.machine.options import Options
from backsaw.stdlib import Any, NamedTuple

# For each flag with a value: its field in Options, and the values that it allows if they are few.
_VALUES = {
    "mtriple": ("triple", ""),
    "march": ("architecture", ""),
    "mcpu": ("cpu", ""),
    "mtune": ("tune", ""),
    "target-abi": ("abi", ""),
    "float-abi": ("float_abi", "default soft hard"),
    "relocation-model": ("relocation_model", "default static pic"),
    "exception-model": ("exception_model", "default dwarf arm sjlj"),
    "filetype": ("filetype", "asm obj null"),
    "frame-pointer": ("frame_pointer", "all non-leaf none"),
    "start-after": ("start_after", ""),
    "stop-after": ("stop_after", ""),
    "run-pass": ("run_pass", ""),
    "O": ("level", "0 1 2 3"),
    "o": ("output", ""),
    "j": ("jobs", ""),
    "mattr": ("features", ""),
    "plugin": ("plugins", ""),
    "I": ("include_paths", ""),
    "scheduler": ("scheduler", ""),
    "code-model": ("code_model", "default tiny small medium"),
    "thread-model": ("", "posix single"),
}
_SWITCHES = {
    "function-sections": "function_sections",
    "data-sections": "data_sections",
    "nozero-initialized-in-bss": "zeros_in_data",
    "enable-global-merge": "merges_variables",
    "stack-size-section": "stack_size_section",
    "witness": "witness",
    "verify-machineinstrs": "verify",
    "print-after-all": "print_after_all",
    # These choose among ways to the same result.
    **dict.fromkeys(["asm-verbose", "addrsig", "fast-isel", "global-isel", "disable-verify", "opaque-pointers"], ""),
}
_TRUTH = {"": True, "1": True, "true": True, "0": False, "false": False}


class Request(NamedTuple):
    options: Options
    input: str
    output: str
    jobs: int  # 0 leaves it to the size of the module
    scheduler: str = ""


def parse_arguments(arguments: list[str]) -> Request:
    chosen: dict[str, Any] = {}
    inputs: list[str] = []
    words = iter(arguments)
    for word in words:
        if word == "--":
            inputs += words
        elif word == "-" or not word.startswith("-"):
            inputs.append(word)
        else:
            name, equals, value = word[1:].removeprefix("-").partition("=")
            if name[:1] in ("O", "j") and name[1:].isdecimal():
                name, equals, value = name[0], "=", name[1:]
            elif word.startswith("-I") and name != "I":
                name, equals, value = "I", "=", word[2:]
            if name in _SWITCHES and value.lower() in _TRUTH:
                chosen[_SWITCHES[name]] = _TRUTH[value.lower()]
            elif name in _VALUES:
                _choose(chosen, name, value if equals else next(words, None))
            else:
                raise CompileError(f"unknown flag {word!r}; `backsaw llc --help` lists the flags")
    if len(inputs) > 1:
        raise CompileError(f"expected one input file, found {inputs[0]!r} and {inputs[1]!r}")
    chosen.pop("", None)
    source = inputs[0] if inputs else "-"
    output = chosen.pop("output", "") or _default_output(source, chosen)
    jobs = chosen.pop("jobs", 0)
    scheduler = chosen.pop("scheduler", "")
    return Request(Options(**chosen), source, output, jobs, scheduler)


def _choose(chosen: dict[str, Any], flag: str, value: str | None) -> None:
    field, allowed = _VALUES[flag]
    if value is None:
        raise CompileError(f"-{flag} needs a value")
    if allowed and value not in allowed.split():
        raise CompileError(f"-{flag} takes one of {', '.join(allowed.split())}; not {value!r}")
    if field == "jobs" or field == "level":
        if not value.isdecimal():
            raise CompileError(f"-{flag} takes a number, not {value!r}")
        chosen[field] = int(value)
    elif field == "plugins" or field == "include_paths":
        chosen[field] = (*chosen.get(field, ()), value)
    elif field == "features" and chosen.get(field):
        chosen[field] += "," + value
    else:
        chosen[field] = "" if allowed and value == "default" else value


def _default_output(source: str, chosen: dict[str, Any]) -> str:
    if source == "-":
        return "-"
    stem, suffix = os.path.splitext(source)
    if chosen.get("stop_after") or chosen.get("run_pass"):
        return (stem if suffix in (".ll", ".bc") else source) + ".mir"
    return (stem if suffix in (".ll", ".bc", ".mir") else source) + (".o" if chosen.get("filetype") == "obj" else ".s")


def main(arguments: list[str]) -> int:
    if {"-h", "-help", "--help"} & set(arguments):
        print(__doc__, end="")
        return 0
    if {"-version", "--version"} & set(arguments):
        print(version_line())
        return 0
    request = parse_arguments(arguments)
    module = read_module(request.input)
    from backsaw.driver.compile import compile_module

    allocate_for_passes(module)
    with Progress(f"compiling {module.file}") as progress:
        jobs = 1 if request.options.print_after_all else request.jobs or jobs_for(module)
        if request.scheduler:
            from backsaw.driver.distribute import cluster_at, compile_on

            with cluster_at(request.scheduler) as executor:
                result = compile_on(executor, module, request.options, progress.fraction)
        else:
            result = compile_module(module, request.options, jobs, progress.fraction)
    show_warnings(module)
    if request.options.filetype != "null":
        write_result(request.output, result)
    return 0
