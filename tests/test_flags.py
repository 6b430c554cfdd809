"""No clang flag is silent: if it changes LLVM's object, ours changes too, or `backsaw cc` says a word.

--sweep tries every -f, -m and -g flag that clang lists, on one target of each ISA; a plain run tries a few.
"""

import re
import subprocess
import sys
from functools import cache

import pytest

from backsaw.cli import cc
from backsaw.errors import CompileError
from tests.harness.build import ROOT

PROBE = str(ROOT / "tests/samples/flags/probe.c")
TRIPLES = {
    "riscv": "riscv64-linux-gnu",
    "mips": "mips-linux-gnu",
    "powerpc": "powerpc64le-linux-gnu",
    "arm": "armv7-linux-gnueabihf",
    "aarch64": "aarch64-linux-gnu",
    "x86": "x86_64-linux-gnu",
}
# What `backsaw cc` gives clang unless told otherwise.
USUAL = ["-O2", "-fPIE", "-fno-vectorize", "-fno-slp-vectorize"]
FEW = {
    "riscv": "-fstack-clash-protection -ffixed-x5 -fpatchable-function-entry=2,2 -fsanitize=kcfi -falign-loops=64",
    "mips": "-mxgot -ftrap-function=halt -fstack-usage -mindirect-jump=hazard -fno-zero-initialized-in-bss",
    "powerpc": "-mlongcall -pg -mrop-protect -frounding-math -Wframe-larger-than=100",
    "arm": "-ffixed-r9 -mtp=soft -mharden-sls=all -femulated-tls -mframe-chain=aapcs",
    "aarch64": "-ffixed-x18 -mbranch-protection=standard -mtp=el1 -mharden-sls=all -mcmodel=tiny",
    "x86": "-fcf-protection=full -mretpoline -march=x86-64-v3 -mstackrealign",
}
# Those whose values clang does not list, and those that matter most; commas join the flags of one trial.
CHOSEN = """
    -fstack-clash-protection -fstack-protector-all,-mstack-protector-guard=global -fstack-protector-strong
    -fstack-protector,--param=ssp-buffer-size=64 -fzero-call-used-regs=used-gpr -fpatchable-function-entry=2,2
    -fstack-protector-all,-mstack-protector-guard=tls,-mstack-protector-guard-reg=tp,-mstack-protector-guard-offset=8
    -pg -finstrument-functions-after-inlining -ftrap-function=halt -mlong-calls -mlongcall -mxgot -mstackrealign
    -mstack-alignment=64 -ffixed-x18 -ffixed-x9 -ffixed-r9 -frounding-math -ffp-exception-behavior=strict -fstack-usage
    -fstack-size-section -Wframe-larger-than=100 -fprofile-instr-generate --coverage -fno-plt -fno-jump-tables
    -fno-zero-initialized-in-bss -femulated-tls -fropi -frwpi -mtp=soft -mtp=tpidrprw -mframe-chain=aapcs -mrop-protect
    -mharden-sls=all -mbranch-protection=standard -fcf-protection=full -fsanitize=kcfi -fsanitize=shadow-call-stack
    -fsanitize=safe-stack -fsanitize=address -fsanitize=function -fsanitize=undefined -fxray-instrument -msoft-float
    -mfloat-abi=soft -mfloat-abi=softfp -mcmodel=medany -mcmodel=large -mcmodel=small -mcmodel=medium -msave-restore
    -mno-relax -fshort-enums -fshort-wchar -falign-functions=64 -falign-loops=64 -fno-omit-frame-pointer -fno-pic -fPIC
    -fno-optimize-sibling-calls -ftls-model=initial-exec -fPIC,-mtls-dialect=desc -fcommon -frecord-command-line
    -mabi=lp64 -mabi=n32 -mabi=apcs-gnu -mabi=elfv1 -mabi=ieeelongdouble -march=rv64gc_zbb -march=rv64imac -mthumb
    -mcpu=pwr9 -march=mips32r6 -march=armv8-a -march=armv5t,-mfloat-abi=soft -mno-unaligned-access -mexecute-only
    -mno-movt -mno-red-zone -fbasic-block-sections=all -fsplit-machine-functions -g,-gsplit-dwarf -mnan=2008
    -mindirect-jump=hazard -mllvm=-align-all-functions=6 -Wa,--execstack -fno-use-init-array -Os -Oz -O0
""".split()  # noqa: SIM905
# Each may leave our code alone, since the program means the same and its author looks for nothing else.
HARMLESS = {
    "what Backsaw does not choose": r"-m(no-)?(power\d+-vector|dsp|dspr2|mt|madd4|odd-spreg)|-mips64r2",
    "nor these": r"-mapxf|-mapx-features=.*|-mprefer-vector-width=.*|-moutline",
    "leave to be less exact": r"-fno-signed-zeros|-fno-honor-infinities|-ffp-contract=fast",
    "they forbid what Backsaw never does": r"""-fno-builtin|-ffreestanding|-fno-strict-overflow|-fwrapv-pointer
        |-fkeep-(static-consts|persistent-storage-variables)|-mlr-for-calls-only""",
    "another way to the same result": r"-fno-integrated-as|-mrelax-all|-mglobal-merge|-msmall-data-.*",
    "hints for the linker": r"-fno-addrsig|-mno-relax-pic-calls",
    "the medium model reaches all that the small one does": r"-mcmodel=small",
    "a comment in the object": r"-fno-ident",
    "our code never checks": r"-mno-check-zero-division",
}
ALWAYS_SO = {"aarch64": ["-fno-strict-float-cast-overflow"]}  # its conversions saturate by themselves


