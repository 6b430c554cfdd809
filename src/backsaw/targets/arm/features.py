"""Reads the triple, the CPU and the features, and says what the core can do."""

from backsaw.errors import Unsupported
from backsaw.machine.options import Options, apply_features
from backsaw.regexes import regex
from backsaw.stdlib import NamedTuple

_V7_VIRTUAL = "armv7-a neon vfp4 hwdiv hwdiv-arm mp trustzone virtualization"
_CPUS_BY_KIND = {
    "": "generic",
    "armv4": "arm8 arm810 strongarm strongarm110 strongarm1100 strongarm1110",
    "armv4t": "arm710t arm720t arm7tdmi arm7tdmi-s arm9 arm920 arm920t arm922t arm940t arm9tdmi ep9312",
    "armv5t": "arm1020t arm10tdmi",
    "armv5te": "arm1020e arm1022e arm10e arm926ej-s arm946e-s arm966e-s arm968e-s arm9e iwmmxt xscale",
    "armv6": "arm1136j-s arm1136jf-s",
    "armv6k": "mpcore mpcorenovfp",
    "armv6kz trustzone": "arm1176jz-s arm1176jzf-s",
    "armv6t2": "arm1156t2-s arm1156t2f-s",
    "armv7-a neon trustzone": "cortex-a8",
    "armv7-a neon trustzone mp": "cortex-a5 cortex-a9",
    _V7_VIRTUAL: "cortex-a7 cortex-a12 cortex-a15 cortex-a17 krait swift",
    "armv7-r": "cortex-r4",
    "armv7-r vfp3d16": "cortex-r4f cortex-r5 cortex-r7 cortex-r8",
    "armv8-a neon fp-armv8": "cyclone",
    "armv8-a neon fp-armv8 crc": "cortex-a32 cortex-a35 cortex-a53 cortex-a57 cortex-a72 cortex-a73 exynos-m3 kryo",
    "armv8.2-a neon fp-armv8 crc": """cortex-a55 cortex-a75 cortex-a76 cortex-a76ae cortex-a77 cortex-a78 cortex-a78ae
        cortex-a78c cortex-x1 cortex-x1c exynos-m4 exynos-m5 neoverse-n1 neoverse-v1""",
    "armv9-a neon fp-armv8 crc": "cortex-a510 cortex-a710 neoverse-n2",
    "armv8-r crc": "cortex-r52 cortex-r52plus",
    "armv6-m": "cortex-m0 cortex-m0plus cortex-m1 sc000",
    "armv7-m": "cortex-m3 sc300",
    "armv7e-m vfp4d16sp": "cortex-m4",
    "armv7e-m fp-armv8d16": "cortex-m7",
    "armv8-m.base": "cortex-m23",
    "armv8-m.main dsp fp-armv8d16sp": "cortex-m33 cortex-m35p star-mc1",
    "armv8.1-m.main dsp fp-armv8d16": "cortex-m52 cortex-m55 cortex-m85 star-mc3",
}
CPUS = {name: features for features, names in _CPUS_BY_KIND.items() for name in names.split()}
IMPLIED = {"neon": "vfp3", "vfp4": "vfp3 vfp4d16", "vfp3": "vfp3d16 d32", "vfp2": "vfp2sp fp64"}
IMPLIED |= {"vfp4d16": "vfp3d16 vfp4d16sp", "vfp3d16": "vfp2 vfp3d16sp", "vfp4d16sp": "vfp3d16sp"}
IMPLIED |= {"vfp3d16sp": "vfp2sp", "vfp2sp": "fpregs", "fp-armv8": "vfp4 fp-armv8d16"}
IMPLIED |= {"fp-armv8d16": "vfp4d16 fp-armv8d16sp", "fp-armv8d16sp": "vfp4d16sp", "mve.fp": "mve fp-armv8d16sp"}
IMPLIED |= {"vfp3sp": "vfp3d16sp", "vfp4sp": "vfp4d16sp", "fp-armv8sp": "fp-armv8d16sp", "mve": "dsp"}
IMPLIED |= {"armv7ve": "hwdiv hwdiv-arm mp trustzone virtualization", "crypto": "aes sha2"}
# Baseline v8-M builds on v6-M, and mainline on v7-M.
_VERSIONS_USED = {"armv8-m.base": 6, "armv8-m.main": 7, "armv8.1-m.main": 7}


class Core(NamedTuple):
    architecture: str  # as the assembler names it
    version: int  # of the instructions in use
    thumb: bool
    has_thumb2: bool  # and so movw, movt, bit fields and mls in A32
    is_microcontroller: bool
    has_dsp: bool
    divides: bool
    vfp: int  # its version; 0 if the code may not use one
    has_doubles: bool
    has_neon: bool
    hard_float: bool  # the ABI passes floats in VFP registers
    allows_unaligned: bool
    uses_movt: bool
    execute_only: bool

    @property
    def is_v8_m(self) -> bool:
        return self.is_microcontroller and self.has_acquire_release

    @property
    def has_vectors(self) -> bool:
        return self.has_neon and self.version >= 7 and not self.is_microcontroller

    @property
    def is_baseline(self) -> bool:
        return self.architecture == "armv8-m.base"

    @property
    def has_movw(self) -> bool:
        return self.has_thumb2 or self.is_baseline

    @property
    def has_halfword_multiplies(self) -> bool:
        """And `qadd` and `qsub`."""
        return self.has_dsp if self.is_microcontroller else self.has_v5te

    @property
    def has_v5te(self) -> bool:
        """`ldrd`, `strd` and `pld`."""
        return self.architecture not in ("armv4t", "armv5t")

    @property
    def has_acquire_release(self) -> bool:
        """`lda`, `stl` and their exclusive forms, in any instruction set."""
        return self.architecture >= "armv8"

    @property
    def is_thumb1(self) -> bool:
        return self.thumb and not self.has_thumb2


