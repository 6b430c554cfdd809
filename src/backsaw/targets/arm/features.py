"""Reads the triple, the CPU and the features, and says what the core can do."""

import re
from typing import NamedTuple

from backsaw.errors import Unsupported
from backsaw.target.options import Options, apply_features

CPUS = {"generic": ""} | dict.fromkeys(["arm926ej-s", "arm1022e", "xscale"], "armv5te")
CPUS |= dict.fromkeys(["arm1136j-s", "arm1136jf-s"], "armv6") | {"arm1156t2-s": "armv6t2"}
CPUS |= dict.fromkeys(["arm1176jz-s", "arm1176jzf-s"], "armv6kz")
CPUS |= dict.fromkeys(["cortex-a5", "cortex-a8", "cortex-a9"], "armv7-a neon")
CPUS |= dict.fromkeys(["cortex-a7", "cortex-a15", "cortex-a17"], "armv7-a neon vfp4 hwdiv hwdiv-arm")
CPUS |= dict.fromkeys(["cortex-a53", "cortex-a72"], "armv8-a neon vfp4")
CPUS |= dict.fromkeys(["cortex-m0", "cortex-m0plus", "cortex-m1"], "armv6-m")
CPUS |= {"cortex-m3": "armv7-m", "cortex-m4": "armv7e-m vfp4d16sp", "cortex-m7": "armv7e-m vfp4d16"}
IMPLIED = {"neon": "vfp3", "vfp4": "vfp3 vfp4d16", "vfp3": "vfp3d16", "vfp2": "vfp2sp fp64"}
IMPLIED |= {"vfp4d16": "vfp3d16 vfp4d16sp", "vfp3d16": "vfp2 vfp3d16sp", "vfp4d16sp": "vfp3d16sp"}
IMPLIED |= {"vfp3d16sp": "vfp2sp", "vfp2sp": "fpregs", "fp-armv8": "vfp4", "fp-armv8d16": "vfp4d16"}
FEATURES = ["thumb-mode", "soft-float", "vfp2", "vfp3", "vfp3d16", "vfp3d16sp", "vfp4", "vfp4d16", "vfp4d16sp", "neon"]
FEATURES += ["hwdiv", "hwdiv-arm", "strict-align", "reserve-r9", "no-movt", "long-calls"]


class Core(NamedTuple):
    architecture: str  # as the assembler names it
    version: int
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

    @property
    def is_thumb1(self) -> bool:
        return self.thumb and not self.has_thumb2


def features_of(options: Options) -> frozenset[str]:
    """Unless told what the core has, take the least that the triple requires."""
    base = CPUS.get(options.cpu, "") + (" thumb-mode" if options.triple.startswith("thumb") else "")
    features = apply_features(base, options.features, IMPLIED)
    if _wants_hard_float(options) and "vfp2sp" not in features:
        architecture = _architecture(options, features)
        least = "vfp4d16sp" if architecture.endswith("-m") else "vfp3d16" if architecture >= "armv7" else "vfp2"
        features = apply_features(f"{base} {least}", options.features, IMPLIED)
    return features


def _wants_hard_float(options: Options) -> bool:
    return options.float_abi == "hard" or (options.float_abi != "soft" and options.triple.endswith("hf"))


def _architecture(options: Options, features: frozenset[str]) -> str:
    spellings = [name for name in features if name.startswith("armv")] or [options.triple.partition("-")[0]]
    spellings += [name for name in features if re.fullmatch(r"v[5-8](te|k|t2)?", name)]
    found = [match.groups() for name in spellings if (match := re.search(r"v(\d)(.*)", name))]
    version, rest = max(found) if found else ("6", "kz") if _wants_hard_float(options) else ("5", "te")
    if version < "5":
        raise Unsupported("ARM cores before ARMv5TE are not supported")
    if "m" in rest and (version == "6" or "base" in rest):
        return "armv6-m"
    if "m" in rest:
        return "armv7e-m" if rest.startswith("e") else "armv7-m"
    if version == "6":
        return "armv6t2" if "t2" in rest else "armv6kz" if "z" in rest else "armv6k" if "k" in rest else "armv6"
    return "armv5te" if version == "5" else "armv8-a" if version > "7" else "armv7-r" if "r" in rest else "armv7-a"


def core_of(options: Options, features: frozenset[str]) -> Core:
    if re.match(r"(arm|thumb)eb", options.triple):
        raise Unsupported("big-endian ARM is not supported")
    if options.abi not in ("", "aapcs", "aapcs-linux"):
        raise Unsupported(f"the ABI {options.abi!a} is not supported here; use aapcs")
    if "execute-only" in features:
        raise Unsupported("execute-only code is not supported: constants and jump tables lie among the instructions")
    architecture = _architecture(options, features)
    version = int(architecture[4])
    is_microcontroller = architecture.endswith("-m")
    thumb = is_microcontroller or "thumb-mode" in features
    has_thumb2 = version >= 7 or architecture == "armv6t2"
    has_vfp = "vfp2sp" in features and "soft-float" not in features and (has_thumb2 or not thumb)
    if _wants_hard_float(options) and not has_vfp and "soft-float" not in features:
        cause = "which the features turn off" if has_thumb2 or not thumb else "which Thumb-1 cannot use"
        raise Unsupported(f"the hard-float ABI needs VFP, {cause}; try -float-abi=soft")
    always_divides = version > 7 or (thumb and version == 7 and architecture != "armv7-a")
    return Core(
        architecture,
        version,
        thumb,
        has_thumb2,
        is_microcontroller,
        has_dsp=version >= 6 and architecture not in ("armv6-m", "armv7-m"),
        divides=has_thumb2 and (always_divides or ("hwdiv" if thumb else "hwdiv-arm") in features),
        vfp=0 if not has_vfp else 4 if "vfp4d16sp" in features else 3 if "vfp3d16sp" in features else 2,
        has_doubles=has_vfp and "fp64" in features,
        has_neon=has_vfp and "neon" in features,
        hard_float=has_vfp and _wants_hard_float(options),
        allows_unaligned=version >= 6 and architecture != "armv6-m" and "strict-align" not in features,
        uses_movt=has_thumb2 and "no-movt" not in features,
    )