def clang(*arguments):
    return subprocess.run(["clang-22", *arguments], stdin=subprocess.DEVNULL, capture_output=True, text=True)


def completions(prefix):
    return [line.partition("\t")[0] for line in clang(f"--autocomplete={prefix}").stdout.splitlines() if line.strip()]


@cache
def every_flag():
    # Those of other languages and ISAs, and those that stop short of an object or write somewhere else.
    foreign = (
        r"-(f(no-)?(objc|openmp|module|cuda|hip|gpu|sycl|ms-|apple|hlsl|spv|offload|ptrauth|pch|crash|syntax|driver)"
    )
    foreign += (
        r"|f(no-)?(lto|fat-lto|time-|proc-stat|fixed-[adgilo]\d|call-saved)|m(no-)?(avx|amx|sse|v\d|68|hvx|odule)|gen-)"
    )
    flags = []
    for name in completions("-"):
        if re.match(r"-[fmg]", name) and not re.match(foreign, name):
            values = [value for value in completions(name) if not value.startswith("-")] if name[-1] == "=" else [""]
            flags += [name + value for value in values[:8] or ["16"]]
    return flags


def words(trial):
    return [trial] if trial.startswith("-Wa,") else re.split(r",(?=-)", trial)


class Trials:
    def __init__(self, triple, folder, capture):
        self.start = [f"--target={triple}", *USUAL, PROBE, "-c", "-o", "probe.o"]
        self.folder, self.capture = folder, capture
        self.plan, self.theirs, self.ours = self.planned([]), self.by_llvm([]), self.by_backsaw([])

    def planned(self, flags):
        done = clang(*self.start, *flags, "-###")
        return None if done.returncode else done.stderr.splitlines()[-1:]

    def outcome(self, said):
        files = {path.name: path.read_bytes() for path in self.folder.iterdir()}
        for name in files:
            (self.folder / name).unlink()
        return files, said

    def by_llvm(self, flags):
        done = clang(*self.start, *flags)
        files, said = self.outcome("frame size" in done.stderr)
        return None if done.returncode else (files, said)

    def by_backsaw(self, flags):
        try:
            cc.main([*self.start, *flags])
        except CompileError as error:
            print(error, file=sys.stderr)
        return self.outcome(self.capture.readouterr().err)

    def matters(self, flags):
        return self.planned(flags) not in (None, self.plan) and self.by_llvm(flags) not in (None, self.theirs)

    def is_silent(self, flags):
        return self.by_backsaw(flags) == self.ours


@pytest.mark.parametrize("isa", TRIPLES)
def test_no_flag_is_silent(isa, sweep, tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    trials = Trials(TRIPLES[isa], tmp_path, capfd)
    assert trials.ours[0] and trials.ours[1] == ""
    harmless = re.compile("|".join(f"({pattern})" for pattern in HARMLESS.values()), re.VERBOSE)
    flags = dict.fromkeys(FEW[isa].split() + (CHOSEN + every_flag() if sweep else []))
    tried = [flag for flag in flags if not harmless.fullmatch(flag) and trials.matters(words(flag))]
    assert set(tried) >= set(FEW[isa].split())
    assert [flag for flag in tried if flag not in ALWAYS_SO.get(isa, []) and trials.is_silent(words(flag))] == []


def test_a_silent_flag_would_be_noticed(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    trials = Trials(TRIPLES["riscv"], tmp_path, capfd)
    assert trials.matters(["-fno-addrsig"]) and trials.is_silent(["-fno-addrsig"])