def features_of(options: Options) -> frozenset[str]:
    """Unless told what the core has, take the least that the triple requires."""
    base = CPUS.get(options.cpu, "") + (" thumb-mode" if options.triple.startswith("thumb") else "")
    base += " armv7ve" if "v7ve-" in options.triple else ""
    features = apply_features(base, options.features, IMPLIED)
    if _wants_hard_float(options) and "vfp2sp" not in features:
        architecture = _architecture(options, features)
        least = "vfp4d16sp" if "-m" in architecture else "vfp3d16" if architecture >= "armv7" else "vfp2"
        features = apply_features(f"{base} {least}", options.features, IMPLIED)
    return features


def _wants_hard_float(options: Options) -> bool:
    return options.float_abi == "hard" or (options.float_abi != "soft" and options.environment.endswith("hf"))


def _architecture(options: Options, features: frozenset[str]) -> str:
    spellings = [name for name in features if name.startswith("armv")] or [options.triple.partition("-")[0]]
    spellings += [name for name in features if regex(r"v[4-9](te?|k|t2)?").fullmatch(name)]
    found = [match.groups() for name in spellings if (match := regex(r"v(\d)(.*)").search(name))]
    version, rest = max(found) if found else ("6", "kz") if _wants_hard_float(options) else ("5", "te")
    if version < "5":
        if version != "4" or "t" not in rest:
            raise Unsupported("ARM cores before ARMv4T are not supported")
        return "armv4t"
    if version == "5":
        return "armv5te" if "e" in rest else "armv5t"
    if "m" in rest and version == "8":
        return "armv8-m.base" if "base" in rest else "armv8.1-m.main" if rest.startswith(".1") else "armv8-m.main"
    if "m" in rest:
        return "armv6-m" if version == "6" else "armv7e-m" if rest.startswith("e") else "armv7-m"
    if version == "6":
        return "armv6t2" if "t2" in rest else "armv6kz" if "z" in rest else "armv6k" if "k" in rest else "armv6"
    if "r" in rest:
        return f"armv{version}-r"
    newest = 8 if version == "8" else 3  # that GNU as 2.40 knows
    revision = min(int(rest[1]), newest) if regex(r"\.\d").match(rest) else 0
    return f"armv{version}.{revision}-a" if revision else f"armv{version}-a"


def core_of(options: Options, features: frozenset[str]) -> Core:
    if regex(r"(arm|thumb)eb").match(options.triple):
        raise Unsupported("big-endian ARM is not supported")
    if options.abi not in ("", "aapcs", "aapcs-linux"):
        raise Unsupported(f"the ABI {options.abi!a} is not supported here; use aapcs")
    architecture = _architecture(options, features)
    version = _VERSIONS_USED.get(architecture) or min(int(architecture[4]), 8)
    is_microcontroller = "-m" in architecture
    thumb = is_microcontroller or "thumb-mode" in features
    has_thumb2 = version >= 7 or architecture == "armv6t2"
    has_vfp = "vfp2sp" in features and "soft-float" not in features and (has_thumb2 or not thumb)
    if _wants_hard_float(options) and not has_vfp and "soft-float" not in features:
        cause = "which the features turn off" if has_thumb2 or not thumb else "which Thumb-1 cannot use"
        raise Unsupported(f"the hard-float ABI needs VFP, {cause}; try -float-abi=soft")
    is_baseline = architecture == "armv8-m.base"
    always_divides = version > 7 or (thumb and version == 7 and architecture != "armv7-a")
    return Core(
        architecture,
        version,
        thumb,
        has_thumb2,
        is_microcontroller,
        has_dsp=has_thumb2 and ("dsp" in features or "e-m" in architecture) if is_microcontroller else version >= 6,
        divides=is_baseline or (has_thumb2 and (always_divides or ("hwdiv" if thumb else "hwdiv-arm") in features)),
        vfp=0 if not has_vfp else 4 if "vfp4d16sp" in features else 3 if "vfp3d16sp" in features else 2,
        has_doubles=has_vfp and "fp64" in features,
        has_neon=has_vfp and "neon" in features,
        hard_float=has_vfp and _wants_hard_float(options),
        allows_unaligned=version >= 6 + is_microcontroller and "strict-align" not in features,
        uses_movt=(has_thumb2 or is_baseline) and "no-movt" not in features,
        execute_only="execute-only" in features,
    )
