"""Which MIPS the triple, the CPU and the features describe."""

from backsaw.errors import Unsupported
from backsaw.ir.types import I32, I64, Type
from backsaw.machine.options import Options, apply_features
from backsaw.regexes import regex
from backsaw.stdlib import NamedTuple

RELEASES = {f"mips{bits}{suffix}": int(suffix[1:] or 1) for bits in (32, 64) for suffix in ["", "r2", "r3", "r5", "r6"]}
# The release that each implements.
CPUS = {name: name for name in RELEASES} | {"generic": "", "p5600": "mips32r5", "octeon": "mips64r2"}
CPUS |= {"octeon+": "mips64r2", "i6400": "mips64r6", "i6500": "mips64r6"}
_PASSED_ON = ["dsp", "dspr2", "dspr3", "mips3d", "msa", "mt", "virt", "eva", "crc", "ginv"]


class Variant(NamedTuple):
    word: Type
    big_endian: bool
    release: int
    floats: str  # "soft", or the width that float registers have: "32", "64", or "xx" for either
    features: frozenset[str]
    uses_got: bool
    is_64: bool
    extensions: tuple[str, ...]  # for inline assembly

    @property
    def architecture(self) -> str:
        return f"mips{self.word.bits}" + (f"r{self.release}" if self.release > 1 else "")

    @property
    def uses_odd_floats(self) -> bool:
        return self.floats == "64" and "nooddspreg" not in self.features

    @property
    def has_abicalls(self) -> bool:
        return "noabicalls" not in self.features

    def has_2008(self, feature: str) -> bool:
        return self.release == 6 or feature in self.features


def variant_of(options: Options) -> Variant:
    architecture = options.triple.partition("-")[0]
    is_64 = "64" in architecture
    abi = "n64" if is_64 else "o32"
    wanted = "n32" if options.environment.endswith("abin32") else options.abi or abi
    if wanted not in (abi, abi[1:]):
        raise Unsupported(f"the ABI {wanted!a} is not supported here; use {abi}")
    if regex(r"mips[1-5]").fullmatch(options.cpu):
        raise Unsupported(f"the CPU {options.cpu} is not supported; the oldest is mips{64 if is_64 else 32}")
    if options.cpu and options.cpu not in CPUS:
        raise Unsupported(f"unknown CPU {options.cpu!a}; `backsaw targets` lists the known ones")
    features = apply_features(CPUS.get(options.cpu, ""), options.features, {})
    if options.pic and "noabicalls" in features:
        raise Unsupported("position-independent code cannot have the feature noabicalls")
    release = max((RELEASES[name] for name in features if name in RELEASES), default=0)
    release = 6 if "r6" in architecture else release or 2
    if "soft-float" in features or options.float_abi == "soft":
        floats = "soft"
    elif is_64 or release == 6 or "fp64" in features:
        floats = "64"
    else:
        floats = "xx" if "fpxx" in features else "32"
    if floats == "64" and release == 1 and not is_64:
        raise Unsupported("the feature fp64 needs release 2")
    # A 64-bit address takes six instructions to spell out, and one to load.
    uses_got = options.pic or (is_64 and "noabicalls" not in features)
    word, extensions = I64 if is_64 else I32, tuple(name for name in _PASSED_ON if name in features)
    return Variant(word, not architecture.endswith("el"), release, floats, features, uses_got, is_64, extensions)
